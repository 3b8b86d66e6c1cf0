"""Small operations on columns of text."""

import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

PROBE_ROWS = 64  # a conversion that fails is slow, so each is tried on a few rows first
_SAMPLE_ROWS = 10_000
FEW_LEVELS = 20  # so few values lose little as a category, even if they have an order
PADDED_QUOTES = r'^ +"([^"]*)" *$'  # as in "a", "b"


class BadCell(Exception):
    """A cell that cannot be read. Whoever knows its column and its place adds them."""

    def __init__(self, row: int, problem: str, advice: str = "") -> None:
        super().__init__(row, problem, advice)
        self.row, self.problem, self.advice = row, problem, advice


def matches(text: pa.ChunkedArray, pattern: str) -> pa.ChunkedArray:
    return pc.match_substring_regex(text, f"^({pattern})$", ignore_case=True)


def all_match(text: pa.ChunkedArray, pattern: str) -> bool:
    parts = (text[:PROBE_ROWS], text) if len(text) > PROBE_ROWS else (text,)
    return all(pc.all(matches(part, pattern), min_count=0).as_py() for part in parts)


def bounds(text: pa.StringArray) -> np.ndarray:
    """Where each cell starts in the array's bytes, and where the last ends."""
    return np.frombuffer(text.buffers()[1], np.int32, len(text) + 1, 4 * text.offset)


def characters(text: pa.StringArray) -> pa.Buffer:
    """All its cells, end to end. A search of these is far quicker than one of each cell."""
    data, ends = text.buffers()[2], bounds(text)
    return data[ends[0] : ends[-1]] if data else pa.py_buffer(b"")


def without_empty(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """As `without` would give it, but with no copy of the text."""
    chunks = []
    for chunk in filter(len, text.chunks):
        ends = bounds(chunk)
        filled = ends[1:] != ends[:-1]
        if chunk.null_count:
            filled &= chunk.is_valid().to_numpy(zero_copy_only=False)
        valid = pa.py_buffer(np.packbits(filled, bitorder="little"))
        buffers = [valid, pa.py_buffer(ends), chunk.buffers()[2]]
        chunks.append(pa.Array.from_buffers(text.type, len(chunk), buffers))
    return pa.chunked_array(chunks, text.type)


def seldom_repeats(column: pa.ChunkedArray) -> bool:
    """In its first rows, so that a dictionary would hardly pay."""
    sample = column[:_SAMPLE_ROWS]
    return len(sample.unique()) > 0.9 * (len(sample) - sample.null_count)


def first_row(mask: pa.ChunkedArray) -> int:
    """-1 if there is none."""
    return pc.index(mask, True).as_py()


def first_cell(text: pa.ChunkedArray) -> str:
    return pc.first(text).as_py() or ""


def without(column: pa.ChunkedArray, missing: pa.ChunkedArray) -> pa.ChunkedArray:
    if not pc.any(missing).as_py():
        return column
    return pc.if_else(missing, pa.scalar(None, column.type), column)


def tidied(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """With no spaces around a cell, and each accent stored in its letter rather than after it."""
    if pc.any(pc.starts_with(text, ' "')).as_py():  # after a space, CSV parsers leave the quotes
        text = pc.replace_substring_regex(text, PADDED_QUOTES, r"\1")
    text = pc.utf8_trim_whitespace(text)
    if pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        return text
    distinct = text.unique().drop_null()
    composed = pa.array([unicodedata.normalize("NFC", value) for value in distinct.to_pylist()])
    return text if composed == distinct else composed.take(pc.index_in(text, distinct))


def cast_to_first(fields: pa.ChunkedArray, kinds: list[pa.DataType]) -> pa.ChunkedArray | None:
    """As the first of these types that holds every field, if any does."""
    for kind in kinds:
        try:
            fields[:PROBE_ROWS].cast(kind)
            return fields.cast(kind)
        except pa.ArrowInvalid:
            continue
    return None
