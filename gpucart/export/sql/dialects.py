"""The dialects by name, and those of databases whose columns have types."""

from collections.abc import Iterable

from gpucart.export.source import Label
from gpucart.export.sql.base import NO_TIME, Dialect
from gpucart.export.sql.sqlite import SQLite, Standard


class PostgreSQL(Dialect):
    title = "PostgreSQL"
    names_have_case = True
    as_result = "CAST({0} AS DOUBLE PRECISION)"  # it takes any literal for a decimal
    as_number = "NULLIF({0}::float8, 'NaN')"
    as_text = '{0}::text COLLATE "C"'
    as_date = as_time = f"COALESCE({{0}}, {NO_TIME})"

    def _text(self, text: str) -> str:
        """E'' means the same whatever `standard_conforming_strings` is."""
        quoted = super()._text(text)
        return "E" + quoted.replace("\\", "\\\\") if "\\" in text else quoted


class DuckDB(Dialect):
    title = "DuckDB"
    as_number = "NULLIF({0}::DOUBLE, 'NaN')"
    as_text = '{0}::VARCHAR COLLATE "C"'
    as_date = as_time = f"COALESCE({{0}}, {NO_TIME})"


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
    as_date = as_time = "CAST({0} AS DATETIMEOFFSET)"

    def _items(self, levels: Iterable[Label]) -> list[str]:
        """Every collation ignores spaces at the end, so both sides end in a bar."""
        return super()._items(f"{x}|" if isinstance(x, str) else x for x in levels)

    def _text(self, text: str) -> str:
        if text.isprintable():
            return "N" + super()._text(text)
        # A backslash before a line break would join the lines.
        return f"CAST(0x{text.encode('utf-16-le').hex()} AS NVARCHAR(MAX))"


class BigQuery(Dialect):
    title = "BigQuery"
    as_number = "IF(IS_NAN(CAST({0} AS FLOAT64)), NULL, CAST({0} AS FLOAT64))"
    as_text = "COLLATE({0}, '')"
    as_date = as_time = "CAST({0} AS TIMESTAMP)"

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
