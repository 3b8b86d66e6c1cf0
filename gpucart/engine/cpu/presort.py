"""Rank and sort a small node's columns for `subtrees`: all once, or those that a node draws."""

from typing import Any, NamedTuple

import numpy as np

from gpucart.compiling import helper, kernel
from gpucart.engine.cpu.common import Matrix, address_of, matrix_of, sort_key, value_at
from gpucart.engine.cpu.machine import pointer, prefetch
from gpucart.engine.cpu.sorting import sort_cells
from gpucart.engine.cpu.subtree_space import MISSING_RANK, Space
from gpucart.engine.threads import Threads

_MISSING_KEY = 0x7FFFFFFFFFFF0000
_COLUMNS_AT_ONCE = 32
_MOST_VALUES = 8192
_VALUES_PER_ROW = 4  # beyond which a node is sorted all the same
_COLUMNS_PER_DRAWN = 256  # with more, looking up all their ranks is slower than sorting the drawn
_AHEAD = 12  # rows between a prefetch and its use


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


def presort(X: np.ndarray, ranked: Ranked, rows: np.ndarray, space: Space) -> None:
    """Give the members their ranks in each column, and list them by value unless it is tallied.

    NumPy's vectorised sort takes plain integers, so the member rides in the low 16 bits of its
    key. The rare column that needs those bits of the key is sorted again in full.
    """
    matrix, n, order, ranks = matrix_of(X), len(rows), space.order[0], space.ranks
    space.columns["is_ranked"] = space.columns["is_tallied"] = False
    is_worth_it = space.keeps_lists or X.shape[1] < _COLUMNS_PER_DRAWN * space.recipe.max_features
    if len(ranked.columns) and is_worth_it:
        most = n // space.rows_per_value, n * _VALUES_PER_ROW * space.keeps_lists
        _look_up(ranked, rows, *most, space.columns, order, ranks, space.values)
    if not space.keeps_lists:
        return
    to_sort = np.flatnonzero(~space.columns["is_ranked"])
    for first in range(0, len(to_sort), _COLUMNS_AT_ONCE):
        columns = to_sort[first : first + _COLUMNS_AT_ONCE]
        packed = np.empty((len(columns), n), np.int64)
        _pack(matrix, rows, columns, packed)
        packed.sort(axis=1)
        in_order = np.empty(len(packed), bool)
        _unpack(matrix, rows, columns, packed, order, ranks, in_order)
        for column in columns[~in_order]:
            values = X[rows, column]
            dense = np.unique(values, return_inverse=True)[1]
            ranks[column, :n] = np.where(np.isnan(values), MISSING_RANK, dense)
            order[column, :n] = np.argsort(ranks[column, :n], kind="stable")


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


@kernel
def _pack(X: Matrix, rows: np.ndarray, columns: np.ndarray, packed: np.ndarray) -> None:
    n_columns, n = packed.shape
    for member in range(n):
        ahead = rows[min(member + _AHEAD, n - 1)]
        for column in range(0, n_columns, 8):
            prefetch(address_of(X, ahead, columns[column]))
        prefetch(address_of(X, ahead, columns[n_columns - 1]))
        row, out = rows[member], pointer(packed, member)
        for column in range(n_columns):
            value = value_at(X, row, pointer(columns, column)[0])
            out[column * n] = (
                _MISSING_KEY if np.isnan(value) else sort_key(value) & ~0xFFFF
            ) | member


@kernel
def _unpack(
    X: Matrix,
    rows: np.ndarray,
    columns: np.ndarray,
    packed: np.ndarray,
    order: np.ndarray,
    ranks: np.ndarray,
    in_order: np.ndarray,
) -> None:
    for offset in range(len(packed)):
        column = columns[offset]
        keys = pointer(packed, offset * packed.shape[1])
        members = pointer(order, column * order.shape[1])
        rank_of = pointer(ranks, column * ranks.shape[1])
        in_order[offset] = True
        rank, previous = 0, keys[0]
        for i in range(packed.shape[1]):
            key = keys[i]
            differs = key >> 16 != previous >> 16
            missing = key >= _MISSING_KEY
            if (
                X.is_double and not differs and not missing
            ):  # a float32 fits in the bits that were kept
                lower = value_at(X, rows[previous & 0xFFFF], column)
                upper = value_at(X, rows[key & 0xFFFF], column)
                differs = lower < upper
                if lower > upper:
                    in_order[offset] = False
                    break
            rank += differs
            members[i], rank_of[key & 0xFFFF] = key & 0xFFFF, MISSING_RANK if missing else rank
            previous = key


@helper
def choose_tallies(X: Matrix, row: Any, space: Space, n: int) -> None:
    """After `presort`, tally the categories and the columns of few values. List the others."""
    space.listed[0] = 0
    for column in range(len(space.columns)):
        found, order = space.columns[column], pointer(space.order, column * space.order.shape[2])
        found["constant_until"] = 0
        if found["is_tallied"] or not space.keeps_lists:
            found["is_tallied"] |= found["is_category"]
            continue
        ranks, last = pointer(space.ranks, column * space.ranks.shape[1]), n - 1
        found["tied"] = ranks[order[last]] != last
        while last and ranks[order[last]] == MISSING_RANK:
            last -= 1
        if found["is_category"] or ranks[order[last]] < n // space.rows_per_value:
            found["is_tallied"] = True
            _prepare_tally(X, row, space, column, n)
        else:
            space.listed[0] += 1
            space.listed[space.listed[0]] = column


@helper
def _prepare_tally(X: Matrix, row: Any, space: Space, column: int, n: int) -> None:
    """Note the value of each rank in the column's list, and give the missing the next rank."""
    order = pointer(space.order, column * space.order.shape[2])
    ranks, n_ranks = pointer(space.ranks, column * space.ranks.shape[1]), 0
    for i in range(n):
        if ranks[order[i]] == MISSING_RANK:
            ranks[order[i]] = n_ranks
        elif ranks[order[i]] == n_ranks:
            space.values[column, n_ranks] = value_at(X, row[order[i]], column)
            n_ranks += 1
    space.columns[column]["n_ranks"] = n_ranks


@helper
def sort_drawn(X: Matrix, row: Any, space: Space, columns: np.ndarray) -> None:
    """List the current node's members by each of these columns. `row` has the members' rows."""
    members, n = pointer(space.local.row, space.facts[0]["begin"]), space.facts[0]["n"]
    keys, cells = pointer(space.cells.keys, 0), pointer(space.cells.members, 0)
    for column in columns:
        if space.columns[column]["is_ranked"]:
            continue
        order = pointer(space.order, column * space.order.shape[2])
        rank_of, n_present = pointer(space.ranks, column * space.ranks.shape[1]), 0
        for i in range(n):
            value = value_at(X, row[members[i]], column)
            if np.isnan(value):
                order[n - 1 - (i - n_present)], rank_of[members[i]] = members[i], MISSING_RANK
            else:
                keys[n_present], cells[n_present] = sort_key(value), members[i]
                n_present += 1
        sort_cells(space.cells.keys[:n_present], space.cells.members[:n_present], space.sorting)
        rank = 0
        for i in range(n_present):
            rank += keys[i] != keys[max(i - 1, 0)]
            order[i], rank_of[cells[i]] = cells[i], rank
        if space.columns[column]["is_tallied"]:
            _prepare_tally(X, row, space, column, n)
