"""A data file of any format: its columns by name, and its rows whole or in batches."""

import copy
import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
import pyarrow as pa

from gpucart.errors import InputError
from gpucart.files.base import CellSource, FileOptions
from gpucart.files.delimited import Delimited
from gpucart.files.fields import Fields, ReadAs
from gpucart.files.header import column_names
from gpucart.files.parquet import Parquet, Piece, is_parquet
from gpucart.files.streams import READ_ERRORS, STANDARD_STREAM, rereadable
from gpucart.files.totals import totals_row
from gpucart.files.workbook import WORKBOOK_SUFFIXES, Workbook
from gpucart.table.cells import is_arrow_number, is_arrow_text, is_arrow_time
from gpucart.table.columns import name_hint
from gpucart.table.text.base import BadCell, without
from gpucart.table.text.notation import noted_field
from gpucart.table.text.numerals import EVIDENCE_ROWS

_THREADS_FROM_ROWS = 5000

T = TypeVar("T")


@contextmanager
def open_data(
    path: Path, options: FileOptions, wanted: Collection[str] = ()
) -> Iterator["DataFile"]:
    """The `wanted` column names help to find the header, and match in any case."""
    label = "the input" if path == STANDARD_STREAM else str(path)
    with ExitStack() as stack:
        with _reporting(label):
            parquet, suffix = is_parquet(path), path.suffix.lower()
            path = stack.enter_context(rereadable(path))
            if options.sheet is not None and suffix not in WORKBOOK_SUFFIXES:
                raise InputError(f"--sheet is for a workbook, which {label} is not")
            source: CellSource
            if parquet:
                source = Parquet(path, label)
            else:
                reader = Workbook if suffix in WORKBOOK_SUFFIXES else Delimited
                source = reader(path, label, options, wanted)
        yield DataFile(source, label, path.stat().st_size, options, wanted)


@contextmanager
def _reporting(label: str) -> Iterator[None]:
    try:
        yield
    except READ_ERRORS as error:
        if isinstance(error, MemoryError):
            raise
        cause = getattr(error, "strerror", None) or str(error) or "it is damaged"
        raise InputError(f"cannot read {label}: {cause.splitlines()[0]}") from None


class DataFile:
    def __init__(
        self,
        source: CellSource,
        label: str,
        size: int,
        options: FileOptions,
        wanted: Collection[str],
    ) -> None:
        self._source, self._options = source, options
        self.label, self.size, self.layout = label, size, source.layout
        self.names = column_names(self.layout.header, wanted, not self.layout.stores_types, label)
        self.totals_row: int | None = None  # known once the last rows are read
        self._fields: Fields | None = None

    @property
    def has_decimal_commas(self) -> bool:
        """In the columns that were typed so far."""
        return self._fields is not None and self._fields.has_decimal_commas

    def require(self, names: Iterable[str]) -> None:
        present = set(self.names)
        for name in names:
            if name in present:
                continue
            hint = name_hint(name, self.names)
            if self.layout.header_advice and not hint.endswith("?"):
                hint += f" (if they should not be, see {self.layout.header_advice})"
            raise InputError(f"{self.label} has no column {name!r}; {hint}")

    def whole(self) -> "FileRows":
        with _reporting(self.label):
            return self._batch(self._source.read(), 0, is_last=True)

    def batches(self, most_rows: int = 1 << 20) -> Iterator["FileRows"]:
        with _reporting(self.label):
            parts = (
                cells[start : start + most_rows]
                for cells in self._source.batches()
                for start in range(0, len(cells), most_rows)
            )
            start = 0
            for cells, following in itertools.pairwise(itertools.chain(parts, [None])):
                assert cells is not None
                yield self._batch(cells, start, is_last=following is None)
                start += len(cells)
        if not start:
            raise InputError(f"{self.label} has no rows")

    def pieces(self) -> list[Piece]:
        """Of Parquet files, which alone can be read in any order."""
        assert isinstance(self._source, Parquet)
        with _reporting(self.label):
            if pieces := self._source.pieces():
                return pieces
        raise InputError(f"{self.label} has no rows")

    def look_at_start(self, pieces: list[Piece]) -> None:
        """Before rows are read out of order, since the first show how numbers are written."""
        first = [piece for piece in pieces if piece.start < EVIDENCE_ROWS]
        data = pa.concat_tables(self._piece(p, self.names, EVIDENCE_ROWS) for p in first)
        text = data.select([field.name for field in data.schema if is_arrow_text(field.type)])
        self._fields = Fields(text, self.layout, self._options)

    def scattered(self, data: pa.Table, places: np.ndarray) -> "FileRows":
        """Rows from all over the file. Pieces keep to the forms of numbers and dates in them."""
        assert self._fields
        return FileRows(self, self._fields, data, data, 0, places)

    def read_piece(self, piece: Piece, names: Collection[str]) -> "FileRows":
        assert self._fields
        data = self._piece(piece, names, None)
        return FileRows(self, copy.deepcopy(self._fields), data, data, piece.start)

    def _piece(self, piece: Piece, names: Collection[str], most_rows: int | None) -> pa.Table:
        assert isinstance(self._source, Parquet)
        columns = [j for j, name in enumerate(self.names) if name in names]
        with _reporting(self.label):
            cells = self._source.read_piece(piece, columns, most_rows)
        # Arrow cannot pick rows from string views, which Polars writes.
        kinds = [
            pa.large_string() if kind == pa.string_view() else kind for kind in cells.schema.types
        ]
        cells = cells.cast(pa.schema(zip(cells.column_names, kinds, strict=True)))
        return cells.rename_columns([self.names[j] for j in columns])

    def _batch(self, cells: pa.Table, start: int, is_last: bool) -> "FileRows":
        if not len(cells):
            raise InputError(f"{self.label} has no rows")
        data = cells.rename_columns(self.names)
        searched = is_last and not self.layout.stores_types
        if searched and (row := totals_row(cells)) is not None:
            self.totals_row, totals = start + row, pa.array(np.arange(len(cells)) == row)
            data = pa.table([without(column, totals) for column in data.columns], self.names)
        self._fields = self._fields or Fields(data, self.layout, self._options)
        return FileRows(self, self._fields, cells, data, start)


