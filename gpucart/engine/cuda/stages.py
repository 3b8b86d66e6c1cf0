"""The staged algorithm's inner loops, as kernel launches. A launch serves a whole level."""

from types import ModuleType

import cupy
import numpy as np

from gpucart.engine.arithmetic import AGREEMENT
from gpucart.engine.base import Job
from gpucart.engine.cuda import subtrees as subtree_kernel
from gpucart.engine.cuda.launch import (
    DEFAULT_SHARED_BYTES,
    STATIC_SHARED_BYTES,
    launch,
    matrix_struct,
    struct,
    upload,
)
from gpucart.engine.grown import UNDECIDED, Grown
from gpucart.engine.staged.binning import Edges, choose_edges
from gpucart.engine.staged.stages import (
    FACTS,
    N_BINS,
    TILE,
    Batch,
    Bounds,
    Positions,
    Survivors,
    Tuning,
    fill_positions,
    make_positions,
)
from gpucart.engine.threads import Threads
from gpucart.engine.timing import timed
from gpucart.table.arrays import Array
from gpucart.table.sample import Sample

THREADS = 256
_RECENT_UPLOADS, _REUSED_BYTES = 16, 64 << 10
_BINNING_ROWS, _BINNING_COLUMNS = 4096, 16  # per block; binning.cu fixes the columns


