"""The staged algorithm's inner loops, run on threads."""

import threading
from dataclasses import replace
from functools import cache
from types import ModuleType
from typing import Any

import numpy as np

from gpucart.engine.arithmetic import AGREEMENT
from gpucart.engine.base import Job
from gpucart.engine.cpu import binning, refine, sides
from gpucart.engine.cpu.bounds import bound_bins
from gpucart.engine.cpu.common import BinnedTable, Rows, Search, Splits
from gpucart.engine.cpu.facts import tile_extremes, tile_largest, tile_scatter, tile_sums
from gpucart.engine.cpu.finisher import Finisher
from gpucart.engine.cpu.gather import Cells, gather_cells
from gpucart.engine.cpu.histograms import SPARE_BINS, build_histograms
from gpucart.engine.cpu.machine import BYTE_LANES
from gpucart.engine.cpu.partition import partition_rows
from gpucart.engine.cpu.ranking import NONE_RANKED, Ranked, rank_table
from gpucart.engine.cpu.scan import scan_survivors
from gpucart.engine.cpu.subsets import search_histograms
from gpucart.engine.cpu.threads import KernelThreads
from gpucart.engine.staged.assembly import HostPart
from gpucart.engine.staged.binning import Edges, choose_edges
from gpucart.engine.staged.facts import sum_in_passes
from gpucart.engine.staged.stages import (
    N_BINS,
    Batch,
    Bounds,
    GrownSubtrees,
    Moments,
    Positions,
    Survivors,
    Tuning,
    fill_positions,
    make_positions,
)
from gpucart.engine.timing import timed
from gpucart.table.sample import Sample
from gpucart.tree.records import Grown

_MOSTLY_RANKED = 0.75  # of the columns
_SORTS_BEFORE_RANKING = 3  # of the whole table; then more are likely. A forest ranks at once.
_LIGHT_ROWS = 1 << 18


