"""What every engine does, and what it is asked."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from gpucart.engine.grown import Grown
from gpucart.table.arrays import Array
from gpucart.table.sample import Sample

MAX_RULES = 100  # surrogates per node, and competitors


class Recipe(NamedTuple):
    """Twin: `Recipe` in records.cuh."""

    criterion: int  # a constant of `arithmetic`
    max_depth: int
    min_split: int
    min_leaf: int
    max_competitors: int = 0
    max_surrogates: int = 0
    min_weight: float = 0.0
    level_penalty: float = 0.0


@dataclass(frozen=True)
class Job:
    """One tree to grow on a sample.

    Splits are judged with `weight`, into which priors, costs and exposures are folded, and the
    nodes' weights are sums of it. Surrogates and default sides use the sample's own weights.
    """

    recipe: Recipe
    rows: np.ndarray | None  # int32, or None for all; their weights are positive
    target: Array
    weight: Array | None
    column_factor: np.ndarray  # multiplies a column's gains when they compete; 0 bars it
    wants_surrogates: np.ndarray  # by column: whether splits on it get any
    class_unit: np.ndarray  # own weight per unit of `weight`, by class; empty if that is 1


Report = Callable[[float], None]  # told now and then what share of a tree is done


class Grower(Protocol):
    """Grows trees on one sample, sharing whatever preparation its engine needs."""

    def grow(self, job: Job, report: Report) -> Grown: ...


class Engine(Protocol):
    name: str

    def running(self) -> AbstractContextManager[object]:
        """The context for all other calls. It holds the threads, or selects the GPU."""

    def has_room_for(self, X: Array) -> bool:
        """Whether a fit on `X` is likely to find the memory it needs."""

    def place(self, array: Array) -> Array:
        """`array` where this engine computes. Samples, jobs and matrices must lie there."""

    def grower(self, sample: Sample) -> Grower: ...

    def route(self, tree: Grown, X: Array, rows: np.ndarray | None = None) -> Array:
        """The preorder index of the leaf of each of these rows, as int32."""

    def node_losses(
        self, tree: Grown, leaves: Array, sample: Sample, rows: np.ndarray, root: float, kind: int
    ) -> np.ndarray:
        """Sums of w·e, w·e² and w·e·e0 over the rows that pass each node: shape (nodes, 3).

        e is `arithmetic.loss` of the given kind for the node's value, and e0 for `root`. Each
        sum is in fixed point, scaled by its own largest term and by `len(rows)`.
        """
