"""Which columns of a file are the target, the weights and the predictors, and what the task is."""

import functools

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpucart.errors import InputError, RowError
from gpucart.table.cells import is_arrow_number, is_arrow_text
from gpucart.table.profile import Profile
from gpucart.table.row_labels import ROWS_PER_REPEAT, differs_in_every_row
from gpucart.table.text.numerals import plain_numbers

_FEW_VALUES = 10  # this many whole numbers could be class codes, or counts


def rows_with_target(table: pa.Table, target: str) -> np.ndarray:
    return pc.invert(pc.is_null(table[target], nan_is_null=True)).to_numpy()


def count_blank(table: pa.Table) -> int:
    """The rows that are empty in every column."""
    if not all(column.null_count for column in table.columns):
        return 0
    return pc.sum(functools.reduce(pc.and_, map(pc.is_null, table.columns))).as_py()


def empty_rows(cells: pa.Table) -> np.ndarray:
    """Likewise which they are, among cells that may still be text."""
    is_empty = (
        pc.equal(column, "").fill_null(True) if is_arrow_text(column.type) else column.is_null()
        for column in cells.columns
    )
    return functools.reduce(pc.and_, is_empty).to_numpy()


def marked_rows(column: pa.ChunkedArray, name: str) -> np.ndarray:
    """The rows marked true or 1. The others must be false, 0 or empty."""
    marks = pc.utf8_lower(column.cast(pa.string())).fill_null("0")
    valid = pc.is_in(marks, pa.array(["1", "true", "0", "false", "nan"]))
    if (row := pc.index(valid, False).as_py()) >= 0:
        problem = f"column {name!r} must hold true or 1 for a test row, and otherwise false or 0"
        raise RowError(f"{problem}, but is {column[row].as_py()!r}", row)
    return pc.is_in(marks, pa.array(["1", "true"])).to_numpy()


def in_order(column: pa.ChunkedArray, name: str, order: list[str]) -> pa.ChunkedArray:
    """A category with its levels in the given order."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    levels = pa.chunked_array([order], pa.string())
    try:
        numbers = None if is_arrow_text(column.type) else plain_numbers(levels)
        levels = (numbers or levels).cast(column.type)
    except pa.ArrowException:  # the order has words, though the rows have none
        column = column.cast(pa.string())
    if levels.null_count or "" in order or len(levels.unique()) < len(levels):
        raise InputError(f"the order of {name!r} has an empty level, or one level twice")
    codes = pc.index_in(column, levels.combine_chunks())
    unlisted = pc.and_not(codes.is_null(), pc.is_null(column, nan_is_null=True))
    if (row := pc.index(unlisted, True).as_py()) >= 0:
        raise RowError(f"the order of {name!r} lacks the level {column[row].as_py()!r}, found", row)
    arrays = codes.combine_chunks(), levels.combine_chunks()
    return pa.chunked_array([pa.DictionaryArray.from_arrays(*arrays, ordered=True)])


def infer_task(column: pa.ChunkedArray, name: str) -> tuple[str, str]:
    """The task, and the reason for it. Every row must have a target."""
    kind = column.type
    if pa.types.is_temporal(kind):
        raise InputError(f"the target {name!r} holds dates; it must hold numbers or classes")
    if not is_arrow_number(kind):
        if len(column) >= ROWS_PER_REPEAT and differs_in_every_row(Profile.of(column)):
            raise InputError(
                f"the target {name!r} differs in nearly every row, so it looks like an ID; "
                "choose another target, or add --task classification"
            )
        return "classification", "is not numeric"
    values = pc.unique(column).to_numpy(zero_copy_only=False).astype(np.float64)
    if len(values) == 2:
        return "classification", "has two values"
    repeated = len(column) > 2 * len(values)
    if 2 < len(values) <= _FEW_VALUES and repeated and (values == np.floor(values)).all():
        raise InputError(
            f"the target {name!r} has {len(values)} distinct whole numbers, which may be classes "
            "or amounts; add --task classification or --task regression"
        )
    return "regression", "is numeric"
