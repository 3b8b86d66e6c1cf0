// What the threads of a block do together. All of them must call, and a block is whole warps.
#pragma once

#include "records.cuh"

#ifndef DYNAMIC_SHARED
#define DYNAMIC_SHARED(type, name) extern __shared__ type name[]
#endif

constexpr unsigned ALL_LANES = 0xffffffffu;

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
    __shared__ T by_warp[32];
    value = warp_reduce(value, combine);
    if (threadIdx.x % 32 == 0) by_warp[threadIdx.x / 32] = value;
    __syncthreads();
    value = by_warp[0];
    for (unsigned warp = 1; warp < blockDim.x / 32; ++warp) value = combine(value, by_warp[warp]);
    __syncthreads();
    return value;
}

template <typename T> struct Scan {
    T through;  // the sum up to and including this thread
    T total;
};

template <typename T> __device__ Scan<T> block_scan(T value) {
    __shared__ T by_warp[32];
    unsigned lane = threadIdx.x % 32;
    for (unsigned step = 1; step < 32; step <<= 1) {
        T below = __shfl_up_sync(ALL_LANES, value, step);
        if (lane >= step) value += below;
    }
    if (lane == 31) by_warp[threadIdx.x / 32] = value;
    __syncthreads();
    Scan<T> scan = {value, 0};
    for (unsigned warp = 0; warp < blockDim.x / 32; ++warp) {
        if (warp < threadIdx.x / 32) scan.through += by_warp[warp];
        scan.total += by_warp[warp];
    }
    __syncthreads();
    return scan;
}

// A bitonic sort by key, then by item. Both arrays need room for n rounded up to a power of two.
__device__ inline void block_sort(i64* keys, int* items, int n) {
    int padded = 1;
    while (padded < n) padded *= 2;
    for (int i = n + threadIdx.x; i < padded; i += blockDim.x)
        keys[i] = 0x7fffffffffffffffLL, items[i] = i;
    __syncthreads();
    for (int run = 2; run <= padded; run *= 2) {
        for (int gap = run / 2; gap; gap /= 2) {
            for (int pair = threadIdx.x; pair < padded / 2; pair += blockDim.x) {
                int a = 2 * pair - (pair & (gap - 1)), b = a + gap;
                i64 key_a = keys[a], key_b = keys[b];
                int item_a = items[a], item_b = items[b];
                bool in_order = key_a < key_b || (key_a == key_b && item_a < item_b);
                if (in_order == ((a & run) != 0))
                    keys[a] = key_b, items[a] = item_b, keys[b] = key_a, items[b] = item_a;
            }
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
