"""Which columns of a file are the target, the weights and the predictors, and what the task is."""

import functools
import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpucart.errors import InputError, RowError
from gpucart.table.cells import is_arrow_number, is_arrow_text
from gpucart.table.files.numerals import plain_numbers
from gpucart.table.profile import Profile

_FEW_VALUES = 10  # this many whole numbers could be class codes, or counts
_INDEX_NAME = re.compile(r"Unnamed: \d+(\.\d+)?|__index_level_\d+__|\.\.\.\d+")  # pandas' and R's
_ID_NAME = re.compile(r"(?i:(.*[ _.])?(id|rowid|uid)|id(\d+|[ _.].*))|.*[a-z\d]I[dD]")
_COUNTER_NAME = re.compile(
    r"(.*[ _.])?(index|idx|row|rownames|no|nr|obs|#|key|case|record|serial|seq|num|number)\.?"
    r"|(row|record|case|line|serial|sl?)[ _.]?(no|num|number)\.?"
    r"|level_\d+|sample|observation|instance|subject|patient"
    r"|(?!.*(paid|acid|lipid|grid|liquid)$)[a-z]{2,}id",  # customerid
    re.IGNORECASE,
)
_REREAD_INDEX_NAME = re.compile(r"X(\.\d+)?|V1|_c0")  # R's and Spark's, for an unnamed index
_ROWS_PER_REPEAT = 20  # names may repeat this seldom, and still only label the rows


def rows_with_target(table: pa.Table, target: str) -> np.ndarray:
    return pc.invert(pc.is_null(table[target], nan_is_null=True)).to_numpy()


def holds_text(kind: pa.DataType) -> bool:
    return is_arrow_text(kind.value_type if pa.types.is_dictionary(kind) else kind)


def count_blank(table: pa.Table) -> int:
    """The rows that are empty in every column."""
    if not all(column.null_count for column in table.columns):
        return 0
    return pc.sum(functools.reduce(pc.and_, map(pc.is_null, table.columns))).as_py()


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


def is_index(name: str) -> bool:
    return bool(_INDEX_NAME.fullmatch(name))


def numbers_rows(name: str, kind: pa.DataType, profile_of: Callable[[str], Profile]) -> bool:
    """Whether a column only labels rows. That leaks the target if they were once sorted by it."""
    if is_index(name) or holds_text(kind):
        return is_index(name) or _differs_in_every_row(profile_of(name))
    if not is_arrow_number(kind):
        return False
    if _REREAD_INDEX_NAME.fullmatch(name):
        return _counts_up(profile_of(name))
    if not (_ID_NAME.fullmatch(name) or _COUNTER_NAME.fullmatch(name)):
        return False
    column = profile_of(name)
    if not (_differs_in_every_row(column) and column.is_whole):
        return False
    # A price index may differ in every row too, but it neither only rises nor fills a range.
    counts = column.least_step >= 0 or np.ptp(column.extremes) < 2 * column.n_present
    return bool(counts or _ID_NAME.fullmatch(name))


def _counts_up(column: Profile) -> bool:
    """From 0 or 1 by ones, but for the few rows that were dropped for having no target."""
    if not (column.n_present == column.n_rows >= _ROWS_PER_REPEAT and column.ends[0] in (0, 1)):
        return False
    return bool(column.least_step >= 1 and 2 * column.unit_steps > column.n_rows - 1)


def _differs_in_every_row(column: Profile) -> bool:
    present, repeats = column.n_present, column.n_present - column.n_distinct
    return present >= 3 and 2 * present > column.n_rows and repeats <= present // _ROWS_PER_REPEAT


def infer_task(column: pa.ChunkedArray, name: str) -> tuple[str, str]:
    """The task, and the reason for it. Every row must have a target."""
    kind = column.type
    if pa.types.is_temporal(kind):
        raise InputError(f"the target {name!r} holds dates; it must hold numbers or classes")
    if not is_arrow_number(kind):
        if len(column) >= _ROWS_PER_REPEAT and _differs_in_every_row(Profile.of(column)):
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
