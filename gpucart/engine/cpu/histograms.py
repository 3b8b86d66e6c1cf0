"""Exact integer histograms of large nodes.

A chunk of rows is read once from memory, and then added six columns at a time, so that the
histograms being filled stay in the nearest cache.
"""

from typing import Any, NamedTuple

import numpy as np

from gpucart.compiling import allocating, helper, inlined, kernel
from gpucart.engine.cpu.common import (
    BinnedTable,
    Matrix,
    Rows,
    Search,
    known_rows,
    statistic,
    value_at,
)
from gpucart.engine.cpu.machine import (
    BYTE_LANES,
    add_pair,
    atomic_add,
    copy_bytes,
    pointer,
    prefetch,
)
from gpucart.engine.cpu.threads import claim
from gpucart.engine.staged.stages import N_BINS
from gpucart.tree.records import UNDECIDED

# Unused bins after each column. Without them, one-hot columns would all hit one set of the cache.
SPARE_BINS = 4
_GROUP = 6
_STRIP = BYTE_LANES // _GROUP * _GROUP  # columns whose codes are copied at once
CHUNK_ROWS, _CHUNK_STRIPS = 8192 + 16, 2  # no power of two, for the same reason
_CHUNK_COLUMNS = _CHUNK_STRIPS * _STRIP
_AHEAD = 64  # rows between a prefetch and its use


class Chunk(NamedTuple):
    """The rows that count, of a stretch of positions."""

    codes: np.ndarray  # (strip, row, BYTE_LANES)
    rows: np.ndarray  # their numbers, with room to look ahead
    bands: np.ndarray
    amounts: np.ndarray
    weights: np.ndarray


@allocating
def make_chunk(n_strips: int) -> Chunk:
    return Chunk(
        np.empty(n_strips * CHUNK_ROWS * BYTE_LANES, np.uint8),
        np.zeros(CHUNK_ROWS + _AHEAD, np.int32),
        np.empty(CHUNK_ROWS, np.int32),
        np.empty(CHUNK_ROWS, np.int64),
        np.empty(CHUNK_ROWS, np.int64),
    )


@kernel
def build_histograms(
    queue: np.ndarray, table: BinnedTable, search: Search, out: np.ndarray
) -> None:
    """`out` is zeroed, of shape (nodes, columns, bins + SPARE_BINS, bands, fields)."""
    rows, tiles, searched = search.rows, search.tiles, search.searched
    # Threads that share a node each fill a private histogram, and add it when they move on.
    private = np.zeros(out.shape[1:], np.int64)
    held, listed = -1, np.empty(out.shape[1], np.int64)
    chunk = make_chunk(_CHUNK_STRIPS if out.shape[1] > _STRIP else 1)
    for t in claim(queue, len(tiles)):
        index = tiles[t]["node"]
        if held >= 0 and held != index:
            _flush(private, searched[held], out[held])
            held = -1
        node, begin, end = search.facts[index], tiles[t]["begin"], tiles[t]["end"]
        held = -1 if end - begin == node["n"] else index
        histogram = out[index] if held < 0 else private
        n_listed = 0
        for column in range(len(histogram)):
            listed[n_listed] = column
            n_listed += searched[index, column]
        if n_listed and out.shape[2] > N_BINS + SPARE_BINS:
            _add_levels(table.X, rows, begin, end, node, search.first_column, histogram)
            continue
        for first in range(0, n_listed, _CHUNK_COLUMNS):
            columns = listed[first : min(first + _CHUNK_COLUMNS, n_listed)]
            for start in range(begin, end, CHUNK_ROWS):
                n = read_statistics(rows, start, min(start + CHUNK_ROWS, end), node, chunk)
                _read_codes(table.bins, search.first_column, columns, n, chunk)
                _add_chunk(chunk, n, columns, histogram)
    if held >= 0:
        _flush(private, searched[held], out[held])


@helper
def read_statistics(rows: Rows, begin: int, end: int, node: np.void, chunk: Chunk) -> int:
    """Fill all of the chunk but its codes. Returns how many rows count."""
    # Each call is compiled with its constants folded in, and the last three then run on vectors.
    if rows.by_side:
        return _read_rows(rows, begin, end, node, chunk)
    if rows.weighted:
        return _read_rows(known_rows(rows, True, rows.n_classes), begin, end, node, chunk)
    if rows.n_classes:
        return _read_rows(known_rows(rows, False, rows.n_classes), begin, end, node, chunk)
    return _read_rows(known_rows(rows, False, 0), begin, end, node, chunk)


