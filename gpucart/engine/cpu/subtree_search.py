"""The best splits of a node inside a subtree. Only lists whose estimate may win are scanned."""

from typing import Any, NamedTuple

import numpy as np

from gpucart.compiling import helper, inlined
from gpucart.engine.arithmetic import (
    AGREEMENT,
    GAPS_LEFT,
    GAPS_LEFT_OUT,
    GAPS_RIGHT,
    has_logarithms,
    placements_to_try,
    split_score,
)
from gpucart.engine.cpu.estimates import directed_estimate, multiple_of, prepare_estimates
from gpucart.engine.cpu.gains import Judge, directed, gain_of, kind_of
from gpucart.engine.cpu.machine import pointer
from gpucart.engine.cpu.subtree_nodes import prepare_search
from gpucart.engine.cpu.subtree_space import MISSING_RANK, Space
from gpucart.engine.cpu.subtree_tallies import search_tally, tally
from gpucart.tree.records import LEFT, RIGHT, UNDECIDED

_DONE = -2.0  # in place of the estimate of a column that has been dealt with


class _Listed(NamedTuple):
    """The members that a column's cuts divide, in order, for one placement of the missing."""

    order: Any
    n: int  # 0 if there is no cut
    totals: Any
    n_gaps_first: int
    n_present: int  # if the missing follow them in the list, and otherwise 0


@helper
def rank_columns(
    space: Space,
    judge: Judge,
    lists: Any,
    searched: np.ndarray,
    weighted: bool,
    barred: int,
    count: int,
    above: float,
) -> int:
    """Put up to `count` columns that score more than `above` in `space.ranked`, best first.

    `lists` points to the node in the first column's list, and `searched` has the columns by
    precedence. Returns how many were found.
    """
    n_turns, stride = len(searched), space.order.shape[2]
    columns, ranked, column_at = space.columns, pointer(space.ranked, 0), pointer(searched, 0)
    estimates = pointer(space.estimates, 0)
    tallied, tallied_turns = pointer(space.tallied, 0), pointer(space.tallied, len(columns))
    n_tallied, n_listed = _open_columns(space, judge, searched, barred)
    padding = _estimate_lists(space, judge, lists, searched, weighted) if n_listed else 0.0

    # The tallies, then the most promising lists, set a high bar. The rest follow in one pass.
    n_ranked, bar, last, lane = 0, above, -1, 0
    for step in range(-n_tallied, count + n_turns if n_listed else 0):
        if step < 0:
            group = pointer(tallied, n_tallied + step - lane)
            if lane == 0:
                tally(space, judge.n_sums, group, min(len(space.tallies), -step))
            gain, score = search_tally(space, judge, group, lane, bar)
            turn = tallied_turns[n_tallied + step]
            lane = (lane + 1) & (len(space.tallies) - 1)
        else:
            turn = step - count
            if turn < 0:
                turn = 0
                for other in range(1, n_turns):
                    turn = other if estimates[other] > estimates[turn] else turn
            if not (estimates[turn] > bar or (estimates[turn] == bar and turn < last)):
                continue
            estimates[turn], order = _DONE, pointer(lists, column_at[turn] * stride)
            gain, score = _search_cuts(space, judge, column_at[turn], order, weighted, padding, bar)
        found = columns[np.uint64(column_at[turn])]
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
def _open_columns(space: Space, judge: Judge, searched: np.ndarray, barred: int) -> tuple[int, int]:
    """Find those that may split, and ready the node for them. Counts the tallies and the lists."""
    columns, column_at, estimates = space.columns, pointer(searched, 0), pointer(space.estimates, 0)
    tallied, tallied_turns = pointer(space.tallied, 0), pointer(space.tallied, len(columns))
    n_tallied = n_listed = 0
    is_charged = False
    for turn in range(len(searched)):
        found = columns[np.uint64(column_at[turn])]
        is_open = (column_at[turn] != barred) & (_factor(judge, found) != 0)
        is_open &= found["constant_until"] < space.node_end[0]
        tallied[n_tallied], tallied_turns[n_tallied] = column_at[turn], turn
        n_tallied += is_open & found["is_tallied"]
        n_listed += is_open & ~found["is_tallied"]
        estimates[turn] = 0.0 if is_open & ~found["is_tallied"] else _DONE
        is_charged |= is_open & found["is_charged"]
    prepare_search(space, judge, n_tallied > 0, n_listed > 0, is_charged)
    return n_tallied, n_listed


