"""The inner loops that an engine supplies, and the records they exchange with the host.

An engine keeps row number, target and weight in three arrays of two halves. A node is a range
of positions in one half, and splitting it fills the same range of the other half with its
children.
"""

from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any, NamedTuple, Protocol

import numpy as np

from gpucart.engine.arithmetic import GAPS_LEFT_OUT
from gpucart.engine.base import Job, Recipe
from gpucart.engine.threads import Threads
from gpucart.table.arrays import Array, namespace
from gpucart.table.sample import Sample
from gpucart.tree.records import Grown

N_BINS = 256
MISSING_BIN = N_BINS - 1
LAST_BIN = MISSING_BIN - 1  # that holds values
_FILLED_AT_ONCE = 1 << 17  # positions, by one thread

# A stretch of one node's positions: the unit of parallel work.
TILE = np.dtype([("node", np.int64), ("begin", np.int64), ("end", np.int64)])

FACTS = np.dtype(
    [
        ("begin", np.int64),
        ("n", np.int64),
        ("weight", np.int64),  # in fixed point; without weights, each row counts 1
        ("centre", np.float64),
        ("weight_scale", np.float64),
        ("amount_scale", np.float64),
        # The rest serves the filter. A row's slope is its fixed-point amount over its weight.
        ("mean_slope", np.float64),
        ("rise", np.float64),  # the highest slope less the mean
        ("fall", np.float64),  # the lowest slope less the mean
        ("padding", np.float64),  # added to every bound to cover rounding
        # For recipes with charges; `arithmetic.scatter_term` explains.
        ("leading", np.int64),  # the heaviest class, whose share is then the mean slope
        ("scatter_scale", np.float64),
        ("noise", np.float64),  # the gain that one degree of freedom earns by chance
    ]
)

# A cut in a large node. Rows are on its left if their bin is below `bin`, or is `bin` and their
# value is at most `value`. A column of -1 means no cut.
CUT = np.dtype([("column", np.int64), ("bin", np.int64), ("value", np.float64)])

# A node that is small enough to be finished in one piece. `draws.node_key` explains the key.
SUBTREE = np.dtype(
    [("begin", np.int64), ("n", np.int64), ("depth", np.int64), ("start_key", np.uint64)]
)


class Positions(NamedTuple):
    """Each array has both halves."""

    row: Array
    target: Array
    weight: Array  # empty unless the jobs have weights
    side: Array  # as marked by the last split


@dataclass(frozen=True)
class Tuning:
    """Sizes that decide speed and memory, never the tree."""

    subtree_rows: int  # nodes up to this size are finished by sorting
    tile_rows: int
    histogram_bytes: int  # for one batch of nodes and columns
    gather_cells: int  # sorted at once, unless a single bin holds more
    subtree_batch_rows: int  # finished in one call
    forest_rows: int  # of all the jobs that grow together
    refined_rows: int = 64  # on a GPU, bins with fewer are sorted without finer bounds
    drawn_subtree_rows: int = 0  # on a CPU, `subtree_rows` where nodes draw columns of few values
    jobs_in_step: int = 1  # a forest's groups are a multiple of this, if they can be


class Moments(NamedTuple):
    """What passes over their rows find out about some nodes."""

    facts: np.ndarray  # with the centre and the scales
    low: np.ndarray  # the lowest target
    high: np.ndarray
    sums: np.ndarray  # as from `Stages.sums`, but by node
    about_mean: np.ndarray | None = None  # in regression: facts whose centre is the mean
    squares: np.ndarray | None = None  # for squared error: their sum, by those facts


@dataclass(frozen=True)
class Batch:
    """Nodes and columns searched together. A slot is a flat index (node, column, bin).

    For surrogates the criterion is AGREEMENT. The rows' classes are then their marked sides and
    their weights the sample's own, and undecided rows are left out.
    """

    recipe: Recipe
    tiles: Array
    facts: Array
    floors: Array  # (nodes, all columns): the best gain known for each; -1 at first
    searched: Array | None  # bool (nodes, columns), or None for all; the others stay empty
    n_nodes: int
    most_rows: int  # in one of them
    n_sums: int  # statistics besides count and weight
    cell: tuple[int, int]  # see histogram_shape
    first_column: int
    n_columns: int
    n_bins: int  # more than N_BINS for one category of many levels; the last is for missing values
    placement: int = (
        GAPS_LEFT_OUT  # of the rows that lack a numeric column; each has its own floors
    )


