"""Grow a small node's whole subtree in cache, from columns that were sorted once."""

from typing import Any, NamedTuple

import numpy as np

from gpucart.compiling import helper, inlined, kernel
from gpucart.engine.arithmetic import (
    AGREEMENT,
    LEAST_ASSOCIATION,
    association,
    threshold_between,
    unscaled_gain,
)
from gpucart.engine.base import Recipe
from gpucart.engine.cpu.by_reference import by_reference
from gpucart.engine.cpu.common import Matrix, Rows, fallback_side, value_at
from gpucart.engine.cpu.gains import Judge, make_judge
from gpucart.engine.cpu.machine import pointer
from gpucart.engine.cpu.partition import move_rows
from gpucart.engine.cpu.presort import sort_drawn
from gpucart.engine.cpu.subtree_lists import split_lists
from gpucart.engine.cpu.subtree_nodes import label_by_side, label_by_target, measure
from gpucart.engine.cpu.subtree_search import rank_columns
from gpucart.engine.cpu.subtree_space import MISSING_RANK, Space
from gpucart.engine.draws import node_key, shuffle_partner
from gpucart.engine.grown import LEFT, RIGHT, SUBSET, UNDECIDED


class Output(NamedTuple):
    nodes: np.ndarray
    class_weight: np.ndarray
    rules: np.ndarray
    levels: np.ndarray
    used: np.ndarray  # nodes, rules and levels. If the last is beyond `levels`, growth gave up.


@kernel
def grow_subtree(
    X: Matrix,
    rows: Rows,
    own: Rows,
    subtree: np.void,
    recipe: Recipe,
    class_unit: np.ndarray,
    space: Space,
    out: Output,
) -> None:
    """Write the subtree's nodes in preorder. `own` is the view of `rows` by side."""
    _grow(X, rows, own, subtree, recipe, class_unit, by_reference(space), out)


@helper
def _grow(
    X: Matrix,
    rows: Rows,
    own: Rows,
    subtree: np.void,
    recipe: Recipe,
    class_unit: np.ndarray,
    space: Space,
    out: Output,
) -> None:
    local, pending, facts, nodes = space.local, space.pending, space.facts[0], out.nodes
    first, n_members = subtree["begin"], subtree["n"]
    for member in range(n_members):
        local.row[member], local.target[member] = member, rows.target[first + member]
        if rows.weighted:
            local.weight[member] = rows.weight[first + member]

    for column in range(len(space.columns) if space.keeps_lists else 0):
        top_rank = space.ranks[column, space.order[0, column, n_members - 1]]
        space.columns[column]["tied"] = top_rank != n_members - 1

    pending[0, 0], pending[0, 1], pending[0, 2] = 0, n_members, 0
    out.used[0] = out.used[1] = out.used[2] = 0
    settled_nodes = settled_rules = 0
    n_pending, half_size = 1, space.order.size // 2
    while n_pending:
        n_pending -= 1
        start, n, level = pending[n_pending, 0], pending[n_pending, 1], pending[n_pending, 2]
        half, node, class_weight = level & 1, nodes[out.used[0]], out.class_weight[out.used[0]]
        out.used[0] += 1
        _make_leaf(node, n, subtree["depth"] + level)
        facts["begin"], facts["n"] = half * n_members + start, n
        impure = measure(local, recipe.criterion, facts, space.class_totals, node, class_weight)
        lists = pointer(space.order, space.keeps_lists * (half * half_size + 2 * start))
        if not (impure and _may_split(n, node["depth"], recipe)):
            continue
        key = node_key(subtree["start_key"] + np.uint64(start), node["depth"])
        count = _rank_splits(X, pointer(rows.row, first), recipe, class_unit, space, lists, key)
        if count == 0:
            continue
        _record_split(X, own, first, recipe, count, space, lists, node, out)
        if out.used[2] > len(out.levels):
            return

        if node["n_missing"]:
            _settle_cuts(X, pointer(rows.row, first), out, settled_nodes, settled_rules)
            settled_nodes, settled_rules = out.used[0], out.used[1]
        n_left = _settle_sides(X, pointer(rows.row, first), space, node, out)
        destination = (1 - half) * n_members + start
        move_rows(local, facts["begin"], facts["begin"] + n, destination, destination + n_left)
        if space.keeps_lists and _may_split(max(n_left, n - n_left), node["depth"] + 1, recipe):
            split_lists(
                space, lists, pointer(space.order, (1 - half) * half_size + 2 * start), n, n_left
            )
        for child_start, child_n in ((start + n_left, n - n_left), (start, n_left)):
            pending[n_pending, 0], pending[n_pending, 1] = child_start, child_n
            pending[n_pending, 2] = level + 1
            n_pending += 1

    _settle_cuts(X, pointer(rows.row, first), out, settled_nodes, settled_rules)
    for i in range(out.used[0] - 1, -1, -1):
        if nodes[i]["feature"] >= 0:
            nodes[i]["size"] += nodes[i + 1]["size"] + nodes[i + 1 + nodes[i + 1]["size"]]["size"]


