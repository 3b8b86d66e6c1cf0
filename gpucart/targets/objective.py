"""What a tree is for: how its nodes predict, what risk they carry, and what a held-out row costs.

The engines know only how to split. A `Target` supplies the rest as an `Objective`.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from gpucart.engine.base import Job
from gpucart.table.sample import Sample
from gpucart.targets.rows import RoutedRows, RowSource, Selection
from gpucart.targets.smoothing import smoothed
from gpucart.targets.wording import Wording
from gpucart.tree.shape import Shape
from gpucart.tree.tree import Tree


@dataclass(frozen=True)
class HeldOutRows:
    routed: RoutedRows  # down the tree that is being tested
    source: RowSource
    # The rows that stand for the population. Class priors are relative to their class shares.
    population: Selection


@dataclass(frozen=True)
class LeafClasses:
    """The class weights of a tree's leaves, without the zeros: at most one entry per row."""

    node: np.ndarray
    label: np.ndarray
    weight: np.ndarray
    emphasis: np.ndarray  # by class
    rows: np.ndarray  # by node
    smoothing: float
    constrained: np.ndarray | None = None  # with constraints: the second class's, by node

    def probabilities(self, shape: Shape, nodes: np.ndarray) -> np.ndarray:
        """As `shares`, but smoothed as the tree's own are."""
        if self.constrained is not None:
            return np.column_stack([1 - self.constrained[nodes], self.constrained[nodes]])
        if not self.smoothing:
            return self.shares(shape, nodes)
        # Only these nodes' ancestors matter, so all other branches are cut to one leaf.
        is_asked = np.zeros(len(shape.size), bool)
        is_asked[nodes] = True
        before = np.cumsum(is_asked)
        kept = before[shape.inner + shape.size[shape.inner] - 1] > before[shape.inner]
        present, is_split = shape.of_parent(kept, True), np.zeros(len(shape.size), bool)
        is_split[shape.inner[kept]] = True
        top = Shape.of_splits(is_split[present])
        masses = np.zeros((len(top.size), len(self.emphasis)))
        masses[top.size == 1] = self._masses(shape, np.flatnonzero(present & ~is_split))
        masses /= top.add_up(masses).sum(axis=1, keepdims=True)
        return smoothed(masses, top, self.rows[present], self.smoothing)[is_asked[present]]

    def shares(self, shape: Shape, nodes: np.ndarray) -> np.ndarray:
        """In these nodes, which ascend, and of which none lies under another."""
        masses = self._masses(shape, nodes)
        masses /= masses.sum(axis=1, keepdims=True)
        return masses

    def _masses(self, shape: Shape, nodes: np.ndarray) -> np.ndarray:
        place = np.searchsorted(nodes, self.node, side="right") - 1
        under = (place >= 0) & (self.node < (nodes + shape.size[nodes])[place])
        k = len(self.emphasis)
        cell = place[under] * k + self.label[under]
        masses = np.bincount(cell, self.weight[under], len(nodes) * k).reshape(-1, k)
        return masses * self.emphasis


class Objective(Protocol):
    @property
    def is_plain(self) -> bool:
        """Whether no priors or costs reweight the rows."""
        return True

    def class_factors(self, source: RowSource, rows: Selection) -> np.ndarray | None:
        """What the classes' weights are multiplied by when splits are judged, if anything."""
        return None

    def job(self, plain: Job, sample: Sample, factors: np.ndarray | None) -> Job:
        """With whatever the engines do not know of folded into its targets and weights."""
        return plain

    def settle(
        self, tree: Tree, job: Job, sample: Sample, source: RowSource, rows: Selection
    ) -> None:
        """Take out of a grown tree's weights, in place, whatever its job had folded in."""
        return None

    def constrained(self, tree: Tree, grown: np.ndarray) -> Tree:
        """A settled tree with its values in order. `grown` are the nodes as the engine gave."""
        return tree

    def worded(self, words: Wording) -> Wording:
        """The target's wording, as it applies to this risk."""
        return words

    def masses(self, tree: Tree, nodes: slice | np.ndarray) -> np.ndarray:
        """The weights that the nodes' risks are sums over: a column, or one for each class."""
        return tree.nodes["weight"][nodes, None]

    def probabilities(self, tree: Tree, nodes: slice | np.ndarray = slice(None)) -> np.ndarray:
        """Nodes × classes, so with no columns if there are no classes."""
        return tree.class_weight[nodes]

    def observed_values(self, tree: Tree) -> np.ndarray:
        """The nodes' values, without any shrinkage that `scored` added, or any constraint."""
        return tree.free_nodes["value"]

    def scored(self, tree: Tree) -> Tree:
        """The tree with `value` and `risk` filled in."""
        return tree

    def improvements(self, tree: Tree) -> np.ndarray:
        """By how much each split of a scored tree lowers the risk; exactly 0 if not at all."""

    def node_losses(self, tree: Tree, root: Tree, held: HeldOutRows) -> np.ndarray:
        """Per node, the sums of w·e, w·e² and w·e·e0, where e0 is the loss under `root`.

        A fourth column, if there is one, sums the cost of mistakes where e is another loss.
        """

    def leaf_classes(self, tree: Tree) -> LeafClasses | None:
        """What to remember of a fold's tree, to give probabilities later."""
        return None
