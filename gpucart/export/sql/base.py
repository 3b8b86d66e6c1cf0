"""How SQL spells names, values and exact comparisons, unless a dialect says otherwise."""

import math
from collections.abc import Iterable, Iterator

from gpucart.errors import InputError
from gpucart.export.decimals import safe_decimal
from gpucart.export.source import Column, Cut, Label
from gpucart.table.times import YEARS_1_TO_9999

# Beside this a column has microseconds, so that DuckDB does not round a cut to whole seconds.
NO_TIME = "CAST(NULL AS TIMESTAMP)"
_UNKNOWN = "NULLIF(0, 0) = 0"  # not every database takes NULL for a condition


class Dialect:
    """Each `as_` form takes a column or an expression for {0}."""

    title: str
    nesting = 11  # of CASE
    has_booleans = True
    names_have_case = False
    quotes = '"', '"'
    as_number: str  # a double, in which NaN is NULL; otherwise it would sort above all numbers
    as_text: str  # to be compared exactly
    as_integer = as_boolean = as_date = as_time = "{0}"
    as_result = "{0}"  # a CASE of numbers as a double
    utc = "+00:00"

    def __init__(self, column_names: Iterable[str]) -> None:
        # SQLite reads TRUE as a column, if there is one of that name.
        shadowed = any(name.lower() in ("true", "false") for name in column_names)
        self._booleans = ("(1 = 0)", "(1 = 1)") if shadowed else ("FALSE", "TRUE")

    def name(self, name: str) -> str:
        if not name or "\0" in name:
            raise InputError(f"{name!r} cannot be a name in SQL")
        return self._quoted_name(name)

    def literal(self, value: Label) -> str:
        if isinstance(value, bool):
            return self._booleans[value] if self.has_booleans else str(int(value))
        if isinstance(value, int):
            return str(value)
        if isinstance(value, str):
            return self._text(value)
        if math.isinf(value):
            raise InputError(f"the level {value} cannot be written in SQL")
        digits = safe_decimal(value)
        return digits if "e" in digits else f"{digits}e0"  # without an exponent it is a DECIMAL

    def answer(self, cut: Cut) -> str:
        """True or false, or unknown if the value is missing or is marked so."""
        answer = self.compare(cut)
        if cut.column.kind == "number":  # `_value` has taken its marks
            return answer
        for mark in cut.column.marked("<="):
            # By bounds, since a column may hold times of day, or text in several forms.
            bounds = [mark] if mark.moment + 1 < YEARS_1_TO_9999[1] else []
            if mark.moment > YEARS_1_TO_9999[0]:
                bounds.append(Cut(cut.column, ">", int(mark.value) - 1))
            is_mark = " AND ".join(map(self.compare, bounds))
            if (mark.value <= cut.value) == (cut.operator == "<="):
                answer = f"({answer} AND (NOT ({is_mark}) OR {_UNKNOWN}))"
            else:
                answer = f"({answer} OR ({is_mark} AND {_UNKNOWN}))"
        return answer

    def compare(self, cut: Cut) -> str:
        value, operator = self._value(cut.column), cut.operator
        if cut.column.kind == "number":
            return f"{value} {operator} {self.literal(cut.value)}"
        if cut.column.kind == "date":  # by the next day, as the column may hold times of day
            return f"{value} {'<' if operator == '<=' else '>='} '{cut.moment + 1}'"
        instant = str(cut.moment).replace("T", " ")
        return f"{value} {operator} '{instant}{self.utc}'"

    def is_in(self, column: Column, levels: tuple[Label, ...]) -> str:
        if column.holds_zoned_times:
            raise InputError(
                f"the levels of {column.name!r} are times in a zone, whose text in SQL depends on "
                "the connection; fit the column as a time, and not as a category"
            )
        return f"{self._value(column)} IN ({', '.join(self._items(column.spellings(levels)))})"

    def guard(self, columns: Iterable[Column]) -> Iterator[str]:
        """Lines that end the query, and stop it at a value that it would misread."""
        return iter(())

    def _items(self, levels: Iterable[Label]) -> list[str]:
        return list(map(self.literal, levels))

    def _value(self, column: Column) -> str:
        form = self.as_number if column.kind == "float" else getattr(self, f"as_{column.kind}")
        value = form.format(self._reference(column))
        for mark in column.marks if column.kind == "number" else ():
            value = f"NULLIF({value}, {self.literal(mark)})"
        return value

    def _reference(self, column: Column) -> str:
        # Unqualified, a name that the table lacks would be a string to SQLite.
        return f"t.{self.name(column.name)}"

    def _quoted_name(self, name: str) -> str:
        opening, closing = self.quotes
        return opening + name.replace(closing, closing * 2) + closing

    def _text(self, text: str) -> str:
        if "\0" in text:
            raise InputError(f"{text!r} cannot be written for {self.title}: it holds a NUL")
        return "'" + text.replace("'", "''") + "'"
