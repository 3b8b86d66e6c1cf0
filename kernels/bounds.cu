// From histograms: gains at the ends of bins, and bounds on the gains inside them.
#include "bounds.cuh"

// A block of N_BINS threads owns one column of one node, and a thread one bin.
//   histograms  in      (slots, bands, fields)
//   searched    in      (nodes, n_columns), or null for all
//   n_levels    in      (all_columns)
//   single      in      (all_columns, N_BINS)
//   floors      in/out  (nodes, all_columns)
//   before      out     (blocks, 2 + statistics)
//   through     out     (slots, 2 + statistics)
//   highest     out     (slots)
//   inside      out     (slots)
extern "C" __global__ void __launch_bounds__(256, 2)
    bound_bins(Rows rows, Recipe recipe, const double* units, const Facts* facts,
               const signed char* directions, const i64* histograms, int first_column, int n_columns,
               int all_columns, const bool* searched, const i64* n_levels, const bool* single,
               int placement, double* floors, i64* before, i64* through, double* highest, int* inside) {
    i64 index = blockIdx.x / n_columns, column = first_column + blockIdx.x % n_columns;
    i64 slot = (i64)blockIdx.x * N_BINS + threadIdx.x;
    i64 bin_size = count_bands(rows) * count_fields(rows);
    const i64 *cells = histograms + slot * bin_size, *gaps = cells + (MISSING_BIN - threadIdx.x) * bin_size;
    Placements tried = placements_to_try(recipe.criterion, recipe.gap_rule, recipe.gap_rule && bin_field(rows, gaps, 0));
    if (n_levels[column] || (searched && !searched[blockIdx.x]) || placement < tried.first || placement >= tried.end) {
        highest[slot] = -1, inside[slot] = 0;
        return;
    }

    Facts node = facts[index];
    Judge judge = make_judge(recipe, node.weight_scale, count_statistics(rows), units);
    i64 width = 2 + judge.n_sums, *sums = through + slot * width;
    const i64* totals = sums + (MISSING_BIN - threadIdx.x) * width;
    bool has_values = threadIdx.x != MISSING_BIN;
    for (int field = 0; field < width; ++field) {
        i64 start = placement == GAPS_LEFT ? bin_field(rows, gaps, field) : 0;
        if (threadIdx.x == 0) before[blockIdx.x * width + field] = start;
        sums[field] = start + block_scan(has_values || placement == GAPS_RIGHT ? bin_field(rows, cells, field) : 0LL).through;
    }
    __syncthreads();

    direct(judge, directions, column, totals);
    BinBound found = {-1, -1, 0};
    if (has_values)
        found = bound_bin(judge, rows, node, cells, sums, totals, single[column * N_BINS + threadIdx.x]);
    highest[slot] = found.highest, inside[slot] = found.inside;
    double edge = warp_reduce(found.edge, Most());
    if (threadIdx.x % LANES == 0) atomic_raise(floors + index * all_columns + column, edge);
}
