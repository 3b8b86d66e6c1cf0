"""Sort a small node's columns for `subtrees`: all of them once, or those that a node draws."""

from typing import Any

import numpy as np

from gpucart.compiling import helper, kernel
from gpucart.engine.cpu.common import Matrix, address_of, matrix_of, sort_key, value_at
from gpucart.engine.cpu.machine import pointer, prefetch
from gpucart.engine.cpu.ranking import Ranked, look_up_ranks
from gpucart.engine.cpu.sorting import sort_cells
from gpucart.engine.cpu.subtree_space import MISSING_RANK, Space

_MISSING_KEY = 0x7FFFFFFFFFFF0000
_COLUMNS_AT_ONCE = 32
_ROWS_AT_ONCE = 32  # are read while the next are prefetched


def presort(X: np.ndarray, ranked: Ranked, rows: np.ndarray, space: Space) -> None:
    """Give the members their ranks in each column, and list them by value unless it is tallied.

    NumPy's vectorised sort takes plain integers, so the member rides in the low 16 bits of its
    key. The rare column that needs those bits of the key is sorted again in full.
    """
    matrix, n, order, ranks = matrix_of(X), len(rows), space.order[0], space.ranks
    look_up_ranks(ranked, rows, space)
    if not space.keeps_lists:
        return
    to_sort = np.flatnonzero(~space.columns["is_ranked"])
    for first in range(0, len(to_sort), _COLUMNS_AT_ONCE):
        columns = to_sort[first : first + _COLUMNS_AT_ONCE]
        packed = np.empty((len(columns), n), np.int64)
        dropped = np.zeros(len(columns), np.int64)
        _pack(matrix, rows, columns, packed, dropped)
        packed.sort(axis=1)
        in_order = np.empty(len(packed), bool)
        _unpack(matrix, rows, columns, packed, dropped, order, ranks, in_order)
        for column in columns[~in_order]:
            values = X[rows, column]
            dense = np.unique(values, return_inverse=True)[1]
            ranks[column, :n] = np.where(np.isnan(values), MISSING_RANK, dense)
            order[column, :n] = np.argsort(ranks[column, :n], kind="stable")


@kernel
def _pack(
    X: Matrix, rows: np.ndarray, columns: np.ndarray, packed: np.ndarray, dropped: np.ndarray
) -> None:
    """`dropped` gathers the bits of each column's values that make way for the members."""
    n_columns, n = packed.shape
    for first in range(0, n, _ROWS_AT_ONCE):
        end = min(first + _ROWS_AT_ONCE, n)
        ahead = min(end + _ROWS_AT_ONCE, n)
        for offset in range(n_columns):
            column, out, bits = columns[offset], pointer(packed, offset * n), 0
            is_new_line = abs(X.column_stride) > 8 or offset % 8 == 0 or offset == n_columns - 1
            for member in range(end, ahead if is_new_line else 0):
                prefetch(address_of(X, pointer(rows, member)[0], column))
            for member in range(first, end):
                value = value_at(X, pointer(rows, member)[0], column)
                key = _MISSING_KEY if np.isnan(value) else sort_key(value)
                out[member], bits = key & ~0xFFFF | member, bits | key ^ (key >> 63)
            dropped[offset] |= bits & 0xFFFF


@kernel
def _unpack(
    X: Matrix,
    rows: np.ndarray,
    columns: np.ndarray,
    packed: np.ndarray,
    dropped: np.ndarray,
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
            if dropped[offset] and not differs and not missing:  # a float32 or a code drops none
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
