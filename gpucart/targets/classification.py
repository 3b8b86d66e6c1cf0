"""The objectives of classification trees, with priors and costs (Breiman and others, chapter 4).

Sums over classes are loops or NumPy's own, never BLAS, whose rounding depends on the machine.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from gpucart.engine.arithmetic import fixed_scale, fixed_weight
from gpucart.engine.base import Job
from gpucart.table.arrays import namespace, to_host
from gpucart.table.sample import ClassCodes, Sample
from gpucart.targets.objective import HeldOutRows, LeafClasses, Objective
from gpucart.targets.rows import RowSource, Selection
from gpucart.targets.smoothing import smoothed
from gpucart.targets.wording import BRIER, Wording
from gpucart.tree.shape import Shape
from gpucart.tree.tree import Tree

ROOT = Shape(np.ones(1, np.int32), np.zeros(1, np.int32))
_TIE = 1e-12  # priors and costs bring rounding, so class costs this close count as equal
_LEAST_SHARE = 1e-100  # a class is emphasised as if it weighed this much, so that squares fit
_BLOCK_CELLS = 1 << 21


def class_totals(sample: Sample, rows: np.ndarray | None) -> np.ndarray:
    rows = to_host(sample.all_if_none(rows))
    return class_sums(ROOT, np.zeros(len(rows), np.int32), sample.labels, rows)[0, :-1]


def class_sums(
    shape: Shape, leaves: np.ndarray, labels: ClassCodes, rows: np.ndarray
) -> np.ndarray:
    """The weight of these rows by node and class. A last column is for unknown classes."""
    return shape.add_up(class_sums_at(len(shape.size), leaves, labels, rows))


def class_sums_at(
    n_nodes: int, leaves: np.ndarray, labels: ClassCodes, rows: np.ndarray
) -> np.ndarray:
    """The same, but only at the nodes where the rows stop."""
    label, w, width = labels.y[rows], labels.w, labels.n_classes + 1
    cell, n_cells = leaves.astype(np.int64) * width + label, n_nodes * width
    if w is None:
        totals: np.ndarray = np.bincount(cell, np.ones(len(rows)), n_cells)
    elif n_cells > len(rows):  # most are empty
        totals, (used, cell) = np.zeros(n_cells), np.unique(cell, return_inverse=True)
        totals[used] = weigh_cells(cell, w[rows], len(used))
    else:
        totals = weigh_cells(cell, w[rows], n_cells)
    return totals.reshape(-1, width)


def weigh_cells(cell: np.ndarray, w: np.ndarray, n_cells: int) -> np.ndarray:
    """Fixed point makes row order immaterial, and a scale per cell keeps light ones precise."""
    scales = fixed_scale(heaviest_by_cell(cell, w, n_cells), len(w))
    return fixed_by_cell(cell, w, scales) / scales


def heaviest_by_cell(cell: np.ndarray, w: np.ndarray, n_cells: int) -> np.ndarray:
    heaviest = np.zeros(n_cells)
    np.maximum.at(heaviest, cell, w)
    return heaviest


def fixed_by_cell(cell: np.ndarray, w: np.ndarray, scales: np.ndarray) -> np.ndarray:
    sums = np.zeros(len(scales), np.int64)
    np.add.at(sums, cell, fixed_weight(w, scales[cell]))
    return sums


def _in_blocks(tree: Tree, count: int, work: Callable[[slice], np.ndarray]) -> np.ndarray:
    """A few nodes at a time, so that temporaries of nodes × classes stay small."""
    step = _BLOCK_CELLS // tree.class_weight.shape[1]
    return np.concatenate([work(slice(i, i + step)) for i in range(0, max(count, 1), step)])


@dataclass(frozen=True)
class Classification(Objective):
    priors: np.ndarray | None  # None takes the classes' shares of the data
    costs: np.ndarray | None  # [true, predicted]; None charges 1 for any mistake
    by_impurity: bool  # whether the risk is the Gini impurity, or else the cost of mistakes
    smoothing: float = 0.0  # the rows that a node borrows from its parent

    @property
    def is_plain(self) -> bool:
        return self.priors is None and self.costs is None

    def emphasis(self, totals: np.ndarray) -> np.ndarray:
        """What a unit of each class's weight counts for: its prior over its share."""
        if self.priors is None:
            return np.ones(len(totals))
        floored = np.maximum(totals, _LEAST_SHARE * totals.sum())
        return self.priors * totals.sum() / np.where(totals > 0, floored, np.inf)

    def class_factors(self, source: RowSource, rows: Selection) -> np.ndarray | None:
        """Altered priors, which let costs steer the splits. None if all classes count alike."""
        if self.is_plain:
            return None
        totals = source.class_totals(rows)
        factors = self.emphasis(totals)
        if self.costs is not None:
            stakes = self.costs.sum(axis=1)
            priors = totals / totals.sum() if self.priors is None else self.priors
            factors = factors * stakes / (priors * stakes).sum()
        if np.abs(factors[totals > 0] - 1).max() <= _TIE:
            return None
        return np.where(totals > 0, factors, 1.0)

    def job(self, plain: Job, sample: Sample, factors: np.ndarray | None) -> Job:
        if factors is None:
            return plain
        by_row = namespace(sample.y).asarray(factors)[sample.y.astype(np.int32)]
        return replace(plain, weight=sample.weighted(by_row), class_unit=1 / factors)

    def settle(
        self, tree: Tree, job: Job, sample: Sample, source: RowSource, rows: Selection
    ) -> None:
        if len(job.class_unit):
            tree.class_weight[:] = source.routed(tree, rows).class_weights(tree.shape)[:, :-1]
            tree.nodes["weight"] = tree.class_weight.sum(axis=1)

    def worded(self, words: Wording) -> Wording:
        loss = words.loss if self.costs is None else "mean cost"
        loss = BRIER if self.by_impurity else loss
        return replace(words, loss=loss, root_loss=loss, fit=loss)

    def masses(self, tree: Tree, nodes: slice | np.ndarray) -> np.ndarray:
        if self.priors is None:
            return tree.class_weight[nodes]
        return tree.class_weight[nodes] * self.emphasis(tree.class_weight[0])

    def probabilities(self, tree: Tree, nodes: slice | np.ndarray = slice(None)) -> np.ndarray:
        if not (self.smoothing or tree.constraints):
            return self.shares(tree, nodes)
        if (key := (self.smoothing, self.priors is None or self.priors.tobytes())) not in tree.memo:
            shares = self.shares(tree, slice(None))
            if self.smoothing:
                shares = smoothed(shares, tree.shape, tree.nodes["n"], self.smoothing)
            tree.memo[key] = tree.order.shares(shares) if tree.constraints else shares
        return tree.memo[key][nodes]

    def shares(self, tree: Tree, nodes: slice | np.ndarray) -> np.ndarray:
        """Of the nodes' own rows, given the priors."""
        masses = self.masses(tree, nodes)
        return masses / masses.sum(axis=1, keepdims=True)

    def cost_of(self, masses: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """The cost of predicting a class in each node."""
        cost = np.zeros(len(masses))
        for true, mass in enumerate(masses.T):  # the total less one class would lose light ones
            price = predicted != true if self.costs is None else self.costs[true, predicted]
            cost += mass * price
        return cost

    def scored(self, tree: Tree) -> Tree:
        nodes = tree.nodes.copy() if self.by_impurity else tree.nodes  # both may score one tree
        scored = replace(tree, nodes=nodes)
        nodes["value"], nodes["risk"] = _in_blocks(
            tree, len(nodes), partial(self._scores, scored)
        ).T
        if tree.constraints and self.by_impurity:  # it becomes the Brier score of shares in order
            shares = self.shares(tree, slice(None))
            moved = tree.order.shares(shares)[:, 1] - shares[:, 1]
            nodes["risk"] += 2 * self.masses(tree, slice(None)).sum(axis=1) * (moved * moved)
        return scored

    def _scores(self, tree: Tree, nodes: slice) -> np.ndarray:
        """Each node's class and risk."""
        masses = self.masses(tree, nodes)
        odds = self.probabilities(tree, nodes) if self.smoothing or tree.constraints else masses
        if self.costs is None:
            predicted = (odds >= odds.max(axis=1, keepdims=True) * (1 - _TIE)).argmax(axis=1)
        else:
            costs = sum(own[:, None] * row for own, row in zip(odds.T, self.costs, strict=True))
            predicted = (costs <= np.min(costs, axis=1, keepdims=True) * (1 + _TIE)).argmax(axis=1)
        if self.by_impurity:
            before = np.cumsum(masses, axis=1)
            risk = 2 * (masses[:, 1:] * (before[:, :-1] / before[:, -1:])).sum(axis=1)
        else:
            risk = self.cost_of(masses, predicted)
        return np.column_stack([predicted, risk])

    def improvements(self, tree: Tree) -> np.ndarray:
        return _in_blocks(tree, len(tree.shape.inner), lambda block: self._gains(tree, block))

    def _gains(self, tree: Tree, splits: slice) -> np.ndarray:
        inner, risk = tree.shape.inner[splits], tree.nodes["risk"]
        children = inner + 1, tree.shape.right[splits]
        if self.by_impurity and tree.constraints:
            drop = risk[inner] - (risk[children[0]] + risk[children[1]])
            return np.where(drop > _TIE * risk[inner], drop, 0.0)
        if self.by_impurity:
            left, right = (self.masses(tree, child) for child in children)
            on_left, on_right = left.sum(axis=1), right.sum(axis=1)
            shift = left / on_left[:, None] - right / on_right[:, None]
            gain = (shift * shift).sum(axis=1) * (on_left / (on_left + on_right) * on_right)
            return np.where(gain > 1e-20 * risk[inner], gain, 0.0)
        predicted = tree.nodes["value"][inner].astype(np.intp)
        left, right = (self.cost_of(self.masses(tree, c), predicted) - risk[c] for c in children)
        return np.where(left + right > 2 * _TIE * risk[inner], left + right, 0.0)

    def node_losses(self, tree: Tree, root: Tree, held: HeldOutRows) -> np.ndarray:
        weights = held.routed.class_weights(tree.shape)
        emphasis = np.ones(weights.shape[1])
        if self.priors is not None:
            emphasis[:-1] = self.emphasis(held.source.class_totals(held.population))
        at_root = self._losses(root, slice(1)) * emphasis

        def sums(nodes: slice) -> np.ndarray:
            losses = self._losses(tree, nodes) * emphasis
            costs = weights[nodes] * losses
            terms = [costs, costs * losses, costs * at_root]
            if self.by_impurity:
                terms.append(weights[nodes] * (self._prices_in(tree, nodes) * emphasis))
            return np.column_stack([own.sum(axis=1) for own in terms])

        return _in_blocks(tree, len(weights), sums)

    def _losses(self, tree: Tree, nodes: slice) -> np.ndarray:
        """Per node, the loss for a row of each class, and last for one of an unknown class."""
        if self.by_impurity:  # the Brier score
            shares = np.pad(self.probabilities(tree, nodes), ((0, 0), (0, 1)))
            squares = shares * shares
            return (1 - shares) * (1 - shares) + (squares.sum(axis=1, keepdims=True) - squares)
        return self._prices_in(tree, nodes)

    def _prices_in(self, tree: Tree, nodes: slice) -> np.ndarray:
        predicted = tree.nodes["value"][nodes].astype(np.intp)
        return self.prices(np.arange(tree.class_weight.shape[1] + 1), predicted[:, None])

    def prices(self, true: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """The cost of each prediction. An unknown class costs the worst mistake."""
        if self.costs is None:
            return 1.0 * (true != predicted)
        return np.vstack([self.costs, self.costs.max(axis=0)])[true, predicted]

    def leaf_classes(self, tree: Tree) -> LeafClasses:
        weight = tree.class_weight
        node, label = np.nonzero((weight > 0) & (tree.shape.size == 1)[:, None])
        cells = node.astype(np.int32), label.astype(np.uint16), weight[node, label]
        smoothing = tree.nodes["n"].copy(), self.smoothing
        constrained = self.probabilities(tree)[:, 1].copy() if tree.constraints else None
        return LeafClasses(*cells, self.emphasis(weight[0]), *smoothing, constrained)
