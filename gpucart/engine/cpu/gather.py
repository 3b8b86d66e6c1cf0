"""Collect the rows of the bins that survived the filter."""

from typing import Any, NamedTuple

import numpy as np

from gpucart.compiling import helper, kernel
from gpucart.engine.cpu.common import BinnedTable, Rows, Search, address_of, sort_key, value_at
from gpucart.engine.cpu.machine import (
    BYTE_LANES,
    atomic_add,
    bytes_in_range,
    lowest_bit,
    pointer,
    prefetch,
)
from gpucart.engine.cpu.threads import claim
from gpucart.engine.staged.stages import N_BINS, Survivors
from gpucart.tree.records import UNDECIDED

_HITS = 8192  # cells found before they are placed
_BLOCK_ROWS = 512  # tested before any of their cells is looked at
_BLOCK_CELLS = _BLOCK_ROWS * BYTE_LANES
_AHEAD = 48  # rows, or cells, between a prefetch and its use


class Cells(NamedTuple):
    keys: np.ndarray  # int64, as from `sort_key`
    members: np.ndarray  # uint32: positions within their nodes


@kernel
def gather_cells(
    queue: np.ndarray,
    table: BinnedTable,
    search: Search,
    found: Survivors,
    cursors: np.ndarray,
    out: Cells,
) -> None:
    """Write each cell at its survivor's cursor.

    A row's bins are tested many columns at once against ranges that cover the survivors.
    """
    ranges, places = np.empty((2, BYTE_LANES), np.uint8), np.zeros(BYTE_LANES * N_BINS, np.int64)
    hits = np.empty((_HITS + _BLOCK_CELLS, 3), np.int64)  # member, slot and key
    room = ranges, np.empty(_BLOCK_CELLS + 1, np.int64), hits
    tiles, n_columns = search.tiles, search.searched.shape[1]
    for t in claim(queue, len(tiles)):
        index, end = tiles[t]["node"], tiles[t]["end"]
        for first in range(0, n_columns, BYTE_LANES):
            survivors, wanted = pointer(found.by_slot, (index * n_columns + first) * N_BINS), 0
            for lane in range(min(BYTE_LANES, n_columns - first)):
                if found.live[index * n_columns + first + lane]:
                    ranges[0, lane], ranges[1, lane] = _cover(pointer(survivors, lane * N_BINS))
                    wanted |= 1 << lane
            begin, column = tiles[t]["begin"] if wanted else end, search.first_column + first
            while begin < end:
                begin, n_hits = _find(
                    table, search.rows, begin, end, column, survivors, wanted, *room
                )
                _place(hits[:n_hits], search.facts[index]["begin"], survivors, places, cursors, out)


@helper
def _find(
    table: BinnedTable,
    rows: Rows,
    begin: int,
    end: int,
    first_column: int,
    survivors: Any,
    wanted: int,
    ranges: np.ndarray,
    suspects: np.ndarray,
    hits: np.ndarray,
) -> tuple[int, int]:
    """Fill `hits` from the rows at `begin` on. Returns where it stopped, and how many it found."""
    X, bins = table.X, table.bins
    row, side, columns = pointer(rows.row, 0), pointer(rows.side, 0), pointer(bins, first_column)
    starts, reaches, n_hits = pointer(ranges, 0), pointer(ranges, BYTE_LANES), 0
    listed, width = pointer(suspects, 0), bins.shape[1]
    last_lane = min(width - first_column, BYTE_LANES) - 1
    while begin < end and n_hits < _HITS:
        # Branches would often be missed. So rows with codes in range are listed, with their lanes,
        # and one that has lanes left after its turn is listed again.
        block, turn, n_listed = min(_BLOCK_ROWS, end - begin), 0, 0
        for i in range(block):
            ahead = pointer(columns, row[min(begin + i + _AHEAD, end - 1)] * width)
            prefetch(ahead)
            prefetch(pointer(ahead, last_lane))
            codes = pointer(columns, row[begin + i] * width)
            lanes = wanted & bytes_in_range(codes, starts, reaches)
            listed[n_listed] = i << BYTE_LANES | lanes
            n_listed += lanes != 0
        while turn < n_listed:
            position, lane = begin + (listed[turn] >> BYTE_LANES), lowest_bit(listed[turn])
            hit = pointer(hits, 3 * n_hits)
            hit[0], hit[1] = position, lane * N_BINS + columns[row[position] * width + lane]
            n_hits += (survivors[hit[1]] >= 0) & (not rows.by_side or side[position] != UNDECIDED)
            listed[n_listed] = rest = listed[turn] & (listed[turn] - 1)
            turn, n_listed = turn + 1, n_listed + (np.uint32(rest) != 0)
        begin += block
    for h in range(n_hits):
        later, hit = pointer(hits, 3 * min(h + _AHEAD, n_hits - 1)), pointer(hits, 3 * h)
        prefetch(address_of(X, row[later[0]], first_column + (later[1] >> 8)))
        hit[2] = sort_key(value_at(X, row[hit[0]], first_column + (hit[1] >> 8)))
    return begin, n_hits


@helper
def _place(
    hits: np.ndarray,
    origin: int,
    survivors: Any,
    places: np.ndarray,
    cursors: np.ndarray,
    out: Cells,
) -> None:
    """Claims room once for each survivor. `places` holds first a count, then ~(the next cell)."""
    place = pointer(places, 0)
    for h in range(len(hits)):
        place[hits[h, 1]] += 1
    for h in range(len(hits)):
        slot = hits[h, 1]
        if place[slot] > 0:
            place[slot] = ~atomic_add(pointer(cursors, survivors[slot]), place[slot])
        pointer(out.keys, ~place[slot])[0] = hits[h, 2]
        pointer(out.members, ~place[slot])[0] = hits[h, 0] - origin
        place[slot] -= 1
    for h in range(len(hits)):
        place[hits[h, 1]] = 0


@helper
def _cover(survivors: Any) -> tuple[int, int]:
    """The shortest range of bins, wrapping round, that holds all survivors: start and reach."""
    previous = N_BINS - 1
    while survivors[previous] < 0:
        previous -= 1
    previous -= N_BINS
    start = widest_gap = 0
    for code in range(N_BINS):
        if survivors[code] >= 0:
            if code - previous > widest_gap:
                start, widest_gap = code, code - previous
            previous = code
    return start, N_BINS - widest_gap
