"""Pull a forest's leaves towards their ancestors (Agarwal and others, 2022).

A split of n rows keeps n / (n + strength) of the difference that it makes. So a leaf's value
becomes a weighted mean of the means on its path. Two leaves share the part above the split that
parts them, so any order between that split's two sides survives.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gpucart.tree.monotone import Constraints, Order
from gpucart.tree.packed import Packed
from gpucart.tree.records import Grown


class Outline(NamedTuple):
    """What shrinking needs of a tree beside its leaves, by node."""

    size: np.ndarray
    n: np.ndarray
    order: Order | None

    @classmethod
    def of(cls, tree: Grown, constraints: Constraints = ()) -> "Outline":
        order = Order.of(tree.nodes, constraints) if constraints else None
        return cls(tree.nodes["size"].copy(), tree.nodes["n"].copy(), order)

    def levels(self, wanted: np.ndarray | None = None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The nodes at each depth: the left children, then the right. Also which of them split."""
        nodes = np.zeros(1, np.int64)
        while len(nodes):
            is_split = self.size[nodes] > 1
            splits = np.flatnonzero(is_split if wanted is None else is_split & wanted[nodes])
            yield nodes, splits
            left = nodes[splits] + 1
            nodes = np.concatenate([left, left + self.size[left]])


def shrunk_means(
    outline: Outline, means: np.ndarray, strengths: np.ndarray, nodes: np.ndarray
) -> np.ndarray:
    """Of these nodes, as (nodes, strengths, outputs). Only the paths to them are worked out."""
    size, before = outline.size, np.zeros(len(outline.size) + 1, np.int32)
    before[nodes + 1] = 1
    np.cumsum(before, out=before)
    wanted = before[np.arange(len(size)) + size] > before[:-1]
    place, found, n_found = np.empty(len(size), np.int64), [], 0
    # By node of a level: its ancestors' part of its value, and the share that is left to it.
    inherited, share = np.zeros((1, len(strengths), means.shape[1])), np.ones((1, 1, 1))
    for level, splits in outline.levels(wanted):
        own, half = means[level][:, None], len(inherited)
        found.append(inherited + share * own.reshape(-1, half, *own.shape[1:]))
        found[-1] = found[-1].reshape(len(level), *inherited.shape[1:])
        place[level], n_found = np.arange(n_found, n_found + len(level)), n_found + len(level)
        n, parents = outline.n[level[splits], None, None], splits % half
        kept = n / (n + strengths[:, None])
        inherited, share = inherited[parents] + (share[parents] - kept) * own[splits], kept
    return np.concatenate(found)[place[nodes]]


def shrunk(tree: Packed, outline: Outline, strength: float, n_outputs: int) -> Packed:
    """Every leaf then has an entry for each output. `tree` is spent.

    A split's mean is taken from its leaves', so it heeds any bounds that they were held to.
    """
    is_last, leaves = tree.outputs >= 0, np.flatnonzero(outline.size == 1)
    leaf_of: np.ndarray = np.cumsum(is_last) - is_last
    means, weight = np.zeros((len(outline.size), n_outputs)), np.zeros((len(outline.size), 1))
    means[leaves[leaf_of], np.maximum(tree.outputs, ~tree.outputs)] = tree.amounts
    weight[leaves, 0] = tree.weights[is_last]
    for level, splits in reversed(list(outline.levels())):
        parent = level[splits]
        left, right = parent + 1, parent + 1 + outline.size[parent + 1]
        weight[parent] = total = weight[left] + weight[right]
        means[parent] = means[left] + weight[right] / total * (means[right] - means[left])
    amounts = shrunk_means(outline, means, np.array([strength]), leaves).ravel()
    if n_outputs == 1:
        return replace(tree, amounts=amounts)

    for onward in (tree.steps["left"], tree.steps["right"]):
        onward[onward < 0] = ~(leaf_of[~onward[onward < 0]] * n_outputs)
    outputs = np.append(~np.arange(n_outputs - 1), n_outputs - 1).astype(np.int32)
    return replace(
        tree,
        starts=np.array([[0, 0], [len(tree.steps), len(amounts)]], np.int64),
        amounts=amounts,
        outputs=np.tile(outputs, len(leaves)),
        weights=weight[leaves, 0].repeat(n_outputs),
    )
