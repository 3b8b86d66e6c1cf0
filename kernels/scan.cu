// Try every cut in each surviving bin, and the one at its end.
#include "block.cuh"
#include "common.cuh"

__device__ double edge_gain(const i64* sums, const i64* totals, int n_sums, const Facts& node,
                            i64 min_leaf) {
    if (sums[0] < min_leaf || sums[0] > node.n - min_leaf) return -1;
    double numerator = 0;
    for (int k = 0; k < n_sums; ++k)
        numerator += imbalance(sums[2 + k], sums[1], totals[k], node.weight);
    return split_gain(numerator, sums[1], node.weight);
}

__device__ int next_bin(const i64* sums, int width, int bin) {
    for (int later = bin + 1; later < N_BINS; ++later)
        if (sums[(i64)(later - bin) * width] > sums[0]) return later;
    return bin;
}

// A block owns a survivor, and moves through its cells a thread apiece.
//   slots, starts, counts  in  (survivors)
//   values, members  in        (cells), sorted by value within each survivor
//   carried          scratch   (survivors, statistics): the sums before the current cells
//   floors           in/out    (nodes)
//   cuts             out       (survivors, 3): gain, value, next bin
extern "C" __global__ void scan_survivors(Rows rows, const Facts* facts, const i64* totals,
                                          int n_columns, i64 min_leaf, const i64* through,
                                          const i64* slots, const i64* starts, const int* counts,
                                          const double* values, const int* members, i64* carried,
                                          double* floors, double* cuts) {
    i64 survivor = blockIdx.x, slot = slots[survivor], index = slot / N_BINS / n_columns;
    int bin = slot % N_BINS, n_sums = count_statistics(rows), width = 2 + n_sums;
    i64 count = counts[survivor];
    Facts node = facts[index];
    const i64* sums = through + slot * width;
    totals += index * n_sums, carried += survivor * n_sums;
    values += starts[survivor], members += starts[survivor];
    for (int k = threadIdx.x; k < n_sums; k += blockDim.x) carried[k] = bin ? sums[2 + k - width] : 0;
    i64 n_before = bin ? sums[-width] : 0, weight_before = bin ? sums[1 - width] : 0;

    double best = -1;
    i64 best_cell = 0;
    for (i64 first = 0; first < count - 1; first += blockDim.x) {
        i64 cell = first + threadIdx.x;
        Statistic row = {0, 0, 0};
        if (cell < count) row = statistic(rows, node.begin + members[cell], node);
        Scan<i64> weights = block_scan(row.weight);  // its barriers also publish `carried`
        i64 left_weight = weight_before + weights.through, n_left = n_before + cell + 1;
        weight_before += weights.total;
        double numerator = 0;
        for (int k = 0; k < n_sums; ++k) {
            if (rows.n_classes && totals[k] == 0) continue;
            i64 before = carried[k];
            Scan<i64> amounts = block_scan(row.index == k ? row.amount : 0LL);
            if (threadIdx.x == 0) carried[k] = before + amounts.total;
            numerator += imbalance(before + amounts.through, left_weight, totals[k], node.weight);
        }
        if (cell + 1 < count && values[cell] < values[cell + 1] && min_leaf <= n_left &&
            n_left <= node.n - min_leaf) {
            double gain = split_gain(numerator, left_weight, node.weight);
            if (gain > best) best = gain, best_cell = cell;
        }
    }

    double gain = block_reduce(best, Most());
    best_cell = block_reduce(best == gain ? best_cell : count, Least());
    if (threadIdx.x == 0) {
        double edge = edge_gain(sums, totals, n_sums, node, min_leaf);
        double* cut = cuts + 3 * survivor;
        cut[0] = fmax(gain, edge);
        cut[1] = gain < 0 || edge > gain ? infinity() : values[best_cell];
        cut[2] = next_bin(sums, width, bin);
        atomic_raise(floors + index, cut[0]);
    }
}
