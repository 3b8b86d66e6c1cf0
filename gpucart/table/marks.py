"""Values that the user has declared missing, such as -999 or "?", each a VALUE or a COLUMN=VALUE.

A model keeps them, since a code for missing must never be scored as a value.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa

from gpucart.table.arrays import Array, namespace
from gpucart.table.cells import ColumnValues, Labels, Numbers, is_text
from gpucart.table.columns import TimeUnit
from gpucart.table.text.base import BadCell
from gpucart.table.text.dates import Dates
from gpucart.table.text.numerals import plain_numbers
from gpucart.table.times import Times


@dataclass(frozen=True)
class Marks:
    """Those of one column, in each type that it might have."""

    texts: tuple[str, ...]
    numbers: tuple[float, ...]
    instants: tuple[np.datetime64, ...]

    def ticks(self, unit: TimeUnit) -> list[float]:
        """The instants as a column of dates holds them."""
        whole = [(instant, instant.astype(f"M8[{unit}]")) for instant in self.instants]
        return [float(tick.view(np.int64)) for instant, tick in whole if tick == instant]

    def removed_from(self, cells: ColumnValues) -> ColumnValues:
        """Dates are left until they are ticks."""
        if isinstance(cells, Times) or not self.texts:
            return cells
        if isinstance(cells, Numbers):
            return without_codes(cells, self.numbers)
        if cells.distinct.dtype == bool:
            return cells
        if is_text(cells.distinct):
            kept = np.array([label.strip() not in self.texts for label in cells.distinct], bool)
        else:
            kept = ~is_among(cells.distinct, self.numbers)
        if kept.all():
            return cells
        places = np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1)
        return Labels(cells.distinct[kept], places[cells.index], cells.ordered)


def as_marks(values: Any) -> tuple[str, ...]:
    """From a value, several, or a mapping of columns to those."""
    if isinstance(values, Mapping):
        return tuple(f"{name}={mark}" for name, own in values.items() for mark in as_marks(own))
    if isinstance(values, Iterable) and not isinstance(values, str):
        return tuple(map(str, values))
    return () if values is None else (str(values),)


def column_of_mark(mark: str) -> str | None:
    """The column that a mark names. Values such as <=5 and =NA() name none."""
    column = mark.rpartition("=")[0]
    return column if any(map(str.isalnum, column)) else None


def marked_columns(declared: Iterable[str]) -> list[str]:
    return list(filter(None, map(column_of_mark, declared)))


def marks_of(name: str, declared: Iterable[str]) -> Marks:
    return _parsed(tuple(mark.removeprefix(f"{name}=") for mark in declared if mark))


@lru_cache(256)
def _parsed(texts: tuple[str, ...]) -> Marks:
    numbers, instants = [], []
    for text in texts:
        if number := plain_numbers(pa.chunked_array([[text.replace(",", ".")]])):
            numbers.append(float(number[0].as_py()))
        try:
            if moment := Dates().read(pa.chunked_array([[text]])):
                instants.append(moment.to_numpy()[0].astype("M8[us]"))
        except BadCell:  # it could be either of two days, so it only matches as text
            continue
    return Marks(texts, tuple(numbers), tuple(instants))


def is_among(values: Array, codes: Iterable[float | np.datetime64]) -> Array:
    """Compared in the values' own type, since -99.9 is another number in float32."""
    found = namespace(values).zeros(len(values), bool)
    with np.errstate(over="ignore"):
        for code in codes:
            found |= values == code
    return found


def without_codes(numbers: Numbers, codes: Collection[float]) -> Numbers:
    if not codes or not bool((marked := is_among(numbers.values, codes)).any()):
        return numbers
    return Numbers(numbers.values, marked if numbers.missing is None else marked | numbers.missing)
