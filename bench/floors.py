"""The least time that each stage could take on a GPU, from the bytes that it must move."""

import time

import numpy as np

from gpucart.tree.records import NODE

_POSITION_BYTES = 12  # a row's number and target


def device_bandwidth() -> float:
    """Bytes per second, read and written together, in copying an array."""
    import cupy

    source, times = cupy.zeros(1 << 28, np.uint8), []
    for _ in range(5):
        cupy.cuda.Device().synchronize()
        start = time.perf_counter()
        source.copy()
        cupy.cuda.Device().synchronize()
        times.append(time.perf_counter() - start)
    return 2 * source.nbytes / min(times)


def stage_bytes(
    n: np.ndarray, is_split: np.ndarray, columns: int, subtree_rows: int
) -> dict[str, int]:
    """For an unweighted float32 table, and a tree whose nodes have `n` rows each."""
    rows, large = int(n[0]), n > subtree_rows
    passes = int(n[large & is_split].sum(dtype=np.int64))
    in_subtrees = rows - int(n[large & ~is_split].sum(dtype=np.int64))
    return {
        "binning": rows * columns * 5,
        "node facts": int(n[large].sum(dtype=np.int64)) * 8,
        "histograms": passes * (_POSITION_BYTES + columns),
        "gather": passes * (4 + columns),
        "sides": passes * 6,
        "partition": passes * (2 * _POSITION_BYTES + 1),
        "subtrees": in_subtrees * (_POSITION_BYTES + 4 * columns)
        + int((~large).sum()) * NODE.itemsize,
    }
