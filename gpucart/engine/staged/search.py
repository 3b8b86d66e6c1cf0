"""The exact best cut of large nodes, with histograms as a filter.

Gains at the ends of bins give a floor for a node's best gain. A bound on the cuts inside each
bin then rules out most bins, and only the rows of the rest are sorted and scanned.
"""

from collections.abc import Iterator

import numpy as np

from gpucart.engine.staged.stages import (
    N_BINS,
    SPLIT,
    Batch,
    Bounds,
    Stages,
    Survivors,
    batches,
    histogram_shape,
    make_tiles,
)
from gpucart.engine.timing import timed
from gpucart.table.arrays import Array, to_host
from gpucart.table.sample import Sample

_MAX_COLUMNS_AT_ONCE = 4096  # keeps launches far inside CUDA's grid limits


def best_splits(
    stages: Stages, sample: Sample, facts: np.ndarray, totals: np.ndarray, min_leaf: int
) -> np.ndarray:
    """One SPLIT per node, with a negative gain where the node has no allowed cut."""
    n_columns = sample.X.shape[1]
    bands, fields = histogram_shape(sample.n_classes, sample.w is not None)
    column_bytes = N_BINS * 8 * (bands * fields + totals.shape[1] + 4)  # with Bounds, Survivors
    columns_in_budget = max(1, stages.tuning.histogram_bytes // column_bytes)
    columns_at_once = min(n_columns, columns_in_budget, _MAX_COLUMNS_AT_ONCE)
    nodes_at_once = columns_in_budget // columns_at_once

    splits = np.zeros(len(facts), SPLIT)
    splits["gain"] = -1
    for first_node in range(0, len(facts), nodes_at_once):
        nodes = slice(first_node, first_node + nodes_at_once)
        n_nodes = len(facts[nodes])
        tiles, _ = make_tiles(facts[nodes], stages.tuning.tile_rows)
        uploaded = stages.upload(tiles), stages.upload(facts[nodes]), stages.upload(totals[nodes])
        floor = stages.xp.zeros(n_nodes)
        for first_column in range(0, n_columns, columns_at_once):
            width = min(columns_at_once, n_columns - first_column)
            batch = Batch(*uploaded, n_nodes, first_column, width, min_leaf)
            _search(stages, batch, floor, splits[nodes])
    return splits


def _search(stages: Stages, batch: Batch, floor: Array, splits: np.ndarray) -> None:
    with timed("histograms", stages.wait):
        histograms = stages.histograms(batch)
    with timed("bounds", stages.wait):
        bounds = stages.bounds(batch, histograms, floor)
        del histograms
        groups = _survivors(stages, batch, bounds, floor)
    for survivors in groups:
        with timed("gather", stages.wait):
            cells = stages.gather(batch, survivors)
        with timed("scan", stages.wait):
            cuts = stages.scan(batch, bounds, survivors, cells, floor)
            del cells
            _keep_best(stages, batch, survivors, cuts, floor, splits)


def _survivors(stages: Stages, batch: Batch, bounds: Bounds, floor: Array) -> Iterator[Survivors]:
    """The bins that reach the floor, in groups that fit the memory for gathering."""
    xp, budget = stages.xp, stages.tuning.gather_cells
    slots = xp.flatnonzero(bounds.highest.reshape(batch.n_nodes, -1) >= floor[:, None])
    counts = bounds.inside[slots]

    def group(slots: Array, counts: Array, n_cells: int) -> Survivors:
        by_slot = xp.full(len(bounds.inside), -1, np.int32)
        by_slot[slots] = xp.where(counts > 0, xp.arange(len(slots), dtype=np.int32), -1)
        live = by_slot.reshape(-1, N_BINS).max(axis=1) >= 0
        starts = xp.cumsum(counts, dtype=np.int64) - counts
        return Survivors(slots, starts, counts, n_cells, by_slot, live)

    n_cells = int(counts.sum())
    if n_cells <= budget:
        return iter([group(slots, counts, n_cells)] if len(slots) else [])
    sizes = to_host(counts)
    return (group(slots[run], counts[run], int(sizes[run].sum())) for run in batches(sizes, budget))


def _keep_best(
    stages: Stages,
    batch: Batch,
    survivors: Survivors,
    cuts: Array,
    floor: Array,
    splits: np.ndarray,
) -> None:
    """Update `splits` by the tie rule: the earliest column, then the lowest cut.

    Batches, groups and slots all come in that order, so the first of equal gains stays.
    """
    slots_per_node = batch.n_columns * N_BINS
    leading = stages.xp.flatnonzero(cuts[:, 0] == floor[survivors.slots // slots_per_node])
    slots, cuts = to_host(survivors.slots[leading]), to_host(cuts[leading])
    nodes, first = np.unique(slots // slots_per_node, return_index=True)
    better = cuts[first, 0] > splits["gain"][nodes]
    nodes, first = nodes[better], first[better]
    column, splits["bin"][nodes] = np.divmod(slots[first] % slots_per_node, N_BINS)
    splits["column"][nodes] = batch.first_column + column
    splits["gain"][nodes], splits["value"][nodes], splits["next_bin"][nodes] = cuts[first].T
