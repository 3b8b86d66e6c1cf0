"""The best subset of a category's levels. `Problem.best_subset` in the NumPy engine defines it."""

from typing import Any, NamedTuple

import numpy as np

from gpucart.compiling import allocating, helper, inlined, kernel
from gpucart.engine.arithmetic import (
    AGREEMENT,
    ALL_SUBSETS_UP_TO,
    GAPS_LEFT,
    GAPS_LEFT_OUT,
    ORDERING_CLASSES,
    agrees_by_chance,
    placements_to_try,
    split_score,
)
from gpucart.engine.base import Recipe
from gpucart.engine.cpu.common import Search, sort_key
from gpucart.engine.cpu.gains import Judge, best_prefix, gain_of, judge_of
from gpucart.engine.cpu.histograms import add_bin
from gpucart.engine.cpu.machine import count_below, lowest_bit, pointer
from gpucart.engine.cpu.sorting import SortSpace, make_sort_space, sort_cells
from gpucart.engine.cpu.threads import claim
from gpucart.tree.records import LEFT, RIGHT, UNDECIDED

_COMPARED = 16  # means at once, by `count_below`
_FEW_LEVELS = 4 * _COMPARED


class LevelSpace(NamedTuple):
    """For the levels that are present in one column of one node."""

    table: np.ndarray  # flat rows of count, weight and statistics
    best_sides: np.ndarray  # the answer
    sides: np.ndarray  # of one search
    sums: np.ndarray  # two rows: the totals, and the left side's
    means: np.ndarray
    keys: np.ndarray
    order: np.ndarray
    sorting: SortSpace
    in_order: np.ndarray  # room for one number, then 0, 1, 2 and so on


@allocating
def make_level_space(n_levels: int, n_sums: int) -> LevelSpace:
    in_order = np.empty(n_levels + 1, np.uint32)
    for level in range(n_levels):
        in_order[level + 1] = level
    return LevelSpace(
        np.empty(n_levels * (2 + n_sums) + 1, np.int64),  # three sums may be written as four
        np.empty(n_levels, np.int8),
        np.empty(n_levels, np.int8),
        np.empty(2 * (2 + n_sums), np.int64),
        np.empty(n_levels + _COMPARED),
        np.empty(n_levels, np.int64),
        np.empty(n_levels, np.uint32),
        make_sort_space(n_levels),
        in_order,
    )


@kernel
def search_histograms(
    queue: np.ndarray,
    search: Search,
    histograms: np.ndarray,
    columns: np.ndarray,
    gains: np.ndarray,
    sides: np.ndarray,
) -> None:
    rows, n_bins, n_sums = search.rows, sides.shape[2], max(1, search.rows.n_classes)
    space, codes = make_level_space(n_bins, n_sums), np.empty(n_bins, np.int64)
    for task in claim(queue, gains.size):
        index, which = task // len(columns), task % len(columns)
        histogram, n_levels, has_gaps = histograms[index, columns[which]], 0, False
        for code in range(n_bins):
            sums = pointer(space.table, n_levels * (2 + n_sums))
            for field in range(2 + n_sums):
                sums[field] = 0
            add_bin(rows, histogram, code, sums)
            codes[n_levels], has_gaps = code, sums[0] > 0  # as the last bin leaves it
            n_levels += sums[0] > 0
        node, n_levels = search.facts[index], n_levels - has_gaps
        gain, score, gap_side = best_subset(
            judge_of(search, node), search.recipe, node, rows.n_classes, space, n_levels, has_gaps
        )
        gains[index, which], sides[index, which] = gain, UNDECIDED
        if gain >= 0:
            search.floors[index, search.first_column + columns[which]] = score
            sides[index, which, n_bins - 1] = gap_side
            for level in range(n_levels):
                sides[index, which, codes[level]] = space.best_sides[level]


@helper
def best_subset(
    judge: Judge,
    recipe: Recipe,
    node: np.void,
    n_classes: int,
    space: LevelSpace,
    n_levels: int,
    has_gaps: bool,
) -> tuple[float, float, int]:
    """Fills `space.best_sides`. Returns the gain or -1, the score, and the side of the missing.

    If there are any missing, their sums follow the levels' in the table.
    """
    best, best_score, gap_side = -1.0, -1.0, UNDECIDED
    first, end = placements_to_try(judge.criterion, recipe.gap_rule, has_gaps)
    for placement in range(first, min(end, GAPS_LEFT)):
        is_learnt = placement != GAPS_LEFT_OUT
        gain = score = _divide_levels(judge, n_classes, space, n_levels + is_learnt)
        if judge.criterion != AGREEMENT:
            score = split_score(recipe, gain, node["noise"], n_levels, node["n"], placement)
        elif gain >= 0 and agrees_by_chance(recipe, gain, space.sums, n_levels):
            score = -1.0
        if score > best_score:
            best, best_score = gain, score
            gap_side = np.int64(space.sides[n_levels]) if is_learnt else UNDECIDED
            for level in range(n_levels):
                space.best_sides[level] = space.sides[level]
    return best, best_score, gap_side


