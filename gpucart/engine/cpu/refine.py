"""A second, finer round of histograms, for columns in which the first left many bins alive.

A bound is loose by about the rows in a bin, while gains in noise grow only as their square root.
So in a large node with little signal most bins survive. Cutting each in parts of equal width
tightens the bounds, and raises the floor, for a fraction of the cost of sorting them.
"""

from typing import NamedTuple

import numpy as np

from gpucart.compiling import helper, kernel
from gpucart.engine.cpu.binning import PARTS
from gpucart.engine.cpu.bounds import bound_inside
from gpucart.engine.cpu.common import Search, raise_floor
from gpucart.engine.cpu.gains import column_judge, gain_of
from gpucart.engine.cpu.histograms import (
    CHUNK_ROWS,
    Chunk,
    add_bin,
    add_to_cell,
    make_chunk,
    read_statistics,
)
from gpucart.engine.cpu.machine import pointer, prefetch
from gpucart.engine.cpu.threads import claim
from gpucart.engine.staged.stages import MISSING_BIN, N_BINS, Batch, Bounds

COLUMNS_AT_ONCE = 32
_HISTOGRAM_BYTES = 2 << 20  # of one task
_AHEAD = 24  # no further than a chunk has room for
# Measured, in units of gathering and sorting one cell.
_PASS_COST, _ROW_COST, _BIN_COST = 0.5, 0.06, 16  # per row of a node, and of each column; per bin
PARTS_COST = 0.08  # of giving a cell its part, which is put off until that would have paid
_ROWS_PER_CELL_BYTE = 256  # with fewer, the histogram would outweigh the rows


class FinerBins(NamedTuple):
    """Each is uint8 (rows, columns)."""

    bins: np.ndarray
    parts: np.ndarray


class Refinement(NamedTuple):
    tasks: np.ndarray  # largest first: a node, then columns of the batch, padded with -1
    saving: float


