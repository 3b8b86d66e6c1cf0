"""Grow a small node's whole subtree in cache, from columns that were ranked once."""

from typing import Any

import numpy as np

from gpucart.compiling import helper, inlined, kernel
from gpucart.engine.base import Recipe
from gpucart.engine.cpu.by_reference import by_reference
from gpucart.engine.cpu.common import Matrix, Rows, fallback_side, may_split
from gpucart.engine.cpu.gains import make_judge
from gpucart.engine.cpu.machine import pointer
from gpucart.engine.cpu.partition import move_rows
from gpucart.engine.cpu.presort import choose_tallies, sort_drawn
from gpucart.engine.cpu.subtree_lists import split_lists
from gpucart.engine.cpu.subtree_nodes import label_by_target, measure
from gpucart.engine.cpu.subtree_rules import Output, record_split, settle_cuts
from gpucart.engine.cpu.subtree_search import rank_columns
from gpucart.engine.cpu.subtree_space import Space
from gpucart.engine.draws import node_key, shuffle_partner
from gpucart.tree.records import LEFT, UNDECIDED


@kernel
def grow_subtree(
    X: Matrix,
    rows: Rows,
    own: Rows,
    subtree: np.void,
    class_unit: np.ndarray,
    space: Space,
    out: Output,
) -> None:
    """Write the subtree's nodes in preorder. `own` is the view of `rows` by side."""
    _grow(X, rows, own, subtree, class_unit, by_reference(space), out)


@helper
def _grow(
    X: Matrix,
    rows: Rows,
    own: Rows,
    subtree: np.void,
    class_unit: np.ndarray,
    space: Space,
    out: Output,
) -> None:
    local, pending, facts, nodes = space.local, space.pending, space.facts[0], out.nodes
    recipe, first, n_members = space.recipe, subtree["begin"], subtree["n"]
    for member in range(n_members):
        local.row[member], local.target[member] = member, pointer(rows.target, first)[member]
        if rows.weighted:
            local.weight[member] = pointer(rows.weight, first)[member]

    choose_tallies(X, pointer(rows.row, first), space, n_members)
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
        asked = recipe.criterion, recipe.needs_risk
        impure = measure(local, *asked, facts, space.class_totals, node, class_weight)
        lists = pointer(space.order, space.keeps_lists * (half * half_size + 2 * start))
        if not (impure and may_split(n, node["depth"], recipe)):
            continue
        space.node_end[0] = start + n
        key = node_key(subtree["start_key"] + np.uint64(start), node["depth"])
        count = _rank_splits(X, pointer(rows.row, first), recipe, class_unit, space, lists, key)
        if count == 0:
            continue
        n_left = record_split(own, first, recipe, count, space, lists, node, out)
        if out.used[2] > len(out.levels):
            return

        if node["n_missing"]:
            if node["n_surrogates"]:
                settle_cuts(X, pointer(rows.row, first), space, out, settled_nodes, settled_rules)
                settled_nodes, settled_rules = out.used[0], out.used[1]
            n_left += _place_undecided(X, pointer(rows.row, first), space, node, out)
        destination = (1 - half) * n_members + start
        move_rows(local, facts["begin"], facts["begin"] + n, destination, destination + n_left)
        if space.listed[0] and may_split(max(n_left, n - n_left), node["depth"] + 1, recipe):
            split_lists(
                space, lists, pointer(space.order, (1 - half) * half_size + 2 * start), n, n_left
            )
        for child_start, child_n in ((start + n_left, n - n_left), (start, n_left)):
            pending[n_pending, 0], pending[n_pending, 1] = child_start, child_n
            pending[n_pending, 2] = level + 1
            n_pending += 1

    settle_cuts(X, pointer(rows.row, first), space, out, settled_nodes, settled_rules)
    for i in range(out.used[0] - 1, -1, -1):
        if nodes[i]["feature"] >= 0:
            nodes[i]["size"] += nodes[i + 1]["size"] + nodes[i + 1 + nodes[i + 1]["size"]]["size"]


@inlined
def _make_leaf(node: np.void, n: int, depth: int) -> None:
    node["feature"], node["size"], node["n"], node["depth"] = -1, 1, n, depth
    node["cut"] = node["gain"] = 0.0
    node["first_rule"] = node["n_missing"] = node["n_competitors"] = node["n_surrogates"] = 0
    node["kind"] = node["default_side"] = 0
    node["is_learnt"] = False


@inlined
def _rank_splits(
    X: Matrix, row: Any, recipe: Recipe, class_unit: np.ndarray, space: Space, lists: Any, key: int
) -> int:
    """Fill `space.ranked` from the first round of draws that can split the node."""
    judge = make_judge(recipe, space.facts[0], label_by_target(space, class_unit), space.units)
    weighted, wanted, n_drawn = (
        space.local.weighted,
        1 + recipe.max_competitors,
        recipe.max_features,
    )
    n_columns, drawn = len(space.drawn), pointer(space.drawn, 0)
    for column in range(n_columns if n_drawn else 0):
        drawn[column] = column
    first = count = 0
    while first < n_columns and count == 0:
        end = min(first + n_drawn, n_columns) if n_drawn else n_columns
        for turn in range(first, end if n_drawn else 0):
            partner = shuffle_partner(key, turn, n_columns)
            drawn[turn], drawn[partner] = drawn[partner], drawn[turn]
        columns, first = space.drawn[first:end], end
        if not space.keeps_lists:
            sort_drawn(X, row, space, columns)
        count = rank_columns(space, judge, lists, columns, weighted, -1, wanted, -1.0)
    return count


@inlined
def _place_undecided(X: Matrix, row: Any, space: Space, node: np.void, out: Output) -> int:
    """Returns how many of them go left."""
    begin, side, n_left = space.facts[0]["begin"], pointer(space.side, 0), 0
    members, marked = pointer(space.local.row, begin), pointer(space.local.side, begin)
    if not node["n_surrogates"]:
        default = np.int8(node["default_side"])
        for i in range(space.facts[0]["n"]):
            marked[i] = default if marked[i] == UNDECIDED else marked[i]
        for i in range(space.facts[0]["n"] if space.listed[0] else 0):
            side[members[i]] = marked[i]
        return node["n_missing"] * (default == LEFT)
    for i in range(space.facts[0]["n"]):
        if marked[i] == UNDECIDED:
            own = fallback_side(X, row[members[i]], node, out.rules, out.levels)
            marked[i] = side[members[i]] = own
            n_left += own == LEFT
    return n_left
