"""Send rows down a tree, and find those that pass each node."""

from typing import Any

import numpy as np

from gpucart.compiling import inlined, kernel
from gpucart.engine.cpu.common import Matrix, Splits, address_of, fallback_side, side_in_subset
from gpucart.engine.cpu.machine import pointer, prefetch, read_float
from gpucart.engine.cpu.threads import claim
from gpucart.tree.records import LEFT, RIGHT, UNDECIDED

BLOCK_ROWS = 256
_WAITS, _IS_LEAF = 1, 2
_LOW = 2**32 - 1  # a row's number has its place among the leaves above these bits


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
    room, floats = np.empty(5 * BLOCK_ROWS, np.int64), np.empty(2 * BLOCK_ROWS)
    for block in claim(queue, -(-len(leaves) // BLOCK_ROWS)):
        first, values = block * BLOCK_ROWS, pointer(floats, 0)
        at, row, waiting = (
            pointer(room, 0),
            pointer(room, BLOCK_ROWS),
            pointer(room, 2 * BLOCK_ROWS),
        )
        n = min(BLOCK_ROWS, len(leaves) - first)
        for i in range(n):
            at[i], row[i] = (
                0,
                (first + i) << 32 | (pointer(rows, first)[i] if len(rows) else first + i),
            )
        while n:
            marks = pointer(room, 3 * BLOCK_ROWS)
            found = _follow_cuts(X, routes, n, at, row, values, marks)
            n_waiting = 0
            for i in range(n if found & _WAITS else 0):
                waiting[n_waiting] = i
                n_waiting += marks[i] & _WAITS
            if len(splits.levels):
                n_waiting = _follow_subsets(routes, splits, at, waiting, values, n_waiting)
            for j in range(n_waiting):
                i = waiting[j]
                node = splits.nodes[np.uint64(at[i])]
                side = fallback_side(X, row[i] & _LOW, node, splits.rules, splits.levels)
                at[i] = _child(routes, at[i], side)
            if found & _IS_LEAF:
                n = _set_aside(n, at, row, marks, pointer(leaves, 0))


@inlined
def _follow_cuts(
    X: Matrix, routes: np.ndarray, n: int, at: Any, row: Any, values: Any, marks: Any
) -> int:
    """Marks the rows that stay where they are, and returns all those marks together."""
    thresholds, addresses, found = pointer(values, BLOCK_ROWS), pointer(marks, BLOCK_ROWS), 0
    for i in range(n):
        route = routes[np.uint64(at[i])]
        thresholds[i], marks[i] = route["threshold"], route["right"]
        addresses[i] = address_of(X, row[i] & _LOW, max(route["feature"], 0))
        prefetch(addresses[i])
    for i in range(n if X.is_double else 0):
        values[i] = read_float(addresses[i], np.float64)
    for i in range(0 if X.is_double else n):
        values[i] = read_float(addresses[i], np.float32)
    for i in range(n):
        here, right = at[i], marks[i]
        is_leaf = right == here
        # A gap or a subset fails both comparisons.
        goes_left, goes_right = values[i] <= thresholds[i], values[i] > thresholds[i]
        at[i] = here + (goes_left & ~is_leaf) + ((right - here) & -np.int64(goes_right))
        marks[i] = _IS_LEAF * is_leaf + _WAITS * ~(is_leaf | goes_left | goes_right)
        found |= marks[i]
    return found


@inlined
def _follow_subsets(
    routes: np.ndarray, splits: Splits, at: Any, waiting: Any, values: Any, n: int
) -> int:
    """Returns how many rows still wait, having a gap or a level that their node never saw."""
    n_still = 0
    for j in range(n):
        i = waiting[j]
        is_known = -np.int64(not np.isnan(values[i]))
        offset = _whole(splits.nodes[np.uint64(at[i])]["cut"]) & is_known
        entries = pointer(splits.levels, offset + 1)
        side = side_in_subset(entries, entries[-1] & is_known, _whole(values[i]))
        at[i], waiting[n_still] = _child(routes, at[i], side), i
        n_still += side == UNDECIDED
    return n_still


@inlined
def _set_aside(n: int, at: Any, row: Any, marks: Any, leaves: Any) -> int:
    """Drop the rows that are at leaves, and return how many others there are."""
    n_still = 0
    for i in range(n):
        here, own = at[i], row[i]
        leaves[own >> 32], at[n_still], row[n_still] = here, here, own
        n_still += marks[i] != _IS_LEAF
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
