"""Compare a column's values across partitions, with no process holding them all."""

from typing import Any

import dask
import numpy as np

_SPREAD = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio


def regrouped(arrays: list[Any], n_buckets: int) -> list[Any]:
    """Lazy arrays of numbers, dealt again so that those equal as float64 are in one array."""
    dealt = [dask.delayed(_deal, nout=n_buckets)(array, n_buckets) for array in arrays]
    return [dask.delayed(np.concatenate)(list(parts)) for parts in zip(*dealt, strict=True)]


def _deal(values: np.ndarray, n_buckets: int) -> list[np.ndarray]:
    hashes = (values.astype(np.float64).view(np.uint64) * _SPREAD) >> np.uint64(32)
    buckets = hashes % np.uint64(n_buckets)
    return [values[buckets == bucket] for bucket in range(n_buckets)]
