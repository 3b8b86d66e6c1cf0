"""On a worker: its engine's stages, run on its own rows of the nodes that all workers share."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpucart.cluster.cells import as_rows, sort_keys
from gpucart.cluster.refine import finer_histograms
from gpucart.cluster.shard import Pick, Shard
from gpucart.cluster.spans import HeldCells
from gpucart.cluster.tiles import merge_tiles
from gpucart.cluster.workers import Worker
from gpucart.engine.arithmetic import AGREEMENT
from gpucart.engine.base import Job
from gpucart.engine.cpu.stages import CpuStages
from gpucart.engine.staged.binning import Edges
from gpucart.engine.staged.stages import (
    FACTS,
    N_BINS,
    Batch,
    Positions,
    Stages,
    Survivors,
    fill_positions,
    make_positions,
    make_tiles,
)
from gpucart.table.arrays import to_host
from gpucart.table.sample import Sample

JobMaker = Callable[[Sample, np.ndarray | None], Job]


@dataclass
class ShardState:
    """A shard's state while one tree grows.

    A stage that changes the positions does so in place, but returns a new state. That makes a
    chain of tasks which Dask can replay, and running a link twice does no harm.
    """

    worker: Worker
    edges: Edges
    job: Job  # of the table's outline
    positions: Positions
    answer: np.ndarray | None = None  # of the stage that made it

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"positions": Positions._make(map(to_host, self.positions))}

    def __sizeof__(self) -> int:
        return sum(array.nbytes for array in self.positions)


def load(
    shard: Shard, worker: Worker, pick: Pick, edges: Edges, job: Job, make: JobMaker
) -> ShardState:
    engine, sample = shard.placed(worker)
    with engine.on_this_thread():
        stages, own = _stages_of(shard, worker, edges), make(sample, pick.rows())
        positions = make_positions(stages.xp, own.count_rows(sample), job.weight is not None)
        if len(positions.row):
            fill_positions(sample, [own], stages.upload, positions)
    return ShardState(worker, edges, job, positions)


def call(
    shard: Shard, state: ShardState, begin: np.ndarray, n: np.ndarray, method: Any, *args: Any
) -> Any:
    """A method of `ShardStages`, for nodes that have these ranges of the shard's positions."""
    engine, _ = shard.placed(state.worker)
    with engine.on_this_thread():
        return method(ShardStages(shard, state, begin, n), *args)


def answer_of(state: ShardState) -> np.ndarray | None:
    return state.answer


def _stages_of(shard: Shard, worker: Worker, edges: Edges) -> Stages:
    """The bins are made once. Each task has a copy of the rest, to point at its own positions."""
    engine, sample = shard.placed(worker)
    return copy.copy(shard.prepared("stages", lambda: engine.stages(sample, edges)))


class ShardStages:
    def __init__(self, shard: Shard, state: ShardState, begin: np.ndarray, n: np.ndarray) -> None:
        self._sample, self._state = shard.sample, state
        stages = self._stages = _stages_of(shard, state.worker, state.edges)
        engine, _ = shard.placed(state.worker)
        if stages.xp is np or isinstance(state.positions.row, np.ndarray):  # it may have moved
            state.positions = Positions._make(map(engine.place, state.positions))
        stages.resume(state.job, state.positions)
        self._ranges = np.zeros(len(n), FACTS)
        self._ranges["begin"], self._ranges["n"] = begin, n
        self._host_tiles, _ = make_tiles(self._ranges, stages.tuning.tile_rows)
        self._tiles = stages.upload(self._host_tiles)

    def _upload(self, argument: Any) -> Any:
        """Facts keep the whole node's scales, but take this shard's range."""
        if not isinstance(argument, np.ndarray):
            return argument
        argument = argument.copy()
        if argument.dtype == FACTS:
            argument["begin"], argument["n"] = self._ranges["begin"], self._ranges["n"]
        return self._stages.upload(argument)

    def by_node(self, stage: str, *args: Any) -> np.ndarray:
        by_tile = to_host(getattr(self._stages, stage)(self._tiles, *map(self._upload, args)))
        return merge_tiles(stage, by_tile, self._host_tiles["node"], len(self._ranges))

    def mark_sides(self, *args: Any) -> ShardState:
        return replace(self._state, answer=self.by_node("mark_sides", *args))

    def partition(self, *args: Any) -> ShardState:
        n_left = self._stages.partition(self._tiles, *map(self._upload, args))
        return replace(self._state, answer=to_host(n_left).astype(np.int64))

    def _own(self, batch: Batch) -> Batch:
        return replace(batch, tiles=self._tiles, facts=self._upload(batch.facts))

    def histograms(self, batch: Batch) -> np.ndarray:
        return to_host(self._stages.histograms(self._own(batch)))

    def finer_histograms(self, batch: Batch, tasks: np.ndarray) -> np.ndarray | None:
        """None from a GPU."""
        if not isinstance(self._stages, CpuStages):
            return None
        return finer_histograms(self._stages, self._own(batch), tasks)

    def gather(self, batch: Batch, slots: np.ndarray, counts: np.ndarray) -> HeldCells:
        """`counts` are this shard's rows in each of the slots."""
        first_cell = np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])
        listed = map(self._upload, (slots, counts))
        any_bar = np.empty((batch.n_nodes, batch.n_columns))
        survivors = Survivors.of(*listed, int(first_cell[-1]), any_bar)  # type: ignore[call-arg]
        values, members, *_ = self._stages.gather(self._own(batch), survivors)
        origins = self._ranges["begin"][slots // (N_BINS * batch.n_columns)]
        at = self._stages.upload(np.repeat(origins, counts) + to_host(members))

        positions, sample = self._state.positions, self._sample
        if batch.recipe.criterion == AGREEMENT:
            w = None if sample.w is None else sample.w[to_host(positions.row[at])]
            target, n_classes = to_host(positions.side[at]).astype(np.float64), 2
        else:
            w = None if self._state.job.weight is None else to_host(positions.weight[at])
            target, n_classes = to_host(positions.target[at]), sample.n_classes
        keys = sort_keys(to_host(values)) if values.dtype.kind == "f" else values
        return HeldCells(keys, first_cell, as_rows(target, w, n_classes))

    def export(self) -> tuple[np.ndarray | None, ...]:
        """The rows of each node in turn: X, own weight, and the job's target and weight."""
        positions, sample = self._state.positions, self._sample
        ranges = [
            slice(begin, begin + n) for begin, n in self._ranges[["begin", "n"]].tolist() if n
        ]
        row, target, weight = (
            np.concatenate([to_host(array[own]) for own in ranges]) if len(array) else None
            for array in positions[:3]
        )
        return (
            sample.X.take(row, axis=0),
            None if sample.w is None else sample.w[row],
            target,
            weight,
        )
