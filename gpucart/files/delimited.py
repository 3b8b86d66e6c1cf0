"""The cells of CSV and its kin.

Arrow parses the rows. Python's `csv` reads what Arrow cannot: the ragged lines around the header.
"""

import codecs
import csv
import io
import itertools
import math
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.csv

from gpucart.errors import InputError
from gpucart.files.base import FileLayout, FileOptions
from gpucart.files.header import SEARCHED_ROWS, find_header, table_merit
from gpucart.files.streams import is_compressed, open_bytes
from gpucart.table.text.base import characters

_LONGEST_LINE = 16 << 20  # of those searched for the header
_HEAD_BYTES = 16 << 20  # they decide the encoding
_BLOCK_BYTES = 4 << 20  # a row must fit in a block
# Each column of a batch has a fixed cost, so a wide file's batches must not have fewer rows.
_BATCH_ROWS, _MOST_BATCH_BYTES = 2000, 256 << 20
_DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
_QUOTE_ADVICE = "mend the file, or add --no-quotes"


class Delimited:
    def __init__(
        self, path: Path, label: str, options: FileOptions, wanted: Collection[str]
    ) -> None:
        self._path, self._label, self._options = path, label, options
        with open_bytes(path) as stream:
            head = stream.read(_HEAD_BYTES)
        self._encoding = codecs.lookup(options.encoding or _encoding_of(head)).name
        skipped = options.skip_rows or 0
        csv.field_size_limit(_LONGEST_LINE)
        with self._explaining():
            lines = list(itertools.islice(self._lines(skipped), SEARCHED_ROWS))
            if not any(map(str.strip, lines)):
                raise InputError(f"{label} is empty{' below the skipped rows' if skipped else ''}")
            if "\0" in lines[0]:
                raise UnicodeError
            present = [mark for mark in _DELIMITERS if any(mark in line for line in lines)]
            marks = options.delimiter or present or ","
            tables = {mark: self._first_rows(skipped, mark) for mark in marks}
        delimiter, *others = tables
        if others:
            delimiter = max(tables, key=lambda mark: table_merit(tables[mark][0], wanted))
        rows, ends = tables[delimiter]
        header, first = find_header(rows, wanted, options, label)
        if first == len(rows):
            raise InputError(f"{label} has no rows")
        above = ends[first - (not options.no_header)]  # the lines above the table
        self._lines_above = skipped + ends[first]
        longest = max(map(len, lines))
        self._block_bytes = max(_BLOCK_BYTES, 8 * longest, min(1024 * longest, 4 * _BLOCK_BYTES))

        remarks = [] if self._encoding == "utf-8" else [self._encoding]
        if delimiter != ",":
            remarks.append(_DELIMITERS.get(delimiter, repr(delimiter)))
        if skipped + above:
            remarks += [
                f"{'rows from' if options.no_header else 'header on'} line {skipped + above + 1}"
            ]
        plain = self._encoding == "utf-8" and not head.startswith(codecs.BOM_UTF8)
        header = _as_wide_as(header, rows[first])
        quoted = [line.startswith('"') for line in lines[above:]]
        # Between commas, a field too many may as well be half of 1,234.
        if (delimiter != "," or all(quoted)) and _have_row_names(header, rows[first:]):
            header = ["", *header]
        advice = "--delimiter, --skip-rows and --no-header"
        self.layout = FileLayout(header, False, delimiter, plain, remarks, advice, any(quoted[:1]))
        self._quotes_are_sound = options.no_quotes

    def read(self) -> pa.Table:
        cells = self._read_in_stretches() or self._read_as_stream()
        # Each chunk of a column has a fixed cost too.
        is_wide = len(cells) < 4 * _BATCH_ROWS * cells.column(0).num_chunks
        return cells.combine_chunks() if is_wide else cells

    def batches(self) -> Iterator[pa.Table]:
        with self._explaining(), open_bytes(self._path) as stream:
            blocks, n_rows = [], 0
            for block in pyarrow.csv.open_csv(stream, **self._arrow_options(threads=False)):
                blocks.append(block)
                n_rows, n_bytes = n_rows + len(block), len(blocks) * self._block_bytes
                if n_rows >= _BATCH_ROWS or n_bytes >= _MOST_BATCH_BYTES:
                    cells, blocks, n_rows = pa.Table.from_batches(blocks).combine_chunks(), [], 0
                    yield self._checked(cells)
            if blocks:
                yield self._checked(pa.Table.from_batches(blocks).combine_chunks())

    def _read_as_stream(self) -> pa.Table:
        with self._explaining(), open_bytes(self._path) as stream:
            try:
                cells = pyarrow.csv.read_csv(stream, **self._arrow_options(threads=True))
            except pa.ArrowInvalid:  # only a read in order can tell which row is at fault
                for _ in self.batches():
                    pass
                raise
        return self._checked(cells)

    def _read_in_stretches(self) -> pa.Table | None:
        """None unless every row is sound, and is one line. Arrow's own threads would wait for one
        of them to follow the quotes through the file, in case a row spans lines."""
        if is_compressed(self._path) or self._encoding not in ("utf-8", "cp1252"):
            return None
        size, threads = self._path.stat().st_size, pa.cpu_count()
        turns = math.ceil(size / (threads * self._block_bytes))
        step = max(math.ceil(size / (turns * threads)), self._block_bytes // 4)
        starts = range(0, size, step)
        with ThreadPoolExecutor(threads) as pool, suppress(ValueError):
            return pa.concat_tables(filter(None, pool.map(partial(self._stretch, step), starts)))
        return None

    def _stretch(self, size: int, start: int) -> pa.Table | None:
        """The lines that begin in these bytes."""
        with self._path.open("rb") as file:
            first, end = (self._end_of_line(file, at) for at in (start, start + size))
            # With the line break before it, or Arrow would drop a byte-order mark from a cell.
            file.seek(first := max(first - 1, 0))
            if len(text := file.read(end - first)) < 2:
                return None
        options = self._arrow_options(threads=False, is_ascii=text.isascii())
        options["read_options"].skip_rows = 1 if start else self._lines_above
        options["read_options"].block_size = 3 * len(text)  # one block, even once transcoded
        options["parse_options"].newlines_in_values = False
        cells = pyarrow.csv.read_csv(pa.py_buffer(text), **options)
        if b'"' in text and _spans_lines(cells):
            raise ValueError("the stretch may have ended within a row")
        return cells

    def _end_of_line(self, file: BinaryIO, at: int) -> int:
        file.seek(at)
        if at and len(file.readline(self._block_bytes)) == self._block_bytes:
            raise ValueError("the line does not end")
        return file.tell()

    def _lines(self, skipped: int) -> Iterator[str]:
        with io.TextIOWrapper(open_bytes(self._path), self._encoding, newline="") as text:
            lines = iter(lambda: text.readline(_LONGEST_LINE), "")
            for line in itertools.islice(lines, skipped, None):
                if len(line) == _LONGEST_LINE:
                    raise OSError(f"it has a line of more than {_LONGEST_LINE >> 20} MB")
                yield line.removeprefix("\ufeff")

    def _first_rows(self, skipped: int, delimiter: str) -> tuple[list[list[str]], list[int]]:
        """Also how many lines lie above each, since a row may span lines."""
        quoting: Any = csv.QUOTE_NONE if self._options.no_quotes else csv.QUOTE_MINIMAL
        parser = csv.reader(self._lines(skipped), delimiter=delimiter, quoting=quoting)
        rows, ends = [], [0]
        with suppress(csv.Error):  # a quote that is never closed, which is reported in its turn
            for row in itertools.islice(parser, SEARCHED_ROWS + 1):
                rows.append(row)
                ends.append(parser.line_num)
        return (rows, ends) if rows else ([[]], [0, 0])

    def _arrow_options(self, threads: bool, is_ascii: bool = False) -> dict[str, Any]:
        names = list(map(str, range(len(self.layout.header))))
        self._ragged: Any = None
        return {
            "read_options": pyarrow.csv.ReadOptions(
                use_threads=threads,
                block_size=self._block_bytes,
                skip_rows=self._lines_above,
                column_names=names,
                encoding="utf-8" if is_ascii else self._encoding,
            ),
            "parse_options": pyarrow.csv.ParseOptions(
                delimiter=self.layout.delimiter,
                quote_char=False if self._options.no_quotes else '"',
                newlines_in_values=not self._options.no_quotes,
                ignore_empty_lines=len(names) > 1,  # in a single column they are missing values
                invalid_row_handler=self._skip_if_blank,
            ),
            # All as text: Arrow's own inference would read 007 as 7, and 1 beside true as true.
            "convert_options": pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=["NA"] if self._options.na_is_missing else [],
                check_utf8=not is_ascii,
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        }

    def _skip_if_blank(self, row: Any) -> str:
        if not row.text.replace(self.layout.delimiter, "").strip():
            return "skip"
        self._ragged = row
        return "error"

    def _checked(self, cells: pa.Table) -> pa.Table:
        """Arrow lets a stray quote swallow the rows up to the next one, or to the file's end."""
        if self._quotes_are_sound or not _spans_lines(cells):
            return cells
        lines = self._lines(self._lines_above)
        parser = csv.reader(lines, delimiter=self.layout.delimiter, strict=True)
        end = 0  # of the last row that was read
        while not self._quotes_are_sound:
            try:
                for _ in parser:
                    end = parser.line_num
                self._quotes_are_sound = True
            except csv.Error:  # which loses no row if it is within one line, as in "A" class
                if parser.line_num > end + 1:
                    raise InputError(
                        f"{self._label} has a quote in line {self._lines_above + end + 1:,} "
                        f"that is never closed; {_QUOTE_ADVICE}"
                    ) from None
                end = parser.line_num
        return cells

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (UnicodeError, pa.ArrowInvalid) as error:
            if isinstance(error, UnicodeError) or "invalid UTF8" in str(error):
                raise InputError(
                    f"{self._label} is not {self._encoding} text; name its encoding, as in "
                    "--encoding cp1252, or give it the suffix of its format, such as .xlsx or .gz"
                ) from None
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


def _spans_lines(cells: pa.Table) -> bool:
    chunks = (chunk for column in cells.columns for chunk in column.chunks if len(chunk))
    contents = (characters(chunk).to_pybytes() for chunk in chunks)
    return any(b"\n" in text or b"\r" in text for text in contents)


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


def _encoding_of(head: bytes) -> str:
    """Tables are no prose, so judging how natural the text looks would only mislead."""
    if head.isascii():
        return "utf-8"
    import charset_normalizer

    if len(head) == _HEAD_BYTES:  # it must end between two characters, and evenly for UTF-16
        end = max(head.rfind(b"\n"), head.rfind(b"\r"))
        head = head[: end + end % 2]
    match = charset_normalizer.from_bytes(
        head,
        cp_isolation=["utf_8", "utf_16", "cp1252"],
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        preemptive_behaviour=False,
    ).best()
    return match.encoding if match else "utf-8"
