// Shapley values along a tour: twins of engine/ensemble/shapley.py and reference.py.
#include "rules.cuh"

enum Standing { STRAYED, STRAYS, KEEPS };

__device__ inline int side_at(const Step* step, const int* levels, const Matrix& X, i64 row) {
    for (;; ++step) {
        int side = side_by(*step, levels, value_at(X, row, step->feature));
        if (side == UNDECIDED) side = step->fallback;
        if (side != UNDECIDED) return side;
    }
}

// A thread owns one row after another. All make the same moves, so a warp stays together.
//   points, point_weights  in       (n_points)
//   paths, below           scratch  (depths, n_points, threads)
//   standings, sides       scratch  (depths, threads)
//   out                    in, out  (columns, n_rows)
extern "C" __global__ void add_contributions(const Move* moves, i64 n_moves, const Step* steps, const int* levels,
                                             const double* points, const double* point_weights, i64 n_points,
                                             Matrix X, i64 n_rows, double* paths, double* below,
                                             signed char* standings, signed char* sides, double* out) {
    i64 own = (i64)blockIdx.x * blockDim.x + threadIdx.x, threads = (i64)gridDim.x * blockDim.x;
    i64 layer = n_points * threads;
    standings[own] = KEEPS;
    for (i64 point = 0; point < n_points; ++point)
        paths[point * threads + own] = point_weights[point], below[point * threads + own] = 0;
    for (i64 row = own; row < n_rows; row += threads) {
        for (i64 index = 0; index < n_moves; ++index) {
            Move move = moves[index];
            i64 here = move.depth * threads + own, cell = move.depth * layer + own;
            if (move.is_return) {
                int standing = standings[here];
                double total = out[move.feature * n_rows + row];
                for (i64 point = 0; point < n_points; ++point, cell += threads) {
                    double t = points[point], factor = 0;
                    double given = (1 - move.earlier_reach) / (move.earlier_reach * (1 - t) + t);
                    if (standing == STRAYS) factor = -1 / (1 - t) - given;
                    if (standing == KEEPS) factor = (1 - move.reach) / (move.reach * (1 - t) + t) - given;
                    total += below[cell] * factor;
                    below[cell - layer] += below[cell];
                }
                out[move.feature * n_rows + row] = total;
                continue;
            }
            if (move.depth) {
                bool kept = standings[move.earlier * threads + own] == KEEPS;
                int standing = standings[here] = kept * (STRAYS + (sides[here - threads] == move.side));
                for (i64 point = 0; point < n_points; ++point, cell += threads) {
                    double t = points[point], away = move.reach * (1 - t);
                    double factor = (standing == KEEPS ? away + t : away) / (move.earlier_reach * (1 - t) + t);
                    paths[cell] = paths[cell - layer] * (standing == STRAYED ? move.share : factor);
                    below[cell] = paths[cell] * move.value;
                }
            }
            if (move.step >= 0) sides[here] = side_at(steps + move.first_step + move.step, levels, X, row);
        }
    }
}
