"""The gain of one division of a node. Sums are pointers to a count, a weight and statistics."""

from typing import Any, NamedTuple

import numpy as np

from gpucart.compiling import helper, inlined
from gpucart.engine.arithmetic import (
    AGREEMENT,
    GINI,
    SQUARED_ERROR,
    agreements,
    as_int,
    gain_term,
    goes_against,
    has_logarithms,
    split_gain,
)
from gpucart.engine.base import Recipe
from gpucart.engine.cpu.common import Search
from gpucart.engine.cpu.machine import pointer
from gpucart.engine.staged.stages import LAST_BIN, N_BINS
from gpucart.tree.records import ABOVE, BELOW


class Judge(NamedTuple):
    criterion: int
    n_sums: int
    min_leaf: int
    min_weight: float  # in the node's fixed point
    has_units: bool
    units: Any  # points to each statistic's class_unit
    direction: int | np.int64  # the column's, as in `Job`
    n_present: int | np.int64  # a cut with so many rows on its left parts present from missing


@inlined
def make_judge(recipe: Recipe, node: np.void, n_sums: int, units: np.ndarray) -> Judge:
    min_weight = recipe.min_weight * node["weight_scale"]
    limits = recipe.min_leaf, min_weight, len(units) > 0, pointer(units, 0)
    return Judge(recipe.criterion, n_sums, *limits, 0, 0)


@inlined
def known_judge(judge: Judge, criterion: int, n_sums: int) -> Judge:
    """With these as constants, which the compiler folds into `gain_of`."""
    limits = judge.min_leaf, judge.min_weight, judge.has_units, judge.units
    return Judge(as_int(criterion), as_int(n_sums), *limits, 0, 0)


@inlined
def directed(judge: Judge, direction: int, n_present: int) -> Judge:
    """For the cuts of one column."""
    limits = judge.min_leaf, judge.min_weight, judge.has_units, judge.units
    own = 0 if judge.criterion == AGREEMENT else np.int64(direction)
    return Judge(judge.criterion, judge.n_sums, *limits, own, np.int64(n_present))


@inlined
def judge_of(search: Search, node: np.void) -> Judge:
    return make_judge(search.recipe, node, max(1, search.rows.n_classes), search.units)


