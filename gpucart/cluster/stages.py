"""The staged algorithm's inner loops, run by all the workers together.

To the growth loop a shared node is one tile. Stages that read rows go to the shards, and their
results are merged. Those that read only histograms are the CPU engine's, run on the client.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from distributed import Future

from gpucart.cluster import shard_stages, traffic
from gpucart.cluster.cells import sort_keys
from gpucart.cluster.narrowing import CellHolders, Narrowing
from gpucart.cluster.refine import first_histograms, lower_bounds
from gpucart.cluster.shard_stages import JobMaker, ShardStages
from gpucart.cluster.subtrees import finish_subtrees
from gpucart.cluster.table import Picked, SpreadTable
from gpucart.cluster.tiles import merge_tiles
from gpucart.engine.base import Job
from gpucart.engine.cpu.binning import PARTS
from gpucart.engine.cpu.histograms import SPARE_BINS
from gpucart.engine.cpu.refine import plan_refinement
from gpucart.engine.cpu.stages import CpuStages
from gpucart.engine.cpu.threads import KernelThreads
from gpucart.engine.staged.assembly import HostPart
from gpucart.engine.staged.binning import Edges
from gpucart.engine.staged.search import rank_within
from gpucart.engine.staged.stages import (
    N_BINS,
    Batch,
    Bounds,
    GrownSubtrees,
    Survivors,
    Tuning,
    batches,
)
from gpucart.table.predictors import MAX_ROWS

_HISTOGRAM_BYTES = 32 << 20


class ClusterStages(CpuStages):
    """For one tree, whose job `make_job` makes of any shard's rows."""

    def __init__(
        self,
        table: SpreadTable,
        threads: KernelThreads,
        edges: Edges,
        rows: Picked,
        make_job: JobMaker,
    ) -> None:
        budget = table.budget
        sizes = _HISTOGRAM_BYTES, budget.gather_cells, budget.wave_rows
        tuning = Tuning(budget.subtree_rows, MAX_ROWS, *sizes, forest_rows=0)
        super().__init__(table.outline, threads, tuning, edges)
        self._spread, self._edges, self._picked, self._make_job = table, edges, rows, make_job
        self._depth, self._can_refine = 0, True
        # By a node's first position: its first position and its rows in each shard.
        self._ranges = {0: np.stack([np.zeros_like(rows.counts), rows.counts])}
        self._counts: dict[int, np.ndarray] = {}  # by shard: its rows in the batch's slots

    def load(self, jobs: list[Job]) -> "ClusterStages":
        table, job = self._spread, replace(jobs[0], rows=None)
        self._outline_job = job
        super().load([job])
        common = self._edges, job, self._make_job
        self._states = table.submit_all(
            shard_stages.load, table.workers, self._picked.picks, common=common
        )
        return self

    def unload(self) -> None:
        self._states.clear()
        traffic.begin("testing")

    def _ranges_of(self, nodes: np.ndarray) -> np.ndarray:
        """First positions and rows, each of shape (shards, nodes)."""
        return np.stack([self._ranges[begin] for begin in nodes["begin"].tolist()], axis=-1)

    def _submit(self, shard: int, ranges: np.ndarray, method: Any, *args: Any) -> Future:
        own = self._states[shard], *ranges[:, shard]
        return self._spread.submit(shard, shard_stages.call, *own, method, *args)

    def _submit_all(self, nodes: np.ndarray, method: Any, *args: Any) -> dict[int, Future]:
        ranges = self._ranges_of(nodes)
        return {shard: self._submit(shard, ranges, method, *args) for shard in _with_rows(ranges)}

    def _gather(self, futures: dict[int, Future], kind: str = "other") -> list[Any]:
        return self._spread.pool.gather(list(futures.values()), kind)

    def _advance(self, states: dict[int, Future]) -> list[np.ndarray]:
        answers = {}
        for shard, state in states.items():
            self._states[shard], address = state, self._spread.workers[shard].address
            answers[shard] = self._spread.pool.submit(address, shard_stages.answer_of, state)
        return self._gather(answers)

    def _by_node(self, stage: str, tiles: np.ndarray, *args: Any) -> np.ndarray:
        return _merged(
            stage, self._gather(self._submit_all(tiles, ShardStages.by_node, stage, *args))
        )

    def extremes(self, tiles: np.ndarray) -> np.ndarray:
        traffic.begin(f"depth {self._depth}")
        traffic.add("nodes", len(tiles))
        self._depth += 1
        return self._by_node("extremes", tiles)

    def largest(self, tiles: np.ndarray, facts: np.ndarray, power: int) -> np.ndarray:
        return self._by_node("largest", tiles, facts, power)

    def sums(self, tiles: np.ndarray, facts: np.ndarray, power: int) -> np.ndarray:
        return self._by_node("sums", tiles, facts, power)

    def scatter(self, tiles: np.ndarray, facts: np.ndarray) -> np.ndarray:
        return self._by_node("scatter", tiles, facts)

    def neighbours(
        self, tiles: np.ndarray, cuts: np.ndarray, per_node: int, decided: bool
    ) -> np.ndarray:
        return self._by_node("neighbours", tiles, cuts, per_node, decided)

    def side_weights(self, tiles: np.ndarray, facts: np.ndarray) -> np.ndarray:
        return self._by_node("side_weights", tiles, facts)

    def histograms(self, batch: Batch) -> np.ndarray:
        futures = self._submit_all(batch.tiles, ShardStages.histograms, _to_send(batch))
        shape = batch.n_nodes, batch.n_columns, batch.n_bins + SPARE_BINS, *batch.cell
        total, self._counts = np.zeros(shape, np.int64), {}
        for shard, padded in zip(futures, self._gather(futures, "histograms"), strict=True):
            own = padded[:, :, : batch.n_bins]
            total[:, :, : batch.n_bins] += own
            self._counts[shard] = np.einsum("ncbk->ncb", own[..., 0]).astype(np.int32).ravel()
        return total

    def refine(self, batch: Batch, bounds: Bounds, bar: np.ndarray) -> bool:
        """The CPU engine's one round, which gathers nothing. `scan` goes on from there."""
        cell_bytes, n_threads = 8 * batch.cell[0] * batch.cell[1], self._spread.workers[0].n_threads
        tasks, _ = plan_refinement(batch, bounds, bar, n_threads)
        search, bar = self.search_for(batch), np.ascontiguousarray(bar)
        sizes = np.diff(first_histograms(tasks)) * N_BINS * PARTS * cell_bytes
        for run in batches(sizes, _HISTOGRAM_BYTES) if self._can_refine else ():
            request = ShardStages.finer_histograms, _to_send(batch), tasks[run]
            found = self._gather(self._submit_all(batch.tiles, *request), "finer histograms")
            self._can_refine = all(histograms is not None for histograms in found)
            if not self._can_refine:
                break
            own, first = tasks[run], first_histograms(tasks[run])
            self.threads.run(len(own), lower_bounds, search, own, first, sum(found), bar, bounds)
        return len(tasks) > 0

    def gather(self, batch: Batch, survivors: Survivors) -> tuple[Any, ...]:
        """The slots that have cells worth trying, and by shard, the future of its cells."""
        slots, ranges = survivors.slots[survivors.counts > 0], self._ranges_of(batch.tiles)
        return slots, {
            shard: self._submit(shard, ranges, ShardStages.gather, _to_send(batch), slots, own)
            for shard, counts in self._counts.items()
            if (own := counts[slots]).any()
        }

    def scan(
        self, batch: Batch, bounds: Bounds, survivors: Survivors, cells: tuple[Any, ...]
    ) -> np.ndarray:
        (slots, futures), table = cells, self._spread

        def ask(kind: str, method: Any, *args: Any) -> list[Any]:
            answers = {}
            for shard, future in futures.items():
                worker = table.workers[shard]
                answers[shard] = table.pool.submit(
                    worker.address, method, future, worker.n_threads, *args
                )
            return self._gather(answers, kind)

        column, bins = batch.first_column + slots // N_BINS % batch.n_columns, slots % N_BINS
        upper = self._edges.upper
        low = np.where(bins > 0, upper[column, bins - 1], -np.inf)
        keys = sort_keys(low), sort_keys(upper[column, bins])
        holders = CellHolders(len(futures), table.budget.few_cells, ask)
        search, bar = self.search_for(batch), survivors.bar
        inside = Narrowing(self.threads, holders, search, batch, bounds, bar, slots, keys).cuts()

        bare = survivors._replace(starts=0 * survivors.starts, counts=0 * survivors.counts)
        at_ends = super().scan(batch, bounds, bare, (np.empty(0, np.int64), np.empty(0, np.uint32)))
        cuts = np.concatenate([inside, at_ends])
        cuts = cuts[np.lexsort((cuts[:, 2], -cuts[:, 0], cuts[:, 4]))]  # the lowest among equals
        return cuts[rank_within(cuts[:, 4]) == 0]

    def mark_sides(
        self, tiles: np.ndarray, nodes: np.ndarray, cuts: np.ndarray, levels: np.ndarray
    ) -> np.ndarray:
        states = self._submit_all(tiles, ShardStages.mark_sides, nodes, cuts, levels)
        return _merged("mark_sides", self._advance(states))

    def partition(
        self,
        tiles: np.ndarray,
        facts: np.ndarray,
        nodes: np.ndarray,
        rules: np.ndarray,
        levels: np.ndarray,
        shift: int,
    ) -> np.ndarray:
        ranges, shifts = self._ranges_of(tiles), np.sign(shift) * self._picked.counts
        split = ShardStages.partition, facts, nodes, rules, levels
        states = {s: self._submit(s, ranges, *split, int(shifts[s])) for s in _with_rows(ranges)}
        begin, n, n_left = ranges[0] + shifts[:, None], ranges[1], np.zeros_like(ranges[1])
        n_left[list(states)] = self._advance(states)
        children = np.stack([begin, n_left]), np.stack([begin + n_left, n - n_left])
        for node, first in enumerate(facts["begin"].tolist()):
            del self._ranges[first]
            self._ranges[first + shift] = children[0][..., node]
            self._ranges[first + shift + int(n_left[:, node].sum())] = children[1][..., node]
        return n_left.sum(axis=0)

    def finish(self, subtrees: np.ndarray, is_last: bool) -> list[GrownSubtrees]:
        def export(shard: int, ranges: np.ndarray) -> Future:
            return self._submit(shard, ranges, ShardStages.export)

        traffic.begin("subtrees")
        grown = finish_subtrees(
            self._spread, self._outline_job, subtrees, self._ranges_of(subtrees), export
        )
        return list(map(HostPart.of, grown))


def _with_rows(ranges: np.ndarray) -> list[int]:
    return np.flatnonzero(ranges[1].any(axis=1)).tolist()


def _merged(stage: str, by_shard: list[np.ndarray]) -> np.ndarray:
    n_nodes = len(by_shard[0])
    node = np.tile(np.arange(n_nodes), len(by_shard))
    return merge_tiles(stage, np.concatenate(by_shard), node, n_nodes)


def _to_send(batch: Batch) -> Batch:
    return replace(batch, tiles=None, floors=np.empty((0, 0)))
