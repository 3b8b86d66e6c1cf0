"""Exact integer histograms of large nodes."""

from typing import Any

import numpy as np

from gpucart.compiling import helper, inlined, kernel
from gpucart.engine.cpu.common import Matrix, Rows, statistic, value_at
from gpucart.engine.cpu.machine import add_pair, atomic_add, pointer, prefetch
from gpucart.engine.cpu.threads import claim
from gpucart.engine.grown import UNDECIDED
from gpucart.engine.staged.stages import N_BINS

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
        held = -1 if end - begin == node["n"] else index
        histogram = out[index] if held < 0 else private
        if out.shape[2] == N_BINS:
            _add_rows(rows, bins, begin, end, node, first_column, histogram)
        else:
            _add_levels(X, rows, begin, end, node, first_column, histogram)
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
        band, amount, weight = _banded(rows, i, node)
        if band == UNDECIDED:
            continue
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
def _add_levels(
    X: Matrix, rows: Rows, begin: int, end: int, node: np.void, column: int, histogram: np.ndarray
) -> None:
    """For a category with more levels than a byte can number."""
    for i in range(begin, end):
        band, amount, weight = _banded(rows, i, node)
        value = value_at(X, rows.row[i], column)
        if band != UNDECIDED and not np.isnan(value):
            cell = histogram[0, np.int64(value), band]
            cell[0] += 1
            for field in range(1, len(cell)):
                cell[field] += amount if field == 1 else weight


@inlined
def _banded(rows: Rows, position: int, node: np.void) -> tuple[int, int, int]:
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
def _flush(private: np.ndarray, shared: np.ndarray) -> None:
    source = pointer(private, 0)
    for i in range(private.size):
        if source[i]:
            atomic_add(pointer(shared, i), source[i])
            source[i] = 0
