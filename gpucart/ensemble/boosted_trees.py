"""The trees of one run of boosting. Many are packed at once, since each is too small to pay."""

from typing import NamedTuple

import numpy as np

from gpucart.ensemble.importance import unseen_gains
from gpucart.tree import records
from gpucart.tree.packed import Packed
from gpucart.tree.packing import join, pack

_BYTES_AT_ONCE = 1 << 20  # of nodes


class BoostedTree(NamedTuple):
    grown: records.Grown
    values: np.ndarray  # by node
    output: int
    unseen: np.ndarray | None  # (2, nodes): weights and weighted residuals, as `unseen_gains` takes


class BoostedTrees:
    def __init__(self, n_columns: int, n_outputs: int) -> None:
        self._gains, self._n_outputs = np.zeros(n_columns), n_outputs
        self._packed: list[Packed] = []
        self._waiting: list[BoostedTree] = []
        self._n_packed = self._n_kept = self._kept_bytes = 0

    def add(self, tree: BoostedTree) -> None:
        self._waiting.append(tree)

    def keep(self, rounds: int) -> None:
        """At least so many rounds belong to the model. The results below leave out the others."""
        before, self._n_kept = self._n_kept, rounds * self._n_outputs
        for tree in self._waiting[before - self._n_packed : self._n_kept - self._n_packed]:
            self._kept_bytes += tree.grown.nodes.nbytes
        if self._kept_bytes >= _BYTES_AT_ONCE:
            self._pack()

    def gains(self) -> np.ndarray:
        """By column, on unseen rows if there are any."""
        self._pack()
        return self._gains

    def packed(self) -> Packed:
        """The trees are spent."""
        self._pack()
        return join(self._packed)

    def _pack(self) -> None:
        count = self._n_kept - self._n_packed
        if count == 0:
            return
        grown, values, outputs, unseen = zip(*self._waiting[:count], strict=True)
        del self._waiting[:count]
        self._n_packed, self._kept_bytes = self._n_kept, 0
        forest, n_columns = records.join(list(grown)), len(self._gains)
        by_node = np.concatenate(values), np.repeat(outputs, list(map(len, values)))
        trees, gains = pack(forest, n_columns, *by_node)
        if unseen[0] is not None:
            weights, sums = np.hstack(unseen)
            means = forest.nodes["value"][:, None]
            gains = unseen_gains(forest, means, weights, sums[:, None], n_columns)
        self._packed.append(trees)
        self._gains = self._gains + gains
