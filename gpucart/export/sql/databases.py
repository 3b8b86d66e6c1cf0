"""The dialects of databases whose columns have types."""

from collections.abc import Iterable, Iterator

from gpucart.export.columns import Column
from gpucart.export.sql.base import ENDS_IN_ZONE, LIKE_ISO, NO_LIMIT, NUMERAL, SqlDialect

# For PostgreSQL and DuckDB. Only its text tells whether a time has a zone, whatever its type is.
_IS_ISO = f"@text {LIKE_ISO} OR @text LIKE '%infinity'"
AS_DATE = f"CASE WHEN {_IS_ISO} THEN CAST(@ AS DATE) END"
AS_TIME = (
    f"CASE WHEN @text ~ {ENDS_IN_ZONE} THEN CAST(@ AS TIMESTAMPTZ) AT TIME ZONE 'UTC'"
    f" WHEN {_IS_ISO} THEN CAST(@ AS TIMESTAMP) END"
)


class PostgreSQL(SqlDialect):
    title = "PostgreSQL"
    longest_name = 63
    names_have_case = True
    # Without OFFSET, a step is copied into each condition. Without FROM, each mention of a column
    # is a key of the join's cache, which takes only 1,664.
    lateral = "CROSS JOIN LATERAL (SELECT", "FROM (SELECT @.* OFFSET 0) AS @ OFFSET 0)"
    as_string = "@::text"
    as_text = '@text COLLATE "C"'
    is_text = "pg_typeof(@) = ANY ('{text,varchar,bpchar}'::regtype[])"
    as_number = (
        f"CASE WHEN NOT {is_text}"
        f" OR @text ~* '^ *({NUMERAL}|-?inf(inity)?) *$' THEN NULLIF(@::float8, 'NaN') END"
    )
    as_date, as_time = AS_DATE, AS_TIME
    as_result = "CAST(@ AS DOUBLE PRECISION)"  # it takes any literal for a decimal

    def _text(self, text: str) -> str:
        """E'' means the same whatever `standard_conforming_strings` is."""
        quoted = super()._text(text)
        return "E" + quoted.replace("\\", "\\\\") if "\\" in text else quoted


class DuckDB(SqlDialect):
    title = "DuckDB"
    without = "EXCLUDE"  # a lateral join would shuffle the rows
    guard, stop = ("", " IS NULL"), "ERROR(@)::INTEGER"
    as_string = "@::TEXT"
    is_text = "TYPEOF(@) = 'VARCHAR'"
    as_text = '@text COLLATE "C"'
    as_number = "NULLIF(TRY_CAST(@ AS DOUBLE), 'NaN')"
    as_date, as_time = AS_DATE, AS_TIME

    def gaps(self, column: Column) -> Iterable[str]:
        return ["-NAN"]


class MySQL(SqlDialect):
    """Its casts never fail: text is read as far as it makes sense, and '' is 0."""

    title = "MySQL and MariaDB"
    longest_name = 64
    quotes = "`", "`"
    barrier = NO_LIMIT
    guard = "", " IS NULL"
    stop = "~0 + LENGTH(@)"  # the error for an overflow quotes the sum
    as_string = "CONVERT(@ USING utf8mb4)"
    is_text = "CHARSET(@) <> 'binary'"
    as_text = "CAST(@text AS BINARY)"
    as_number = f"IF(@text REGEXP '^ *{NUMERAL} *$', @ + 0e0, NULL)"  # it has no NaN
    _DAY = "^[0-9]{4}-(0[1-9]|1[0-2])-[0-9]{2}"
    as_date = f"IF(@text REGEXP '{_DAY}', CAST(LEFT(@text, 10) AS DATE), NULL)"
    as_time = (
        f"IF(@text REGEXP '{_DAY}([ T][0-9:.]+(Z|[+]00:00)?)?$',"
        " CAST(REPLACE(REPLACE(@text, 'Z', ''), '+00:00', '') AS DATETIME(6)), NULL)"
    )
    as_instant = (
        "IF(@stamped, TIMESTAMP '1970-01-01 00:00:00'"
        f" + INTERVAL NULLIF(UNIX_TIMESTAMP(@), 0) SECOND, {as_time})"
    )
    spelled_booleans = "'FALSE', '0', '0.0', X'00'", "'TRUE', '1', '1.0', X'01'"  # as BIT(1) has

    def fill(self, form: str, column: Column) -> str:
        """A TIMESTAMP shows in the connection's zone and a DATETIME does not.

        No expression tells them apart, so @stamped asks the catalogue.
        """
        *schema, table = map(self.literal, self.table)
        stamped = (
            "(SELECT MAX(DATA_TYPE = 'timestamp') FROM information_schema.COLUMNS"
            f" WHERE TABLE_SCHEMA = {schema[-1] if schema else 'DATABASE()'}"
            f" AND TABLE_NAME = {table} AND COLUMN_NAME = {self.literal(column.name)})"
        )
        return stamped.join(SqlDialect.fill(self, part, column) for part in form.split("@stamped"))

    def gaps(self, column: Column) -> Iterable[str]:
        """LOAD DATA makes these of an empty cell."""
        zeros = "0000-00-00", "0000-00-00 00:00:00", "0000-00-00 00:00:00.000000"
        return zeros if column.kind in ("date", "time") else ()

    def faults(self, column: Column) -> Iterator[tuple[str, str]]:
        if column.zoned is not False:  # the catalogue leaves out temporary tables
            clock = "FLOOR(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', @) / 1e6)"
            test = f"@stamped IS NULL AND FLOOR(UNIX_TIMESTAMP(@)) <> {clock}"
            yield self.fill(test, column), "may be in another zone: set time_zone to +00:00"

    def _text(self, text: str) -> str:
        """What a backslash means depends on `sql_mode`, so text with one is written as bytes."""
        if "\\" in text or not text.isprintable():
            return f"_utf8mb4 X'{text.encode().hex()}'"
        return ("" if text.isascii() else "_utf8mb4") + super()._text(text)


class SQLServer(SqlDialect):
    title = "SQL Server"
    nesting = 9  # of the 10 allowed, a condition takes one
    longest_name = 128
    has_booleans = False
    quotes = "[", "]"
    lateral = "CROSS APPLY (SELECT", ")"
    as_string = "CAST(@ AS NVARCHAR(MAX))"
    as_trimmed = "LTRIM(RTRIM(@text))"
    is_text = "CAST(@ + '0' AS NVARCHAR(MAX)) = @text + '0'"
    # Every collation ignores spaces at the end, so the column and its levels end in a bar.
    as_text = "(@text + N'|') COLLATE Latin1_General_BIN2"
    as_number = "CASE WHEN @text LIKE '%[0-9]%' THEN TRY_CAST(@ AS FLOAT) END"  # '' would be 0
    _IS_ISO = f"CONVERT(NVARCHAR(40), @, 121) {LIKE_ISO}"
    as_date = f"CASE WHEN {_IS_ISO} THEN TRY_CAST(@ AS DATE) END"
    as_time = f"CASE WHEN {_IS_ISO} THEN TRY_CAST(@ AS DATETIMEOFFSET) END"

    def _level(self, text: str) -> str:
        return self._text(f"{text}|")

    def _text(self, text: str) -> str:
        if text.isprintable():
            return "N" + super()._text(text)
        # A backslash before a line break would join the lines.
        return f"CAST(0x{text.encode('utf-16-le').hex()} AS NVARCHAR(MAX))"