@inlined
def _estimate_lists(
    space: Space, judge: Judge, lists: Any, searched: np.ndarray, weighted: bool
) -> float:
    """Fill in `space.estimates`, and return their padding."""
    columns, column_at, estimates = space.columns, pointer(searched, 0), pointer(space.estimates, 0)
    n, stride, totals = space.facts[0]["n"], space.order.shape[2], pointer(space.sums, 0)
    padding = prepare_estimates(space, judge, n, weighted)
    multiple = multiple_of(judge, totals)
    for turn in range(len(searched)):
        column = np.uint64(column_at[turn])
        factor, order = _factor(judge, columns[column]), pointer(lists, column_at[turn] * stride)
        if estimates[turn] == _DONE:
            continue
        if columns[column]["incomplete"] and _has_gaps(space, column_at[turn], order, n):
            top = _highest_estimate(space, judge, column_at[turn], order, weighted, padding)
            estimates[turn] = factor * top
        elif n < 2 * judge.min_leaf or (
            columns[column]["tied"] and _is_constant(space, column_at[turn], order, n)
        ):
            estimates[turn] = _DONE
        else:  # most of a deep tree's nodes are tiny, so this path is kept bare
            direction = columns[column]["direction"]
            top = directed_estimate(space, judge, order, n, totals, not weighted, False, direction)
            estimates[turn] = factor * (top + padding) * multiple
    return padding


@inlined
def _factor(judge: Judge, column: np.void) -> float:
    return 1.0 * (column["direction"] == 0) if judge.criterion == AGREEMENT else column["factor"]


@inlined
def _add(sums: Any, member: np.void, sign: int) -> None:
    sums[0] += sign * member["count"]
    sums[1] += sign * member["weight"]
    sums[2 + member["label"]] += sign * member["amount"]


@inlined
def _has_gaps(space: Space, column: int, order: Any, n: int) -> bool:
    return pointer(space.ranks, column * space.ranks.shape[1])[order[n - 1]] == MISSING_RANK


@inlined
def _is_constant(space: Space, column: int, order: Any, n: int) -> bool:
    ranks = pointer(space.ranks, column * space.ranks.shape[1])
    return ranks[order[0]] == ranks[order[n - 1]]


@inlined
def _placements(space: Space, judge: Judge, column: int, order: Any, n: int) -> tuple[int, int]:
    has_gaps = _has_gaps(space, column, order, n)
    return placements_to_try(judge.criterion, space.recipe.gap_rule, has_gaps)


@inlined
def _listed(space: Space, judge: Judge, column: int, order: Any, placement: int) -> _Listed:
    totals, ranks = pointer(space.sums, 0), pointer(space.ranks, column * space.ranks.shape[1])
    found, n, n_gaps = space.columns[column], space.facts[0]["n"], 0
    n_present = n if placement == GAPS_RIGHT else 0
    while n_present and ranks[order[n_present - 1]] == MISSING_RANK:
        n_present -= 1
    if placement == GAPS_LEFT:
        moved = pointer(space.gaps_first, 0)
        while n_gaps < n and ranks[order[n - 1 - n_gaps]] == MISSING_RANK:
            moved[n_gaps] = order[n - 1 - n_gaps]
            n_gaps += 1
        for i in range(n - n_gaps):
            moved[n_gaps + i] = order[i]
        order = moved
    elif placement == GAPS_LEFT_OUT and found["incomplete"] and ranks[order[n - 1]] == MISSING_RANK:
        present = pointer(space.sums, space.sums.shape[1])
        for field in range(2 + judge.n_sums):
            present[field] = totals[field]
        while n and ranks[order[n - 1]] == MISSING_RANK:
            n -= 1
            _add(present, space.members[order[n]], -1)
        totals = present
    if n < 2 * judge.min_leaf or _is_constant(space, column, order, n):
        n = 0
    return _Listed(order, n, totals, n_gaps, n_present)


