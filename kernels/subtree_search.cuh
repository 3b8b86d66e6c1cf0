// Every column's best split in a node inside a subtree.
#pragma once

#include "subtree_scan.cuh"

// What a search is for.
struct Search {
    Task task;
    bool weighted;
    Judge judge;
    int n_classes;
    double level_penalty;
    int barred;  // the split's own column, in a search for its surrogates
};

// The warp searches a category together. Lanes share the members to sum the levels.
__device__ inline Found search_levels(const Space& space, const Search& search, const Range& range, int column) {
    Entry* chosen = space.chosen(column);
    LevelSpace levels = space.levels();
    int n_levels = 0, width = 2 + search.judge.n_sums;
    for (int first = 0; first < range.n; first += LANES) {
        int i = first + threadIdx.x;
        Entry entry = i < range.n ? space.entry(range, i, column) : NO_VALUE;
        bool present = !(entry & NO_VALUE), starts = present && (i == 0 || (entry & NEW_VALUE));
        unsigned starting = __ballot_sync(ALL_LANES, starts);
        int level = n_levels + votes_before(starting) - !starts;
        n_levels += __popc(starting);
        if (starts) {
            chosen[level] = i;
            for (int field = 0; field < width; ++field) levels.table[level * width + field] = 0;
        }
        __syncthreads();
        if (!present) continue;
        Statistic member = member_statistic(space, search.task, search.weighted, entry & MEMBER);
        if (member.index == UNDECIDED) continue;
        i64* sums = levels.table + level * width;
        atomic_add(sums, 1), atomic_add(sums + 1, member.weight), atomic_add(sums + 2 + member.index, member.amount);
    }
    double gain = best_subset(search.judge, search.n_classes, levels, n_levels);
    if (gain < 0) return {-1, -1, 0, SUBSET};
    for (int level = threadIdx.x; level < n_levels; level += LANES)
        chosen[level] |= (levels.sides[level] + 1) << 14;
    return {gain, gain * level_factor(search.level_penalty, n_levels, range.n), n_levels, SUBSET};
}

// Fills `space.found()`. Surrogates know no penalties.
__device__ inline void search_columns(const Space& space, const Search& search, const Range& range,
                                      const Column* columns, const Searched& searched) {
    for (int first = 0; first < searched.count; first += LANES) {
        int turn = first + threadIdx.x, column = space.column(searched, min(turn, searched.count - 1));
        double factor = search.task == SIDES ? (double)(column != search.barred) : columns[column].factor;
        bool wanted = turn < searched.count && factor != 0, is_category = columns[column].is_category;
        Found found = {-1, -1, 0, BELOW};
        if (wanted && !is_category)
            found = scan_column(space, search.task, search.weighted, search.judge, range, column);
        for (unsigned rest = __ballot_sync(ALL_LANES, wanted && is_category); rest; rest &= rest - 1) {
            int lane = __ffs(rest) - 1;
            Found subset = search_levels(space, search, range, __shfl_sync(ALL_LANES, column, lane));
            if (threadIdx.x == lane) found = subset;
            __syncthreads();
        }
        found.score = found.gain < 0 ? -1.0 : found.score * factor;
        if (turn < searched.count) space.found()[column] = found;
    }
    __syncthreads();
}

// The column with the best score, the first among equals, which leaves the race; or -1.
__device__ inline int take_best_column(const Space& space, const Searched& searched) {
    Best best = {{-1, BELOW}, 0};
    for (int turn = threadIdx.x; turn < searched.count; turn += LANES) {
        double score = space.found()[space.column(searched, turn)].score;
        if (score > best.verdict.gain) best = {{score, BELOW}, turn};
    }
    best = block_best(best);
    if (best.verdict.gain < 0) return -1;
    int column = space.column(searched, (int)best.place);
    if (threadIdx.x == best.place % LANES) space.found()[column].score = -1;
    return column;
}
