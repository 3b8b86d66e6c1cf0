// Try every cut in each surviving bin, and the one at its end.
#include "gains.cuh"

// A block owns a survivor.
//   slots, starts, counts  in  (survivors)
//   order            in        (cells), by survivor and then by value
//   values, members  in        (cells)
//   carried          scratch   (survivors, 2 + statistics)
//   floors           in/out    (nodes, all_columns)
//   cuts             out       (survivors, 5): gain, kind, the values below and above, the slot
extern "C" __global__ void __launch_bounds__(256, 2)
    scan_survivors(Rows rows, Recipe recipe, const double* units, const Facts* facts, const signed char* directions,
                   int first_column, int n_columns, int all_columns, const i64* before, const i64* through,
                   const i64* slots, const i64* starts, const int* counts, const i64* order,
                   const double* values, const int* members, i64* carried, double* floors, double* cuts) {
    i64 survivor = blockIdx.x, slot = slots[survivor], bin = slot % N_BINS;
    i64 index = slot / N_BINS / n_columns, column = first_column + slot / N_BINS % n_columns;
    Facts node = facts[index];
    Judge judge = make_judge(recipe, node.weight_scale, count_statistics(rows), units);
    i64 width = 2 + judge.n_sums;
    const i64 *sums = through + slot * width, *totals = sums + (MISSING_BIN - bin) * width;
    direct(judge, directions, column, totals);
    carried += survivor * width, order += starts[survivor];
    for (int field = threadIdx.x; field < width; field += blockDim.x)
        carried[field] = bin ? sums[field - width] : before[slot / N_BINS * width + field];

    Best best = best_prefix(
        judge, counts[survivor] - 1,
        [&](i64 cell) { return statistic(rows, node.begin + members[order[cell]], node); },
        [&](i64 cell) { return values[order[cell]] < values[order[cell + 1]]; }, totals, carried);
    if (threadIdx.x) return;
    Verdict edge = divide(judge, sums, totals).verdict(judge);
    double* cut = cuts + 5 * survivor;
    cut[4] = (double)slot;
    if (best.verdict.gain < 0 || edge.gain > best.verdict.gain) {
        cut[0] = edge.gain, cut[1] = edge.kind, cut[2] = cut[3] = infinity();
        if (sums[0] == sums[(LAST_BIN - bin) * width]) cut[4] = (double)(slot - bin + LAST_BIN);
    } else {
        cut[0] = best.verdict.gain, cut[1] = best.verdict.kind;
        cut[2] = values[order[best.place]], cut[3] = values[order[best.place + 1]];
    }
    atomic_raise(floors + index * all_columns + column, cut[0]);
}

// Keep the cuts that are their column's best and reach its bar. A thread owns a cut.
//   bar      in      (nodes, n_columns)
//   leaders  out     (1 + n_cuts, 5), in any order. The first word counts them, and starts at 0.
extern "C" __global__ void keep_leaders(const double* cuts, i64 n_cuts, int first_column, int n_columns,
                                        int all_columns, const double* floors, const double* bar,
                                        double* leaders) {
    i64 i = (i64)blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n_cuts) return;
    const double* cut = cuts + 5 * i;
    i64 task = (i64)cut[4] / N_BINS;
    double floor = floors[task / n_columns * all_columns + first_column + task % n_columns];
    if (!(cut[0] >= floor && cut[0] >= bar[task])) return;
    double* kept = leaders + 5 * (1 + atomicAdd((u64*)leaders, 1ULL));
    for (int field = 0; field < 5; ++field) kept[field] = cut[field];
}
