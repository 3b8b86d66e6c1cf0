"""A predictor as exported code must read it."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from gpucart.errors import InputError
from gpucart.export.spellings import (
    decomposed,
    had_zone,
    moments_of,
    numbers_of,
    other_precisions,
    other_spellings,
)
from gpucart.table.columns import Columns
from gpucart.table.marks import marks_of
from gpucart.table.text.notation import Notation

Label: TypeAlias = str | bool | int | float
ValueType: TypeAlias = Literal["number", "date", "time", "text", "boolean", "integer", "float"]

_PLAIN = Notation("numbers")
# The commonest of those that gpucart reads. At any other word, exported code stops.
GAPS = "", "?", "NA", "N/A", "#N/A", "NAN", "NAT", "NULL"


@dataclass(frozen=True, eq=False)
class Column:
    position: int
    name: str
    kind: ValueType  # the last four are categories, by the type of their levels
    levels: tuple[Label, ...]
    marks: tuple[float, ...] = ()  # values declared missing; among levels, they are just unseen
    gaps: tuple[str, ...] = GAPS  # words for a missing number or date, in capitals
    zoned: bool | None = False  # whether times had a zone; None if the model does not say
    notation: Notation = _PLAIN  # how the training file wrote it
    any_precision: bool = False  # whether the level 1.1 is the same in float32

    def marked(self, operator: str) -> list["Cut"]:
        return [Cut(self, operator, mark) for mark in self.marks]

    @cached_property
    def fits_double(self) -> bool:
        """Whether a language with only doubles and text can take this column as a double."""
        return self.kind != "text" and all(float(level) == level for level in self.levels)

    @cached_property
    def numbers(self) -> dict[str, float]:
        return numbers_of(self._texts)

    @property
    def holds_codes(self) -> bool:
        """Whether each level is text that spells a number of its own."""
        return self.kind == "text" and len(self.numbers) == len(self.levels)

    @cached_property
    def moments(self) -> dict[str, np.datetime64]:
        """Empty, unless each level is a date or time of its own."""
        return moments_of(self._texts)

    @cached_property
    def trimmed(self) -> bool:
        """Whether spaces around its text do not count, as in the file that it came from."""
        is_bare = all(text == text.strip() for text in self._texts)
        return self.kind == "text" and self.notation.trimmed and is_bare

    @property
    def has_decimal_commas(self) -> bool:
        """If so, the text 1.234 is over a thousand."""
        return self.kind == "number" and self.notation.decimal == ","

    def spellings(self, levels: tuple[Label, ...]) -> tuple[Label, ...]:
        """These levels, and the other values that stand for them."""
        return tuple(dict.fromkeys(t for x in levels for t in (x, *self._others.get(x, ()))))

    @cached_property
    def codes(self) -> dict[str | float, int]:
        """The number of the level that each double or text stands for, in ascending order."""
        passed = float if self.fits_double else str
        found = {
            passed(x): code
            for code, level in enumerate(self.levels)
            for x in self.spellings((level,))
        }
        return dict(sorted(found.items()))

    @cached_property
    def _others(self) -> Mapping[Any, Sequence[Label]]:
        if self.kind == "float":
            return other_precisions(list(map(float, self.levels))) if self.any_precision else {}
        return other_spellings(self._texts) or (decomposed(self._texts) if self.trimmed else {})

    @property
    def _texts(self) -> list[str]:
        return [level for level in self.levels if isinstance(level, str)]


class Cut(NamedTuple):
    """Answers `column operator value`, unless the column is missing."""

    column: Column
    operator: str
    # For dates and times, a whole number of days or microseconds. For numbers it is finite, or
    # else infinity, where the rule only parts present values from missing ones.
    value: float

    @property
    def moment(self) -> np.datetime64:
        return np.datetime64(int(self.value), "D" if self.column.kind == "date" else "us")


def column_of(columns: Columns, position: int) -> Column:
    name = columns.name(position)
    marks, notation = marks_of(name, columns.marks), columns.notations.get(position, _PLAIN)
    # A mark with no digit cannot be a number or a date, and one with = is another column's.
    words = [notation.gap, *(text for text in marks.texts if not re.search("[0-9=]", text))]
    gaps = tuple(dict.fromkeys([*GAPS, *map(str.upper, words)]))
    column = Column(
        position,
        name,
        "number",
        (),
        gaps=gaps,
        notation=notation,
        any_precision=columns.any_precision,
    )
    if (labels := columns.levels[position]) is not None:
        levels = plain_labels(labels)
        column = replace(column, kind=type_of(levels), levels=tuple(levels))
        return replace(column, zoned=had_zone(column.moments)) if column.moments else column
    if unit := columns.time_units.get(position):
        kind: ValueType = "date" if unit == "D" else "time"
        zoned = position in columns.zoned
        return replace(column, kind=kind, marks=tuple(marks.ticks(unit)), zoned=zoned)
    return replace(column, marks=tuple(_spellable(name, marks.numbers)))


def _spellable(name: str, marks: tuple[float, ...]) -> Iterator[float]:
    if any(map(math.isinf, marks)):
        raise InputError(f"exported code cannot take infinity for missing, as {name!r} does")
    return (mark for mark in marks if not math.isnan(mark))


def plain_labels(labels: np.ndarray) -> list[Label]:
    plain = [label.item() if isinstance(label, np.generic) else label for label in labels.tolist()]
    for label in plain:
        if not isinstance(label, str | int | float):
            raise InputError(f"the label {label!r} cannot be exported: it is not text or a number")
    return plain


def type_of(labels: list[Label]) -> ValueType:
    kinds: dict[type, ValueType] = {str: "text", bool: "boolean", int: "integer"}
    fitting = (kind for base, kind in kinds.items() if all(isinstance(x, base) for x in labels))
    return next(fitting, "float")
