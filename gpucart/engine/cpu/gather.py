"""Collect the rows of the bins that survived the filter."""

import numpy as np

from gpucart.compiling import kernel
from gpucart.engine.cpu.common import Matrix, Rows, address_of, sort_key, value_at
from gpucart.engine.cpu.machine import atomic_add, pointer, prefetch
from gpucart.engine.cpu.threads import claim
from gpucart.engine.grown import UNDECIDED
from gpucart.engine.staged.stages import N_BINS

_BLOCK_ROWS = 4096  # their bins stay in cache while each column takes its turn


@kernel
def gather_cells(
    queue: np.ndarray,
    X: Matrix,
    rows: Rows,
    bins: np.ndarray,
    tiles: np.ndarray,
    facts: np.ndarray,
    first_column: int,
    live: np.ndarray,
    by_slot: np.ndarray,
    cursors: np.ndarray,
    keys: np.ndarray,
    members: np.ndarray,
) -> None:
    """Write each cell's sort key, and its position within the node, at its survivor's cursor."""
    hits, hit_bins = np.empty(_BLOCK_ROWS, np.uint32), np.empty(_BLOCK_ROWS, np.uint8)
    places = np.empty(N_BINS, np.int64)
    row, side, n_columns = pointer(rows.row, 0), pointer(rows.side, 0), live.shape[1]
    for t in claim(queue, len(tiles)):
        index, end = tiles[t]["node"], tiles[t]["end"]
        origin = facts[index]["begin"]
        for begin in range(tiles[t]["begin"], end, _BLOCK_ROWS):
            for column in range(n_columns):
                if not live[index, column]:
                    continue
                survivor = pointer(by_slot, (index * n_columns + column) * N_BINS)
                codes = pointer(bins, first_column + column)
                n_hits = 0
                for i in range(begin, min(begin + _BLOCK_ROWS, end)):
                    code = codes[row[i] * bins.shape[1]]
                    pointer(hits, n_hits)[0], pointer(hit_bins, n_hits)[0] = i - origin, code
                    n_hits += (survivor[code] >= 0) & (not rows.by_side or side[i] != UNDECIDED)

                places[:] = 0
                for hit in range(n_hits):
                    places[hit_bins[hit]] += 1
                    prefetch(address_of(X, row[origin + hits[hit]], first_column + column))
                for code in range(N_BINS):
                    if places[code]:
                        places[code] = atomic_add(pointer(cursors, survivor[code]), places[code])
                for hit in range(n_hits):
                    place = places[hit_bins[hit]]
                    places[hit_bins[hit]] = place + 1
                    value = value_at(X, row[origin + hits[hit]], first_column + column)
                    pointer(keys, place)[0], pointer(members, place)[0] = sort_key(value), hits[hit]