@inlined
def _make_leaf(node: np.void, n: int, depth: int) -> None:
    node["feature"], node["size"], node["n"], node["depth"] = -1, 1, n, depth
    node["cut"] = node["gain"] = 0.0
    node["first_rule"] = node["n_missing"] = node["n_competitors"] = node["n_surrogates"] = 0
    node["kind"] = node["default_side"] = 0


@inlined
def _may_split(n: int, depth: int, recipe: Recipe) -> bool:
    return n >= max(recipe.min_split, 2 * recipe.min_leaf) and depth < recipe.max_depth


@inlined
def _rank_splits(
    X: Matrix, row: Any, recipe: Recipe, class_unit: np.ndarray, space: Space, lists: Any, key: int
) -> int:
    """Fill `space.ranked` from the first round of draws that can split the node."""
    judge = make_judge(recipe, space.facts[0], label_by_target(space, class_unit), space.units)
    weighted, wanted = space.local.weighted, 1 + recipe.max_competitors
    n_columns, drawn = len(space.drawn), pointer(space.drawn, 0)
    for column in range(n_columns if space.n_drawn else 0):
        drawn[column] = column
    first = count = 0
    while first < n_columns and count == 0:
        end = min(first + space.n_drawn, n_columns) if space.n_drawn else n_columns
        for turn in range(first, end if space.n_drawn else 0):
            partner = shuffle_partner(key, turn, n_columns)
            drawn[turn], drawn[partner] = drawn[partner], drawn[turn]
        columns, first = space.drawn[first:end], end
        if not space.keeps_lists:
            sort_drawn(X, row, space, columns)
        count = rank_columns(
            space, judge, lists, columns, weighted, recipe.level_penalty, -1, wanted, -1.0
        )
    return count


@inlined
def _record_split(
    X: Matrix,
    own: Rows,
    first: int,
    recipe: Recipe,
    count: int,
    space: Space,
    lists: Any,
    node: np.void,
    out: Output,
) -> None:
    """Record the split, its competitors and its surrogates, and mark the members' sides."""
    facts, row = space.facts[0], pointer(own.row, first)
    primary = space.ranked[0]
    node["first_rule"], node["n_competitors"] = out.used[1], count - 1
    for rank in range(count):
        column = space.ranked[rank]
        scales = facts["weight_scale"], facts["amount_scale"]
        gain = unscaled_gain(recipe.criterion, space.columns[column]["gain"], scales[0], scales[1])
        if rank:
            _add_rule(X, row, space, lists, column, gain, 0.0, out)
        else:
            node["feature"], node["kind"], node["gain"] = (
                column,
                space.columns[column]["kind"],
                gain,
            )
            node["cut"] = _cut_of(X, row, space, lists, column, out)

    n_left, n_right = _mark_sides(space, primary, pointer(lists, primary * space.order.shape[2]))
    node["n_missing"] = facts["n"] - n_left - n_right
    wanted = recipe.max_surrogates * space.columns[primary]["wants_surrogates"]
    went_left, went_right = n_left, n_right
    if wanted or own.weighted:
        label_by_side(space, own, first)
        went_left, went_right = space.sums[0, 2], space.sums[0, 3]
    node["default_side"] = LEFT if went_left >= went_right else RIGHT
    if wanted:
        judge = Judge(AGREEMENT, 2, 2, 0.0, False, pointer(space.units, 0))
        heavier = np.float64(max(went_left, went_right))
        count = rank_columns(
            space, judge, lists, space.every, own.weighted, 0.0, primary, wanted, heavier
        )
        for rank in range(count):
            column = space.ranked[rank]
            agreeing = space.columns[column]["gain"]
            gained = association(agreeing, went_left, went_right)
            if gained > LEAST_ASSOCIATION:
                _add_rule(
                    X, row, space, lists, column, agreeing / (went_left + went_right), gained, out
                )
                node["n_surrogates"] += 1


