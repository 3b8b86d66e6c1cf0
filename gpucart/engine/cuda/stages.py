"""The staged algorithm's inner loops, as kernel launches. A launch serves a whole level."""

from types import ModuleType

import cupy
import numpy as np

from gpucart.engine.base import Grown, Limits
from gpucart.engine.cuda import subtrees as subtree_kernel
from gpucart.engine.cuda.launch import (
    DEFAULT_SHARED_BYTES,
    STATIC_SHARED_BYTES,
    launch,
    matrix_struct,
    struct,
    upload,
)
from gpucart.engine.staged.binning import choose_edges
from gpucart.engine.staged.stages import (
    FACTS,
    N_BINS,
    TILE,
    Batch,
    Bounds,
    Survivors,
    Tuning,
    histogram_shape,
)
from gpucart.engine.timing import timed
from gpucart.table.arrays import Array
from gpucart.table.sample import Sample

THREADS = 256
_BINNING_ROWS, _BINNING_COLUMNS = 4096, 16  # per block; binning.cu fixes the columns


class CudaStages:
    xp: ModuleType = cupy

    def __init__(self, sample: Sample, tuning: Tuning) -> None:
        self.tuning = tuning
        self._sample = sample
        self._X = matrix_struct(sample.X)
        n_rows, n_columns = sample.X.shape
        self._row, self._target = cupy.empty(2 * n_rows, np.int32), cupy.empty(2 * n_rows)
        self._weight = None if sample.w is None else cupy.empty(2 * n_rows)
        self._rows = struct("Rows", self._row, self._target, self._weight, sample.n_classes)
        if n_rows > tuning.subtree_rows:
            with timed("binning", self.wait):
                upper, self._single = map(upload, choose_edges(sample.X))
                self._codes = cupy.empty((n_rows, n_columns), np.uint8)
                self._bins = struct("Bins", self._codes, n_columns)
                blocks = -(-n_rows // _BINNING_ROWS), -(-n_columns // _BINNING_COLUMNS)
                shape = n_rows, n_columns, _BINNING_ROWS
                launch("assign_bins", blocks, THREADS, self._X, *shape, upper, self._codes)

    def upload(self, array: np.ndarray) -> Array:
        return upload(array)

    def wait(self) -> None:
        cupy.cuda.Device().synchronize()

    def load(self, rows: np.ndarray | None) -> None:
        sample = self._sample
        n = len(sample.X if rows is None else rows)
        self._row[:n] = cupy.arange(n, dtype=np.int32) if rows is None else upload(rows)
        chosen = slice(None) if rows is None else self._row[:n]
        self._target[:n] = sample.y[chosen]
        if sample.w is not None and self._weight is not None:
            self._weight[:n] = sample.w[chosen]

    def extremes(self, tiles: Array) -> np.ndarray:
        out = cupy.empty((_count(tiles), 4))
        launch("tile_extremes", len(out), THREADS, self._rows, tiles, out)
        return out.get()

    def largest(self, tiles: Array, facts: Array, power: int) -> np.ndarray:
        out = cupy.empty(_count(tiles))
        launch("tile_largest", len(out), THREADS, self._rows, tiles, facts, power, out)
        return out.get()

    def sums(self, tiles: Array, facts: Array, power: int) -> np.ndarray:
        out = cupy.empty((_count(tiles), 1 + max(1, self._sample.n_classes)), np.int64)
        launch("tile_sums", len(out), THREADS, self._rows, tiles, facts, power, out)
        return out.get()

    def histograms(self, batch: Batch) -> Array:
        bands, fields = histogram_shape(self._sample.n_classes, self._weight is not None)
        out = cupy.zeros((batch.n_nodes * batch.n_columns * N_BINS, bands, fields), np.int64)
        where = self._rows, self._bins, batch.tiles, batch.facts, batch.first_column
        column_bytes = N_BINS * bands * (2 * fields - 1) * 4
        most = (DEFAULT_SHARED_BYTES - STATIC_SHARED_BYTES) // column_bytes
        if most == 0:
            blocks = _count(batch.tiles), batch.n_columns
            launch("build_class_histograms", blocks, THREADS, *where, out)
            return out
        n_groups = -(-batch.n_columns // most)
        group = -(-batch.n_columns // n_groups)
        blocks, size = (_count(batch.tiles), n_groups), group * column_bytes
        columns = batch.n_columns, group
        launch("build_histograms", blocks, THREADS, *where, *columns, out, shared_bytes=size)
        return out

    def bounds(self, batch: Batch, histograms: Array, floor: Array) -> Bounds:
        n_slots = len(histograms)
        through = cupy.empty((n_slots, 2 + batch.totals.shape[1]), np.int64)
        highest, inside = cupy.empty(n_slots), cupy.empty(n_slots, np.int32)
        nodes = self._rows, histograms, batch.facts, batch.totals
        columns = self._single[batch.first_column :], batch.n_columns, batch.min_leaf
        outputs = floor, through, highest, inside
        launch("bound_bins", n_slots // N_BINS, N_BINS, *nodes, *columns, *outputs)
        return Bounds(through, highest, inside)

    def gather(self, batch: Batch, survivors: Survivors) -> tuple[Array, ...]:
        values = cupy.empty(survivors.n_cells)
        members, owners = cupy.empty(len(values), np.int32), cupy.empty(len(values), np.int32)
        if len(values):
            table = self._X, self._rows, self._bins
            where = batch.tiles, batch.facts, batch.first_column, batch.n_columns
            wanted = survivors.live, survivors.by_slot, survivors.starts.copy()
            cells = values, members, owners
            launch("gather_cells", _count(batch.tiles), THREADS, *table, *where, *wanted, *cells)
        return values, members, owners

    def scan(
        self,
        batch: Batch,
        bounds: Bounds,
        survivors: Survivors,
        cells: tuple[Array, ...],
        floor: Array,
    ) -> Array:
        values, members, owners = cells
        if len(values):
            order = cupy.argsort(values)
            order = order[cupy.argsort(owners[order])]  # CuPy's sort is stable
            values, members = values[order], members[order]
        n = len(survivors.slots)
        carried, cuts = cupy.empty((n, batch.totals.shape[1]), np.int64), cupy.empty((n, 3))
        nodes = self._rows, batch.facts, batch.totals, batch.n_columns, batch.min_leaf
        bins = bounds.through, survivors.slots, survivors.starts, survivors.counts
        threads = 32 if survivors.n_cells < 64 * n else THREADS
        launch("scan_survivors", n, threads, *nodes, *bins, values, members, carried, floor, cuts)
        return cuts

    def partition(self, tiles: Array, facts: Array, splits: Array) -> np.ndarray:
        placed = cupy.zeros((_count(facts, FACTS), 2), np.int32)
        out = cupy.empty((_count(tiles), 3))
        table = self._X, self._rows, self._bins
        launch("partition_rows", len(out), THREADS, *table, tiles, facts, splits, placed, out)
        return out.get()

    def finish(self, subtrees: np.ndarray, limits: Limits) -> Grown:
        n_columns, spare = self._sample.X.shape[1], self.tuning.histogram_bytes
        return subtree_kernel.finish(self._X, self._rows, n_columns, subtrees, limits, spare)


def _count(uploaded: Array, record: np.dtype = TILE) -> int:
    return len(uploaded) // record.itemsize
