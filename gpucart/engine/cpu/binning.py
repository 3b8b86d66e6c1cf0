"""Give every cell of the table its bin."""

import numpy as np

from gpucart.compiling import kernel
from gpucart.engine.cpu.common import Matrix, value_at
from gpucart.engine.cpu.machine import pointer
from gpucart.engine.cpu.threads import claim
from gpucart.engine.staged.stages import N_BINS

BLOCK_ROWS = 512  # a block of X stays in cache while each column takes its turn


@kernel
def assign_bins(queue: np.ndarray, X: Matrix, upper: np.ndarray, bins: np.ndarray) -> None:
    n_rows, n_columns = bins.shape
    for block in claim(queue, -(-n_rows // BLOCK_ROWS)):
        first = block * BLOCK_ROWS
        for column in range(n_columns):
            edges, out = pointer(upper, column * N_BINS), pointer(bins, column)
            for row in range(first, min(first + BLOCK_ROWS, n_rows)):
                value, below = value_at(X, row, column), 0
                for step in (128, 64, 32, 16, 8, 4, 2, 1):
                    below += step * (not value <= edges[below + step - 1])  # NaN goes last
                out[row * n_columns] = below
