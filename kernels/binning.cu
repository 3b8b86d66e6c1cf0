// Give every cell of the table its bin.
#include "common.cuh"

constexpr int COLUMNS = 16;

// A block owns block_rows rows of 16 columns, and a thread one column of every few rows.
//   upper  in   (columns, N_BINS)
//   codes  out  (rows, stride)
extern "C" __global__ void assign_bins(Matrix X, i64 n_rows, int n_columns, int block_rows,
                                       const double* upper, i64 stride, unsigned char* codes) {
    __shared__ double edges[N_BINS][COLUMNS];  // neighbouring threads use different banks
    int own = threadIdx.x % COLUMNS, first = threadIdx.x / COLUMNS, step = blockDim.x / COLUMNS;
    i64 column = (i64)blockIdx.y * COLUMNS + own;
    if (column < n_columns)
        for (int bin = first; bin < N_BINS; bin += step)
            edges[bin][own] = upper[column * N_BINS + bin];
    __syncthreads();
    if (column >= n_columns) return;

    i64 begin = (i64)blockIdx.x * block_rows, end = min(begin + block_rows, n_rows);
    for (i64 row = begin + first; row < end; row += step) {
        double value = value_at(X, row, column);
        int below = 0;
        for (int half = N_BINS / 2; half; half >>= 1)
            if (!(value <= edges[below + half - 1][own])) below += half;  // NaN goes last
        codes[row * stride + column] = (unsigned char)below;
    }
}
