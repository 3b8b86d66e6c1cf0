"""The names and types of the predictors that a model was fitted on."""

import difflib
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from gpucart.errors import InputError
from gpucart.table.levels import KnownLevels
from gpucart.table.text.notation import Notation
from gpucart.table.times import TimeUnit


@dataclass(frozen=True, eq=False)
class Columns:
    count: int
    names: tuple[str, ...] | None  # None when the table had no column names
    levels: tuple[np.ndarray | None, ...]  # the labels by code; None for a numeric column
    ordered: tuple[bool, ...]
    time_units: dict[int, TimeUnit] = field(default_factory=dict)  # by position, for dates
    zoned: frozenset[int] = frozenset()  # those whose times had a zone, and so count in UTC
    marks: tuple[str, ...] = ()  # values that mean missing: see `marks.py`
    notations: dict[int, Notation] = field(default_factory=dict)  # of those that came as text
    has_other_labels: bool = False  # whether a frame labelled them, but not with text
    any_precision: bool = True  # whether the level 1.1 is the same in float32 and in float64

    @classmethod
    def numeric(cls, count: int, names: tuple[str, ...] | None = None) -> "Columns":
        return cls(count, names, (None,) * count, (False,) * count)

    @cached_property
    def n_levels(self) -> np.ndarray:
        """Levels of each unordered category; 0 for a column that is split at a cut."""
        pairs = zip(self.levels, self.ordered, strict=True)
        return np.array(
            [0 if labels is None or ordered else len(labels) for labels, ordered in pairs], np.int64
        )

    @cached_property
    def categories(self) -> dict[int, KnownLevels]:
        """By position."""
        return {j: KnownLevels(own) for j, own in enumerate(self.levels) if own is not None}

    def name(self, index: int) -> str:
        return self.names[index] if self.names else f"x{index}"

    def moment(self, index: int, cut: float) -> np.datetime64:
        """The last day or instant that is at most `cut`, in a column of dates."""
        return np.datetime64(math.floor(cut), self.time_units[index])

    def index(self, key: Any, what: str) -> int:
        """The position of the column that the setting `what` gives by name or position."""
        if isinstance(key, str):
            if key in self._positions:
                return self._positions[key]
            hint = name_hint(key, list(self._positions))
            raise InputError(f"{what} names {str(key)!r}, but X has no such column; {hint}")
        if isinstance(key, bool) or not isinstance(key, int | np.integer):
            raise InputError(f"{what} takes column names or positions, not {key!r}")
        if not 0 <= key < self.count:
            raise InputError(f"{what} names column {key}, but positions are 0 to {self.count - 1}")
        return int(key)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {self.name(index): index for index in range(self.count)}


def name_hint(name: str, present: Sequence[str]) -> str:
    """What to tell someone who asked for a column that is not among those `present`."""
    by_lower = {column.lower().strip(): column for column in present}
    if close := difflib.get_close_matches(name.lower(), by_lower, 1):
        return f"did you mean {by_lower[close[0]]!r}?"
    listed = ", ".join(map(repr, present[:12]))
    return f"its columns are {listed}{' and more' if len(present) > 12 else ''}"
