"""The best splits of a node inside a subtree. Only columns whose estimate may win are scanned."""

from typing import Any

import numpy as np

from gpucart.compiling import helper, inlined
from gpucart.engine.arithmetic import AGREEMENT, ENTROPY, POISSON, level_factor
from gpucart.engine.cpu.estimates import estimate, multiple_of, prepare_estimates
from gpucart.engine.cpu.gains import Judge, gain_of, kind_of
from gpucart.engine.cpu.machine import pointer
from gpucart.engine.cpu.subsets import best_subset
from gpucart.engine.cpu.subtree_space import MISSING_RANK, Space
from gpucart.tree.records import SUBSET

_DONE = -2.0  # in place of the estimate of a column that has been dealt with


@helper
def rank_columns(
    space: Space,
    judge: Judge,
    lists: Any,
    searched: np.ndarray,
    weighted: bool,
    level_penalty: float,
    barred: int,
    count: int,
    above: float,
) -> int:
    """Put up to `count` columns that score more than `above` in `space.ranked`, best first.

    `lists` points to the node in the first column's list, and `searched` has the columns by
    precedence. Returns how many were found.
    """
    n, n_turns, stride = space.facts[0]["n"], len(searched), space.order.shape[2]
    columns, ranked, column_at = space.columns, pointer(space.ranked, 0), pointer(searched, 0)
    padding = prepare_estimates(space, judge, n, weighted)
    estimates = pointer(space.estimates, 0)
    for turn in range(n_turns):
        column = np.uint64(column_at[turn])
        factor, order = _factor(judge, columns[column]), pointer(lists, column_at[turn] * stride)
        if column_at[turn] == barred or factor == 0:
            estimates[turn] = _DONE
        elif columns[column]["is_category"]:
            estimates[turn] = np.inf
        else:
            n_present, totals = _present(space, judge, column_at[turn], order, n)
            ranks = pointer(space.ranks, column_at[turn] * space.ranks.shape[1])
            if n_present < 2 * judge.min_leaf or (
                columns[column]["tied"] and ranks[order[0]] == ranks[order[n_present - 1]]
            ):
                estimates[turn] = _DONE
                continue
            plain = n_present == n and not weighted
            top = estimate(space, judge, order, n_present, totals, plain, False)
            estimates[turn] = factor * (top + padding) * multiple_of(judge, totals)

    # First the most promising columns, to set a high bar. Then the rest, in one pass.
    n_ranked, bar, last = 0, above, -1
    for step in range(count + n_turns):
        turn = step - count
        if turn < 0:
            turn = 0
            for other in range(1, n_turns):
                turn = other if estimates[other] > estimates[turn] else turn
        if not (estimates[turn] > bar or (estimates[turn] == bar and turn < last)):
            continue
        estimates[turn], column = _DONE, column_at[turn]
        found, order = columns[column], pointer(lists, column * stride)
        if found["is_category"]:
            gain = _search_levels(space, judge, column, order, n)
            score = gain * level_factor(level_penalty, max(found["place"], 2), n)
        else:
            gain = score = _scan(space, judge, column, order, weighted, padding, bar)
        score = found["score"] = score * _factor(judge, found)
        found["gain"] = gain
        if gain >= 0 and (score > bar or (score == bar and turn < last)):
            place = n_ranked
            while place and (score, -turn) > (
                columns[column_at[ranked[place - 1]]]["score"],
                -ranked[place - 1],
            ):
                ranked[place] = ranked[place - 1]
                place -= 1
            ranked[place], n_ranked = turn, min(n_ranked + 1, count)
            if n_ranked == count:
                last = ranked[count - 1]
                bar = columns[column_at[last]]["score"]
    for place in range(n_ranked):
        ranked[place] = column_at[ranked[place]]
    return n_ranked


@inlined
def _factor(judge: Judge, column: np.void) -> float:
    return 1.0 if judge.criterion == AGREEMENT else column["factor"]


@inlined
def _add(sums: Any, member: np.void, sign: int) -> None:
    sums[0] += sign * member["count"]
    sums[1] += sign * member["weight"]
    sums[2 + member["label"]] += sign * member["amount"]


