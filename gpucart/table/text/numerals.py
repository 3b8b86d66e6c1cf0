"""Numbers from text, correctly rounded: 1234.5, 1.234,5, $1,234.50, 13.5%, 12 kg and 9:30."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpucart.table.text.base import (
    FEW_LEVELS,
    PROBE_ROWS,
    BadCell,
    all_match,
    bounds,
    cast_to_first,
    characters,
    first_cell,
    first_row,
    matches,
)
from gpucart.table.text.notation import CLOCK, Notation

EVIDENCE_ROWS = 10_000
_THOUSANDS = {".": r"[,'\x{2019}\pZ]", ",": r"[.'\x{2019}\pZ]"}  # by decimal mark
_NUMERAL = {
    mark: rf"[-+−]?(((\d+|[1-9]\d?\d?({gap}\d\d\d)+)([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+)?"
    "|inf|infinity|nan)"
    for mark, gap in _THOUSANDS.items()
}
_CURRENCY = r"(?:US|R|C|A)?\$|[£¥€₹₩₽₺₪₦₱฿]|USD|EUR|GBP|CHF|JPY|kr"
_AMOUNT = (
    rf"(?P<sign>[-+−(]?)\pZ*(?P<before>{_CURRENCY})?\pZ*"
    r"(?P<digits>[-+−(]?[\d.,](?:[\d.,'\x{2019}\pZ]*\d)?)"
    rf"\pZ*(?P<after>{_CURRENCY}|%|[A-Za-zµ°][A-Za-z/²³]{{0,7}})?(?P<close>\)?)"
)
_START = re.compile(rf"[-+−(\s]*(?:{_CURRENCY})?[-+−(\s.,'\u2019]*(?:\d|inf|nan)", re.IGNORECASE)
_CLOCK = (
    r"(?P<hours>\d{1,3}):(?P<minutes>[0-5]\d(?:\.\d+)?)(?::(?P<seconds>[0-5]\d(?:\.\d+)?))?"
    r"\pZ?(?:(?P<half>[AaPp])\.?[Mm]\.?)?"
)


def plain_numbers(fields: pa.ChunkedArray) -> pa.ChunkedArray | None:
    return cast_to_first(fields, [pa.int64(), pa.float64()])


@dataclass
class DecimalHints:
    """What the rest of a table says about a cell such as 1,234."""

    delimiter: str = ","
    stated: str | None = None
    first_rows: pa.Table | None = None

    @cached_property
    def marks(self) -> set[str]:
        """Those with which alone some column can be read."""
        marks = set()
        for column in self._texts():
            fields = pc.utf8_trim_whitespace(column)
            fits = [mark for mark in ".," if all_match(fields, f"{_NUMERAL[mark]}||NA")]
            marks.update(fits if len(fits) == 1 else [])
        return marks

    @cached_property
    def has_thousands_points(self) -> bool:
        parts = (
            characters(c).to_pybytes() for text in self._texts() for c in text.chunks if len(c)
        )
        found = any(b"," in part and re.search(rb"\d\.\d{3},\d", part) for part in parts)
        return found and "," in self.marks

    def _texts(self) -> list[pa.ChunkedArray]:
        columns = self.first_rows.columns if self.first_rows else []
        return [column for column in columns if column.type == pa.string()]


class Numerals:
    """Settles one column's decimal mark and unit, and keeps to them in later batches."""

    def __init__(self, hints: DecimalHints, fitted: Notation | None) -> None:
        self._hints, self._fitted = hints, fitted
        self.decimal, self.unit = "", fitted.unit if fitted else ""

    def read(
        self, fields: pa.ChunkedArray, plain: pa.ChunkedArray | None
    ) -> pa.ChunkedArray | None:
        """The numbers, or None if some field is not one. `plain` is from `plain_numbers`."""
        if plain is None and not _START.match(first_cell(fields)):
            return None  # as the patterns would find, but they are slow to compile
        if (numbers := self._read_bare(fields, plain, "")) is not None:
            return numbers
        if not all_match(fields, f"{_AMOUNT}|{_CLOCK}"):
            return None
        bare, unit, fits = self._without_unit(fields)
        if not pc.all(fits).as_py():
            return None
        if unit == CLOCK:
            numbers = _hours(fields)
        else:
            bare = pc.binary_join_element_wise(bare, "e-2", "") if unit == "%" else bare
            numbers = self._read_bare(bare, plain_numbers(bare), unit)
        if numbers is not None:
            if self._fitted and unit != self.unit and not _is_currency(unit):
                raise BadCell(first_row(fields.is_valid()), "has a unit that training had not")
            self.unit = unit
        return numbers

    def fitting(self, fields: pa.ChunkedArray, loosely: bool = False) -> pa.ChunkedArray:
        """Which fields are numbers: with the column's unit and mark, or `loosely` with any."""
        bare, unit, in_unit = self._without_unit(fields)
        if unit == CLOCK:
            return in_unit
        marks = ".," if loosely else self._possible(False, unit)
        fits = [matches(bare, _NUMERAL[mark]) for mark in marks]
        best = max(fits, key=lambda fit: pc.sum(fit).as_py())
        return best if loosely else pc.and_(best, in_unit)

    def _without_unit(
        self, fields: pa.ChunkedArray
    ) -> tuple[pa.ChunkedArray, str, pa.ChunkedArray]:
        """The bare numerals, the column's unit, and which fields are in that unit."""
        is_clock = matches(fields, _CLOCK)
        if 2 * pc.sum(is_clock).as_py() >= len(fields) - fields.null_count:
            return fields, CLOCK, is_clock
        sign, before, digits, after, close = pc.extract_regex(fields, f"^{_AMOUNT}$").flatten()
        units = pc.binary_join_element_wise(before, after, "")
        bare = pc.binary_join_element_wise(sign, digits, close, "")
        found, counts = units.filter(pc.not_equal(units, "")).value_counts().flatten()
        if not (unit := self.unit) and len(found):
            unit, count = found[int(np.argmax(counts))].as_py(), pc.max(counts).as_py()
            n_bare = pc.sum(pc.and_(pc.equal(units, ""), pc.not_equal(bare, "0"))).as_py()
            unit = unit if _is_currency(unit) or count >= n_bare else ""
        is_symbol = pc.or_(pc.is_in(units, pa.array(["", "%"])), matches(units, _CURRENCY))
        # Letters after a number are its unit only in many values: "36 months" may well be a class.
        if unit == self.unit or len(fields.filter(pc.equal(units, unit)).unique()) > FEW_LEVELS:
            is_symbol = pc.or_(is_symbol, pc.equal(units, unit))
        if _is_currency(unit) or not pc.all(pc.equal(close, ")")).as_py():
            bare = pc.replace_substring_regex(bare, r"^\((.*)\)$", r"-\1")  # as in accounts
        bare = pc.if_else(is_symbol.fill_null(False), bare, fields)
        # Among percentages, a bare 5 may be 5% or 500%.
        needs_none = pc.or_(pc.equal(bare, "0"), not unit or _is_currency(unit))
        units = units.fill_null("")
        return bare, unit, pc.or_(pc.equal(units, unit), pc.and_(pc.equal(units, ""), needs_none))

    def _read_bare(
        self, fields: pa.ChunkedArray, plain: pa.ChunkedArray | None, unit: str
    ) -> pa.ChunkedArray | None:
        if plain is not None and pa.types.is_integer(plain.type):
            return plain
        if plain is None and not all_match(fields[:1], "|".join(_NUMERAL.values())):
            return None  # which spares the other columns a search for hints
        readings = {}
        for mark in self._possible(plain is not None, unit):
            numbers = plain if mark == "." and plain is not None else _read(fields, mark)
            if numbers is not None:
                readings[mark] = numbers
        if len(readings) == 2:
            differ = pc.and_not(pc.not_equal(*_floats(readings)), matches(fields, ".?nan"))
            if (row := first_row(differ)) < 0:
                return readings["."]
            self.decimal = self._likelier_mark(row, plain is not None, unit)
        elif readings:
            [self.decimal] = readings
        else:
            return None
        return readings[self.decimal]

    def _possible(self, is_plain: bool, unit: str) -> str:
        hints = self._hints
        if settled := hints.stated or self.decimal:
            return settled
        # Between commas, 1.234 has a decimal point, and a quoted 1,2 beside it may be a list.
        if hints.delimiter == "," and not hints.has_thousands_points:
            return "." if is_plain or (not unit and hints.marks >= {"."}) else ".,"
        return ".,"

    def _likelier_mark(self, row: int, is_plain: bool, unit: str) -> str:
        marks, delimiter = self._hints.marks, self._hints.delimiter
        # Between commas, as in a workbook, a plain number may have come from another hand.
        if len(marks) == 1 and not (is_plain and delimiter == ","):
            return next(iter(marks))
        if is_plain and not marks and delimiter != ";":
            return "."
        if self._fitted and self._fitted.decimal:
            return self._fitted.decimal
        if not is_plain and unit in ("$", "US$", "£", "¥", "₹"):
            return "."
        raise BadCell(row, "may have decimals or thousands", "add --decimal . or --decimal ,")