@inlined
def _direction(column: np.void, listed: _Listed) -> int:
    """For estimates, which do not know that one cut may part present from missing either way."""
    return 0 if listed.n_present else column["direction"]


@helper
def _highest_estimate(
    space: Space, judge: Judge, column: int, order: Any, weighted: bool, padding: float
) -> float:
    top, (first, end) = -np.inf, _placements(space, judge, column, order, space.facts[0]["n"])
    for placement in range(first, end):
        listed = _listed(space, judge, column, order, placement)
        if listed.n:
            plain = listed.n == space.facts[0]["n"] and not weighted
            cuts = listed.order, listed.n, listed.totals
            direction = _direction(space.columns[column], listed)
            own = directed_estimate(space, judge, *cuts, plain, False, direction)
            top = max(top, (own + padding) * multiple_of(judge, listed.totals))
    return top


@inlined
def _search_cuts(
    space: Space, judge: Judge, column: int, order: Any, weighted: bool, padding: float, bar: float
) -> tuple[float, float]:
    """The column's best gain and its score, which are exact if that score reaches the bar."""
    found, facts, best, best_score = space.columns[column], space.facts[0], -1.0, -1.0
    first, end = _placements(space, judge, column, order, facts["n"])
    for placement in range(first, end):
        listed = _listed(space, judge, column, order, placement)
        if listed.n == 0:
            continue
        own = directed(judge, found["direction"], listed.n_present)
        gain, place, kind = _scan(
            space, own, column, listed, weighted, padding, max(bar, best_score)
        )
        score, side = gain, UNDECIDED
        if placement != GAPS_LEFT_OUT:
            score = split_score(space.recipe, gain, facts["noise"], 0, facts["n"], placement)
            side = RIGHT if placement == GAPS_RIGHT else LEFT
        # Only GAPS_RIGHT may part missing from present.
        if score > best_score and place > listed.n_gaps_first:
            best, best_score = gain, score
            found["place"], found["kind"], found["gap_side"] = (
                place - listed.n_gaps_first,
                kind,
                side,
            )
    return best, best_score


@inlined
def _scan(
    space: Space,
    judge: Judge,
    column: int,
    listed: _Listed,
    weighted: bool,
    padding: float,
    bar: float,
) -> tuple[float, int, int]:
    """The best cut's gain, members on its left, and kind. Exact if the gain reaches the bar."""
    order, n, totals, place, kind = listed.order, listed.n, listed.totals, 0, 0
    ranks, found = pointer(space.ranks, column * space.ranks.shape[1]), space.columns[column]
    plain = n == space.facts[0]["n"] and not weighted
    top = directed_estimate(space, judge, order, n, totals, plain, True, _direction(found, listed))
    hopes, per_gain = pointer(space.hopes, 0), (1 - 2.0**-50) / multiple_of(judge, totals)
    left, best, end = pointer(space.sums, 2 * space.sums.shape[1]), -1.0, n - judge.min_leaf

    # The best cut is usually that of the highest estimate, so first try only those near it.
    is_tight = not has_logarithms(judge.criterion)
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
                best, place, kind = gain, i + 1, kind_of(judge.criterion, left, totals)
                least = max(least, best * per_gain - padding)
        if best >= aim or aim == bar:
            return best, place, kind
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
