// Collect the rows of the bins that survived the filter.
#include "common.cuh"

// A block owns a tile, and a thread one row at a time.
//   live     in      (nodes, n_columns)
//   by_slot  in      (slots)
//   cursors  in/out  (survivors): the next free cell
//   values, members, owners  out  (cells): the value, the position in the node, and the survivor
extern "C" __global__ void gather_cells(Matrix X, Rows rows, Bins bins, const Tile* tiles,
                                        const Facts* facts, int first_column, int n_columns,
                                        const bool* live, const int* by_slot, i64* cursors,
                                        double* values, int* members, int* owners) {
    Tile tile = tiles[blockIdx.x];
    i64 origin = facts[tile.node].begin, first_task = tile.node * n_columns;
    for (i64 i = tile.begin + threadIdx.x; i < tile.end; i += blockDim.x) {
        if (rows.by_side && rows.side[i] == UNDECIDED) continue;
        i64 row = rows.row[i];
        const unsigned char* codes = bins.codes + row * bins.n_columns + first_column;
        for (int column = 0; column < n_columns; ++column) {
            if (!live[first_task + column]) continue;
            int survivor = by_slot[(first_task + column) * N_BINS + codes[column]];
            if (survivor < 0) continue;
            u64 cell = atomicAdd((u64*)cursors + survivor, 1ULL);
            values[cell] = value_at(X, row, first_column + column) + 0.0;
            members[cell] = (int)(i - origin);
            owners[cell] = survivor;
        }
    }
}
