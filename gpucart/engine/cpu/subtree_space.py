"""One thread's memory for one subtree at a time.

The subtree's rows are its members, numbered from 0 in 16 bits. A column is either *listed*, with
its members kept in order, or *tallied* afresh in each node. A node is a range in every list and in
a copy of the rows. A split moves them to the other half.
"""

from typing import NamedTuple

import numpy as np

from gpucart.engine.base import Job, Recipe
from gpucart.engine.cpu.common import Rows
from gpucart.engine.cpu.machine import FLAG_LANES, aligned_zeros
from gpucart.engine.cpu.sorting import SortSpace, make_sort_space
from gpucart.engine.cpu.subsets import LevelSpace, make_level_space
from gpucart.engine.staged.stages import FACTS
from gpucart.table.sample import Sample

MOST_MEMBERS = MISSING_RANK = 0xFFFF
LIST_STEP = 8
SORTING_COST = 10  # sorting a column in every node, over keeping its list in order; measured
# Rows that a number must have for each of its values to be tallied. A list costs time in every
# node, and a tally only in those that draw the column.
ROWS_PER_VALUE, ROWS_PER_DRAWN_VALUE = 16, 4
_FEW_CLASSES = 8  # a tally has a sum for each, which makes it slow and large with more
_LANES = 4  # columns that are tallied in one pass; a power of two
_LANE_GAP = 136  # sums, so that the lanes' first cells fall in different sets of the cache

# What a row adds to the sums of the current node.
MEMBER = np.dtype(
    [("amount", np.int64), ("weight", np.int64), ("label", np.int32), ("count", np.int32)]
)

COLUMN = np.dtype(
    [
        ("factor", np.float64),
        ("direction", np.int8),
        ("is_category", np.bool_),
        ("incomplete", np.bool_),
        ("wants_surrogates", np.bool_),
        ("is_charged", np.bool_),  # whether its score may depend on the node's noise
        ("tied", np.bool_),  # False if all members have values, and all of those differ
        ("is_tallied", np.bool_),
        ("is_ranked", np.bool_),  # its members have ranks for the whole subtree
        ("n_ranks", np.int32),  # if it is tallied; that is also the rank of the missing
        ("constant_until", np.int32),  # it has one value in all nodes to come that end by here
        # The rest is its best split in the current node.
        ("kind", np.int8),
        ("gap_side", np.int8),  # UNDECIDED unless it is learnt
        ("place", np.int32),  # left of the cut: members of a list, or values of a tally
        ("n_levels", np.int32),  # the values of a tally
        ("gain", np.float64),
        ("score", np.float64),  # what it competes with
    ],
    align=True,
)


class Space(NamedTuple):
    recipe: Recipe
    keeps_lists: bool  # or else a node sorts the columns it draws, into the start of their lists
    drawn: np.ndarray  # all columns, in the order of the node's draws
    every: np.ndarray  # all columns, in their own order
    cells: SortSpace  # what a node sorts
    sorting: SortSpace
    order: np.ndarray  # (half, column, 2 × position): members by value, the missing last
    aside: np.ndarray  # two short lists
    gaps_first: np.ndarray  # one list, with the missing moved to its start
    ranks: np.ndarray  # (column, member): equal for equal values
    listed: np.ndarray  # how many lists are kept, then their columns
    rows_per_value: int  # that a number must have to be tallied
    values: np.ndarray  # (column, rank), where it is tallied
    present: np.ndarray  # (column, level): the ranks in the node, and a subset's sides in bit 16
    terms: np.ndarray  # by position in the node: count, weight, and two sums or an amount and label
    tallies: np.ndarray  # (lane, rank and sum); all 0 between searches
    seen: np.ndarray  # (lane, rank): whether the tally has rows there
    words: np.ndarray  # those flags as bits, each word followed by its first rank
    tallied: np.ndarray  # two rows: the columns that a search tallies, and their turns
    node_end: np.ndarray  # the position past the current node
    columns: np.ndarray
    estimates: np.ndarray  # by turn in the search
    ranked: np.ndarray  # the best columns
    local: Rows  # in two halves; `row` holds members
    pending: np.ndarray  # nodes yet to grow: start, rows, levels below the root
    facts: np.ndarray  # of the current node
    reciprocals: np.ndarray  # of 1, 2 and so on
    spread: np.ndarray  # by rows on the left: gain per squared excess
    hopes: np.ndarray  # by the last position on the left: a cut's estimate
    members: np.ndarray
    excess: np.ndarray  # by member: what the estimates sum
    side: np.ndarray  # by member
    side_of_rank: np.ndarray
    class_totals: np.ndarray
    labels: np.ndarray  # by class: its number among those present in the node
    units: np.ndarray  # by label
    sums: np.ndarray  # three rows: the node's totals, a column's present rows', the left side's
    levels: LevelSpace


