"""The dialects of warehouses, whose text has escapes as in C."""

import unicodedata

import numpy as np

from gpucart.errors import InputError
from gpucart.export.sql.base import ENDS_IN_ZONE, LIKE_ISO, SqlDialect


class BigQuery(SqlDialect):
    title = "BigQuery"
    longest_name, longest_query = 300, 1024 * 1024
    without = "EXCEPT"
    guard, stop = ("", " IS NULL"), "ERROR(@)"
    as_string = "CAST(@ AS STRING)"
    is_text = "STARTS_WITH(FORMAT('%T', @), '\"')"
    as_text = "COLLATE(@text, '')"
    as_number = "IF(IS_NAN(SAFE_CAST(@ AS FLOAT64)), NULL, SAFE_CAST(@ AS FLOAT64))"
    exact_type = "NUMERIC"
    as_time = "SAFE_CAST(@ AS TIMESTAMP)"
    as_date = f"DATE({as_time})"

    def alias(self, name: str) -> str:
        """Even in quotes, a column's name has only letters, digits, dashes and a few signs."""

        def is_allowed(c: str) -> bool:
            category = unicodedata.category(c)
            return category[0] in "LMN" or category in ("Pc", "Pd") or c in "&%=+:'<>#| "

        return super().alias("".join(c if is_allowed(c) else "_" for c in name))

    def _quoted_name(self, name: str) -> str:
        return _escaped(name, "`")

    def _text(self, text: str) -> str:
        return _escaped(text, "'")


class Snowflake(SqlDialect):
    title = "Snowflake"
    remarks = (
        "If the table's names are in capitals, first run",
        "ALTER SESSION SET QUOTED_IDENTIFIERS_IGNORE_CASE = TRUE",
    )
    longest_name = 255
    without = "EXCLUDE"
    as_string = "@::VARCHAR"
    is_text = "SYSTEM$TYPEOF(@) LIKE 'VARCHAR%'"
    as_text = "COLLATE(@text, 'utf8')"
    # Its TRY_ functions take only text, which keeps too few of a double's digits.
    as_number = "IFF(TRY_TO_DOUBLE(@text) IS NULL, NULL, NULLIF(@::DOUBLE, 'NaN'::DOUBLE))"
    as_date = f"IFF(@text {LIKE_ISO}, @::DATE, NULL)"
    as_time = f"IFF(@text {LIKE_ISO}, @::TIMESTAMP_NTZ, NULL)"
    as_instant = (
        f"IFF(SYSTEM$TYPEOF(@) RLIKE 'TIMESTAMP_L?TZ.*' OR @text RLIKE {ENDS_IN_ZONE},"
        f" CONVERT_TIMEZONE('UTC', @::TIMESTAMP_TZ)::TIMESTAMP_NTZ, {as_time})"
    )

    def _double(self, value: float) -> str:
        """Even with an exponent, a bare number is a decimal of at most 38 digits."""
        return f"'{value!r}'::DOUBLE"

    def _text(self, text: str) -> str:
        """Its escapes reach only to U+FFFF, but no character beyond that needs one."""
        return "'" + "".join(c if c > "\uffff" else _escape(c, "'") for c in text) + "'"


class Spark(SqlDialect):
    """With or without `spark.sql.ansi.enabled`."""

    title = "Spark 3.4 and later"
    quotes = "`", "`"
    lateral = "LATERAL VIEW INLINE(ARRAY(STRUCT(", ")))"
    guard, stop = ("", " IS NULL"), "RAISE_ERROR(@)"
    as_string = "CAST(@ AS STRING)"
    is_text = "TYPEOF(@) LIKE 'string%'"
    as_text = "CAST(CAST(@text AS BINARY) AS STRING)"  # which sheds a collation
    as_number = "NANVL(TRY_CAST(@ AS DOUBLE), NULL)"
    as_date = f"IF(@text {LIKE_ISO}, TRY_CAST(@ AS DATE), NULL)"
    as_time = f"IF(@text {LIKE_ISO}, TRY_CAST(@ AS TIMESTAMP_NTZ), NULL)"
    # By the count of microseconds, since a clock shows one hour twice when summer time ends.
    as_instant = (
        f"IF(TYPEOF(@) IN ('timestamp', 'timestamp_ltz') OR @text RLIKE {ENDS_IN_ZONE},"
        " TIMESTAMP_NTZ '1970-01-01 00:00:00'"
        f" + INTERVAL '0.000001' SECOND * UNIX_MICROS(TRY_CAST(@ AS TIMESTAMP_LTZ)), {as_time})"
    )

    def alias(self, name: str) -> str:
        return name.replace("${", "_{")

    def _moment(self, moment: np.datetime64) -> str:
        """Beside plain text, a time may be compared as text."""
        kind = "DATE" if moment.dtype == "M8[D]" else "TIMESTAMP_NTZ"
        return f"{kind} {super()._moment(moment)}"

    def _quoted_name(self, name: str) -> str:
        if "${" in name:
            raise InputError(f"{name!r} cannot be a name in Spark, which reads ${{ as a variable")
        return super()._quoted_name(name)

    def _text(self, text: str) -> str:
        return _escaped(text, "'").replace("${", "$\\u007b")


def _escaped(text: str, quote: str) -> str:
    return quote + "".join(_escape(c, quote) for c in text) + quote


def _escape(c: str, quote: str) -> str:
    if c.isprintable():
        return f"\\{c}" if c in ("\\", quote) else c
    return f"\\u{ord(c):04x}" if c <= "\uffff" else f"\\U{ord(c):08x}"
