"""Send rows down a tree, and find those that pass each node."""

import numpy as np

from gpucart.compiling import kernel
from gpucart.engine.cpu.common import Matrix, Splits, fallback_side, side_by, value_at
from gpucart.engine.cpu.machine import pointer
from gpucart.engine.cpu.threads import claim
from gpucart.tree.records import UNDECIDED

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

    A block of rows steps down together, so that their cache misses overlap.
    """
    walking_rows = np.empty(BLOCK_ROWS, np.int64)
    at, (nodes, rules, levels) = pointer(leaves, 0), splits
    for block in claim(queue, -(-len(leaves) // BLOCK_ROWS)):
        first, walking = block * BLOCK_ROWS, pointer(walking_rows, 0)
        n_walking = min(BLOCK_ROWS, len(leaves) - first)
        for i in range(n_walking):
            walking[i], at[first + i] = first + i, 0
        while n_walking:
            n_still = 0
            for i in range(n_walking):
                index = walking[i]
                here = np.int64(at[index])
                route = routes[np.uint64(here)]
                inner = route["feature"] >= 0
                row = pointer(rows, index)[0] if len(rows) else index
                value = value_at(X, row, max(route["feature"], 0))
                left = value <= route["threshold"]
                if (np.isnan(value) | np.isnan(route["threshold"])) & inner:
                    side = side_by(nodes[here], levels, value)
                    if side == UNDECIDED:
                        side = fallback_side(X, row, nodes[here], rules, levels)
                    left = not side
                # A leaf's right child is itself.
                at[index] = route["right"] + ((here + 1 - route["right"]) & -np.int64(left & inner))
                walking[n_still] = index
                n_still += inner
            n_walking = n_still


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
