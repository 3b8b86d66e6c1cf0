// From histograms: gains at the ends of bins, and bounds on the gains inside them.
// engine/cpu/bounds.py explains the corners.
#include "block.cuh"
#include "common.cuh"

__device__ inline double corner(double left, double excess, double weight) {
    double right = weight - left;
    return left > 0 && right > 0 ? excess * excess * weight / (left * right) : 0.0;
}

__device__ double regression_bound(const i64* cells, int fields, i64 sum_before, double start,
                                   double end, const Facts& node) {
    int weight_field = fields == 3 ? 2 : 0;
    double mean = node.mean_slope, weight = (double)node.weight;
    double down = (double)cells[1] - mean * (double)cells[weight_field];
    double up = (double)cells[fields + 1] - mean * (double)cells[fields + weight_field];
    double first = (double)sum_before - mean * start;
    double climb = node.rise > 0 ? up / node.rise : 0.0;
    double descent = node.fall < 0 ? down / node.fall : 0.0;
    double bound = fmax(corner(start, first, weight), corner(end, first + up + down, weight));
    bound = fmax(bound, corner(start + climb, first + up, weight));
    bound = fmax(bound, corner(end - descent, first + up, weight));
    bound = fmax(bound, corner(start + descent, first + down, weight));
    return fmax(bound, corner(end - climb, first + down, weight));
}

__device__ double class_bound(double first, double own, double total, double start, double end,
                              double weight) {
    double share = total / weight;
    double bound = corner(start, first - share * start, weight);
    bound = fmax(bound, corner(start + own, first + own - share * (start + own), weight));
    bound = fmax(bound, corner(end - own, first - share * (end - own), weight));
    return fmax(bound, corner(end, first + own - share * end, weight));
}

// A block of N_BINS threads owns one column of one node, and a thread one bin.
//   histograms  in      (slots, bands, fields)
//   totals      in      (nodes, statistics)
//   single      in      (n_columns, N_BINS)
//   floors      in/out  (nodes)
//   through     out     (slots, 2 + statistics)
//   highest     out     (slots)
//   inside      out     (slots)
extern "C" __global__ void bound_bins(Rows rows, const i64* histograms, const Facts* facts,
                                      const i64* totals, const bool* single, int n_columns,
                                      i64 min_leaf, double* floors, i64* through, double* highest,
                                      int* inside) {
    int index = blockIdx.x / n_columns, column = blockIdx.x % n_columns;
    int bands = count_bands(rows), fields = count_fields(rows), n_sums = count_statistics(rows);
    i64 slot = (i64)blockIdx.x * N_BINS + threadIdx.x;
    const i64* cells = histograms + slot * bands * fields;
    i64* sums = through + slot * (2 + n_sums);
    Facts node = facts[index];

    i64 count = 0, weight = 0;
    for (int band = 0; band < bands; ++band) {
        count += cells[band * fields];
        weight += cells[band * fields + (rows.weight ? fields - 1 : 0)];
    }
    i64 n_left = block_scan(count).through;
    i64 left_weight = rows.weight ? block_scan(weight).through : n_left;
    sums[0] = n_left, sums[1] = left_weight;

    i64 most_left = node.n - min_leaf;
    bool has_edge = count > 0 && min_leaf <= n_left && n_left <= most_left;
    bool has_inside = count > 1 && !single[column * N_BINS + threadIdx.x] && n_left > min_leaf &&
                      n_left - count < most_left;
    double start = (double)(left_weight - weight), end = (double)left_weight;
    double numerator = 0, bound = node.padding;
    for (int k = 0; k < n_sums; ++k) {
        i64 total = totals[(i64)index * n_sums + k];
        if (rows.n_classes && total == 0) {
            sums[2 + k] = 0;
            continue;
        }
        i64 own = rows.n_classes ? cells[k * fields + fields - 1] : cells[1] + cells[fields + 1];
        i64 left = sums[2 + k] = block_scan(own).through;
        numerator += imbalance(left, left_weight, total, node.weight);
        if (!has_inside) continue;
        bound += rows.n_classes ? class_bound((double)(left - own), (double)own, (double)total,
                                              start, end, (double)node.weight)
                                : regression_bound(cells, fields, left - own, start, end, node);
    }

    double edge = has_edge ? split_gain(numerator, left_weight, node.weight) : -1.0;
    highest[slot] = has_inside ? fmax(edge, bound < infinity() ? bound : infinity()) : edge;
    inside[slot] = has_inside ? (int)count : 0;
    edge = warp_reduce(edge, Most());
    if (threadIdx.x % 32 == 0) atomic_raise(floors + index, edge);
}
