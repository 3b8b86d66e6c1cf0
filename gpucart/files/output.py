"""Rows written as CSV, TSV or Parquet, a batch at a time, and whole or not at all."""

import codecs
import sys
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from gpucart.errors import InputError
from gpucart.files.parquet import PARQUET_SUFFIXES
from gpucart.files.streams import STANDARD_STREAM, create_bytes, format_suffix, is_compressed
from gpucart.files.workbook import WORKBOOK_SUFFIXES
from gpucart.table.text.base import characters, seldom_repeats
from gpucart.table.writing import atomic_path

_ROWS_AT_ONCE = 1 << 16
_UNWRITTEN = *WORKBOOK_SUFFIXES, ".json", ".jsonl", ".feather", ".arrow", ".orc"


@dataclass(frozen=True)
class TextStyle:
    delimiter: str = ","
    decimal: str = "."
    byte_order_mark: bool = False  # without one, Excel does not take a file for UTF-8
    verbatim: int = 0  # so many leading columns are cells of a text file, where null was NA


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in PARQUET_SUFFIXES


def check_format(path: Path) -> None:
    suffix = format_suffix(path)
    if suffix in _UNWRITTEN or (suffix in PARQUET_SUFFIXES and is_compressed(path)):
        raise InputError(f"cannot write {path}: name a .csv, .tsv or .parquet file")


def write_rows(path: Path, batches: Iterable[pa.Table], style: TextStyle | None = None) -> None:
    """Each batch is written while the next is made. They must all have the same columns."""
    ended = threading.Event()  # so that a run that is stopped need not compress a whole batch first
    style = style or TextStyle()
    writer = _parquet_writer(path) if is_parquet(path) else _text_writer(path, style, ended)
    with writer as write, ThreadPoolExecutor(1) as thread:
        writing: Future[None] | None = None
        try:
            for batch in batches:
                if writing:
                    writing.result()
                writing = thread.submit(write, batch)
            if writing:
                writing.result()
        finally:
            ended.set()


@contextmanager
def _parquet_writer(path: Path) -> Iterator[Any]:
    from pyarrow import parquet

    writer = None

    def write(batch: pa.Table) -> None:
        nonlocal writer
        writer = writer or parquet.ParquetWriter(
            temporary, batch.schema, use_dictionary=worth_a_dictionary(batch)
        )
        writer.write_table(batch)

    with atomic_path(path) as temporary:
        try:
            yield write
        finally:
            if writer:
                writer.close()


def worth_a_dictionary(rows: pa.Table) -> list[str]:
    """All columns but floats that seldom repeat, where trying is most of the work of writing."""
    floats, named = (pa.float32(), pa.float64()), zip(rows.column_names, rows.columns, strict=True)
    return [name for name, c in named if not (c.type in floats and seldom_repeats(c))]


@contextmanager
def _text_writer(path: Path, style: TextStyle, ended: threading.Event) -> Iterator[Any]:
    suffix, started = format_suffix(path), False
    delimiter = "," if (suffix, style.delimiter) == (".csv", "\t") else style.delimiter
    delimiter = "\t" if suffix in (".tsv", ".tab") else delimiter

    def write(batch: pa.Table) -> None:
        nonlocal started
        if not started:
            names = _quoted(pa.array(batch.column_names), delimiter).to_pylist()
            mark = codecs.BOM_UTF8 * (style.byte_order_mark and path != STANDARD_STREAM)
            stream.write(mark + (delimiter.join(names) + "\n").encode())
            started = True
        for part in batch.to_batches(_ROWS_AT_ONCE):
            if ended.is_set():
                return
            stream.write(_lines(part, delimiter, style))

    to_file = path != STANDARD_STREAM
    with (
        atomic_path(path) if to_file else nullcontext(path) as temporary,
        create_bytes(temporary, path) if to_file else nullcontext(sys.stdout.buffer) as stream,
    ):
        yield write
        stream.flush()


def _lines(batch: pa.RecordBatch, delimiter: str, style: TextStyle) -> pa.Buffer:
    """Arrow's own writer would quote every cell of text, and so each number and each NA."""
    columns = []
    for j, (name, column) in enumerate(zip(batch.schema.names, batch.columns, strict=True)):
        try:
            text = column.cast(pa.string())
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
            raise InputError(
                f"CSV cannot hold column {name!r}, of type {column.type}; write Parquet"
            ) from None
        if pa.types.is_floating(column.type) and style.decimal != ".":
            text = pc.replace_substring(text, ".", style.decimal)
        columns.append(_quoted(text, delimiter).fill_null("NA" if j < style.verbatim else ""))
    columns[-1] = pc.binary_join_element_wise(columns[-1], "", "\n")
    return characters(pc.binary_join_element_wise(*columns, delimiter))


def _quoted(text: pa.Array, delimiter: str) -> pa.Array:
    """With quotes where they are needed, which includes the text NA."""
    content = characters(text).to_pybytes()
    needed = pc.equal(text, "NA") if b"N" in content else None
    for mark in (delimiter, '"', "\n", "\r"):
        if mark.encode() in content:
            found = pc.match_substring(text, mark)
            needed = found if needed is None else pc.or_(needed, found)
    if needed is None or not needed.true_count:
        return text
    escaped = pc.replace_substring(text, '"', '""')
    return pc.if_else(needed, pc.binary_join_element_wise('"', escaped, '"', ""), text)
