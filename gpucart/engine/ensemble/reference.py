"""The loops in NumPy. They define the bits, and serve small jobs."""

import numpy as np

from gpucart.engine.arithmetic import fixed_amount, fixed_scale, log
from gpucart.engine.ensemble.exponential import exp
from gpucart.engine.reference.routing import sides_by
from gpucart.tree.packed import Packed
from gpucart.tree.records import LEFT, UNDECIDED

_WALKS_AT_ONCE = 1 << 16  # pairs of a tree and a row


class NumpyLoops:
    def add_trees(
        self, trees: Packed, X: np.ndarray, rows: np.ndarray | None, scores: np.ndarray
    ) -> None:
        rows = np.arange(len(X)) if rows is None else rows
        n_walks = len(trees) * len(rows)
        for first in range(0, n_walks, _WALKS_AT_ONCE):
            tree, i = np.divmod(np.arange(first, min(first + _WALKS_AT_ONCE, n_walks)), len(rows))
            walk, entry = _entries(trees, _leaves(trees, tree, X, rows[i]))
            output = trees.outputs[entry]
            np.add.at(scores, (np.maximum(output, ~output), rows[i[walk]]), trees.amounts[entry])

    def group_sums(
        self, groups: np.ndarray, n_groups: int, terms: np.ndarray, n_terms: int
    ) -> np.ndarray:
        largest, sums = np.zeros(n_groups), np.zeros(n_groups, np.int64)
        np.maximum.at(largest, groups, np.abs(terms))
        scales = fixed_scale(largest, n_terms)
        np.add.at(sums, groups, fixed_amount(terms, scales[groups]))
        return sums / scales

    def softmax(self, scores: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        top = scores.max(axis=0)
        powers = exp(scores - top)
        total = powers.cumsum(axis=0)[-1]  # in class order
        own = scores[labels.astype(np.intp), np.arange(len(labels))]
        return powers / total, log(total) + (top - own)


def _leaves(trees: Packed, tree: np.ndarray, X: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The first entry of the leaf that each row reaches in its tree."""
    first_step, first_entry = trees.starts[tree].T
    at = np.where(trees.starts[tree + 1, 0] > first_step, 0, ~0)
    walking = np.arange(len(at))
    while len(walking := walking[at[walking] >= 0]):
        steps = trees.steps.take(first_step[walking] + at[walking])
        sides = sides_by(steps, trees.levels, X, rows[walking])
        sides = np.where(sides == UNDECIDED, steps["fallback"], sides)
        onward = np.where(sides == LEFT, steps["left"], steps["right"])
        at[walking] = np.where(sides == UNDECIDED, at[walking] + 1, onward)
    return first_entry + ~at


def _entries(trees: Packed, first: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """All entries of these leaves in order, and the leaf of each."""
    counts, open_ended = np.ones(len(first), np.int64), np.arange(len(first))
    while len(open_ended):
        open_ended = open_ended[trees.outputs[first[open_ended] + counts[open_ended] - 1] < 0]
        counts[open_ended] += 1
    leaf = np.repeat(np.arange(len(first)), counts)
    return leaf, (first - (np.cumsum(counts) - counts))[leaf] + np.arange(len(leaf))
