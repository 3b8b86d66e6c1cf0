"""Which columns of a file are the target, the weights and the predictors, and what the task is."""

import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpucart.errors import InputError, RowError
from gpucart.table.cells import is_arrow_text
from gpucart.table.columns import name_hint
from gpucart.table.fields import as_typed
from gpucart.table.misreads import find_misread

_FEW_VALUES = 10  # this many whole numbers could be class codes, or counts
_INDEX_NAME = re.compile(r"|Unnamed: \d+|__index_level_\d+__")
_ID_NAME = re.compile(r"(?i:(.*[ _.])?(id|index|row|rownames|rowid|no|obs))|.*[a-z\d]I[dD]")
_ROWS_PER_REPEAT = 20  # names may repeat this seldom, and still only label the rows


def require_columns(table: pa.Table, names: Iterable[str], source: str) -> None:
    present = table.column_names
    for name in names:
        if name in present:
            continue
        hint = name_hint(name, present)
        if len(present) == 1 and not hint.endswith("?"):
            hint = f"it reads as the single column {present[0][:60]!r}, so check for commas"
        raise InputError(f"{source} has no column {name!r}; {hint}")


def rows_with_target(table: pa.Table, target: str) -> np.ndarray:
    return pc.invert(pc.is_null(table[target], nan_is_null=True)).to_numpy()


def holds_text(kind: pa.DataType) -> bool:
    return is_arrow_text(kind.value_type if pa.types.is_dictionary(kind) else kind)


def has_missing(column: pa.ChunkedArray) -> bool:
    floating = pa.types.is_floating(column.type)
    return bool(column.null_count or (floating and pc.any(pc.is_nan(column)).as_py()))


def marked_rows(column: pa.ChunkedArray, name: str) -> np.ndarray:
    """The rows marked true or 1. The others must be false, 0 or empty."""
    marks = pc.utf8_lower(column.cast(pa.string())).fill_null("0")
    valid = pc.is_in(marks, pa.array(["1", "true", "0", "false", "nan"]))
    if (row := pc.index(valid, False).as_py()) >= 0:
        problem = f"column {name!r} must hold true or 1 for a test row, and otherwise false or 0"
        raise RowError(f"{problem}, but is {column[row].as_py()!r}", row)
    return pc.is_in(marks, pa.array(["1", "true"])).to_numpy()


def as_category(column: pa.ChunkedArray, name: str, order: list[str] | None) -> pa.ChunkedArray:
    """A column that was declared a category, with its levels in `order` if one is given."""
    if pa.types.is_temporal(column.type):
        column = column.cast(pa.string())
    if order is None:
        return column
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    levels = pa.chunked_array([order], pa.string())
    try:
        levels = (levels if is_arrow_text(column.type) else as_typed(levels, False)).cast(
            column.type
        )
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


def numbers_rows(table: pa.Table, name: str) -> bool:
    """Whether a column only labels rows. In a sorted file that would leak the target."""
    if _INDEX_NAME.fullmatch(name):
        return True
    column = table[name]
    if len(column) < 3:
        return False
    if is_arrow_text(column.type):
        present = column.cast(pa.large_string()).drop_null()
        repeats = len(present) - len(present.unique())
        distinct = 2 * len(present) > len(column) and repeats <= len(present) // _ROWS_PER_REPEAT
        # Measurements with a stray word differ in every row too, and must not just be left out.
        return distinct and find_misread(column) is None
    if not (_ID_NAME.fullmatch(name) and pa.types.is_integer(column.type)):
        return False
    values = column.drop_null().to_numpy()
    return bool(len(values) >= 3 and (values[1:] > values[:-1]).all())


def infer_task(column: pa.ChunkedArray, name: str) -> tuple[str, str]:
    """The task, and the reason for it. Rows with no target do not count."""
    kind = column.type
    if pa.types.is_temporal(kind) or pa.types.is_nested(kind):
        raise InputError(f"the target {name!r} has type {kind}; it must hold numbers or classes")
    if not (pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)):
        if misread := find_misread(column):  # one stray word must not make classes of numbers
            raise InputError(
                f"the target {name!r} {misread}; mend the file, or add --task classification"
            )
        return "classification", "is not numeric"
    column = column.filter(pc.invert(pc.is_null(column, nan_is_null=True)))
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
