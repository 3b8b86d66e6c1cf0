"""What the readers of all formats share."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

PROBE_ROWS = 64  # a conversion that fails is slow, so each is tried on a few rows first
PADDED_QUOTES = r'^ +"([^"]*)" *$'  # as in "a", "b"


@dataclass(frozen=True)
class Reading:
    """What the user has said about a file. The rest is found out."""

    encoding: str | None = None
    delimiter: str | None = None
    no_quotes: bool = False
    decimal: str | None = None
    skip_rows: int | None = None
    sheet: str | None = None
    date_formats: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()  # each a VALUE or a COLUMN=VALUE

    @property
    def na_is_missing(self) -> bool:
        return "" not in self.missing


@dataclass(frozen=True)
class Layout:
    header: list[str]  # as written
    stores_types: bool = False  # otherwise all cells are text, and a null is an unquoted NA
    delimiter: str = ","
    plain_utf8: bool = True
    remarks: list[str] = field(default_factory=list)  # how the file differs from a plain one
    header_advice: str = ""  # the options that change which columns are found
    quotes_text: bool = False  # as R does, so that an unquoted NA is surely missing


class Source(Protocol):
    layout: Layout

    def read(self) -> pa.Table:
        """All the cells below the header."""

    def batches(self) -> Iterator[pa.Table]:
        """The same, a few megabytes at a time."""


class BadCell(Exception):
    """A cell that cannot be read. `data_file` adds its column and its place in the file."""

    def __init__(self, row: int, problem: str, advice: str = "") -> None:
        super().__init__(row, problem, advice)
        self.row, self.problem, self.advice = row, problem, advice


def matches(text: pa.ChunkedArray, pattern: str) -> pa.ChunkedArray:
    return pc.match_substring_regex(text, f"^({pattern})$", ignore_case=True)


def all_match(text: pa.ChunkedArray, pattern: str) -> bool:
    parts = text[:PROBE_ROWS], text
    return all(pc.all(matches(part, pattern), min_count=0).as_py() for part in parts)


def characters(text: pa.StringArray) -> pa.Buffer:
    """All its cells, end to end. A search of these is far quicker than one of each cell."""
    _, offsets, data = text.buffers()
    bounds = np.frombuffer(offsets, np.int32, len(text) + 1, 4 * text.offset)
    return data[bounds[0] : bounds[-1]] if data else pa.py_buffer(b"")


def contents(cells: pa.Table) -> Iterator[bytes]:
    """The characters of its text columns, piece by piece."""
    for column in cells.columns:
        if column.type == pa.string():
            yield from (characters(chunk).to_pybytes() for chunk in column.chunks if len(chunk))


def first_row(mask: pa.ChunkedArray) -> int:
    """-1 if there is none."""
    return pc.index(mask, True).as_py()


def without(column: pa.ChunkedArray, missing: pa.ChunkedArray) -> pa.ChunkedArray:
    if not pc.any(missing).as_py():
        return column
    return pc.if_else(missing, pa.scalar(None, column.type), column)
