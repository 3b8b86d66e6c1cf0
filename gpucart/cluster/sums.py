"""The `RowSource` of a cluster. A fixed-point sum takes two rounds: its scale, then its terms."""

from dataclasses import dataclass, field, replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from distributed import Future

from gpucart.cluster.shard import Pick, Shard
from gpucart.cluster.table import Picked, SpreadTable
from gpucart.cluster.workers import Worker
from gpucart.engine.arithmetic import fixed_scale
from gpucart.engine.cpu.losses import NodeLosses
from gpucart.engine.threads import Threads
from gpucart.table.arrays import to_host
from gpucart.targets.classification import ROOT, fixed_by_cell, heaviest_by_cell
from gpucart.tree.records import Grown
from gpucart.tree.shape import Shape

_NO_CLASSES = np.empty((0, 0))


@dataclass(frozen=True)
class SpreadRows:
    table: SpreadTable
    labels: None = None
    _totals: WeakKeyDictionary[Picked, np.ndarray] = field(default_factory=WeakKeyDictionary)

    @property
    def is_weighted(self) -> bool:
        return self.table.outline.w is not None

    def routed(self, tree: Grown, rows: Picked) -> "SpreadRouted":
        table = self.table
        sent = table.pool.share(Grown(tree.nodes, _NO_CLASSES, tree.rules, tree.levels))
        leaves = table.submit_all(_route, table.workers, rows.picks, common=(sent,))
        return SpreadRouted(table, rows, leaves)

    def class_totals(self, rows: Picked) -> np.ndarray:
        if rows not in self._totals:
            self._totals[rows] = SpreadRouted(self.table, rows).class_weights(ROOT)[0, :-1]
        return self._totals[rows]


@dataclass(frozen=True)
class SpreadRouted:
    table: SpreadTable
    rows: Picked
    leaves: list[Future] | None = None  # by shard; None at the root
    is_squared: bool = False

    def at_root(self) -> "SpreadRouted":
        return replace(self, leaves=None)

    def with_squared_weights(self) -> "SpreadRouted | None":
        return None if self.table.outline.w is None else replace(self, is_squared=True)

    def losses(self, tree: Grown, root: float, kind: int) -> np.ndarray:
        sent = self.table.pool.share(Grown(tree.nodes, _NO_CLASSES))
        return self._in_fixed_point(_losses, sent, root, kind)

    def class_weights(self, shape: Shape) -> np.ndarray:
        width = self.table.outline.n_classes + 1
        cells = len(shape.size), width
        if self.table.outline.w is None:
            totals = np.sum(self._ask(_weigh, *cells, None), axis=0).astype(np.float64)
        else:
            totals = self._in_fixed_point(_weigh, *cells)
        return shape.add_up(totals.reshape(-1, width))

    def node_weights(self, shape: Shape) -> np.ndarray:
        return shape.add_up(self._in_fixed_point(_weigh, len(shape.size), 1))

    def weight(self) -> float:
        if self.table.outline.w is None:
            return len(self.rows)
        return float(self.at_root()._in_fixed_point(_weigh, 1, 1)[0])

    def by_row(self) -> None:
        return None

    def _in_fixed_point(self, function: Any, *args: Any) -> np.ndarray:
        """`function` gives the largest terms, or if its last argument has scales, the sums."""
        scales = fixed_scale(np.max(self._ask(function, *args, None), axis=0), len(self.rows))
        return sum(self._ask(function, *args, self.table.pool.share(scales))) / scales

    def _ask(self, function: Any, *args: Any) -> list[Any]:
        table = self.table
        leaves = [None] * len(table.shards) if self.leaves is None else self.leaves
        return table.ask(
            function, table.workers, self.rows.picks, leaves, common=(self.is_squared, *args)
        )


# The rest runs on the workers.


def _route(shard: Shard, worker: Worker, pick: Pick, tree: Grown) -> np.ndarray:
    engine, sample = shard.placed(worker)
    if not len(rows := sample.all_if_none(pick.rows())):
        return rows
    with engine.on_this_thread():
        return to_host(engine.route(tree, sample.X, rows))


def _rows_and_leaves(
    shard: Shard, pick: Pick, leaves: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    rows = shard.sample.all_if_none(pick.rows())
    return rows, np.zeros_like(rows) if leaves is None else leaves


def _losses(
    shard: Shard,
    worker: Worker,
    pick: Pick,
    leaves: np.ndarray | None,
    is_squared: bool,
    tree: Grown,
    root: float,
    kind: int,
    scales: np.ndarray | None,
) -> np.ndarray:
    rows, leaves = _rows_and_leaves(shard, pick, leaves)
    threads = shard.prepared("threads", lambda: Threads(worker.n_threads))
    sample = shard.sample.with_squared_weights if is_squared else shard.sample
    losses = NodeLosses(threads, tree, leaves, sample, rows, root, kind)
    return losses.largest() if scales is None else losses.sums(scales)


def _weigh(
    shard: Shard,
    _: Worker,
    pick: Pick,
    leaves: np.ndarray | None,
    is_squared: bool,
    n_nodes: int,
    width: int,
    scales: np.ndarray | None,
) -> np.ndarray:
    """By node, and by class unless `width` is 1. Rows without weights are just counted."""
    rows, leaves = _rows_and_leaves(shard, pick, leaves)
    sample = shard.sample.with_squared_weights if is_squared else shard.sample
    cell = leaves.astype(np.int64) * width
    if width > 1:
        cell += sample.y[rows].astype(np.int64)
    if sample.w is None:
        return np.bincount(cell, minlength=n_nodes * width)
    if scales is None:
        return heaviest_by_cell(cell, sample.w[rows], n_nodes * width)
    return fixed_by_cell(cell, sample.w[rows], scales)
