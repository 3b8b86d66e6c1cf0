// Reductions over the tiles of large nodes. A block owns a tile.
#include "block.cuh"
#include "common.cuh"
#include "extremes.cuh"

//   out  (tiles, 4)
extern "C" __global__ void __launch_bounds__(1024, 1)
    tile_extremes(Rows rows, const Tile* tiles, double* out) {
    Tile tile = tiles[blockIdx.x];
    Extremes found;
    for (i64 i = tile.begin + threadIdx.x; i < tile.end; i += blockDim.x)
        found.add(rows.target[i], weight_at(rows, i));
    found.merge_block();
    if (threadIdx.x == 0) ((Extremes*)out)[blockIdx.x] = found;
}

//   out  (tiles)
extern "C" __global__ void __launch_bounds__(1024, 1)
    tile_largest(Rows rows, const Tile* tiles, const Facts* facts, int power, double* out) {
    Tile tile = tiles[blockIdx.x];
    double centre = facts[tile.node].centre, largest = 0;
    for (i64 i = tile.begin + threadIdx.x; i < tile.end; i += blockDim.x)
        largest = fmax(largest, fabs(term_at(rows, i, centre, power)));
    largest = block_reduce(largest, Most());
    if (threadIdx.x == 0) out[blockIdx.x] = largest;
}

constexpr int CLASSES_AT_ONCE = 1024;

__device__ void sum_classes(const Rows& rows, const Tile& tile, double weight_scale, i64* out) {
    __shared__ unsigned low[CLASSES_AT_ONCE], high[CLASSES_AT_ONCE];
    for (int first = 0; first < rows.n_classes; first += CLASSES_AT_ONCE) {
        int count = min(CLASSES_AT_ONCE, (int)rows.n_classes - first);
        for (int k = threadIdx.x; k < count; k += blockDim.x) low[k] = high[k] = 0;
        __syncthreads();
        for (i64 i = tile.begin + threadIdx.x; i < tile.end; i += blockDim.x) {
            int k = (int)rows.target[i] - first;
            if (0 <= k && k < count)
                add_wide(low + k, high + k, fixed_weight_at(rows, i, weight_scale));
        }
        __syncthreads();
        for (int k = threadIdx.x; k < count; k += blockDim.x)
            out[first + k] = join_wide(low[k], high[k]);
    }
}

//   out  (tiles, 1 + statistics)
extern "C" __global__ void __launch_bounds__(1024, 1)
    tile_sums(Rows rows, const Tile* tiles, const Facts* facts, int power, i64* out) {
    Tile tile = tiles[blockIdx.x];
    Facts node = facts[tile.node];
    i64* own = out + (i64)blockIdx.x * (1 + count_statistics(rows));
    i64 weight = 0, total = 0;
    for (i64 i = tile.begin + threadIdx.x; i < tile.end; i += blockDim.x) {
        weight += fixed_weight_at(rows, i, node.weight_scale);
        if (!rows.n_classes)
            total += fixed_amount(term_at(rows, i, node.centre, power), node.amount_scale);
    }
    weight = block_reduce(weight, Sum());
    if (threadIdx.x == 0) own[0] = weight;
    if (rows.n_classes) {
        sum_classes(rows, tile, node.weight_scale, own + 1);
    } else {
        total = block_reduce(total, Sum());
        if (threadIdx.x == 0) own[1] = total;
    }
}

//   out  (tiles)
extern "C" __global__ void __launch_bounds__(1024, 1)
    tile_scatter(Rows rows, const Tile* tiles, const Facts* facts, i64* out) {
    Tile tile = tiles[blockIdx.x];
    Facts node = facts[tile.node];
    i64 total = 0;
    for (i64 i = tile.begin + threadIdx.x; i < tile.end; i += blockDim.x) {
        Statistic row = statistic(rows, i, node);
        total += scatter_term(row[2 + node.leading], row.weight, node.mean_slope, node.scatter_scale);
    }
    total = block_reduce(total, Sum());
    if (threadIdx.x == 0) out[blockIdx.x] = total;
}