def plan_refinement(batch: Batch, bounds: Bounds, bar: np.ndarray, n_threads: int) -> Refinement:
    facts, cell_bytes = batch.facts, 8 * batch.cell[0] * batch.cell[1]
    by_slot = *bar.shape, N_BINS
    alive, cells = (
        bounds.highest.reshape(by_slot) >= bar[:, :, None],
        bounds.inside.reshape(by_slot),
    )
    is_crowded = cells.sum(axis=(1, 2), where=alive) > facts["n"] * _PASS_COST
    large = np.flatnonzero(is_crowded & (facts["n"] >= _ROWS_PER_CELL_BYTE * cell_bytes))
    if len(large) == 0:
        return Refinement(np.empty((0, 1 + COLUMNS_AT_ONCE), np.int64), 0.0)
    large = large[np.argsort(-facts["n"][large])]
    alive, cells = alive[large], cells[large]
    saving = ((cells - _BIN_COST) * alive).sum(axis=2) - facts["n"][large, None] * _ROW_COST
    net = np.maximum(saving, 0).sum(axis=1) - facts["n"][large] * _PASS_COST
    work = (saving > 0).sum(axis=1) * facts["n"][large] * (net > 0)
    at_once = min(max(_HISTOGRAM_BYTES // (N_BINS * PARTS * cell_bytes), 1), COLUMNS_AT_ONCE)
    tasks = []
    for which in np.flatnonzero(work).tolist():
        columns = np.flatnonzero(saving[which] > 0)
        shares = int(np.ceil(work[which] * n_threads / work.sum() - 0.25))
        n_groups = min(len(columns), max(shares, -(-len(columns) // at_once)))
        for group in np.array_split(columns, n_groups):
            tasks.append([large[which], *group, *[-1] * (COLUMNS_AT_ONCE - len(group))])
    table = np.array(tasks, np.int64).reshape(-1, 1 + COLUMNS_AT_ONCE)
    return Refinement(table, float(net[net > 0].sum()))


@kernel
def refine_bounds(
    queue: np.ndarray,
    table: FinerBins,
    search: Search,
    cell: tuple[int, int],
    tasks: np.ndarray,
    bar: np.ndarray,
    bounds: Bounds,
) -> None:
    running, chunk = np.empty((2, bounds.through.shape[1]), np.int64), make_chunk(0)
    places = np.empty((min(COLUMNS_AT_ONCE, bar.shape[1]), CHUNK_ROWS), np.uint16)
    for t in claim(queue, len(tasks)):
        count = 0
        while count < COLUMNS_AT_ONCE and tasks[t, 1 + count] >= 0:
            count += 1
        histograms = np.zeros((count, N_BINS * PARTS, cell[0], cell[1]), np.int64)
        fill_parts(table, search, tasks[t], chunk, places, histograms)
        bound_parts(search, tasks[t], histograms, bar, running, bounds)


@helper
def fill_parts(
    table: FinerBins,
    search: Search,
    task: np.ndarray,
    chunk: Chunk,
    places: np.ndarray,
    histograms: np.ndarray,
) -> None:
    """Add a node's rows to its columns' finer histograms. `chunk` and `places` are scratch."""
    node, columns = search.facts[task[0]], task[1 : 1 + len(histograms)]
    end = node["begin"] + node["n"]
    for begin in range(node["begin"], end, CHUNK_ROWS):
        n = read_statistics(search.rows, begin, min(begin + CHUNK_ROWS, end), node, chunk)
        _read_places(table, search.first_column, columns, n, chunk, places)
        _add_chunk(chunk, places, n, histograms)


@helper
def _read_places(
    table: FinerBins,
    first_column: int,
    columns: np.ndarray,
    n: int,
    chunk: Chunk,
    places: np.ndarray,
) -> None:
    (bins, parts), row, listed = table, pointer(chunk.rows, 0), pointer(columns, 0)
    for i in range(n):
        ahead = row[i + _AHEAD] * bins.shape[1] + first_column
        for column in (listed[0], listed[len(columns) - 1]):
            prefetch(pointer(bins, ahead + column))
            prefetch(pointer(parts, ahead + column))
        first = row[i] * bins.shape[1] + first_column
        codes, part, out = pointer(bins, first), pointer(parts, first), pointer(places, i)
        for which in range(len(columns)):
            out[which * CHUNK_ROWS] = codes[listed[which]] * PARTS + part[listed[which]]


@helper
def _add_chunk(chunk: Chunk, places: np.ndarray, n: int, histograms: np.ndarray) -> None:
    _, _, n_bands, fields = histograms.shape
    bands, amounts, weights = (
        pointer(chunk.bands, 0),
        pointer(chunk.amounts, 0),
        pointer(chunk.weights, 0),
    )
    for which in range(len(histograms)):
        place, cells = pointer(places, which * CHUNK_ROWS), pointer(histograms[which], 0)
        for i in range(n):
            cell = pointer(cells, (place[i] * n_bands + bands[i]) * fields)
            add_to_cell(cell, fields, amounts[i], weights[i])


@helper
def bound_parts(
    search: Search,
    task: np.ndarray,
    histograms: np.ndarray,
    bar: np.ndarray,
    running: np.ndarray,
    bounds: Bounds,
) -> None:
    """Lower the bounds of a task's slots, and raise its floors to the gains at the parts' ends."""
    rows, node, through, highest = (
        search.rows,
        search.facts[task[0]],
        bounds.through,
        bounds.highest,
    )
    width = through.shape[1]
    before, after = pointer(running, 0), pointer(running, width)
    for which in range(len(histograms)):
        histogram, column, best = histograms[which], task[1 + which], -1.0
        first = (task[0] * bar.shape[1] + column) * N_BINS
        totals = pointer(through, (first + MISSING_BIN) * width)
        judge = column_judge(search, first // N_BINS, through)
        for b in range(MISSING_BIN):
            if highest[first + b] < bar[task[0], column]:
                continue
            for field in range(width):
                after[field] = (
                    through[first + b - 1, field] if b else bounds.before[first // N_BINS, field]
                )
            top = -1.0
            for part in range(b * PARTS, (b + 1) * PARTS):
                for field in range(width):
                    before[field] = after[field]
                add_bin(rows, histogram, part, after)
                if after[0] > before[0]:
                    best, cells = max(best, gain_of(judge, after, totals, best)), histogram[part]
                    top = max(top, bound_inside(judge, rows, node, cells, before, after, totals))
            highest[first + b] = min(highest[first + b], top)
        raise_floor(search, first // N_BINS, best)