class CudaStages:
    xp: ModuleType = cupy

    def __init__(
        self, sample: Sample, threads: Threads, tuning: Tuning, edges: Edges | None = None
    ) -> None:
        self.tuning, self.threads = tuning, threads
        self._sample = sample
        self._recent: dict[object, Array] = {}  # kernels only read these
        self._X = matrix_struct(sample.X)
        n_rows, n_columns = sample.X.shape
        self._n_levels = upload(sample.n_levels)
        if edges or n_rows > tuning.subtree_rows:
            with timed("binning", self.wait):
                upper, self._single = map(upload, edges or choose_edges(sample.X, sample.n_levels))
                self._codes = cupy.empty((n_rows, n_columns), np.uint8)
                self._bins = struct("Bins", self._codes, n_columns)
                blocks = -(-n_rows // _BINNING_ROWS), -(-n_columns // _BINNING_COLUMNS)
                shape = n_rows, n_columns, _BINNING_ROWS
                launch("assign_bins", blocks, THREADS, self._X, *shape, upper, self._codes)

    def upload(self, array: np.ndarray) -> Array:
        """A level sends the same tiles and facts to several stages, so recent ones are kept."""
        if array.nbytes > _REUSED_BYTES:
            return upload(array)
        key = array.dtype, array.shape, array.tobytes()
        self._recent[key] = uploaded = (
            self._recent.pop(key) if key in self._recent else upload(array)
        )
        if len(self._recent) > _RECENT_UPLOADS:
            del self._recent[next(iter(self._recent))]
        return uploaded

    def wait(self) -> None:
        cupy.cuda.Device().synchronize()

    def load(self, jobs: list[Job]) -> None:
        n_rows = sum(job.count_rows(self._sample) for job in jobs)
        positions = make_positions(cupy, n_rows, jobs[0].weight is not None)
        fill_positions(self._sample, jobs, upload, positions)
        self.resume(jobs[0], positions)

    def resume(self, job: Job, positions: Positions) -> None:
        sample, weighted = self._sample, job.weight is not None
        row, target, weight, side = positions
        self._positions = list(positions)  # the structs hold only their addresses
        self._rows = struct(
            "Rows", row, target, weight if weighted else None, side, False, sample.n_classes
        )
        self._by_side = struct("Rows", row, target, sample.w, side, True, 2)
        self._job, self._units = job, subtree_kernel.upload_units(job)

    def unload(self) -> None:
        self._positions.clear()

    def _judged(self, batch: Batch) -> tuple[np.ndarray, np.ndarray, Array, Array]:
        recipe = struct("Recipe", *batch.recipe)
        if batch.recipe.criterion == AGREEMENT:
            return self._by_side, recipe, None, batch.facts
        return self._rows, recipe, self._units, batch.facts

    def _columns(self, batch: Batch) -> tuple[int, int, int]:
        return batch.first_column, batch.n_columns, len(self._n_levels)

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
        out = cupy.zeros((batch.n_nodes, batch.n_columns, batch.n_bins, *batch.cell), np.int64)
        nodes = batch.tiles, batch.facts, batch.first_column, batch.searched
        where = self._judged(batch)[0], self._bins, *nodes
        column_bytes = N_BINS * batch.cell[0] * (2 * batch.cell[1] - 1) * 4
        most = (DEFAULT_SHARED_BYTES - STATIC_SHARED_BYTES) // column_bytes
        if most == 0 or batch.n_bins > N_BINS:
            blocks = _count(batch.tiles), batch.n_columns
            launch("build_large_histograms", blocks, THREADS, self._X, *where, batch.n_bins, out)
            return out
        n_groups = -(-batch.n_columns // most)
        group = -(-batch.n_columns // n_groups)
        blocks, size = (_count(batch.tiles), n_groups), group * column_bytes
        columns = batch.n_columns, group
        launch("build_histograms", blocks, THREADS, *where, *columns, out, shared_bytes=size)
        return out

    def subsets(self, batch: Batch, histograms: Array, columns: Array) -> tuple[Array, Array]:
        gains = cupy.empty((batch.n_nodes, len(columns)))
        sides = cupy.full((*gains.shape, batch.n_bins), UNDECIDED, np.int8)
        padded = 1 << (batch.n_bins - 1).bit_length()
        words = (batch.n_bins + 2) * (2 + batch.n_sums) + 2 * padded + padded // 8
        scratch = cupy.empty(gains.size * words, np.int64), words, padded
        listed = histograms, batch.n_columns, batch.n_bins, columns, len(columns)
        where = *self._judged(batch), *listed, batch.first_column, len(self._n_levels)
        threads = THREADS if batch.n_bins > N_BINS else 32
        launch(
            "search_histograms", gains.size, threads, *where, *scratch, batch.floors, gains, sides
        )
        return gains, sides

    def bounds(self, batch: Batch, histograms: Array) -> Bounds:
        n_slots = batch.n_nodes * batch.n_columns * N_BINS
        through = cupy.empty((n_slots, 2 + batch.n_sums), np.int64)
        highest, inside = cupy.empty(n_slots), cupy.empty(n_slots, np.int32)
        columns = histograms, *self._columns(batch), self._n_levels, self._single
        outputs = batch.floors, through, highest, inside
        launch("bound_bins", n_slots // N_BINS, N_BINS, *self._judged(batch), *columns, *outputs)
        return Bounds(through, highest, inside)

    def refine(self, batch: Batch, bounds: Bounds, bar: Array) -> bool:
        return False  # the survivors go straight to a radix sort, which a GPU does well

    def gather(self, batch: Batch, survivors: Survivors) -> tuple[Array, ...]:
        values = cupy.empty(survivors.n_cells)
        members, keys = cupy.empty(len(values), np.int32), cupy.empty(len(values), np.int64)
        if len(values):
            table = self._X, self._judged(batch)[0], self._bins
            where = batch.tiles, batch.facts, batch.first_column, batch.n_columns
            wanted = survivors.live, survivors.by_slot, survivors.starts.copy()
            cells = values, members, keys
            launch("gather_cells", _count(batch.tiles), THREADS, *table, *where, *wanted, *cells)
        return values, members, keys

    def scan(
        self, batch: Batch, bounds: Bounds, survivors: Survivors, cells: tuple[Array, ...]
    ) -> Array:
        values, members, keys = cells
        order = None
        if len(values) and self._sample.X.dtype == np.float32:
            order = cupy.argsort(keys)
        elif len(values):
            order = cupy.argsort(values)
            order = order[cupy.argsort(keys[order].view(np.int32)[1::2])]  # CuPy's sort is stable
        n = len(survivors.slots)
        carried, cuts = cupy.empty((n, 2 + batch.n_sums), np.int64), cupy.empty((n, 5))
        nodes = *self._judged(batch), *self._columns(batch), bounds.through
        bins = survivors.slots, survivors.starts, survivors.counts, order, values, members
        threads = 32 if survivors.n_cells < 64 * n else THREADS
        launch("scan_survivors", n, threads, *nodes, *bins, carried, batch.floors, cuts)
        return cuts

    def neighbours(self, tiles: Array, cuts: Array, per_node: int, decided: bool) -> np.ndarray:
        out, table = cupy.empty((_count(tiles), per_node, 2)), (self._X, self._rows, self._bins)
        launch("find_neighbours", (len(out), per_node), THREADS, *table, tiles, cuts, decided, out)
        return out.get()

    def mark_sides(self, tiles: Array, nodes: Array, cuts: Array, levels: Array) -> np.ndarray:
        out = cupy.empty((_count(tiles), 3))
        table = self._X, self._by_side, self._bins, self._n_levels
        launch("mark_sides", len(out), THREADS, *table, tiles, nodes, cuts, levels, out)
        return out.get()

    def side_weights(self, tiles: Array, facts: Array) -> np.ndarray:
        out = cupy.empty((_count(tiles), 2), np.int64)
        launch("weigh_sides", len(out), THREADS, self._by_side, tiles, facts, out)
        return out.get()

    def partition(
        self, tiles: Array, facts: Array, nodes: Array, rules: Array, levels: Array, shift: int
    ) -> np.ndarray:
        placed = cupy.zeros((_count(facts, FACTS), 2), np.int32)
        splits = tiles, facts, nodes, rules, levels, shift
        launch("partition_rows", _count(tiles), THREADS, self._X, self._rows, *splits, placed)
        return placed.get()[:, 0].astype(np.int64)

    def finish(self, subtrees: np.ndarray) -> list[Grown]:
        views, spare = (self._X, self._rows, self._by_side), self.tuning.histogram_bytes
        return [subtree_kernel.finish(self._sample, self._job, views, subtrees, spare)]


def _count(uploaded: Array, record: np.dtype = TILE) -> int:
    return len(uploaded) // record.itemsize
