// From histograms: gains at the ends of bins, and bounds on the gains inside them.
// engine/cpu/bounds.py explains the corners.
#include "gains.cuh"

// The highest gain among corners, for one statistic of a column's present rows.
struct Corners {
    int criterion;
    double weight, total, highest;

    __device__ void add(double left, double left_sum) {
        double right = weight - left, right_sum = total - left_sum;
        if (!(left > 0 && right > 0)) return;
        if (criterion != SQUARED_ERROR) left_sum = fmax(left_sum, 0.0), right_sum = fmax(right_sum, 0.0);
        double term = gain_term(criterion, left_sum, right_sum, left, right);
        highest = fmax(highest, split_gain(criterion, term, left, right));
    }
};

__device__ double regression_bound(int criterion, const Rows& rows, const Facts& node,
                                   const i64* cells, const i64* after, const i64* totals) {
    int fields = count_fields(rows), weight_field = rows.weight ? 2 : 0;
    double mean = node.mean_slope;
    double down = (double)cells[1] - mean * (double)cells[weight_field];
    double up = (double)cells[fields + 1] - mean * (double)cells[fields + weight_field];
    double climb = node.rise > 0 ? up / node.rise : 0.0;
    double descent = node.fall < 0 ? down / node.fall : 0.0;
    double start = (double)(after[1] - bin_field(rows, cells, 1)), end = (double)after[1];
    double first = (double)(after[2] - bin_field(rows, cells, 2)), last = (double)after[2];
    double rising = up + mean * climb, falling = down + mean * descent;
    Corners corners = {criterion, (double)totals[1], (double)totals[2], 0};
    corners.add(start, first);
    corners.add(start + climb, first + rising);
    corners.add(end - descent, last - falling);
    corners.add(start + descent, first + falling);
    corners.add(end - climb, last - rising);
    corners.add(end, last);
    return corners.highest + node.padding;
}

__device__ double class_bound(const Judge& judge, const Rows& rows, const Facts& node,
                              const i64* cells, const i64* after, const i64* totals) {
    i64 start = after[1] - bin_field(rows, cells, 1), end = after[1];
    if (judge.criterion == AGREEMENT) {
        i64 went_left = bin_field(rows, cells, 2), went_right = bin_field(rows, cells, 3);
        return fmax(agreements(after[2], start + went_left, totals[2], totals[1]).straight,
                    agreements(after[2] - went_left, start + went_right, totals[2], totals[1]).turned);
    }
    bool twoing = judge.criterion == TWOING;
    double bound = 0;
    for (int field = 2; field < 2 + judge.n_sums; ++field) {
        if (totals[field] == 0) continue;
        i64 own = bin_field(rows, cells, field);
        double first = (double)(after[field] - own), last = (double)after[field];
        Corners corners = {twoing ? (int)GINI : judge.criterion, (double)totals[1], (double)totals[field], 0};
        corners.add((double)start, first);
        corners.add((double)(start + own), last);
        corners.add((double)(end - own), first);
        corners.add((double)end, last);
        bound += twoing ? sqrt(corners.highest + node.padding) : corners.highest;
    }
    return (twoing ? bound * bound / 4 : bound) + node.padding;
}

// A block of N_BINS threads owns one column of one node, and a thread one bin.
//   histograms  in      (slots, bands, fields)
//   n_levels    in      (all_columns)
//   single      in      (all_columns, N_BINS)
//   floors      in/out  (nodes, all_columns)
//   through     out     (slots, 2 + statistics)
//   highest     out     (slots)
//   inside      out     (slots)
extern "C" __global__ void __launch_bounds__(256, 2)
    bound_bins(Rows rows, Recipe recipe, const double* units, const Facts* facts,
               const i64* histograms, int first_column, int n_columns, int all_columns,
               const i64* n_levels, const bool* single, double* floors, i64* through,
               double* highest, int* inside) {
    i64 index = blockIdx.x / n_columns, column = first_column + blockIdx.x % n_columns;
    i64 slot = (i64)blockIdx.x * N_BINS + threadIdx.x;
    highest[slot] = -1, inside[slot] = 0;
    if (n_levels[column]) return;

    Facts node = facts[index];
    Judge judge = make_judge(recipe, node.weight_scale, count_statistics(rows), units);
    i64 width = 2 + judge.n_sums, *sums = through + slot * width;
    const i64* cells = histograms + slot * count_bands(rows) * count_fields(rows);
    const i64* totals = sums + (MISSING_BIN - threadIdx.x) * width;
    bool has_values = threadIdx.x != MISSING_BIN;
    for (int field = 0; field < width; ++field)
        sums[field] = block_scan(has_values ? bin_field(rows, cells, field) : 0LL).through;
    __syncthreads();

    i64 count = has_values ? bin_field(rows, cells, 0) : 0;
    double edge = highest[slot] = count ? judge_division(judge, sums, totals).gain : -1.0;
    bool allowed = sums[0] > judge.min_leaf && sums[0] - count < totals[0] - judge.min_leaf;
    if (count > 1 && allowed && !single[column * N_BINS + threadIdx.x]) {
        double bound = rows.n_classes ? class_bound(judge, rows, node, cells, sums, totals)
                                      : regression_bound(judge.criterion, rows, node, cells, sums, totals);
        highest[slot] = bound < infinity() ? fmax(edge, bound) : infinity();
        inside[slot] = (int)count;
    }
    edge = warp_reduce(edge, Most());
    if (threadIdx.x % 32 == 0) atomic_raise(floors + index * all_columns + column, edge);
}
