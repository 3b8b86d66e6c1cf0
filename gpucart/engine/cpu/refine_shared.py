"""`refine` in two halves, for a node whose rows lie on several workers.

Each worker fills the finer histograms, and their sum is then bounded. The histograms of a task's
columns begin at its entry in `first`.
"""

import numpy as np

from gpucart.compiling import kernel
from gpucart.engine.base import Recipe
from gpucart.engine.cpu.common import Rows, raise_floor
from gpucart.engine.cpu.gains import make_judge
from gpucart.engine.cpu.histograms import CHUNK_ROWS, make_chunk
from gpucart.engine.cpu.refine import COLUMNS_AT_ONCE, bound_parts, fill_parts
from gpucart.engine.cpu.threads import claim
from gpucart.engine.staged.stages import N_BINS


def first_histograms(tasks: np.ndarray) -> np.ndarray:
    """By task, and one past."""
    return np.concatenate([[0], (tasks[:, 1:] >= 0).sum(axis=1).cumsum()])


@kernel
def fill_histograms(
    queue: np.ndarray,
    bins: np.ndarray,
    parts: np.ndarray,
    rows: Rows,
    facts: np.ndarray,
    tasks: np.ndarray,
    first_column: int,
    first: np.ndarray,
    out: np.ndarray,
) -> None:
    chunk, places = make_chunk(0), np.empty((COLUMNS_AT_ONCE, CHUNK_ROWS), np.uint16)
    for t in claim(queue, len(tasks)):
        node, histograms = facts[tasks[t, 0]], out[first[t] : first[t + 1]]
        columns = tasks[t, 1 : 1 + len(histograms)]
        fill_parts(bins, parts, rows, node, first_column, columns, chunk, places, histograms)


@kernel
def lower_bounds(
    queue: np.ndarray,
    rows: Rows,
    recipe: Recipe,
    units: np.ndarray,
    facts: np.ndarray,
    tasks: np.ndarray,
    first_column: int,
    first: np.ndarray,
    histograms: np.ndarray,
    bar: np.ndarray,
    floors: np.ndarray,
    through: np.ndarray,
    highest: np.ndarray,
) -> None:
    running = np.empty((2, through.shape[1]), np.int64)
    for t in claim(queue, len(tasks)):
        index, node = tasks[t, 0], facts[tasks[t, 0]]
        judge = make_judge(recipe, node, through.shape[1] - 2, units)
        for which in range(first[t + 1] - first[t]):
            column, histogram = tasks[t, 1 + which], histograms[first[t] + which]
            slot, least = (index * bar.shape[1] + column) * N_BINS, bar[index, column]
            best = bound_parts(judge, rows, node, histogram, slot, least, running, through, highest)
            raise_floor(floors, index, first_column + column, best)
