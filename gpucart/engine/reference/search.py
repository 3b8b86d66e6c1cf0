"""Each column's best split of a node, and the best of those."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from gpucart.engine import arithmetic
from gpucart.engine.arithmetic import AGREEMENT, ALWAYS_LEARN, GAPS_LEFT, GAPS_LEFT_OUT, GAPS_RIGHT
from gpucart.engine.base import Recipe
from gpucart.engine.reference.problem import Problem
from gpucart.table.sample import Sample
from gpucart.tree.records import ABOVE, BELOW, LEFT, RIGHT, SUBSET, UNDECIDED, encode_subset

_CELLS_AT_ONCE = 1 << 20  # bounds the temporary arrays


@dataclass(frozen=True)
class Candidate:
    feature: int
    gain: float
    score: float  # as from `arithmetic.split_score`
    kind: int
    cut: float | np.ndarray  # a threshold, or an encoded subset
    gap_side: int = UNDECIDED  # where the rows that lack the column go, if that is learnt


def best_splits(
    problem: Problem,
    sample: Sample,
    rows: np.ndarray,
    searched: np.ndarray,
    factor: np.ndarray,
    directions: np.ndarray,
    recipe: Recipe,
    count: int,
) -> list[Candidate]:
    """Up to `count` columns' best splits, by score; among equals the first searched."""
    if problem.criterion == AGREEMENT:
        recipe = recipe._replace(gap_rule=arithmetic.FOLLOW_SURROGATES)
    noise = problem.noise() if recipe.has_charges and problem.criterion != AGREEMENT else 0.0
    score, lower, upper = np.full((3, len(factor)), -1.0)
    turned, others = np.zeros(len(factor), bool), list[Candidate]()
    searched = searched[factor[searched] > 0]
    numeric = searched[sample.n_levels[searched] == 0]
    at_once = max(1, _CELLS_AT_ONCE // problem.statistics.size)
    for first in range(0, len(numeric), at_once):
        columns = numeric[first : first + at_once]
        values = sample.X[rows[:, None], columns].T
        found = problem.best_cuts(values, directions[columns])
        score[columns], lower[columns], upper[columns], turned[columns] = found
        for i in np.flatnonzero(np.isnan(values).any(axis=1)) if recipe.gap_rule else ():
            if recipe.gap_rule == ALWAYS_LEARN:
                score[columns[i]] = -1.0
            column = columns.item(i)
            others += _cuts_with_gaps(problem, recipe, noise, column, values[i], directions[column])
    for column in searched[sample.n_levels[searched] > 0].tolist():
        others += _subsets(problem, recipe, noise, column, sample.X[rows, column])

    best = {}
    for candidate in others:
        if candidate.score > score[candidate.feature]:
            best[candidate.feature], score[candidate.feature] = candidate, candidate.score
    usable = searched[score[searched] >= 0]
    ranked = usable[np.argsort(-(score * factor)[usable], kind="stable")[:count]]
    return [
        best.get(column)
        or Candidate(
            column,
            score[column],
            score[column],
            ABOVE if turned[column] else BELOW,
            arithmetic.threshold_between(lower.item(column), upper.item(column)),
        )
        for column in ranked.tolist()
    ]


def _cuts_with_gaps(
    problem: Problem, recipe: Recipe, noise: float, column: int, values: np.ndarray, direction: int
) -> Iterator[Candidate]:
    """The best cut with the missing above every value, and then with them below."""
    distinct, ranks = np.unique(values, return_inverse=True)  # the missing are last
    placed = np.array([ranks, np.where(np.isnan(values), -1, ranks)], float)
    n_present = int(np.count_nonzero(values == values))
    gains, lower, upper, _ = problem.best_cuts(placed, np.full(2, direction), n_present)
    for i, (placement, side) in enumerate([(GAPS_RIGHT, RIGHT), (GAPS_LEFT, LEFT)]):
        if lower[i] >= 0:  # or else it parts missing from present, as the first search can
            cut = arithmetic.threshold_between(*(distinct.item(int(r[i])) for r in (lower, upper)))
            score = arithmetic.split_score(recipe, gains[i], noise, 0, len(values), placement)
            yield Candidate(column, gains[i], score, BELOW, cut, side)


def _subsets(
    problem: Problem, recipe: Recipe, noise: float, column: int, values: np.ndarray
) -> Iterator[Candidate]:
    """The best subset of the levels, and then of the levels with the missing as the last one."""
    counted = np.flatnonzero(problem.statistics[0] > 0)
    levels, level_of = np.unique(values[counted], return_inverse=True)
    table = np.zeros((len(levels), len(problem.statistics)), np.int64)
    np.add.at(table, level_of, problem.statistics[:, counted].T)
    levels = levels[~np.isnan(levels)].astype(np.int64)
    n_levels, criterion = len(levels), problem.criterion
    first, end = arithmetic.placements_to_try(criterion, recipe.gap_rule, len(table) > n_levels)
    for placement in range(first, min(end, GAPS_LEFT)):
        if (n_used := n_levels + (placement != GAPS_LEFT_OUT)) < 2:
            continue
        used = level_of < n_used
        gain, sides = problem.best_subset(counted[used], level_of[used], table[:n_used].T)
        found = Candidate(column, gain, gain, SUBSET, encode_subset(levels, sides[:n_levels]))
        if criterion != AGREEMENT:
            score = arithmetic.split_score(recipe, gain, noise, n_levels, len(values), placement)
            side = UNDECIDED if placement == GAPS_LEFT_OUT else int(sides[-1])
            yield replace(found, score=score, gap_side=side)
        elif not arithmetic.agrees_by_chance(recipe, gain, table[:n_used].sum(axis=0), n_levels):
            yield found
