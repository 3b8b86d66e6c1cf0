"""How SQL spells names and values and reads columns, unless a dialect says otherwise."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from gpucart.errors import InputError
from gpucart.export.columns import Column, Cut, Label
from gpucart.export.decimals import safe_decimal

NUMERAL = "[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)?"
LIKE_ISO = "LIKE '____-__-__%'"
ENDS_IN_ZONE = "'^.{16,}(Z|[-+][0-9:]+)$'"
NO_LIMIT = "LIMIT 1000000000000000000 OFFSET 0"


class SqlDialect:
    """In a form, @ stands for a column, and @text for what `as_string` makes of it.

    A form that reads a column takes it in its own type or as text, and gives NULL where it cannot.
    """

    title: str
    remarks: tuple[str, ...] = ()
    nesting = 11  # of CASE
    longest_name, longest_query = math.inf, math.inf  # in bytes
    most_columns = math.inf  # of a result that holds the steps' columns too
    has_booleans = True
    names_have_case = False
    quotes = '"', '"'

    # A step is joined to each row by these two, in which @ is where most of its input lies. Or else
    # it stands in a WITH. Then its columns are in the result, unless a word leaves them out.
    lateral: tuple[str, str] | None = None
    without = ""
    # This ends a step of an ensemble, where planners would copy its formulas into each use.
    barrier = ""
    greatest = "GREATEST("

    # The guard is a CASE between these two. In `stop`, @ is the message that the error quotes.
    # Planners expect a row to pass a test for inequality.
    guard = "COALESCE(CAST(", " AS INTEGER), 0) <> 1"
    stop = "@"

    as_string = "CAST(@ AS TEXT)"
    as_trimmed = "TRIM(@text)"
    is_text: str
    as_text: str  # to be compared exactly
    as_number: str  # a double, in which NaN is NULL; otherwise it would sort above all numbers
    exact_type = "DECIMAL(38, 9)"  # for integers that a double would round
    as_date: str
    as_time: str  # with no zone
    as_instant = ""  # in UTC, where `as_time` gives what the connection's clock shows
    as_result = "@"  # a CASE of numbers as a double
    spelled_booleans = "'FALSE', '0', '0.0'", "'TRUE', '1', '1.0'"

    def __init__(self, table: list[str], column_names: Iterable[str]) -> None:
        self.table = table
        # SQLite reads TRUE as a column if there is one of that name, and renames it in a subquery.
        self.shadows_booleans = any(name.lower() in ("true", "false") for name in column_names)
        self._booleans = ("(1 = 0)", "(1 = 1)") if self.shadows_booleans else ("FALSE", "TRUE")

    def name(self, name: str) -> str:
        if not name or "\0" in name:
            raise InputError(f"{name!r} cannot be a name in SQL")
        return self._quoted_name(name)

    def alias(self, name: str) -> str:
        """The nearest name that a result may have. One that is cut has room for a suffix."""
        if len(data := name.encode(errors="surrogatepass")) <= self.longest_name:
            return name
        return data[: int(self.longest_name) - 6].decode(errors="ignore").rstrip()

    def literal(self, value: Label) -> str:
        if isinstance(value, bool):
            return self._booleans[value] if self.has_booleans else str(int(value))
        if isinstance(value, int):
            return str(value)
        if isinstance(value, str):
            return self._text(value)
        if math.isinf(value):
            raise InputError(f"the level {value} cannot be written in SQL")
        return self._double(value)

    def bound(self, cut: Cut) -> str:
        return self.literal(cut.value) if cut.column.kind == "number" else self._moment(cut.moment)

    def levels(self, column: Column, levels: tuple[Label, ...]) -> list[str]:
        """As `read` gives them."""
        if column.moments:
            return [self._moment(column.moments[str(level)]) for level in levels]
        if column.kind == "text":
            return [self._level(str(text)) for text in column.spellings(levels)]
        return [
            self.literal(int(x) if isinstance(x, bool) else x) for x in column.spellings(levels)
        ]

    def read(self, column: Column) -> str:
        form = self._form(column)
        return self.fill(form.replace("@text", self.as_trimmed) if column.trimmed else form, column)

    def fill(self, form: str, column: Column) -> str:
        # Unqualified, a name that the table lacks would be a string to SQLite.
        return form.replace("@text", self.as_string).replace("@", f"t.{self.name(column.name)}")

    def gaps(self, column: Column) -> Iterable[str]:
        """What this database writes for a missing value, besides NULL."""
        return ()

    def faults(self, column: Column) -> Iterator[tuple[str, str]]:
        """Tests for what `read` would misread without giving NULL, and the words for each."""
        return iter(())

    def _form(self, column: Column) -> str:
        if column.kind == "date":
            return self.as_date
        if column.kind == "time" or column.moments:
            return self._time_form(column)
        if column.kind == "text":
            return self.as_text
        if column.kind == "boolean":
            no, yes = (
                f"WHEN UPPER({self.as_trimmed}) IN ({texts})" for texts in self.spelled_booleans
            )
            return f"CASE {no} THEN 0 {yes} THEN 1 END"
        if column.kind == "integer" and max(abs(int(x)) for x in column.levels) >= 2**53:
            return f"CASE WHEN {self.as_number} IS NOT NULL THEN CAST(@ AS {self.exact_type}) END"
        return self.as_number

    def _time_form(self, column: Column) -> str:
        clock, instant = self.as_time, self.as_instant
        if not instant or column.zoned is False:
            return clock
        if column.zoned:
            return instant
        # The levels are midnights, on the clock or in UTC. No time is one of each, but in UTC.
        return f"CASE WHEN {clock} = {self.as_date} THEN {clock} ELSE {instant} END"

    def _double(self, value: float) -> str:
        digits = safe_decimal(value)
        return digits if "e" in digits else f"{digits}e0"  # without an exponent it is a DECIMAL

    def _moment(self, moment: np.datetime64) -> str:
        return f"'{moment}'".replace("T", " ")

    def _level(self, text: str) -> str:
        return self._text(text)

    def _quoted_name(self, name: str) -> str:
        opening, closing = self.quotes
        return opening + name.replace(closing, closing * 2) + closing

    def _text(self, text: str) -> str:
        if "\0" in text:
            raise InputError(f"{text!r} cannot be written for {self.title}: it holds a NUL")
        return "'" + text.replace("'", "''") + "'"
