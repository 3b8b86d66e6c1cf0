// A block finds the best subset of a category's levels.
// `Problem.best_subset` in the NumPy engine defines it.
#pragma once

#include "gains.cuh"

struct LevelSpace {
    i64* table;          // (levels, 2 + statistics). For AGREEMENT, levels may be empty.
    i64* sums;           // two rows: the totals, and scratch
    i64* keys;
    int* order;
    signed char* sides;  // the answer
};

__device__ inline double follow_the_weight(const Recipe& recipe, const LevelSpace& space, int n_levels) {
    i64 agreeing = 0;
    int n_present = 0;
    for (int level = threadIdx.x; level < n_levels; level += block_size()) {
        const i64* sums = space.table + 4 * level;
        bool right = sums[2] == sums[3] ? space.sums[2] <= space.sums[3] : sums[2] < sums[3];
        space.sides[level] = sums[0] ? (int)right : (int)UNDECIDED;
        agreeing += max(sums[2], sums[3]), n_present += sums[0] > 0;
    }
    agreeing = block_reduce(agreeing, Sum());
    n_present = block_reduce(n_present, Sum());
    return n_present < 2 || agrees_by_chance(recipe, (double)agreeing, space.sums, n_present) ? -1.0 : (double)agreeing;
}

// Cut the levels in the order of a statistic's mean. Keeps the sides unless it beats `best`.
__device__ inline double try_ordering(const Judge& judge, const LevelSpace& space, int n_levels,
                                      int field, double best) {
    i64 width = 2 + judge.n_sums, *carried = space.sums + width;
    for (int level = threadIdx.x; level < n_levels; level += block_size()) {
        const i64* sums = space.table + level * width;
        space.keys[level] = sort_key((double)sums[field] / (double)sums[1]);
        space.order[level] = level;
    }
    for (int i = threadIdx.x; i < width; i += block_size()) carried[i] = 0;
    block_sort(n_levels, [&](int a, int b) {
        i64 key_a = space.keys[a], key_b = space.keys[b];
        int level_a = space.order[a], level_b = space.order[b];
        if (key_b < key_a || (key_b == key_a && level_b < level_a))
            space.keys[a] = key_b, space.order[a] = level_b, space.keys[b] = key_a, space.order[b] = level_a;
    });
    Best found = best_prefix(
        judge, n_levels - 1, [&](i64 i) { return space.table + space.order[i] * width; },
        [](i64) { return true; }, space.sums, carried);
    if (found.verdict.gain > best)
        for (int i = threadIdx.x; i < n_levels; i += block_size())
            space.sides[space.order[i]] = i > found.place;
    __syncthreads();
    return fmax(best, found.verdict.gain);
}

struct SubsetSums {
    const i64* table;
    int width, subset;

    __device__ i64 operator[](int field) const {
        i64 sum = 0;
        for (int level = 0; subset >> level; ++level)
            if (subset >> level & 1) sum += table[level * width + field];
        return sum;
    }
};

__device__ inline double try_all(const Judge& judge, const LevelSpace& space, int n_levels) {
    Best best = {{-1, BELOW}, 0};
    for (int subset = 1 + threadIdx.x; subset < 1 << (n_levels - 1); subset += block_size()) {
        Verdict verdict = divide(judge, SubsetSums{space.table, 2 + judge.n_sums, subset}, space.sums).verdict(judge);
        if (verdict.gain > best.verdict.gain) best = {verdict, subset};
    }
    best = block_best(best);
    if (threadIdx.x < n_levels) space.sides[threadIdx.x] = !(best.place >> threadIdx.x & 1);
    __syncthreads();
    return best.verdict.gain;
}

// Returns the gain, or -1, and fills `space.sides`.
__device__ inline double best_subset(const Judge& judge, const Recipe& recipe, int n_classes,
                                     const LevelSpace& space, int n_levels) {
    __syncthreads();
    if (n_levels < 2) return -1;
    i64 width = 2 + judge.n_sums;
    for (int field = 0; field < width; ++field) {
        i64 total = 0;
        for (int level = threadIdx.x; level < n_levels; level += block_size())
            total += space.table[level * width + field];
        total = block_reduce(total, Sum());
        if (threadIdx.x == 0) space.sums[field] = total;
    }
    __syncthreads();
    if (judge.criterion == AGREEMENT) return follow_the_weight(recipe, space, n_levels);
    if (n_classes > 2 && n_levels <= ALL_SUBSETS_UP_TO) return try_all(judge, space, n_levels);
    double best = -1;
    for (int field = n_classes > 2 ? 2 : width - 1; field < width; ++field) {
        int heavier = 0;
        for (int other = 2; other < width; ++other)
            heavier += space.sums[other] + (other < field) > space.sums[field];
        if (n_classes <= 2 || (space.sums[field] && heavier < ORDERING_CLASSES))
            best = try_ordering(judge, space, n_levels, field, best);
    }
    return best;
}
