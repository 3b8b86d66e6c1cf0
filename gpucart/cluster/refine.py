"""`refine` in two halves, for a node whose rows lie on several workers.

Each worker fills the finer histograms, and their sum is then bounded. The histograms of a task's
columns begin at its entry in `first`.
"""

import numpy as np

from gpucart.compiling import kernel
from gpucart.engine.cpu.binning import PARTS
from gpucart.engine.cpu.common import Search
from gpucart.engine.cpu.histograms import CHUNK_ROWS, make_chunk
from gpucart.engine.cpu.refine import COLUMNS_AT_ONCE, FinerBins, bound_parts, fill_parts
from gpucart.engine.cpu.stages import CpuStages
from gpucart.engine.cpu.threads import claim
from gpucart.engine.staged.stages import N_BINS, Batch, Bounds


def first_histograms(tasks: np.ndarray) -> np.ndarray:
    """By task, and one past."""
    return np.concatenate([[0], (tasks[:, 1:] >= 0).sum(axis=1).cumsum()])


def finer_histograms(stages: CpuStages, batch: Batch, tasks: np.ndarray) -> np.ndarray:
    first, search = first_histograms(tasks), stages.search_for(batch)
    out = np.zeros((first[-1], N_BINS * PARTS, *batch.cell), np.int64)
    stages.threads.run(len(tasks), _fill, stages.finer_bins(), search, tasks, first, out)
    return out


@kernel
def _fill(
    queue: np.ndarray,
    table: FinerBins,
    search: Search,
    tasks: np.ndarray,
    first: np.ndarray,
    out: np.ndarray,
) -> None:
    chunk, places = make_chunk(0), np.empty((COLUMNS_AT_ONCE, CHUNK_ROWS), np.uint16)
    for t in claim(queue, len(tasks)):
        fill_parts(table, search, tasks[t], chunk, places, out[first[t] : first[t + 1]])


@kernel
def lower_bounds(
    queue: np.ndarray,
    search: Search,
    tasks: np.ndarray,
    first: np.ndarray,
    histograms: np.ndarray,
    bar: np.ndarray,
    bounds: Bounds,
) -> None:
    running = np.empty((2, bounds.through.shape[1]), np.int64)
    for t in claim(queue, len(tasks)):
        bound_parts(search, tasks[t], histograms[first[t] : first[t + 1]], bar, running, bounds)
