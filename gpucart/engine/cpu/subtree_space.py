"""One thread's memory for one subtree at a time.

The subtree's rows are its members, numbered from 0 in 15 bits. A node is a range in every
column's list of members and in a copy of the rows. A split moves them to the other half.
"""

from typing import NamedTuple

import numpy as np

from gpucart.engine.base import Job, Recipe
from gpucart.engine.cpu.common import Rows
from gpucart.engine.cpu.sorting import SortSpace, make_sort_space
from gpucart.engine.cpu.subsets import LevelSpace, make_level_space
from gpucart.engine.staged.stages import FACTS
from gpucart.table.sample import Sample

MISSING_RANK = 0xFFFF
LIST_STEP = 8
SORTING_COST = 10  # sorting a column in every node, over keeping its list in order; measured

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
        ("tied", np.bool_),  # False if all members have values, and all of those differ
        # The rest is its best split in the current node.
        ("kind", np.int8),
        ("gap_side", np.int8),  # UNDECIDED unless it is learnt
        ("place", np.int32),  # values left of the cut, or the number of levels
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
    chosen: np.ndarray  # (column, level): a member with that level, and its side in bit 15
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
    most_levels = min(n_members, int(sample.n_levels.max())) + 1
    local = rows._replace(
        row=np.empty(2 * n_members, np.int32),
        target=np.empty(2 * n_members),
        weight=np.empty(2 * n_members * rows.weighted),
        side=np.empty(2 * n_members, np.int8),
    )
    n_drawn = job.recipe.max_features
    keeps_lists = not 0 < n_drawn * SORTING_COST < n_columns or (
        job.recipe.max_surrogates > 0 and bool(job.wants_surrogates.any())
    )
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
        chosen=np.empty((n_columns, most_levels), np.uint16),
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
        class_totals=np.empty(max(1, sample.n_classes), np.int64),
        labels=np.empty(n_sums, np.int64),
        units=np.empty(len(job.class_unit)),
        sums=np.empty((3, 2 + n_sums), np.int64),
        levels=make_level_space(most_levels, n_sums),
    )
