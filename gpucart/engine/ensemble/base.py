"""What the loops do. Each engine has its own, as `Engine.loops`."""

from typing import Protocol

import numpy as np

from gpucart.table.arrays import Array
from gpucart.tree.packed import Packed
from gpucart.tree.tour import Tour


class Loops(Protocol):
    """`Array` lies with the engine, `np.ndarray` on the host. Scores are (outputs, rows)."""

    def add_trees(self, trees: Packed, X: Array, rows: Array | None, scores: Array) -> None:
        """Add each tree's leaf, one tree after another, to the scores of these int32 rows."""

    def add_contributions(self, tour: Tour, X: Array, out: Array) -> None:
        """Add each column's Shapley value for each row to `out`, which is (columns, rows)."""

    def add_leaves(self, values: np.ndarray, leaves: Array, scores: Array) -> None:
        """Add `values[leaves]` to one output's scores."""

    def toss(self, seed: int, numbers: Array, bar: int) -> Array:
        """`draws.wins_toss` for these int32 numbers of rows. A negative one never wins."""

    def climb(self, seed: int, numbers: Array, ladder: Array) -> Array:
        """For these uint64 numbers of rows, as floats: how many rungs lie below each one's luck."""

    def group_sums(self, groups: Array, n_groups: int, terms: Array, n_terms: int) -> np.ndarray:
        """Sum terms by their int32 group, of which at most `n_terms` are not 0.

        Each sum is in fixed point, scaled by its own largest term and by `n_terms`.
        """

    def softmax(self, scores: Array, labels: Array) -> tuple[Array, Array]:
        """The classes' probabilities, and each row's log loss given its class as a float."""
