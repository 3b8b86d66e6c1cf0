"""Folds that train on the past and test on the stretch that follows."""

from typing import Any

import numpy as np

from gpucart.checks import check_count
from gpucart.errors import InputError, RowError
from gpucart.table.vectors import read_groups


def time_folds(
    times: Any, n_folds: int = 10, name: str = "times"
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Folds for `cv`, each of which tests on one stretch of time and trains on all before it.

    Unlike scikit-learn's `TimeSeriesSplit`, the rows may come in any order, and equal times stay
    together. `times` holds a number or a date for each row, and `name` names it in errors.
    """
    check_count("the number of folds", n_folds, 1)
    times = read_groups(times, len(times), f"the time in {name!r}")
    if times.dtype.kind in "Mm" and np.isnat(times).any():
        raise RowError(f"the time in {name!r} is missing", int(np.isnat(times).argmax()))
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
