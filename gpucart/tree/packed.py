"""Many trees, with only what scoring and explaining read."""

from dataclasses import dataclass, field, replace

import numpy as np

# A split, or a surrogate. `left` and `right` count the steps of the same tree; if negative, they
# are the complement of the place of a leaf's first entry. A row that the step cannot place goes to
# the side in `fallback`, or if that is UNDECIDED to the next step, which is a surrogate.
STEP = np.dtype(
    [
        ("cut", np.float64),
        ("feature", np.int32),
        ("left", np.int32),
        ("right", np.int32),
        ("kind", np.uint8),
        ("fallback", np.int8),
    ],
    align=True,
)


@dataclass(frozen=True, eq=False)
class Packed:
    """A leaf is a run of entries, each of which adds an amount to one of a row's scores."""

    starts: np.ndarray  # int64 (trees + 1, 2): each tree's first step and first entry
    steps: np.ndarray
    amounts: np.ndarray  # by entry
    outputs: np.ndarray  # int32, by entry: which score; its complement if the leaf has more
    levels: np.ndarray  # as in Grown
    # By entry: the training weight of its leaf. Empty in files that were saved without it.
    weights: np.ndarray = field(default_factory=lambda: np.empty(0))

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def tree_bytes(self) -> np.ndarray:
        entry_bytes = self.amounts.itemsize + self.outputs.itemsize
        return (np.diff(self.starts, axis=0) * [STEP.itemsize, entry_bytes]).sum(axis=1)

    def part(self, first: int, stop: int) -> "Packed":
        """A view of these trees."""
        if (first, stop) == (0, len(self)):
            return self
        steps, entries = map(slice, self.starts[first], self.starts[stop])
        return replace(
            self,
            starts=self.starts[first : stop + 1] - self.starts[first],
            steps=self.steps[steps],
            amounts=self.amounts[entries],
            outputs=self.outputs[entries],
            weights=self.weights[entries],
        )
