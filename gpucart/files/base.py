"""What the readers of all formats share."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Protocol

import pyarrow as pa


@dataclass(frozen=True)
class FileOptions:
    """What the user has said about a file. The rest is found out."""

    encoding: str | None = None
    delimiter: str | None = None
    no_quotes: bool = False
    decimal: str | None = None
    skip_rows: int | None = None
    no_header: bool = False
    sheet: str | None = None
    date_formats: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()  # each a VALUE or a COLUMN=VALUE

    @property
    def na_is_missing(self) -> bool:
        return "" not in self.missing


@dataclass(frozen=True)
class FileLayout:
    header: list[str]  # as written
    stores_types: bool = False  # otherwise all cells are text, and a null is an unquoted NA
    delimiter: str = ","
    plain_utf8: bool = True
    remarks: list[str] = field(default_factory=list)  # how the file differs from a plain one
    header_advice: str = ""  # the options that change which columns are found
    quotes_text: bool = False  # as R does, so that an unquoted NA is surely missing


class CellSource(Protocol):
    layout: FileLayout

    def read(self) -> pa.Table:
        """All the cells below the header."""

    def batches(self) -> Iterator[pa.Table]:
        """The same, a few megabytes at a time."""
