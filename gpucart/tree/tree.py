"""A tree in preorder arrays. Nothing here recurses, so depth is no limit."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpucart.engine.base import ROUTE, Grown

# A gain this far below the node's risk is rounding in a split that separates nothing.
_NEGLIGIBLE_GAIN = 1e-20


@dataclass(frozen=True)
class Tree:
    nodes: np.ndarray  # of NODE; in classification, `value` is the predicted class's index
    class_weight: np.ndarray

    @classmethod
    def from_grown(cls, grown: Grown) -> "Tree":
        nodes, class_weight = grown.nodes, grown.class_weight
        if class_weight.size:
            nodes["value"] = predicted = class_weight.argmax(axis=1)  # the first among equals
            risk = np.zeros(len(nodes))
            for k, weight in enumerate(class_weight.T):  # subtracting would lose light classes
                risk += np.where(predicted == k, 0.0, weight)
            nodes["risk"] = risk
        return cls(nodes, class_weight)

    @cached_property
    def inner(self) -> np.ndarray:
        """Indices of the nodes that split. Each one's left child is the next node."""
        return np.flatnonzero(self.nodes["feature"] >= 0)

    @cached_property
    def right(self) -> np.ndarray:
        """The right child of each of `inner`."""
        return self.inner + 1 + self.nodes["size"][self.inner + 1]

    @property
    def n_leaves(self) -> int:
        return (len(self.nodes) + 1) // 2

    @cached_property
    def depth(self) -> int:
        return int(self.nodes["depth"].max())

    @cached_property
    def leaf_numbers(self) -> np.ndarray:
        """NODE: 1 to K for the leaves from left to right, and 0 for the other nodes."""
        is_leaf = self.nodes["feature"] < 0
        return np.cumsum(is_leaf) * is_leaf

    @cached_property
    def routes(self) -> np.ndarray:
        routes = np.empty(len(self.nodes), ROUTE)
        routes["threshold"], routes["feature"] = self.nodes["threshold"], self.nodes["feature"]
        routes["right"] = np.arange(len(routes), dtype=np.int32)
        routes["right"][self.inner] = self.right
        return routes

    def of_parent(self, by_split: np.ndarray, for_root: object) -> np.ndarray:
        """For each node, its parent's entry in `by_split`, which runs along `inner`."""
        inherited = np.empty(len(self.nodes), by_split.dtype)
        inherited[0] = for_root
        inherited[self.inner + 1] = inherited[self.right] = by_split
        return inherited

    def improvements(self) -> np.ndarray:
        """By how much each of `inner` lowers the risk; exactly 0 if it does not."""
        if not self.class_weight.size:
            gain = self.nodes["gain"][self.inner]
            return np.where(gain > _NEGLIGIBLE_GAIN * self.nodes["risk"][self.inner], gain, 0.0)
        predicted = self.nodes["value"].astype(np.intp)
        left, right = (
            self.class_weight[child, predicted[child]]
            - self.class_weight[child, predicted[self.inner]]
            for child in (self.inner + 1, self.right)
        )
        return left + right

    def with_splits(self, kept: np.ndarray) -> "Tree":
        """The subtree with just these of `inner` split. A kept split's parent must be kept."""
        if kept.all():
            return self
        present = self.of_parent(kept, True)
        index = np.flatnonzero(present)
        before = np.concatenate([[0], np.cumsum(present)])
        nodes = self.nodes.take(index)
        nodes["size"] = before[index + nodes["size"]] - before[index]
        leaves = nodes["size"] == 1
        nodes["feature"][leaves], nodes["threshold"][leaves], nodes["gain"][leaves] = -1, 0, 0
        return Tree(nodes, self.class_weight.take(index, axis=0))
