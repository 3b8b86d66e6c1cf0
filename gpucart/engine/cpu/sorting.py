"""Sorting many short runs of cells, where a call to NumPy for each would cost more than it does."""

from typing import NamedTuple

import numpy as np

from gpucart.compiling import allocating, helper
from gpucart.engine.cpu.machine import pointer

INSERTION_LIMIT = 24
MAX_BUCKETS = 4096


class SortSpace(NamedTuple):
    keys: np.ndarray
    members: np.ndarray
    buckets: np.ndarray
    pending: np.ndarray


@allocating
def make_sort_space(n: int) -> SortSpace:
    return SortSpace(
        np.empty(n, np.int64),
        np.empty(n, np.uint32),
        np.empty(MAX_BUCKETS, np.int64),
        np.empty((n // INSERTION_LIMIT + 1, 2), np.int64),
    )


@helper
def sort_cells(cell_keys: np.ndarray, cell_members: np.ndarray, space: SortSpace) -> None:
    """Deal the cells into buckets by key, again where a bucket is large, then tidy up.

    Values within a bin are nearly uniform, so one round usually does. Equal keys keep their order.
    """
    keys, members, n = pointer(cell_keys, 0), pointer(cell_members, 0), len(cell_keys)
    spare_keys, spare_members = pointer(space.keys, 0), pointer(space.members, 0)
    buckets = pointer(space.buckets, 0)
    space.pending[0, 0], space.pending[0, 1] = 0, n
    n_pending = 1 if n > INSERTION_LIMIT else 0
    while n_pending:
        n_pending -= 1
        begin, end = space.pending[n_pending, 0], space.pending[n_pending, 1]
        low = high = keys[begin]
        for i in range(begin, end):
            low, high = min(low, keys[i]), max(high, keys[i])
        if low == high:
            continue
        span, shift = np.uint64(high - low), np.uint64(0)
        while span >> shift >= np.uint64(min(2 * (end - begin), MAX_BUCKETS)):
            shift += np.uint64(1)
        n_buckets = np.int64(span >> shift) + 1

        for bucket in range(n_buckets):
            buckets[bucket] = 0
        for i in range(begin, end):
            buckets[np.uint64(keys[i] - low) >> shift] += 1
            spare_keys[i], spare_members[i] = keys[i], members[i]
        place = begin
        for bucket in range(n_buckets):
            count = buckets[bucket]
            buckets[bucket] = place
            if count > INSERTION_LIMIT:
                space.pending[n_pending, 0], space.pending[n_pending, 1] = place, place + count
                n_pending += 1
            place += count
        for i in range(begin, end):
            cursor = pointer(buckets, np.int64(np.uint64(spare_keys[i] - low) >> shift))
            place = cursor[0]
            cursor[0] = place + 1
            keys[place], members[place] = spare_keys[i], spare_members[i]

    for i in range(1, n):
        key, member, place = keys[i], members[i], i
        while place and keys[place - 1] > key:
            keys[place], members[place] = keys[place - 1], members[place - 1]
            place -= 1
        keys[place], members[place] = key, member
