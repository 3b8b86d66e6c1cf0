"""Write out a split inside a subtree, with its competitors and surrogates."""

from typing import Any, NamedTuple

import numpy as np

from gpucart.compiling import helper, inlined
from gpucart.engine.arithmetic import (
    AGREEMENT,
    LEAST_ASSOCIATION,
    association,
    threshold_between,
    unscaled_gain,
)
from gpucart.engine.base import Recipe
from gpucart.engine.cpu.common import Matrix, Rows, value_at
from gpucart.engine.cpu.gains import Judge
from gpucart.engine.cpu.machine import pointer
from gpucart.engine.cpu.subtree_nodes import label_by_side
from gpucart.engine.cpu.subtree_search import rank_columns
from gpucart.engine.cpu.subtree_space import MISSING_RANK, Space
from gpucart.tree.records import LEFT, RIGHT, SUBSET, UNDECIDED


class Output(NamedTuple):
    nodes: np.ndarray
    class_weight: np.ndarray
    rules: np.ndarray
    levels: np.ndarray
    used: np.ndarray  # nodes, rules and levels. If the last is beyond `levels`, growth gave up.


@inlined
def record_split(
    own: Rows,
    first: int,
    recipe: Recipe,
    count: int,
    space: Space,
    lists: Any,
    node: np.void,
    out: Output,
) -> int:
    """Record the split, its competitors and its surrogates, and mark the members' sides.

    Returns how many of them the split itself sends left.
    """
    facts, primary = space.facts[0], space.ranked[0]
    node["first_rule"], node["n_competitors"] = out.used[1], count - 1
    for rank in range(count):
        column = space.ranked[rank]
        scales = facts["weight_scale"], facts["amount_scale"]
        gain = unscaled_gain(recipe.criterion, space.columns[column]["gain"], scales[0], scales[1])
        if rank:
            _add_rule(space, lists, column, gain, 0.0, out)
        else:
            node["feature"], node["kind"], node["gain"] = (
                column,
                space.columns[column]["kind"],
                gain,
            )
            node["cut"] = _cut_of(space, lists, column, out)

    by_member = space.listed[0] > 0 or recipe.max_surrogates > 0 or own.weighted
    order = pointer(lists, primary * space.order.shape[2])
    n_left, n_right = _mark_sides(space, primary, order, by_member)
    node["n_missing"] = facts["n"] - n_left - n_right
    gap_side = space.columns[primary]["gap_side"]
    is_learnt = node["is_learnt"] = gap_side != UNDECIDED
    wanted = 0 if is_learnt else recipe.max_surrogates * space.columns[primary]["wants_surrogates"]
    went_left, went_right = n_left, n_right
    if wanted or (own.weighted and not is_learnt):
        label_by_side(space, own, first)
        went_left, went_right = space.sums[0, 2], space.sums[0, 3]
    node["default_side"] = gap_side if is_learnt else LEFT if went_left >= went_right else RIGHT
    if wanted:
        judge = Judge(AGREEMENT, 2, 2, 0.0, False, pointer(space.units, 0), 0, 0)
        heavier = np.float64(max(went_left, went_right))
        count = rank_columns(
            space, judge, lists, space.every, own.weighted, primary, wanted, heavier
        )
        for rank in range(count):
            column = space.ranked[rank]
            agreeing = space.columns[column]["gain"]
            gained = association(agreeing, went_left, went_right)
            if gained > LEAST_ASSOCIATION:
                _add_rule(space, lists, column, agreeing / (went_left + went_right), gained, out)
                node["n_surrogates"] += 1
    return n_left


@inlined
def _add_rule(
    space: Space, lists: Any, column: int, merit: float, gained: float, out: Output
) -> None:
    rule = out.rules[out.used[1]]
    out.used[1] += 1
    rule["feature"], rule["kind"] = column, space.columns[column]["kind"]
    rule["cut"] = _cut_of(space, lists, column, out)
    gap_side = space.columns[column]["gap_side"]
    rule["default_side"], rule["is_learnt"] = gap_side == RIGHT, gap_side != UNDECIDED
    rule["merit"], rule["association"] = merit, gained


@inlined
def _cut_of(space: Space, lists: Any, column: int, out: Output) -> float:
    """A threshold or a subset's offset. In a list, the two members around it, for `settle_cuts`."""
    found = space.columns[column]
    place, n_levels = found["place"], found["n_levels"]
    if not found["is_tallied"]:
        order = pointer(lists, column * space.order.shape[2] + place)
        return np.float64(np.int64(order[-1]) << 16 | np.int64(order[0]))
    values = pointer(space.values, column * space.values.shape[1])
    present = pointer(space.present, column * space.present.shape[1])
    if found["kind"] != SUBSET:
        upper = values[present[place]] if place < n_levels else np.nan
        return threshold_between(values[present[place - 1]], upper)
    offset = out.used[2]
    out.used[2] += 1 + n_levels
    if out.used[2] <= len(out.levels):
        entries = pointer(out.levels, offset + 1)
        entries[-1] = n_levels
        for level in range(n_levels):
            entries[level] = 2 * np.int64(values[present[level] & 0xFFFF]) + (present[level] >> 16)
    return np.float64(offset)


@helper
def settle_cuts(
    X: Matrix, row: Any, space: Space, out: Output, first_node: int, first_rule: int
) -> None:
    """Reading the values of many cuts together lets their cache misses overlap."""
    for i in range(first_node, out.used[0]):
        _settle_cut(X, row, space, out.nodes[i])
    for i in range(first_rule, out.used[1]):
        _settle_cut(X, row, space, out.rules[i])


@inlined
def _settle_cut(X: Matrix, row: Any, space: Space, rule: np.void) -> None:
    if rule["feature"] >= 0 and not space.columns[rule["feature"]]["is_tallied"]:
        members, column = np.int64(rule["cut"]), rule["feature"]
        lower = value_at(X, row[members >> 16], column)
        rule["cut"] = threshold_between(lower, value_at(X, row[members & 0xFFFF], column))


@inlined
def _mark_sides(space: Space, column: int, order: Any, by_member: bool) -> tuple[int, int]:
    """By position, and by member if that is asked for. Returns how many go left, and right."""
    found, side, begin = space.columns[column], pointer(space.side, 0), space.facts[0]["begin"]
    ranks, n = pointer(space.ranks, column * space.ranks.shape[1]), space.facts[0]["n"]
    members, marked = pointer(space.local.row, begin), pointer(space.local.side, begin)
    place = np.int64(found["place"])
    if not found["is_tallied"]:
        n_present = n
        while found["incomplete"] and ranks[order[n_present - 1]] == MISSING_RANK:
            n_present -= 1
            side[order[n_present]] = UNDECIDED
        for i in range(n_present):
            side[order[i]] = i >= place
        for i in range(n):
            marked[i] = side[members[i]]
        return place, n_present - place

    present = pointer(space.present, column * space.present.shape[1])
    side_of_rank, is_cut = pointer(space.side_of_rank, 0), found["kind"] != SUBSET
    for level in range(found["n_levels"]):
        side_of_rank[present[level] & 0xFFFF] = present[level] >> 16 | (is_cut & (level >= place))
    side_of_rank[found["n_ranks"]] = UNDECIDED
    for i in range(n):
        marked[i] = side_of_rank[ranks[members[i]]]
    for i in range(n if by_member else 0):
        side[members[i]] = marked[i]
    n_left = balance = np.int32(0)
    for i in range(n):
        n_left, balance = np.int32(n_left + (marked[i] == LEFT)), np.int32(balance + marked[i])
    return np.int64(n_left), (n - n_left + balance) // 2
