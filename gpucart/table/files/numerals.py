"""Numbers from text, correctly rounded, with a decimal point or a decimal comma."""

import re
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpucart.table.files.base import PROBE_ROWS, BadCell, all_match, contents, first_row, matches

EVIDENCE_ROWS = 10_000
_THOUSANDS = {".": r"[,'\x{2019}\pZ]", ",": r"[.'\x{2019}\pZ]"}  # by decimal mark
_NUMERAL = {
    mark: rf"[-+−]?(((\d+|[1-9]\d?\d?({gap}\d\d\d)+)([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+)?"
    "|inf|infinity|nan)"
    for mark, gap in _THOUSANDS.items()
}


def plain_numbers(fields: pa.ChunkedArray) -> pa.ChunkedArray | None:
    for kind in (pa.int64(), pa.float64()):
        try:
            fields[:PROBE_ROWS].cast(kind)
            return fields.cast(kind)
        except pa.ArrowInvalid:
            continue
    return None


class Numerals:
    """Settles the decimal mark of each column of a file, and keeps to it in later batches."""

    def __init__(self, cells: pa.Table, delimiter: str, stated: str | None) -> None:
        self._first_cells, self._delimiter, self._stated = cells[:EVIDENCE_ROWS], delimiter, stated
        self._marks: dict[str, str] = {}

    @property
    def has_decimal_commas(self) -> bool:
        return "," in (self._stated, *self._marks.values())

    def read(
        self, name: str, fields: pa.ChunkedArray, plain: pa.ChunkedArray | None
    ) -> pa.ChunkedArray | None:
        """The numbers, or None if some field is not one. `plain` is from `plain_numbers`."""
        if plain is not None and pa.types.is_integer(plain.type):
            return plain
        if plain is None and not re.search(r"(?i)\d|inf|nan", pc.first(fields).as_py() or "0"):
            return None  # as the patterns would find, but they are slow to compile
        readings = {}
        for mark in self._possible(name, is_plain=plain is not None):
            numbers = plain if mark == "." and plain is not None else _read(fields, mark)
            if numbers is not None:
                readings[mark] = numbers
        if len(readings) == 2:
            differ = pc.and_not(pc.not_equal(*_floats(readings)), matches(fields, ".?nan"))
            if (row := first_row(differ)) < 0:
                return readings["."]
            mark = self._mark_of_file(row, plain is not None)
        elif readings:
            [mark] = readings
        else:
            return None
        self._marks[name] = mark
        return readings[mark]

    def first_stray(self, name: str, fields: pa.ChunkedArray) -> int:
        """The row of the first field that is no number, with the mark that reads the most."""
        fits = [matches(fields, _NUMERAL[mark]) for mark in self._possible(name, is_plain=False)]
        return first_row(pc.invert(max(fits, key=lambda fit: pc.sum(fit).as_py())))

    def _possible(self, name: str, is_plain: bool) -> str:
        if settled := self._stated or self._marks.get(name):
            return settled
        # Between commas, 1.234 has a decimal point, and a quoted 1,2 beside it may be a list.
        if self._delimiter == "," and not self._has_thousands_points:
            return "." if is_plain or self._evidence >= {"."} else ".,"
        return ".,"

    def _mark_of_file(self, row: int, is_plain: bool) -> str:
        # Between commas, as in a workbook, a plain number may have come from another hand.
        if len(self._evidence) == 1 and not (is_plain and self._delimiter == ","):
            return next(iter(self._evidence))
        if is_plain and not self._evidence and self._delimiter != ";":
            return "."
        raise BadCell(row, "may have decimals or thousands", "add --decimal . or --decimal ,")

    @cached_property
    def _has_thousands_points(self) -> bool:
        parts = (part for part in contents(self._first_cells) if b"," in part)
        return any(re.search(rb"\d\.\d{3},\d", part) for part in parts) and "," in self._evidence

    @cached_property
    def _evidence(self) -> set[str]:
        """The marks with which alone some column can be read."""
        marks = set()
        for column in self._first_cells.columns:
            if column.type == pa.string():
                fields = pc.utf8_trim_whitespace(column)
                fits = [mark for mark in ".," if all_match(fields, f"{_NUMERAL[mark]}||NA")]
                marks.update(fits if len(fits) == 1 else [])
        return marks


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
    _, offsets, data = numerals.buffers()
    if not data:
        return False
    bounds = np.frombuffer(offsets, np.int32, len(numerals) + 1, 4 * numerals.offset)
    characters = np.frombuffer(data, np.uint8)
    zero = characters.take(bounds[:-1], mode="clip") == ord("0")
    second = characters.take(bounds[:-1] + 1, mode="clip")
    code = ((second >= ord("0")) & (second <= ord("9"))) | (second | 0x20 == ord("x"))
    rows = np.flatnonzero(zero & code)
    # The byte after a lone 0 is the next field's.
    return bool((bounds[rows + 1] - bounds[rows] > 1).any())
