"""The staged algorithm's inner loops, run on threads."""

import itertools
from types import ModuleType

import numpy as np

from gpucart.engine.arithmetic import AGREEMENT
from gpucart.engine.base import Job, Recipe
from gpucart.engine.cpu import binning, refine, sides
from gpucart.engine.cpu.bounds import bound_bins
from gpucart.engine.cpu.common import Rows
from gpucart.engine.cpu.facts import tile_extremes, tile_largest, tile_sums
from gpucart.engine.cpu.finisher import Finisher
from gpucart.engine.cpu.gather import gather_cells
from gpucart.engine.cpu.histograms import SPARE_BINS, build_histograms
from gpucart.engine.cpu.machine import BYTE_LANES
from gpucart.engine.cpu.partition import partition_rows
from gpucart.engine.cpu.scan import scan_survivors
from gpucart.engine.cpu.subsets import search_histograms
from gpucart.engine.cpu.threads import Threads
from gpucart.engine.grown import Grown, join
from gpucart.engine.staged.binning import choose_edges
from gpucart.engine.staged.stages import N_BINS, Batch, Bounds, Survivors, Tuning
from gpucart.engine.timing import timed
from gpucart.table.sample import Sample


class CpuStages:
    xp: ModuleType = np

    def __init__(self, sample: Sample, threads: Threads, tuning: Tuning) -> None:
        self.tuning = tuning
        self._sample, self._run, self._X = sample, threads.run, threads.pin(sample.X)
        self._n_threads, n = threads.count, 2 * len(sample.X)
        own = np.empty(0) if sample.w is None else sample.w
        positions = np.empty(n, np.int32), np.empty(n), own, np.empty(n, np.int8)
        self._by_side = Rows(*positions, weighted=sample.w is not None, by_side=True, n_classes=2)
        self._weight = np.empty(0)
        if len(sample.X) > tuning.subtree_rows:
            with timed("binning"):
                upper, self._single = choose_edges(sample.X, sample.n_levels)
                self._only_value = np.where(self._single, upper, np.nan)
                padded = np.empty(
                    sample.X.size + BYTE_LANES, np.uint8
                )  # for reads of whole vectors
                self._bins = padded[: sample.X.size].reshape(sample.X.shape)
                coarse, self._part_scales = upper[:, 15::16].copy(), refine.part_scales(upper)
                n_blocks = -(-len(sample.X) // binning.BLOCK_ROWS)
                self._run(n_blocks, binning.assign_bins, self._X, coarse, upper, self._bins)

    def upload(self, array: np.ndarray) -> np.ndarray:
        return array

    def wait(self) -> None:
        pass

    def load(self, job: Job) -> None:
        weighted = job.weight is not None
        if weighted and not len(self._weight):
            self._weight = np.empty(len(self._by_side.row))
        self._job = job
        self._rows = rows = self._by_side._replace(
            weight=self._weight, weighted=weighted, by_side=False, n_classes=self._sample.n_classes
        )
        numbers = self._sample.all_if_none(job.rows)
        chosen = slice(None) if job.rows is None else job.rows
        rows.row[: len(numbers)], rows.target[: len(numbers)] = numbers, job.target[chosen]
        if job.weight is not None:
            rows.weight[: len(numbers)] = job.weight[chosen]

    def _judged(self, batch: Batch) -> tuple[Rows, Recipe, np.ndarray, np.ndarray]:
        rows = self._by_side if batch.recipe.criterion == AGREEMENT else self._rows
        return rows, batch.recipe, self._job.class_unit, batch.facts

    def extremes(self, tiles: np.ndarray) -> np.ndarray:
        out = np.empty((len(tiles), 4))
        self._run(len(tiles), tile_extremes, self._rows, tiles, out)
        return out

    def largest(self, tiles: np.ndarray, facts: np.ndarray, power: int) -> np.ndarray:
        out = np.empty(len(tiles))
        self._run(len(tiles), tile_largest, self._rows, tiles, facts, power, out)
        return out

    def sums(self, tiles: np.ndarray, facts: np.ndarray, power: int) -> np.ndarray:
        out = np.empty((len(tiles), 1 + max(1, self._rows.n_classes)), np.int64)
        self._run(len(tiles), tile_sums, self._rows, tiles, facts, power, out)
        return out

    def histograms(self, batch: Batch) -> np.ndarray:
        shape = batch.n_nodes, batch.n_columns, batch.n_bins + SPARE_BINS
        out = np.zeros((*shape, *batch.cell), np.int64)
        table = self._X, self._judged(batch)[0], self._bins
        where = batch.tiles, batch.facts, batch.first_column
        self._run(len(batch.tiles), build_histograms, *table, *where, out)
        return out

    def subsets(
        self, batch: Batch, histograms: np.ndarray, columns: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        gains = np.empty((batch.n_nodes, len(columns)))
        by_level = np.empty((*gains.shape, batch.n_bins), np.int8)
        where = histograms, columns, batch.first_column, batch.floors
        self._run(gains.size, search_histograms, *self._judged(batch), *where, gains, by_level)
        return gains, by_level

    def bounds(self, batch: Batch, histograms: np.ndarray) -> Bounds:
        n_tasks = batch.n_nodes * batch.n_columns
        through = np.empty((n_tasks * N_BINS, 2 + batch.n_sums), np.int64)
        highest, inside = np.empty(len(through)), np.empty(len(through), np.int32)
        columns = histograms, batch.first_column, self._sample.n_levels, self._single
        outputs = batch.floors, through, highest, inside
        self._run(n_tasks, bound_bins, *self._judged(batch), *columns, *outputs)
        return Bounds(through, highest, inside)

    def refine(self, batch: Batch, bounds: Bounds, bar: np.ndarray) -> bool:
        cell_bytes = 8 * batch.cell[0] * batch.cell[1]
        tasks = refine.plan_refinement(
            batch.facts, bounds.highest, bounds.inside, bar, cell_bytes, self._n_threads
        )
        if len(tasks):
            table = self._X, self._bins, self._part_scales, *self._judged(batch), batch.cell
            where = tasks, batch.first_column, np.ascontiguousarray(bar), batch.floors
            self._run(
                len(tasks), refine.refine_bounds, *table, *where, bounds.through, bounds.highest
            )
        return len(tasks) > 0

    def gather(self, batch: Batch, survivors: Survivors) -> tuple[np.ndarray, ...]:
        cells = np.empty(survivors.n_cells, np.int64), np.empty(survivors.n_cells, np.uint32)
        table = self._X, self._judged(batch)[0], self._bins
        where = batch.tiles, batch.facts, batch.first_column
        live = survivors.live.reshape(batch.n_nodes, batch.n_columns)
        wanted = live, survivors.by_slot, survivors.starts.copy()
        self._run(len(batch.tiles), gather_cells, *table, *where, *wanted, *cells)
        return cells

    def scan(
        self, batch: Batch, bounds: Bounds, survivors: Survivors, cells: tuple[np.ndarray, ...]
    ) -> np.ndarray:
        cuts = np.empty((len(survivors.slots), 4))
        order = np.argsort(-bounds.highest[survivors.slots])  # likely winners raise the floors
        nodes = (
            *self._judged(batch),
            batch.first_column,
            self._only_value,
            bounds.through,
            bounds.highest,
        )
        bins = order, survivors.slots, survivors.starts, survivors.counts
        self._run(len(cuts), scan_survivors, *nodes, *bins, *cells, batch.floors, cuts)
        return cuts

    def neighbours(
        self, tiles: np.ndarray, cuts: np.ndarray, per_node: int, decided: bool
    ) -> np.ndarray:
        out, table = np.empty((len(tiles), per_node, 2)), (self._X, self._rows, self._bins)
        self._run(len(tiles) * per_node, sides.find_neighbours, *table, tiles, cuts, decided, out)
        return out

    def mark_sides(
        self, tiles: np.ndarray, nodes: np.ndarray, cuts: np.ndarray, levels: np.ndarray
    ) -> np.ndarray:
        out = np.empty((len(tiles), 3))
        table = self._X, self._by_side, self._bins, self._single, self._sample.n_levels
        self._run(len(tiles), sides.mark_sides, *table, tiles, nodes, cuts, levels, out)
        return out

    def side_weights(self, tiles: np.ndarray, facts: np.ndarray) -> np.ndarray:
        out = np.empty((len(tiles), 2), np.int64)
        self._run(len(tiles), sides.weigh_sides, self._by_side, tiles, facts, out)
        return out

    def partition(
        self,
        tiles: np.ndarray,
        facts: np.ndarray,
        nodes: np.ndarray,
        rules: np.ndarray,
        levels: np.ndarray,
        shift: int,
    ) -> np.ndarray:
        placed, splits = np.zeros((len(facts), 2), np.int64), (nodes, rules, levels, shift)
        self._run(len(tiles), partition_rows, self._X, self._rows, tiles, facts, *splits, placed)
        return placed[:, 0]

    def finish(self, subtrees: np.ndarray) -> Grown:
        largest_first, tickets = np.argsort(-subtrees["n"]).tolist(), itertools.count()
        finished: dict[int, Grown] = {}

        def work(stop: np.ndarray) -> None:
            views = self._rows, self._by_side
            finisher = Finisher(self._sample, self._job, *views, int(subtrees["n"].max()))
            while not stop[0] and (ticket := next(tickets)) < len(subtrees):
                finished[largest_first[ticket]] = finisher.grow(subtrees[largest_first[ticket]])

        self._run(len(subtrees), work)
        return join([finished[index] for index in range(len(subtrees))])
