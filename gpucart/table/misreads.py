"""Columns of a file that are text only by accident, and would make nonsense as categories.

Rows are counted from the first below the header, so check a table before dropping any.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from gpucart.errors import InputError
from gpucart.table.cells import is_arrow_text

_PLAIN = r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity|nan)"
_SIGN_OR_UNIT = r"([-+−\x{2013}()<>≤≥~%‰°*'\pZ\p{Sc}]|USD|EUR|GBP|CHF|JPY|kr|R\$|US\$)*"
_DIGITS = r"[.,]?\d([\d.,'\x{2019}_\pZ]*\d)?\.?(e[+-]?\d+)?"
_NUMBER = rf'{_PLAIN}|=?"?{_SIGN_OR_UNIT}{_DIGITS}{_SIGN_OR_UNIT}"?'  # also 1,234 and 12% and $5
_MEASURE = rf"[-+−]?{_DIGITS}\pZ?[\pL°/²³]{{1,8}}"  # 12 kg, but also seat 12A
_FEW_MEASURES = 20  # so few may well be classes, such as "36 months" and "60 months"

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"[0-3]?\d(st|nd|rd|th)?"
_YEAR = r"(1[6-9]|2[01])\d\d"
_TIME = r"\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)? ?(z|utc|gmt|[+-]\d\d(:?\d\d)?)?"
_CALENDAR = "|".join(
    [
        rf"{_YEAR}[-/.][01]?\d[-/.]{_DAY}|{_YEAR}[-/](0\d|1[0-2])|[01]?\d/{_YEAR}",
        rf"{_DAY}[-/.] ?{_DAY}[-/.] ?({_YEAR}|\d\d)",
        rf"([a-z]+, )?({_DAY}[-/. ]*{_MONTH}|{_MONTH}[-/ ]{_DAY}|{_MONTH}),?[-/ ]?({_YEAR}|\d\d)",
    ]
)
_DATE = rf"({_CALENDAR})(,?[t ]{_TIME})?|{_TIME}"


@dataclass(frozen=True)
class Misread:
    looks_like: str  # "numbers" or "dates"
    value: str
    row: int

    def __str__(self) -> str:
        where = f"{self.value[:60]!r} in row {self.row + 1:,}"
        if self.looks_like == "dates":
            return f"holds dates or times, such as {where}"
        return f"looks numeric, but {where} is not a plain number"


def check_predictors(table: pa.Table, names: Iterable[str]) -> None:
    """Refuse dates, and numbers that stayed text. Leave out the columns declared categorical."""
    for name in names:
        column, ways_out = table[name], "--categorical or --exclude settles it"
        if pa.types.is_temporal(column.type):
            raise InputError(
                f"column {name!r} holds dates or times, which cannot be predictors yet; {ways_out}"
            )
        if misread := find_misread(column):
            dates = misread.looks_like == "dates"
            advice = ", which cannot be predictors yet;" if dates else "; mend the file, or"
            raise InputError(f"column {name!r} {misread}{advice} {ways_out}")


def check_numbers(table: pa.Table, names: Iterable[str]) -> None:
    """Refuse text in columns that must be numeric, showing the field that made them text."""
    for name in names:
        column = table[name]
        if is_arrow_text(column.type) and column.null_count < len(column):
            column = column.cast(pa.large_string())
            stray = _first_stray(column, column.unique().drop_null())
            raise InputError(
                f"column {name!r} must be numeric, "
                f"but is the text {stray.value[:60]!r} in row {stray.row + 1:,}"
            )


def find_misread(column: pa.ChunkedArray) -> Misread | None:
    """Evidence that a text column is mostly dates or numbers, by rows or by distinct values."""
    if not is_arrow_text(column.type):
        return None
    column = column.cast(pa.large_string())
    values, counts = column.drop_null().value_counts().flatten()
    if len(values) == 0 or pc.all(pc.ascii_is_decimal(values)).as_py():  # codes, such as 007
        return None

    def mostly(chosen: pa.Array) -> bool:
        rows = pc.sum(counts.filter(chosen), min_count=0).as_py()
        return 2 * chosen.true_count >= len(values) or 2 * rows > pc.sum(counts).as_py()

    if mostly(dates := _matches(values, _DATE)):
        return _first("dates", column, values.filter(dates))
    numbers, measures = _matches(values, _NUMBER), _matches(values, _MEASURE)
    units = pc.replace_substring_regex(values.filter(measures), r"^.*\d\pZ?", "").unique()
    if len(units) == 1 and measures.true_count > _FEW_MEASURES:
        numbers = pc.or_(numbers, measures)
    return _first_stray(column, values) if mostly(numbers) else None


def _first_stray(column: pa.ChunkedArray, values: pa.Array) -> Misread:
    """The first field that is no number; failing that, the first with a leading zero."""
    strays = values.filter(pc.invert(_matches(values, f"{_PLAIN}|(?-i:NA)")))
    padded = values.filter(_matches(values, r"0\d.*"))
    return _first("numbers", column, strays or padded or values)


def _first(looks_like: str, column: pa.ChunkedArray, values: pa.Array) -> Misread:
    value = values[0]  # distinct values come in order of appearance
    return Misread(looks_like, value.as_py(), pc.index(column, value).as_py())


def _matches(values: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(values, f"^({pattern})$", ignore_case=True)