@inlined
def _present(space: Space, judge: Judge, column: int, order: Any, n: int) -> tuple[int, Any]:
    """How many of the list have a value, and their sums."""
    totals, ranks = pointer(space.sums, 0), pointer(space.ranks, column * space.ranks.shape[1])
    if not space.columns[column]["incomplete"] or ranks[order[n - 1]] != MISSING_RANK:
        return n, totals
    present = pointer(space.sums, space.sums.shape[1])
    for field in range(2 + judge.n_sums):
        present[field] = totals[field]
    while n and ranks[order[n - 1]] == MISSING_RANK:
        n -= 1
        _add(present, space.members[order[n]], -1)
    return n, present


@inlined
def _scan(
    space: Space, judge: Judge, column: int, order: Any, weighted: bool, padding: float, bar: float
) -> float:
    """Exact if the column's best gain reaches the bar."""
    n, totals = _present(space, judge, column, order, space.facts[0]["n"])
    ranks, found = pointer(space.ranks, column * space.ranks.shape[1]), space.columns[column]
    plain = n == space.facts[0]["n"] and not weighted
    top = estimate(space, judge, order, n, totals, plain, True)
    hopes, per_gain = pointer(space.hopes, 0), (1 - 2.0**-50) / multiple_of(judge, totals)
    left, best, end = pointer(space.sums, 2 * space.sums.shape[1]), -1.0, n - judge.min_leaf

    # The best cut is usually that of the highest estimate, so first try only those near it.
    is_tight = judge.criterion != POISSON and judge.criterion != ENTROPY
    aim = max(bar, (top - 2 * padding) / per_gain * (1 - 2.0**-30)) if is_tight else bar
    while True:
        for field in range(2 + judge.n_sums):
            left[field] = 0
        least, summed, best = aim * per_gain - padding, 0, -1.0
        for i in range(judge.min_leaf - 1, end):
            if hopes[i] < least or (found["tied"] and ranks[order[i]] == ranks[order[i + 1]]):
                continue
            _add_run(space, judge, left, order, summed, i + 1)
            gain, summed = gain_of(judge, left, totals, max(best, aim)), i + 1
            if gain > best:
                best, found["place"], found["kind"] = gain, i + 1, kind_of(judge, left, totals)
                least = max(least, best * per_gain - padding)
        if best >= aim or aim == bar:
            return best
        aim = bar


@inlined
def _add_run(space: Space, judge: Judge, sums: Any, order: Any, begin: int, end: int) -> None:
    if judge.n_sums > 2:
        for i in range(begin, end):
            _add(sums, space.members[order[i]], 1)
        return
    count = weight = amount = second = 0  # in registers
    for i in range(begin, end):
        member = space.members[order[i]]
        count, weight = count + member["count"], weight + member["weight"]
        amount, second = amount + member["amount"], second + member["amount"] * member["label"]
    sums[0], sums[1] = sums[0] + count, sums[1] + weight
    sums[2], sums[3] = sums[2] + amount - second, sums[3] + second


@helper
def _search_levels(space: Space, judge: Judge, column: int, order: Any, n: int) -> float:
    ranks, width = pointer(space.ranks, column * space.ranks.shape[1]), 2 + judge.n_sums
    chosen, n_levels, current = space.chosen[column], 0, MISSING_RANK
    sums = pointer(space.levels.table, 0)
    for i in range(n):
        member = order[i]
        if ranks[member] == MISSING_RANK:
            break
        if not space.members[member]["count"]:
            continue
        if ranks[member] != current:
            sums, current = pointer(space.levels.table, n_levels * width), ranks[member]
            for field in range(width):
                sums[field] = 0
            chosen[n_levels] = member
            n_levels += 1
        _add(sums, space.members[member], 1)
    gain = best_subset(judge, space.local.n_classes, space.levels, n_levels)
    for level in range(n_levels if gain >= 0 else 0):
        chosen[level] |= space.levels.sides[level] << 15
    space.columns[column]["place"], space.columns[column]["kind"] = n_levels, SUBSET
    return gain
