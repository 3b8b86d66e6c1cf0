"""A table that lies on the workers, as the client sees it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from distributed import Future

from gpucart.cluster.budget import Budget
from gpucart.cluster.shard import Pick
from gpucart.cluster.workers import Worker, WorkerPool
from gpucart.table.sample import Sample
from gpucart.targets.reading import Schema


@dataclass(frozen=True, eq=False)
class Picked:
    """A cluster's `Selection`, by shard."""

    picks: list[Pick]
    counts: np.ndarray

    def __len__(self) -> int:
        return int(self.counts.sum())


@dataclass(frozen=True, eq=False)
class SpreadTable:
    pool: WorkerPool
    schema: Schema
    outline: Sample  # one row that stands for the table
    budget: Budget
    workers: list[Worker]  # by shard
    shards: list[Future]
    # By shard, for each of its blocks: the number of its first row among those that count, and
    # how many it has.
    blocks: list[list[tuple[int, int]]]
    everything: Picked
    label_counts: dict[str, np.ndarray] = field(default_factory=dict)

    def submit(self, shard: int, function: Any, *args: Any) -> Future:
        """Call `function(the shard, *args)` where it lies."""
        return self.pool.submit(self.workers[shard].address, function, self.shards[shard], *args)

    def submit_all(
        self, function: Any, *by_shard: Any, common: tuple[Any, ...] = ()
    ) -> list[Future]:
        """Each shard is given its item of each list, and then the `common` arguments."""
        own = zip(range(len(self.shards)), *by_shard, strict=True)
        return [self.submit(shard, function, *items, *common) for shard, *items in own]

    def ask(self, function: Any, *by_shard: Any, common: tuple[Any, ...] = ()) -> list[Any]:
        return self.pool.gather(self.submit_all(function, *by_shard, common=common))
