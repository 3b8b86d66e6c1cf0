"""Folds that train on the past and test on the stretch that follows."""

import numpy as np
import pyarrow as pa

from gpucart.errors import InputError
from gpucart.table.vectors import read_groups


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
    if pa.types.is_temporal(column.type):
        column = column.cast(pa.int32() if column.type.bit_width == 32 else pa.int64())
    return read_groups(column, len(column), f"the time in {name!r}")
