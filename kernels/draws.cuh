// Twins of engine/draws.py.
#pragma once

#include "records.cuh"

__device__ inline u64 mix(u64 z) {
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ULL;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBULL;
    return z ^ (z >> 31);
}

__device__ inline u64 hashed(u64 key, u64 counter) { return mix(key + (counter + 1) * 0x9E3779B97F4A7C15ULL); }

__device__ inline u64 node_key(u64 start_key, u64 depth) { return mix(start_key + (depth << 32)); }

__device__ inline int shuffle_partner(u64 key, int turn, int n_columns) {
    u64 fraction = hashed(key, turn) >> 32;
    return turn + (int)(fraction * (u64)(n_columns - turn) >> 32);
}
