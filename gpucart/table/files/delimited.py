"""The cells of CSV and its kin."""

import codecs
import csv
import io
import itertools
import math
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import charset_normalizer
import pyarrow as pa
import pyarrow.csv

from gpucart.errors import InputError
from gpucart.table.files.base import Layout, Reading, contents
from gpucart.table.files.header import SEARCHED_ROWS, find_header
from gpucart.table.files.streams import open_bytes

_HEAD_BYTES = 16 << 20  # the encoding and the header are found within these
_BLOCK_BYTES = 4 << 20  # a row must fit in a block
_SNIFFED_CHARACTERS = 20_000
_DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
_QUOTE_ADVICE = "mend the file, or add --no-quotes"


class Delimited:
    def __init__(self, path: Path, label: str, reading: Reading, wanted: Collection[str]) -> None:
        self._path, self._label, self._reading = path, label, reading
        head = _head(path)
        self._encoding = codecs.lookup(reading.encoding or self._find_encoding(head)).name
        skipped = reading.skip_rows or 0
        with self._explaining():
            lines = self._lines(io.BytesIO(head), skipped)
            first = list(itertools.islice(lines, SEARCHED_ROWS))
            if not any(map(str.strip, first)):
                raise InputError(f"{label} is empty{' below the skipped rows' * bool(skipped)}")
            if "\0" in first[0]:
                raise self._not_text()
            delimiter = reading.delimiter or self._find_delimiter(first)
            csv.field_size_limit(_HEAD_BYTES)
            quoting: Any = csv.QUOTE_NONE if reading.no_quotes else csv.QUOTE_MINIMAL
            parser = csv.reader(itertools.chain(first, lines), delimiter=delimiter, quoting=quoting)
            rows, ends = [], [skipped]  # a row may span lines
            for row in itertools.islice(parser, SEARCHED_ROWS + 1):
                rows.append(row)
                ends.append(skipped + parser.line_num)

        at = find_header(rows[:SEARCHED_ROWS], wanted, reading.skip_rows is not None)
        if at + 1 == len(rows):
            raise InputError(f"{label} has no rows")
        self._lines_above = ends[at + 1]
        self._block_bytes = max(_BLOCK_BYTES, 8 * max(map(len, first)))
        remarks = [self._encoding] * (self._encoding != "utf-8")
        remarks += [_DELIMITERS.get(delimiter, repr(delimiter))] * (delimiter != ",")
        remarks += [f"header on line {ends[at] + 1}"] * (ends[at] > 0)
        plain = self._encoding == "utf-8" and not head.startswith(codecs.BOM_UTF8)
        header = _as_wide_as(rows[at], rows[at + 1])
        quoted = [line.startswith('"') for line in first[ends[at] - skipped :]]
        # Between commas, a field too many may as well be half of 1,234.
        if (delimiter != "," or all(quoted)) and _have_row_names(header, rows[at + 1 :]):
            header = ["", *header]
        advice = "--delimiter and --skip-rows"
        self.layout = Layout(header, False, delimiter, plain, remarks, advice, any(quoted[:1]))
        self._quotes_are_sound = False

    def read(self) -> pa.Table:
        with self._explaining(), open_bytes(self._path) as stream:
            try:
                cells = pyarrow.csv.read_csv(stream, **self._options(threads=True))
            except pa.ArrowInvalid:  # only a read in order can tell which row is at fault
                for _ in self.batches():
                    pass
                raise
        self._check_quotes(cells)
        return cells

    def batches(self) -> Iterator[pa.Table]:
        with self._explaining(), open_bytes(self._path) as stream:
            for batch in pyarrow.csv.open_csv(stream, **self._options(threads=False)):
                self._check_quotes(cells := pa.table(batch))
                yield cells

    def _lines(self, stream: Any, skipped: int) -> Iterator[str]:
        text = io.TextIOWrapper(stream, self._encoding, newline="")
        return (line.removeprefix("\ufeff") for line in itertools.islice(text, skipped, None))

    def _find_encoding(self, head: bytes) -> str:
        # Tables are no prose, so judging how natural the text looks would only mislead.
        match = charset_normalizer.from_bytes(
            head,
            cp_isolation=["utf_8", "utf_16", "cp1252"],
            steps=1,
            chunk_size=1,
            threshold=math.inf,
            preemptive_behaviour=False,
        ).best()
        if match is None:
            raise self._not_text()
        return match.encoding

    def _find_delimiter(self, lines: list[str]) -> str:
        import clevercsv

        count = max(3, _SNIFFED_CHARACTERS // max(map(len, lines)))
        sample = "".join(lines[:count]).replace("\0", "")
        dialect = clevercsv.Detector().detect(sample, delimiters=_DELIMITERS)
        if dialect is None:
            raise InputError(
                f"cannot tell what separates the fields of {self._label}, which starts "
                f"{lines[0].strip()[:80]!r}; add --delimiter"
            )
        return dialect.delimiter or ","  # a single column has none

    def _options(self, threads: bool) -> dict[str, Any]:
        names = list(map(str, range(len(self.layout.header))))
        self._ragged: Any = None
        return {
            "read_options": pyarrow.csv.ReadOptions(
                use_threads=threads,
                block_size=self._block_bytes,
                skip_rows=self._lines_above,
                column_names=names,
                encoding=self._encoding,
            ),
            "parse_options": pyarrow.csv.ParseOptions(
                delimiter=self.layout.delimiter,
                quote_char=False if self._reading.no_quotes else '"',
                newlines_in_values=True,
                ignore_empty_lines=len(names) > 1,  # in a single column they are missing values
                invalid_row_handler=self._skip_if_blank,
            ),
            # All as text: Arrow's own inference would read 007 as 7, and 1 beside true as true.
            "convert_options": pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=["NA"] * self._reading.na_is_missing,
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        }

    def _skip_if_blank(self, row: Any) -> str:
        if not row.text.replace(self.layout.delimiter, "").strip():
            return "skip"
        self._ragged = row
        return "error"

    def _check_quotes(self, cells: pa.Table) -> None:
        """Arrow lets a stray quote swallow the rows up to the next one, or to the file's end."""
        if self._quotes_are_sound or not any(b"\n" in p or b"\r" in p for p in contents(cells)):
            return
        with open_bytes(self._path) as stream:
            lines = self._lines(stream, self._lines_above)
            parser = csv.reader(lines, delimiter=self.layout.delimiter, strict=True)
            end = 0  # of the last row that was read
            while True:
                try:
                    for _ in parser:
                        end = parser.line_num
                    break
                except csv.Error:  # which loses no row if it is within one line, as in "A" class
                    if parser.line_num > end + 1:
                        raise InputError(
                            f"{self._label} has a quote in line {self._lines_above + end + 1:,} "
                            f"that is never closed; {_QUOTE_ADVICE}"
                        ) from None
                    end = parser.line_num
        self._quotes_are_sound = True

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (UnicodeError, pa.ArrowInvalid) as error:
            if isinstance(error, UnicodeError) or "invalid UTF8" in str(error):
                raise self._undecodable() from None
            if "straddl" in str(error):
                raise InputError(
                    f"{self._label} has a quote that is never closed, "
                    f"or a row of more than {self._block_bytes >> 20} MB; {_QUOTE_ADVICE}"
                ) from None
            if not (row := self._ragged):
                raise
            raise InputError(
                f"the header of {self._label} has {row.expected_columns:,} fields, but row "
                f"{row.number - self._lines_above:,} has {row.actual_columns:,}: "
                f"{row.text[:80]!r}; mend the file, or see --delimiter and --skip-rows"
            ) from None

    def _undecodable(self) -> InputError:
        with open_bytes(self._path) as stream:
            lines = io.TextIOWrapper(stream, self._encoding, errors="replace")
            try:
                number, line = next((i, line) for i, line in enumerate(lines) if "\ufffd" in line)
            except (StopIteration, UnicodeError):
                return self._not_text()
        return InputError(
            f"line {number + 1:,} of {self._label} is not {self._encoding}: {line.strip()[:80]!r}; "
            "name the encoding, as in --encoding cp1252"
        )

    def _not_text(self) -> InputError:
        return InputError(
            f"cannot read {self._label} as text; add --encoding, "
            "or name a file with the suffix of its format, such as .parquet, .xlsx or .gz"
        )


def _head(path: Path) -> bytes:
    """The start of the file, cut between two characters."""
    with open_bytes(path) as stream:
        head = stream.read(_HEAD_BYTES)
    if len(head) < _HEAD_BYTES:
        return head
    end = max(head.rfind(b"\n"), head.rfind(b"\r"))
    if end < 0:
        raise OSError(f"its first line is longer than {_HEAD_BYTES >> 20} MB")
    return head[: end + end % 2]  # UTF-16 needs an even length


def _have_row_names(header: list[str], rows: list[list[str]]) -> bool:
    """R's write.table starts each row with its name, and leaves that column out of the header."""
    names = {row[0] for row in rows if len(row) == len(header) + 1}
    return len(names) == len(list(filter(None, rows))) > 2


def _as_wide_as(header: list[str], row: list[str]) -> list[str]:
    """Some programs end only the header with a delimiter, and some only the rows."""
    surplus = header[len(row) :] + row[len(header) :]
    if any(map(str.strip, surplus)) or not any(map(str.strip, row)):
        return header
    return (header + [""] * len(surplus))[: len(row)]
