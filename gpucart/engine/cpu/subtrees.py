"""Grow a small node's whole subtree in cache, from columns that were sorted once.

The subtree's rows are its members, numbered from 0. A node is a range in every column's list of
members and in a copy of the rows. As with large nodes, a split moves them to the other half.
"""

import numpy as np

from gpucart.compiling import helper, kernel
from gpucart.engine.base import Limits
from gpucart.engine.cpu.common import (
    Matrix,
    Rows,
    fixed_scale,
    node_mean,
    threshold_between,
    unscaled_gain,
    value_at,
)
from gpucart.engine.cpu.facts import extremes_of, largest_of, sum_of, weigh
from gpucart.engine.cpu.machine import pointer
from gpucart.engine.cpu.partition import move_rows
from gpucart.engine.cpu.subtree_search import Space, best_cut


@kernel
def grow_subtree(
    X: Matrix,
    rows: Rows,
    begin: int,
    n_members: int,
    root_depth: int,
    limits: Limits,
    space: Space,
    nodes: np.ndarray,
    class_weight: np.ndarray,
) -> int:
    """Write the subtree's nodes in preorder, and return their number."""
    local, pending = space.local, space.pending
    for member in range(n_members):
        local.row[member], local.target[member] = member, rows.target[begin + member]
        if rows.weighted:
            local.weight[member] = rows.weight[begin + member]

    pending[0, 0], pending[0, 1], pending[0, 2] = 0, n_members, 0
    n_pending, n_nodes = 1, 0
    while n_pending:
        n_pending -= 1
        start, n, level = pending[n_pending, 0], pending[n_pending, 1], pending[n_pending, 2]
        half, node, facts = level & 1, nodes[n_nodes], space.facts[0]
        node["feature"], node["n"], node["depth"] = -1, n, root_depth + level
        node["threshold"] = node["gain"] = 0.0
        facts["begin"], facts["n"] = half * n_members + start, n
        impure = _measure(local, facts, space.totals, node, class_weight[n_nodes])
        n_nodes += 1
        if not (impure and _may_split(n, node["depth"], limits)):
            continue
        gain, column, n_left = best_cut(space, half, start, limits.min_leaf)
        if gain < 0:
            continue

        members = space.order[half, column, start : start + n]
        node["feature"] = column
        node["threshold"] = threshold_between(
            value_at(X, rows.row[begin + members[n_left - 1]], column),
            value_at(X, rows.row[begin + members[n_left]], column),
        )
        node["gain"] = unscaled_gain(gain, facts["weight_scale"], facts["amount_scale"])
        _split_rows(space, members, n_left, facts["begin"], (1 - half) * n_members + start)
        if _may_split(max(n_left, n - n_left), node["depth"] + 1, limits):
            _split_lists(space, half, start, n, n_left)
        for child_start, child_n in ((start + n_left, n - n_left), (start, n_left)):
            pending[n_pending, 0], pending[n_pending, 1] = child_start, child_n
            pending[n_pending, 2] = level + 1
            n_pending += 1

    for i in range(n_nodes - 1, -1, -1):
        nodes[i]["size"] = 1
        if nodes[i]["feature"] >= 0:
            nodes[i]["size"] += nodes[i + 1]["size"] + nodes[i + 1 + nodes[i + 1]["size"]]["size"]
    return n_nodes


@helper
def _may_split(n: int, depth: int, limits: Limits) -> bool:
    return n >= max(limits.min_split, 2 * limits.min_leaf) and depth < limits.max_depth


@helper
def _measure(
    rows: Rows, facts: np.void, totals: np.ndarray, node: np.void, class_weight: np.ndarray
) -> bool:
    """Fill in a node's scales, totals and statistics. Returns whether it is impure."""
    begin, n = facts["begin"], facts["n"]
    end = begin + n
    heaviest, centre, low, high = extremes_of(rows, begin, end)
    weight_scale = fixed_scale(heaviest, n) if rows.weighted else 1.0
    for k in range(len(totals)):
        totals[k] = 0
    weight = weigh(rows, begin, end, weight_scale, totals)
    node["weight"] = weight / weight_scale
    amount_scale, value, risk = weight_scale, 0.0, 0.0
    if rows.n_classes:
        for k in range(len(totals)):
            class_weight[k] = totals[k] / weight_scale
    else:
        amount_scale = fixed_scale(largest_of(rows, begin, end, centre, 1), n)
        totals[0] = sum_of(rows, begin, end, centre, 1, amount_scale)
        value = node_mean(centre, totals[0], weight, weight_scale, amount_scale)
        square_scale = fixed_scale(largest_of(rows, begin, end, value, 2), n)
        risk = sum_of(rows, begin, end, value, 2, square_scale) / square_scale
        # Twice the steepest slope, since rounding can at most double an amount.
        facts["rise"] = 2 * max(high - centre, centre - low) * (amount_scale / weight_scale)
    node["value"], node["risk"] = value, risk
    facts["weight"], facts["centre"] = weight, centre
    facts["weight_scale"], facts["amount_scale"] = weight_scale, amount_scale
    return low < high


@helper
def _split_rows(
    space: Space, members: np.ndarray, n_left: int, begin: int, destination: int
) -> None:
    n, side = len(members), pointer(space.side, 0)
    for i in range(n):
        side[members[i]] = i < n_left
    member = pointer(space.local.row, begin)
    for i in range(n):
        space.goes_left[i] = side[member[i]]
    move_rows(space.local, begin, space.goes_left[:n], destination, destination + n_left)


@helper
def _split_lists(space: Space, half: int, start: int, n: int, n_left: int) -> None:
    _, n_columns, stride = space.order.shape
    side = pointer(space.side, 0)
    for column in range(n_columns):
        source = pointer(space.order, (half * n_columns + column) * stride + start)
        target = pointer(space.order, ((1 - half) * n_columns + column) * stride + start)
        left, right = 0, n_left
        for i in range(n):
            member = source[i]
            is_left = np.int64(side[member])
            target[right + ((left - right) & -is_left)] = member
            left, right = left + is_left, right + 1 - is_left
