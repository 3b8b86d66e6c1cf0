"""The rule that gives the cells of a column their type.

Spaces around a cell do not count, and an empty cell or an unquoted NA is missing. A column whose
other cells are all numbers is int64 or float64, unless they are codes such as 007. One that is all
true or false is boolean, and one of dates is dates. Anything else is text, unless it is mostly
numbers or dates: then it is refused. Parquet's own types and text are kept.
"""

import unicodedata
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpucart.table.cells import is_arrow_number, is_arrow_text, is_arrow_time
from gpucart.table.files import misreads
from gpucart.table.files.base import (
    PADDED_QUOTES,
    BadCell,
    Layout,
    Reading,
    all_match,
    first_row,
    without,
)
from gpucart.table.files.dates import Dates
from gpucart.table.files.numerals import Numerals, are_codes, are_digits, merges, plain_numbers
from gpucart.table.marks import Marks, is_among, marks_of

# What a column has to be. Days are dates that keep the day of their own zone. Times are numbers or
# dates. Labels are plain numbers, booleans or text, and are never refused.
Kind = Literal["any", "numbers", "dates", "days", "times", "labels"]

_DATE_KINDS = "dates", "days"
# Any text; no digit; a code's start; either decimal mark; what no number has; what no date has.
_TELLING = ".", r"\D", r"^0[\dxX]", r"\.", ",", r"[^-+\d.,eE]", r"^\D+$"


