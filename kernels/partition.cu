// Move the rows of large nodes to their children.
#include "block.cuh"
#include "common.cuh"

// A block owns a tile, and moves through it a thread a row. Left rows fill the children's range
// from its start, and right rows from its end. Which block comes first changes only their order.
//   placed  zeroed  (nodes, 2): rows placed on each side
//   out     out     (tiles, 3): rows on the left, their highest value, the lowest on the right
extern "C" __global__ void partition_rows(Matrix X, Rows rows, Bins bins, const Tile* tiles,
                                          const Facts* facts, const Split* splits, int* placed,
                                          double* out) {
    __shared__ int placed_before[2];
    Tile tile = tiles[blockIdx.x];
    Split split = splits[tile.node];
    i64 last = split.destination + facts[tile.node].n - 1;
    double lower = -infinity(), upper = infinity();
    int tile_left = 0;
    for (i64 first = tile.begin; first < tile.end; first += blockDim.x) {
        i64 i = first + threadIdx.x;
        int row = 0, left = 0;
        if (i < tile.end) {
            row = rows.row[i];
            int code = bins.codes[row * bins.n_columns + split.column];
            left = code < split.bin;
            if (split.bin <= code && code <= split.next_bin) {  // only these need their values
                double value = value_at(X, row, split.column);
                left = code == split.bin && value <= split.value;
                if (left) lower = fmax(lower, value);
                else upper = fmin(upper, value);
            }
        }
        Scan<int> lefts = block_scan(left);
        tile_left += lefts.total;
        if (threadIdx.x < 2) {
            int n = (int)min((i64)blockDim.x, tile.end - first);
            placed_before[threadIdx.x] = atomicAdd(placed + 2 * tile.node + threadIdx.x,
                                                   threadIdx.x ? n - lefts.total : lefts.total);
        }
        __syncthreads();
        if (i < tile.end) {
            i64 place = left ? split.destination + placed_before[0] + lefts.through - 1
                             : last - placed_before[1] - ((int)threadIdx.x - lefts.through);
            rows.row[place] = row;
            rows.target[place] = rows.target[i];
            if (rows.weight) rows.weight[place] = rows.weight[i];
        }
    }
    lower = block_reduce(lower, Most());
    upper = block_reduce(upper, Least());
    if (threadIdx.x == 0) {
        double* own = out + 3 * (i64)blockIdx.x;
        own[0] = tile_left, own[1] = lower, own[2] = upper;
    }
}
