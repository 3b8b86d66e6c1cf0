"""What a tree's splits gain on rows that it did not see (after Li and others, 2019).

On its own rows every split gains, and a column of noise with many cuts gains most.
"""

import numpy as np

from gpucart.compile_late import compiled_when_due
from gpucart.tree.records import Grown

_COMPILE_FROM = 500_000  # sums; interpreting this many takes about as long as loading Numba


def unseen_gains(
    tree: Grown, means: np.ndarray, weights: np.ndarray, sums: np.ndarray, n_columns: int
) -> np.ndarray:
    """By column. A split that fits noise gains 0 on average, so a total may be negative.

    `means` are the training means, as (nodes, outputs). `weights` and `sums` are the unseen rows'
    weights and weighted targets by node, of which the splits' may be overwritten. On the training
    rows themselves, this would give the fall in the sum of squares.
    """
    gains, given = np.zeros(n_columns), map(np.ascontiguousarray, (means, weights, sums))
    size, feature = tree.nodes["size"].copy(), tree.nodes["feature"].copy()
    compiled_when_due(_add_gains, means.size / _COMPILE_FROM)(size, feature, *given, gains)
    return gains


def _add_gains(
    size: np.ndarray,
    feature: np.ndarray,
    means: np.ndarray,
    weights: np.ndarray,
    sums: np.ndarray,
    gains: np.ndarray,
) -> None:
    for node in range(len(size) - 1, -1, -1):
        if size[node] == 1:
            continue
        left, gain = node + 1, 0.0
        right = left + size[left]
        weights[node] = weights[left] + weights[right]
        for k in range(means.shape[1]):
            mean, sums[node, k] = means[node, k], sums[left, k] + sums[right, k]
            gain += (means[left, k] - mean) * (sums[left, k] - weights[left] * mean)
            gain += (means[right, k] - mean) * (sums[right, k] - weights[right] * mean)
        gains[feature[node]] += gain
