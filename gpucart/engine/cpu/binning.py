"""Give every cell of the table its bin, and for `refine` a part of that bin."""

from typing import Any

import numpy as np

from gpucart.compiling import inlined, kernel
from gpucart.engine.cpu.common import Matrix, address_of, value_at
from gpucart.engine.cpu.machine import count_below, pointer, read_float
from gpucart.engine.cpu.threads import claim
from gpucart.engine.staged.binning import part_scales
from gpucart.engine.staged.stages import MISSING_BIN, N_BINS
from gpucart.engine.threads import Threads

PARTS = 8
_BLOCK_ROWS = 256  # a block of X stays in cache while each column takes its turn
_STRETCH = 16


def assign_bins(
    X: Matrix, upper: np.ndarray, bins: np.ndarray, threads: Threads, last: np.ndarray | None = None
) -> None:
    """Two vector comparisons a cell: with every 16th edge, then with the 16 in that stretch.

    `last` gives each column's bin for missing values. `bins` may have columns to spare.
    """
    edges = np.concatenate([upper, upper[:, _STRETCH - 1 :: _STRETCH]], axis=1)
    with np.errstate(over="ignore"):  # rounded down, an edge has the same float32 values below it
        narrow = edges.astype(np.float32)
        narrow = np.where(narrow > edges, np.nextafter(narrow, -np.inf), narrow)
    last = np.full(len(upper), MISSING_BIN) if last is None else last
    threads.run(-(-len(bins) // _BLOCK_ROWS), _assign_blocks, X, edges, narrow, last, bins)


@kernel
def _assign_blocks(
    queue: np.ndarray,
    X: Matrix,
    edges: np.ndarray,
    narrow: np.ndarray,
    last: np.ndarray,
    bins: np.ndarray,
) -> None:
    for block in claim(queue, -(-len(bins) // _BLOCK_ROWS)):
        if X.is_double:
            _assign_block(X, np.float64, edges, last, block * _BLOCK_ROWS, bins)
        else:
            _assign_block(X, np.float32, narrow, last, block * _BLOCK_ROWS, bins)


@inlined
def _assign_block(
    X: Matrix, kind: Any, edges: np.ndarray, last: np.ndarray, first: int, bins: np.ndarray
) -> None:
    n_rows, n_columns = bins.shape
    for column in range(len(edges)):
        own, out, top = pointer(edges, column * edges.shape[1]), pointer(bins, column), last[column]
        for row in range(first, min(first + _BLOCK_ROWS, n_rows)):
            value = read_float(address_of(X, row, column), kind)
            below = _STRETCH * min(count_below(pointer(own, N_BINS), value), _STRETCH - 1)
            below += count_below(pointer(own, below), value)
            out[row * n_columns] = min(below, top)


def assign_parts(X: Matrix, upper: np.ndarray, bins: np.ndarray, threads: Threads) -> np.ndarray:
    """For each cell, which of its bin's PARTS of equal width it lies in."""
    scales, parts = part_scales(upper, PARTS), np.empty_like(bins)
    threads.run(-(-len(bins) // _BLOCK_ROWS), _assign_parts, X, scales, bins, parts)
    return parts


@kernel
def _assign_parts(
    queue: np.ndarray, X: Matrix, scales: np.ndarray, bins: np.ndarray, parts: np.ndarray
) -> None:
    n_rows, n_columns = bins.shape
    for block in claim(queue, -(-n_rows // _BLOCK_ROWS)):
        for column in range(n_columns):
            codes, out = pointer(bins, column), pointer(parts, column)
            for row in range(block * _BLOCK_ROWS, min((block + 1) * _BLOCK_ROWS, n_rows)):
                scale = pointer(scales, 2 * (column * N_BINS + codes[row * n_columns]))
                # Any function that never falls as the value rises will do, rounding and all.
                part = (value_at(X, row, column) - scale[0]) * scale[1]
                part = part if part > 0 else 0.0
                out[row * n_columns] = np.int64(part if part < PARTS - 1 else PARTS - 1.0)