class Bounds(NamedTuple):
    """Sums are a count, a weight and statistics. The missing count where the batch places them:
    before the first bin, in the last, or nowhere. So the later stages need not know of them."""

    before: Array  # int64 (nodes * columns, sums): before the first bin
    through: Array  # int64 (slots, sums): to each bin's end
    highest: Array  # (slots,): no allowed cut in the bin or at its end gains more; -1 if none
    inside: Array  # int32 (slots,): rows to sort to try the cuts inside; 0 if none can win


class Survivors(NamedTuple):
    """Bins that may hold the best cut. Survivor i owns cells [starts[i], starts[i] + counts[i])."""

    slots: Array  # int64; ascending, except on a GPU
    starts: Array  # int64
    counts: Array  # int32
    n_cells: int
    by_slot: Array  # int32 (slots,): the survivor that gathers from a live column's slot, or -1
    live: Array  # bool (nodes * columns,): whether any bin of the column is gathered
    bar: Array  # (nodes, columns): the gain that they had to reach

    @classmethod
    def of(cls, slots: Array, counts: Array, n_cells: int, bar: Array) -> "Survivors":
        xp = namespace(slots)
        starts = xp.cumsum(counts, dtype=np.int64) - counts
        by_slot = xp.full(bar.size * N_BINS, -1, np.int32)
        by_slot[slots] = xp.where(counts > 0, xp.arange(len(slots), dtype=np.int32), -1)
        live = by_slot.reshape(-1, N_BINS).max(axis=1) >= 0
        return cls(
            slots, starts, counts, n_cells, by_slot, live, namespace(bar).ascontiguousarray(bar)
        )


class GrownSubtrees(Protocol):
    """Finished subtrees, wherever they lie."""

    @property
    def sizes(self) -> np.ndarray:
        """The nodes in each."""

    @property
    def n_rules(self) -> int: ...

    @property
    def n_levels(self) -> int: ...

    def put(self, tree: Grown, places: np.ndarray, first_rule: int, first_level: int) -> None:
        """Copy each subtree to its place in `tree`, and the rules and levels to these offsets."""


class Stages(Protocol):
    """`Array` lies with the engine, `np.ndarray` on the host.

    A GPU runs ahead of the host until the host asks for a result, so a level asks only four
    times: in `moments`, `survivors` and `scan`, and with one `fetch`.
    """

    xp: ModuleType
    tuning: Tuning

    @property
    def threads(self) -> Threads: ...

    def upload(self, array: np.ndarray) -> Array: ...

    def fetch(self, *arrays: Array | None) -> list[Any]:
        """Bring small results to the host."""

    def wait(self) -> None:
        """Return when the work asked for so far is done."""

    def load(self, jobs: list[Job]) -> "Stages":
        """Put the jobs' rows in the first half, one job after another. Returns what holds them."""

    def resume(self, job: Job, positions: Positions) -> None:
        """Work on positions that are filled already, for jobs like this one."""

    def unload(self) -> None:
        """Let go of whatever was kept for these jobs alone."""

    def moments(self, facts: np.ndarray) -> Moments:
        """The next three stages in turn, for nodes of which `facts` has just the positions."""

    def extremes(self, tiles: Array) -> Array:
        """Per tile: the top weight, the lowest target at that weight, the lowest, the highest."""

    def largest(self, tiles: Array, facts: Array, power: int) -> Array:
        """Per tile: the largest |w·(y − centre)^power|."""

    def sums(self, tiles: Array, facts: Array, power: int) -> Array:
        """Per tile, in fixed point: the weight, then Σ w·(y − centre)^power or class weights."""

    def scatter(self, tiles: Array, facts: Array) -> Array:
        """Per tile: the sum of `arithmetic.scatter_term`."""

    def histograms(self, batch: Batch) -> Array:
        """int64 of shape (nodes, columns, bins, *cell), which the engine may pad."""

    def subsets(self, batch: Batch, histograms: Array, columns: Array) -> tuple[Array, Array]:
        """The best subsets of these columns of the batch, whose floors become their scores.

        Returns gains (nodes, columns), and int8 sides (nodes, columns, bins) that are UNDECIDED
        for absent levels. So is the last bin, unless a side was learnt for the missing.
        """

    def bounds(self, batch: Batch, histograms: Array) -> Bounds:
        """Also raise each numeric column's floor to its best gain at the end of a bin."""

    def refine(self, batch: Batch, bounds: Bounds, bar: Array) -> bool:
        """Where it pays, lower the bounds that reach `bar` (nodes, columns) and raise the floors.

        Returns whether it did any.
        """

    def survivors(self, bounds: Bounds, bar: Array) -> Survivors:
        """The bins whose bounds reach `bar`."""

    def gather(self, batch: Batch, survivors: Survivors) -> tuple[Array, ...]:
        """Collect the survivors' cells for `scan`.

        First come their values, as floats or as sort keys, and then their places in their nodes.
        """

    def scan(
        self, batch: Batch, bounds: Bounds, survivors: Survivors, cells: tuple[Array, ...]
    ) -> np.ndarray:
        """Raise the floors to the survivors' best cuts, and list those that reach floor and bar.

        A cut is its gain, its kind of rule, the values below and above it, and its slot. Both
        values may be left infinite for the cut at the end of a bin. For the cut that parts missing
        from present they are, and its slot is that of LAST_BIN.
        """

    def neighbours(self, tiles: Array, cuts: Array, per_node: int, decided: bool) -> Array:
        """Per tile and cut of its node: the highest value on the left and lowest on the right.

        With `decided`, rows whose marked side is UNDECIDED are left out.
        """

    def mark_sides(self, tiles: Array, nodes: Array, cuts: Array, levels: Array) -> Array:
        """Apply each node's split. Per tile: rows left, rows right, and the top own weight."""

    def side_weights(self, tiles: Array, facts: Array) -> Array:
        """Per tile: the own weight marked for each side, in fixed point."""

    def partition(
        self, tiles: Array, facts: Array, nodes: Array, rules: Array, levels: Array, shift: int
    ) -> Array:
        """Move rows `shift` positions on, into their children. Per node: rows on the left."""

    def finish(self, subtrees: np.ndarray, is_last: bool) -> list[GrownSubtrees]:
        """The subtrees' nodes, in order. The last batch's may stay with the engine."""