def _is_currency(unit: str) -> bool:
    return bool(re.fullmatch(_CURRENCY, unit))


def _hours(clocks: pa.ChunkedArray) -> pa.ChunkedArray:
    *parts, half = pc.extract_regex(clocks, f"^{_CLOCK}$").flatten()
    hours, minutes, seconds = (pc.utf8_lpad(p, 1, "0").cast(pa.float64()).to_numpy() for p in parts)
    is_am, is_pm = (pc.is_in(half, pa.array([h, h.upper()])).to_numpy() for h in "ap")
    has_seconds = pc.not_equal(parts[2], "").fill_null(False).to_numpy()
    if has_seconds.any() and (odd := ~has_seconds & (hours > 24)).any():  # as 59:10 beside 1:02:30
        raise BadCell(int(odd.argmax()), "may start with hours or minutes", "mend the file")
    hours = np.where(is_am | is_pm, hours % 12 + 12 * is_pm, hours)
    total = (3600 * hours + 60 * minutes + seconds) / 3600
    return pa.chunked_array([pa.array(total, from_pandas=True)])


def _floats(readings: dict[str, pa.ChunkedArray]) -> list[pa.ChunkedArray]:
    return [numbers.cast(pa.float64(), safe=False) for numbers in readings.values()]


def _read(fields: pa.ChunkedArray, mark: str) -> pa.ChunkedArray | None:
    if not all_match(fields[:PROBE_ROWS], _NUMERAL[mark]):
        return None
    if mark == "," and not pc.any(pc.match_substring(fields, ".")).as_py():  # spares the patterns
        numbers = plain_numbers(pc.replace_substring(fields, ",", "."))
        if numbers is not None:
            return numbers
    if not all_match(fields, _NUMERAL[mark]):
        return None
    bare = pc.replace_substring_regex(fields, _THOUSANDS[mark], "")
    return plain_numbers(pc.replace_substring(pc.replace_substring(bare, ",", "."), "−", "-"))


