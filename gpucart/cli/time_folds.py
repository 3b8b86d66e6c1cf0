"""Folds that train on the past and test on the stretch that follows."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpucart.errors import InputError, RowError
from gpucart.table.roles import holds_text
from gpucart.table.vectors import read_groups

# Only forms that start with the year: 01/02/2024 could be January or February.
_DATE_TYPES = pa.timestamp("us"), pa.timestamp("ns"), pa.timestamp("us", "UTC")


def time_folds(
    column: pa.ChunkedArray, name: str, n_folds: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Masks of rows, as scikit-learn's TimeSeriesSplit, but with equal times kept together."""
    times = _as_numbers(column, name)
    ascending = np.sort(times)
    n_folds = min(n_folds, len(times) - 1)
    stretch = len(times) // (n_folds + 1)
    starts = np.unique(ascending[len(times) - stretch * np.arange(1, n_folds + 1)])
    starts = starts[starts > ascending[0]]
    if not len(starts):  # nearly all rows share the first time
        starts = ascending[ascending > ascending[0]][:1]
    if not len(starts):
        raise InputError(f"the time column {name!r} needs at least two different times")
    period = np.searchsorted(starts, times, side="right")
    return [(period < k, period == k) for k in range(1, len(starts) + 1)]


def _as_numbers(column: pa.ChunkedArray, name: str) -> np.ndarray:
    if holds_text(column.type):
        column = _parse_dates(column.cast(pa.string()), name)
    if pa.types.is_temporal(column.type):
        column = column.cast(pa.int32() if column.type.bit_width == 32 else pa.int64())
    return read_groups(column, len(column), f"the time in {name!r}")


def _parse_dates(text: pa.ChunkedArray, name: str) -> pa.ChunkedArray:
    dashed = pc.replace_substring_regex(text, r"^(\d{4})[/.](\d\d)[/.](\d\d)", r"\1-\2-\3")
    dashed = pc.replace_substring_regex(dashed, r"^(\d{4}-\d\d)$", r"\1-01")
    readable = 0
    for kind in _DATE_TYPES:
        try:
            return dashed.cast(kind)
        except pa.ArrowInvalid:
            readable = max(readable, _readable_rows(dashed, kind))
    raise RowError(
        f"the time column {name!r} must hold numbers, or dates in one form such as 2024-01-31 "
        f"or 2024-01-31 09:30, but is {text[readable].as_py()[:60]!r}",
        readable,
    )


def _readable_rows(text: pa.ChunkedArray, kind: pa.DataType) -> int:
    """How many rows come before the first that fails, since Arrow does not say."""
    good, bad = 0, len(text)
    while bad - good > 1:
        middle = (good + bad) // 2
        try:
            text[good:middle].cast(kind)
            good = middle
        except pa.ArrowInvalid:
            bad = middle
    return good
