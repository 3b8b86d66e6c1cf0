"""Join large nodes and finished subtrees into one tree in preorder."""

import numpy as np

from gpucart.engine.grown import NODE, Grown, join, join_pools, raw


def assemble(
    levels: list[Grown],
    level_starts: list[np.ndarray],
    finished: list[Grown],
    subtree_starts: np.ndarray,
) -> Grown:
    """Preorder is the order of first positions, with parents first.

    `finished` holds whole subtrees, in the order of the ascending `subtree_starts`. It is
    emptied along the way, so that the tree never lies in memory twice.
    """
    if not levels:
        return join(finished)
    large = join(levels)
    n_large = len(large.nodes)
    starts = np.concatenate([*level_starts, subtree_starts])
    sizes = np.concatenate([np.ones(n_large, np.int64), *map(_subtree_sizes, finished)])
    order = np.argsort(starts, kind="stable")
    offsets = np.concatenate([[0], np.cumsum(sizes[order])])
    place = np.empty(len(order), np.int64)
    place[order] = offsets[:-1]
    past = np.searchsorted(starts[order], starts[:n_large] + large.nodes["n"])
    large.nodes["size"] = offsets[past] - place[:n_large]

    class_weight = np.empty((offsets[-1], large.class_weight.shape[1]))
    tree = Grown(np.empty(offsets[-1], NODE), class_weight, *join_pools([large, *finished]))
    _put(tree, place[:n_large], large)
    in_subtree = np.ones(offsets[-1], bool)
    in_subtree[place[:n_large]] = False
    free = np.flatnonzero(in_subtree)
    while finished:
        part = finished.pop(0)
        _put(tree, free[: len(part.nodes)], part)
        free = free[len(part.nodes) :]
    return tree


def _subtree_sizes(part: Grown) -> np.ndarray:
    size, sizes, root = part.nodes["size"], [], 0
    while root < len(size):
        sizes.append(size.item(root))
        root += sizes[-1]
    return np.array(sizes)


def _put(tree: Grown, places: np.ndarray, part: Grown) -> None:
    raw(tree.nodes)[places] = raw(part.nodes)
    if part.class_weight.size:
        tree.class_weight[places] = part.class_weight
