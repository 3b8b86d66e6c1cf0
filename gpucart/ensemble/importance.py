"""What a tree's splits gain on rows that it did not see (after Li and others, 2019).

On its own rows every split gains, and a column of noise with many cuts gains most.
"""

import numpy as np

from gpucart.tree.records import Grown


def unseen_gains(
    tree: Grown, means: np.ndarray, weights: np.ndarray, sums: np.ndarray, n_columns: int
) -> np.ndarray:
    """By column. A split that fits noise gains 0 on average, so a total may be negative.

    `means` are the training means, as (nodes, outputs). `weights` and `sums` are the unseen rows'
    weights and weighted targets by node, and 0 but in leaves. On the training rows themselves,
    this would give the fall in the sum of squares.
    """
    size = tree.nodes["size"]
    inner = np.flatnonzero(size > 1)
    # Running totals lose fewer digits about the root's mean. A subtree is a stretch of them.
    totals = np.zeros((len(size) + 1, 1 + means.shape[1]))
    np.cumsum(np.column_stack([weights, sums - weights[:, None] * means[0]]), 0, out=totals[1:])
    parent, gains = means[inner], np.zeros(len(inner))
    for child in (inner + 1, inner + 1 + size[inner + 1]):
        within = totals[child + size[child]] - totals[child]
        excess = within[:, 1:] - within[:, :1] * (parent - means[0])
        gains += ((means[child] - parent) * excess).sum(axis=1)
    return np.bincount(tree.nodes["feature"][inner], gains, n_columns).astype(float)