@inlined
def _divide_levels(judge: Judge, n_classes: int, space: LevelSpace, n_levels: int) -> float:
    """Returns the gain, or -1, and fills `space.sides`."""
    if n_levels < 2:
        return -1.0
    width = 2 + judge.n_sums
    totals = pointer(space.sums, 0)
    for field in range(width):
        totals[field] = 0
    for level in range(n_levels):
        _add(totals, pointer(space.table, level * width), width, 1)
    if judge.criterion == AGREEMENT:
        return _follow_the_weight(space, n_levels, totals)
    if n_classes <= 2:
        return _try_ordering(judge, space, n_levels, judge.n_sums - 1, -1.0)
    if n_levels <= ALL_SUBSETS_UP_TO:
        return _try_all(judge, space, n_levels)
    best = -1.0
    for k in range(judge.n_sums):
        heavier = 0
        for other in range(judge.n_sums):
            heavier += totals[2 + other] + (other < k) > totals[2 + k]
        if totals[2 + k] and heavier < ORDERING_CLASSES:
            best = _try_ordering(judge, space, n_levels, k, best)
    return best


@helper
def _add(sums: Any, row: Any, width: int, sign: int) -> None:
    for field in range(width):
        sums[field] += sign * row[field]


@helper
def _follow_the_weight(space: LevelSpace, n_levels: int, totals: Any) -> float:
    agreeing = 0
    for level in range(n_levels):
        went = pointer(space.table, 4 * level + 2)
        tied = went[LEFT] == went[RIGHT]
        space.sides[level] = totals[2] <= totals[3] if tied else went[LEFT] < went[RIGHT]
        agreeing += max(went[LEFT], went[RIGHT])
    return np.float64(agreeing)


@helper
def _try_ordering(judge: Judge, space: LevelSpace, n_levels: int, k: int, best: float) -> float:
    """Cut the levels in the order of statistic k's mean. Keeps the sides unless it beats `best`."""
    width, table, order = 2 + judge.n_sums, pointer(space.table, 0), pointer(space.order, 0)
    means, sides = pointer(space.means, 0), pointer(space.sides, 0)
    for level in range(n_levels):
        sums = pointer(table, level * width)
        means[level] = np.float64(sums[2 + k]) / np.float64(sums[1])
    _order_by_mean(space, n_levels)
    totals, left = pointer(space.sums, 0), pointer(space.sums, width)
    gain, n_left, _ = best_prefix(judge, table, order, n_levels - 1, totals, left, best)
    for i in range(n_levels if gain > best else 0):
        sides[order[i]] = LEFT if i < n_left else RIGHT
    return max(gain, best)


@inlined
def _order_by_mean(space: LevelSpace, n_levels: int) -> None:
    """Equal means keep their order. A few are placed by counting, which takes no branch."""
    means, keys, order = pointer(space.means, 0), pointer(space.keys, 0), pointer(space.order, 0)
    if n_levels > _FEW_LEVELS:
        for level in range(n_levels):
            keys[level], order[level] = sort_key(means[level]), level
        sort_cells(space.keys[:n_levels], space.order[:n_levels], space.sorting)
        return
    for level in range(n_levels, n_levels + _COMPARED):
        means[level] = np.inf
    taken = 0
    for level in range(n_levels):
        place = 0
        for first in range(0, n_levels, _COMPARED):
            place += count_below(pointer(means, first), means[level])
        place += lowest_bit(~taken >> place)
        order[place], taken = level, taken | 1 << place


@helper
def _try_all(judge: Judge, space: LevelSpace, n_levels: int) -> float:
    """In Gray code order, so that each subset is the last with one level moved."""
    width = 2 + judge.n_sums
    totals, left = pointer(space.sums, 0), pointer(space.sums, width)
    for field in range(width):
        left[field] = 0
    best, best_subset, subset = -1.0, 0, 0
    for step in range(1, 1 << (n_levels - 1)):
        level = lowest_bit(step)
        subset ^= 1 << level
        _add(left, pointer(space.table, level * width), width, 2 * (subset >> level & 1) - 1)
        gain = gain_of(judge, left, totals, best)
        if gain > best or (gain == best and subset < best_subset):
            best, best_subset = gain, subset
    for level in range(n_levels):
        space.sides[level] = LEFT if best_subset >> level & 1 else RIGHT
    return best
