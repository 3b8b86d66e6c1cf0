"""The objective of a tree whose nodes predict a number."""

from dataclasses import dataclass, replace

import numpy as np

from gpucart.engine.arithmetic import SQUARED_ERROR
from gpucart.targets.objective import HeldOutRows, Objective
from gpucart.targets.smoothing import with_steps_scaled
from gpucart.targets.wording import Wording
from gpucart.tree.tree import Tree

# Below these shares of a node's risk, an improvement is only rounding.
_NEGLIGIBLE_GAIN = 1e-20
_NEGLIGIBLE_DIFFERENCE = 1e-11
_BLOCK_NODES = 1 << 14


@dataclass(frozen=True)
class Regression(Objective):
    criterion: int

    def constrained(self, tree: Tree, grown: np.ndarray) -> Tree:
        nodes, mean = tree.nodes, grown["value"]
        free = np.column_stack([nodes["value"], nodes["risk"]])
        before, after = free[:, 0], tree.order.values(free[:, 0])
        added = self.added_loss(mean, before, after)
        nodes["value"], nodes["risk"] = after, np.maximum(free[:, 1] + grown["weight"] * added, 0.0)
        return replace(tree, free=free)

    def added_loss(self, mean: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """Per unit of weight, when nodes whose rows have this mean change their values so."""
        return (after - mean) * (after - mean)

    def improvements(self, tree: Tree) -> np.ndarray:
        """A block at a time, so that each record is fetched from memory once for all its fields."""
        found, n_found = np.empty(len(tree.nodes) // 2), 0
        for first in range(0, len(tree.nodes), _BLOCK_NODES):
            block = self._improvements(tree.nodes[first:], not tree.constraints)
            found[n_found:][: len(block)], n_found = block, n_found + len(block)
        return found

    def _improvements(self, nodes: np.ndarray, has_means: bool) -> np.ndarray:
        """Of the splits in the first block of these nodes."""
        inner = np.flatnonzero(nodes["size"][:_BLOCK_NODES] > 1)
        risk = nodes["risk"][inner]
        improvement, exact = np.zeros(len(inner)), np.zeros(len(inner), bool)
        # The gain has no cancellation, if it saw every row.
        if self.criterion == SQUARED_ERROR and has_means:
            gain = nodes["gain"][inner]
            exact = (nodes["n_missing"][inner] == 0) | nodes["is_learnt"][inner]
            improvement = np.where(gain > _NEGLIGIBLE_GAIN * risk, gain, 0.0)
        if not exact.all():
            right = inner + 1 + nodes["size"][inner + 1]
            drop = risk - (nodes["risk"][inner + 1] + nodes["risk"][right])
            drop[np.abs(drop) <= _NEGLIGIBLE_DIFFERENCE * risk] = 0
            improvement = np.where(exact, improvement, drop)
        return improvement

    def node_losses(self, tree: Tree, root: Tree, held: HeldOutRows) -> np.ndarray:
        return held.routed.losses(tree, float(root.nodes["value"][0]), self.criterion)


@dataclass(frozen=True)
class ShrunkRegression(Regression):
    """Hierarchical shrinkage (Agarwal and others, 2022). Risks stay those of the plain means."""

    smoothing: float  # a split of this many rows counts half

    def worded(self, words: Wording) -> Wording:
        return replace(words, value="Shrunk mean")

    def scored(self, tree: Tree) -> Tree:
        nodes = tree.nodes.copy()
        nodes["value"] = with_steps_scaled(nodes["value"], tree.shape, self._factors(tree))
        if tree.constraints:  # shrinking keeps any order, but for rounding
            nodes["value"] = tree.order.values(nodes["value"])
        return replace(tree, nodes=nodes)

    def observed_values(self, tree: Tree) -> np.ndarray:
        if tree.constraints:
            return tree.free_nodes["value"]
        return with_steps_scaled(tree.nodes["value"], tree.shape, 1 / self._factors(tree))

    def _factors(self, tree: Tree) -> np.ndarray:
        return tree.nodes["n"] / (tree.nodes["n"] + self.smoothing)
