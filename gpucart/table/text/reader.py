"""The rule that reads a column of text as numbers or dates, or leaves it a category.

Words such as ? and #N/A are gaps. If all other cells are numbers in one unit, or dates in one form,
the column is read as those, unless they are codes such as 007. If only most are, it is refused.
"""

from collections.abc import Sequence
from typing import NoReturn

import pyarrow as pa
import pyarrow.compute as pc

from gpucart.table.text.base import (
    FEW_LEVELS,
    BadCell,
    all_match,
    characters,
    first_cell,
    first_row,
    matches,
    without,
)
from gpucart.table.text.dates import Dates, resemble_dates
from gpucart.table.text.notation import Notation
from gpucart.table.text.numerals import (
    DecimalHints,
    Numerals,
    are_codes,
    are_digits,
    plain_numbers,
)

# A dash is not among them, since accounts write it for zero.
_GAP_WORDS = (
    *("", "NA", "N/A", "n.a.", "<NA>", "NaN", "NaT", "NULL", "\\N", "None", "?", "."),
    *("missing", "unknown"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!", "#NV", "#WERT!", "#N/D"),
)
GAPS = frozenset(
    case(word) for word in _GAP_WORDS for case in (str, str.lower, str.upper, str.title)
)


_WIDE_DIGIT = b"\xef\xbc"  # how the digits of East Asian keyboards start in UTF-8
_SEVERAL = 3  # fewer odd cells may be slips of the hand


class TextReader:
    """Reads one column, batch by batch. Its fields are tidied, and `fitted` is a model's notation.

    `plain` is what `plain_numbers` made of the fields, if they needed no tidying.
    """

    def __init__(
        self,
        hints: DecimalHints,
        date_formats: Sequence[str] = (),
        fitted: Notation | None = None,
    ) -> None:
        self._numerals = Numerals(hints, fitted)
        self._dates = Dates(date_formats, fitted.date_format if fitted else "")
        self._gap, self._has_gaps, self._are_codes = "", False, False

    @property
    def decimal(self) -> str:
        return self._numerals.decimal

    def notation(self, kind: pa.DataType | None, trimmed: bool = False) -> Notation:
        """Of the column, which was read as this type, or stayed text."""
        if kind is None:
            return Notation("codes" if self._are_codes else "text", trimmed=trimmed)
        if pa.types.is_temporal(kind):
            return Notation("dates", date_format=self._dates.format, gap=self._gap, trimmed=trimmed)
        return Notation("numbers", self._numerals.unit, self.decimal, "", self._gap, trimmed)

    def numbers(
        self, fields: pa.ChunkedArray, plain: pa.ChunkedArray | None = None
    ) -> pa.ChunkedArray:
        fields, plain = self._without_gaps(fields, plain)
        if fields.null_count == len(fields):
            return fields.cast(pa.float64())
        return self._numerals.read(fields, plain) or booleans(fields) or self._no_numbers(fields)

    def dates(self, fields: pa.ChunkedArray, local: bool = False) -> pa.ChunkedArray:
        fields, _ = self._without_gaps(fields, None)
        if fields.null_count == len(fields):
            return fields.cast(pa.date32())
        read = self._dates.read_stated(fields, local) or self._dates.read(fields, local)
        return read or self._no_dates(fields)

    def numbers_or_dates(
        self, fields: pa.ChunkedArray, plain: pa.ChunkedArray | None
    ) -> pa.ChunkedArray:
        fields, plain = self._without_gaps(fields, plain)
        read = self._dates.read_stated(fields, local=False) or self._numerals.read(fields, plain)
        return read or self.dates(fields)

    def inferred(
        self,
        fields: pa.ChunkedArray,
        plain: pa.ChunkedArray | None = None,
        typed: bool = False,
        index: pa.Array | None = None,
    ) -> pa.ChunkedArray | None:
        """Numbers, booleans or dates, or None for a category.

        If the table is `typed`, text that could have been integers or booleans is meant as text.
        If the fields are a column's distinct cells, `index` has the place of each row's.
        """
        fields, plain = self._without_gaps(fields, plain)
        if fields.null_count == len(fields):
            return None
        if dates := self._dates.read_stated(fields, local=False):
            return dates
        if numbers := self._numerals.read(fields, plain):
            are_meant = typed and not self._has_gaps and are_digits(fields)
            if self._numerals.unit or not (are_meant or are_codes(fields, numbers)):
                return numbers
        elif read := (not typed and booleans(fields)) or self._dates.read(fields):
            return read
        self._check_category(fields, index)
        return None

    def _without_gaps(
        self, fields: pa.ChunkedArray, plain: pa.ChunkedArray | None
    ) -> tuple[pa.ChunkedArray, pa.ChunkedArray | None]:
        if plain is not None:
            return fields, plain
        is_gap = pc.is_in(fields, pa.array(list(GAPS)))
        if len(gaps := fields.filter(is_gap)):
            words = gaps.filter(pc.invert(pc.is_in(gaps, pa.array(["", "NA"]))))
            self._gap, self._has_gaps = self._gap or first_cell(words), True
            fields = without(fields, is_gap)
        if any(_WIDE_DIGIT in characters(c).to_pybytes() for c in fields.chunks if len(c)):
            fields = pc.utf8_normalize(fields, "NFKC")
        return fields, plain_numbers(fields)

    def _check_category(self, fields: pa.ChunkedArray, index: pa.Array | None) -> None:
        """Numbers or dates must not become thousands of levels because of one stray cell."""
        values = pa.chunked_array([fields.unique().drop_null()])

        def mostly(chosen: pa.ChunkedArray) -> bool:
            return 2 * pc.sum(chosen, min_count=0).as_py() >= len(chosen)

        if not mostly(pc.match_substring_regex(values, r"\d")):  # spares the slower patterns
            return
        if mostly(resemble_dates(values)):
            self._no_dates(fields)
        if not mostly(are_numbers := self._numerals.fitting(values, loosely=True)):
            return
        numbers, strays = values.filter(are_numbers), values.filter(pc.invert(are_numbers))
        lettered = matches(strays, r"[a-z].*\d.*|\d[\d-]*[a-z].*|\d+[-/]\d.*")  # PC 17599, 85123A
        if not len(strays):
            self._are_codes = are_digits(values)
        elif pc.sum(lettered).as_py() >= _SEVERAL and mostly(lettered):
            self._are_codes = True
        else:
            is_stray = pc.is_in(fields, strays.combine_chunks())
            is_stray = is_stray if index is None else is_stray.take(index)  # by row
            is_few = len(values) <= FEW_LEVELS
            if are_digits(numbers):  # as in 9, 10, J and Q, or in 007 and 136A
                recur = pc.sum(is_stray).as_py() >= _SEVERAL
                are_levels = recur and (is_few or pc.all(lettered).as_py())
                self._are_codes = are_levels or are_codes(numbers, numbers)
            elif is_few and pc.sum(is_stray).as_py() >= _SEVERAL and mostly(is_stray):
                return  # words, of which one looks like a number
        if not self._are_codes:
            self._no_numbers(fields)

    def _no_dates(self, fields: pa.ChunkedArray) -> NoReturn:
        advice = "name its form with --date-format, or list it in --missing"
        raise BadCell(self._dates.first_stray(fields), "is not a known date", advice)

    def _no_numbers(self, fields: pa.ChunkedArray) -> NoReturn:
        if (row := first_row(pc.invert(self._numerals.fitting(fields)))) < 0:
            row = max(first_row(pc.match_substring_regex(fields, r"^0\d")), 0)
            raise BadCell(row, "starts with 0 like a code, among numbers", "mend the file")
        if not self._numerals.fitting(fields, loosely=True)[row].as_py():
            has_marks = all_match(fields[row : row + 1], r"[-+]?[\d.,]*\d[\d.,]*")
            advice = "see --decimal" if has_marks else "list it in --missing"
            raise BadCell(row, "is not a number", f"mend the file, or {advice}")
        problem = "has another unit or decimal mark than the other numbers"
        raise BadCell(row, problem, "mend the file, or see --decimal")


def booleans(fields: pa.ChunkedArray) -> pa.ChunkedArray | None:
    if not all_match(fields, "true|false"):
        return None
    return pc.equal(pc.binary_length(fields), len("true"))
