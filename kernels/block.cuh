// What the threads of a block do together. All of them must call, and a block is whole warps.
#pragma once

#include "records.cuh"

#ifndef DYNAMIC_SHARED
#define DYNAMIC_SHARED(type, name) extern __shared__ type name[]
#endif

constexpr int LANES = 32;
constexpr unsigned ALL_LANES = 0xffffffffu;

// A file whose blocks are single warps says so first, which spares them the work between warps.
#ifdef ONE_WARP
constexpr int MOST_WARPS = 1;
#else
constexpr int MOST_WARPS = 32;
#endif

__device__ inline unsigned block_size() { return MOST_WARPS == 1 ? LANES : blockDim.x; }

// How many of a ballot's votes come from lanes before this one.
__device__ inline int votes_before(unsigned ballot) {
    return __popc(ballot & ((1u << threadIdx.x % LANES) - 1));
}

struct Sum {
    template <typename T> __device__ T operator()(T a, T b) const { return a + b; }
};

struct Least {
    template <typename T> __device__ T operator()(T a, T b) const { return a < b ? a : b; }
};

struct Most {
    template <typename T> __device__ T operator()(T a, T b) const { return a > b ? a : b; }
};

// Every thread gets the result. Sum only integers, whose order does not matter.
template <typename T, typename Combine> __device__ T warp_reduce(T value, Combine combine) {
    for (int step = 16; step; step >>= 1)
        value = combine(value, __shfl_xor_sync(ALL_LANES, value, step));
    return value;
}

template <typename T, typename Combine> __device__ T block_reduce(T value, Combine combine) {
    __shared__ T by_warp[MOST_WARPS];
    value = warp_reduce(value, combine);
    if (threadIdx.x % 32 == 0) by_warp[threadIdx.x / 32] = value;
    __syncthreads();
    value = by_warp[0];
    for (unsigned warp = 1; warp < block_size() / 32; ++warp) value = combine(value, by_warp[warp]);
    __syncthreads();
    return value;
}

template <typename T> struct Scan {
    T through;  // the sum up to and including this thread
    T total;
};

template <typename T> __device__ Scan<T> block_scan(T value) {
    __shared__ T by_warp[MOST_WARPS];
    unsigned lane = threadIdx.x % 32;
    for (unsigned step = 1; step < 32; step <<= 1) {
        T below = __shfl_up_sync(ALL_LANES, value, step);
        if (lane >= step) value += below;
    }
    if (lane == 31) by_warp[threadIdx.x / 32] = value;
    __syncthreads();
    Scan<T> scan = {value, 0};
    for (unsigned warp = 0; warp < block_size() / 32; ++warp) {
        if (warp < threadIdx.x / 32) scan.through += by_warp[warp];
        scan.total += by_warp[warp];
    }
    __syncthreads();
    return scan;
}

// A bitonic network that sorts n items. order(a, b) must put the lesser of two places' items at a.
// Every comparison points the same way, so the places from n on can be left out.
template <typename Order> __device__ void block_sort(int n, Order order) {
    __syncthreads();
    for (int half = 1; half < n; half *= 2) {
        for (int gap = half; gap; gap /= 2) {
            int flip = gap == half ? 2 * half - 1 : gap;
            for (int pair = threadIdx.x, a; (a = pair + (pair & -gap)) < n; pair += block_size())
                if ((a ^ flip) < n) order(a, a ^ flip);
            __syncthreads();
        }
    }
}

// Shared memory has native atomics for 32 bits only, so a 64-bit sum is kept as two words. The
// one add that wraps the low word carries into the high one, which keeps the sum exact.
__device__ inline void add_wide(unsigned* low, unsigned* high, i64 amount) {
    unsigned part = (unsigned)amount;
    unsigned carry = atomicAdd(low, part) > ~part;
    unsigned rest = (unsigned)((u64)amount >> 32) + carry;
    if (rest) atomicAdd(high, rest);
}

__device__ inline i64 join_wide(unsigned low, unsigned high) { return (i64)((u64)high << 32 | low); }
