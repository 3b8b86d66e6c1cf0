"""Mistakes, the Brier score and the area under the ROC curve, summed over batches."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpucart.table.sample import Units
from gpucart.targets.accuracy import Accuracy, Outcomes
from gpucart.targets.score_bins import MOST_BINS, ScoreBins, odds
from gpucart.targets.wording import BRIER, brier_scale

_BINS_IN_ALL, _FEWEST_BINS = 1 << 21, 1 << 10


class ClassAccuracy(Accuracy):
    """The true values are the classes' codes, with one past the last for an unknown class."""

    def __init__(self, units: Units, classes: np.ndarray) -> None:
        super().__init__(units)
        self._classes, self._squares, k = classes, 0.0, len(classes)
        most = min(max(_BINS_IN_ALL // k, _FEWEST_BINS), MOST_BINS)
        self._ranked = [ScoreBins(2, most) for _ in classes]

    def add(
        self, predictions: np.ndarray, outcomes: Outcomes, probabilities: Sequence[np.ndarray] = ()
    ) -> None:
        super().add(predictions, outcomes)
        y, w = outcomes.y, outcomes.w
        self._squares += w[y == len(self._classes)].sum()
        for code, (bins, column) in enumerate(zip(self._ranked, probabilities, strict=True)):
            shares, is_own = column[outcomes.rows], y == code
            self._squares += (w * (shares - is_own) ** 2).sum()
            bins.add(odds(shares), [w * is_own, w * ~is_own])

    def _add(self, predicted: np.ndarray, y: np.ndarray, w: np.ndarray, exposure: Any) -> None:
        true = self._classes.take(y.astype(np.intp), mode="clip")
        self._loss += w[(predicted != true) | (y == len(self._classes))].sum()

    def figures(self) -> dict[str, float]:
        """With more than two classes, the area is the mean of each against the rest."""
        areas = [area_under_roc(*b.sums) for b in self._ranked if b.sums.any(axis=1).all()]
        return {
            "Misclassification rate": self._loss / self._weight,
            "ROC AUC": float(np.mean(areas)) if areas else math.nan,
            BRIER: brier_scale(len(self._classes)) * self._squares / self._weight,
        }


def area_under_roc(positive: np.ndarray, negative: np.ndarray) -> float:
    """From weights by ascending score: the chance that a positive row has the higher score.

    Ties count half.
    """
    positive, negative = positive / positive.sum(), negative / negative.sum()
    return float((positive * (np.cumsum(negative) - negative / 2)).sum())
