// The best subsets of categories in large nodes, from their histograms.
#include "subsets.cuh"

// A block owns one of the listed columns of one node.
//   histograms  in       (nodes, n_columns, n_bins, bands, fields)
//   scratch     scratch  (blocks, scratch_words)
//   floors      out      (nodes, all_columns)
//   gains       out      (nodes, n_listed)
//   sides       in/out   (nodes, n_listed, n_bins), all UNDECIDED at first
extern "C" __global__ void __launch_bounds__(256, 1)
    search_histograms(Rows rows, Recipe recipe, const double* units, const Facts* facts,
                      const i64* histograms, int n_columns, int n_bins, const i64* listed,
                      int n_listed, int first_column, int all_columns, i64* scratch,
                      i64 scratch_words, double* floors, double* gains, signed char* sides) {
    i64 index = blockIdx.x / n_listed, column = listed[blockIdx.x % n_listed];
    i64 width = 2 + count_statistics(rows), bin_size = count_bands(rows) * count_fields(rows);
    LevelSpace space;
    space.table = scratch + blockIdx.x * scratch_words;
    space.sums = space.table + n_bins * width;
    space.keys = space.sums + 2 * width;
    space.order = (int*)(space.keys + n_bins);
    int* codes = space.order + n_bins;
    space.sides = (signed char*)(codes + n_bins);

    const i64* first_bin = histograms + (index * n_columns + column) * n_bins * bin_size;
    bool has_gaps = bin_field(rows, first_bin + (n_bins - 1) * bin_size, 0) > 0;
    int n_levels = 0;
    for (int first = 0; first < n_bins; first += blockDim.x) {
        int code = first + threadIdx.x;
        const i64* cells = first_bin + code * bin_size;
        int present = code < n_bins && bin_field(rows, cells, 0) > 0;
        Scan<int> scan = block_scan(present);
        int level = n_levels + scan.through - 1;
        n_levels += scan.total;
        if (!present) continue;
        codes[level] = code;
        for (int field = 0; field < width; ++field)
            space.table[level * width + field] = bin_field(rows, cells, field);
    }

    Judge judge = make_judge(recipe, facts[index].weight_scale, width - 2, units);
    Placements tried = placements_to_try(judge.criterion, recipe.gap_rule, has_gaps);
    double best = -1;
    n_levels -= has_gaps;
    if (threadIdx.x == 0) gains[blockIdx.x] = -1;
#pragma unroll 1
    for (int placement = tried.first; placement < min(tried.end, (int)GAPS_LEFT); ++placement) {
        int n_used = n_levels + (placement != GAPS_LEFT_OUT);  // the missing follow the levels
        double gain = best_subset(judge, recipe, rows.n_classes, space, n_used), score = gain;
        if (judge.criterion != AGREEMENT) score = split_score(recipe, gain, facts[index].noise, n_levels, facts[index].n, placement);
        if (!(score > best)) continue;
        best = score;
        if (threadIdx.x == 0) gains[blockIdx.x] = gain, floors[index * all_columns + first_column + column] = score;
        for (int level = threadIdx.x; level < n_used; level += blockDim.x)
            sides[(i64)blockIdx.x * n_bins + codes[level]] = space.sides[level];
    }
}
