// A second, finer round of histograms and bounds, for the large bins that the first left alive.
// engine/cpu/refine.py says why. Here a bin is cut into as many parts as a warp has lanes.
#include "bounds.cuh"
#include "survivors.cuh"

constexpr int PARTS = LANES;

// Reading a node's rows again costs about as much as sorting a quarter as many cells.
__device__ inline bool is_worth_refining(const Facts& node, i64 n_cells) { return 4 * n_cells >= node.n; }

// A block owns a tile.
//   totals      in      as from `list_survivors`
//   scales      in      (all columns, N_BINS, 2): where a bin's parts start, and parts per unit
//   histograms  zeroed  (capacity, PARTS, bands, fields)
extern "C" __global__ void __launch_bounds__(1024, 1)
    fill_parts(Matrix X, Rows rows, Bins bins, const Tile* tiles, const Facts* facts, Listed listed,
               const i64* totals, const double* scales, i64* histograms) {
    Tile tile = tiles[blockIdx.x];
    Facts node = facts[tile.node];
    if (!is_worth_refining(node, totals[2 + tile.node])) return;
    visit_listed(rows, bins, tile, listed, [&](i64 position, i64 row, i64 column, int bin, i64 survivor) {
        // Any function that never falls as the value rises will do, rounding and all.
        const double* scale = scales + 2 * (column * N_BINS + bin);
        double part = (value_at(X, row, column) - scale[0]) * scale[1];
        int whole = part > 0 ? (int)fmin(part, PARTS - 1.0) : 0;
        Statistic added = statistic(rows, position, node);
        add_to_bin(rows, histograms, survivor * PARTS + whole, band_of(rows, added, node), added);
    });
}

// A block of PARTS threads takes one listed bin at a time, and a thread one part.
//   before, through  in       as from `bound_bins`
//   running          scratch  (blocks, PARTS, 2 + statistics)
//   floors, highest  in/out   as from `bound_bins`
extern "C" __global__ void __launch_bounds__(32, 16)
    bound_parts(Rows rows, Recipe recipe, const double* units, const Facts* facts,
                const signed char* directions, int first_column, int n_columns,
                int all_columns, const i64* totals, i64 capacity, const i64* slots,
                const i64* histograms, const i64* before, const i64* through, i64* running, double* floors,
                double* highest) {
    i64 width = 2 + count_statistics(rows), *after = running + ((i64)blockIdx.x * PARTS + threadIdx.x) * width;
    for (i64 survivor = blockIdx.x; survivor < min(totals[0], capacity); survivor += gridDim.x) {
        i64 slot = slots[survivor], bin = slot % N_BINS, index = slot / N_BINS / n_columns;
        Facts node = facts[index];
        if (!is_worth_refining(node, totals[2 + index])) continue;
        const i64* cells = histograms + (survivor * PARTS + threadIdx.x) * count_bands(rows) * count_fields(rows);
        const i64* start = bin ? through + (slot - 1) * width : before + slot / N_BINS * width;
        for (int field = 0; field < width; ++field)
            after[field] = start[field] + block_scan(bin_field(rows, cells, field)).through;

        Judge judge = make_judge(recipe, node.weight_scale, width - 2, units);
        const i64* column_totals = through + (slot - bin + MISSING_BIN) * width;
        i64 column = first_column + slot / N_BINS % n_columns;
        direct(judge, directions, column, column_totals);
        BinBound found = bound_bin(judge, rows, node, cells, after, column_totals, false);
        double edge = warp_reduce(found.edge, Most()), top = warp_reduce(found.highest, Most());
        if (threadIdx.x) continue;
        highest[slot] = fmin(highest[slot], top);
        atomic_raise(floors + index * all_columns + column, edge);
    }
}
