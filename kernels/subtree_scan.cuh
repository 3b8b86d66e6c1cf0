// One lane scans a numeric column of a node inside a subtree.
//
// This loop is most of a deep tree's work. It is written once, and compiled for each common case
// with the criterion fixed and the sums in registers.
#pragma once

#include "subtree_space.cuh"

enum Task { REGRESSION, CLASSES, SIDES };

__device__ inline Statistic member_statistic(const Space& space, Task task, bool weighted, int member) {
    if (task == REGRESSION) return {0, space.amount()[member], weighted ? space.weight()[member] : 1};
    i64 weight = weighted ? space.amount()[member] : 1;
    return {task == SIDES ? space.side()[member] : space.label()[member], weight, weight};
}

// The sums of up to N statistics. Registers cannot be indexed at run time, so each is tested.
template <int N> struct RegisterSums {
    i64 sum[N];

    __device__ i64 get(int index) const {
        i64 found = sum[0];
#pragma unroll
        for (int k = 1; k < N; ++k) found = k == index ? sum[k] : found;
        return found;
    }

    __device__ void add(int index, i64 amount) {
#pragma unroll
        for (int k = 0; k < N; ++k) sum[k] += N == 1 || k == index ? amount : 0;
    }

    __device__ void start(int n_sums, const i64* from) {
#pragma unroll
        for (int k = 0; k < N; ++k) sum[k] = from && k < n_sums ? from[k] : 0;
    }
};

// The sums of any number, among those of the other lanes.
struct MemorySums {
    i64* first;

    __device__ i64 get(int index) const { return first[index * LANES]; }
    __device__ void add(int index, i64 amount) { first[index * LANES] += amount; }

    __device__ void start(int n_sums, const i64* from) {
#pragma unroll 1
        for (int k = 0; k < n_sums; ++k) first[k * LANES] = from ? from[k] : 0;
    }
};

template <typename Sums> struct Tally {
    bool weighted;
    int count;
    i64 weight;
    Sums sums;

    __device__ i64 operator[](int field) const {
        return field == 0 || (field == 1 && !weighted) ? count : field == 1 ? weight : sums.get(field - 2);
    }

    __device__ void add(Task task, const Statistic& member, int sign) {
        if (task == SIDES && member.index == UNDECIDED) return;
        count += sign, weight += sign * member.weight;
        sums.add(member.index, sign * member.amount);
    }
};

template <typename Sums>
__device__ Found scan_list(const Space& space, Task task, bool weighted, Judge judge,
                           const Entry* list, int n, int placement, Sums left_sums, Sums total_sums) {
    auto statistic = [&](unsigned entry) { return member_statistic(space, task, weighted, entry & MEMBER); };
    i64 stride = space.at.n_columns;
    Tally<Sums> left = {weighted, 0, 0, left_sums};
    Tally<Sums> totals = {weighted, (int)space.totals()[0], space.totals()[1], total_sums};
    left.sums.start(judge.n_sums, nullptr), totals.sums.start(judge.n_sums, space.totals() + 2);
    int n_rows = n;
#pragma unroll 1
    for (; n && (list[(n - 1) * stride] & NO_VALUE); --n) {
        if (placement == GAPS_LEFT_OUT) totals.add(task, statistic(list[(n - 1) * stride]), -1);
        if (placement == GAPS_LEFT) left.add(task, statistic(list[(n - 1) * stride]), 1);
    }

    // Where every member counts, the limit on rows is one on places, and need not be tested.
    int least = task == SIDES ? 1 : judge.min_leaf;
    int first = placement == GAPS_LEFT ? max(least - (n_rows - n), 1) : least;
    int last = placement == GAPS_RIGHT ? min(n, n_rows - least) : n - least;
    judge.n_present = placement == GAPS_RIGHT ? n : 0;
    if (task != SIDES) judge.min_leaf = -0x7fffffffffffffffLL - 1;
#pragma unroll 1
    for (int i = 0; i < min(first, n); ++i, list += stride) left.add(task, statistic(*list), 1);

    Fraction best = {-1, 1};
    int place = 0, kind = BELOW;
    unsigned next = *list;
#pragma unroll 1
    for (int i = first; i <= last; ++i) {
        unsigned entry = next;
        next = *(list += stride);  // asked for a whole turn before its use
        Division division = divide(judge, left, totals);
        Fraction gain = division.gain(judge);
        bool is_cut = (entry >= NEW_VALUE) & division.is_allowed(judge);
        if (task == SIDES ? is_cut & (gain.above > best.above) : gain.exceeds(best, is_cut))
            best = gain, place = i, kind = division.kind();
        left.add(task, statistic(entry), 1);
    }
    return {best.value(), best.value(), place, kind, placement == GAPS_LEFT_OUT ? UNDECIDED : placement == GAPS_RIGHT ? RIGHT : LEFT};
}

template <int CRITERION, bool WEIGHTED, bool DIRECTED = false>
__device__ Found scan_for(const Space& space, const Judge& judge, const Entry* list, int n, int placement) {
    constexpr Task task = CRITERION == SQUARED_ERROR ? REGRESSION : CRITERION == AGREEMENT ? SIDES : CLASSES;
    constexpr int N = task == REGRESSION ? 1 : 2;
    Judge fixed = {CRITERION, N, judge.min_leaf, -infinity(), nullptr, DIRECTED ? judge.direction : 0};
    return scan_list(space, task, WEIGHTED, fixed, list, n, placement, RegisterSums<N>(), RegisterSums<N>());
}

template <int CRITERION>
__device__ Found scan_common(const Space& space, bool weighted, bool directed, const Judge& judge,
                             const Entry* list, int n, int placement) {
    if (directed)
        return weighted ? scan_for<CRITERION, true, true>(space, judge, list, n, placement)
                        : scan_for<CRITERION, false, true>(space, judge, list, n, placement);
    return weighted ? scan_for<CRITERION, true>(space, judge, list, n, placement)
                    : scan_for<CRITERION, false>(space, judge, list, n, placement);
}

// Unless `directed`, the judge's direction is 0.
__device__ inline Found scan_column(const Space& space, Task task, bool weighted, bool directed,
                                    const Judge& judge, const Entry* list, int n, int placement) {
    if (task == SIDES) return scan_for<AGREEMENT, true>(space, judge, list, n, GAPS_LEFT_OUT);
    if (judge.min_weight == 0 && judge.criterion == SQUARED_ERROR)
        return scan_common<SQUARED_ERROR>(space, weighted, directed, judge, list, n, placement);
    if (judge.min_weight == 0 && judge.criterion == GINI && judge.n_sums == 2)
        return scan_common<GINI>(space, weighted, directed, judge, list, n, placement);
    if (judge.n_sums <= 3)
        return scan_list(space, task, weighted, judge, list, n, placement, RegisterSums<3>(), RegisterSums<3>());
    i64* own = space.lane_sums() + threadIdx.x;
    return scan_list(space, CLASSES, weighted, judge, list, n, placement, MemorySums{own},
                     MemorySums{own + judge.n_sums * LANES});
}
