// The CUDA subset that kernels may use, included ahead of each .cu file.
// There are no standard headers here, so that what NVRTC lacks is missing too.
// compiler.py deals with __global__ and __launch_bounds__, which it reads to find the kernels.
#pragma once

#include "entry.h"
#include "interface.h"

#define __device__
#define __host__
#define __forceinline__ inline __attribute__((always_inline))
#define __align__(bytes) __attribute__((aligned(bytes)))

// With restrict, the compiler could assume that other threads change nothing during a barrier.
#define __restrict__

// Thread-local storage puts all of a module's static shared memory in one block that the runtime
// can find. `used` keeps reads of a never-written variable from being folded to zero.
#define __shared__ thread_local __attribute__((used))

// Works inside functions only.
#define DYNAMIC_SHARED(type, name) type* const name = (type*)emulator::dynamic_shared

using size_t = __SIZE_TYPE__;

constexpr int warpSize = 32;

inline void __syncthreads(emulator::Site site = emulator::Site::here()) {
    emulator::barrier(site);
}

inline unsigned __ballot_sync(unsigned mask, int vote,
                              emulator::Site site = emulator::Site::here()) {
    return emulator::ballot(mask, vote != 0, site);
}

#define EMULATOR_SHUFFLES(T)                                                               \
    inline T __shfl_sync(unsigned mask, T value, int source,                               \
                         emulator::Site site = emulator::Site::here()) {                   \
        union { unsigned long long bits; T value; } word = {};                             \
        word.value = value;                                                                \
        word.bits = emulator::shuffle(mask, word.bits, source & 31, site);                 \
        return word.value;                                                                 \
    }                                                                                      \
    inline T __shfl_up_sync(unsigned mask, T value, unsigned delta,                        \
                            emulator::Site site = emulator::Site::here()) {                \
        unsigned lane = threadIdx.x & 31;                                                  \
        return __shfl_sync(mask, value, lane >= delta ? lane - delta : lane, site);        \
    }                                                                                      \
    inline T __shfl_down_sync(unsigned mask, T value, unsigned delta,                      \
                              emulator::Site site = emulator::Site::here()) {              \
        unsigned lane = threadIdx.x & 31;                                                  \
        return __shfl_sync(mask, value, lane + delta < 32 ? lane + delta : lane, site);    \
    }                                                                                      \
    inline T __shfl_xor_sync(unsigned mask, T value, int flip,                             \
                             emulator::Site site = emulator::Site::here()) {               \
        return __shfl_sync(mask, value, threadIdx.x ^ flip, site);                         \
    }

#define EMULATOR_MIN_MAX(T)                          \
    inline T min(T a, T b) { return a < b ? a : b; } \
    inline T max(T a, T b) { return a > b ? a : b; }

EMULATOR_SHUFFLES(int)
EMULATOR_SHUFFLES(unsigned)
EMULATOR_SHUFFLES(long long)
EMULATOR_SHUFFLES(unsigned long long)
EMULATOR_SHUFFLES(float)
EMULATOR_SHUFFLES(double)

EMULATOR_MIN_MAX(int)
EMULATOR_MIN_MAX(unsigned)
EMULATOR_MIN_MAX(long long)
EMULATOR_MIN_MAX(unsigned long long)

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline int __ffs(int x) { return __builtin_ffs(x); }

inline long long __double_as_longlong(double x) {
    long long bits;
    __builtin_memcpy(&bits, &x, sizeof x);
    return bits;
}

inline double __longlong_as_double(long long bits) {
    double x;
    __builtin_memcpy(&x, &bits, sizeof x);
    return x;
}

// CUDA ignores a NaN operand and orders -0.0 below 0.0; the C library leaves the zeros open.
inline double fmin(double a, double b) {
    return a < b || b != b || (a == b && __builtin_signbit(a)) ? a : b;
}

inline double fmax(double a, double b) {
    return a > b || b != b || (a == b && __builtin_signbit(b)) ? a : b;
}

inline double min(double a, double b) { return fmin(a, b); }
inline double max(double a, double b) { return fmax(a, b); }
inline double fabs(double x) { return __builtin_fabs(x); }
inline double sqrt(double x) { return __builtin_sqrt(x); }
inline bool isnan(double x) { return x != x; }

namespace emulator {

// CUDA's conversions saturate, and turn NaN into the lowest integer.
inline long long saturate(double whole) {
    if (whole >= 0x1p63) return __LONG_LONG_MAX__;
    return whole > -0x1p63 ? (long long)whole : -__LONG_LONG_MAX__ - 1;
}

}  // namespace emulator

inline long long __double2ll_rn(double x) { return emulator::saturate(__builtin_rint(x)); }
inline long long __double2ll_ru(double x) { return emulator::saturate(__builtin_ceil(x)); }
inline long long __double2ll_rd(double x) { return emulator::saturate(__builtin_floor(x)); }
