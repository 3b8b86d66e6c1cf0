"""The staged algorithm's inner loops, run on threads."""

import itertools
from types import ModuleType

import numpy as np

from gpucart.engine.base import NODE, Grown, Limits
from gpucart.engine.cpu import binning
from gpucart.engine.cpu.bounds import bound_bins
from gpucart.engine.cpu.common import Rows, matrix_of
from gpucart.engine.cpu.facts import tile_extremes, tile_largest, tile_sums
from gpucart.engine.cpu.gather import gather_cells
from gpucart.engine.cpu.histograms import build_histograms
from gpucart.engine.cpu.partition import partition_rows
from gpucart.engine.cpu.presort import presort
from gpucart.engine.cpu.scan import scan_survivors
from gpucart.engine.cpu.subtree_search import make_space
from gpucart.engine.cpu.subtrees import grow_subtree
from gpucart.engine.cpu.threads import Threads
from gpucart.engine.staged.assembly import join
from gpucart.engine.staged.binning import choose_edges
from gpucart.engine.staged.stages import N_BINS, Batch, Bounds, Survivors, Tuning, histogram_shape
from gpucart.engine.timing import timed
from gpucart.table.sample import Sample


class CpuStages:
    xp: ModuleType = np

    def __init__(self, sample: Sample, threads: Threads, tuning: Tuning) -> None:
        self.tuning = tuning
        self._sample = sample
        self._run = threads.run
        self._X = matrix_of(sample.X)
        n_rows, weighted = len(sample.X), sample.w is not None
        self._rows = Rows(
            np.empty(2 * n_rows, np.int32),
            np.empty(2 * n_rows),
            np.empty(2 * n_rows * weighted),
            weighted,
            sample.n_classes,
        )
        if n_rows > tuning.subtree_rows:
            with timed("binning"):
                upper, self._single = choose_edges(sample.X)
                self._bins = np.empty(sample.X.shape, np.uint8)
                n_blocks = -(-n_rows // binning.BLOCK_ROWS)
                self._run(n_blocks, binning.assign_bins, self._X, upper, self._bins)

    def upload(self, array: np.ndarray) -> np.ndarray:
        return array

    def wait(self) -> None:
        pass

    def load(self, rows: np.ndarray | None) -> None:
        sample = self._sample
        n = len(sample.X if rows is None else rows)
        chosen = slice(None) if rows is None else rows
        self._rows.row[:n] = np.arange(n, dtype=np.int32) if rows is None else rows
        self._rows.target[:n] = sample.y[chosen]
        if sample.w is not None:
            self._rows.weight[:n] = sample.w[chosen]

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
        cell = histogram_shape(self._rows.n_classes, self._rows.weighted)
        out = np.zeros((batch.n_nodes, batch.n_columns, N_BINS, *cell), np.int64)
        where = batch.tiles, batch.facts, batch.first_column
        self._run(len(batch.tiles), build_histograms, self._rows, self._bins, *where, out)
        return out

    def bounds(self, batch: Batch, histograms: np.ndarray, floor: np.ndarray) -> Bounds:
        n_tasks = batch.n_nodes * batch.n_columns
        through = np.empty((n_tasks * N_BINS, 2 + batch.totals.shape[1]), np.int64)
        highest, inside = np.empty(len(through)), np.empty(len(through), np.int32)
        nodes = batch.facts, batch.totals, self._single[batch.first_column :], batch.min_leaf
        outputs = floor, through, highest, inside
        self._run(n_tasks, bound_bins, self._rows, histograms, *nodes, *outputs)
        return Bounds(through, highest, inside)

    def gather(self, batch: Batch, survivors: Survivors) -> tuple[np.ndarray, ...]:
        cells = np.empty(survivors.n_cells, np.int64), np.empty(survivors.n_cells, np.uint32)
        table = self._X, self._rows, self._bins
        where = batch.tiles, batch.facts, batch.first_column
        live = survivors.live.reshape(batch.n_nodes, batch.n_columns)
        wanted = live, survivors.by_slot, survivors.starts.copy()
        self._run(len(batch.tiles), gather_cells, *table, *where, *wanted, *cells)
        return cells

    def scan(
        self,
        batch: Batch,
        bounds: Bounds,
        survivors: Survivors,
        cells: tuple[np.ndarray, ...],
        floor: np.ndarray,
    ) -> np.ndarray:
        cuts = np.empty((len(survivors.slots), 3))
        order = np.argsort(-bounds.highest[survivors.slots])  # likely winners raise the floor
        nodes = batch.facts, batch.totals, batch.min_leaf, bounds.through, bounds.highest
        bins = order, survivors.slots, survivors.starts, survivors.counts
        self._run(len(cuts), scan_survivors, self._rows, *nodes, *bins, *cells, floor, cuts)
        return cuts

    def partition(self, tiles: np.ndarray, facts: np.ndarray, splits: np.ndarray) -> np.ndarray:
        placed, out = np.zeros((len(facts), 2), np.int64), np.empty((len(tiles), 3))
        table = self._X, self._rows, self._bins
        self._run(len(tiles), partition_rows, *table, tiles, facts, splits, placed, out)
        return out

    def finish(self, subtrees: np.ndarray, limits: Limits) -> Grown:
        X, rows = self._sample.X, self._rows
        largest_first = np.argsort(-subtrees["n"]).tolist()
        most = int(subtrees["n"].max())
        tickets = itertools.count()
        finished: dict[int, Grown] = {}

        def work(stop: np.ndarray) -> None:
            space = make_space(rows, most, X.shape[1])
            nodes, class_weight = np.empty(2 * most, NODE), np.empty((2 * most, rows.n_classes))
            while not stop[0] and (ticket := next(tickets)) < len(subtrees):
                index = largest_first[ticket]
                begin, n, depth = subtrees[index].tolist()
                if depth < limits.max_depth:
                    presort(X, rows.row[begin : begin + n], space.order[0], space.ranks)
                count = grow_subtree(
                    self._X, rows, begin, n, depth, limits, space, nodes, class_weight
                )
                finished[index] = Grown(nodes[:count].copy(), class_weight[:count].copy())

        self._run(len(subtrees), work)
        return join([finished[index] for index in range(len(subtrees))])
