"""The two dialects that run in SQLite, where any column may hold text, as all do after `.import`.

SQLite has no type for times, so it compares them as text of one form.
"""

from collections.abc import Iterable, Iterator

from gpucart.errors import InputError
from gpucart.export.columns import Column, Label
from gpucart.export.sql.base import LIKE_ISO, NO_LIMIT, SqlDialect
from gpucart.export.sql.databases import AS_DATE, AS_TIME

_AS_DATE = f"CASE WHEN @ {LIKE_ISO} THEN DATE(SUBSTR(@, 1, 10)) END"
# DATETIME converts a zone to UTC. It would round a fraction of a second, so that goes round it.
_AS_TIME = (
    f"CASE WHEN @ {LIKE_ISO} THEN DATETIME(SUBSTR(@, 1, 19) || LTRIM(SUBSTR(@, 20), '.0123456789'))"
    " || SUBSTR(PRINTF('%.6f', CASE WHEN @ LIKE '%.%' THEN SUBSTR(@, 20, 7) ELSE 0 END), 2) END"
)


class SQLite(SqlDialect):
    title = "SQLite"
    nesting = 10  # of 12, a condition takes one, and the parser has room for an outer query
    barrier, greatest = NO_LIMIT, "MAX("
    most_columns = 2000
    guard = "JSON_TYPE('0', ", ") IS NULL"  # the error quotes a bad path
    is_text = "TYPEOF(@) = 'text'"
    as_text = "@text COLLATE BINARY"
    # Beside a CAST, text is a number if all of it can be.
    as_number = "CASE WHEN @ = CAST(@ AS NUMERIC) THEN CAST(@ AS REAL) END"
    as_date, as_time = _AS_DATE, _AS_TIME

    def literal(self, value: Label) -> str:
        return super().literal(int(value) if isinstance(value, bool) else value)


def _either(in_sqlite: str, in_others: str) -> str:
    """For what the three share no words for. Comments nest in the others, and not in SQLite."""
    return f"/* /* */ {in_sqlite} -- */ {in_others}\n  "


class Standard(SqlDialect):
    title = "SQLite, PostgreSQL and DuckDB"
    remarks = ("On a line with /* /* */ A -- */ B, SQLite reads A and the others read B.",)
    nesting = SQLite.nesting
    longest_name = 63
    most_columns = SQLite.most_columns
    barrier, greatest = NO_LIMIT, _either("MAX(", "GREATEST(")
    guard = f"COALESCE(CAST({_either(SQLite.guard[0].strip(), '(')}", f"){SqlDialect.guard[1]}"
    is_text = _either(SQLite.is_text, "1 = 0")  # in the others, text among numbers is a type error
    as_text = "@text || ''"  # in SQLite, || sheds the column's collation
    # Text that is no number sorts above all numbers, as NaN does in PostgreSQL and DuckDB.
    as_number = (
        "CASE WHEN @ < CAST(1e308 AS FLOAT8) OR @ = NULLIF(CAST(@ AS FLOAT8), 'NaN')"
        " THEN CAST(@ AS FLOAT8) END"
    )
    as_date, as_time = _either(_AS_DATE, AS_DATE), _either(_AS_TIME, AS_TIME)
    as_result = "CAST(@ AS FLOAT8)"

    def fill(self, form: str, column: Column) -> str:
        if "/*" in form and any(end in column.name for end in ("/*", "*/", "\n", "\r")):
            raise InputError(
                f"the standard dialect cannot read the column {column.name!r}, whose name would "
                "end a comment; name your database's dialect"
            )
        return super().fill(form, column)

    def gaps(self, column: Column) -> Iterable[str]:
        return ["-NAN"]

    def faults(self, column: Column) -> Iterator[tuple[str, str]]:
        """No collation has one name in all three, so one that is loose can only be refused."""
        if column.kind == "text" and not column.moments:
            test = self.fill("SUBSTR(@text, 1, 0) || 'e' IN ('E', 'é', 'e ')", column)
            yield test, "ignores case or accents; name the dialect of your database"
