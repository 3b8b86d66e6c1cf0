"""A grown tree, with the means to cut it back."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gpucart.tree.monotone import Constraints, Order
from gpucart.tree.records import SPLIT_FIELDS, Grown
from gpucart.tree.shape import Shape


@dataclass(frozen=True)
class Tree(Grown):
    """Here weights are the sample's own, and a class tree's `value` is the class it predicts."""

    constraints: Constraints = ()
    # In regression with constraints: (nodes, 2), the value and the risk that each has without them.
    free: np.ndarray | None = None

    @cached_property
    def order(self) -> Order:
        return Order.of(self.nodes, self.constraints)

    @cached_property
    def free_nodes(self) -> np.ndarray:
        """The nodes as their own rows make them, before any constraint moved their values."""
        if self.free is None:
            return self.nodes
        nodes = self.nodes.copy()
        nodes["value"], nodes["risk"] = self.free.T
        return nodes

    @cached_property
    def shape(self) -> Shape:
        return Shape(*(np.ascontiguousarray(self.nodes[name]) for name in ("size", "depth")))

    @cached_property
    def memo(self) -> dict[object, np.ndarray]:
        """For what an objective works out from the whole tree, and is asked for node by node."""
        return {}

    def with_splits(self, kept: np.ndarray) -> "Tree":
        """The subtree with just these of `shape.inner` split. It shares the rules and levels."""
        if kept.all():
            return self
        present = self.shape.of_parent(kept, True)
        index = np.flatnonzero(present)
        before = np.concatenate([[0], np.cumsum(present)])
        nodes = self.nodes.take(index)
        nodes["size"] = before[index + nodes["size"]] - before[index]
        cut_back = np.flatnonzero((nodes["size"] == 1) & (nodes["feature"] >= 0))
        nodes["feature"][cut_back] = -1
        for name in SPLIT_FIELDS:
            nodes[name][cut_back] = 0
        class_weight, free = self.class_weight.take(index, axis=0), self.free
        free = None if free is None else free.take(index, axis=0)
        return replace(self, nodes=nodes, class_weight=class_weight, free=free)

    def competitors(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The node of each competitor, its rank there from 0, and its rule."""
        return self._listed(self.nodes["first_rule"], self.nodes["n_competitors"])

    def surrogates(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        first = self.nodes["first_rule"] + self.nodes["n_competitors"]
        return self._listed(first, self.nodes["n_surrogates"])

    def _listed(
        self, first: np.ndarray, counts: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        node = np.repeat(np.arange(len(counts)), counts)
        rank = np.arange(len(node)) - (np.cumsum(counts, dtype=np.int64) - counts)[node]
        return node, rank, self.rules.take(first[node] + rank)
