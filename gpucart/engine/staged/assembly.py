"""Join large nodes and finished subtrees into trees in preorder."""

import numpy as np

from gpucart.engine.grown import NODE, RULE, Grown, join, raw, rebase
from gpucart.engine.threads import Threads


def assemble(
    levels: list[Grown],
    level_starts: list[np.ndarray],
    finished: list[Grown],
    subtree_starts: np.ndarray,
    threads: Threads,
) -> Grown:
    """Preorder is the order of first positions, with parents first.

    `finished` holds whole subtrees, in the order of the ascending `subtree_starts`. It is
    emptied along the way, so that the tree never lies in memory twice.
    """
    parts = dict(enumerate(finished))
    finished.clear()
    sizes = [size for part in parts.values() for size in tree_sizes(part)]
    large = join(levels or [Grown(np.empty(0, NODE), parts[0].class_weight[:0])])
    n_large = len(large.nodes)
    starts = np.concatenate([*level_starts, subtree_starts])
    order = np.argsort(starts, kind="stable")
    offsets = np.concatenate([[0], np.cumsum(np.array([1] * n_large + sizes)[order])])
    place = np.empty(len(order), np.int64)
    place[order] = offsets[:-1]
    past = np.searchsorted(starts[order], starts[:n_large] + large.nodes["n"])
    large.nodes["size"] = offsets[past] - place[:n_large]

    # The large nodes come last, so the others skip just their places.
    parts[len(parts)] = large
    lengths = [(len(part.nodes), len(part.rules), len(part.levels)) for part in parts.values()]
    firsts = np.cumsum([(0, 0, 0), *lengths], axis=0).tolist()
    n_nodes, n_rules, n_levels = firsts[-1]
    tree = Grown(
        np.empty(n_nodes, NODE),
        np.empty((n_nodes, large.class_weight.shape[1])),
        np.empty(n_rules, RULE),
        np.empty(n_levels, np.int32),
    )
    in_subtree = np.ones(n_nodes, bool)
    in_subtree[place[:n_large]] = False
    free = np.flatnonzero(in_subtree)

    def put(index: int) -> None:
        part, (first_node, first_rule, first_level) = parts.pop(index), firsts[index]
        places = place[:n_large] if part is large else free[first_node:][: len(part.nodes)]
        rebase(part, first_rule, first_level)
        raw(tree.nodes)[places] = raw(part.nodes)
        if part.class_weight.size:
            tree.class_weight[places] = part.class_weight
        raw(tree.rules)[first_rule:][: len(part.rules)] = raw(part.rules)
        tree.levels[first_level:][: len(part.levels)] = part.levels

    threads.each(put, list(parts))
    return tree


def tree_sizes(part: Grown) -> list[int]:
    """Of the whole trees, or subtrees, that lie one after another."""
    size, sizes, root = part.nodes["size"], [], 0
    while root < len(size):
        sizes.append(size.item(root))
        root += sizes[-1]
    return sizes
