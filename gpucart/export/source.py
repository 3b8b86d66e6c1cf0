"""The chosen tree in users' terms: the columns it reads, its questions and its answers."""

import math
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from gpucart.cart.model import Model
from gpucart.cart.tables import rule_levels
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
from gpucart.table.text.notation import CLOCK, Notation
from gpucart.text import counted
from gpucart.tree.records import ABOVE, RIGHT

Label: TypeAlias = str | bool | int | float
Kind: TypeAlias = Literal["number", "date", "time", "text", "boolean", "integer", "float"]

_OPPOSITE = {"<=": ">", ">": "<=", "<": ">=", ">=": "<"}
_PLAIN = Notation("numbers")
_UNITS = {
    "%": "Percentages are fractions: 5% is 0.05.",
    CLOCK: "Clock times are hours: 9:30 is 9.5.",
}
# The commonest of those that gpucart reads. At any other word, exported code stops.
GAPS = "", "?", "NA", "N/A", "#N/A", "NAN", "NAT", "NULL"


@dataclass(frozen=True, eq=False)
class Column:
    position: int
    name: str
    kind: Kind  # the last four are categories, by the type of their levels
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
    value: float  # finite; for dates and times, a whole number of days or microseconds

    @property
    def moment(self) -> np.datetime64:
        return np.datetime64(int(self.value), "D" if self.column.kind == "date" else "us")


class Among(NamedTuple):
    """Has no answer for a level that is in neither list."""

    column: Column
    yes: tuple[Label, ...]
    no: tuple[Label, ...]


class Question(NamedTuple):
    """Does a row go to a certain child? The first rule that has an answer decides."""

    rules: list[Cut | Among]
    default: bool

    @property
    def plain(self) -> Cut | Among | None:
        """The only rule, if having no answer is as good as no."""
        return self.rules[0] if len(self.rules) == 1 and not self.default else None

    @property
    def size(self) -> int:
        return sum(1 if isinstance(r, Cut) else len(r.yes) + len(r.no) for r in self.rules)


class Leaf(NamedTuple):
    number: int  # NODE
    prediction: Label
    probabilities: list[float]  # empty unless they were asked for


class Source:
    """What every language is written from."""

    def __init__(self, model: Model, probabilities: bool) -> None:
        self.model, self.tree = model, model.tree
        classes = model.schema.classes
        self.classes = [] if classes is None else _plain_labels(classes)
        self.probability_of = self.classes if probabilities else []
        self._columns: dict[int, Column] = {}

    @cached_property
    def used(self) -> list[Column]:
        """The columns that some split or surrogate reads."""
        primary = self.tree.nodes["feature"][self.tree.shape.inner]
        positions = np.union1d(primary, self.tree.surrogates()[2]["feature"])
        return list(map(self.column, positions.tolist()))

    @property
    def names(self) -> Iterator[str]:
        """Those of all predictors, used or not."""
        columns = self.model.schema.columns
        return map(columns.name, range(columns.count))

    @property
    def prediction_kind(self) -> Kind:
        return _kind_of(self.classes) if self.classes else "float"

    @property
    def heading(self) -> list[str]:
        """Lines for a comment. They hold none of the user's text."""
        schema = self.model.schema
        meaning = {
            "squared": "the mean",
            "absolute": "the median",
            "counts": f"events per {'unit of exposure' if schema.has_exposure else 'row'}",
            "classes": "the class",
        }[schema.target]
        units = {column.notation.unit for column in self.used}
        leaves = counted(self.tree.shape.n_leaves, "leaf", "leaves")
        return [
            f"A tree with {leaves}, written by gpucart. It predicts {meaning}.",
            "NODE numbers the leaves from left to right. At each split, the first rule whose",
            "value is present decides, or else the default. An unlisted level counts as missing.",
            *(words for unit, words in _UNITS.items() if unit in units),
        ]

    def column(self, position: int) -> Column:
        if position not in self._columns:
            self._columns[position] = _column(self.model.schema.columns, position)
        return self._columns[position]

    def question(self, node: int, side: int) -> Question:
        split = self.tree.nodes[node]
        first = int(split["first_rule"]) + int(split["n_competitors"])
        rules = [split, *self.tree.rules[first : first + int(split["n_surrogates"])]]
        default = int(split["default_side"]) == side
        return Question([self._rule(rule, side) for rule in rules], default)

    def leaf(self, node: int) -> Leaf:
        number = int(self.tree.shape.leaf_numbers[node])
        shares = self._probabilities[node].tolist() if self.probability_of else []
        return Leaf(number, self.prediction(node), shares)

    def prediction(self, node: int) -> Label:
        if self.classes:
            return self.classes[int(self.tree.nodes["value"][node])]
        return float(self._values[node])

    @cached_property
    def _values(self) -> np.ndarray:
        return self.model.labelled(self.tree.nodes["value"])

    @cached_property
    def _probabilities(self) -> np.ndarray:
        return self.model.classification.probabilities(self.tree)

    def _rule(self, rule: np.void, side: int) -> Cut | Among:
        column = self.column(int(rule["feature"]))
        if sides := rule_levels(self.model, rule):
            return Among(column, sides[side], sides[1 - side])  # type: ignore[arg-type]
        operator, cut = "<=", float(rule["cut"])
        if column.kind != "number":
            cut = float(math.floor(cut))
        elif cut == -math.inf:  # which most of the languages cannot spell
            operator, cut = "<", -sys.float_info.max
        above = (side == RIGHT) != (int(rule["kind"]) == ABOVE)
        return Cut(column, _OPPOSITE[operator] if above else operator, cut)


def _column(columns: Columns, position: int) -> Column:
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
        levels = _plain_labels(labels)
        column = replace(column, kind=_kind_of(levels), levels=tuple(levels))
        return replace(column, zoned=had_zone(column.moments)) if column.moments else column
    if unit := columns.time_units.get(position):
        kind: Kind = "date" if unit == "D" else "time"
        zoned = position in columns.zoned
        return replace(column, kind=kind, marks=tuple(marks.ticks(unit)), zoned=zoned)
    return replace(column, marks=tuple(_spellable(name, marks.numbers)))


def _spellable(name: str, marks: tuple[float, ...]) -> Iterator[float]:
    if any(map(math.isinf, marks)):
        raise InputError(f"exported code cannot take infinity for missing, as {name!r} does")
    return (mark for mark in marks if not math.isnan(mark))


def _plain_labels(labels: np.ndarray) -> list[Label]:
    plain = [label.item() if isinstance(label, np.generic) else label for label in labels.tolist()]
    for label in plain:
        if not isinstance(label, str | int | float):
            raise InputError(f"the label {label!r} cannot be exported: it is not text or a number")
    return plain


def _kind_of(labels: list[Label]) -> Kind:
    kinds: dict[type, Kind] = {str: "text", bool: "boolean", int: "integer"}
    fitting = (kind for base, kind in kinds.items() if all(isinstance(x, base) for x in labels))
    return next(fitting, "float")
