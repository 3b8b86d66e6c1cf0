"""The cells of a file's columns in their types. Text is read by the rule in `table.text`."""

from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpucart.files.base import FileLayout, FileOptions
from gpucart.table.cells import is_arrow_number, is_arrow_text, is_arrow_time
from gpucart.table.marks import Marks, is_among, marks_of
from gpucart.table.text.base import (
    BadCell,
    first_row,
    seldom_repeats,
    tidied,
    without,
    without_empty,
)
from gpucart.table.text.notation import Notation
from gpucart.table.text.numerals import (
    EVIDENCE_ROWS,
    DecimalHints,
    are_codes,
    merges,
    plain_numbers,
)
from gpucart.table.text.reader import GAPS, TextReader, booleans

# What a column has to be. Days are dates that keep the day of their own zone. Times are numbers or
# dates. Labels are plain numbers, booleans or text, and are never refused.
ReadAs = Literal["any", "numbers", "dates", "days", "times", "labels"]

_DATE_KINDS = "dates", "days"
# Any text; no digit; a code's start; either decimal mark; what no number has; what no date has.
_TELLING = ".", r"\D", r"^0[\dxX]", r"\.", ",", r"[^-+\d.,eE]", r"^\D+$"


class Fields:
    """Types the columns of one file. `cells` are its first, which show how numbers are written."""

    def __init__(self, cells: pa.Table, layout: FileLayout, options: FileOptions) -> None:
        self._hints = DecimalHints(layout.delimiter, options.decimal, cells[:EVIDENCE_ROWS])
        self._stores_types, self._options = layout.stores_types, options
        self._readers: dict[str, TextReader] = {}
        self.notations: dict[str, Notation] = {}  # of the columns that were not plain numbers

    @property
    def has_decimal_commas(self) -> bool:
        return "," in (self._hints.stated, *(reader.decimal for reader in self._readers.values()))

    def typed(
        self, name: str, cells: pa.ChunkedArray, kind: ReadAs, fitted: Notation | None = None
    ) -> pa.ChunkedArray:
        if pa.types.is_dictionary(cells.type) and kind not in ("any", "labels"):
            cells = cells.cast(cells.type.value_type)
        is_text = kind == "labels" if is_arrow_time(cells.type) else kind in _DATE_KINDS
        if is_text or is_arrow_text(cells.type) or pa.types.is_time(cells.type):
            cells = self._from_text(
                name, self.unmarked(name, cells.cast(pa.string())), kind, fitted
            )
        return widened(self.unmarked(name, cells))

    def text(self, name: str, cells: pa.ChunkedArray) -> pa.ChunkedArray:
        return self.unmarked(name, cells if self._stores_types else self._tidied(cells))

    def telling_rows(self, name: str, cells: pa.ChunkedArray) -> np.ndarray:
        """A few rows of text, of which any one could change the type of the whole column."""
        cells = cells.cast(pa.string())
        fields = self.unmarked(name, tidied(pa.chunked_array([distinct := cells.unique()])))
        is_gap = pc.is_in(fields, pa.array(list(GAPS)))
        found = [is_gap, *(pc.match_substring_regex(without(fields, is_gap), t) for t in _TELLING)]
        firsts = set(map(first_row, found)) - {-1}
        return np.array([pc.index(cells, distinct[i]).as_py() for i in firsts], np.int64)

    def marks(self, name: str) -> Marks:
        return marks_of(name, self._options.missing)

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
        return without(widened(column), pa.array(is_among(values, codes)))

    def _tidied(self, cells: pa.ChunkedArray) -> pa.ChunkedArray:
        text = tidied(cells)
        if self._stores_types:
            return text
        missing = pc.equal(text, "")
        if self._options.na_is_missing:
            # The parser has taken the bare unquoted NA, so one left without padding was quoted.
            is_padded = pc.not_equal(cells, "NA")
            missing = pc.or_(missing, pc.and_(pc.equal(text, "NA"), is_padded))
        return without(text, missing)

    def _from_text(
        self, name: str, cells: pa.ChunkedArray, kind: ReadAs, fitted: Notation | None
    ) -> pa.ChunkedArray:
        if name not in self._readers:
            self._readers[name] = TextReader(self._hints, self._options.date_formats, fitted)
        filled = cells if self._stores_types else without_empty(cells)
        plain = plain_numbers(filled)  # so clean numbers are never trimmed
        if plain is not None or seldom_repeats(filled):
            values = self._read(name, filled, plain, kind, None)
            is_category = kind == "any" and is_arrow_text(values.type)
            # A dictionary is made once, for all that will want the levels.
            return values.dictionary_encode() if is_category else values
        encoded = filled.dictionary_encode().combine_chunks()  # each distinct cell is read once
        distinct, index = pa.chunked_array([encoded.dictionary]), encoded.indices
        try:
            values = self._read(name, distinct, None, kind, index)
        except BadCell as cell:
            raise BadCell(pc.index(index, cell.row).as_py(), cell.problem, cell.advice) from None
        if kind != "any" or not is_arrow_text(values.type):
            return values.take(index)
        if values.equals(distinct):
            return pa.chunked_array([encoded])
        return values.dictionary_encode().take(index)  # tidying has merged or emptied some

    def _read(
        self,
        name: str,
        cells: pa.ChunkedArray,
        plain: pa.ChunkedArray | None,
        kind: ReadAs,
        index: pa.Array | None,
    ) -> pa.ChunkedArray:
        reader, is_typed = self._readers[name], self._stores_types
        fields = self.unmarked(name, self._tidied(cells)) if plain is None else cells
        text = cells if is_typed else fields
        if text.null_count == len(text):
            return text.cast(pa.date32() if kind in _DATE_KINDS else pa.float64())

        if kind == "labels":
            values = None if is_typed else _as_labels(without(fields, pc.equal(fields, "NA")))
        elif kind == "any":
            values = reader.inferred(fields, plain, is_typed, index)
        elif kind == "numbers":
            values = reader.numbers(fields, plain)
        elif kind == "times":
            values = reader.numbers_or_dates(fields, plain)
        else:
            values = reader.dates(fields, local=kind == "days")
        if values is None:
            self.notations[name] = reader.notation(None, trimmed=not is_typed)
            return text
        if kind != "labels" and values is not plain and not pa.types.is_boolean(values.type):
            self.notations[name] = reader.notation(values.type, trimmed=not is_typed)
        return values


def widened(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Arrow can neither list nor sort the values of its narrowest numeric types."""
    kind = column.type
    if pa.types.is_decimal(kind) and kind.bit_width < 128:
        return column.cast(pa.decimal128(kind.precision, kind.scale))
    return column.cast(pa.float32()) if pa.types.is_float16(kind) else column


def _as_labels(fields: pa.ChunkedArray) -> pa.ChunkedArray | None:
    if fields.null_count == len(fields):
        return None
    if (plain := plain_numbers(fields)) is None:
        return booleans(fields)
    fractional = pa.types.is_floating(plain.type) and pc.any(pc.not_equal(pc.floor(plain), plain))
    versions = fractional and fractional.as_py() and merges(fields, plain)  # as 1.1 and 1.10
    return None if versions or are_codes(fields, plain) else plain
