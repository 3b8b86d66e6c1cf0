"""The staged algorithm's inner loops, as kernel launches. A launch serves a whole level."""

import copy
from types import ModuleType

import cupy
import numpy as np

from gpucart.engine.arithmetic import AGREEMENT, SQUARED_ERROR
from gpucart.engine.base import Job
from gpucart.engine.cuda import subtrees as subtree_kernel
from gpucart.engine.cuda.launch import (
    LANES,
    count_multiprocessors,
    fetch,
    launch,
    matrix_struct,
    max_shared_bytes,
    struct,
    upload,
)
from gpucart.engine.staged.binning import Edges, choose_edges, part_scales
from gpucart.engine.staged.stages import (
    FACTS,
    N_BINS,
    TILE,
    Batch,
    Bounds,
    GrownSubtrees,
    Moments,
    Positions,
    Survivors,
    Tuning,
    fill_positions,
    make_positions,
    make_tiles,
)
from gpucart.engine.threads import Threads
from gpucart.engine.timing import timed
from gpucart.table.arrays import Array
from gpucart.table.sample import Sample
from gpucart.tree.records import UNDECIDED

THREADS, _MOST_THREADS = 256, 1024
_RECENT_UPLOADS, _REUSED_BYTES = 16, 64 << 10
_BINNING_ROWS, _BINNING_COLUMNS = 4096, 16  # per block; binning.cu fixes the columns
_PARTS = LANES  # of a bin, in refine.cu
_MOST_REFINED_BYTES = 256 << 20  # they are zeroed whether or not they are used
_FEW_SURVIVORS = 1 << 14


