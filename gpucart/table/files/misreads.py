"""Cells that would make nonsense if they were taken at face value."""

import unicodedata

import pyarrow as pa
import pyarrow.compute as pc

from gpucart.table.files.base import matches
from gpucart.table.files.numerals import are_digits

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
_MAY_BE_EITHER = r"(?s).*\d.*|[+-]?(inf|infinity|nan)"

_TOTAL = r"\s*((grand )?totals?|sum|summe|gesamt):?\s*"
_LAST_ROWS = 1000  # spreadsheets leave empty rows below the totals
_FEW_LEVELS = 1000


def looks_like(encoded: pa.ChunkedArray) -> str | None:
    """Whether a dictionary of text is mostly "dates" or "numbers", by rows or by levels."""
    values, counts = encoded.drop_null().value_counts().flatten()
    values = pc.utf8_trim_whitespace(values.dictionary_decode())
    filled = pc.invert(matches(values, "|(?-i:NA)"))
    values, counts = values.filter(filled), counts.filter(filled)
    if are_digits(values):  # codes, such as 007
        return None

    def mostly(chosen: pa.Array) -> bool:
        rows = pc.sum(counts.filter(chosen), min_count=0).as_py()
        return 2 * chosen.true_count >= len(values) or 2 * rows > pc.sum(counts).as_py()

    if not mostly(matches(values, _MAY_BE_EITHER)):  # the patterns below are slow to compile
        return None
    if mostly(matches(values, _DATE)):
        return "dates"
    numbers, measures = matches(values, _NUMBER), matches(values, _MEASURE)
    units = pc.replace_substring_regex(values.filter(measures), r"^.*\d\pZ?", "").unique()
    if len(units) == 1 and measures.true_count > _FEW_MEASURES:
        numbers = pc.or_(numbers, measures)
    return "numbers" if mostly(numbers) else None


def totals_row(cells: pa.Table) -> int | None:
    """The last filled row, if it alone starts with a word like Total, and it adds a column up."""
    for row in reversed(range(len(cells))[-_LAST_ROWS:]):
        if first := next((c for c in cells.columns if (c[row].as_py() or "").strip()), None):
            is_last = matches(first[row : row + 1], _TOTAL)[0].as_py()
            alone = is_last and pc.index(first, first[row]).as_py() == row
            return row if alone and any(_adds_up(c[: row + 1]) for c in cells.columns) else None
    return None


def _adds_up(column: pa.ChunkedArray) -> bool:
    """At least, since the rows at hand may be only the last of the file."""
    text = pc.replace_substring(pc.utf8_trim_whitespace(column), ",", ".")
    numbers = pc.if_else(matches(text, _PLAIN), text, "0").fill_null("0").cast(pa.float64())
    above = pc.sum(numbers[:-1], min_count=0).as_py()
    return numbers[-1].as_py() >= 0.999 * above > 0


def near_twins(text: pa.ChunkedArray) -> tuple[str, str] | None:
    """Two levels that differ only in case, in width or by a full stop, as typing slips do."""
    seen: dict[str, str] = {}
    for level in text.unique().drop_null()[:_FEW_LEVELS].to_pylist():
        key = unicodedata.normalize("NFKC", level).casefold().strip(". ")
        if len(key) > 1 and seen.setdefault(key, level) != level:
            return seen[key], level
    return None