def make_space(sample: Sample, job: Job, rows: Rows, n_members: int) -> Space:
    n_columns, n_sums = len(sample.n_levels), max(2, sample.n_classes)
    stride = (n_members + 63) // 64 * 64 + 32  # an odd number of lines, to spread over the cache
    columns = np.zeros(n_columns, COLUMN)
    columns["factor"], columns["wants_surrogates"] = job.column_factor, job.wants_surrogates
    columns["is_category"], columns["incomplete"] = sample.n_levels > 0, sample.incomplete
    columns["direction"], columns["tied"] = job.directions, True
    if job.recipe.level_charge:
        columns["is_charged"] = sample.n_levels - 1 > job.recipe.free_degrees
    if job.recipe.side_charge:
        columns["is_charged"] |= sample.incomplete
    n_drawn, has_few_classes = job.recipe.max_features, sample.n_classes <= _FEW_CLASSES
    has_surrogates = job.recipe.max_surrogates > 0 and bool(job.wants_surrogates.any())
    draws_few = 0 < 2 * n_drawn <= n_columns and not has_surrogates
    rows_per_value = ROWS_PER_DRAWN_VALUE if draws_few else ROWS_PER_VALUE
    rows_per_value = rows_per_value if has_few_classes else n_members + 1
    n_ranks = max(min(n_members, int(sample.n_levels.max())), n_members // rows_per_value) + 1
    lanes, n_cells = (
        _LANES if has_few_classes else 1,
        -(-n_ranks // FLAG_LANES) * FLAG_LANES,
    )
    local = rows._replace(
        row=np.empty(2 * n_members, np.int32),
        target=np.empty(2 * n_members),
        weight=np.empty(2 * n_members * rows.weighted),
        side=np.empty(2 * n_members, np.int8),
    )
    keeps_lists = not 0 < n_drawn * SORTING_COST < n_columns or has_surrogates
    return Space(
        recipe=job.recipe,
        keeps_lists=keeps_lists,
        drawn=np.arange(n_columns),
        every=np.arange(n_columns),
        cells=make_sort_space(0 if keeps_lists else n_members),
        sorting=make_sort_space(0 if keeps_lists else n_members),
        order=np.empty((2, n_columns, 2 * stride - 32), np.uint16),
        aside=np.empty(4 * LIST_STEP, np.uint16),
        gaps_first=np.empty(n_members, np.uint16),
        ranks=np.empty((n_columns, stride), np.uint16),
        listed=np.zeros(1 + n_columns, np.int64),
        rows_per_value=rows_per_value,
        values=np.empty((n_columns, n_ranks)),
        present=np.empty((n_columns, n_ranks), np.int32),
        terms=aligned_zeros((4 * n_members,), np.int64),
        tallies=aligned_zeros((lanes, n_cells * (2 + n_sums) + _LANE_GAP), np.int64),
        seen=np.zeros((lanes, n_cells), np.uint8),
        words=np.zeros(2 * n_cells // FLAG_LANES + 2, np.int64),
        tallied=np.empty((2, n_columns), np.int64),
        node_end=np.zeros(1, np.int64),
        columns=columns,
        estimates=np.empty(n_columns),
        ranked=np.empty(n_columns + 1, np.int64),
        local=local,
        pending=np.empty((n_members + 1, 3), np.int64),
        facts=np.zeros(1, FACTS),
        reciprocals=1 / np.arange(1, n_members + 1),
        spread=np.empty(n_members),
        hopes=np.empty(n_members),
        members=np.empty(n_members, MEMBER),
        excess=np.empty(n_members),
        side=np.empty(1 << 16, np.int8),  # any number may be looked up
        side_of_rank=np.empty(n_ranks, np.int8),
        class_totals=np.empty(max(1, sample.n_classes), np.int64),
        labels=np.empty(n_sums, np.int64),
        units=np.empty(len(job.class_unit)),
        sums=np.empty((3, 2 + n_sums), np.int64),
        levels=make_level_space(n_ranks, n_sums),
    )
