// Visiting the cells of the bins that survive the filter.
#pragma once

#include "block.cuh"
#include "common.cuh"

struct Listed {
    const bool* live;    // (nodes, n_columns): whether any bin of the column is listed
    const int* by_slot;  // (nodes, n_columns, N_BINS): the bin's survivor, or -1
    i64 first_column, n_columns;
};

// Calls visit(position, row, column, bin, survivor) for the tile's cells in listed bins. The block
// calls it together, and a thread takes one row at a time.
template <typename Visit>
__device__ void visit_listed(const Rows& rows, const Bins& bins, const Tile& tile, const Listed& listed,
                             Visit visit) {
    for (int first = 0; first < listed.n_columns; first += LANES) {
        i64 task = tile.node * listed.n_columns + first;
        int lane = threadIdx.x % LANES, origin = listed.first_column + first;
        unsigned live = __ballot_sync(ALL_LANES, first + lane < listed.n_columns && listed.live[task + lane]);
        for (i64 i = tile.begin + threadIdx.x; live && i < tile.end; i += blockDim.x) {
            if (rows.by_side && rows.side[i] == UNDECIDED) continue;
            i64 row = rows.row[i];
            for (unsigned rest = live; rest; rest &= rest - 1) {
                int own = __ffs(rest) - 1, bin = bins.codes[row * bins.stride + origin + own];
                int survivor = listed.by_slot[(task + own) * N_BINS + bin];
                if (survivor >= 0) visit(i, row, origin + own, bin, survivor);
            }
        }
    }
}
