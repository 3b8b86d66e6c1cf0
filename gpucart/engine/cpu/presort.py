"""Sort a small node's columns for `subtrees`: all of them once, or those that a node draws."""

from typing import Any

import numpy as np

from gpucart.compiling import helper, kernel
from gpucart.engine.cpu.common import Matrix, address_of, matrix_of, sort_key, value_at
from gpucart.engine.cpu.machine import pointer, prefetch
from gpucart.engine.cpu.sorting import sort_cells
from gpucart.engine.cpu.subtree_space import MISSING_RANK, Space

_MISSING_KEY = 0x7FFFFFFFFFFF0000
_COLUMNS_AT_ONCE = 32
_AHEAD = 12  # rows between a prefetch and its use


def presort(X: np.ndarray, rows: np.ndarray, order: np.ndarray, ranks: np.ndarray) -> None:
    """Fill `order` with each column's members by value, and `ranks` with each member's rank.

    NumPy's vectorised sort takes plain integers, so the member rides in the low 16 bits of its
    key. The rare column that needs those bits of the key is sorted again in full.
    """
    matrix, n, n_columns = matrix_of(X), len(rows), X.shape[1]
    for first in range(0, n_columns, _COLUMNS_AT_ONCE):
        packed = np.empty((min(_COLUMNS_AT_ONCE, n_columns - first), n), np.int64)
        _pack(matrix, rows, first, packed)
        packed.sort(axis=1)
        in_order = np.empty(len(packed), bool)
        _unpack(matrix, rows, first, packed, order, ranks, in_order)
        for column in first + np.flatnonzero(~in_order):
            values = X[rows, column]
            dense = np.unique(values, return_inverse=True)[1]
            ranks[column, :n] = np.where(np.isnan(values), MISSING_RANK, dense)
            order[column, :n] = np.argsort(ranks[column, :n], kind="stable")


@kernel
def _pack(X: Matrix, rows: np.ndarray, first: int, packed: np.ndarray) -> None:
    n_columns, n = packed.shape
    for member in range(n):
        ahead = rows[min(member + _AHEAD, n - 1)]
        for column in range(0, n_columns, 8):
            prefetch(address_of(X, ahead, first + column))
        prefetch(address_of(X, ahead, first + n_columns - 1))
        row, out = rows[member], pointer(packed, member)
        for column in range(n_columns):
            value = value_at(X, row, first + column)
            out[column * n] = (
                _MISSING_KEY if np.isnan(value) else sort_key(value) & ~0xFFFF
            ) | member


@kernel
def _unpack(
    X: Matrix,
    rows: np.ndarray,
    first: int,
    packed: np.ndarray,
    order: np.ndarray,
    ranks: np.ndarray,
    in_order: np.ndarray,
) -> None:
    for offset in range(len(packed)):
        column = first + offset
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
def sort_drawn(X: Matrix, row: Any, space: Space, columns: np.ndarray) -> None:
    """List the current node's members by each of these columns. `row` has the members' rows."""
    members, n = pointer(space.local.row, space.facts[0]["begin"]), space.facts[0]["n"]
    keys, cells = pointer(space.cells.keys, 0), pointer(space.cells.members, 0)
    for column in columns:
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
