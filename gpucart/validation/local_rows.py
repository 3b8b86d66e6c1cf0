"""The `RowSource` of one machine."""

from dataclasses import dataclass, replace

import numpy as np

from gpucart.engine.base import Engine
from gpucart.table.arrays import Array, namespace, to_host
from gpucart.table.sample import ClassCodes, Sample
from gpucart.targets.classification import class_sums, class_totals, weigh_cells
from gpucart.tree.records import Grown
from gpucart.tree.shape import Shape


@dataclass(frozen=True)
class LocalRows:
    """A sample that lies with an engine. A selection is int32 row numbers, or None for all."""

    engine: Engine
    sample: Sample

    @property
    def labels(self) -> ClassCodes | None:
        return self.sample.labels if self.sample.n_classes else None

    @property
    def is_weighted(self) -> bool:
        return self.sample.w is not None

    def routed(self, tree: Grown, rows: Array | None) -> "LocalRouted":
        if rows is None:
            rows = namespace(self.sample.X).arange(len(self.sample.X), dtype=np.int32)
        leaves = self.engine.route(tree, self.sample.X, rows)
        return LocalRouted(self.engine, self.sample, rows, leaves)

    def class_totals(self, rows: np.ndarray | None) -> np.ndarray:
        return class_totals(self.sample, rows)


@dataclass(frozen=True)
class LocalRouted:
    engine: Engine
    sample: Sample
    rows: Array  # on the host or with the engine
    leaves: Array  # with the engine

    def at_root(self) -> "LocalRouted":
        return replace(self, leaves=self.leaves * 0)

    def with_squared_weights(self) -> "LocalRouted | None":
        if self.sample.w is None:
            return None
        return replace(self, sample=self.sample.with_squared_weights)

    def losses(self, tree: Grown, root: float, kind: int) -> np.ndarray:
        return self.engine.node_losses(tree, self.leaves, self.sample, self.rows, root, kind)

    def class_weights(self, shape: Shape) -> np.ndarray:
        return class_sums(shape, to_host(self.leaves), self.sample.labels, to_host(self.rows))

    def node_weights(self, shape: Shape) -> np.ndarray:
        return shape.add_up(self._weigh(to_host(self.leaves), len(shape.size)))

    def weight(self) -> float:
        if self.sample.w is None:
            return len(self.rows)
        return float(self._weigh(np.zeros(len(self.rows), np.intp), 1)[0])

    def _weigh(self, cell: np.ndarray, n_cells: int) -> np.ndarray:
        assert self.sample.w is not None
        return weigh_cells(cell, to_host(self.sample.w[self.engine.place(self.rows)]), n_cells)

    def by_row(self) -> tuple[np.ndarray, np.ndarray]:
        return to_host(self.rows), to_host(self.leaves)
