"""From histograms: gains at the ends of bins, and bounds on the gains inside them.

Take a prefix of a column as the point (weight, sum). Gain is convex in that point, so over a
polygon that holds every prefix ending in a bin, it peaks at a corner. It stays convex if it
counts as 0 wherever a cut goes against the column's direction, being level where those parts meet.
"""

from typing import Any

import numpy as np

from gpucart.compiling import helper, inlined, lean_kernel
from gpucart.engine.arithmetic import (
    AGREEMENT,
    GAPS_LEFT,
    GAPS_RIGHT,
    GINI,
    SQUARED_ERROR,
    TWOING,
    agreements,
    gain_term,
    goes_against,
    placements_to_try,
    split_gain,
)
from gpucart.engine.cpu.common import BinnedTable, Rows, Search, known_rows, raise_floor
from gpucart.engine.cpu.gains import Judge, directed, gain_of, judge_of, known_judge
from gpucart.engine.cpu.histograms import add_bin
from gpucart.engine.cpu.machine import pointer
from gpucart.engine.cpu.threads import claim
from gpucart.engine.staged.stages import LAST_BIN, MISSING_BIN, N_BINS, Bounds

_Goal = tuple[int, int]  # a criterion, and the direction of one statistic's mean


@lean_kernel
def bound_bins(
    queue: np.ndarray,
    table: BinnedTable,
    search: Search,
    histograms: np.ndarray,
    out: Bounds,
) -> None:
    """One task per node and column. `out.before` is zeroed."""
    for task in claim(queue, search.searched.size):
        index, own = divmod(task, search.searched.shape[1])
        for slot in range(task * N_BINS, (task + 1) * N_BINS):
            pointer(out.highest, slot)[0], pointer(out.inside, slot)[0] = -1.0, 0
        column = search.first_column + own
        if search.searched[index, own] and not table.n_levels[column]:
            histogram, single = histograms[index, own], table.single[column]
            best = _bound_column(search, task, histogram, single, out)
            raise_floor(search, task, best)