def are_codes(fields: pa.ChunkedArray, numbers: pa.ChunkedArray) -> bool:
    """Whether reading the fields as numbers would lose a leading zero or merge long integers."""
    if any(map(_has_leading_zero, fields.chunks)):
        return True
    return pa.types.is_floating(numbers.type) and are_digits(fields) and merges(fields, numbers)


def are_digits(fields: pa.ChunkedArray) -> bool:
    parts = fields[:PROBE_ROWS], fields
    return all(pc.all(pc.ascii_is_decimal(part), min_count=0).as_py() for part in parts)


def merges(fields: pa.ChunkedArray, numbers: pa.ChunkedArray) -> bool:
    return pc.count_distinct(numbers).as_py() < pc.count_distinct(fields).as_py()


def _has_leading_zero(numerals: pa.StringArray) -> bool:
    """Whether one starts like 007 or 0x1F. A pattern would take longer than parsing the file."""
    if not (data := numerals.buffers()[2]):
        return False
    text, ends = np.frombuffer(data, np.uint8), bounds(numerals)
    starts = ends[:-1].astype(np.intp)
    is_zero = text.take(starts, mode="clip") == ord("0")
    if not (is_zero := is_zero & (np.diff(ends) > 1)).any():
        return False
    second = text[1:].take(starts, mode="clip")
    return bool((is_zero & ((second - ord("0") < 10) | (second | 0x20 == ord("x")))).any())
