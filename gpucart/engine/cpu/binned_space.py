"""The memory in which binned trees grow, and the order of their tasks.

The table is cut into slices. Each keeps its own rows in order of their nodes, so threads share only
histograms. A row's *entry* is an int64 with its number in the slice in the low 16 bits, and above
them its amount; a second plane has the weights, if there are any. Adding entries with a 1 for the
number gives a count and a sum at once.
"""

from typing import NamedTuple

import numpy as np

from gpucart.engine.base import Job, Recipe
from gpucart.engine.cpu.binned_bundles import GROUP, Bundles, bundle
from gpucart.engine.cpu.binning import assign_bins
from gpucart.engine.cpu.threads import KernelThreads
from gpucart.engine.staged.stages import FACTS, N_BINS
from gpucart.table.sample import Sample
from gpucart.tree.records import NODE

ROW_BITS = 16
ROW_MASK = (1 << ROW_BITS) - 1
_CELLS_PER_THREAD = 80_000  # with fewer, waking a thread costs more than it saves
_ROWS_PER_CODE = 2  # of a bundle, in a leaf; with fewer, spreading costs more than it saves
_SMALL_BYTES = 256 << 20  # the slices' histograms may take this much, however small the table

# The kinds of task. Those that work on rows come one to a slice.
FIND_LARGEST, FILL_ENTRIES, OPEN_ROOT, PASS_ROWS, SEARCH, PUT_IN_ORDER, MARK_LEAVES = range(7)
TASK = np.dtype([(name, np.int64) for name in ("kind", "depth", "index", "follows")])

# What a slice has of a node. Rows that were not drawn follow the splits too, to find their leaves.
SHARE = np.dtype(
    [(name, np.int64) for name in ("begin", "end", "undrawn_begin", "undrawn_end", "scatter")]
    + [("first_target", np.float64), ("other_target", np.float64)]  # equal only if all are
)


class BinnedSpace(NamedTuple):
    """Nodes are numbered as in `put_in_preorder`."""

    recipe: Recipe
    factors: np.ndarray
    directions: np.ndarray
    n_levels: np.ndarray
    edges: np.ndarray
    weight: np.ndarray  # empty unless weighted
    missing_bins: np.ndarray  # by column: its last
    by_column: np.ndarray  # uint8 bins (columns, rows)
    bundles: Bundles
    starts: np.ndarray  # of the slices, and the end
    tasks: np.ndarray
    counters: np.ndarray  # tasks done, and the tree's seed

    entries: np.ndarray  # (planes, 2, rows): the second index is the depth's last bit
    largest: np.ndarray  # (slices, 2): of weights and amounts
    slice_sums: np.ndarray  # (slices, 3): count, weight and amount, as are all sums
    shares: np.ndarray  # (slices, nodes)
    packed: np.ndarray  # (slices, pairs of a level, planes, bins): the smaller siblings' histograms
    histograms: np.ndarray  # (slots, 3, bins); without weights, their plane is unused
    slots: np.ndarray  # by node. The larger child takes over its parent's.
    facts: np.ndarray  # by node; `begin` counts the drawn rows to its left
    totals: np.ndarray  # (nodes, 3)
    sides: np.ndarray  # (nodes, bins of the split's column)

    heap: np.ndarray
    levels: np.ndarray  # (nodes, room for a subset)
    places: np.ndarray
    preorder: np.ndarray


def count_lanes(sample: Sample, threads: KernelThreads) -> int:
    """The threads that a tree can keep busy."""
    return int(np.clip(sample.X.size // _CELLS_PER_THREAD, 1, threads.count))


def _count_slices(X: np.ndarray, n_lanes: int, histogram_bytes: int) -> int:
    """As many for each thread, unless their histograms would dwarf a short, wide table."""
    even = n_lanes * -(-len(X) // (n_lanes * ROW_MASK))
    affordable = max(X.nbytes, _SMALL_BYTES) // histogram_bytes
    return max(min(even, affordable), -(-len(X) // ROW_MASK))


def make_space(sample: Sample, edges: np.ndarray, job: Job, threads: KernelThreads) -> BinnedSpace:
    n_rows, recipe = len(sample.X), job.recipe.trimmed_to(sample)
    n_lanes, n_planes = count_lanes(sample, threads), 1 if job.weight is None else 2
    n_inner, missing_bins = 1 << recipe.max_depth, (edges < np.inf).sum(axis=1) + 1
    by_column = _bins_by_column(sample.X, edges, missing_bins, threads)
    most_codes = min(N_BINS, n_rows // (n_lanes * n_inner * _ROWS_PER_CODE))
    bundles, n_pairs = bundle(by_column, missing_bins + 1, most_codes), max(1, n_inner // 4)
    n_slices = _count_slices(sample.X, n_lanes, 8 * n_pairs * n_planes * bundles.width)
    return BinnedSpace(
        recipe=recipe,
        factors=job.column_factor,
        directions=job.directions,
        n_levels=sample.n_levels,
        edges=edges,
        weight=np.empty(0) if job.weight is None else np.array(job.weight),
        missing_bins=missing_bins,
        by_column=by_column,
        bundles=bundles,
        starts=np.arange(n_slices + 1) * n_rows // n_slices,
        tasks=_plan_tasks(n_slices, recipe.max_depth),
        counters=np.zeros(2, np.int64),
        entries=np.empty((n_planes, 2, n_rows), np.int64),
        largest=np.empty((n_slices, 2)),
        slice_sums=np.empty((n_slices, 3), np.int64),
        shares=np.empty((n_slices, n_inner), SHARE),
        packed=np.zeros((n_slices, n_pairs, n_planes, bundles.width), np.int64),
        histograms=np.empty((n_inner // 2, 3, bundles.width - bundles.n_shared_bins), np.int64),
        slots=np.zeros(n_inner, np.int64),
        facts=np.zeros(2 * n_inner, FACTS),
        totals=np.empty((2 * n_inner, 3), np.int64),
        sides=np.empty((n_inner, N_BINS), np.int8),
        heap=np.empty(2 * n_inner, NODE),
        levels=np.zeros((n_inner, sample.n_levels.max() + sample.n_levels.any()), np.int32),
        places=np.empty(2 * n_inner, np.int32),
        preorder=np.empty(2 * n_inner, NODE),
    )


def _bins_by_column(
    X: np.ndarray, edges: np.ndarray, missing_bins: np.ndarray, threads: KernelThreads
) -> np.ndarray:
    by_column, by_row = np.empty(X.shape[::-1], np.uint8), np.empty((len(X), GROUP), np.uint8)
    for first in range(0, X.shape[1], GROUP):
        own = slice(first, first + GROUP)
        assign_bins(threads.pin(X[:, own]), edges[own], by_row, threads, missing_bins[own])
        by_column[own] = by_row.T[: len(by_column[own])]
    return by_column


def _plan_tasks(n_slices: int, max_depth: int) -> np.ndarray:
    """A task may start once the first `follows` tasks are done."""
    phases = [(FIND_LARGEST, 0, n_slices), (FILL_ENTRIES, 0, n_slices), (OPEN_ROOT, 0, 1)]
    for depth in range(max_depth):
        phases += [(PASS_ROWS, depth, n_slices), (SEARCH, depth, max(1, 2**depth // 2))]
    tasks: list[tuple[int, ...]] = []
    for kind, depth, count in [*phases, (PUT_IN_ORDER, 0, 1), (MARK_LEAVES, 0, n_slices)]:
        tasks += [(kind, depth, index, len(tasks)) for index in range(count)]
    return np.array(tasks, TASK)
