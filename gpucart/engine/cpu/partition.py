"""Move the rows of large nodes to their children."""

import numpy as np

from gpucart.compiling import helper, kernel
from gpucart.engine.cpu.common import Matrix, Rows, value_at
from gpucart.engine.cpu.machine import atomic_add, pointer
from gpucart.engine.cpu.threads import claim

_BLOCK_ROWS = 8192


@kernel
def partition_rows(
    queue: np.ndarray,
    X: Matrix,
    rows: Rows,
    bins: np.ndarray,
    tiles: np.ndarray,
    facts: np.ndarray,
    splits: np.ndarray,
    placed: np.ndarray,
    out: np.ndarray,
) -> None:
    """Left rows fill the children's range from its start, and right rows from its end.

    `placed` (nodes, 2) counts them. Which thread comes first changes only the order of rows.
    """
    goes_left = np.empty(_BLOCK_ROWS, np.uint8)
    for t in claim(queue, len(tiles)):
        index, end = tiles[t]["node"], tiles[t]["end"]
        split = splits[index]
        tile_left, lower, upper = 0, -np.inf, np.inf
        for begin in range(tiles[t]["begin"], end, _BLOCK_ROWS):
            n = min(_BLOCK_ROWS, end - begin)
            n_left, lower, upper = _take_sides(
                X, rows, bins, begin, split, lower, upper, goes_left[:n]
            )
            tile_left += n_left
            left = split["destination"] + atomic_add(pointer(placed, 2 * index), n_left)
            right = split["destination"] + facts[index]["n"] - (n - n_left)
            right -= atomic_add(pointer(placed, 2 * index + 1), n - n_left)
            move_rows(rows, begin, goes_left[:n], left, right)
        out[t, 0], out[t, 1], out[t, 2] = tile_left, lower, upper


@helper
def _take_sides(
    X: Matrix,
    rows: Rows,
    bins: np.ndarray,
    begin: int,
    split: np.void,
    lower: float,
    upper: float,
    goes_left: np.ndarray,
) -> tuple[int, float, float]:
    """Only the two bins at the cut need their values read."""
    row, codes = pointer(rows.row, begin), pointer(bins, split["column"])
    cut_bin, near = split["bin"], np.uint64(split["next_bin"] - split["bin"])
    n_left = 0
    for i in range(len(goes_left)):
        code = np.int64(codes[row[i] * bins.shape[1]])
        left = code < cut_bin
        if np.uint64(code - cut_bin) <= near:
            value = value_at(X, row[i], split["column"])
            left = code == cut_bin and value <= split["value"]
            if left:
                lower = max(lower, value)
            else:
                upper = min(upper, value)
        goes_left[i] = left
        n_left += left
    return n_left, lower, upper


@helper
def move_rows(rows: Rows, begin: int, goes_left: np.ndarray, left: int, right: int) -> None:
    row, target, weight = pointer(rows.row, 0), pointer(rows.target, 0), pointer(rows.weight, 0)
    for i in range(len(goes_left)):
        side = np.int64(goes_left[i])
        place = right + ((left - right) & -side)  # a branch here would be a coin toss
        row[place], target[place] = row[begin + i], target[begin + i]
        if rows.weighted:
            weight[place] = weight[begin + i]
        left, right = left + side, right + 1 - side
