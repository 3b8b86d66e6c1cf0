"""Which side of a split the rows of large nodes fall on, and the values next to a cut."""

import numpy as np

from gpucart.compiling import kernel
from gpucart.engine.cpu.common import BinnedTable, Rows, side_by, statistic, value_at
from gpucart.engine.cpu.machine import pointer, prefetch
from gpucart.engine.cpu.threads import claim
from gpucart.engine.staged.stages import MISSING_BIN, N_BINS
from gpucart.tree.records import LEFT, RIGHT, SUBSET, UNDECIDED

_BY_VALUE = 2  # the bin does not decide
_BLOCK_ROWS = 2048
_AHEAD = 64  # rows between a prefetch and its use


@kernel
def find_neighbours(
    queue: np.ndarray,
    table: BinnedTable,
    rows: Rows,
    tiles: np.ndarray,
    cuts: np.ndarray,
    decided: bool,
    out: np.ndarray,
) -> None:
    """Values are read only in the cut's bin, and in the nearest bin above it seen so far."""
    X, bins = table.X, table.bins
    row, side, per_node = pointer(rows.row, 0), pointer(rows.side, 0), out.shape[1]
    for task in claim(queue, len(tiles) * per_node):
        tile, which = tiles[task // per_node], task % per_node
        cut = cuts[tile["node"] * per_node + which]
        lower, upper, reach = -np.inf, np.inf, MISSING_BIN - 1 - cut["bin"]
        codes = pointer(bins, cut["column"])
        for i in range(tile["begin"], tile["end"] if cut["column"] >= 0 else 0):
            prefetch(pointer(codes, row[min(i + _AHEAD, tile["end"] - 1)] * bins.shape[1]))
            above = codes[row[i] * bins.shape[1]] - cut["bin"]
            if np.uint64(above) <= np.uint64(reach) and not (decided and side[i] == UNDECIDED):
                value = value_at(X, row[i], cut["column"])
                if above == 0 and value <= cut["value"]:
                    lower = max(lower, value)
                else:
                    upper, reach = min(upper, value), above
        out[task // per_node, which, 0], out[task // per_node, which, 1] = lower, upper


@kernel
def mark_sides(
    queue: np.ndarray,
    table: BinnedTable,
    rows: Rows,
    tiles: np.ndarray,
    nodes: np.ndarray,
    cuts: np.ndarray,
    levels: np.ndarray,
    out: np.ndarray,
) -> None:
    """`rows` is the view by side."""
    X, bins, single, n_levels = table
    row, side, by_bin = pointer(rows.row, 0), pointer(rows.side, 0), np.empty(N_BINS, np.int8)
    listed = np.empty(_BLOCK_ROWS, np.int64)
    for t in claim(queue, len(tiles)):
        node, cut = nodes[tiles[t]["node"]], cuts[tiles[t]["node"]]
        for b in range(MISSING_BIN):
            if node["kind"] == SUBSET:
                by_bin[b] = side_by(node, levels, b)
            else:
                by_bin[b] = LEFT if b <= cut["bin"] else RIGHT
        if node["kind"] != SUBSET and not single[cut["column"], cut["bin"]]:
            by_bin[cut["bin"]] = _BY_VALUE
        by_bin[MISSING_BIN] = _BY_VALUE if n_levels[cut["column"]] > MISSING_BIN else UNDECIDED

        codes, n_left, n_right, heaviest = pointer(bins, cut["column"]), 0, 0, 0.0
        begin, end = tiles[t]["begin"], tiles[t]["end"]
        for first in range(begin, end, _BLOCK_ROWS):
            n_listed = 0  # the rows that need their value, whose cache misses can then overlap
            for i in range(first, min(first + _BLOCK_ROWS, end)):
                prefetch(pointer(codes, row[min(i + _AHEAD, end - 1)] * bins.shape[1]))
                own = side[i] = by_bin[codes[row[i] * bins.shape[1]]]
                pointer(listed, n_listed)[0] = i
                n_listed += own == _BY_VALUE
            for i in listed[:n_listed]:
                side[i] = side_by(node, levels, value_at(X, row[i], cut["column"]))
        for i in range(begin, end):
            n_left, n_right = n_left + (side[i] == LEFT), n_right + (side[i] == RIGHT)
        for i in range(begin, end if rows.weighted else begin):
            heaviest = max(heaviest, pointer(rows.weight, row[i])[0])
        out[t, 0], out[t, 1], out[t, 2] = n_left, n_right, heaviest


@kernel
def weigh_sides(
    queue: np.ndarray, rows: Rows, tiles: np.ndarray, facts: np.ndarray, out: np.ndarray
) -> None:
    for t in claim(queue, len(tiles)):
        node, left, right = facts[tiles[t]["node"]], 0, 0
        for i in range(tiles[t]["begin"], tiles[t]["end"]):
            side, _, weight = statistic(rows, i, node)
            left, right = left + weight * (side == LEFT), right + weight * (side == RIGHT)
        out[t, LEFT], out[t, RIGHT] = left, right
