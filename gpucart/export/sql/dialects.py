"""How each database spells names, values and exact comparisons."""

import math
from collections.abc import Iterable

import numpy as np

from gpucart.errors import InputError
from gpucart.export.decimals import safe_decimal
from gpucart.export.source import Column, Cut, Label


class Dialect:
    """Each `as_` form takes a column or an expression for {0}."""

    title: str
    nesting = 11  # of CASE, which leaves SQLite's parser room for conditions and an outer query
    has_booleans = True
    names_have_case = False
    quotes = '"', '"'
    as_number: str  # a double, in which NaN is NULL; otherwise it would sort above all numbers
    as_text: str  # to be compared exactly
    as_time = "{0}"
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

    def compare(self, cut: Cut) -> str:
        value, operator = self._value(cut.column), cut.operator
        if cut.column.kind == "number":
            return f"{value} {operator} {self.literal(cut.value)}"
        if cut.column.kind == "date":  # by the next day, as the column may hold times of day
            return f"{value} {'<' if operator == '<=' else '>='} '{cut.moment + 1}'"
        instant = np.datetime_as_string(cut.moment).replace("T", " ")
        return f"{value} {operator} '{instant}{self.utc}'"

    def is_in(self, column: Column, levels: Iterable[Label]) -> str:
        return f"{self._value(column)} IN ({', '.join(map(self.literal, levels))})"

    def _value(self, column: Column) -> str:
        # Unqualified, a name that the table lacks would be a string to SQLite.
        reference = f"t.{self.name(column.name)}"
        forms = {"text": self.as_text, "number": self.as_number, "float": self.as_number}
        forms |= {"date": self.as_time, "time": self.as_time}
        return forms.get(column.kind, "{0}").format(reference)

    def _quoted_name(self, name: str) -> str:
        opening, closing = self.quotes
        return opening + name.replace(closing, closing * 2) + closing

    def _text(self, text: str) -> str:
        if "\0" in text:
            raise InputError(f"{text!r} cannot be written for {self.title}: it holds a NUL")
        return "'" + text.replace("'", "''") + "'"


class Standard(Dialect):
    title = "SQLite, PostgreSQL and DuckDB"
    as_number = "NULLIF(CAST({0} AS DOUBLE PRECISION), 'NaN')"
    # No collation has one name in all three. In SQLite, || sheds that of the column.
    as_text = "CAST({0} AS TEXT) || ''"
    as_result = "CAST({0} AS DOUBLE PRECISION)"


class SQLite(Dialect):
    title = "SQLite"
    # Any column may hold text, such as the '' of an imported CSV file, which CAST makes 0.
    as_number = "CASE WHEN {0} = CAST({0} AS NUMERIC) THEN CAST({0} AS REAL) END"
    as_text = "{0} COLLATE BINARY"
    as_time = "REPLACE(NULLIF({0}, ''), 'T', ' ')"

    def __init__(self, column_names: Iterable[str]) -> None:
        self._booleans = "0", "1"


class PostgreSQL(Dialect):
    title = "PostgreSQL"
    names_have_case = True
    as_result = "CAST({0} AS DOUBLE PRECISION)"  # it takes any literal for a decimal
    as_number = "NULLIF({0}::float8, 'NaN')"
    as_text = '{0}::text COLLATE "C"'

    def _text(self, text: str) -> str:
        """E'' means the same whatever `standard_conforming_strings` is."""
        quoted = super()._text(text)
        return "E" + quoted.replace("\\", "\\\\") if "\\" in text else quoted


class DuckDB(Dialect):
    title = "DuckDB"
    as_number = "NULLIF({0}::DOUBLE, 'NaN')"
    as_text = '{0}::VARCHAR COLLATE "C"'


class MySQL(Dialect):
    title = "MySQL"
    quotes = "`", "`"
    as_number = "{0} + 0e0"  # it has no NaN
    as_text = "CAST(CONVERT({0} USING utf8mb4) AS BINARY)"
    utc = ""

    def _text(self, text: str) -> str:
        """What a backslash means depends on `sql_mode`, so text with one is written as bytes."""
        if "\\" in text or not text.isprintable():
            return f"_utf8mb4 X'{text.encode().hex()}'"
        return "_utf8mb4" * (not text.isascii()) + super()._text(text)


class SQLServer(Dialect):
    title = "SQL Server"
    nesting = 9  # of the 10 allowed, a condition takes one
    has_booleans = False
    quotes = "[", "]"
    as_number = "CAST({0} AS FLOAT)"
    as_text = "(CAST({0} AS NVARCHAR(MAX)) + N'|') COLLATE Latin1_General_BIN2"
    as_time = "CAST({0} AS DATETIMEOFFSET)"

    def is_in(self, column: Column, levels: Iterable[Label]) -> str:
        """Every collation ignores spaces at the end, so both sides end in a bar."""
        return super().is_in(column, (f"{x}|" if isinstance(x, str) else x for x in levels))

    def _text(self, text: str) -> str:
        if text.isprintable():
            return "N" + super()._text(text)
        # A backslash before a line break would join the lines.
        return f"CAST(0x{text.encode('utf-16-le').hex()} AS NVARCHAR(MAX))"


class BigQuery(Dialect):
    title = "BigQuery"
    as_number = "IF(IS_NAN(CAST({0} AS FLOAT64)), NULL, CAST({0} AS FLOAT64))"
    as_text = "COLLATE({0}, '')"
    as_time = "CAST({0} AS TIMESTAMP)"

    def _quoted_name(self, name: str) -> str:
        return self._escaped(name, "`")

    def _text(self, text: str) -> str:
        return self._escaped(text, "'")

    @staticmethod
    def _escaped(text: str, quote: str) -> str:
        def escape(c: str) -> str:
            return f"\\{c}" if c in ("\\", quote) else c if c.isprintable() else f"\\U{ord(c):08x}"

        return quote + "".join(map(escape, text)) + quote


DIALECTS: dict[str, type[Dialect]] = {
    "standard": Standard,
    "sqlite": SQLite,
    "postgresql": PostgreSQL,
    "duckdb": DuckDB,
    "mysql": MySQL,
    "sqlserver": SQLServer,
    "bigquery": BigQuery,
}
