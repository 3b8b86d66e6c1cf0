// Exact integer histograms of large nodes.
#include "block.cuh"
#include "common.cuh"

__device__ inline int band_of(const Rows& rows, const Statistic& row, const Facts& node) {
    return rows.n_classes ? row.index : (double)row.amount > node.mean_slope * (double)row.weight;
}

// A block owns a tile's rows in `group` columns, and a thread one row at a time. Shared memory
// holds a plane of 32-bit words for the counts, and two more for each further field.
//   searched  in      (nodes, n_columns), or null for all
//   out       zeroed  (nodes, n_columns, N_BINS, bands, fields)
extern "C" __global__ void build_histograms(Rows rows, Bins bins, const Tile* tiles,
                                            const Facts* facts, int first_column,
                                            const bool* searched, int n_columns, int group, i64* out) {
    DYNAMIC_SHARED(unsigned, words);
    Tile tile = tiles[blockIdx.x];
    Facts node = facts[tile.node];
    int bands = count_bands(rows), fields = count_fields(rows);
    int first = blockIdx.y * group, width = min(group, n_columns - first);
    u64 wanted = 0;  // a group has fewer than 64 columns
    for (int column = 0; column < width; ++column)
        wanted |= (u64)(!searched || searched[tile.node * n_columns + first + column]) << column;
    if (!wanted) return;
    int plane = width * N_BINS * bands;
    for (int i = threadIdx.x; i < plane * (2 * fields - 1); i += blockDim.x) words[i] = 0;
    __syncthreads();

    for (i64 i = tile.begin + threadIdx.x; i < tile.end; i += blockDim.x) {
        Statistic row = statistic(rows, i, node);
        int band = band_of(rows, row, node);
        if (band == UNDECIDED) continue;
        const unsigned char* codes = bins.codes + rows.row[i] * bins.n_columns + first_column + first;
        // Lanes start in different columns, or few distinct values would make them queue.
        int column = threadIdx.x % width;
        for (int turn = 0; turn < width; ++turn) {
            if (++column == width) column = 0;
            if (!(wanted >> column & 1)) continue;
            unsigned* cell = words + (column * N_BINS + codes[column]) * bands + band;
            atomicAdd(cell, 1u);
            if (fields > 1) add_wide(cell + plane, cell + 2 * plane, row.amount);
            if (fields > 2) add_wide(cell + 3 * plane, cell + 4 * plane, row.weight);
        }
    }
    __syncthreads();

    i64* cells = out + (tile.node * n_columns + first) * N_BINS * bands * fields;
    for (int i = threadIdx.x; i < plane; i += blockDim.x) {
        if (words[i] == 0) continue;
        atomic_add(cells + i * fields, words[i]);
        for (int field = 1; field < fields; ++field) {
            const unsigned* low = words + (2 * field - 1) * plane + i;
            atomic_add(cells + i * fields + field, join_wide(low[0], low[plane]));
        }
    }
}

// For so many classes or levels that one column's histogram does not fit in shared memory. They
// also spread the atomics thinly. A block owns a tile's rows in one column.
extern "C" __global__ void build_large_histograms(Matrix X, Rows rows, Bins bins, const Tile* tiles,
                                                  const Facts* facts, int first_column,
                                                  const bool* searched, int n_bins, i64* out) {
    Tile tile = tiles[blockIdx.x];
    if (searched && !searched[tile.node * gridDim.y + blockIdx.y]) return;
    Facts node = facts[tile.node];
    int bands = count_bands(rows), fields = count_fields(rows), column = first_column + blockIdx.y;
    i64 first_slot = (tile.node * gridDim.y + blockIdx.y) * n_bins;
    for (i64 i = tile.begin + threadIdx.x; i < tile.end; i += blockDim.x) {
        Statistic row = statistic(rows, i, node);
        int band = band_of(rows, row, node);
        double code = n_bins == N_BINS ? (double)bins.codes[rows.row[i] * bins.n_columns + column]
                                       : value_at(X, rows.row[i], column);
        if (band == UNDECIDED || is_missing(code)) continue;
        i64* cell = out + ((first_slot + (i64)code) * bands + band) * fields;
        atomic_add(cell, 1);
        if (fields > 1) atomic_add(cell + 1, row.amount);
        if (fields > 2) atomic_add(cell + 2, row.weight);
    }
}
