"""Which columns of a file are the target, the weights and the predictors, and what the task is."""

import difflib
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpucart.errors import InputError

_FEW_VALUES = 10  # this many whole numbers could be class codes, or counts
_INDEX_NAME = re.compile(r"|Unnamed: \d+|__index_level_\d+__")
_ID_NAME = re.compile(r"(?i)(.*[ _.])?(id|index|row|rownames|rowid|no|obs)")


def require_columns(table: pa.Table, names: Iterable[str], source: str) -> None:
    present = table.column_names
    for name in names:
        if name in present:
            continue
        by_lower = {column.lower().strip(): column for column in present}
        if close := difflib.get_close_matches(name.lower(), by_lower, 1):
            hint = f"did you mean {by_lower[close[0]]!r}?"
        elif len(present) == 1:
            hint = f"it reads as the single column {present[0][:60]!r}, so check for commas"
        else:
            listed = ", ".join(map(repr, present[:12]))
            hint = f"its columns are {listed}{' and more' if len(present) > 12 else ''}"
        raise InputError(f"{source} has no column {name!r}; {hint}")


def rows_with_target(table: pa.Table, target: str) -> np.ndarray:
    return pc.invert(pc.is_null(table[target], nan_is_null=True)).to_numpy()


def numbers_rows(table: pa.Table, name: str) -> bool:
    """Whether a column only labels rows. In a sorted file that would leak the target."""
    if _INDEX_NAME.fullmatch(name):
        return True
    column = table[name]
    if not (_ID_NAME.fullmatch(name) and pa.types.is_integer(column.type)) or len(column) < 3:
        return False
    values = column.to_numpy()
    return bool(values[0] in (0, 1) and (values[1:] > values[:-1]).all())


def infer_task(column: pa.ChunkedArray, name: str) -> tuple[str, str]:
    """The task, and the reason for it."""
    kind = column.type
    if pa.types.is_temporal(kind) or pa.types.is_nested(kind):
        raise InputError(f"the target {name!r} has type {kind}; it must hold numbers or classes")
    if not (pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)):
        _refuse_mostly_numbers(pc.unique(column).to_pylist(), name)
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


def _refuse_mostly_numbers(labels: list[Any], name: str) -> None:
    """One stray word in a numeric target must not turn every number into a class."""
    words = [label for label in labels if not re.fullmatch(r"\W*\d[\d\W]*", str(label))]
    if len(labels) - len(words) > max(_FEW_VALUES, len(words)):
        example = (
            words[0]
            if words
            else next(
                (label for label in labels if not re.fullmatch(r"-?\d*\.?\d+", str(label))),
                labels[0],
            )
        )
        raise InputError(
            f"the target {name!r} looks numeric, but {example!r} is not a plain number; "
            "mend the file, or add --task classification"
        )