def make_positions(xp: ModuleType, n_rows: int, weighted: bool) -> Positions:
    n = 2 * n_rows
    return Positions(
        xp.empty(n, np.int32), xp.empty(n), xp.empty(n * weighted), xp.empty(n, np.int8)
    )


def fill_positions(
    sample: Sample,
    jobs: list[Job],
    upload: Callable[[Array], Array],
    positions: Positions,
    threads: Threads | None = None,
) -> None:
    """What `load` does to the positions, wherever they lie. Threads are for the host's memory."""

    def fill(piece: tuple[Job, int, slice]) -> None:
        job, origin, span = piece
        row, target, weight = (array[origin:][span] for array in positions[:3])
        if job.rows is None:
            row[:] = namespace(row).arange(span.start, span.stop, dtype=np.int32)
        else:
            row[:] = upload(job.rows[span])
        chosen = span if job.rows is None else row
        target[:] = job.target[chosen]
        if job.weight is not None:
            weight[:] = job.weight[chosen]

    pieces, origin, step = [], 0, _FILLED_AT_ONCE if threads else 2**31
    for job in jobs:
        n = job.count_rows(sample)
        pieces += [(job, origin, slice(i, min(i + step, n))) for i in range(0, n, step)]
        origin += n
    (threads or Threads(1)).each(fill, pieces)


def histogram_shape(n_classes: int, weighted: bool) -> tuple[int, int]:
    """Bands per bin and fields per band.

    A row's band is its class, or in regression whether it lies above the node's mean. The
    fields are count, amount and weight, less those that repeat an earlier one: a class's amount
    is its weight, and without weights a weight is a count.
    """
    return (n_classes, 1 + weighted) if n_classes else (2, 2 + weighted)


def make_tiles(facts: np.ndarray, tile_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Cut nodes evenly into tiles. Also returns the index of each node's first tile."""
    counts = -(-facts["n"] // tile_rows)
    first = np.cumsum(counts) - counts
    node = np.repeat(np.arange(len(facts)), counts)
    part = np.arange(len(node)) - first[node]
    begin, n = facts["begin"][node], facts["n"][node]
    tiles = np.empty(len(node), TILE)
    tiles["node"] = node
    tiles["begin"] = begin + n * part // counts[node]
    tiles["end"] = begin + n * (part + 1) // counts[node]
    return tiles, first


def batches(sizes: np.ndarray, budget: int) -> list[slice]:
    """Runs of consecutive items whose sizes fit the budget; an item beyond it goes alone."""
    ends = np.cumsum(sizes)
    runs, first = [], 0
    while first < len(sizes):
        limit = ends[first] - sizes[first] + budget
        last = max(first + 1, int(np.searchsorted(ends, limit, side="right")))
        runs.append(slice(first, last))
        first = last
    return runs
