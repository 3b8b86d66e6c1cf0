"""The alpha at which each split collapses, in O(n log n)."""

import numpy as np

from gpucart.compile_late import compiled_when_due
from gpucart.tree.shape import Shape

_COMPILE_FROM = 30_000  # splits; interpreting this many takes as long as loading Numba


def collapse_alphas(shape: Shape, improvements: np.ndarray) -> np.ndarray:
    """One alpha for each of `shape.inner`, never above its parent's."""
    n = len(shape.inner)
    split_number = np.full(len(shape.size), -1, np.int32)
    split_number[shape.inner] = np.arange(n, dtype=np.int32)
    children = np.column_stack([split_number[shape.inner + 1], split_number[shape.right]])
    alpha = np.empty(n)
    loop = compiled_when_due(_collapse, n / _COMPILE_FROM)
    loop(children, improvements.copy(), np.ones(n), np.full((n, 2), -1, np.int32), alpha)
    return alpha


def _collapse(
    children: np.ndarray, drop: np.ndarray, count: np.ndarray, heap: np.ndarray, alpha: np.ndarray
) -> None:
    """Bottom-up, each split tops a skew heap of the groups of splits below it, by alpha.

    A group collapses as one: it has `count` splits that lower the risk by `drop` together. A
    split takes in every group that would outlast it, since those can only go when it does.
    """
    for split in range(len(alpha) - 1, -1, -1):
        first, second = children[split, 0], children[split, 1]
        while True:
            tail = split  # merge the two heaps, and hang the result under the split
            while first >= 0 and second >= 0:
                if alpha[first] < alpha[second]:
                    first, second = second, first
                heap[tail, 0] = first
                tail, first = first, heap[first, 1]
                heap[tail, 1] = heap[tail, 0]
            heap[tail, 0] = max(first, second)

            alpha[split] = drop[split] / count[split]
            top = heap[split, 0]
            if top < 0 or alpha[top] <= alpha[split]:
                break
            drop[split] += drop[top]
            count[split] += count[top]
            first, second = heap[top, 0], heap[top, 1]

    for split in range(len(alpha)):
        for side in range(2):
            child = children[split, side]
            if child >= 0:
                alpha[child] = min(alpha[child], alpha[split])
