// Measure a node inside a subtree, and say what each of its members adds to a search.
// Lanes share the members. `rows` starts at the subtree's first one.
#pragma once

#include "extremes.cuh"
#include "subtree_space.cuh"

struct Measured {
    i64 weight;
    double weight_scale, amount_scale, value, risk;
    int n_labels;
};

template <typename Visit> __device__ void visit_members(const Space& space, const Range& range, Visit visit) {
    const Entry* members = space.members(range);
#pragma unroll 1
    for (int i = threadIdx.x; i < range.n; i += LANES) visit(members[i]);
}

__device__ inline Extremes extremes_of(const Space& space, const Rows& rows, const Range& range) {
    Extremes extremes;
    visit_members(space, range, [&](int member) { extremes.add(rows.target[member], weight_at(rows, member)); });
    extremes.merge_block();
    return extremes;
}

__device__ inline double scale_for(const Space& space, const Rows& rows, const Range& range,
                                   const Extremes& extremes, double centre, int power) {
    if (!rows.weight) return fixed_scale(extremes.reach(centre, power), range.n);
    double largest = 0;
    visit_members(space, range, [&](int member) { largest = fmax(largest, fabs(term_at(rows, member, centre, power))); });
    return fixed_scale(warp_reduce(largest, Most()), range.n);
}

__device__ inline void measure_targets(const Space& space, const Rows& rows, const Range& range,
                                       const Extremes& extremes, int criterion, Measured& node) {
    double centre = is_centred(criterion) ? extremes.centre : 0.0;
    node.amount_scale = scale_for(space, rows, range, extremes, centre, 1);
    i64 total = 0, squares = 0;
    visit_members(space, range, [&](int member) {
        total += space.amount()[member] = fixed_amount(term_at(rows, member, centre, 1), node.amount_scale);
    });
    total = warp_reduce(total, Sum());
    if (threadIdx.x == 0) space.totals()[2] = total;
    node.n_labels = 1;
    node.value = node_mean(centre, total, node.weight, node.weight_scale, node.amount_scale);
    if (criterion != SQUARED_ERROR) return;

    double square_scale = scale_for(space, rows, range, extremes, node.value, 2);
    visit_members(space, range, [&](int member) {
        squares += fixed_amount(term_at(rows, member, node.value, 2), square_scale);
    });
    node.risk = (double)warp_reduce(squares, Sum()) / square_scale;
}

__device__ inline void measure_classes(const Space& space, const Rows& rows, const Range& range,
                                       const double* class_unit, Measured& node,
                                       double* class_weight) {
    i64* own = space.lane_sums() + threadIdx.x;
    for (int k = 0; k < rows.n_classes; ++k) own[k * LANES] = 0;
    visit_members(space, range, [&](int member) { own[(int)rows.target[member] * LANES] += space.amount()[member]; });
    __syncthreads();
    for (int first = 0; first < rows.n_classes; first += LANES) {
        int k = first + threadIdx.x;
        i64 total = 0;
        if (k < rows.n_classes) {
            for (int lane = 0; lane < LANES; ++lane) total += space.lane_sums()[k * LANES + lane];
            class_weight[k] = (double)total / node.weight_scale;
        }
        // An absent class adds exactly 0 to any gain, so it gets no label.
        unsigned present = __ballot_sync(ALL_LANES, total > 0);
        if (total > 0) {
            int label = space.labels()[k] = node.n_labels + votes_before(present);
            space.totals()[2 + label] = total;
            if (class_unit) space.units()[label] = class_unit[k];
        }
        node.n_labels += __popc(present);
    }
    __syncthreads();
    visit_members(space, range, [&](int member) { space.label()[member] = space.labels()[(int)rows.target[member]]; });
}

// Also prepares the search for splits.
__device__ inline Measured measure(const Space& space, const Rows& rows, const Range& range,
                                   const Extremes& extremes, int criterion, const double* class_unit,
                                   double* class_weight) {
    double scale = rows.weight ? fixed_scale(extremes.heaviest, range.n) : 1.0;
    Measured node = {range.n, scale, scale, 0, 0, 0};
    if (rows.weight || rows.n_classes) {
        i64 *weights = rows.n_classes ? space.amount() : space.weight(), weight = 0;
        visit_members(space, range, [&](int member) { weight += weights[member] = fixed_weight_at(rows, member, scale); });
        node.weight = warp_reduce(weight, Sum());
    }
    if (threadIdx.x == 0) space.totals()[0] = range.n, space.totals()[1] = node.weight;
    if (rows.n_classes) measure_classes(space, rows, range, class_unit, node, class_weight);
    else measure_targets(space, rows, range, extremes, criterion, node);
    __syncthreads();
    return node;
}

// Prepares the search for surrogates, in which an undecided member weighs nothing.
//   own_weight  the sample's own, by row number; or null
__device__ inline void weigh_sides(const Space& space, const int* row, const double* own_weight,
                                   const Range& range) {
    double heaviest = 0;
    if (own_weight) {
        visit_members(space, range, [&](int member) { heaviest = fmax(heaviest, own_weight[row[member]]); });
        heaviest = warp_reduce(heaviest, Most());
    }
    double scale = fixed_scale(heaviest, range.n);
    i64 left = 0, right = 0;
    int count = 0;
    visit_members(space, range, [&](int member) {
        int side = space.side()[member];
        i64 weight = side == UNDECIDED ? 0 : own_weight ? fixed_weight(own_weight[row[member]], scale) : 1;
        space.amount()[member] = weight;
        count += side != UNDECIDED, left += side == LEFT ? weight : 0, right += side == RIGHT ? weight : 0;
    });
    count = warp_reduce(count, Sum()), left = warp_reduce(left, Sum()), right = warp_reduce(right, Sum());
    i64* totals = space.totals();
    if (threadIdx.x == 0) totals[0] = count, totals[1] = left + right, totals[2] = left, totals[3] = right;
    __syncthreads();
}
