"""Give every cell of the table its bin."""

import numpy as np

from gpucart.compiling import kernel
from gpucart.engine.cpu.common import Matrix, value_at
from gpucart.engine.cpu.machine import count_below, pointer
from gpucart.engine.cpu.threads import claim
from gpucart.engine.staged.stages import MISSING_BIN, N_BINS

BLOCK_ROWS = 512  # a block of X stays in cache while each column takes its turn


@kernel
def assign_bins(
    queue: np.ndarray, X: Matrix, coarse: np.ndarray, upper: np.ndarray, bins: np.ndarray
) -> None:
    """Two vector comparisons a cell: with every 16th edge, then with the 16 in that stretch."""
    n_rows, n_columns = bins.shape
    for block in claim(queue, -(-n_rows // BLOCK_ROWS)):
        first = block * BLOCK_ROWS
        for column in range(n_columns):
            edges, out = pointer(upper, column * N_BINS), pointer(bins, column)
            for row in range(first, min(first + BLOCK_ROWS, n_rows)):
                value = value_at(X, row, column)
                below = 16 * min(count_below(pointer(coarse, column * 16), value), 15)
                below += count_below(pointer(edges, below), value)
                out[row * n_columns] = min(below, MISSING_BIN)