def _is_usable(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    tests = is_arrow_number, is_arrow_text, is_arrow_time, pa.types.is_boolean, pa.types.is_null
    return pa.types.is_time(kind) or any(test(kind) for test in tests)


@dataclass(frozen=True)
class FileRows:
    file: DataFile
    fields: Fields
    cells: pa.Table  # as they were
    data: pa.Table  # the same by name, with any totals emptied
    start: int  # the place of its first row in the file
    places: np.ndarray | None = None  # of each row, if they do not follow one another

    @property
    def end(self) -> int:
        return self.start + len(self.cells)

    def typed(self, kinds: Mapping[str, ReadAs], ways_out: Mapping[str, str] = {}) -> pa.Table:
        """These columns in their types. `ways_out` adds to the advice if one is refused."""
        return self.converted(kinds, self.fields.typed, ways_out)

    def converted(
        self,
        wanted: Mapping[str, T],
        convert: Callable[[str, pa.ChunkedArray, T], pa.ChunkedArray],
        ways_out: Mapping[str, str] = {},
    ) -> pa.Table:
        def column(name: str) -> pa.ChunkedArray:
            if not _is_usable(kind := self.data[name].type):
                raise InputError(
                    f"column {name!r} has type {kind}; it must hold numbers, text or dates, "
                    "or be left out with --exclude"
                )
            try:
                return convert(name, self.data[name], wanted[name])
            except BadCell as cell:
                raise self._refusal(name, cell, ways_out.get(name)) from None

        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            each = pool.map if len(self.data) >= _THREADS_FROM_ROWS else map
            columns = dict(zip(wanted, each(column, wanted), strict=True))
        notations = self.fields.notations
        fields = [noted_field(name, c.type, notations.get(name)) for name, c in columns.items()]
        return pa.Table.from_arrays(list(columns.values()), schema=pa.schema(fields))

    def _refusal(self, name: str, cell: BadCell, way_out: str | None) -> InputError:
        found = self.data[name][cell.row].as_py()
        value = "NA" if found is None else str(found).strip()[:60]
        row = self.start + cell.row if self.places is None else self.places[cell.row]
        place = f"row {row + 1:,} of {self.file.label}"
        if not self.file.layout.stores_types:
            cells = (column[cell.row].as_py() for column in self.cells.columns[:40])
            line = self.file.layout.delimiter.join("NA" if c is None else c for c in cells)
            place += f" ({line[:80] + '...' if len(line) > 80 else line!r})"
        fault = f"{value!r} in column {name!r} {cell.problem}, in {place}"
        return InputError("; ".join(filter(None, [fault, cell.advice, way_out])))