class CpuStages:
    xp: ModuleType = np

    def __init__(
        self, sample: Sample, threads: KernelThreads, tuning: Tuning, edges: Edges | None = None
    ) -> None:
        self.tuning, self._given_tuning, self.threads = tuning, tuning, threads
        self._sample, self._run, self._X = sample, threads.run, threads.pin(sample.X)
        self._positions = make_positions(np, 0, False)  # kept from one load to the next
        self._saving_forgone = 0.0
        self._ranked: Ranked | None = None
        self._rows_before_ranking = _SORTS_BEFORE_RANKING * len(sample.X)
        self._finishers: dict[int, Finisher] = {}  # by thread
        self._expects_more = False
        if edges or len(sample.X) > tuning.subtree_rows:
            with timed("binning"):
                upper, single = edges or choose_edges(sample.X, sample.n_levels)
                self._only_value = np.where(single, upper, np.nan)
                padded = np.empty(sample.X.size + BYTE_LANES, np.uint8)  # for whole vectors
                X, bins = self._X, padded[: sample.X.size].reshape(sample.X.shape)
                binning.assign_bins(X, upper, bins, threads)
                self._table = BinnedTable(X, bins, single, sample.n_levels)
                self.finer_bins = cache(  # made on first use, and shared by copies of the stages
                    lambda: refine.FinerBins(bins, binning.assign_parts(X, upper, bins, threads))
                )

    def upload(self, array: np.ndarray) -> np.ndarray:
        return array

    def fetch(self, *arrays: np.ndarray | None) -> list[Any]:
        return list(arrays)

    def wait(self) -> None:
        pass

    def load(self, jobs: list[Job]) -> "CpuStages":
        n, weighted = sum(job.count_rows(self._sample) for job in jobs), jobs[0].weight is not None
        if len(self._positions.weight if weighted else self._positions.row) < 2 * n:
            self._positions = make_positions(np, n, weighted)
        self.resume(jobs[0], self._positions)
        self.tuning, self._expects_more = self._tuning_for(jobs[0]), len(jobs) > 1
        fill_positions(self._sample, jobs, self.upload, self._positions, self.threads)
        return self

    def _tuning_for(self, job: Job) -> Tuning:
        """A tally of the drawn columns beats a histogram, if few other columns must be sorted."""
        tuning = self._given_tuning
        if not job.recipe.max_features:
            return tuning
        self._ranked = self._ranked or rank_table(self._sample.X, self.threads)
        if len(self._ranked.columns) < _MOSTLY_RANKED * self._sample.X.shape[1]:
            return tuning
        return replace(tuning, subtree_rows=max(tuning.subtree_rows, tuning.drawn_subtree_rows))

    def resume(self, job: Job, positions: Positions) -> None:
        sample, self._job = self._sample, job
        self._rows = Rows(*positions, job.weight is not None, False, sample.n_classes)
        own = np.empty(0) if sample.w is None else sample.w
        self._by_side = Rows(*positions._replace(weight=own), len(own) > 0, True, 2)

    def unload(self) -> None:
        if not self._expects_more:  # fresh memory costs a group of small trees a tenth of its time
            self._finishers.clear()

    def search_for(self, batch: Batch) -> Search:
        rows = self._by_side if batch.recipe.criterion == AGREEMENT else self._rows
        searched = batch.searched
        if searched is None:
            searched = np.ones((batch.n_nodes, batch.n_columns), bool)
        directions = np.empty(searched.shape, np.int8)
        directions[:] = self._job.directions[batch.first_column :][: batch.n_columns]
        return Search(
            rows=rows,
            recipe=batch.recipe,
            units=self._job.class_unit,
            directions=directions.ravel(),
            tiles=batch.tiles,
            facts=batch.facts,
            floors=batch.floors,
            searched=searched,
            first_column=batch.first_column,
            placement=batch.placement,
        )

    def moments(self, facts: np.ndarray) -> Moments:
        return sum_in_passes(self, self._job, self._sample.n_classes, facts)

    def extremes(self, tiles: np.ndarray) -> np.ndarray:
        out = np.empty((len(tiles), 4))
        self._run(_light_shares(tiles), tile_extremes, self._rows, tiles, out)
        return out

    def largest(self, tiles: np.ndarray, facts: np.ndarray, power: int) -> np.ndarray:
        out = np.empty(len(tiles))
        self._run(_light_shares(tiles), tile_largest, self._rows, tiles, facts, power, out)
        return out

    def sums(self, tiles: np.ndarray, facts: np.ndarray, power: int) -> np.ndarray:
        out = np.empty((len(tiles), 1 + max(1, self._rows.n_classes)), np.int64)
        self._run(_light_shares(tiles), tile_sums, self._rows, tiles, facts, power, out)
        return out

    def scatter(self, tiles: np.ndarray, facts: np.ndarray) -> np.ndarray:
        out = np.empty(len(tiles), np.int64)
        self._run(_light_shares(tiles), tile_scatter, self._rows, tiles, facts, out)
        return out

    def histograms(self, batch: Batch) -> np.ndarray:
        shape = batch.n_nodes, batch.n_columns, batch.n_bins + SPARE_BINS
        out = np.zeros((*shape, *batch.cell), np.int64)
        self._run(len(batch.tiles), build_histograms, self._table, self.search_for(batch), out)
        return out

    def subsets(
        self, batch: Batch, histograms: np.ndarray, columns: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        gains = np.empty((batch.n_nodes, len(columns)))
        by_level = np.empty((*gains.shape, batch.n_bins), np.int8)
        search = self.search_for(batch)
        self._run(gains.size, search_histograms, search, histograms, columns, gains, by_level)
        return gains, by_level

    def bounds(self, batch: Batch, histograms: np.ndarray) -> Bounds:
        n_tasks = batch.n_nodes * batch.n_columns
        through = np.empty((n_tasks * N_BINS, 2 + batch.n_sums), np.int64)
        before = np.zeros((n_tasks, through.shape[1]), np.int64)
        out = Bounds(before, through, np.empty(len(through)), np.empty(len(through), np.int32))
        self._run(n_tasks, bound_bins, self._table, self.search_for(batch), histograms, out)
        return out

    def refine(self, batch: Batch, bounds: Bounds, bar: np.ndarray) -> bool:
        tasks, saving = refine.plan_refinement(batch, bounds, bar, self.threads.count)
        self._saving_forgone += saving
        if len(tasks) == 0 or self._saving_forgone < refine.PARTS_COST * self._sample.X.size:
            return False
        table, search, bar = self.finer_bins(), self.search_for(batch), np.ascontiguousarray(bar)
        self._run(len(tasks), refine.refine_bounds, table, search, batch.cell, tasks, bar, bounds)
        return True

    def survivors(self, bounds: Bounds, bar: np.ndarray) -> Survivors:
        slots = np.flatnonzero(bounds.highest.reshape(*bar.shape, N_BINS) >= bar[:, :, None])
        counts = bounds.inside[slots]
        return Survivors.of(slots, counts, int(counts.sum(dtype=np.int64)), bar)

    def gather(self, batch: Batch, survivors: Survivors) -> tuple[np.ndarray, ...]:
        cells = Cells(np.empty(survivors.n_cells, np.int64), np.empty(survivors.n_cells, np.uint32))
        search, cursors = self.search_for(batch), survivors.starts.copy()
        self._run(len(batch.tiles), gather_cells, self._table, search, survivors, cursors, cells)
        return cells

    def scan(
        self, batch: Batch, bounds: Bounds, survivors: Survivors, cells: tuple[np.ndarray, ...]
    ) -> np.ndarray:
        search = self.search_for(batch)
        cuts = scan_survivors(self.threads, search, self._only_value, bounds, survivors, cells)
        floors = batch.floors[:, batch.first_column :][:, : batch.n_columns]
        least = np.maximum(floors, survivors.bar).ravel()
        return cuts[cuts[:, 0] >= least[survivors.slots // N_BINS]]

    def neighbours(
        self, tiles: np.ndarray, cuts: np.ndarray, per_node: int, decided: bool
    ) -> np.ndarray:
        out, table = np.empty((len(tiles), per_node, 2)), self._table
        self._run(
            out.size // 2, sides.find_neighbours, table, self._rows, tiles, cuts, decided, out
        )
        return out

    def mark_sides(
        self, tiles: np.ndarray, nodes: np.ndarray, cuts: np.ndarray, levels: np.ndarray
    ) -> np.ndarray:
        out, rows = np.empty((len(tiles), 3)), self._by_side
        self._run(len(tiles), sides.mark_sides, self._table, rows, tiles, nodes, cuts, levels, out)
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
        placed, splits = np.zeros((len(facts), 2), np.int64), Splits(nodes, rules, levels)
        X, rows = self._X, self._rows
        self._run(len(tiles), partition_rows, X, rows, tiles, facts, splits, shift, placed)
        return placed[:, 0]

    def finish(self, subtrees: np.ndarray, is_last: bool) -> list[GrownSubtrees]:
        most_rows = min(self.tuning.subtree_rows, len(self._sample.X))
        self._rows_before_ranking -= int(subtrees["n"].sum())
        if self._rows_before_ranking <= 0 and self._ranked is None:
            self._ranked = rank_table(self._sample.X, self.threads)

        def grow(subtree: np.void) -> Grown:
            finisher = self._finishers.get(thread := threading.get_ident())
            if finisher is None or not finisher.serves(self._job):
                finisher = Finisher(self._sample, self._job, self._rows, most_rows)
                self._finishers[thread] = finisher
            return finisher.grow(subtree, self._rows, self._by_side, self._ranked or NONE_RANKED)

        largest_first = np.argsort(-subtrees["n"])
        finished = self.threads.each(grow, list(subtrees[largest_first]))
        return [HostPart.of(finished[index]) for index in np.argsort(largest_first).tolist()]


def _light_shares(tiles: np.ndarray) -> int:
    """The threads that a pass over the targets alone can repay for waking them."""
    return min(len(tiles), int((tiles["end"] - tiles["begin"]).sum()) // _LIGHT_ROWS)
