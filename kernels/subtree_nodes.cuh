// Measure a node inside a subtree, and say what each of its members adds to a search.
// Lanes share the members. `rows` starts at the subtree's first one.
#pragma once

#include "extremes.cuh"
#include "subtree_space.cuh"

struct Measured {
    i64 weight;
    double weight_scale, amount_scale, value, risk;
    int n_labels;
    bool impure;
};

__device__ inline double scale_for(const Space& space, const Rows& rows, const Range& range,
                                   double centre, int power) {
    double largest = 0;
    for (int i = threadIdx.x; i < range.n; i += LANES)
        largest = fmax(largest, fabs(term_at(rows, space.member(range, i), centre, power)));
    return fixed_scale(warp_reduce(largest, Most()), range.n);
}

__device__ inline void measure_targets(const Space& space, const Rows& rows, const Range& range,
                                       int criterion, double centre, Measured& node) {
    node.amount_scale = scale_for(space, rows, range, centre, 1);
    i64 total = 0, squares = 0;
    for (int i = threadIdx.x; i < range.n; i += LANES) {
        int member = space.member(range, i);
        total += space.amount()[member] =
            fixed_amount(term_at(rows, member, centre, 1), node.amount_scale);
        space.label()[member] = 0;
    }
    total = warp_reduce(total, Sum());
    if (threadIdx.x == 0) space.totals()[2] = total;
    node.n_labels = 1;
    node.value = node_mean(centre, total, node.weight, node.weight_scale, node.amount_scale);
    if (criterion != SQUARED_ERROR) return;

    double square_scale = scale_for(space, rows, range, node.value, 2);
    for (int i = threadIdx.x; i < range.n; i += LANES)
        squares += fixed_amount(term_at(rows, space.member(range, i), node.value, 2), square_scale);
    node.risk = (double)warp_reduce(squares, Sum()) / square_scale;
}

__device__ inline void measure_classes(const Space& space, const Rows& rows, const Range& range,
                                       const double* class_unit, Measured& node,
                                       double* class_weight) {
    LaneSums own = {space.lane_sums() + threadIdx.x};
    for (int k = 0; k < rows.n_classes; ++k) own[k] = 0;
    for (int i = threadIdx.x; i < range.n; i += LANES) {
        int member = space.member(range, i);
        own[(int)rows.target[member]] += space.weight()[member];
    }
    __syncthreads();
    for (int first = 0; first < rows.n_classes; first += LANES) {
        int k = first + threadIdx.x;
        i64 total = 0;
        if (k < rows.n_classes) {
            for (int lane = 0; lane < LANES; ++lane)
                total += space.lane_sums()[k * LANES + (lane + k) % LANES];  // across the banks
            class_weight[k] = (double)total / node.weight_scale;
        }
        // An absent class adds exactly 0 to any gain, so it gets no label.
        unsigned present = __ballot_sync(ALL_LANES, total > 0);
        if (total > 0) {
            int label = space.labels()[k] = node.n_labels + __popc(present & ((1u << threadIdx.x) - 1));
            space.totals()[2 + label] = total;
            if (class_unit) space.units()[label] = class_unit[k];
        }
        node.n_labels += __popc(present);
    }
    __syncthreads();
    for (int i = threadIdx.x; i < range.n; i += LANES) {
        int member = space.member(range, i);
        space.amount()[member] = space.weight()[member];
        space.label()[member] = space.labels()[(int)rows.target[member]];
    }
}

// Also prepares the search for splits.
__device__ inline Measured measure(const Space& space, const Rows& rows, const Range& range,
                                   int criterion, const double* class_unit, double* class_weight) {
    Extremes extremes;
    for (int i = threadIdx.x; i < range.n; i += LANES) {
        int member = space.member(range, i);
        extremes.add(rows.target[member], weight_at(rows, member));
    }
    extremes.merge_block();
    double scale = rows.weight ? fixed_scale(extremes.heaviest, range.n) : 1.0;
    Measured node = {0, scale, scale, 0, 0, 0, extremes.low < extremes.high};
    for (int i = threadIdx.x; i < range.n; i += LANES) {
        int member = space.member(range, i);
        node.weight += space.weight()[member] = fixed_weight_at(rows, member, scale);
    }
    node.weight = warp_reduce(node.weight, Sum());
    if (threadIdx.x == 0) space.totals()[0] = range.n, space.totals()[1] = node.weight;
    if (rows.n_classes) measure_classes(space, rows, range, class_unit, node, class_weight);
    else measure_targets(space, rows, range, criterion, criterion == POISSON ? 0.0 : extremes.centre, node);
    __syncthreads();
    return node;
}

// Prepares the search for surrogates. `own` has the sample's own weights, by row number.
__device__ inline void label_by_side(const Space& space, const Rows& own, const Range& range) {
    double heaviest = 0;
    for (int i = threadIdx.x; i < range.n; i += LANES)
        heaviest = fmax(heaviest, weight_at(own, own.row[space.member(range, i)]));
    double scale = fixed_scale(warp_reduce(heaviest, Most()), range.n);
    i64 count = 0, left = 0, right = 0;
    for (int i = threadIdx.x; i < range.n; i += LANES) {
        int member = space.member(range, i), side = space.side()[member];
        i64 weight = side == UNDECIDED ? 0 : fixed_weight_at(own, own.row[member], scale);
        space.amount()[member] = space.weight()[member] = weight;
        space.label()[member] = side == RIGHT;
        count += side != UNDECIDED, left += side == LEFT ? weight : 0, right += side == RIGHT ? weight : 0;
    }
    count = warp_reduce(count, Sum()), left = warp_reduce(left, Sum()), right = warp_reduce(right, Sum());
    i64* totals = space.totals();
    if (threadIdx.x == 0) totals[0] = count, totals[1] = left + right, totals[2] = left, totals[3] = right;
    __syncthreads();
}
