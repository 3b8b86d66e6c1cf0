// Every column's best split in a node inside a subtree.
#pragma once

#include "subtree_nodes.cuh"
#include "subtree_scan.cuh"

// What a search is for.
struct Search {
    Task task;
    bool weighted;
    Judge judge;
    int n_classes;
    const Recipe& recipe;
    int barred;  // the split's own column, in a search for its surrogates
};

// After `measure`.
__device__ inline void measure_noise(const Space& space, const Search& search, const Range& range) {
    const i64* totals = space.totals();
    int leading = 2;
#pragma unroll 1
    for (int field = 3; field < 2 + search.judge.n_sums; ++field)
        if (totals[field] > totals[leading]) leading = field;
    double mean_slope = (double)totals[leading] / (double)totals[1];
    double scale = scatter_scale(mean_slope, range.n, search.weighted, search.n_classes);
    i64 sum = 0;
    visit_members(space, range, [&](int member) {
        Statistic row = member_statistic(space, search.task, search.weighted, member);
        sum += scatter_term(row[leading], row.weight, mean_slope, scale);
    });
    double scatter = (double)warp_reduce(sum, Sum()) / scale;
    if (threadIdx.x == 0)
        space.noise() = noise_per_degree(search.judge.criterion, scatter, totals[leading], totals[1], search.judge.n_sums);
    __syncthreads();
}

// The warp searches a category together. Lanes share the members to sum the levels.
__device__ inline void search_levels(const Space& space, const Search& search, const Range& range, int column,
                                     int placement) {
    Entry* chosen = space.chosen(column);
    LevelSpace levels = space.levels();
    int n_levels = 0, width = 2 + search.judge.n_sums;
    bool is_learnt = placement != GAPS_LEFT_OUT, is_first = space.found()[column].score < 0;
    for (int first = 0; first < range.n; first += LANES) {
        int i = first + threadIdx.x;
        Entry entry = i < range.n ? space.entry(range, i, column) : NO_VALUE;
        bool counts = is_learnt ? i < range.n : !(entry & NO_VALUE), starts = counts && (i == 0 || (entry & NEW_VALUE));
        unsigned starting = __ballot_sync(ALL_LANES, starts);
        int level = n_levels + votes_before(starting) - !starts;
        n_levels += __popc(starting);
        if (starts) {
            if (is_first) chosen[level] = i;
            for (int field = 0; field < width; ++field) levels.table[level * width + field] = 0;
        }
        __syncthreads();
        if (!counts) continue;
        Statistic member = member_statistic(space, search.task, search.weighted, entry & MEMBER);
        if (member.index == UNDECIDED) continue;
        i64* sums = levels.table + level * width;
        atomic_add(sums, 1), atomic_add(sums + 1, member.weight), atomic_add(sums + 2 + member.index, member.amount);
    }
    double gain = best_subset(search.judge, search.recipe, search.n_classes, levels, n_levels), score = gain;
    n_levels -= is_learnt;  // the missing were the last level
    if (search.task != SIDES) score = split_score(search.recipe, gain, space.noise(), n_levels, range.n, placement);
    if (!__ballot_sync(ALL_LANES, threadIdx.x == 0 && score > space.found()[column].score)) return;
    for (int level = threadIdx.x; level < n_levels; level += LANES)
        chosen[level] = (chosen[level] & MEMBER) | (levels.sides[level] + 1) << 14;
    if (threadIdx.x == 0)
        space.found()[column] = {gain, score, n_levels, SUBSET, is_learnt ? (int)levels.sides[n_levels] : (int)UNDECIDED};
}

// Keep, for each column, the better of what it has and its best split with the missing placed so.
__device__ inline void search_placement(const Space& space, const Search& search, const Range& range,
                                        const Column* columns, const Searched& searched, int placement) {
    for (int first = 0; first < searched.count; first += LANES) {
        int turn = first + threadIdx.x, column = space.column(searched, min(turn, searched.count - 1));
        bool has_gaps = search.recipe.gap_rule && (space.entry(range, range.n - 1, column) & NO_VALUE);
        Placements tried = placements_to_try(search.judge.criterion, search.recipe.gap_rule, has_gaps);
        bool wanted = turn < searched.count && tried.first <= placement && placement < tried.end &&
                      (search.task == SIDES ? column != search.barred && !columns[column].direction : columns[column].factor != 0);
        bool is_category = columns[column].is_category;
        Judge judge = search.judge;
        judge.direction = wanted ? columns[column].direction : 0;
        bool any_directed = __ballot_sync(ALL_LANES, judge.direction);  // so that the lanes share one loop
        if (wanted && !is_category) {
            const Entry* list = space.list(range, space.list_of()[column]);
            Found found = scan_column(space, search.task, search.weighted, any_directed, judge, list, range.n, placement);
            if (placement != GAPS_LEFT_OUT) found.score = split_score(search.recipe, found.gain, space.noise(), 0, range.n, placement);
            if (found.score > space.found()[column].score) space.found()[column] = found;
        }
        for (unsigned rest = __ballot_sync(ALL_LANES, wanted && is_category && placement != GAPS_LEFT); rest; rest &= rest - 1) {
            search_levels(space, search, range, __shfl_sync(ALL_LANES, column, __ffs(rest) - 1), placement);
            __syncthreads();
        }
    }
}

// Fills `space.found()`. Surrogates know no penalties.
__device__ inline void search_columns(const Space& space, const Search& search, const Range& range,
                                      const Column* columns, const Searched& searched) {
    for (int turn = threadIdx.x; turn < searched.count; turn += LANES)
        space.found()[space.column(searched, turn)] = {-1, -1, 0, BELOW, UNDECIDED};
    __syncthreads();
    int end = placements_to_try(search.judge.criterion, search.recipe.gap_rule, true).end;
#pragma unroll 1
    for (int placement = GAPS_LEFT_OUT; placement < end; ++placement)
        search_placement(space, search, range, columns, searched, placement);
    for (int turn = threadIdx.x; turn < searched.count && search.task != SIDES; turn += LANES) {
        int column = space.column(searched, turn);
        if (space.found()[column].score > 0) space.found()[column].score *= columns[column].factor;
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