@inlined
def _read_rows(rows: Rows, begin: int, end: int, node: np.void, chunk: Chunk) -> int:
    n = 0
    for i in range(begin, end):
        band, amount, weight = banded(rows, i, node)
        pointer(chunk.rows, n)[0], pointer(chunk.bands, n)[0] = pointer(rows.row, i)[0], band
        pointer(chunk.amounts, n)[0] = amount
        if rows.weighted:
            pointer(chunk.weights, n)[0] = weight
        n += band != UNDECIDED or not rows.by_side
    return n


@helper
def _read_codes(
    bins: np.ndarray, first_column: int, columns: np.ndarray, n: int, chunk: Chunk
) -> None:
    row, listed, n_columns = pointer(chunk.rows, 0), pointer(columns, 0), len(columns)
    low, high, table = listed[0], listed[n_columns - 1], pointer(bins, first_column)
    for i in range(n):
        ahead = pointer(table, row[i + _AHEAD] * bins.shape[1])
        prefetch(pointer(ahead, low))
        prefetch(pointer(ahead, high))
        codes, out = pointer(table, row[i] * bins.shape[1]), pointer(chunk.codes, BYTE_LANES * i)
        later = pointer(out, BYTE_LANES * CHUNK_ROWS)
        if high - low == n_columns - 1:
            copy_bytes(out, pointer(codes, low))
            if n_columns > _STRIP:
                copy_bytes(later, pointer(codes, low + _STRIP))
            continue
        for which in range(n_columns):
            if which < _STRIP:
                out[which] = codes[listed[which]]
            else:
                later[which - _STRIP] = codes[listed[which]]


@helper
def _add_chunk(chunk: Chunk, n: int, columns: np.ndarray, histogram: np.ndarray) -> None:
    fields = histogram.shape[3]
    for first in range(0, len(columns), _GROUP):
        strip, lane = divmod(first, _STRIP)
        codes, group = pointer(chunk.codes, strip * CHUNK_ROWS * BYTE_LANES + lane), columns[first:]
        # Each call is compiled with its constants folded in.
        if len(group) < _GROUP:
            _add_group(chunk, n, codes, group, len(group), fields, histogram)
        elif fields == 1:
            _add_group(chunk, n, codes, group, _GROUP, 1, histogram)
        elif fields == 2:
            _add_group(chunk, n, codes, group, _GROUP, 2, histogram)
        else:
            _add_group(chunk, n, codes, group, _GROUP, 3, histogram)


@inlined
def _add_group(
    chunk: Chunk,
    n: int,
    codes: Any,
    columns: np.ndarray,
    count: int,
    fields: int,
    histogram: np.ndarray,
) -> None:
    bin_size = histogram.shape[2] * fields
    size, listed, last = histogram.shape[1] * bin_size, pointer(columns, 0), count - 1
    starts = (
        pointer(histogram, size * listed[0]),
        pointer(histogram, size * listed[min(1, last)]),
        pointer(histogram, size * listed[min(2, last)]),
        pointer(histogram, size * listed[min(3, last)]),
        pointer(histogram, size * listed[min(4, last)]),
        pointer(histogram, size * listed[last]),
    )
    bands, amounts, weights = (
        pointer(chunk.bands, 0),
        pointer(chunk.amounts, 0),
        pointer(chunk.weights, 0),
    )
    for i in range(n):
        own, offset = pointer(codes, BYTE_LANES * i), bands[i] * fields
        amount, weight = amounts[i], weights[i]
        for which in range(_GROUP):
            if which < count:
                cell = pointer(starts[which], own[which] * bin_size + offset)
                add_to_cell(cell, fields, amount, weight)


@helper
def _add_levels(
    X: Matrix, rows: Rows, begin: int, end: int, node: np.void, column: int, histogram: np.ndarray
) -> None:
    """For a category with more levels than a byte can number."""
    for i in range(begin, end):
        band, amount, weight = banded(rows, i, node)
        value = value_at(X, rows.row[i], column)
        if band != UNDECIDED:
            cell = histogram[0, -1 - SPARE_BINS if np.isnan(value) else np.int64(value), band]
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
