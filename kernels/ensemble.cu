// The loops of forests and boosting: twins of engine/ensemble/reference.py.
#include "draws.cuh"
#include "rules.cuh"

constexpr int SHARED_GROUPS = 2048;

__device__ inline double natural_exp(double x) {
    x = fmax(x, -700.0);
    double halvings = (double)__double2ll_rd(x * 1.4426950408889634 + 0.5);
    double r = (x - halvings * 0.6931471803691238) - halvings * 1.9082149292705877e-10;
    double series = 1;
#pragma unroll
    for (int n = 13; n > 0; --n) series = 1 + r * (1. / n) * series;
    return series * __longlong_as_double(((i64)halvings + 1023) << 52);
}

// A thread owns a row and takes the trees in order, which fixes the order of its sums.
//   starts  in       (n_trees + 1, 2)
//   rows    in       (n_rows); null for all
//   scores  in, out  (outputs, width)
extern "C" __global__ void add_trees(const i64* starts, const Step* steps, const double* amounts,
                                     const int* outputs, const int* levels, i64 n_trees, Matrix X,
                                     const int* rows, i64 n_rows, i64 width, double* scores) {
    i64 i = (i64)blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n_rows) return;
    i64 row = rows ? rows[i] : i;
    for (i64 tree = 0; tree < n_trees; ++tree) {
        i64 first = starts[2 * tree];
        int at = starts[2 * tree + 2] > first ? 0 : ~0;
        while (at >= 0) {
            Step step = steps[first + at];
            int side = side_by(step, levels, value_at(X, row, step.feature));
            if (side == UNDECIDED) side = step.fallback;
            at = side == UNDECIDED ? at + 1 : side == LEFT ? step.left : step.right;
        }
        for (i64 entry = starts[2 * tree + 1] + ~at;; ++entry) {
            int output = outputs[entry];
            scores[(output < 0 ? ~output : output) * width + row] += amounts[entry];
            if (output >= 0) break;
        }
    }
}

//   numbers, drawn  in, out  (n_rows)
extern "C" __global__ void toss(u64 key, const int* numbers, i64 n_rows, u64 bar, bool* drawn) {
    i64 row = (i64)blockIdx.x * blockDim.x + threadIdx.x;
    if (row < n_rows) drawn[row] = numbers[row] >= 0 && hashed(key, numbers[row]) >> 11 > bar;
}

// Doubles that are not negative order as their bits do, so one kind of cell serves both launches.
__device__ inline void gather_into(i64* cell, i64 value, bool summing) {
    if (summing) atomic_add(cell, value);
    else atomicMax(cell, value);
}

// Launched twice: with null `sums` to find the largest terms, then to sum in their scales. A block
// gathers few groups in shared memory first, or all threads would queue for the same cells.
//   groups, terms  in      (n_rows)
//   largest, sums  zeroed  (n_groups)
extern "C" __global__ void group_sums(const int* groups, i64 n_groups, const double* terms,
                                      i64 n_rows, i64 n_terms, double* largest, i64* sums) {
    __shared__ i64 cells[SHARED_GROUPS];
    bool summing = sums != nullptr, few = n_groups <= SHARED_GROUPS;
    i64* out = summing ? sums : (i64*)largest;
    for (int group = threadIdx.x; few && group < n_groups; group += blockDim.x) cells[group] = 0;
    __syncthreads();

    i64 stride = (i64)gridDim.x * blockDim.x, value = 0;
    int group = 0;  // a thread carries a run of one group before it touches the cell
    for (i64 i = (i64)blockIdx.x * blockDim.x + threadIdx.x; i < n_rows; i += stride) {
        if (groups[i] != group) {
            if (value) gather_into((few ? cells : out) + group, value, summing);
            group = groups[i], value = 0;
        }
        if (summing) value += fixed_amount(terms[i], fixed_scale(largest[group], n_terms));
        else value = max(value, __double_as_longlong(fabs(terms[i])));
    }
    if (value) gather_into((few ? cells : out) + group, value, summing);
    __syncthreads();

    for (group = threadIdx.x; few && group < n_groups; group += blockDim.x)
        if (cells[group]) gather_into(out + group, cells[group], summing);
}

// A thread owns a row.
//   scores, labels  in   (n_classes, n_rows), (n_rows)
//   shares, losses  out  likewise
extern "C" __global__ void softmax(const double* scores, const double* labels, i64 n_classes,
                                   i64 n_rows, double* shares, double* losses) {
    i64 row = (i64)blockIdx.x * blockDim.x + threadIdx.x, end = n_classes * n_rows;
    if (row >= n_rows) return;
    double top = scores[row], total = 0;
    for (i64 i = row; i < end; i += n_rows) top = fmax(top, scores[i]);
    for (i64 i = row; i < end; i += n_rows) total += shares[i] = natural_exp(scores[i] - top);
    for (i64 i = row; i < end; i += n_rows) shares[i] /= total;
    losses[row] = natural_log(total) + (top - scores[(i64)labels[row] * n_rows + row]);
}
