"""Pull a forest's leaves towards their ancestors (Agarwal and others, 2022).

A split of n rows keeps n / (n + strength) of the difference that it makes. So a leaf's value
becomes a weighted mean of the means on its path. Two leaves share the part above the split that
parts them, so any order between that split's two sides survives.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gpucart.compile_late import compiled_when_due
from gpucart.tree.monotone import Constraints, Order
from gpucart.tree.packed import Packed
from gpucart.tree.records import Grown

_COMPILE_FROM = 500_000  # means; interpreting this many takes about as long as loading Numba


class Outline(NamedTuple):
    """What shrinking needs of a tree beside its leaves, by node."""

    size: np.ndarray
    n: np.ndarray
    depth: int  # the greatest
    order: Order | None

    @classmethod
    def of(cls, tree: Grown, constraints: Constraints = ()) -> "Outline":
        nodes, order = tree.nodes, Order.of(tree.nodes, constraints) if constraints else None
        return cls(nodes["size"].copy(), nodes["n"].copy(), int(nodes["depth"].max()), order)


def shrunk_means(
    outline: Outline, means: np.ndarray, strengths: np.ndarray, is_wanted: np.ndarray
) -> np.ndarray:
    """Of the wanted leaves, as (leaves, outputs, strengths). Only paths to them are worked out."""
    before = np.zeros(len(means) + 1, np.int32)
    np.cumsum(is_wanted, out=before[1:])
    out = np.empty((before[-1], means.shape[1], len(strengths)))
    loop = compiled_when_due(_shrink, 2 * out.size / _COMPILE_FROM)
    loop(
        outline.size, outline.n, outline.depth, np.ascontiguousarray(means), strengths, before, out
    )
    return out


def _shrink(
    size: np.ndarray,
    n: np.ndarray,
    depth: int,
    means: np.ndarray,
    strengths: np.ndarray,
    before: np.ndarray,
    out: np.ndarray,
) -> None:
    """`before` counts the wanted leaves ahead of each node."""
    (_, n_outputs, n_strengths), node, level = out.shape, 0, 0
    # By depth: the ancestors' part of a value, the share that is left, and where the parent ends.
    inherited = np.zeros((depth + 1, n_outputs, n_strengths))
    share, ends = np.ones((depth + 1, n_strengths)), np.full(depth + 1, len(size))
    while node < len(size):
        while ends[level] <= node:
            level -= 1
        end = node + size[node]
        if before[end] == before[node]:
            node = end
            continue
        if size[node] == 1:
            for k in range(n_outputs):
                for s in range(n_strengths):
                    own = share[level, s] * means[node, k]
                    out[before[node], k, s] = inherited[level, k, s] + own
        else:
            ends[level + 1] = end
            for s in range(n_strengths):
                share[level + 1, s] = n[node] / (n[node] + strengths[s])
            for k in range(n_outputs):
                for s in range(n_strengths):
                    own = (share[level, s] - share[level + 1, s]) * means[node, k]
                    inherited[level + 1, k, s] = inherited[level, k, s] + own
            level += 1
        node += 1


def _average_upwards(size: np.ndarray, weight: np.ndarray, means: np.ndarray) -> None:
    for node in range(len(size) - 1, -1, -1):
        if size[node] > 1:
            left, right = node + 1, node + 1 + size[node + 1]
            weight[node] = weight[left] + weight[right]
            for k in range(means.shape[1]):
                step = means[right, k] - means[left, k]
                means[node, k] = means[left, k] + weight[right] / weight[node] * step


def shrunk(tree: Packed, outline: Outline, strength: float, n_outputs: int) -> Packed:
    """Every leaf then has an entry for each output. `tree` is spent.

    A split's mean is taken from its leaves', so it heeds any bounds that they were held to.
    """
    is_last, leaves = tree.outputs >= 0, np.flatnonzero(outline.size == 1)
    leaf_of: np.ndarray = np.cumsum(is_last) - is_last
    means, weight = np.zeros((len(outline.size), n_outputs)), np.zeros(len(outline.size))
    means[leaves[leaf_of], np.maximum(tree.outputs, ~tree.outputs)] = tree.amounts
    weight[leaves] = tree.weights[is_last]
    compiled_when_due(_average_upwards, means.size / _COMPILE_FROM)(outline.size, weight, means)
    amounts = shrunk_means(outline, means, np.array([strength]), outline.size == 1).ravel()
    if n_outputs == 1:
        return replace(tree, amounts=amounts)

    for onward in (tree.steps["left"], tree.steps["right"]):
        ends = np.flatnonzero(onward < 0)
        onward[ends] = ~(leaf_of[~onward[ends]] * n_outputs)
    outputs = np.append(~np.arange(n_outputs - 1), n_outputs - 1).astype(np.int32)
    return replace(
        tree,
        starts=np.array([[0, 0], [len(tree.steps), len(amounts)]], np.int64),
        amounts=amounts,
        outputs=np.tile(outputs, len(leaves)),
        weights=weight[leaves].repeat(n_outputs),
    )
