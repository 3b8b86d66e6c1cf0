"""The query's first step, which reads each column once, and the guard that ends it.

What the first step cannot read becomes NULL. That is right for a gap, and would send anything else
to the wrong leaf, so there the guard stops the query.
"""

from collections.abc import Iterator

from gpucart.export.columns import Column
from gpucart.export.exported import Exported
from gpucart.export.names import Namer, identifiers
from gpucart.export.sql.base import SqlDialect

_WANTED = {"date": "an ISO date", "time": "an ISO time", "boolean": "true or false"}


class Cleaning:
    def __init__(self, exported: Exported, sql: SqlDialect, namer: Namer) -> None:
        self._sql = sql
        # No keyword ends in an underscore, so these need no quotes.
        self.names = {
            c: namer.fresh(f"{name}_") for c, name in identifiers(exported.used, ()).items()
        }

    def values(self) -> Iterator[tuple[str, str]]:
        """Each cleaned column's name and expression."""
        for column, name in self.names.items():
            value = self._sql.read(column)
            for mark in column.marked("="):
                value = f"NULLIF({value}, {self._sql.bound(mark)})"
            yield name, value

    def guard(self, inside: bool) -> Iterator[str]:
        """A WHERE clause, for after the first step or for `inside` it."""
        sql = self._sql
        faults = [(c, *fault) for c in self.names for fault in self._faults(c, inside)]
        if not faults:
            return
        yield "-- This drops no row. It stops the query at a value that would be misread."
        yield f"WHERE {sql.guard[0]}CASE"
        for column, test, fault in faults:
            message = sql.literal(f"column {column.name} {fault}")
            yield f"  WHEN {test} THEN {sql.stop.replace('@', message)}"
        yield f"END{sql.guard[1]}"

    def _faults(self, column: Column, inside: bool) -> Iterator[tuple[str, str]]:
        """Tests for what would be misread, and the words for each."""
        sql = self._sql
        yield from sql.faults(column)
        if column.kind == "text":  # any other text is an unseen level
            return
        text = sql.fill(sql.as_trimmed, column)
        if column.has_decimal_commas:
            test = f"{sql.fill(sql.is_text, column)} AND {text} LIKE '%.___'"
            yield test, "holds text with a point for thousands"
        value = sql.read(column) if inside or column.marks else self.names[column]
        gaps = ", ".join(map(sql.literal, dict.fromkeys([*column.gaps, *sql.gaps(column)])))
        test = f"{value} IS NULL AND UPPER({text}) NOT IN ({gaps})"
        yield test, f"holds text that is not {_WANTED.get(column.kind, 'a number')}"
