"""Move the rows of large nodes to their children."""

import numpy as np

from gpucart.compiling import helper, lean_kernel
from gpucart.engine.cpu.common import Matrix, Rows, Splits, fallback_side
from gpucart.engine.cpu.machine import atomic_add, pointer
from gpucart.engine.cpu.threads import claim
from gpucart.tree.records import UNDECIDED


@lean_kernel
def partition_rows(
    queue: np.ndarray,
    X: Matrix,
    rows: Rows,
    tiles: np.ndarray,
    facts: np.ndarray,
    splits: Splits,
    shift: int,
    placed: np.ndarray,
) -> None:
    """Left rows fill the children's range from its start, and right rows from its end.

    `placed` (nodes, 2) counts them. Which thread comes first changes only the order of rows.
    """
    row, side, (nodes, rules, levels) = pointer(rows.row, 0), pointer(rows.side, 0), splits
    for t in claim(queue, len(tiles)):
        index, begin, end = tiles[t]["node"], tiles[t]["begin"], tiles[t]["end"]
        for i in range(begin, end if nodes[index]["n_missing"] else begin):
            if side[i] == UNDECIDED:
                side[i] = fallback_side(X, row[i], nodes[index], rules, levels)
        n_right = 0
        for i in range(begin, end):
            n_right += side[i]
        destination = facts[index]["begin"] + shift
        left = destination + atomic_add(pointer(placed, 2 * index), end - begin - n_right)
        right = destination + facts[index]["n"] - n_right
        move_rows(
            rows, begin, end, left, right - atomic_add(pointer(placed, 2 * index + 1), n_right)
        )


@helper
def move_rows(rows: Rows, begin: int, end: int, left: int, right: int) -> None:
    row, target, weight = pointer(rows.row, 0), pointer(rows.target, 0), pointer(rows.weight, 0)
    for i in range(begin, end):
        side = np.int64(pointer(rows.side, i)[0])
        place = left + ((right - left) & -side)  # a branch here would be a coin toss
        row[place], target[place] = row[i], target[i]
        if rows.weighted:
            weight[place] = weight[i]
        left, right = left + 1 - side, right + side
