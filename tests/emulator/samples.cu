// Kernels for test_emulator.py. Those with a `bug` parameter are correct when it is 0.

#ifndef DYNAMIC_SHARED
#define DYNAMIC_SHARED(type, name) extern __shared__ type name[]
#endif

constexpr unsigned ALL = 0xffffffff;
constexpr int THREADS = 128;

template <class T>
__device__ __forceinline__ T block_scan(T value, int bug) {
    __shared__ T totals[THREADS / 32];
    int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    for (int step = 1; step < 32; step *= 2) {
        T below = __shfl_up_sync(ALL, value, step);
        if (lane >= step) value += below;
    }
    if (lane == 31) totals[warp] = value;
    if (bug != 1) __syncthreads();
    for (int i = 0; i < warp; i++) value += totals[i];
    if (bug != 2) __syncthreads();
    return value;
}

// Scans twice, so that the shared totals are reused.
extern "C" __global__ void __launch_bounds__(THREADS)
scan_twice(long long* __restrict__ values, int bug) {
    long long* mine = values + blockIdx.x * THREADS + threadIdx.x;
    *mine = block_scan(block_scan(*mine, bug), bug);
}

extern "C" __global__ void histogram(const unsigned char* bins, int* counts, int bug) {
    __shared__ int local[16];
    if (threadIdx.x < 16 && bug != 1) local[threadIdx.x] = 0;
    __syncthreads();
    int bin = bins[blockIdx.x * blockDim.x + threadIdx.x];
    if (bug == 2) local[bin] += 1;
    else atomicAdd(&local[bin], 1);
    if (bug != 3) __syncthreads();
    if (threadIdx.x >= 16) return;
    if (bug == 4) counts[threadIdx.x] += local[threadIdx.x];
    else atomicAdd(&counts[threadIdx.x], local[threadIdx.x]);
}

// Every thread reads values[0] before thread 0 replaces it.
extern "C" __global__ void replace_first(int* values, int bug) {
    values[1 + threadIdx.x] = values[0];
    if (bug) __ballot_sync(ALL, 1);
    else __syncthreads();
    if (threadIdx.x == 0) values[0] = -1;
}

extern "C" __global__ void reverse(double* values) {
    DYNAMIC_SHARED(double, staged);
    staged[threadIdx.x] = values[threadIdx.x];
    __syncthreads();
    values[threadIdx.x] = staged[blockDim.x - 1 - threadIdx.x];
}

extern "C" __global__ void store(int* values, int index) { values[index] = 1; }

extern "C" __global__ void store_shared(int* out, int index) {
    __shared__ int values[4];
    values[index] = 1;
    *out = values[0];
}

extern "C" __global__ void shift_and_divide(int* out, int shift, int divisor) {
    *out = (2 << shift) / divisor;
}

extern "C" __global__ void diverge(int bug) {
    if (bug == 1 && threadIdx.x >= 32) return;
    if (bug == 2 && threadIdx.x % 2) {
        __syncthreads();
    } else {
        __syncthreads();
    }
    if (bug != 3 || threadIdx.x != 5) __shfl_sync(ALL, 0, 0);
}

extern "C" __global__ void take_tickets(unsigned* next, unsigned* tickets) {
    tickets[(blockIdx.y * gridDim.x + blockIdx.x) * blockDim.x + threadIdx.x] = atomicAdd(next, 1);
}

extern "C" __global__ void warp_summary(const double* values, double* highest, unsigned* positive) {
    double value = values[threadIdx.x];
    positive[threadIdx.x] = __ballot_sync(ALL, value > 0);
    for (int flip = 16; flip; flip /= 2) value = fmax(value, __shfl_xor_sync(ALL, value, flip));
    highest[threadIdx.x] = value;
}

extern "C" __global__ void round_values(const double* values, long long* nearest, long long* up) {
    nearest[threadIdx.x] = __double2ll_rn(values[threadIdx.x]);
    up[threadIdx.x] = __double2ll_ru(values[threadIdx.x]);
}

struct Line {
    const double* x;
    double slope;
    int n;
};

struct Point {
    double y;
    int row;
};

__device__ Point point_on(const Line& line, int row) { return {line.slope * line.x[row], row}; }

extern "C" __global__ void plot_in_one_place(Line line, Point* point) {
    *point = point_on(line, threadIdx.x);
}

extern "C" __global__ void plot(int first, Line line, const double* offset, Point* points) {
    __shared__ Point staged[32];
    staged[threadIdx.x] = point_on(line, (first + threadIdx.x) % line.n);
    __syncthreads();
    Point point = staged[threadIdx.x ^ 1];
    if (offset) point.y += *offset;
    points[threadIdx.x ^ 1] = point;
}
