// Bounds on the gains inside a bin, or a part of one. engine/cpu/bounds.py explains the corners.
#pragma once

#include "gains.cuh"

// The highest gain among corners, for one statistic of a column's present rows.
struct Corners {
    int criterion, direction;
    double weight, total, highest;

    __device__ void add(double left, double left_sum) {
        double right = weight - left, right_sum = total - left_sum;
        if (!(left > 0 && right > 0)) return;
        if (direction && goes_against(direction, left_sum, right_sum, left, right)) return;
        if (criterion != SQUARED_ERROR) left_sum = fmax(left_sum, 0.0), right_sum = fmax(right_sum, 0.0);
        double term = gain_term(criterion, left_sum, right_sum, left, right);
        highest = fmax(highest, split_gain(criterion, term, left, right).value());
    }
};

__device__ inline double regression_bound(const Judge& judge, const Rows& rows, const Facts& node,
                                          const i64* cells, const i64* after, const i64* totals) {
    int fields = count_fields(rows), weight_field = rows.weight ? 2 : 0;
    double mean = node.mean_slope;
    double down = (double)cells[1] - mean * (double)cells[weight_field];
    double up = (double)cells[fields + 1] - mean * (double)cells[fields + weight_field];
    double climb = node.rise > 0 ? up / node.rise : 0.0;
    double descent = node.fall < 0 ? down / node.fall : 0.0;
    double start = (double)(after[1] - bin_field(rows, cells, 1)), end = (double)after[1];
    double first = (double)(after[2] - bin_field(rows, cells, 2)), last = (double)after[2];
    double rising = up + mean * climb, falling = down + mean * descent;
    Corners corners = {judge.criterion, judge.direction, (double)totals[1], (double)totals[2], 0};
    corners.add(start, first);
    corners.add(start + climb, first + rising);
    corners.add(end - descent, last - falling);
    corners.add(start + descent, first + falling);
    corners.add(end - climb, last - rising);
    corners.add(end, last);
    return corners.highest + node.padding;
}

__device__ inline double class_bound(const Judge& judge, const Rows& rows, const Facts& node,
                                     const i64* cells, const i64* after, const i64* totals) {
    i64 start = after[1] - bin_field(rows, cells, 1), end = after[1];
    if (judge.criterion == AGREEMENT) {
        i64 went_left = bin_field(rows, cells, 2), went_right = bin_field(rows, cells, 3);
        return fmax(agreements(after[2], start + went_left, totals[2], totals[1]).straight,
                    agreements(after[2] - went_left, start + went_right, totals[2], totals[1]).turned);
    }
    bool twoing = judge.criterion == TWOING;
    double bound = 0;
    for (int field = 2; field < 2 + judge.n_sums; ++field) {
        if (totals[field] == 0) continue;
        i64 own = bin_field(rows, cells, field);
        double first = (double)(after[field] - own), last = (double)after[field];
        int direction = field == 2 ? -judge.direction : judge.direction;  // it is the second class's
        Corners corners = {twoing ? (int)GINI : judge.criterion, direction, (double)totals[1], (double)totals[field], 0};
        corners.add((double)start, first);
        corners.add((double)(start + own), last);
        corners.add((double)(end - own), first);
        corners.add((double)end, last);
        bound += twoing ? sqrt(corners.highest + node.padding) : corners.highest;
    }
    return (twoing ? bound * bound / 4 : bound) + node.padding;
}

struct BinBound {
    double edge;     // the gain at the bin's end, or -1
    double highest;  // no allowed cut in the bin or at its end gains more
    int inside;      // rows to sort to try the cuts inside; 0 if there is none
};

// `cells` is the bin's histogram, and `after` the sums up to its end.
__device__ inline BinBound bound_bin(const Judge& judge, const Rows& rows, const Facts& node,
                                     const i64* cells, const i64* after, const i64* totals, bool single) {
    i64 count = bin_field(rows, cells, 0);
    double edge = count ? divide(judge, after, totals).verdict(judge).gain : -1.0;
    bool allowed = after[0] > judge.min_leaf && after[0] - count < totals[0] - judge.min_leaf;
    if (count < 2 || !allowed || single) return {edge, edge, 0};
    double bound = rows.n_classes ? class_bound(judge, rows, node, cells, after, totals)
                                  : regression_bound(judge, rows, node, cells, after, totals);
    return {edge, bound < infinity() ? fmax(edge, bound) : infinity(), (int)count};
}
