"""The error of every tree in a sequence, on a test sample or by cross-validation."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpucart.cart.pruning import TIE, Sequence
from gpucart.cart.weakest_link import collapse_alphas
from gpucart.table.sample import Units
from gpucart.targets.objective import HeldOutRows, LeafClasses, Objective
from gpucart.tree.shape import Shape
from gpucart.tree.tree import Tree


@dataclass(frozen=True)
class ErrorCurve:
    """Test errors of nested trees, largest first. Each is relative to the full-data root's."""

    error: np.ndarray
    se: np.ndarray

    @property
    def optimal(self) -> int:
        """The smallest tree with the lowest error."""
        return _smallest_within(self.error, self.error.min())

    @property
    def one_se(self) -> int:
        """The smallest tree within one standard error of the optimal one."""
        return _smallest_within(self.error, self.error[self.optimal] + self.se[self.optimal])


def _smallest_within(errors: np.ndarray, limit: float) -> int:
    return int(np.flatnonzero(errors <= limit * (1 + TIE))[-1])


@dataclass(frozen=True)
class TestedFold:
    """Enough of a fold to predict its held-out rows with any tree of the sequence."""

    shape: Shape
    collapses_at: np.ndarray  # as in Sequence, by the full data's trees
    values: np.ndarray  # by node
    classes: LeafClasses | None
    rows: np.ndarray
    leaves: np.ndarray
    is_test_sample: bool  # whether its tree is the sequence's own largest

    def probabilities(self, stops: np.ndarray) -> np.ndarray:
        """For the distinct, ascending nodes at which one pruned tree leaves its rows."""
        assert self.classes is not None
        return self.classes.probabilities(self.shape, stops)


class HeldOutCosts(NamedTuple):
    """The misclassification rate, or the mean cost, of trees whose errors are of another loss."""

    by_tree: np.ndarray
    by_depth: np.ndarray
    root: float


@dataclass(frozen=True)
class HeldOutErrors:
    method: str  # in words, for reports
    by_tree: ErrorCurve
    by_depth: ErrorCurve  # the largest tree, cut ever shorter
    root_loss: float  # per unit of weight
    choices: np.ndarray  # (repeats, 2): the optimal and the 1-SE tree of each repeat alone
    is_test_sample: bool  # or else cross-validation
    costs: HeldOutCosts | None = None


class _LossSums:
    """The columns of `Objective.node_losses`, summed for nested trees and for the root."""

    def __init__(self, n_trees: int) -> None:
        self.trees, self.root = np.zeros((4, n_trees)), np.zeros(4)

    def add(
        self, shape: Shape, collapses_at: np.ndarray, by_node: np.ndarray, root: np.ndarray
    ) -> None:
        """A node is a leaf from the tree where it collapses until its parent does."""
        n_trees = self.trees.shape[1]
        first = np.zeros(len(shape.size), np.intp)
        first[shape.inner] = collapses_at
        last = shape.of_parent(collapses_at, n_trees)
        used = np.flatnonzero(first < last)
        first, last, by_node = first[used], last[used], by_node.take(used, axis=0)

        def over_trees(terms: np.ndarray) -> np.ndarray:
            changes = np.bincount(first, terms, n_trees + 1) - np.bincount(last, terms, n_trees + 1)
            return np.cumsum(changes[:-1])

        if (infinite := np.isinf(by_node[:, 0])).any():
            self.trees[0, over_trees(infinite) > 0] = np.inf
            by_node[infinite] = 0
        for sums, terms in zip(self.trees, by_node.T, strict=False):
            sums += over_trees(terms)
        self.root[: len(root)] += root

    def absorb(self, other: "_LossSums") -> None:
        self.trees += other.trees
        self.root += other.root

    def curve(self, variance_factor: float) -> ErrorCurve:
        """The standard error is that of a ratio of two sums, by the delta method."""
        loss, squares, products = np.maximum(self.trees[:3], 0)
        root_loss, root_squares = self.root[:2]
        if not 0 < root_loss < np.inf:  # a tree can only equal such a root, or be infinitely worse
            return ErrorCurve(np.where(loss > root_loss, np.inf, 1.0), np.zeros(len(loss)))
        error = np.where(loss < np.inf, loss, 0) / root_loss
        magnitude = squares + error * error * root_squares
        variance = magnitude - 2 * error * products
        variance[variance < 1e-14 * magnitude] = 0  # nothing but rounding is left
        se = np.sqrt(variance) / root_loss * np.sqrt(variance_factor)
        return ErrorCurve(
            np.where(loss < np.inf, error, np.inf), np.where(loss < np.inf, se, np.inf)
        )


@dataclass(frozen=True)
class Assessed:
    """One fold's part of the errors."""

    fold: TestedFold | None  # None for rows on a cluster
    is_test_sample: bool
    by_tree: _LossSums
    by_depth: _LossSums
    weight: float


