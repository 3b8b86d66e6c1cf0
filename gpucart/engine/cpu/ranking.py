"""Rank a table's columns of few values once, so that no subtree need compare their values."""

from typing import Any, NamedTuple

import numpy as np

from gpucart.compiling import helper, kernel
from gpucart.engine.cpu.machine import pointer
from gpucart.engine.cpu.subtree_space import MISSING_RANK, Space
from gpucart.engine.threads import Threads

_MOST_VALUES = 8192
_VALUES_PER_ROW = 4  # beyond which a node is sorted all the same
_COLUMNS_PER_DRAWN = 256  # with more, looking up all their ranks is slower than sorting the drawn


class Ranked(NamedTuple):
    """The columns with so few values that counting them is quicker than sorting."""

    columns: np.ndarray
    counts: np.ndarray  # of their values. That is also the rank of the missing.
    ranks: np.ndarray  # uint16 (those columns, rows)
    values: np.ndarray  # by rank, one column after another


NONE_RANKED = Ranked(
    np.empty(0, np.int64), np.empty(0, np.int64), np.empty((0, 0), np.uint16), np.empty(0)
)


def rank_table(X: np.ndarray, threads: Threads) -> Ranked:
    """It takes about as long as to sort every row twice."""

    def rank(column: int) -> tuple[int, int, np.ndarray, np.ndarray] | None:
        for rows in (slice(2 * _MOST_VALUES), slice(None)):  # the first rows may settle it
            if len(values := np.unique(X[rows, column])) > _MOST_VALUES:
                return None
        values = values[values == values]
        return column, len(values), np.searchsorted(values, X[:, column]).astype(np.uint16), values

    if not (found := list(filter(None, threads.each(rank, range(X.shape[1]))))):
        return NONE_RANKED
    *by_column, values = zip(*found, strict=True)
    return Ranked._make([*map(np.array, by_column), np.concatenate(values, dtype=float)])


def look_up_ranks(ranked: Ranked, rows: np.ndarray, space: Space) -> None:
    """For a subtree's rows, in those columns where it pays. They are then `is_ranked`."""
    columns, n = space.columns, len(rows)
    columns["is_ranked"] = columns["is_tallied"] = False
    is_worth_it = space.keeps_lists or len(columns) < _COLUMNS_PER_DRAWN * space.recipe.max_features
    if len(ranked.columns) and is_worth_it:
        most = n // space.rows_per_value, n * _VALUES_PER_ROW * space.keeps_lists
        _look_up(ranked, rows, *most, columns, space.order[0], space.ranks, space.values)


@kernel
def _look_up(
    ranked: Ranked,
    rows: np.ndarray,
    most_tallied: int,
    most_counted: int,
    columns: np.ndarray,
    order: np.ndarray,
    ranks: np.ndarray,
    values: np.ndarray,
) -> None:
    """A column that is tallied keeps the table's ranks. Others are sorted by counting."""
    n, row, room = len(rows), pointer(rows, 0), np.empty(2 * (_MOST_VALUES + 1), np.int32)
    end = 0
    for which in range(len(ranked.columns)):
        column, missing = ranked.columns[which], ranked.counts[which]
        end += missing
        if missing > max(most_tallied, most_counted):
            continue
        given = pointer(ranked.ranks, which * ranked.ranks.shape[1])
        rank_of = pointer(ranks, column * ranks.shape[1])
        for member in range(n):
            rank_of[member] = given[row[member]]
        if missing <= most_tallied:
            columns[column]["is_tallied"], columns[column]["n_ranks"] = True, missing
            for rank in range(missing):
                values[column, rank] = ranked.values[end - missing + rank]
        else:
            _count_out(n, missing, rank_of, pointer(order, column * order.shape[1]), room)
        columns[column]["is_ranked"] = True


@helper
def _count_out(n: int, missing: int, rank_of: Any, members: Any, room: np.ndarray) -> None:
    places, dense = pointer(room, 0), pointer(room, missing + 1)
    for value in range(missing + 1):
        places[value] = 0
    for member in range(n):
        places[rank_of[member]] += 1
    place = rank = 0
    for value in range(missing + 1):
        count = places[value]
        places[value], dense[value] = place, rank
        place, rank = place + count, rank + (count > 0)
    dense[missing] = MISSING_RANK
    for member in range(n):
        value = rank_of[member]
        place = places[value]
        members[place], places[value], rank_of[member] = member, place + 1, dense[value]
