"""On a worker: its engine's stages, run on its own rows of the nodes that all workers share."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpucart.cluster.cells import Cells
from gpucart.cluster.crew import Seat
from gpucart.cluster.shard import Pick, Shard
from gpucart.cluster.tiles import merge_tiles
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
class Work:
    """A shard's state while one tree grows.

    A stage that changes the positions does so in place, but returns a new `Work`. That makes a
    chain of tasks which Dask can replay, and running a link twice does no harm.
    """

    seat: Seat
    edges: Edges
    job: Job  # of the table's outline
    positions: Positions
    answer: np.ndarray | None = None  # of the stage that made it

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"positions": Positions._make(map(to_host, self.positions))}

    def __sizeof__(self) -> int:
        return sum(array.nbytes for array in self.positions)


def load(shard: Shard, seat: Seat, pick: Pick, edges: Edges, job: Job, make: JobMaker) -> Work:
    engine, sample = shard.placed(seat)
    with engine.on_this_thread():
        stages, own = _stages_of(shard, seat, edges), make(sample, pick.rows())
        positions = make_positions(stages.xp, own.count_rows(sample), job.weight is not None)
        if len(positions.row):
            fill_positions(sample, [own], stages.upload, positions)
    return Work(seat, edges, job, positions)


def call(
    shard: Shard, work: Work, begin: np.ndarray, n: np.ndarray, method: Any, *args: Any
) -> Any:
    """A method of `ShardStages`, for nodes that have these ranges of the shard's positions."""
    engine, _ = shard.placed(work.seat)
    with engine.on_this_thread():
        return method(ShardStages(shard, work, begin, n), *args)


def answer_of(work: Work) -> np.ndarray | None:
    return work.answer


def _stages_of(shard: Shard, seat: Seat, edges: Edges) -> Stages:
    """The bins are made once. Each task has a copy of the rest, to point at its own positions."""
    engine, sample = shard.placed(seat)
    return copy.copy(shard.prepared("stages", lambda: engine.stages(sample, edges)))


class ShardStages:
    def __init__(self, shard: Shard, work: Work, begin: np.ndarray, n: np.ndarray) -> None:
        self._sample, self._work = shard.sample, work
        stages = self._stages = _stages_of(shard, work.seat, work.edges)
        engine, _ = shard.placed(work.seat)
        if engine.name == "cpu" or isinstance(work.positions.row, np.ndarray):  # it may have moved
            work.positions = Positions._make(map(engine.place, work.positions))
        stages.resume(work.job, work.positions)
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

    def mark_sides(self, *args: Any) -> Work:
        return replace(self._work, answer=self.by_node("mark_sides", *args))

    def partition(self, *args: Any) -> Work:
        n_left = self._stages.partition(self._tiles, *map(self._upload, args))
        return replace(self._work, answer=to_host(n_left).astype(np.int64))

    def _own(self, batch: Batch) -> Batch:
        return replace(batch, tiles=self._tiles, facts=self._upload(batch.facts))

    def histograms(self, batch: Batch) -> np.ndarray:
        return to_host(self._stages.histograms(self._own(batch)))

    def finer_histograms(self, batch: Batch, tasks: np.ndarray) -> np.ndarray | None:
        """None from a GPU."""
        if not isinstance(self._stages, CpuStages):
            return None
        return self._stages.finer_histograms(self._own(batch), tasks)

    def gather(self, batch: Batch, slots: np.ndarray, counts: np.ndarray) -> Cells:
        """`counts` are this shard's rows in each of the slots."""
        first_cell = np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])
        listed = map(self._upload, (slots, counts))
        any_bar = np.empty((batch.n_nodes, batch.n_columns))
        survivors = Survivors.of(*listed, int(first_cell[-1]), any_bar)  # type: ignore[call-arg]
        values, members, *_ = self._stages.gather(self._own(batch), survivors)
        origins = self._ranges["begin"][slots // (N_BINS * batch.n_columns)]
        at = self._stages.upload(np.repeat(origins, counts) + to_host(members))

        positions, sample = self._work.positions, self._sample
        if batch.recipe.criterion == AGREEMENT:
            w = None if sample.w is None else sample.w[to_host(positions.row[at])]
            target, n_classes = to_host(positions.side[at]).astype(np.float64), 2
        else:
            w = None if self._work.job.weight is None else to_host(positions.weight[at])
            target, n_classes = to_host(positions.target[at]), sample.n_classes
        return Cells.of(to_host(values), first_cell, target, w, n_classes)

    def export(self) -> tuple[np.ndarray | None, ...]:
        """The rows of each node in turn: X, own weight, and the job's target and weight."""
        positions, sample = self._work.positions, self._sample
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
