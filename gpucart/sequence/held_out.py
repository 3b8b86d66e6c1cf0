"""The error of every tree in a sequence, on a test sample or by cross-validation."""

from dataclasses import dataclass

import numpy as np

from gpucart.engine.base import Engine
from gpucart.engine.timing import timed
from gpucart.sequence.pruning import TIE, Sequence
from gpucart.sequence.weakest_link import collapse_alphas
from gpucart.table.arrays import to_host
from gpucart.table.sample import Sample, Units
from gpucart.tree.tree import Tree


@dataclass(frozen=True)
class HeldOutErrors:
    method: str  # in words, for reports
    error: np.ndarray  # by tree: loss over the full-data root's loss on the same rows
    se: np.ndarray
    mean_loss: np.ndarray  # by tree: loss per unit of weight

    @property
    def optimal(self) -> int:
        """The smallest tree with the lowest error."""
        return self._smallest_within(self.error.min())

    @property
    def one_se(self) -> int:
        """The smallest tree within one standard error of the optimal one."""
        return self._smallest_within(self.error[self.optimal] + self.se[self.optimal])

    def _smallest_within(self, limit: float) -> int:
        return int(np.flatnonzero(self.error <= limit * (1 + TIE))[-1])


class HeldOutLosses:
    """Collects the sums of w·e, w·e² and w·e·e0 for each tree of a sequence."""

    def __init__(self, engine: Engine, sequence: Sequence, sample: Sample) -> None:
        self._engine, self._sequence, self._sample = engine, sequence, sample
        self._root = sequence.tree(len(sequence.alpha) - 1)
        self._sums = np.zeros((3, len(sequence.alpha)))
        self._root_sums = np.zeros(3)
        self._times_held_out = np.zeros(len(sample.X), np.int32)

    def add_test_sample(self, rows: np.ndarray) -> None:
        self._add(self._sequence.largest, self._sequence.collapses_at, rows)

    def add_fold(self, tree: Tree, rows: np.ndarray) -> None:
        """Each tree of the sequence is stood for by the fold's best tree at a typical alpha."""
        with timed("pruning"):
            roots = np.sqrt(self._sequence.alpha)
            typical = np.append(roots[:-1] * roots[1:], np.inf)
            share = tree.nodes["weight"][0] / self._root.nodes["weight"][0]
            alphas = collapse_alphas(tree)
            order = np.argsort(alphas)  # searching for sorted values is several times faster
            collapses_at = np.empty(len(order), np.int32)
            collapses_at[order] = np.searchsorted(typical * share * (1 + TIE), alphas[order])
        self._add(tree, collapses_at, rows)

    def _add(self, tree: Tree, collapses_at: np.ndarray, rows: np.ndarray) -> None:
        with timed("held-out rows"):
            n_trees = self._sums.shape[1]
            # A node is a leaf from the tree where it collapses until its parent does.
            first = np.zeros(len(tree.nodes), np.intp)
            first[tree.inner] = collapses_at
            last = tree.of_parent(collapses_at, n_trees)
            used = np.flatnonzero(first < last)
            first, last = first[used], last[used]
            by_node = self._node_sums(tree, rows).take(used, axis=0)
            for sums, terms in zip(self._sums, by_node.T, strict=True):
                changes = np.bincount(first, terms, n_trees + 1)
                changes -= np.bincount(last, terms, n_trees + 1)
                sums += np.cumsum(changes[:-1])
            self._root_sums += self._node_sums(self._root, rows)[0]
            np.add.at(self._times_held_out, rows, 1)

    def _node_sums(self, tree: Tree, rows: np.ndarray) -> np.ndarray:
        values, root = np.ascontiguousarray(tree.nodes["value"]), self._root.nodes["value"][0]
        return self._engine.held_out_sums(tree.routes, values, self._sample, rows, float(root))

    def errors(self, method: str, units: Units) -> HeldOutErrors:
        """The standard error is that of a ratio of two sums, by the delta method."""
        loss, squares, products = np.maximum(self._sums, 0)
        root_loss, root_squares, _ = self._root_sums
        times = self._times_held_out
        if root_loss > 0:
            error = loss / root_loss
            magnitude = squares + error * error * root_squares
            variance = magnitude - 2 * error * products
            variance[variance < 1e-14 * magnitude] = 0  # nothing but rounding is left
            repeats = times.sum() / np.count_nonzero(times)  # they bring no new evidence
            # Weights count as repeated rows, so the users' own scale of weights applies.
            se = np.sqrt(variance * repeats) / root_loss / np.sqrt(units.weight(1.0))
        else:  # the root makes no mistake, so a tree can only equal it or do infinitely worse
            error, se = np.where(loss > 0, np.inf, 1.0), np.zeros(len(loss))
        w = self._sample.w
        weight = times.sum() if w is None else np.cumsum(np.sort(to_host(w) * times))[-1]
        return HeldOutErrors(method, error, se, loss / weight)
