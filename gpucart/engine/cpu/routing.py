"""Send rows down a tree, and find those that pass each node."""

from typing import Any

import numpy as np

from gpucart.compiling import inlined, kernel
from gpucart.engine.cpu.common import Matrix, Splits, address_of, fallback_side, side_in_subset
from gpucart.engine.cpu.machine import pointer, prefetch, read_float
from gpucart.engine.cpu.threads import claim
from gpucart.tree.records import LEFT, RIGHT, UNDECIDED

BLOCK_ROWS = 256


@kernel
def route_rows(
    queue: np.ndarray,
    X: Matrix,
    routes: np.ndarray,
    splits: Splits,
    rows: np.ndarray,
    leaves: np.ndarray,
) -> None:
    """Find the leaves of the given rows, or of all rows if none are given.

    A block of rows steps down together, in short loops whose cache misses overlap. A branch would
    often be mispredicted, so each loop passes the rows that it cannot move on to the next.
    """
    room, floats = np.empty(4 * BLOCK_ROWS, np.int64), np.empty(BLOCK_ROWS)
    for block in claim(queue, -(-len(leaves) // BLOCK_ROWS)):
        walking, waiting = pointer(room, 0), pointer(room, BLOCK_ROWS)
        row, addresses = pointer(room, 2 * BLOCK_ROWS), pointer(room, 3 * BLOCK_ROWS)
        first, values = block * BLOCK_ROWS, pointer(floats, 0)
        at, n_walking = pointer(leaves, first), min(BLOCK_ROWS, len(leaves) - first)
        for i in range(n_walking):
            walking[i], at[i], row[i] = i, 0, pointer(rows, first)[i] if len(rows) else first + i
        while n_walking:
            for i in range(n_walking):
                feature = routes[np.uint32(at[walking[i]])]["feature"]
                addresses[i] = address_of(X, row[walking[i]], max(feature, 0))
                prefetch(addresses[i])
            for i in range(n_walking if X.is_double else 0):
                values[i] = read_float(addresses[i], np.float64)
            for i in range(0 if X.is_double else n_walking):
                values[i] = read_float(addresses[i], np.float32)
            n_still = n_waiting = 0
            for i in range(n_walking):
                index, value = walking[i], values[i]
                here = np.int64(at[index])
                route = routes[np.uint64(here)]
                inner = route["feature"] >= 0
                # A leaf's right child is itself. A gap or a subset fails both comparisons.
                left, right = (value <= route["threshold"]) & inner, value > route["threshold"]
                at[index] = here + left + ((route["right"] - here) & -np.int64(right))
                walking[n_still], waiting[n_waiting], values[n_waiting] = index, index, value
                n_still, n_waiting = n_still + inner, n_waiting + (inner & ~(left | right))
            n_walking = n_still
            if len(splits.levels):
                n_waiting = _follow_subsets(routes, splits, at, waiting, values, n_waiting)
            for i in range(n_waiting):
                here = at[waiting[i]]
                node = splits.nodes[np.uint64(here)]
                side = fallback_side(X, row[waiting[i]], node, splits.rules, splits.levels)
                at[waiting[i]] = _child(routes, here, side)


@inlined
def _follow_subsets(
    routes: np.ndarray, splits: Splits, at: Any, waiting: Any, values: Any, n: int
) -> int:
    """Returns how many rows still wait, having a gap or a level that their node never saw."""
    n_still = 0
    for i in range(n):
        index, is_known = waiting[i], -np.int64(not np.isnan(values[i]))
        here = np.int64(at[index])
        offset = _whole(splits.nodes[np.uint64(here)]["cut"]) & is_known
        entries = pointer(splits.levels, offset + 1)
        side = side_in_subset(entries, entries[-1] & is_known, _whole(values[i]))
        at[index], waiting[n_still] = _child(routes, here, side), index
        n_still += side == UNDECIDED
    return n_still


@inlined
def _whole(value: float) -> int:
    """A level or an offset. Other floats give any number, where converting them is undefined."""
    return np.float64(value + 2.0**52).view(np.int64) & (2**52 - 1)


@inlined
def _child(routes: np.ndarray, here: int, side: int) -> int:
    """The node itself, if the side is undecided."""
    right = routes[np.uint64(here)]["right"]
    return here + (side == LEFT) + ((right - here) & -np.int64(side == RIGHT))


@kernel
def node_ranges(routes: np.ndarray, sorted_leaves: np.ndarray, ranges: np.ndarray) -> None:
    """With rows in leaf order, the range of them that passes each node."""
    row = len(sorted_leaves)
    for node in range(len(routes) - 1, -1, -1):
        if routes[node]["feature"] >= 0:
            ranges[node, 1] = ranges[routes[node]["right"], 1]
        else:
            ranges[node, 1] = row
            while row and sorted_leaves[row - 1] == node:
                row -= 1
        ranges[node, 0] = row
