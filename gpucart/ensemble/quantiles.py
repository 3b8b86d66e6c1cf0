"""Weighted quantiles by group. They are order statistics, and so the same on every engine."""

import numpy as np

from gpucart.engine.arithmetic import fixed_scale
from gpucart.table.arrays import Array, namespace, to_host


def group_quantiles(
    groups: Array, n_groups: int, values: Array, weight: Array | None, alpha: float
) -> np.ndarray:
    """0 for a group with no weight. Where a whole gap has the least loss, it is the middle."""
    xp = namespace(values)
    if weight is not None:
        rows = xp.flatnonzero(weight)
        groups, values, weight = groups[rows], values[rows], weight[rows]
    order = xp.argsort(values)
    narrow = np.uint16 if n_groups <= 1 << 16 else np.int32  # NumPy sorts those by radix
    order = order[xp.argsort(groups.astype(narrow)[order], kind="stable")]
    edges = xp.searchsorted(groups[order], xp.arange(n_groups + 1, dtype=np.int32))
    if weight is None:
        running = xp.arange(len(order) + 1, dtype=np.int64)
    else:
        scale = float(fixed_scale(np.float64(float(weight.max())), len(order))) / 2**10
        fixed = xp.maximum(xp.floor(weight[order] * scale), 1.0).astype(np.int64)
        running = xp.concatenate([xp.zeros(1, np.int64), xp.cumsum(fixed)])
    first, total = running[edges[:-1]], running[edges[1:]] - running[edges[:-1]]
    share = total.astype(np.float64) * alpha  # totals are below 2^52, and so exact as floats
    found = xp.zeros(n_groups)
    for needed in (-xp.floor(-share), xp.floor(share) + 1):  # to reach the share, and to pass it
        needed = xp.minimum(xp.maximum(needed.astype(np.int64), 1), total)
        place = xp.maximum(xp.searchsorted(running, first + needed) - 1, 0)
        found += values[order[place]] / 2
    return to_host(xp.where(total > 0, found, 0.0))