class Tester:
    """Tests one sequence on held-out rows, fold by fold and repeat by repeat."""

    def __init__(
        self, objective: Objective, sequence: Sequence, units: Units, is_textbook: bool
    ) -> None:
        self._objective, self._sequence = objective, sequence
        self._root = sequence.tree(len(sequence.alpha) - 1)
        roots = np.sqrt(sequence.alpha)
        self._typical = np.append(roots[:-1] * roots[1:], np.inf)  # alphas
        self._deepest = sequence.largest.shape.max_depth
        self._by_tree, self._this_repeat = (
            _LossSums(len(sequence.alpha)),
            _LossSums(len(sequence.alpha)),
        )
        self._by_depth = _LossSums(self._deepest + 1)
        # In the textbook, weights count as repeated rows, so their scale in users' units matters.
        self._is_textbook = is_textbook
        self._variance_factor = units.scaled_weight(1.0) if is_textbook else 1.0
        self._choices: list[tuple[int, int]] = []
        self._weight, self._is_test_sample = 0.0, False
        self.folds: list[TestedFold] = []

    def assess_test_sample(self, held: HeldOutRows) -> tuple[Assessed, np.ndarray]:
        """For rows sent down the largest tree. Also returns that tree's losses by node."""
        return self._assess(self._sequence.largest, self._sequence.collapses_at, held)

    def assess_fold(self, grown: Tree, held: HeldOutRows) -> Assessed:
        """For each tree of the sequence, it tests the fold's best tree at a typical alpha.

        It changes nothing here, so several folds may be assessed at once.
        """
        tree = self._objective.scored(grown)
        share = tree.nodes["weight"][0] / self._root.nodes["weight"][0]
        alphas = collapse_alphas(tree.shape, self._objective.improvements(tree))
        order = np.argsort(alphas)  # searching for sorted values is several times faster
        collapses_at = np.empty(len(order), np.int32)
        collapses_at[order] = np.searchsorted(self._typical * share * (1 + TIE), alphas[order])
        return self._assess(tree, collapses_at, held)[0]

    def _assess(
        self, tree: Tree, collapses_at: np.ndarray, held: HeldOutRows
    ) -> tuple[Assessed, np.ndarray]:
        objective, shape = self._objective, tree.shape
        by_node = self._node_losses(tree, held)
        at_root = replace(held, routed=held.routed.at_root())
        root = self._node_losses(self._root, at_root)[0]
        by_tree, by_depth = _LossSums(len(self._typical)), _LossSums(self._deepest + 1)
        by_tree.add(shape, collapses_at, by_node, root)
        levels_left = np.maximum(self._deepest - shape.depth[shape.inner], 0)
        by_depth.add(shape, levels_left * (collapses_at > 0), by_node, root)
        fold, is_test_sample = None, tree is self._sequence.largest
        if by_row := held.routed.by_row():
            predictions = tree.nodes["value"].copy(), objective.leaf_classes(tree)
            fold = TestedFold(shape.bare(), collapses_at, *predictions, *by_row, is_test_sample)
        return Assessed(fold, is_test_sample, by_tree, by_depth, held.routed.weight()), by_node

    def _node_losses(self, tree: Tree, held: HeldOutRows) -> np.ndarray:
        """A row is held out whole, so it adds to the variance by the square of its weight."""
        sums = self._objective.node_losses(tree, self._root, held)
        if not self._is_textbook and (squared := held.routed.with_squared_weights()):
            again = self._objective.node_losses(tree, self._root, replace(held, routed=squared))
            sums[:, 1:3] = again[:, 1:3]
        return sums

    def add(self, assessed: Assessed) -> None:
        self._this_repeat.absorb(assessed.by_tree)
        self._by_depth.absorb(assessed.by_depth)
        self._weight += assessed.weight
        self._is_test_sample = assessed.is_test_sample
        if assessed.fold:
            self.folds.append(assessed.fold)

    def end_repeat(self) -> None:
        curve = self._this_repeat.curve(self._variance_factor)
        self._choices.append((curve.optimal, curve.one_se))
        self._by_tree.absorb(self._this_repeat)
        self._this_repeat = _LossSums(len(curve.error))

    @cached_property
    def repeats(self) -> float:
        """Once all is added: the mean number of times that a row was held out, if it ever was."""
        if not self.folds:  # a cluster holds each out once in each repeat
            return len(self._choices)
        times = np.bincount(np.concatenate([fold.rows for fold in self.folds]))
        return float(times.sum() / np.count_nonzero(times))

    def errors(self, method: str) -> HeldOutErrors:
        factor = self._variance_factor * self.repeats  # holding a row out again is no new evidence
        curves = self._by_tree.curve(factor), self._by_depth.curve(factor)
        root_loss = float(self._by_tree.root[0] / self._weight)
        costs = None
        if getattr(self._objective, "by_impurity", False):
            totals = self._by_tree.trees[3], self._by_depth.trees[3], self._by_tree.root[3]
            costs = HeldOutCosts(*(np.maximum(total, 0) / self._weight for total in totals))
        return HeldOutErrors(
            method, *curves, root_loss, np.array(self._choices), self._is_test_sample, costs
        )
