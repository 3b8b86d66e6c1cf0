"""The shape of a tree in preorder. Nothing here recurses, so depth is no limit."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True)
class Shape:
    """A `kept` mask runs along `inner`. The parent of a kept split must be kept."""

    size: np.ndarray  # nodes in each node's subtree
    depth: np.ndarray

    @classmethod
    def of_splits(cls, is_split: np.ndarray) -> "Shape":
        """From which nodes split. A subtree ends where its leaves first outnumber its splits."""
        n = len(is_split)
        here, steps = np.arange(n), np.where(is_split, 1, -1)
        surplus = np.cumsum(steps)
        by_surplus = np.sort(surplus * n + here)
        last = by_surplus[np.searchsorted(by_surplus, (surplus - steps - 1) * n + here)] % n
        depth = here - np.bincount(last + 1, minlength=n + 1).cumsum()[:n]
        return cls((last + 1 - here).astype(np.int32), depth.astype(np.int32))

    @cached_property
    def inner(self) -> np.ndarray:
        """The nodes that split. Each one's left child is the next node."""
        return np.flatnonzero(self.size > 1)

    @cached_property
    def right(self) -> np.ndarray:
        """The right child of each of `inner`."""
        return self.inner + 1 + self.size[self.inner + 1]

    @property
    def n_leaves(self) -> int:
        return (len(self.size) + 1) // 2

    @cached_property
    def max_depth(self) -> int:
        return int(self.depth.max())

    @cached_property
    def leaf_numbers(self) -> np.ndarray:
        """NODE: 1 to K for the leaves from left to right, and 0 for the other nodes."""
        is_leaf = self.size == 1
        return np.cumsum(is_leaf) * is_leaf

    def bare(self) -> "Shape":
        """A copy without what is cached, to keep for long."""
        return Shape(self.size, self.depth)

    def of_parent(self, by_split: np.ndarray, for_root: object) -> np.ndarray:
        """For each node, its parent's entry in `by_split`, which runs along `inner`."""
        inherited = np.empty(len(self.size), by_split.dtype)
        inherited[0] = for_root
        inherited[self.inner + 1] = inherited[self.right] = by_split
        return inherited

    def families(self) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """The splits at each depth from the root down, with their left and right children."""
        depth = self.depth[self.inner]
        levels = np.split(np.argsort(depth, kind="stable"), np.cumsum(np.bincount(depth))[:-1])
        return [(self.inner[own], self.inner[own] + 1, self.right[own]) for own in levels]

    def add_up(self, by_node: np.ndarray) -> np.ndarray:
        """Sum over each subtree, in place. From the leaves up, no light one is lost in rounding."""
        for parents, left, right in reversed(self.families()):
            by_node[parents] += by_node[left] + by_node[right]
        return by_node

    def leaves_under(self, kept: np.ndarray, leaves: np.ndarray) -> np.ndarray:
        """Where rows that reach these `leaves` stop if only the `kept` splits are made."""
        stops = self.of_parent(kept, True)
        stops[self.inner[kept]] = False
        return np.flatnonzero(stops)[np.cumsum(stops)[leaves] - 1]
