"""The gains and ROC curves of one class against the rest."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

_CURVE_STEPS = 40  # a curve of more points keeps one for each such step along it

Folds = list[tuple[np.ndarray, ...]]  # from `leaves_by_fold`


class _Ranking(NamedTuple):
    """Running totals from 0, as leaves are taken from the likeliest down."""

    leaves: np.ndarray
    found: np.ndarray  # the weight of the class
    others: np.ndarray

    @classmethod
    def of(cls, scores: np.ndarray, weights: np.ndarray, k: int) -> "_Ranking":
        _, tied = np.unique(-scores[:, k], return_inverse=True)
        terms = None, weights[:, k], weights.sum(axis=1) - weights[:, k]
        return cls(*(np.append(0, np.bincount(tied, term).cumsum()) for term in terms))

    @property
    def taken(self) -> np.ndarray:
        return (self.found + self.others) / (self.found[-1] + self.others[-1])


def class_curves(leaves: dict[str, Folds], k: int) -> Iterator[dict[str, Any]]:
    """For each kind of rows that has the class and others. The training rows come first."""
    rankings = {
        name: [_Ranking.of(scores, weights, k) for _, scores, weights in folds]
        for name, folds in leaves.items()
    }
    (trained,) = next(iter(rankings.values()))
    for name, folds in rankings.items():
        # As in the confusion matrix's heading, rows are compared within a fold only.
        if pairs := sum(fold.found[-1] * fold.others[-1] for fold in folds):
            area = sum(np.trapezoid(fold.found, fold.others) for fold in folds) / pairs
            points = _points(folds[0] if len(folds) == 1 else _pooled(folds, trained))
            yield {"class": k, "rows": name, "auc": f"{area:.3f}", "points": points}


def _pooled(folds: list[_Ranking], trained: _Ranking) -> _Ranking:
    """Each fold gives up as large a share of its rows as the tree's own leaves hold."""
    found = sum(np.interp(trained.taken, fold.taken, fold.found) for fold in folds)
    others = sum(np.interp(trained.taken, fold.taken, fold.others) for fold in folds)
    return _Ranking(trained.leaves, np.asarray(found), np.asarray(others))


def _points(ranking: _Ranking) -> list[list[float]]:
    """Each is a number of leaves; the percentages taken of all rows, of the class and of the
    others; and the lift.
    """
    found, others = ranking.found / ranking.found[-1], ranking.others / ranking.others[-1]
    # Keep the points on both sides of each step, so that corners stay sharp.
    moved = np.diff(((found + others) / 2 * _CURVE_STEPS).astype(int)) > 0
    kept = moved | np.append(moved[1:], True) | (len(moved) <= _CURVE_STEPS)
    at = 1 + np.flatnonzero(kept & (ranking.taken[1:] > 1e-300))
    shares = np.column_stack([ranking.taken, found, others])[at]
    points = np.column_stack([(100 * shares).round(1), (shares[:, 1] / shares[:, 0]).round(2)])
    return [[n, *own] for n, own in zip(ranking.leaves[at].tolist(), points.tolist(), strict=True)]