@helper
def _bound_column(
    search: Search,
    task: int,
    histogram: np.ndarray,
    single: np.ndarray,
    out: Bounds,
) -> float:
    """Fill the task's slots. Returns the best gain at the end of a bin."""
    rows, node = search.rows, search.facts[task // search.searched.shape[1]]
    has_gaps = False
    for band in range(histogram.shape[1]):
        has_gaps |= histogram[MISSING_BIN, band, 0] > 0
    tried = placements_to_try(search.recipe.criterion, search.recipe.gap_rule, has_gaps)
    if not tried[0] <= search.placement < tried[1]:
        return -1.0
    judge, direction = judge_of(search, node), search.directions[task]
    given = search, task, histogram, single, out
    # The commonest goals are compiled with their constants folded in.
    if judge.criterion == SQUARED_ERROR and not direction:
        rows = known_rows(rows, rows.weighted, 0)
        return _bound_slots(known_judge(judge, SQUARED_ERROR, 1), rows, np.int8(0), *given)
    if judge.criterion == GINI and rows.n_classes == 2 and not direction:
        rows = known_rows(rows, rows.weighted, np.int64(2))
        return _bound_slots(known_judge(judge, GINI, 2), rows, np.int8(0), *given)
    return _bound_slots(judge, rows, direction, *given)


@inlined
def _bound_slots(
    judge: Judge,
    rows: Rows,
    direction: np.int8,
    search: Search,
    task: int,
    histogram: np.ndarray,
    single: np.ndarray,
    out: Bounds,
) -> float:
    node, first = search.facts[task // search.searched.shape[1]], task * N_BINS
    through, highest, width = out.through, pointer(out.highest, first), 2 + judge.n_sums
    before = start = pointer(out.before, task * width)
    if search.placement == GAPS_LEFT:
        add_bin(rows, histogram, MISSING_BIN, start)
    for b in range(N_BINS):
        sums = pointer(through, (first + b) * width)
        for field in range(width):
            sums[field] = before[field]
        if b != MISSING_BIN or search.placement == GAPS_RIGHT:
            add_bin(rows, histogram, b, sums)
        before = sums

    judge = directed(judge, direction, through[first + LAST_BIN, 0])
    totals, before, best_edge = before, start, -1.0
    for b in range(MISSING_BIN):
        sums = pointer(through, (first + b) * width)
        count = sums[0] - before[0]
        if count:
            edge = highest[b] = gain_of(judge, sums, totals, best_edge)
            best_edge = max(best_edge, edge)
            allowed = sums[0] > judge.min_leaf and before[0] < totals[0] - judge.min_leaf
            if count > 1 and allowed and not single[b]:
                bound = bound_inside(judge, rows, node, histogram[b], before, sums, totals)
                highest[b] = max(edge, bound)
                out.inside[first + b] = count
        before = sums
    return best_edge


@inlined
def bound_inside(
    judge: Judge, rows: Rows, node: np.void, cells: np.ndarray, before: Any, after: Any, totals: Any
) -> float:
    """No cut in a bin, or at either end of it, gains more. Never NaN."""
    bound = _bound(judge, rows, node, cells, before, after, totals)
    return bound if bound < np.inf else np.inf


@inlined
def _bound(
    judge: Judge, rows: Rows, node: np.void, cells: np.ndarray, before: Any, after: Any, totals: Any
) -> float:
    if judge.criterion == AGREEMENT:  # at best, all of one side's rows come before the other's
        went_left, went_right = after[2] - before[2], after[3] - before[3]
        straight, _ = agreements(after[2], before[1] + went_left, totals[2], totals[1])
        _, turned = agreements(before[2], before[1] + went_right, totals[2], totals[1])
        return max(straight, turned)
    if not rows.n_classes:
        return _regression_bound(judge, node, cells, before, after, totals) + node["padding"]
    bound = 0.0
    for k in range(2, 2 + judge.n_sums):
        direction = -judge.direction if k == 2 else judge.direction  # it is the second class's
        if totals[k] and judge.criterion == TWOING:
            own = _class_bound((GINI, direction), k, before, after, totals)
            bound += np.sqrt(own + node["padding"])
        elif totals[k]:
            bound += _class_bound((judge.criterion, direction), k, before, after, totals)
    return (bound * bound / 4 if judge.criterion == TWOING else bound) + node["padding"]


@inlined
def _corner(goal: _Goal, left: float, left_sum: float, weight: float, total: float) -> float:
    (criterion, direction), right = goal, weight - left
    if not (left > 0 and right > 0):
        return 0.0
    right_sum = total - left_sum
    if direction and goes_against(direction, left_sum, right_sum, left, right):
        return 0.0
    if criterion != SQUARED_ERROR:  # these sums are never negative, but for rounding
        left_sum, right_sum = max(left_sum, 0.0), max(right_sum, 0.0)
    return split_gain(
        criterion, gain_term(criterion, left_sum, right_sum, left, right), left, right
    )


@inlined
def _regression_bound(
    judge: Judge, node: np.void, cells: np.ndarray, before: Any, after: Any, totals: Any
) -> float:
    """A prefix's sum can gain on the mean no faster than the steepest row allows, and no further
    than the bin's rows above the mean take it; likewise downwards."""
    weight_field, mean = 2 if cells.shape[1] == 3 else 0, node["mean_slope"]
    down = cells[0, 1] - mean * cells[0, weight_field]
    up = cells[1, 1] - mean * cells[1, weight_field]
    climb = up / node["rise"] if node["rise"] > 0 else 0.0
    descent = down / node["fall"] if node["fall"] < 0 else 0.0
    start, end, weight = np.float64(before[1]), np.float64(after[1]), np.float64(totals[1])
    first, last, total = np.float64(before[2]), np.float64(after[2]), np.float64(totals[2])
    goal = judge.criterion, judge.direction
    rising, falling = up + mean * climb, down + mean * descent
    return max(
        _corner(goal, start, first, weight, total),
        _corner(goal, start + climb, first + rising, weight, total),
        _corner(goal, end - descent, last - falling, weight, total),
        _corner(goal, start + descent, first + falling, weight, total),
        _corner(goal, end - climb, last - rising, weight, total),
        _corner(goal, end, last, weight, total),
    )


@inlined
def _class_bound(goal: _Goal, k: int, before: Any, after: Any, totals: Any) -> float:
    """A class's term peaks with all or none of its rows, and of the others', on the left."""
    own, weight, total = after[k] - before[k], np.float64(totals[1]), np.float64(totals[k])
    first, last = np.float64(before[k]), np.float64(after[k])
    return max(
        _corner(goal, np.float64(before[1]), first, weight, total),
        _corner(goal, np.float64(before[1] + own), last, weight, total),
        _corner(goal, np.float64(after[1] - own), first, weight, total),
        _corner(goal, np.float64(after[1]), last, weight, total),
    )
