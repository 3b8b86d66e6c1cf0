"""Sums over a table's rows, which is all that pruning and testing need of them.

None depends on the order of the rows, so a cluster gives the same bits as one machine.
"""

from typing import Any, Protocol, TypeAlias

import numpy as np

from gpucart.table.sample import ClassCodes
from gpucart.tree.records import Grown
from gpucart.tree.shape import Shape

# Some of a table's rows, in whatever form its `RowSource` takes. It has a length.
Selection: TypeAlias = Any


class RoutedRows(Protocol):
    """Rows that were sent down a tree."""

    def at_root(self) -> "RoutedRows":
        """The same rows in a tree of one node."""

    def with_squared_weights(self) -> "RoutedRows | None":
        """None if the rows have no weights."""

    def losses(self, tree: Grown, root: float, kind: int) -> np.ndarray:
        """As from `Engine.node_losses`."""

    def class_weights(self, shape: Shape) -> np.ndarray:
        """As from `class_sums`."""

    def node_weights(self, shape: Shape) -> np.ndarray:
        """Of rows that have weights."""

    def weight(self) -> float: ...

    def by_row(self) -> tuple[np.ndarray, np.ndarray] | None:
        """The rows' numbers and leaves, if they lie on this machine."""


class RowSource(Protocol):
    @property
    def labels(self) -> ClassCodes | None:
        """If the rows have classes, and lie on this machine."""

    @property
    def is_weighted(self) -> bool: ...

    def routed(self, tree: Grown, rows: Selection) -> RoutedRows: ...

    def class_totals(self, rows: Selection) -> np.ndarray: ...
