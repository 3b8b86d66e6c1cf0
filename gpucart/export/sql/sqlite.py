"""The two dialects that run in SQLite, where any column may hold text.

An imported CSV file holds nothing else. Numbers, booleans and ISO dates are read from it, the usual
marks of a missing value are missing, and a WHERE clause stops the query at anything else.
"""

from collections.abc import Iterable, Iterator

from gpucart.export.source import Column, Cut, Kind, Label
from gpucart.export.sql.base import NO_TIME, Dialect

_TEXT = "CAST({0} AS TEXT)"
_NOT_MISSING = f"UPPER(TRIM({_TEXT})) NOT IN ('', 'NA', 'NAN', 'NAT', 'NULL')"
# Beside a CAST, text is a number if it can be. Other text sorts above all numbers, as NaN does
# in PostgreSQL and DuckDB.
_HUGE = "CAST(1e308 AS FLOAT8)"
_NOT_NUMBER = f"{{0}} > {_HUGE} AND CAST({{0}} AS FLOAT8) <= 1e308"
_NOT_DATE = f"{_TEXT} NOT LIKE '____-__-__%'"
_BOOLEANS = {False: ("false", "0", "0.0"), True: ("true", "1", "1.0")}


class _ReadsText(Dialect):
    nesting = 10  # of 12, a condition takes two, and SQLite's parser has room for an outer query
    as_integer = f"CASE WHEN {{0}} <= {_HUGE} THEN {{0}} + 0 END"
    as_boolean = f"LOWER({_TEXT})"
    as_date = f"CASE WHEN LENGTH({_TEXT}) > 9 THEN {{0}} END"  # no mark of missing is so long
    not_date: str
    not_time: str
    # A condition on a CASE, which holds if that gives `harmless`, and else raises an error.
    check: tuple[str, str]
    harmless: str
    warning: str

    def is_in(self, column: Column, levels: tuple[Label, ...]) -> str:
        if column.kind == "boolean":
            levels = tuple(text for level in levels for text in _BOOLEANS[bool(level)])
        return super().is_in(column, levels)

    def guard(self, columns: Iterable[Column]) -> Iterator[str]:
        if not (faults := [(c, *found) for c in columns if (found := self._fault(c.kind))]):
            return
        yield from (f"-- {line}" for line in self.warning.splitlines())
        yield f"WHERE {self.check[0]}CASE"
        for column, test, fault in faults:
            yield f"  WHEN {test.format(self._reference(column))}"
            yield f"    THEN {self.literal(f'column {column.name} {fault}')}"
        yield f"  ELSE {self.harmless}\nEND{self.check[1]}"

    def _fault(self, kind: Kind) -> tuple[str, str] | None:
        """A test for what would be misread in such a column, and the words for it."""
        if kind in ("text", "boolean"):
            return None
        tests = {"date": self.not_date, "time": self.not_time}
        wanted = f"an ISO {kind}" if kind in tests else "a number"
        test = f"{tests.get(kind, _NOT_NUMBER)}\n    AND {_NOT_MISSING}"
        return test, f"holds text that is not {wanted}"


class SQLite(_ReadsText):
    title = "SQLite"
    as_number = "CASE WHEN {0} = CAST({0} AS NUMERIC) THEN CAST({0} AS REAL) END"
    as_text = f"{_TEXT} COLLATE BINARY"
    # DATETIME converts a zone to UTC. It would round a fraction of a second, so that goes round it.
    _SECONDS = "DATETIME(SUBSTR({0}, 1, 19) || LTRIM(SUBSTR({0}, 20), '.0123456789'))"
    as_time = _SECONDS + " || SUBSTR(PRINTF('%.6f', '0' || SUBSTR({0}, 20, 7)), 2)"
    utc = ""
    not_date = _NOT_DATE
    not_time = f"({_NOT_DATE} OR {_SECONDS} IS NULL)"
    check, harmless = ("JSON_TYPE('0', ", ") = 'integer'"), "'$'"  # the error quotes a bad path
    warning = "This drops no row. It stops the query at text that would be misread."

    def __init__(self, column_names: Iterable[str]) -> None:
        self._booleans = "0", "1"


class Standard(_ReadsText):
    title = "SQLite, PostgreSQL and DuckDB"
    as_number = "NULLIF(CAST({0} AS FLOAT8), 'NaN')"
    as_text = f"{_TEXT} || ''"  # in SQLite, || sheds the column's collation
    as_time = _ReadsText.as_date.replace(" END", f" ELSE {NO_TIME} END")
    as_result = "CAST({0} AS FLOAT8)"
    # These two are one moment, unless the column makes text of them.
    _IS_TEXT = "CASE WHEN 1 = 0 THEN {0} ELSE '2000-01-01' END <> '2000-01-01 00:00:00'"
    _NOT_UTC = f"LTRIM(SUBSTR(REPLACE({_TEXT}, '+00:00', ''), 12), ':.0123456789') <> ''"
    not_date = f"{_IS_TEXT} AND {_NOT_DATE}"
    not_time = f"{_IS_TEXT}\n    AND ({_NOT_DATE} OR {_NOT_UTC})"
    check, harmless = ("'' LIKE '' ESCAPE ", ""), "'!'"  # the three share no other way to fail
    warning = (
        "This drops no row. It stops the query, with an error about ESCAPE, where text would be\n"
        "misread. Then name your database's dialect to gpucart."
    )

    def compare(self, cut: Cut) -> str:
        if cut.column.kind != "time":
            return super().compare(cut)
        # In text, a T before the hour sorts after all of that day's times with a space.
        day = cut.moment.astype("M8[D]")
        with_t = f"BETWEEN '{day}T00:00' AND '{cut.moment}{self.utc}'"
        with_space = super().compare(cut._replace(operator="<="))
        until = f"({with_space} OR {self._value(cut.column)} {with_t})"
        return until if cut.operator == "<=" else f"NOT {until}"

    def _fault(self, kind: Kind) -> tuple[str, str] | None:
        if kind in ("number", "float"):  # reading marks of a gap would double every condition
            return _NOT_NUMBER, "holds text"
        if kind != "text":
            return super()._fault(kind)
        # No collation has one name in all three, so one that is loose can only be refused.
        return f"SUBSTR({_TEXT}, 1, 0) || 'e' IN ('E', 'é', 'e ')", "ignores case or accents"
