// Collect the rows of the bins that survived the filter.
#include "common.cuh"

// An unsigned integer that orders as a float32 does; 0 for a float64.
__device__ unsigned narrow_key(const Matrix& X, i64 row, i64 column) {
    if (X.is_double) return 0;
    unsigned bits = *(const unsigned*)(X.data + row * X.row_stride + column * X.column_stride);
    return bits >> 31 ? ~bits : bits | 0x80000000u;
}

// A block owns a tile, and a thread one row at a time.
//   live     in      (nodes, n_columns)
//   by_slot  in      (slots)
//   cursors  in/out  (survivors): the next free cell
//   values, members  out  (cells): the value, and the position in the node
//   keys     out     (cells): the survivor in the high word, and a float32's order in the low one
extern "C" __global__ void gather_cells(Matrix X, Rows rows, Bins bins, const Tile* tiles,
                                        const Facts* facts, int first_column, int n_columns,
                                        const bool* live, const int* by_slot, i64* cursors,
                                        double* values, int* members, i64* keys) {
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
            keys[cell] = (i64)survivor << 32 | narrow_key(X, row, first_column + column);
        }
    }
}
