"""What every engine does, and what it is asked."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from gpucart.engine.arithmetic import FOLLOW_SURROGATES
from gpucart.engine.ensemble.base import Loops
from gpucart.engine.threads import Threads
from gpucart.table.arrays import Array
from gpucart.table.sample import Sample
from gpucart.tree.records import Grown

MAX_RULES = 100  # surrogates per node, and competitors


class Recipe(NamedTuple):
    """How to grow a tree."""

    criterion: int  # a constant of `arithmetic`
    max_depth: int
    min_split: int
    min_leaf: int
    max_competitors: int = 0
    max_surrogates: int = 0
    min_weight: float = 0.0
    level_penalty: float = 0.0
    # Columns that a node draws, and draws again while none can split it; 0 for all. Among equal
    # gains the first drawn wins, so drawing every column breaks ties at random, unlike 0.
    max_features: int = 0
    gap_rule: int = FOLLOW_SURROGATES  # a constant of `arithmetic`
    # Charges are taken from a gain before it competes. Their unit is the gain that noise alone
    # would earn per degree of freedom in the node.
    level_charge: float = 0.0  # for each degree of freedom of a category, beyond the free ones
    free_degrees: float = 0.0
    side_charge: float = 0.0  # for a side that is learnt for the missing
    needs_risk: bool = True  # or else an engine may leave the nodes' risks 0

    @property
    def has_charges(self) -> bool:
        return self.level_charge > 0 or self.side_charge > 0

    def trimmed_to(self, sample: Sample) -> "Recipe":
        """Without what cannot apply to this table, so that no time is spent on it."""
        gap_rule = self.gap_rule if sample.incomplete.any() else FOLLOW_SURROGATES
        is_charged = sample.n_levels.max() - 1 > self.free_degrees
        return self._replace(
            gap_rule=gap_rule,
            level_charge=self.level_charge if is_charged else 0.0,
            side_charge=0.0 if gap_rule == FOLLOW_SURROGATES else self.side_charge,
        )


@dataclass(frozen=True)
class Job:
    """One tree to grow on a sample.

    Splits are judged with `weight`, into which priors, costs and exposures are folded, and the
    nodes' weights are sums of it. Surrogates and default sides use the sample's own weights.
    """

    recipe: Recipe
    rows: Array | None  # int32, on the host or with the engine, or None for all; none weighs 0
    target: Array
    weight: Array | None
    column_factor: np.ndarray  # multiplies a column's gains when they compete; 0 bars it
    wants_surrogates: np.ndarray  # by column: whether splits on it get any
    class_unit: np.ndarray  # own weight per unit of `weight`, by class; empty if that is 1
    seed: int = 0  # for `max_features`
    constraints: tuple[int, ...] = ()  # the `directions`, unless all are 0

    @cached_property
    def directions(self) -> np.ndarray:
        """By column: 1 if no cut on it may have the higher mean on its left, -1 for the reverse.

        For two classes the mean is the second one's share. Such a column is never a surrogate.
        """
        return np.array(self.constraints or np.zeros(len(self.column_factor)), np.int8)

    @property
    def surrogate_factor(self) -> np.ndarray:
        """What `column_factor` is to splits."""
        return 1.0 * (self.directions == 0)

    def count_rows(self, sample: Sample) -> int:
        return len(sample.X if self.rows is None else self.rows)


Report = Callable[[float], None]  # told now and then what share of a tree is done


def no_report(done: float) -> None:
    pass


class Grower(Protocol):
    """Grows trees on one sample, sharing whatever preparation its engine needs."""

    @property
    def at_once(self) -> int:
        """How many threads may call `grow` together, to keep a device busy."""
        return 1

    def grow(self, job: Job, report: Report) -> Grown: ...

    def grow_all(self, jobs: Iterable[Job]) -> Iterator[Grown]:
        """For jobs that differ only in rows, targets, the weights' values and seeds.

        An engine may take several before it yields the first tree, and grow them together.
        """
        return (self.grow(job, no_report) for job in jobs)


class BinnedGrower(Protocol):
    """Grows the trees of `engine/binned.py` for one job's recipe and weights, one at a time."""

    def grow(self, target: Array, drawn: Array | None, seed: int) -> tuple[Grown, Array]:
        """On the rows where `drawn` is true, or on all. Also gives every row's leaf, as int32."""


class Engine(Protocol):
    name: str

    @property
    def threads(self) -> Threads:
        """For the host's part of the work."""

    @property
    def loops(self) -> Loops:
        """For forests and boosting."""

    def running(self) -> AbstractContextManager[object]:
        """The context for all other calls. It holds the threads, or selects the GPU."""

    def on_this_thread(self) -> AbstractContextManager[object]:
        """Within `running`, the context for calls from another of its `threads`."""

    def on_own_stream(self) -> AbstractContextManager[object]:
        """The same, for work that may overlap other threads' and leaves nothing on the device."""

    def has_room_for(self, X: Array) -> bool:
        """Whether a fit on `X` is likely to find the memory it needs."""

    def place(self, array: Array) -> Array:
        """`array` where this engine computes. Samples, jobs and matrices must lie there."""

    def grower(self, sample: Sample) -> Grower: ...

    def binned_grower(self, sample: Sample, edges: np.ndarray, job: Job) -> BinnedGrower: ...

    def route(self, tree: Grown, X: Array, rows: Array | None = None) -> Array:
        """The preorder index of the leaf of each of these rows, as int32."""

    def node_losses(
        self, tree: Grown, leaves: Array, sample: Sample, rows: Array, root: float, kind: int
    ) -> np.ndarray:
        """Sums of w·e, w·e² and w·e·e0 over the rows that pass each node: shape (nodes, 3).

        e is `arithmetic.loss` of the given kind for the node's value, and e0 for `root`. Each
        sum is in fixed point, scaled by its own largest term and by `len(rows)`.
        """
