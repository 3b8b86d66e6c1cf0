"""Add an ensemble's trees to the scores of rows, on the CPU engine's threads."""

from weakref import WeakKeyDictionary

import numpy as np

from gpucart.engine.cpu.threads import KernelThreads
from gpucart.engine.ensemble.cpu_sweep import LANES, sweep_rows
from gpucart.engine.ensemble.cpu_walk import WALKERS, Forks, forks_of, walk
from gpucart.engine.staged.stages import batches
from gpucart.tree.packed import Packed
from gpucart.tree.sweep import MOST_STEPS, Sweep, can_be_swept, sweep_of

_CACHED_BYTES = 1 << 20
# Rows per task. Trees that do not fit in cache together are worth loading for more rows.
_FEW_ROWS, _MANY_ROWS = 1 << 10, 1 << 15
_ALL_ROWS = np.empty(0, np.int32)

# A layout lasts as long as its model, and is in no copy or pickle of that.
_layouts: WeakKeyDictionary[Packed, Forks | list[Sweep]] = WeakKeyDictionary()


def add_to_scores(
    threads: KernelThreads,
    trees: Packed,
    X: np.ndarray,
    rows: np.ndarray | None,
    scores: np.ndarray,
) -> None:
    if (n := len(X if rows is None else rows)) == 0:
        return
    if (layout := _layouts.get(trees)) is None:
        layout = _lay_out(trees)
        if len(trees) > 1:  # a fit uses each of its single trees once, but holds them all
            _layouts[trees] = layout
    table = threads.pin(X), _ALL_ROWS if rows is None else rows, n
    if isinstance(layout, Forks):
        most = _FEW_ROWS if layout.forks.nbytes < _CACHED_BYTES else _MANY_ROWS
        n_tasks = min(threads.count * -(-n // (most * threads.count)), -(-n // WALKERS))
        threads.run(n_tasks, walk, layout, *table, n_tasks, scores)
    else:
        for sweep in layout:
            threads.run(n // (2 * LANES), sweep_rows, sweep, *table, scores)


def _lay_out(trees: Packed) -> Forks | list[Sweep]:
    if not can_be_swept(trees):
        return forks_of(trees)
    runs = batches(np.diff(trees.starts[:, 0]), MOST_STEPS)
    return [sweep_of(trees.part(run.start, run.stop)) for run in runs]
