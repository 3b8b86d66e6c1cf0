"""Join large nodes and finished subtrees into trees in preorder."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gpucart.engine.staged.stages import GrownSubtrees
from gpucart.engine.threads import Threads
from gpucart.tree.records import NODE, Grown, cut_out, empty_tree, join, raw, rebase, spans


@dataclass(frozen=True)
class HostPart:
    grown: Grown  # whole subtrees, one after another
    sizes: np.ndarray

    @classmethod
    def of(cls, subtree: Grown) -> "HostPart":
        return cls(subtree, subtree.nodes["size"][:1])

    @property
    def n_rules(self) -> int:
        return len(self.grown.rules)

    @property
    def n_levels(self) -> int:
        return len(self.grown.levels)

    def put(self, tree: Grown, places: np.ndarray, first_rule: int, first_level: int) -> None:
        part, first = self.grown, places.item(0)
        at = spans(places, self.sizes) if len(places) > 1 else slice(first, first + len(part.nodes))
        rebase(part, first_rule, first_level)
        raw(tree.nodes)[at] = raw(part.nodes)
        if part.class_weight.size:
            tree.class_weight[at] = part.class_weight
        if len(part.rules):
            raw(tree.rules)[first_rule:][: len(part.rules)] = raw(part.rules)
        tree.levels[first_level:][: len(part.levels)] = part.levels


def assemble(
    levels: list[Grown],
    level_starts: list[np.ndarray],
    finished: list[GrownSubtrees],
    subtree_starts: np.ndarray,
    n_classes: int,
    threads: Threads,
) -> Grown:
    """Preorder is the order of first positions, with parents first.

    `finished` holds whole subtrees, in the order of the ascending `subtree_starts`. It is
    emptied along the way, so that the tree never lies in memory twice.
    """
    large = join(levels or [Grown(np.empty(0, NODE), np.empty((0, n_classes)))])
    n_large, starts = len(large.nodes), np.concatenate([*level_starts, subtree_starts])
    sizes = np.concatenate([np.ones(n_large, np.int64), *(part.sizes for part in finished)])
    order = np.argsort(starts, kind="stable")
    offsets = np.concatenate([[0], np.cumsum(sizes[order])])
    place = np.empty(len(order), np.int64)
    place[order] = offsets[:-1]
    past = np.searchsorted(starts[order], starts[:n_large] + large.nodes["n"])
    large.nodes["size"] = offsets[past] - place[:n_large]

    lengths = [(len(part.sizes), part.n_rules, part.n_levels) for part in finished]
    firsts = np.cumsum([(n_large, 0, 0), *lengths], axis=0).tolist()
    _, n_rules, n_levels = firsts[-1]
    pools = n_rules + len(large.rules), n_levels + len(large.levels)
    tree, parts = empty_tree(int(offsets[-1]), n_classes, *pools), dict(enumerate(finished))
    finished.clear()

    def put(index: int) -> None:
        (first, *in_pools), (last, *_) = firsts[index : index + 2]
        parts.pop(index).put(tree, place[first:last], *in_pools)

    threads.each(put, list(parts))
    if n_large:  # last, because a part may overwrite the places between its subtrees
        HostPart(large, sizes[:n_large]).put(tree, place[:n_large], n_rules, n_levels)
    return tree


def single_trees(forest: Grown) -> Iterator[Grown]:
    """The whole trees that lie one after another."""
    root = 0
    while root < len(forest.nodes):
        end = root + forest.nodes["size"].item(root)
        yield cut_out(forest, slice(root, end))
        root = end