class Fields:
    """Types the columns of one file. `cells` are its first, which show how numbers are written."""

    def __init__(self, cells: pa.Table, layout: Layout, reading: Reading) -> None:
        self.numerals = Numerals(cells, layout.delimiter, reading.decimal)
        self._dates = Dates(reading.date_formats)
        self._stores_types, self._reading = layout.stores_types, reading

    def typed(self, name: str, cells: pa.ChunkedArray, kind: Kind) -> pa.ChunkedArray:
        if pa.types.is_dictionary(cells.type) and kind not in ("any", "labels"):
            cells = cells.cast(cells.type.value_type)
        if kind == "labels" if is_arrow_time(cells.type) else kind in _DATE_KINDS:
            cells = cells.cast(pa.string())
        if is_arrow_text(cells.type):
            cells = self._from_text(name, self.unmarked(name, cells.cast(pa.string())), kind)
        return self.unmarked(name, cells)

    def text(self, name: str, cells: pa.ChunkedArray) -> pa.ChunkedArray:
        return self.unmarked(name, cells if self._stores_types else self.tidied(cells))

    def tidied(self, cells: pa.ChunkedArray) -> pa.ChunkedArray:
        if pc.any(pc.starts_with(cells, ' "')).as_py():  # after a space, the parser leaves quotes
            cells = pc.replace_substring_regex(cells, PADDED_QUOTES, r"\1")
        trimmed = pc.utf8_trim_whitespace(cells)
        missing = pc.equal(trimmed, "")
        if self._reading.na_is_missing:
            # The parser has taken the bare unquoted NA, so one left without padding was quoted.
            missing = pc.or_(missing, pc.and_(pc.equal(trimmed, "NA"), pc.not_equal(cells, "NA")))
        return _composed(without(trimmed, missing))

    def telling_rows(self, name: str, cells: pa.ChunkedArray) -> np.ndarray:
        """A few rows of text, of which any one could change the type of the whole column."""
        distinct = pa.chunked_array([cells.unique()])
        fields = self.unmarked(name, self.tidied(distinct.cast(pa.string())))
        fields = without(fields, pc.equal(fields, "NA"))
        firsts = {first_row(pc.match_substring_regex(fields, form)) for form in _TELLING} - {-1}
        return np.array([pc.index(cells, distinct[i]).as_py() for i in firsts], np.int64)

    def marks(self, name: str) -> Marks:
        return marks_of(name, self._reading.missing)

    def unmarked(self, name: str, column: pa.ChunkedArray) -> pa.ChunkedArray:
        """Without the values that the user has declared missing."""
        if not (marks := self.marks(name)).texts:
            return column
        kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
        if is_arrow_text(kind):
            return without(column, pc.is_in(column.cast(pa.string()), pa.array(marks.texts)))
        codes: tuple[Any, ...]
        if is_arrow_time(kind) and marks.instants:
            values, codes = column.cast(kind).to_numpy().astype("M8[us]"), marks.instants
        elif is_arrow_number(kind) and marks.numbers:
            exact = kind if pa.types.is_floating(kind) else pa.float64()
            values, codes = column.cast(kind).cast(exact, safe=False).to_numpy(), marks.numbers
        else:
            return column
        return without(column, pa.array(is_among(values, codes)))

    def _from_text(self, name: str, cells: pa.ChunkedArray, kind: Kind) -> pa.ChunkedArray:
        fields = without(cells, pc.equal(pc.binary_length(cells), 0))
        plain = plain_numbers(fields)
        if plain is None:  # so clean numbers are never trimmed
            fields = self.unmarked(name, self.tidied(fields))
        text = cells if self._stores_types else fields
        if plain is None:  # among numbers and dates, quotes mean nothing
            fields = without(fields, pc.equal(fields, "NA"))
            plain = plain_numbers(fields)
        if fields.null_count == len(fields):
            is_empty = kind in ("numbers", *_DATE_KINDS) or text.null_count == len(text)
            empty_type = pa.date32() if kind in _DATE_KINDS else pa.float64()
            return fields.cast(empty_type) if is_empty else text

        if kind == "labels":
            return text if self._stores_types else _as_labels(fields, plain) or text
        if kind != "numbers" and (dates := self._dates.read_stated(fields, kind == "days")):
            return dates
        if kind in _DATE_KINDS:
            dates = self._dates.read(name, fields, kind == "days")
            return dates or self._refuse(name, fields, "dates")
        numbers = self.numerals.read(name, fields, plain)
        if kind == "times":
            return numbers or self._from_text(name, cells, "dates")
        if kind == "numbers":
            return numbers or _as_booleans(fields) or self._refuse(name, fields, "numbers")
        return self._inferred(name, fields, numbers, text)

    def _inferred(
        self,
        name: str,
        fields: pa.ChunkedArray,
        numbers: pa.ChunkedArray | None,
        text: pa.ChunkedArray,
    ) -> pa.ChunkedArray:
        stored_as_codes = self._stores_types and are_digits(fields)
        if numbers and not (stored_as_codes or are_codes(fields, numbers)):
            return numbers
        if not self._stores_types and (booleans := _as_booleans(fields)):
            return booleans
        if not numbers and (dates := self._dates.read(name, fields)):
            return dates
        text = text.dictionary_encode()  # once, for all that will want its levels
        if mostly := misreads.looks_like(text):
            self._refuse(name, fields, mostly)
        return text

    def _refuse(self, name: str, fields: pa.ChunkedArray, expected: str) -> pa.ChunkedArray:
        if expected == "dates":
            advice = "name its form with --date-format, or list it in --missing"
            raise BadCell(self._dates.first_stray(name, fields), "is not a known date", advice)
        if (row := self.numerals.first_stray(name, fields)) < 0:
            row = first_row(pc.match_substring_regex(fields, r"^0\d"))
            raise BadCell(row, "starts with 0 like a code, among numbers", "mend the file")
        has_marks = all_match(fields[row : row + 1], r"[-+]?[\d.,]*\d[\d.,]*")
        advice = "see --decimal" if has_marks else "list it in --missing"
        raise BadCell(row, "is not a plain number", f"mend the file, or {advice}")


def _as_labels(fields: pa.ChunkedArray, plain: pa.ChunkedArray | None) -> pa.ChunkedArray | None:
    if plain is None:
        return _as_booleans(fields)
    fractional = pa.types.is_floating(plain.type) and pc.any(pc.not_equal(pc.floor(plain), plain))
    versions = fractional and fractional.as_py() and merges(fields, plain)  # as 1.1 and 1.10
    return None if versions or are_codes(fields, plain) else plain


def _as_booleans(fields: pa.ChunkedArray) -> pa.ChunkedArray | None:
    if not all_match(fields, "true|false"):
        return None
    return pc.equal(pc.binary_length(fields), len("true"))


def _composed(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """An accent may be stored in its letter or after it, and looks the same either way."""
    if pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        return text
    distinct = text.unique().drop_null()
    composed = pa.array([unicodedata.normalize("NFC", value) for value in distinct.to_pylist()])
    return text if composed == distinct else composed.take(pc.index_in(text, distinct))
