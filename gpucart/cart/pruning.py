"""The nested trees of cost-complexity pruning, held as one tree with a step on each split."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpucart.cart.weakest_link import collapse_alphas
from gpucart.tree.tree import Tree

TIE = 1e-10  # alphas, or errors, within this relative distance count as equal
_LEAST_IMPROVEMENT = 1e-290  # whose share in an alpha cannot underflow


@dataclass(frozen=True)
class PruningSteps:
    collapses_at: np.ndarray  # for each of largest.shape.inner, the first tree without that split
    alpha: np.ndarray  # by tree: the lowest complexity at which it is the best
    leaves: np.ndarray
    train_error: np.ndarray  # risk over the root's risk

    @classmethod
    def of(cls, largest: Tree, improvements: np.ndarray, alphas: np.ndarray) -> "PruningSteps":
        order = np.argsort(alphas)
        ascending = np.concatenate([[0.0], alphas[order]])
        begins_step = ascending[1:] > ascending[:-1] * (1 + TIE)
        collapses_at = np.empty(len(order), np.int32)
        collapses_at[order] = np.cumsum(begins_step)
        alpha = np.concatenate([[0.0], ascending[1:][begins_step]])

        removed = np.bincount(collapses_at, minlength=len(alpha))
        added_risk = np.bincount(collapses_at, improvements, len(alpha))
        leaf_risk = largest.nodes["risk"][largest.shape.size == 1]
        risk = np.cumsum(leaf_risk)[-1] + np.cumsum(added_risk)  # cumsum has one order everywhere
        train_error = risk / risk[-1] if risk[-1] > 0 else np.ones(1)
        return cls(collapses_at, alpha, largest.shape.n_leaves - np.cumsum(removed), train_error)


@dataclass(frozen=True)
class Sequence:
    """Tree 0 is the largest, and the last is the root alone.

    The largest tree predicts without the steps, so they are worked out when first asked for.
    """

    largest: Tree
    known: PruningSteps | np.ndarray  # or else each split's improvement

    @classmethod
    def of(cls, grown: Tree, improvements: np.ndarray) -> "Sequence":
        helps = improvements >= _LEAST_IMPROVEMENT
        if helps.all():
            return cls(grown, improvements)
        shape = grown.shape
        if (improvements[~helps] == 0).all():  # a split stays if any at or below it helps
            before = np.concatenate([[0], np.cumsum(helps)])
            kept = before[np.arange(len(helps)) + shape.size[shape.inner] // 2] > before[:-1]
            return cls(grown.with_splits(kept), improvements[kept])
        alphas = collapse_alphas(shape, improvements)
        kept = alphas > 0
        largest = grown.with_splits(kept)
        return cls(largest, PruningSteps.of(largest, improvements[kept], alphas[kept]))

    @cached_property
    def steps(self) -> PruningSteps:
        if isinstance(self.known, PruningSteps):
            return self.known
        return PruningSteps.of(
            self.largest, self.known, collapse_alphas(self.largest.shape, self.known)
        )

    @property
    def collapses_at(self) -> np.ndarray:
        return self.steps.collapses_at

    @property
    def alpha(self) -> np.ndarray:
        return self.steps.alpha

    @property
    def leaves(self) -> np.ndarray:
        return self.steps.leaves

    @property
    def train_error(self) -> np.ndarray:
        return self.steps.train_error

    def tree(self, index: int) -> Tree:
        return self.largest.with_splits(self.collapses_at > index)

    def by_depth(self) -> tuple[np.ndarray, np.ndarray]:
        """Leaves and relative training error of the largest tree, cut at each depth."""
        shape, risk = self.largest.shape, self.largest.nodes["risk"]
        is_leaf = shape.size == 1
        at_depth, ended = (np.bincount(shape.depth, risk * m) for m in (~is_leaf, is_leaf))
        leaves = np.bincount(shape.depth, ~is_leaf) + np.cumsum(np.bincount(shape.depth, is_leaf))
        error = (at_depth + np.cumsum(ended)) / risk[0] if risk[0] > 0 else np.ones(1)
        return leaves.astype(np.int64), error

    def at_most(self, leaves: int) -> int:
        """The largest tree with no more leaves than this."""
        return int(np.argmax(self.leaves <= leaves))

    def best_at(self, alpha: float) -> int:
        """The smallest tree that minimises risk + alpha × leaves."""
        return int(np.searchsorted(self.alpha, alpha * (1 + TIE), side="right")) - 1
