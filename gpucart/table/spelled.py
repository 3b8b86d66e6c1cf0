"""A frame's column of text, read by the rule in `table.text` once for each distinct value."""

import numpy as np
import pyarrow as pa

from gpucart.errors import RowError
from gpucart.table.arrays import first_true
from gpucart.table.cells import ColumnValues, Labels, from_arrow
from gpucart.table.levels import occurs
from gpucart.table.text.base import FEW_LEVELS, BadCell, tidied
from gpucart.table.text.notation import Notation
from gpucart.table.text.numerals import DecimalHints
from gpucart.table.text.reader import TextReader


def infer_text(labels: Labels, name: str) -> tuple[ColumnValues, Notation]:
    """The numbers or dates that the labels spell, or else the labels."""
    reader = TextReader(DecimalHints())
    try:
        values = reader.inferred(_fields(labels), typed=True, index=_index(labels))
    except BadCell as cell:
        if len(labels.distinct) <= FEW_LEVELS:
            return labels, Notation("text")
        advice = "convert the column, or name it in categorical_features"
        raise _refusal(
            f"column {name!r} is mostly numbers or dates ({advice})", labels, cell
        ) from None
    if values is None:
        return labels, reader.notation(None)
    return _by_row(values, labels, name), reader.notation(values.type)


def read_text(labels: Labels, notation: Notation, name: str, local: bool = False) -> ColumnValues:
    """The numbers or dates that the labels must spell. If `local`, times drop their offsets."""
    # As between semicolons, 1.234 then has a point for its thousands.
    hints = DecimalHints(delimiter=";" if notation.decimal == "," else ",")
    reader, fields = TextReader(hints, fitted=notation), _fields(labels)
    is_dates = notation.kind == "dates"
    try:
        values = reader.dates(fields, local) if is_dates else reader.numbers(fields)
    except BadCell as cell:
        needs = "holds dates" if is_dates else "is numeric"
        raise _refusal(f"column {name!r} {needs} in the model", labels, cell) from None
    return _by_row(values if is_dates else values.cast(pa.float64(), safe=False), labels, name)


def _fields(labels: Labels) -> pa.ChunkedArray:
    texts = pa.array(labels.distinct, pa.string(), mask=~occurs(labels))
    return tidied(texts if isinstance(texts, pa.ChunkedArray) else pa.chunked_array([texts]))


def _index(labels: Labels) -> pa.Array:
    index = np.asarray(labels.index)
    return pa.array(index, mask=index < 0)


def _by_row(values: pa.ChunkedArray, labels: Labels, name: str) -> ColumnValues:
    return from_arrow(values.take(_index(labels)), name)


def _refusal(context: str, labels: Labels, cell: BadCell) -> RowError:
    text, row = labels.distinct[cell.row], first_true(labels.index == cell.row)
    return RowError(f"{context}, but {text[:60]!r} {cell.problem},", row)
