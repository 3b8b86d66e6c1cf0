"""What every engine does, and the form in which it returns a tree."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from gpucart.table.arrays import Array
from gpucart.table.sample import Sample

# Trees are arrays of these in preorder. Node i has its left child at i + 1 and its right child
# at i + 1 + size[i + 1], so a subtree is a slice that can move. Twin: `Node` in records.cuh.
NODE = np.dtype(
    [
        ("feature", np.int32),  # -1 in a leaf
        ("size", np.int32),  # nodes in the subtree, this one included
        ("n", np.int32),
        ("depth", np.int32),
        ("threshold", np.float64),  # x <= threshold goes left; 0 in a leaf
        ("gain", np.float64),
        ("weight", np.float64),
        ("value", np.float64),  # engines fill value and risk in regression only
        ("risk", np.float64),
    ]
)

# All that a walk from the root reads, in 16 bytes. Twin: `Route` in records.cuh.
ROUTE = np.dtype([("threshold", np.float64), ("feature", np.int32), ("right", np.int32)])


class Limits(NamedTuple):
    max_depth: int
    min_split: int
    min_leaf: int


@dataclass(frozen=True)
class Grown:
    nodes: np.ndarray  # of NODE
    class_weight: np.ndarray  # (nodes, classes); no columns in regression


Report = Callable[[float], None]  # told now and then what share of a tree is done


class Grower(Protocol):
    """Grows trees on one sample, sharing whatever preparation its engine needs."""

    def grow(self, rows: np.ndarray | None, limits: Limits, report: Report) -> Grown:
        """Grow on the given int32 rows (None for all), whose weights must be positive."""


class Engine(Protocol):
    name: str

    def running(self) -> AbstractContextManager[object]:
        """The context for all other calls. It holds the threads, or selects the GPU."""

    def has_room_for(self, X: Array) -> bool:
        """Whether a fit on `X` is likely to find the memory it needs."""

    def place(self, array: Array) -> Array:
        """`array` where this engine computes. Samples and matrices below must lie there."""

    def grower(self, sample: Sample) -> Grower: ...

    def route(self, routes: np.ndarray, X: Array) -> Array:
        """The preorder index of each row's leaf."""

    def held_out_sums(
        self, routes: np.ndarray, values: np.ndarray, sample: Sample, rows: np.ndarray, root: float
    ) -> np.ndarray:
        """Sums of w·e, w·e² and w·e·e0 over the rows that pass each node: shape (nodes, 3).

        e is the loss of predicting the node's entry in `values`, and e0 of predicting `root`.
        Each sum is in fixed point, scaled by its own largest term and by `len(rows)`.
        """
