"""A second, finer round of histograms, for columns in which the first left many bins alive.

A bound is loose by about the rows in a bin, while gains in noise grow only as their square root.
So in a large node with little signal most bins survive. Cutting each in parts of equal width
tightens the bounds, and raises the floor, for a fraction of the cost of sorting them.
"""

import numpy as np

from gpucart.compiling import helper, kernel
from gpucart.engine.base import Recipe
from gpucart.engine.cpu.bounds import bound_inside
from gpucart.engine.cpu.common import Matrix, Rows, address_of, raise_floor, value_at
from gpucart.engine.cpu.gains import gain_of, make_judge
from gpucart.engine.cpu.histograms import add_bin, add_to_cell, banded
from gpucart.engine.cpu.machine import pointer, prefetch
from gpucart.engine.cpu.threads import claim
from gpucart.engine.grown import UNDECIDED
from gpucart.engine.staged.stages import MISSING_BIN, N_BINS

PARTS = 8
COLUMNS_AT_ONCE = 7  # they share a row's cache lines, and their histograms still fit in cache
_AHEAD = 16
# Measured, in units of gathering and sorting one cell.
_ROW_COST, _BIN_COST = 0.25, 32
_ROWS_PER_CELL_BYTE = 512  # with fewer, the histogram would outweigh the rows


def part_scales(upper: np.ndarray) -> np.ndarray:
    """Per column and bin: where its parts begin, and how many there are per unit of value."""
    lower = np.column_stack([np.full(len(upper), -np.inf), upper[:, :-1]])
    with np.errstate(all="ignore"):
        scale = PARTS / (upper - lower)
    usable = np.isfinite(scale) & np.isfinite(lower)
    return np.stack([np.where(usable, lower, 0.0), np.where(usable, scale, 0.0)], axis=-1)


def plan_refinement(
    facts: np.ndarray,
    highest: np.ndarray,
    inside: np.ndarray,
    bar: np.ndarray,
    cell_bytes: int,
    n_threads: int,
) -> np.ndarray:
    """Tasks, largest first: a node, then columns of the batch, padded with -1."""
    large = np.flatnonzero(facts["n"] >= _ROWS_PER_CELL_BYTE * cell_bytes)
    large = large[np.argsort(-facts["n"][large])]
    alive = highest.reshape(*bar.shape, N_BINS)[large] >= bar[large, :, None]
    cells = inside.reshape(*bar.shape, N_BINS)[large]
    pays = ((cells - _BIN_COST) * alive).sum(axis=2) > facts["n"][large, None] * _ROW_COST
    at_once = min(max((512 << 10) // (N_BINS * PARTS * cell_bytes), 1), COLUMNS_AT_ONCE)
    tasks = []
    for node, chosen in zip(large.tolist(), pays, strict=True):
        columns = np.flatnonzero(chosen).tolist()
        n_groups = min(len(columns), n_threads * -(-len(columns) // (at_once * n_threads)))
        for first in range(n_groups):
            group = columns[
                len(columns) * first // n_groups : len(columns) * (first + 1) // n_groups
            ]
            tasks.append([node, *group, *[-1] * (COLUMNS_AT_ONCE - len(group))])
    return np.array(tasks, np.int64).reshape(-1, 1 + COLUMNS_AT_ONCE)


@kernel
def refine_bounds(
    queue: np.ndarray,
    X: Matrix,
    bins: np.ndarray,
    scales: np.ndarray,
    rows: Rows,
    recipe: Recipe,
    units: np.ndarray,
    facts: np.ndarray,
    cell: tuple[int, int],
    tasks: np.ndarray,
    first_column: int,
    bar: np.ndarray,
    floors: np.ndarray,
    through: np.ndarray,
    highest: np.ndarray,
) -> None:
    width = through.shape[1]
    running = np.empty((2, width), np.int64)
    for t in claim(queue, len(tasks)):
        index, node, count = tasks[t, 0], facts[tasks[t, 0]], 0
        while count < COLUMNS_AT_ONCE and tasks[t, 1 + count] >= 0:
            count += 1
        columns = tasks[t, 1 : 1 + count]
        histograms = np.zeros((count, N_BINS * PARTS, cell[0], cell[1]), np.int64)
        _add_rows(X, bins, scales, rows, node, first_column, columns, histograms)

        judge, before, after = (
            make_judge(recipe, node, width - 2, units),
            pointer(running, 0),
            pointer(running, width),
        )
        for which in range(count):
            first, histogram = (index * bar.shape[1] + columns[which]) * N_BINS, histograms[which]
            totals, best = pointer(through, (first + MISSING_BIN) * width), -1.0
            for b in range(MISSING_BIN):
                if highest[first + b] < bar[index, columns[which]]:
                    continue
                for field in range(width):
                    after[field] = through[first + b - 1, field] if b else 0
                top = -1.0
                for part in range(b * PARTS, (b + 1) * PARTS):
                    for field in range(width):
                        before[field] = after[field]
                    add_bin(rows, histogram, part, after)
                    if after[0] > before[0]:
                        best = max(best, gain_of(judge, after, totals, best))
                        top = max(
                            top,
                            bound_inside(judge, rows, node, histogram[part], before, after, totals),
                        )
                highest[first + b] = min(highest[first + b], top)
            raise_floor(floors, index, first_column + columns[which], best)


@helper
def _add_rows(
    X: Matrix,
    bins: np.ndarray,
    scales: np.ndarray,
    rows: Rows,
    node: np.void,
    first_column: int,
    columns: np.ndarray,
    histograms: np.ndarray,
) -> None:
    _, _, bands, fields = histograms.shape
    row, end = pointer(rows.row, 0), node["begin"] + node["n"]
    for i in range(node["begin"], end):
        ahead = row[min(i + _AHEAD, end - 1)]
        prefetch(pointer(bins, ahead * bins.shape[1] + first_column + columns[0]))
        prefetch(address_of(X, ahead, first_column + columns[0]))
        prefetch(address_of(X, ahead, first_column + columns[len(columns) - 1]))
        band, amount, weight = banded(rows, i, node)
        if band == UNDECIDED:
            continue
        number = row[i]
        for which in range(len(columns)):
            column = first_column + pointer(columns, which)[0]
            code = pointer(bins, number * bins.shape[1])[column]
            scale = pointer(scales, 2 * (column * N_BINS + code))
            # Any function that never falls as the value rises will do, rounding and all.
            part = (value_at(X, number, column) - scale[0]) * scale[1]
            part = part if part > 0 else 0.0
            slot = (which * N_BINS + code) * PARTS + np.int64(
                part if part < PARTS - 1 else PARTS - 1.0
            )
            add_to_cell(pointer(histograms, (slot * bands + band) * fields), fields, amount, weight)
