// The gain of dividing a node. "Sums" are anything indexed as a count, a weight, then statistics.
#pragma once

#include "block.cuh"
#include "common.cuh"

struct Judge {
    int criterion, n_sums;
    i64 min_leaf;
    double min_weight;    // in the node's fixed point
    const double* units;  // each statistic's class_unit, or null
    int direction = 0;    // the column's, as in `Job`
    int n_present = 0;    // with so many rows on its left, a cut only parts present from missing
};

__device__ inline Judge make_judge(const Recipe& recipe, double weight_scale, int n_sums,
                                   const double* units) {
    return {(int)recipe.criterion, n_sums, recipe.min_leaf, recipe.min_weight * weight_scale, units};
}

// For the cuts of a column in a large node.
//   directions  by column, or null
//   totals      the last of the column's sums in `through`, which all must be known
__device__ inline void direct(Judge& judge, const signed char* directions, i64 column, const i64* totals) {
    if (directions) judge.direction = directions[column], judge.n_present = (int)totals[-2 - judge.n_sums];
}

struct Verdict {
    double gain;  // -1 if the limits bar the division
    int kind;
};

// Takes the fields in order, so that a thread never has to hold them all.
struct Division {
    bool enough_rows, is_directed, is_against = false;
    i64 left_weight, weight;
    double terms = -0.0;  // unlike 0.0, adding it can be compiled away
    double own_left = 0, own_right = 0;
    Agreements agreeing = {0, 0};

    __device__ void add(const Judge& judge, int field, i64 left, i64 total) {
        if (field == 0) {
            enough_rows = left >= judge.min_leaf && total - left >= judge.min_leaf;
            is_directed = (judge.direction != 0) & ((int)left != judge.n_present);
        } else if (field == 1) {
            left_weight = left, weight = total;
            if (!judge.units) own_left = (double)left, own_right = (double)(total - left);
        } else if (judge.criterion == AGREEMENT) {
            if (field == 2) agreeing = agreements(left, left_weight, total, weight);
        } else {
            double on_left = (double)left, on_right = (double)(total - left);
            terms += gain_term(judge.criterion, on_left, on_right, (double)left_weight,
                               (double)(weight - left_weight));
            if (field == 1 + judge.n_sums)  // the last statistic decides
                is_against = goes_against(judge.direction, on_left, on_right, (double)left_weight, (double)(weight - left_weight));
            if (judge.units)
                own_left += on_left * judge.units[field - 2], own_right += on_right * judge.units[field - 2];
        }
    }

    __device__ bool is_allowed(const Judge& judge) const {
        return enough_rows & !(is_directed & is_against) & !(own_left < judge.min_weight) & !(own_right < judge.min_weight);
    }

    __device__ Fraction gain(const Judge& judge) const {
        if (judge.criterion == AGREEMENT) return {fmax(agreeing.straight, agreeing.turned), 1};
        return split_gain(judge.criterion, terms, (double)left_weight, (double)(weight - left_weight));
    }

    __device__ int kind() const { return agreeing.straight < agreeing.turned ? ABOVE : BELOW; }

    __device__ Verdict verdict(const Judge& judge) const {
        if (!is_allowed(judge)) return {-1, BELOW};
        return {gain(judge).value(), kind()};
    }
};

// A class that is absent adds exactly 0 to any gain.
template <typename Totals> __device__ bool is_idle(const Judge& judge, const Totals& totals, int field) {
    return field >= 2 && judge.n_sums > 2 && totals[field] == 0;
}

template <typename Left, typename Totals>
__device__ Division divide(const Judge& judge, const Left& left, const Totals& totals) {
    Division division;
    division.add(judge, 0, left[0], totals[0]);
    division.add(judge, 1, left[1], totals[1]);
    auto add = [&](int field) {
        if (!is_idle(judge, totals, field)) division.add(judge, field, left[field], totals[field]);
    };
    add(2);  // apart, so that a judge with a fixed one or two sums leaves no loop
#pragma unroll 1
    for (int field = 3; field < 2 + judge.n_sums; ++field) add(field);
    return division;
}

struct Best {
    Verdict verdict;
    i64 place;
};

// The highest gain in the block, and among equals the lowest place.
__device__ inline Best block_best(Best own) {
    double gain = block_reduce(own.verdict.gain, Most());
    i64 packed = own.verdict.gain == gain ? 4 * own.place + own.verdict.kind : 0x7fffffffffffffffLL;
    packed = block_reduce(packed, Least());
    return {{gain, (int)(packed & 3)}, packed >> 2};
}

// The block's best cut after any of the first n items for which is_cut(i) holds, a thread to an
// item. item(i) gives an item's sums. `carried` starts as the sums before the first, and is spent.
template <typename Item, typename IsCut>
__device__ Best best_prefix(const Judge& judge, i64 n, Item item, IsCut is_cut, const i64* totals,
                            i64* carried) {
    Best best = {{-1, BELOW}, 0};
    for (i64 first = 0; first < n; first += block_size()) {
        __syncthreads();
        i64 i = first + threadIdx.x;
        auto sums = item(min(i, n - 1));
        Division division;
        for (int field = 0; field < 2 + judge.n_sums; ++field) {
            if (is_idle(judge, totals, field)) continue;
            i64 before = carried[field];
            Scan<i64> scan = block_scan(i < n ? sums[field] : 0LL);
            if (threadIdx.x == 0) carried[field] = before + scan.total;
            division.add(judge, field, before + scan.through, totals[field]);
        }
        if (i < n && is_cut(i)) {
            Verdict verdict = division.verdict(judge);
            if (verdict.gain > best.verdict.gain) best = {verdict, i};
        }
    }
    return block_best(best);
}
