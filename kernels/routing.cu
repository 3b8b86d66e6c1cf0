// Send rows down a tree, to predict or to sum held-out losses. A thread owns a row.
#include "block.cuh"
#include "rules.cuh"

// The details are most of a tree's bytes, so the host first tries without them.
//   nodes, rules, levels  in      the details, read only for a missing value or a subset; or null
//   rows                  in      null for all
//   leaves                out
//   needs_details         zeroed  set if a row met a missing value while they were null
extern "C" __global__ void route_rows(Matrix X, const Route* routes, const Node* nodes,
                                      const Rule* rules, const int* levels, const int* rows,
                                      i64 n_rows, int* leaves, int* needs_details) {
    i64 i = (i64)blockIdx.x * blockDim.x + threadIdx.x;
    bool stuck = false;
    if (i < n_rows) {
        i64 row = rows ? rows[i] : i;
        int node = 0;
        for (Route route = routes[0]; route.feature >= 0; route = routes[node]) {
            double value = value_at(X, row, route.feature);
            int side = value > route.threshold;
            if (is_missing(value) || is_missing(route.threshold)) {
                if ((stuck = !nodes)) break;
                side = side_by(nodes[node], levels, value);
                if (side == UNDECIDED) side = fallback_side(X, row, nodes[node], rules, levels);
            }
            node = side == LEFT ? node + 1 : route.right;
        }
        leaves[i] = node;
    }
    if (__ballot_sync(ALL_LANES, stuck) && threadIdx.x % LANES == 0) atomicMax(needs_details, 1);
}

// Launched twice: with null `sums` to find the largest terms, then to sum in their scales. Rows
// come in the order of their leaves, so near the root, where all would queue for the same cells,
// a warp's rows share their node and are combined first.
//   rows, leaves, order         in      (n_rows)
//   targets, weights, exposure  in      by row number; the last two may be null
//   largest, sums               zeroed  (nodes, 3)
extern "C" __global__ void sum_losses(const Route* routes, const double* values, const int* rows,
                                      const int* leaves, const i64* order, i64 n_rows,
                                      const double* targets, const double* weights,
                                      const double* exposures, double root, int kind,
                                      double* largest, i64* sums) {
    i64 i = (i64)blockIdx.x * blockDim.x + threadIdx.x, place = order[min(i, n_rows - 1)];
    int row = rows[place], leaf = leaves[place], node = 0;
    double y = targets[row], w = weights ? weights[row] : 1.0, t = exposures ? exposures[row] : 1.0;
    double root_error = loss(kind, y, t, root);
    for (bool walking = i < n_rows; __ballot_sync(ALL_LANES, walking);) {
        bool together = !__ballot_sync(ALL_LANES, node != __shfl_sync(ALL_LANES, node, 0));
        double error = loss(kind, y, t, values[node]);
        double terms[3] = {w * error, w * error * error, w * error * root_error};
        for (int term = 0; term < 3; ++term) {
            i64 at = 3LL * node + term, part = 0;  // doubles that are not negative order as their bits
            if (walking && terms[term] != 0)
                part = sums ? fixed_amount(terms[term], fixed_scale(largest[at], n_rows))
                            : __double_as_longlong(terms[term]);
            if (together) part = sums ? warp_reduce(part, Sum()) : warp_reduce(part, Most());
            if (part == 0 || (together && threadIdx.x % LANES)) continue;
            if (sums) atomic_add(sums + at, part);
            else atomicMax((i64*)largest + at, part);
        }
        walking = walking && node != leaf;
        if (walking) node = leaf < routes[node].right ? node + 1 : routes[node].right;
    }
}

// Turns each of `largest` into the sum that was made in its scale.
extern "C" __global__ void unscale_losses(i64 count, i64 n_rows, const i64* sums, double* largest) {
    i64 i = (i64)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) largest[i] = (double)sums[i] / fixed_scale(largest[i], n_rows);
}
