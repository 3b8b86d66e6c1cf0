"""Exact integer histograms of large nodes."""

import numpy as np

from gpucart.compiling import helper, kernel
from gpucart.engine.cpu.common import Rows, statistic
from gpucart.engine.cpu.machine import add_pair, atomic_add, pointer, prefetch
from gpucart.engine.cpu.threads import claim
from gpucart.engine.staged.stages import N_BINS

_AHEAD = 16  # rows between a prefetch and its use


@kernel
def build_histograms(
    queue: np.ndarray,
    rows: Rows,
    bins: np.ndarray,
    tiles: np.ndarray,
    facts: np.ndarray,
    first_column: int,
    out: np.ndarray,
) -> None:
    """`out` is zeroed, of shape (nodes, columns, bins, bands, fields)."""
    # Threads that share a node each fill a private histogram, and add it when they move on.
    private = np.zeros(out.shape[1:], np.int64)
    held = -1
    for t in claim(queue, len(tiles)):
        index = tiles[t]["node"]
        if held >= 0 and held != index:
            _flush(private, out[held])
            held = -1
        node, begin, end = facts[index], tiles[t]["begin"], tiles[t]["end"]
        if end - begin == node["n"]:
            _add_rows(rows, bins, begin, end, node, first_column, out[index])
        else:
            _add_rows(rows, bins, begin, end, node, first_column, private)
            held = index
    if held >= 0:
        _flush(private, out[held])


@helper
def _add_rows(
    rows: Rows,
    bins: np.ndarray,
    begin: int,
    end: int,
    node: np.void,
    first_column: int,
    histogram: np.ndarray,
) -> None:
    n_columns, _, bands, fields = histogram.shape
    bin_size = bands * fields
    row = pointer(rows.row, 0)
    for i in range(begin, end):
        ahead = pointer(bins, row[min(i + _AHEAD, end - 1)] * bins.shape[1] + first_column)
        prefetch(ahead)
        prefetch(pointer(ahead, n_columns - 1))
        band, amount, weight = statistic(rows, i, node)
        if not rows.n_classes:
            band = amount > node["mean_slope"] * weight
        codes = pointer(bins, row[i] * bins.shape[1] + first_column)
        cells = pointer(histogram, band * fields)
        if fields == 1:
            for column in range(n_columns):
                cells[(column * N_BINS + codes[column]) * bin_size] += 1
        elif fields == 2:
            for column in range(n_columns):
                add_pair(pointer(cells, (column * N_BINS + codes[column]) * bin_size), 1, amount)
        else:
            for column in range(n_columns):
                cell = pointer(cells, (column * N_BINS + codes[column]) * bin_size)
                add_pair(cell, 1, amount)
                cell[2] += weight


@helper
def _flush(private: np.ndarray, shared: np.ndarray) -> None:
    source = pointer(private, 0)
    for i in range(private.size):
        if source[i]:
            atomic_add(pointer(shared, i), source[i])
            source[i] = 0
