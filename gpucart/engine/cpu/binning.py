"""Give every cell of the table its bin, and for `refine` a part of that bin."""

from typing import Any

import numpy as np

from gpucart.compiling import inlined, kernel
from gpucart.engine.cpu.common import Matrix, address_of, value_at
from gpucart.engine.cpu.machine import aligned_zeros, count_below, pointer, prefetch, read_float
from gpucart.engine.cpu.threads import claim
from gpucart.engine.staged.binning import part_scales
from gpucart.engine.staged.stages import MISSING_BIN, N_BINS
from gpucart.engine.threads import Threads

PARTS = 8
_BLOCK_ROWS = 256  # a block of X stays in cache while each column takes its turn
_STRETCH = 16
_LINE_CELLS = 8  # doubles in a line of the cache


def assign_bins(
    X: Matrix, upper: np.ndarray, bins: np.ndarray, threads: Threads, last: np.ndarray | None = None
) -> None:
    """Many cells at once are compared with every 16th edge, then each with the 16 of its stretch.

    `last` gives each column's bin for missing values. `bins` may have columns to spare.
    """
    edges = np.concatenate([upper, upper[:, _STRETCH - 1 :: _STRETCH]], axis=1)
    with np.errstate(over="ignore"):  # rounded down, an edge has the same float32 values below it
        narrow = edges.astype(np.float32)
        narrow = np.where(narrow > edges, np.nextafter(narrow, -np.inf), narrow)
    edges, narrow = _aligned(edges), _aligned(narrow)
    last = np.full(len(upper), MISSING_BIN) if last is None else last
    threads.run(-(-len(bins) // _BLOCK_ROWS), _assign_blocks, X, edges, narrow, last, bins)


def _aligned(array: np.ndarray) -> np.ndarray:
    copy = aligned_zeros(array.shape, array.dtype)
    copy[:] = array
    return copy


@kernel
def _assign_blocks(
    queue: np.ndarray,
    X: Matrix,
    edges: np.ndarray,
    narrow: np.ndarray,
    last: np.ndarray,
    bins: np.ndarray,
) -> None:
    stretches = np.empty(_BLOCK_ROWS, np.int32)
    doubles, floats = np.zeros(_BLOCK_ROWS), np.zeros(_BLOCK_ROWS, np.float32)
    for block in claim(queue, -(-len(bins) // _BLOCK_ROWS)):
        first = block * _BLOCK_ROWS
        if X.is_double:
            _assign_block(X, np.float64, edges, last, first, doubles, stretches, bins)
        else:
            _assign_block(X, np.float32, narrow, last, first, floats, stretches, bins)


@inlined
def _assign_block(
    X: Matrix,
    kind: Any,
    edges: np.ndarray,
    last: np.ndarray,
    first: int,
    values: np.ndarray,
    stretches: np.ndarray,
    bins: np.ndarray,
) -> None:
    n, width = min(_BLOCK_ROWS, len(bins) - first), bins.shape[1]
    value, stretch = pointer(values, 0), pointer(stretches, 0)
    for column in range(len(edges)):
        own, top = pointer(edges, column * edges.shape[1]), last[column]
        for i in range(n):
            value[i] = read_float(address_of(X, first + i, column), kind)
        for i in range(column % _LINE_CELLS, n, _LINE_CELLS):
            prefetch(address_of(X, first + _BLOCK_ROWS + i, column))
        for i in range(_BLOCK_ROWS):
            count = np.int32(0)
            for edge in range(N_BINS, N_BINS + _STRETCH - 1):
                count = np.int32(count + (not own[edge] >= value[i]))  # NaN lies above them all
            stretch[i] = _STRETCH * count
        out = pointer(bins, first * width + column)
        for i in range(n):
            out[i * width] = min(stretch[i] + count_below(pointer(own, stretch[i]), value[i]), top)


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
