// Send rows down a tree, to predict or to sum held-out losses. A thread owns a row.
#include "common.cuh"

// Returns the leaf, and calls visit(node) all the way from the root to it.
template <typename Visit>
__device__ int walk(const Matrix& X, const Route* routes, i64 row, Visit visit) {
    for (int node = 0;;) {
        visit(node);
        Route route = routes[node];
        if (route.feature < 0) return node;
        node = value_at(X, row, route.feature) <= route.threshold ? node + 1 : route.right;
    }
}

extern "C" __global__ void route_rows(Matrix X, const Route* routes, i64 n_rows, int* leaves) {
    i64 row = (i64)blockIdx.x * blockDim.x + threadIdx.x;
    if (row < n_rows) leaves[row] = walk(X, routes, row, [](int) {});
}

// Launched twice: with null `sums` to find the largest terms, then to sum in their scales.
//   held_out  in      row numbers, with the targets and weights of the whole sample
//   largest   zeroed  (nodes, 3)
//   sums      zeroed  (nodes, 3)
extern "C" __global__ void sum_losses(Matrix X, const Route* routes, const double* values,
                                      Rows held_out, i64 n_rows, double root, double* largest,
                                      i64* sums) {
    i64 i = (i64)blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n_rows) return;
    i64 row = held_out.row[i];
    double y = held_out.target[row], w = weight_at(held_out, row);
    double root_error = loss(y, root, held_out.n_classes);
    walk(X, routes, row, [&](int node) {
        double error = loss(y, values[node], held_out.n_classes);
        double terms[3] = {w * error, w * error * error, w * error * root_error};
        for (int t = 0; t < 3; ++t) {
            i64 at = 3LL * node + t;
            if (terms[t] == 0) continue;
            if (sums) atomic_add(sums + at, fixed_amount(terms[t], fixed_scale(largest[at], n_rows)));
            else atomic_raise(largest + at, terms[t]);
        }
    });
}
