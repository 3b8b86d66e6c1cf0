// List the bins that survive the filter, and collect their rows.
#include "survivors.cuh"

// List the bins that reach the bar and have at least `least_inside` rows to sort, in any order.
// A block of N_BINS threads owns one column of one node, and a thread one bin.
//   highest, inside        in      (slots)
//   bar                    in      (nodes, n_columns)
//   totals                 zeroed  (2 + nodes): survivors, their cells, and each node's cells
//   slots, starts, counts  out     (capacity); the survivors beyond it are only counted
//   by_slot, live          out     as in `Listed`
extern "C" __global__ void list_survivors(const double* highest, const int* inside, const double* bar,
                                          int n_columns, int least_inside, i64 capacity, i64* totals,
                                          i64* slots, i64* starts, int* counts, int* by_slot, bool* live) {
    __shared__ i64 before[2];
    i64 slot = (i64)blockIdx.x * N_BINS + threadIdx.x;
    bool survives = highest[slot] >= bar[blockIdx.x] && inside[slot] >= least_inside;
    int count = survives ? inside[slot] : 0;
    Scan<i64> scan = block_scan((i64)survives << 32 | count);  // a column has under 2^31 cells
    i64 n_cells = (unsigned)scan.total;
    if (threadIdx.x == 0) live[blockIdx.x] = n_cells > 0;
    if (scan.total == 0) return;
    if (threadIdx.x < 2) before[threadIdx.x] = atomicAdd((u64*)totals + threadIdx.x, threadIdx.x ? n_cells : scan.total >> 32);
    if (threadIdx.x == 2) atomic_add(totals + 2 + blockIdx.x / n_columns, n_cells);
    __syncthreads();

    i64 survivor = before[0] + (scan.through >> 32) - 1;
    survives = survives && survivor < capacity;
    by_slot[slot] = survives && count ? survivor : -1;
    if (survives)
        slots[survivor] = slot, starts[survivor] = before[1] + (unsigned)scan.through - count, counts[survivor] = count;
}

// An unsigned integer that orders as a float32 does; 0 for a float64.
__device__ unsigned narrow_key(const Matrix& X, i64 row, i64 column) {
    if (X.is_double) return 0;
    unsigned bits = *(const unsigned*)(X.data + row * X.row_stride + column * X.column_stride);
    return bits >> 31 ? ~bits : bits | 0x80000000u;
}

// A block owns a tile.
//   starts           in      (survivors)
//   filled           zeroed  (survivors, spacing): spaced out, so that few counters share no cache line
//   values, members  out     (cells): the value, and the position in the node
//   keys             out     (cells): the survivor's start in the high word, and a float32's order in the low
extern "C" __global__ void __launch_bounds__(1024, 1)
    gather_cells(Matrix X, Rows rows, Bins bins, const Tile* tiles, const Facts* facts, Listed listed,
                 const i64* starts, int* filled, int spacing, double* values, int* members, i64* keys) {
    Tile tile = tiles[blockIdx.x];
    i64 origin = facts[tile.node].begin;
    visit_listed(rows, bins, tile, listed, [&](i64 position, i64 row, int column, int, i64 survivor) {
        i64 start = starts[survivor], cell = start + atomicAdd(filled + survivor * spacing, 1);
        values[cell] = value_at(X, row, column) + 0.0;
        members[cell] = (int)(position - origin);
        keys[cell] = start << 32 | narrow_key(X, row, column);
    });
}
