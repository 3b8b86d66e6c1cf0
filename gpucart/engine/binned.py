"""Boosting's trees, which cut only at the edges of bins.

Such a tree is the exact one on the table of bin numbers, summed in one scale for all its nodes.
`reference/binned.py` is that definition. With one scale, a node's histogram is exactly its parent's
less its sibling's, and it tells all there is to know about the node's children.
"""

from typing import Any

import numpy as np

from gpucart.engine.arithmetic import fixed_scale
from gpucart.engine.base import Job
from gpucart.engine.staged.stages import MISSING_BIN, N_BINS
from gpucart.table.arrays import namespace, to_host
from gpucart.table.sample import Sample

LARGEST_TERM = 2**31  # of one row, in fixed point: 65,535 of them and their count fit in an int64
_DEEPEST = 10
_MOST_HISTOGRAMS = 1 << 16  # nodes of the last level that splits, times columns
_HEAVIEST = 2.0**16  # times the median weight, which then still has 15 bits
_SAMPLE_ROWS = 1 << 16
_COLUMNS_AT_ONCE = 64


def suits_bins(sample: Sample, job: Job) -> bool:
    """Whether histograms fit, and one scale serves all weights."""
    depth, n_columns = job.recipe.max_depth, len(sample.n_levels)
    if not 0 < depth <= _DEEPEST or n_columns << (depth - 1) > _MOST_HISTOGRAMS:
        return False
    if job.recipe.max_surrogates:
        return False
    if job.weight is None:
        return True
    w = to_host(job.weight)[sample.all_if_none(job.rows)]
    return bool(w.max() <= _HEAVIEST * np.median(w))


def cutting_edges(sample: Sample, rows: np.ndarray | None) -> np.ndarray:
    """As `Edges.upper`, from these rows. Each edge lies midway between two of their values."""
    X, rows = sample.X, sample.all_if_none(rows)
    if len(rows) > _SAMPLE_ROWS:
        rows = rows[np.sort(np.random.default_rng(0).choice(len(rows), _SAMPLE_ROWS, False))]
    upper, rows = np.full((X.shape[1], N_BINS), np.inf), namespace(X).asarray(rows)
    for first in range(0, X.shape[1], _COLUMNS_AT_ONCE):
        drawn = np.ascontiguousarray(to_host(X[:, first : first + _COLUMNS_AT_ONCE][rows]).T)
        for column, values in enumerate(drawn, first):
            if n_levels := sample.n_levels[column]:
                edges = np.arange(n_levels - 1.0)
            else:
                edges = _edges_among(np.sort(values[values == values]))
            upper[column, : len(edges)] = edges
    return upper


def _edges_among(ordered: np.ndarray) -> np.ndarray:
    """Around every value if the bins suffice, and otherwise at quantiles."""
    ends = np.flatnonzero(ordered[1:] != ordered[:-1])
    if len(ends) >= MISSING_BIN:
        counts = np.diff(ends, prepend=-1, append=len(ordered) - 1)
        for _ in range(3):  # a frequent value needs only one bin, and leaves more for the rest
            counts = np.minimum(counts, -(-counts.sum() // MISSING_BIN))
        bins = np.cumsum(counts) * MISSING_BIN // counts.sum()
        ends = ends[np.flatnonzero(np.diff(bins[:-1], prepend=0))]
    lower, upper = ordered[ends].astype(np.float64), ordered[ends + 1].astype(np.float64)
    with np.errstate(invalid="ignore"):  # as `arithmetic.threshold_between`, for many at once
        middle = lower / 2 + upper / 2
    return np.where((lower <= middle) & (middle < upper), middle, lower) + 0.0


def tree_scale(largest: Any) -> Any:
    """The power of two that lifts a tree's largest term to just below LARGEST_TERM."""
    return fixed_scale(largest, LARGEST_TERM - 1)


def tree_scatter_scale(mean_slope: Any, n_rows: Any, weighted: bool) -> Any:
    """`arithmetic.scatter_scale` for such terms. Twin: kernels/binned.cu."""
    reach = LARGEST_TERM + np.abs(mean_slope) * (LARGEST_TERM if weighted else 1)
    return fixed_scale(reach * reach, n_rows)


def put_in_preorder(heap: np.ndarray, places: np.ndarray, out: np.ndarray) -> int:
    """The fast engines grow a heap: node k has the children 2k and 2k + 1, and no rows if absent.

    Fills in each node's place in `out`, and returns their number. Numba compiles this too.
    """
    for k in range(len(heap) // 2 - 1, 0, -1):
        if heap[k]["size"] and heap[k]["feature"] >= 0:
            heap[k]["size"] += heap[2 * k]["size"] + heap[2 * k + 1]["size"]
    places[1] = 0
    for k in range(1, len(heap)):
        if heap[k]["size"]:
            if k > 1:
                places[k] = places[k // 2] + 1 + k % 2 * heap[k - 1]["size"]
            out[places[k]] = heap[k]
    return heap[1]["size"]
