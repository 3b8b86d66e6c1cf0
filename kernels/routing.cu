// Send rows down a tree, to predict or to sum held-out losses. A thread owns a row.
#include "rules.cuh"

//   nodes, rules, levels  in   read only for a missing value or a subset
//   rows                  in   null for all
//   leaves                out
extern "C" __global__ void route_rows(Matrix X, const Route* routes, const Node* nodes,
                                      const Rule* rules, const int* levels, const int* rows,
                                      i64 n_rows, int* leaves) {
    i64 i = (i64)blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n_rows) return;
    i64 row = rows ? rows[i] : i;
    int node = 0;
    for (Route route = routes[0]; route.feature >= 0; route = routes[node]) {
        double value = value_at(X, row, route.feature);
        int side = value > route.threshold;
        if (is_missing(value) || is_missing(route.threshold)) {
            side = side_by(nodes[node], levels, value);
            if (side == UNDECIDED) side = fallback_side(X, row, nodes[node], rules, levels);
        }
        node = side == LEFT ? node + 1 : route.right;
    }
    leaves[i] = node;
}

// Launched twice: with null `sums` to find the largest terms, then to sum in their scales.
//   rows, leaves                in      (n_rows)
//   targets, weights, exposure  in      by row number; the last two may be null
//   largest, sums               zeroed  (nodes, 3)
extern "C" __global__ void sum_losses(const Route* routes, const double* values, const int* rows,
                                      const int* leaves, i64 n_rows, const double* targets,
                                      const double* weights, const double* exposures, double root,
                                      int kind, double* largest, i64* sums) {
    i64 i = (i64)blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n_rows) return;
    int row = rows[i], leaf = leaves[i];
    double y = targets[row], w = weights ? weights[row] : 1.0, t = exposures ? exposures[row] : 1.0;
    double root_error = loss(kind, y, t, root);
    for (int node = 0;; node = leaf < routes[node].right ? node + 1 : routes[node].right) {
        double error = loss(kind, y, t, values[node]);
        double terms[3] = {w * error, w * error * error, w * error * root_error};
        for (int term = 0; term < 3; ++term) {
            i64 at = 3LL * node + term;
            if (terms[term] == 0) continue;
            if (!sums) atomic_raise(largest + at, terms[term]);
            else atomic_add(sums + at, fixed_amount(terms[term], fixed_scale(largest[at], n_rows)));
        }
        if (node == leaf) return;
    }
}

// Turns each of `largest` into the sum that was made in its scale.
extern "C" __global__ void unscale_losses(i64 count, i64 n_rows, const i64* sums, double* largest) {
    i64 i = (i64)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) largest[i] = (double)sums[i] / fixed_scale(largest[i], n_rows);
}