@inlined
def _add_rule(
    X: Matrix,
    row: Any,
    space: Space,
    lists: Any,
    column: int,
    merit: float,
    gained: float,
    out: Output,
) -> None:
    rule = out.rules[out.used[1]]
    out.used[1] += 1
    rule["feature"], rule["kind"] = column, space.columns[column]["kind"]
    rule["cut"] = _cut_of(X, row, space, lists, column, out)
    rule["merit"], rule["association"] = merit, gained


@inlined
def _cut_of(X: Matrix, row: Any, space: Space, lists: Any, column: int, out: Output) -> float:
    """The offset of a subset, or the two members around a threshold, for `_settle_cuts`."""
    place = space.columns[column]["place"]
    if space.columns[column]["kind"] != SUBSET:
        order = pointer(lists, column * space.order.shape[2] + place)
        return np.float64(np.int64(order[-1]) << 16 | np.int64(order[0]))
    offset = out.used[2]
    out.used[2] += 1 + place
    if out.used[2] <= len(out.levels):
        out.levels[offset] = place
        for level in range(place):
            entry = space.chosen[column, level]
            code = np.int64(value_at(X, row[entry & 0x7FFF], column))
            out.levels[offset + 1 + level] = 2 * code + (entry >> 15)
    return np.float64(offset)


@helper
def _settle_cuts(X: Matrix, row: Any, out: Output, first_node: int, first_rule: int) -> None:
    """Reading the values of many cuts together lets their cache misses overlap."""
    for i in range(first_node, out.used[0]):
        _settle_cut(X, row, out.nodes[i])
    for i in range(first_rule, out.used[1]):
        _settle_cut(X, row, out.rules[i])


@inlined
def _settle_cut(X: Matrix, row: Any, rule: np.void) -> None:
    if rule["feature"] >= 0 and rule["kind"] != SUBSET:
        members, column = np.int64(rule["cut"]), rule["feature"]
        lower = value_at(X, row[members >> 16], column)
        rule["cut"] = threshold_between(lower, value_at(X, row[members & 0xFFFF], column))


@inlined
def _mark_sides(space: Space, column: int, order: Any) -> tuple[int, int]:
    found, side = space.columns[column], pointer(space.side, 0)
    ranks, n = pointer(space.ranks, column * space.ranks.shape[1]), space.facts[0]["n"]
    while found["incomplete"] and ranks[order[n - 1]] == MISSING_RANK:
        n -= 1
        side[order[n]] = UNDECIDED
    if found["kind"] != SUBSET:
        for i in range(n):
            side[order[i]] = i >= found["place"]
        return np.int64(found["place"]), n - found["place"]
    level = n_right = 0
    for i in range(n):
        level += i > 0 and ranks[order[i]] != ranks[order[i - 1]]
        side[order[i]] = space.chosen[column, level] >> 15
        n_right += side[order[i]]
    return n - n_right, n_right


@inlined
def _settle_sides(X: Matrix, row: Any, space: Space, node: np.void, out: Output) -> int:
    """Place the undecided members, and mark every side by position. Returns the rows left."""
    begin, n = space.facts[0]["begin"], space.facts[0]["n"]
    members, side, n_right = pointer(space.local.row, begin), pointer(space.side, 0), 0
    for i in range(n):
        if side[members[i]] == UNDECIDED:
            side[members[i]] = fallback_side(X, row[members[i]], node, out.rules, out.levels)
        pointer(space.local.side, begin)[i] = side[members[i]]
        n_right += side[members[i]]
    return n - n_right
