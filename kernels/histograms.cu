// Exact integer histograms of large nodes.
#include "block.cuh"
#include "common.cuh"

struct __align__(16) Vector {
    unsigned word[4];
};

// The codes of a row's 32 columns, rearranged so that column c's comes at turn c ^ flip. Registers
// cannot be indexed at run time, so the words are swapped into place.
struct RowCodes {
    unsigned word[8], flip;

    __device__ RowCodes(const unsigned char* codes, unsigned flip) : flip(flip) {
        Vector first = ((const Vector*)codes)[flip >> 4], second = ((const Vector*)codes)[~flip >> 4 & 1];
#pragma unroll
        for (int i = 0; i < 4; ++i) word[i] = first.word[i], word[4 + i] = second.word[i];
#pragma unroll
        for (int bit = 1; bit < 4; bit *= 2) {
#pragma unroll
            for (int i = 0; i < 8; ++i) {
                unsigned a = word[i], b = word[i | bit];
                if (!(i & bit)) word[i] = flip >> 2 & bit ? b : a, word[i | bit] = flip >> 2 & bit ? a : b;
            }
        }
    }

    // Turns are taken in order, and the words move up after every fourth.
    __device__ int take(int turn_of_four) {
        int code = word[0] >> 8 * ((turn_of_four ^ flip) & 3) & 255;
#pragma unroll
        for (int i = 0; i < 7 && turn_of_four == 3; ++i) word[i] = word[i + 1];
        return code;
    }
};

// At each turn, the lanes of a warp add to different columns. Columns vary fastest in `words`, so
// with 32 of them no two lanes meet in a bank, however few values a column has.
template <int FIELDS>
__device__ void add_rows(const Rows& rows, const Bins& bins, const Tile& tile, const Facts& node,
                         int origin, int group, unsigned wanted, unsigned* words) {
    int bin_words = count_bands(rows) * group, plane = N_BINS * bin_words, own = threadIdx.x % group;
    for (i64 i = tile.begin + threadIdx.x; i < tile.end; i += blockDim.x) {
        RowCodes codes(bins.codes + rows.row[i] * bins.stride + origin / 32 * 32, origin % 32 | own);
        Statistic row = statistic(rows, i, node);
        int band = band_of(rows, row, node);
        if (band == UNDECIDED) continue;
#pragma unroll 1
        for (int first = 0; first < group; first += 4) {
#pragma unroll
            for (int turn = 0; turn < 4; ++turn) {
                int column = (first + turn) ^ own;  // past a group of 1 or 2, it is never wanted
                unsigned* cell = words + codes.take(turn) * bin_words + (band * group + column);
                if (!(wanted >> column & 1)) continue;
                atomicAdd(cell, 1u);
                if (FIELDS > 1) add_wide(cell + plane, cell + 2 * plane, row.amount);
                if (FIELDS > 2) add_wide(cell + 3 * plane, cell + 4 * plane, row.weight);
            }
        }
    }
}

// A block owns a tile's rows in an aligned `group` of columns, a power of two up to 32, and a
// thread one row at a time. Shared memory holds a plane of 32-bit words (N_BINS, bands, group) for
// the counts, and two more for each further field.
//   searched  in      (nodes, n_columns), or null for all
//   out       zeroed  (nodes, n_columns, N_BINS, bands, fields)
extern "C" __global__ void __launch_bounds__(1024, 1)
    build_histograms(Rows rows, Bins bins, const Tile* tiles, const Facts* facts, int first_column,
                     const bool* searched, int n_columns, int group, i64* out) {
    DYNAMIC_SHARED(unsigned, words);
    Tile tile = tiles[blockIdx.x];
    int origin = (first_column / group + blockIdx.y) * group, lane = threadIdx.x % LANES;
    int column = origin + lane - first_column;  // in the batch
    bool in_batch = lane < group && 0 <= column && column < n_columns;
    unsigned wanted = __ballot_sync(ALL_LANES, in_batch && (!searched || searched[tile.node * n_columns + column]));
    if (!wanted) return;
    int fields = count_fields(rows), cells = N_BINS * count_bands(rows), plane = cells * group;
    for (int i = threadIdx.x; i < plane * (2 * fields - 1); i += blockDim.x) words[i] = 0;
    __syncthreads();

    Facts node = facts[tile.node];
    if (fields == 1) add_rows<1>(rows, bins, tile, node, origin, group, wanted, words);
    else if (fields == 2) add_rows<2>(rows, bins, tile, node, origin, group, wanted, words);
    else add_rows<3>(rows, bins, tile, node, origin, group, wanted, words);
    __syncthreads();

    // The output runs the other way. Four cells of each column at a time suit both memories.
    for (int i = threadIdx.x; i < plane; i += blockDim.x) {
        int own = i / 4 & (group - 1), cell = (i >> __ffs(2 * group)) * 4 + i % 4;
        const unsigned* count = words + cell * group + own;
        if (*count == 0) continue;
        i64* sums = out + ((tile.node * n_columns + origin + own - first_column) * cells + cell) * fields;
        atomic_add(sums, *count);
        for (int field = 1; field < fields; ++field)
            atomic_add(sums + field, join_wide(count[(2 * field - 1) * plane], count[2 * field * plane]));
    }
}

// For so many classes or levels that one column's histogram does not fit in shared memory. They
// also spread the atomics thinly. A block owns a tile's rows in one column.
extern "C" __global__ void __launch_bounds__(1024, 1)
    build_large_histograms(Matrix X, Rows rows, Bins bins, const Tile* tiles, const Facts* facts,
                           int first_column, const bool* searched, int n_bins, i64* out) {
    Tile tile = tiles[blockIdx.x];
    if (searched && !searched[tile.node * gridDim.y + blockIdx.y]) return;
    Facts node = facts[tile.node];
    i64 first_slot = (tile.node * gridDim.y + blockIdx.y) * n_bins, column = first_column + blockIdx.y;
    for (i64 i = tile.begin + threadIdx.x; i < tile.end; i += blockDim.x) {
        Statistic row = statistic(rows, i, node);
        int band = band_of(rows, row, node);
        double code = n_bins == N_BINS ? (double)bins.codes[rows.row[i] * bins.stride + column]
                                       : value_at(X, rows.row[i], column);
        if (band != UNDECIDED) add_to_bin(rows, out, first_slot + (is_missing(code) ? n_bins - 1 : (i64)code), band, row);
    }
}
