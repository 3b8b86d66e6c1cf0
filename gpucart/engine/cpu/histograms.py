"""Exact integer histograms of large nodes."""

from typing import Any

import numpy as np

from gpucart.compiling import helper, inlined, kernel
from gpucart.engine.cpu.common import Matrix, Rows, statistic, value_at
from gpucart.engine.cpu.machine import add_pair, atomic_add, pointer, prefetch
from gpucart.engine.cpu.threads import claim
from gpucart.engine.grown import UNDECIDED
from gpucart.engine.staged.stages import N_BINS

# Unused bins after each column. Without them, one-hot columns would all hit one set of the cache.
SPARE_BINS = 4
_COLUMNS_AT_ONCE = 40  # so that the histograms being filled stay in cache
_AHEAD = 16  # rows between a prefetch and its use


@kernel
def build_histograms(
    queue: np.ndarray,
    X: Matrix,
    rows: Rows,
    bins: np.ndarray,
    tiles: np.ndarray,
    facts: np.ndarray,
    first_column: int,
    searched: np.ndarray,
    out: np.ndarray,
) -> None:
    """`out` is zeroed, of shape (nodes, columns, bins + SPARE_BINS, bands, fields)."""
    # Threads that share a node each fill a private histogram, and add it when they move on.
    private = np.zeros(out.shape[1:], np.int64)
    held, listed = -1, np.empty(out.shape[1], np.int64)
    for t in claim(queue, len(tiles)):
        index = tiles[t]["node"]
        if held >= 0 and held != index:
            _flush(private, searched[held], out[held])
            held = -1
        node, begin, end = facts[index], tiles[t]["begin"], tiles[t]["end"]
        held = -1 if end - begin == node["n"] else index
        histogram = out[index] if held < 0 else private
        n_listed = 0
        for column in range(len(histogram)):
            listed[n_listed] = column
            n_listed += searched[index, column]
        if n_listed and out.shape[2] > N_BINS + SPARE_BINS:
            _add_levels(X, rows, begin, end, node, first_column, histogram)
            continue
        for first in range(0, n_listed, _COLUMNS_AT_ONCE):
            group = listed[first : min(first + _COLUMNS_AT_ONCE, n_listed)]
            _add_rows(rows, bins, begin, end, node, first_column, group, histogram)
    if held >= 0:
        _flush(private, searched[held], out[held])


@helper
def _add_rows(
    rows: Rows,
    bins: np.ndarray,
    begin: int,
    end: int,
    node: np.void,
    first_column: int,
    columns: np.ndarray,
    histogram: np.ndarray,
) -> None:
    _, _, bands, fields = histogram.shape
    bin_size, stride, n_columns = bands * fields, N_BINS + SPARE_BINS, len(columns)
    row, listed = pointer(rows.row, 0), pointer(columns, 0)
    low, high = listed[0], listed[n_columns - 1]
    in_a_row = high - low == n_columns - 1
    for i in range(begin, end):
        ahead = pointer(bins, row[min(i + _AHEAD, end - 1)] * bins.shape[1] + first_column)
        prefetch(pointer(ahead, low))
        prefetch(pointer(ahead, high))
        band, amount, weight = banded(rows, i, node)
        if band == UNDECIDED:
            continue
        codes = pointer(bins, row[i] * bins.shape[1] + first_column)
        cells = pointer(histogram, band * fields)
        if in_a_row and bin_size == 4 and fields == 2:  # the commonest, with constants folded in
            for column in range(low, high + 1):
                add_pair(pointer(cells, (column * stride + codes[column]) * 4), 1, amount)
        else:
            for which in range(n_columns):
                column = listed[which]
                cell = pointer(cells, (column * stride + codes[column]) * bin_size)
                add_to_cell(cell, fields, amount, weight)


@helper
def _add_levels(
    X: Matrix, rows: Rows, begin: int, end: int, node: np.void, column: int, histogram: np.ndarray
) -> None:
    """For a category with more levels than a byte can number."""
    for i in range(begin, end):
        band, amount, weight = banded(rows, i, node)
        value = value_at(X, rows.row[i], column)
        if band != UNDECIDED and not np.isnan(value):
            cell = histogram[0, np.int64(value), band]
            add_to_cell(pointer(cell, 0), len(cell), amount, weight)


@inlined
def add_to_cell(cell: Any, fields: int, amount: int, weight: int) -> None:
    if fields == 1:
        cell[0] += 1
    else:
        add_pair(cell, 1, amount)
        if fields == 3:
            cell[2] += weight


@inlined
def banded(rows: Rows, position: int, node: np.void) -> tuple[int, int, int]:
    band, amount, weight = statistic(rows, position, node)
    return (
        band if rows.n_classes else np.int64(amount > node["mean_slope"] * weight),
        amount,
        weight,
    )


@inlined
def add_bin(rows: Rows, histogram: np.ndarray, b: int, sums: Any) -> None:
    """Add a bin of one column's histogram to a count, a weight and statistics."""
    _, bands, fields = histogram.shape
    for band in range(bands):
        cell = pointer(histogram, (b * bands + band) * fields)
        weight = cell[fields - 1] if rows.weighted else cell[0]
        sums[0] += cell[0]
        sums[1] += weight
        if rows.n_classes:
            sums[2 + band] += weight
        else:
            sums[2] += cell[1]


@helper
def _flush(private: np.ndarray, searched: np.ndarray, shared: np.ndarray) -> None:
    source, size = pointer(private, 0), private.size // len(private)
    for column in range(len(private)):
        for i in range(column * size, (column + searched[column]) * size):
            if source[i]:
                atomic_add(pointer(shared, i), source[i])
                source[i] = 0
