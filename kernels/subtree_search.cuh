// Every column's best split in a node inside a subtree.
#pragma once

#include "subtree_space.cuh"

// One lane scans a numeric column alone.
__device__ inline Found scan_column(const Space& space, const Judge& judge, const Range& range,
                                    int column) {
    int width = 2 + judge.n_sums, n = range.n;
    LaneSums left = {space.lane_sums() + threadIdx.x}, totals = {&left[width]};
    for (int field = 0; field < width; ++field) left[field] = 0, totals[field] = space.totals()[field];
    while (n && (space.entry(range, n - 1, column) & NO_VALUE))
        space.add(totals, space.member(range, --n, column), -1);

    Found best = {-1, -1, 0, BELOW};
    for (int i = 0; i < n; ++i) {
        Entry entry = space.entry(range, i, column);
        if (i && (entry & NEW_VALUE)) {
            Verdict verdict = judge_division(judge, left, totals);
            if (verdict.gain > best.gain) best = {verdict.gain, verdict.gain, i, verdict.kind};
        }
        space.add(left, entry & MEMBER, 1);
    }
    return best;
}

// The warp searches a category together, a lane to a level.
__device__ inline Found search_levels(const Space& space, const Judge& judge, int n_classes,
                                      double level_penalty, const Range& range, int column) {
    Entry* chosen = space.chosen(column);
    int n_levels = 0, n_present = 0, width = 2 + judge.n_sums;
    for (int first = 0; first < range.n; first += LANES) {
        int i = first + threadIdx.x;
        Entry entry = i < range.n ? space.entry(range, i, column) : NO_VALUE;
        bool present = !(entry & NO_VALUE), starts = present && (i == 0 || (entry & NEW_VALUE));
        unsigned starting = __ballot_sync(ALL_LANES, starts);
        if (starts) chosen[n_levels + __popc(starting & ((1u << threadIdx.x) - 1))] = i;
        n_levels += __popc(starting), n_present += __popc(__ballot_sync(ALL_LANES, present));
    }
    __syncthreads();
    LevelSpace levels = space.levels();
    for (int level = threadIdx.x; level < n_levels; level += LANES) {
        i64* sums = levels.table + level * width;
        for (int field = 0; field < width; ++field) sums[field] = 0;
        int end = level + 1 < n_levels ? chosen[level + 1] : n_present;
        for (int i = chosen[level]; i < end; ++i) space.add(sums, space.member(range, i, column), 1);
    }
    double gain = best_subset(judge, n_classes, levels, n_levels);
    if (gain < 0) return {-1, -1, 0, SUBSET};
    for (int level = threadIdx.x; level < n_levels; level += LANES)
        chosen[level] |= (levels.sides[level] + 1) << 14;
    return {gain, gain * level_factor(level_penalty, n_levels, range.n), n_levels, SUBSET};
}

// Fills `space.found()`. Surrogates know no penalties, and bar the split's own column.
__device__ inline void search_columns(const Space& space, const Judge& judge, int n_classes,
                                      double level_penalty, const Range& range,
                                      const Column* columns, const Searched& searched, int barred) {
    auto factor = [&](int column) {
        return judge.criterion == AGREEMENT ? (double)(column != barred) : columns[column].factor;
    };
    auto keep = [&](int column, Found found) {
        found.score = found.gain < 0 ? -1.0 : found.score * factor(column);
        space.found()[column] = found;
    };
    for (int turn = threadIdx.x; turn < searched.count; turn += LANES) {
        int column = searched[turn];
        if (factor(column) == 0) keep(column, {-1, -1, 0, BELOW});
        else if (!columns[column].is_category) keep(column, scan_column(space, judge, range, column));
    }
    for (int turn = 0; turn < searched.count && space.at.most_levels; ++turn) {
        int column = searched[turn];
        if (factor(column) == 0 || !columns[column].is_category) continue;
        Found found = search_levels(space, judge, n_classes, level_penalty, range, column);
        if (threadIdx.x == turn % LANES) keep(column, found);
    }
    __syncthreads();
}

// The column with the best score, the first among equals, which leaves the race; or -1.
__device__ inline int take_best_column(const Space& space, const Searched& searched) {
    Best best = {{-1, BELOW}, 0};
    for (int turn = threadIdx.x; turn < searched.count; turn += LANES) {
        double score = space.found()[searched[turn]].score;
        if (score > best.verdict.gain) best = {{score, BELOW}, turn};
    }
    best = block_best(best);
    int column = searched[(int)best.place];
    if (threadIdx.x == best.place % LANES) space.found()[column].score = -1;
    return best.verdict.gain < 0 ? -1 : column;
}
