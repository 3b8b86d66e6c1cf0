"""Send rows down a tree, to predict or to sum held-out losses."""

import numpy as np

from gpucart.compiling import kernel
from gpucart.engine.arithmetic import fixed_amount, fixed_scale, loss
from gpucart.engine.cpu.common import Matrix, fallback_side, key_value, side_by, sort_key, value_at
from gpucart.engine.cpu.machine import pointer
from gpucart.engine.cpu.threads import claim
from gpucart.engine.grown import UNDECIDED

BLOCK_ROWS = 256
BLOCK_NODES = 64


@kernel
def route_rows(
    queue: np.ndarray,
    X: Matrix,
    routes: np.ndarray,
    nodes: np.ndarray,
    rules: np.ndarray,
    levels: np.ndarray,
    rows: np.ndarray,
    leaves: np.ndarray,
) -> None:
    """Find the leaves of the given rows, or of all rows if none are given.

    A block of rows steps down together, so that their cache misses overlap.
    """
    walking_rows = np.empty(BLOCK_ROWS, np.int64)
    at = pointer(leaves, 0)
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


@kernel
def sum_losses(
    queue: np.ndarray,
    ranges: np.ndarray,
    values: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    exposures: np.ndarray,
    root: float,
    kind: int,
    out: np.ndarray,
) -> None:
    y, w, t = pointer(targets, 0), pointer(weights, 0), pointer(exposures, 0)
    for block in claim(queue, -(-len(values) // BLOCK_NODES)):
        first = block * BLOCK_NODES
        for node in range(first, min(first + BLOCK_NODES, len(values))):
            begin, end, value = ranges[node, 0], ranges[node, 1], values[node]
            top_loss = top_square = top_product = 0
            for i in range(begin, end):
                error = loss(kind, y[i], t[i], value)
                top_loss = max(top_loss, sort_key(w[i] * error))
                top_square = max(top_square, sort_key(w[i] * error * error))
                top_product = max(
                    top_product, sort_key(w[i] * error * loss(kind, y[i], t[i], root))
                )
            loss_scale = fixed_scale(key_value(top_loss), len(targets))
            square_scale = fixed_scale(key_value(top_square), len(targets))
            product_scale = fixed_scale(key_value(top_product), len(targets))
            losses = squares = products = 0
            for i in range(begin, end):
                error = loss(kind, y[i], t[i], value)
                losses += fixed_amount(w[i] * error, loss_scale)
                squares += fixed_amount(w[i] * error * error, square_scale)
                products += fixed_amount(w[i] * error * loss(kind, y[i], t[i], root), product_scale)
            out[node, 0], out[node, 1] = losses / loss_scale, squares / square_scale
            out[node, 2] = products / product_scale
