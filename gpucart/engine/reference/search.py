"""Each column's best split of a node, and the best of those."""

from dataclasses import dataclass

import numpy as np

from gpucart.engine import arithmetic
from gpucart.engine.reference.problem import Problem
from gpucart.table.sample import Sample
from gpucart.tree.records import ABOVE, BELOW, SUBSET, encode_subset

_CELLS_AT_ONCE = 1 << 20  # bounds the temporary arrays


@dataclass(frozen=True)
class Candidate:
    feature: int
    gain: float
    kind: int
    cut: float | np.ndarray  # a threshold, or an encoded subset


def best_splits(
    problem: Problem,
    sample: Sample,
    rows: np.ndarray,
    searched: np.ndarray,
    factor: np.ndarray,
    level_penalty: float,
    count: int,
) -> list[Candidate]:
    """Up to `count` columns' best splits, by penalised gain; among equals the first searched."""
    gain, lower, upper = np.full((3, len(factor)), -1.0)
    turned = np.zeros(len(factor), bool)
    searched = searched[factor[searched] > 0]
    numeric = searched[sample.n_levels[searched] == 0]
    at_once = max(1, _CELLS_AT_ONCE // problem.statistics.size)
    for first in range(0, len(numeric), at_once):
        columns = numeric[first : first + at_once]
        found = problem.best_cuts(sample.X[rows[:, None], columns].T)
        gain[columns], lower[columns], upper[columns], turned[columns] = found

    score, subsets = gain.copy(), {}
    for column in searched[sample.n_levels[searched] > 0]:
        values = sample.X[rows, column]
        counted = np.flatnonzero(~np.isnan(values) & (problem.statistics[0] > 0))
        levels, level_of = np.unique(values[counted].astype(np.int64), return_inverse=True)
        if len(levels) > 1:
            table = np.zeros((len(levels), len(problem.statistics)), np.int64)
            np.add.at(table, level_of, problem.statistics[:, counted].T)
            gain[column], sides = problem.best_subset(counted, level_of, table.T)
            subsets[column] = encode_subset(levels, sides)
            penalty = arithmetic.level_factor(level_penalty, len(levels), len(rows))
            score[column] = gain[column] * penalty

    usable = searched[gain[searched] >= 0]
    ranked = usable[np.argsort(-(score * factor)[usable], kind="stable")[:count]]
    return [
        Candidate(column, gain[column], SUBSET, subsets[column])
        if column in subsets
        else Candidate(
            column,
            gain[column],
            ABOVE if turned[column] else BELOW,
            arithmetic.threshold_between(lower.item(column), upper.item(column)),
        )
        for column in ranked.tolist()
    ]