@inlined
def column_judge(search: Search, task: int, through: np.ndarray) -> Judge:
    """For a flat index (node, column of the batch), whose sums in `Bounds.through` are known."""
    judge = judge_of(search, search.facts[task // search.searched.shape[1]])
    n_present = through[task * N_BINS + LAST_BIN, 0]  # or all the rows, unless the missing are last
    return directed(judge, search.directions[task], n_present)


@inlined
def gain_of(judge: Judge, left: Any, totals: Any, at_least: float) -> float:
    """-1 if the limits bar the division. It may also be -1 if it is below `at_least`."""
    if left[0] < judge.min_leaf or totals[0] - left[0] < judge.min_leaf:
        return -1.0
    on_left, on_right = np.float64(left[1]), np.float64(totals[1] - left[1])
    if judge.min_weight and not _heavy_enough(judge, left, totals, on_left, on_right):
        return -1.0
    if judge.direction and left[0] != judge.n_present:
        last = 1 + judge.n_sums
        sums = np.float64(left[last]), np.float64(totals[last] - left[last])
        if goes_against(judge.direction, sums[0], sums[1], on_left, on_right):
            return -1.0
    needs_logs = has_logarithms(judge.criterion)
    if needs_logs and _chi_square(judge, left, totals, on_left, on_right) < at_least:
        return -1.0
    return _bare_gain(judge.criterion, judge.n_sums, left, totals)


@inlined
def _bare_gain(criterion: int, n_sums: int, left: Any, totals: Any) -> float:
    if criterion == AGREEMENT:
        straight, turned = agreements(left[2], left[1], totals[2], totals[1])
        return max(straight, turned)
    on_left, on_right, terms = np.float64(left[1]), np.float64(totals[1] - left[1]), 0.0
    for k in range(2, 2 + n_sums):
        sums = np.float64(left[k]), np.float64(totals[k] - left[k])
        terms += gain_term(criterion, sums[0], sums[1], on_left, on_right)
    return split_gain(criterion, terms, on_left, on_right)


@helper
def best_prefix(
    judge: Judge, table: Any, order: Any, n_cuts: int, totals: Any, left: Any, at_least: float
) -> tuple[float, int, int]:
    """Try the first one to `n_cuts` rows of a table of sums, in this order, on the left.

    Returns the best gain as from `gain_of`, its fewest rows, and its kind. `left` is room for sums.
    """
    rest = judge.min_leaf, table, order, n_cuts, totals
    if judge.criterion == AGREEMENT:  # it has no limit but `min_leaf`
        return _best_plain_prefix(AGREEMENT, 2, *rest)
    if not (judge.min_weight or judge.direction):
        if judge.criterion == SQUARED_ERROR:
            return _best_plain_prefix(SQUARED_ERROR, 1, *rest)
        if judge.criterion == GINI and judge.n_sums == 2:
            return _best_plain_prefix(GINI, 2, *rest)
    width, best, n_left = 2 + judge.n_sums, -1.0, 0
    for field in range(width):
        left[field] = 0
    for i in range(n_cuts):
        for field in range(width):
            left[field] += table[order[i] * width + field]
        gain = gain_of(judge, left, totals, max(best, at_least))
        if gain > best:
            best, n_left = gain, i + 1
    return best, n_left, BELOW


@inlined
def _best_plain_prefix(
    criterion: int, n_sums: int, min_leaf: int, table: Any, order: Any, n_cuts: int, totals: Any
) -> tuple[float, int, int]:
    """With its sums in registers, and no branch. Gains order as their bits do."""
    whole, most = (totals[0], totals[1], totals[2], totals[1 + n_sums]), totals[0] - min_leaf
    left, best, found = (0, 0, 0, 0), -1, 0
    for i in range(n_cuts):
        row = pointer(table, order[i] * (2 + n_sums))
        left = left[0] + row[0], left[1] + row[1], left[2] + row[2], left[3] + row[1 + n_sums]
        barred = ((left[0] - min_leaf) | (most - left[0])) >> 63
        gain = np.float64(_bare_gain(criterion, n_sums, left, whole)).view(np.int64) | barred
        cut = 2 * (i + 1) + kind_of(criterion, left, whole)
        found, best = max(found, cut & ((best - gain) >> 63)), max(best, gain)
    return np.int64(best).view(np.float64) if found else -1.0, found >> 1, found & 1


@inlined
def kind_of(criterion: int, left: Any, totals: Any) -> int:
    if criterion != AGREEMENT:
        return BELOW
    straight, turned = agreements(left[2], left[1], totals[2], totals[1])
    return ABOVE if straight < turned else BELOW


@inlined
def _heavy_enough(judge: Judge, left: Any, totals: Any, on_left: float, on_right: float) -> bool:
    if judge.has_units:
        on_left = on_right = 0.0
        for k in range(judge.n_sums):
            on_left += left[2 + k] * judge.units[k]
            on_right += (totals[2 + k] - left[2 + k]) * judge.units[k]
    return on_left >= judge.min_weight and on_right >= judge.min_weight


@inlined
def _chi_square(judge: Judge, left: Any, totals: Any, on_left: float, on_right: float) -> float:
    """Pearson's statistic, which no divergence exceeds, with room for the rounding of both."""
    terms = padding = 0.0
    for k in range(2, 2 + judge.n_sums):
        sums = np.float64(left[k]), np.float64(totals[k] - left[k])
        terms += gain_term(GINI, sums[0], sums[1], on_left, on_right) / max(totals[k], 1)
        padding += 2.0**-40 * totals[k]
    return terms / (on_left * on_right) * (1 + 2.0**-40) + padding