def code_bytes(n_columns: int) -> int:
    """Of one row's bins; see `Bins` in records.cuh."""
    return -(-n_columns // 32) * 32


class CudaStages:
    xp: ModuleType = cupy
    fetch = staticmethod(fetch)

    def __init__(
        self, sample: Sample, threads: Threads, tuning: Tuning, edges: Edges | None = None
    ) -> None:
        self.tuning, self.threads = tuning, threads
        self._sample, self._X = sample, matrix_struct(sample.X)
        self._multiprocessors, self._shared_bytes = count_multiprocessors(), max_shared_bytes()
        n_rows, n_columns = sample.X.shape
        self._n_levels = upload(sample.n_levels)
        if edges or n_rows > tuning.subtree_rows:
            with timed("binning", self.wait):
                edges = edges or choose_edges(sample.X, sample.n_levels)
                stride = code_bytes(n_columns)
                self._codes = cupy.empty((n_rows, stride), np.uint8)
                self._bins = struct("Bins", self._codes, stride)
                blocks = -(-n_rows // _BINNING_ROWS), -(-n_columns // _BINNING_COLUMNS)
                given = self._X, n_rows, n_columns, _BINNING_ROWS, upload(edges.upper), stride
                launch("assign_bins", blocks, THREADS, *given, self._codes)
                self._single = upload(edges.single)
                self._part_scales = upload(part_scales(edges.upper, _PARTS))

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
        cupy.cuda.get_current_stream().synchronize()

    def load(self, jobs: list[Job]) -> "CudaStages":
        """Into a copy that shares the bins, so that several trees can grow at once."""
        n_rows = sum(job.count_rows(self._sample) for job in jobs)
        positions = make_positions(cupy, n_rows, jobs[0].weight is not None)
        fill_positions(self._sample, jobs, upload, positions)
        loaded = copy.copy(self)
        loaded.resume(jobs[0], positions)
        return loaded

    def resume(self, job: Job, positions: Positions) -> None:
        sample, weighted = self._sample, job.weight is not None
        row, target, weight, side = positions
        self._positions = list(positions)  # the structs hold only their addresses
        self.rows = struct(
            "Rows", row, target, weight if weighted else None, side, False, sample.n_classes
        )
        self._by_side = struct("Rows", row, target, sample.w, side, True, 2)
        self._recent: dict[object, Array] = {}  # kernels only read these
        self._job, self._units = job, subtree_kernel.upload_units(job)
        self._directions = upload(job.directions) if job.constraints else None

    def unload(self) -> None:
        self._positions.clear()

    def _judged(self, batch: Batch) -> tuple[np.ndarray, np.ndarray, Array, Array]:
        recipe = struct("Recipe", *batch.recipe)
        if batch.recipe.criterion == AGREEMENT:
            return self._by_side, recipe, None, batch.facts
        return self.rows, recipe, self._units, batch.facts

    def _directed(self, batch: Batch) -> tuple[Array, ...]:
        """The same, for the kernels that judge cuts of numbers."""
        is_for_surrogates = batch.recipe.criterion == AGREEMENT
        return *self._judged(batch), None if is_for_surrogates else self._directions

    def _columns(self, batch: Batch) -> tuple[int, int, int]:
        return batch.first_column, batch.n_columns, len(self._n_levels)

    def _tiled(self, tiles: Array, grid_y: int = 1) -> tuple[tuple[int, int], int]:
        """The grid and threads for a block to a tile. Few tiles need large blocks to fill a GPU."""
        few = _count(tiles) * grid_y < 8 * self._multiprocessors
        return (_count(tiles), grid_y), self._threads_up_to(_MOST_THREADS if few else THREADS)

    def _threads_up_to(self, most: int) -> int:
        rows = min(self.tuning.tile_rows, len(self._positions[0]) // 2)
        return min(most, -(-rows // (2 * LANES)) * LANES)

    def moments(self, facts: np.ndarray) -> Moments:
        host_tiles, first = make_tiles(facts, self.tuning.tile_rows)
        tiles, ends = self.upload(host_tiles), upload(np.append(first, len(host_tiles)))
        criterion, by_node = self._job.recipe.criterion, (len(facts), LANES)
        placed, extremes = upload(facts), cupy.empty((len(facts), 4))
        found = self.extremes(tiles), extremes, placed
        launch("set_centres", *by_node, self.rows, criterion, ends, *found)

        def sum_powers(about: Array, power: int) -> Array:
            if self._job.weight is not None and not self._sample.n_classes:
                largest = self.largest(tiles, about, power)
                launch("set_amount_scales", *by_node, ends, largest, about)
            return self.sums(tiles, about, power)

        sums, about, squares = sum_powers(placed, 1), None, None
        if not self._sample.n_classes:
            about = cupy.empty(placed.shape, np.uint8)
            launch("set_means", *by_node, ends, sums, extremes, placed, about)
        if criterion == SQUARED_ERROR:
            squares = sum_powers(about, 2)
        facts, extremes, sums, about, squares = fetch(placed, extremes, sums, about, squares)
        return Moments(
            facts.view(FACTS),
            extremes[:, 2],
            extremes[:, 3],
            np.add.reduceat(sums, first),
            None if about is None else about.view(FACTS),
            None if squares is None else np.add.reduceat(squares[:, 1], first),
        )

    def extremes(self, tiles: Array) -> Array:
        out = cupy.empty((_count(tiles), 4))
        launch("tile_extremes", *self._tiled(tiles), self.rows, tiles, out)
        return out

    def largest(self, tiles: Array, facts: Array, power: int) -> Array:
        out = cupy.empty(_count(tiles))
        launch("tile_largest", *self._tiled(tiles), self.rows, tiles, facts, power, out)
        return out

    def sums(self, tiles: Array, facts: Array, power: int) -> Array:
        out = cupy.empty((_count(tiles), 1 + max(1, self._sample.n_classes)), np.int64)
        launch("tile_sums", *self._tiled(tiles), self.rows, tiles, facts, power, out)
        return out

    def scatter(self, tiles: Array, facts: Array) -> Array:
        out = cupy.empty(_count(tiles), np.int64)
        launch("tile_scatter", *self._tiled(tiles), self.rows, tiles, facts, out)
        return out

    def histograms(self, batch: Batch) -> Array:
        out = cupy.zeros((batch.n_nodes, batch.n_columns, batch.n_bins, *batch.cell), np.int64)
        nodes = batch.tiles, batch.facts, batch.first_column, batch.searched
        where = self._judged(batch)[0], self._bins, *nodes
        column_bytes = N_BINS * batch.cell[0] * (2 * batch.cell[1] - 1) * 4
        most = min(self._shared_bytes // column_bytes, 2 * batch.n_columns - 1, LANES)
        if most == 0 or batch.n_bins > N_BINS:
            grid = self._tiled(batch.tiles, batch.n_columns)
            launch("build_large_histograms", *grid, self._X, *where, batch.n_bins, out)
            return out
        group = 1 << (most.bit_length() - 1)
        n_groups = -(-(batch.first_column % group + batch.n_columns) // group)
        grid = (_count(batch.tiles), n_groups), self._threads_up_to(_MOST_THREADS)
        columns, size = (batch.n_columns, group), group * column_bytes
        launch("build_histograms", *grid, *where, *columns, out, shared_bytes=size)
        return out

    def subsets(self, batch: Batch, histograms: Array, columns: Array) -> tuple[Array, Array]:
        gains = cupy.empty((batch.n_nodes, len(columns)))
        sides = cupy.full((*gains.shape, batch.n_bins), UNDECIDED, np.int8)
        words = (batch.n_bins + 2) * (2 + batch.n_sums) + 2 * batch.n_bins + -(-batch.n_bins // 8)
        scratch = cupy.empty(gains.size * words, np.int64), words
        listed = histograms, batch.n_columns, batch.n_bins, columns, len(columns)
        where = *self._judged(batch), *listed, batch.first_column, len(self._n_levels)
        threads = THREADS if batch.n_bins > N_BINS else LANES
        launch(
            "search_histograms", gains.size, threads, *where, *scratch, batch.floors, gains, sides
        )
        return gains, sides

    def bounds(self, batch: Batch, histograms: Array) -> Bounds:
        n_slots = batch.n_nodes * batch.n_columns * N_BINS
        through = cupy.empty((n_slots, 2 + batch.n_sums), np.int64)
        highest, inside = cupy.empty(n_slots), cupy.empty(n_slots, np.int32)
        columns = histograms, *self._columns(batch), batch.searched, self._n_levels, self._single
        before = cupy.empty((n_slots // N_BINS, through.shape[1]), np.int64)
        outputs = batch.placement, batch.floors, before, through, highest, inside
        launch("bound_bins", n_slots // N_BINS, N_BINS, *self._directed(batch), *columns, *outputs)
        return Bounds(before, through, highest, inside)

    def refine(self, batch: Batch, bounds: Bounds, bar: Array) -> bool:
        """The kernels decide where it pays, so that the host need not wait to know."""
        least, bin_bytes = self.tuning.refined_rows, 8 * _PARTS * batch.cell[0] * batch.cell[1]
        room = min(self.tuning.histogram_bytes, _MOST_REFINED_BYTES) // bin_bytes
        capacity = min(room, bar.size * min(N_BINS, batch.most_rows // least))
        if capacity == 0 or batch.most_rows < least * N_BINS // 4:
            return False
        totals, found = self._list(bounds, bar, least, capacity)
        histograms = cupy.zeros((capacity, _PARTS, *batch.cell), np.int64)
        given = *self._visiting(batch, found), totals, self._part_scales
        launch("fill_parts", *self._tiled(batch.tiles), *given, histograms)
        blocks = min(capacity, 16 * self._multiprocessors)
        running = cupy.empty((blocks, _PARTS, 2 + batch.n_sums), np.int64)
        parts = totals, capacity, found.slots, histograms, bounds.before, bounds.through, running
        nodes = *self._directed(batch), *self._columns(batch)
        launch("bound_parts", blocks, _PARTS, *nodes, *parts, batch.floors, bounds.highest)
        return True

    def survivors(self, bounds: Bounds, bar: Array) -> Survivors:
        totals, found = self._list(bounds, bar, 0, len(bounds.highest))
        n, n_cells = totals[:2].get().tolist()
        listed = found.slots[:n], found.starts[:n], found.counts[:n]
        return Survivors(*listed, n_cells, found.by_slot, found.live, found.bar)

    def _list(
        self, bounds: Bounds, bar: Array, least_inside: int, capacity: int
    ) -> tuple[Array, Survivors]:
        """The totals of `list_survivors`, and survivors whose number the host does not know."""
        bar, totals = cupy.ascontiguousarray(bar), cupy.zeros(2 + len(bar), np.int64)
        listed = [cupy.empty(capacity, kind) for kind in (np.int64, np.int64, np.int32)]
        by_slot, live = cupy.empty(len(bounds.highest), np.int32), cupy.empty(bar.size, bool)
        given = bounds.highest, bounds.inside, bar, bar.shape[1], least_inside, capacity
        launch("list_survivors", bar.size, N_BINS, *given, totals, *listed, by_slot, live)
        return totals, Survivors(listed[0], listed[1], listed[2], -1, by_slot, live, bar)

    def _visiting(self, batch: Batch, survivors: Survivors) -> tuple[Array, ...]:
        """The first arguments of the kernels that visit the survivors' cells."""
        columns = batch.first_column, batch.n_columns
        listed = struct("Listed", survivors.live, survivors.by_slot, *columns)
        return self._X, self._judged(batch)[0], self._bins, batch.tiles, batch.facts, listed

    def gather(self, batch: Batch, survivors: Survivors) -> tuple[Array, ...]:
        cells = [cupy.empty(survivors.n_cells, kind) for kind in (np.float64, np.int32, np.int64)]
        if survivors.n_cells:
            spacing = 32 if len(survivors.slots) < _FEW_SURVIVORS else 1
            filled = cupy.zeros((len(survivors.slots), spacing), np.int32)
            given = *self._visiting(batch, survivors), survivors.starts, filled, spacing
            launch("gather_cells", *self._tiled(batch.tiles), *given, *cells)
        return tuple(cells)

    def scan(
        self, batch: Batch, bounds: Bounds, survivors: Survivors, cells: tuple[Array, ...]
    ) -> np.ndarray:
        values, members, keys = cells
        order = None
        if len(values) and self._sample.X.dtype == np.float32:
            order = cupy.argsort(keys)
        elif len(values):
            order = cupy.argsort(values)
            order = order[cupy.argsort(keys[order].view(np.int32)[1::2])]  # CuPy's sort is stable
        n = len(survivors.slots)
        carried, cuts = cupy.empty((n, 2 + batch.n_sums), np.int64), cupy.empty((n, 5))
        nodes = *self._directed(batch), *self._columns(batch), bounds.before, bounds.through
        bins = survivors.slots, survivors.starts, survivors.counts, order, values, members
        threads = LANES if survivors.n_cells < 64 * n else THREADS
        launch("scan_survivors", n, threads, *nodes, *bins, carried, batch.floors, cuts)

        leaders, bar = cupy.zeros((1 + n, 5)), cupy.ascontiguousarray(survivors.bar)
        given = cuts, n, *self._columns(batch), batch.floors, bar
        launch("keep_leaders", -(-n // THREADS), THREADS, *given, leaders)
        kept = leaders[: 1 + bar.size].get()  # only ties give a column more than one
        end = 1 + kept.view(np.int64).item(0)
        return kept[1:end] if end <= len(kept) else leaders[1:end].get()

    def neighbours(self, tiles: Array, cuts: Array, per_node: int, decided: bool) -> Array:
        out, table = cupy.empty((_count(tiles), per_node, 2)), (self._X, self.rows, self._bins)
        launch("find_neighbours", *self._tiled(tiles, per_node), *table, tiles, cuts, decided, out)
        return out

    def mark_sides(self, tiles: Array, nodes: Array, cuts: Array, levels: Array) -> Array:
        out = cupy.empty((_count(tiles), 3))
        table = self._X, self._by_side, self._bins, self._n_levels
        launch("mark_sides", *self._tiled(tiles), *table, tiles, nodes, cuts, levels, out)
        return out

    def side_weights(self, tiles: Array, facts: Array) -> Array:
        out = cupy.empty((_count(tiles), 2), np.int64)
        launch("weigh_sides", *self._tiled(tiles), self._by_side, tiles, facts, out)
        return out

    def partition(
        self, tiles: Array, facts: Array, nodes: Array, rules: Array, levels: Array, shift: int
    ) -> Array:
        placed = cupy.zeros((2, _count(facts, FACTS)), np.int32)
        splits = tiles, facts, nodes, rules, levels, shift, placed.shape[1]
        launch("partition_rows", *self._tiled(tiles), self._X, self.rows, *splits, placed)
        return placed[0]

    def finish(self, subtrees: np.ndarray, is_last: bool) -> list[GrownSubtrees]:
        views, spare = (self._X, self.rows), self.tuning.histogram_bytes
        part = subtree_kernel.finish(self._sample, self._job, views, subtrees, spare)
        return [part if is_last else part.to_host()]


def _count(uploaded: Array, record: np.dtype = TILE) -> int:
    return len(uploaded) // record.itemsize
