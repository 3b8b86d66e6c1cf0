"""Packed trees as tables that a few lines of any language can walk."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gpucart.export.columns import Column
from gpucart.tree.packed import Packed
from gpucart.tree.records import ABOVE, LEFT, SUBSET, UNDECIDED

LEGEND = [
    "A tree is a walk from step to step, which starts at its root and ends at a negative number.",
    "A step is: cut, column, subset, low, high, missing. The last three say where to go next.",
    "If subset is -1, a value up to the cut goes low, and a larger one high. Otherwise it is a",
    "place among the subsets, which holds a count, and then 2 * code for each level that goes low",
    "and 2 * code + 1 for each that goes high. Any other level is missing.",
    "The complement of a walk's end is the leaf's first entry. An entry is an amount and the score",
    "to add it to. A negative score is a complement too, and says that another entry follows.",
]


@dataclass(frozen=True)
class StepTables:
    """See `LEGEND`. No table is empty, since C would refuse that."""

    roots: np.ndarray
    cut: np.ndarray
    column: np.ndarray  # among those used
    subset: np.ndarray
    onward: np.ndarray  # (steps, 3): low, high and missing
    subsets: np.ndarray
    amounts: np.ndarray
    outputs: np.ndarray

    def step_rows(self, gap: str) -> Iterator[str]:
        return _rows(gap, self.cut, self.column, self.subset, *self.onward.T)

    def entry_rows(self, gap: str) -> Iterator[str]:
        return _rows(gap, self.amounts, self.outputs)


def step_tables(trees: Packed, used: Sequence[Column]) -> StepTables:
    steps, (first_step, first_entry) = trees.steps, trees.starts[:-1].T
    counts = np.diff(trees.starts[:, 0])
    by_step = first_step.repeat(counts), first_entry.repeat(counts)
    left, right = (
        np.where(steps[side] < 0, steps[side] - by_step[1], steps[side] + by_step[0])
        for side in ("left", "right")
    )
    default = np.where(steps["fallback"] == LEFT, left, right)
    missing = np.where(steps["fallback"] == UNDECIDED, np.arange(len(steps)) + 1, default)
    is_subset, is_reversed = steps["kind"] == SUBSET, steps["kind"] == ABOVE
    onward = np.where(is_reversed, right, left), np.where(is_reversed, left, right), missing
    tables = (
        np.where(counts > 0, first_step, ~first_entry).astype(np.int32),
        np.where(is_subset, 0.0, steps["cut"]),
        np.searchsorted([column.position for column in used], steps["feature"]).astype(np.int32),
        np.where(is_subset, steps["cut"], -1).astype(np.int32),
        np.stack(onward, axis=1, dtype=np.int32),
        trees.levels,
        trees.amounts,
        trees.outputs,
    )
    return StepTables(*(t if len(t) else np.zeros((1, *t.shape[1:]), t.dtype) for t in tables))


def _rows(gap: str, *columns: np.ndarray) -> Iterator[str]:
    """With infinity as Python and Java both read it."""
    for first in range(0, len(columns[0]), block := 1 << 16):
        for row in zip(
            *(column[first : first + block].tolist() for column in columns), strict=True
        ):
            yield gap.join(map(repr, row)).replace("inf", "Infinity")
