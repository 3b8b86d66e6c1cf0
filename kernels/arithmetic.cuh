// The formulas that decide a tree's bits: twins of engine/arithmetic.py, operation for operation.
// They must be compiled with --fmad=false.
#pragma once

#include "records.cuh"

enum Criterion { SQUARED_ERROR, POISSON, ABSOLUTE_ERROR, GINI, ENTROPY, TWOING, AGREEMENT, UNIT_LOSS };

constexpr int ALL_SUBSETS_UP_TO = 15, ORDERING_CLASSES = 8;
constexpr double LEAST_ASSOCIATION = 1e-10;

__device__ inline double infinity() { return __longlong_as_double(0x7ff0000000000000LL); }

__device__ inline i64 bit_length(i64 count) {
    return (__double_as_longlong((double)count) >> 52) - 1022;
}

__device__ inline double fixed_scale(double largest, i64 n_terms) {
    i64 exponent = (__double_as_longlong(largest) >> 52) - 1022;
    return __longlong_as_double((min(62 - bit_length(n_terms) - exponent, 1000LL) + 1023) << 52);
}

__device__ inline i64 fixed_weight(double weight, double scale) {
    return max(__double2ll_ru(weight * scale), 1LL);
}

__device__ inline i64 fixed_amount(double amount, double scale) {
    return __double2ll_rn(amount * scale);
}

__device__ inline double natural_log(double x) {
    i64 bits = __double_as_longlong(x), exponent = (bits - 0x3fe6a09e667f3bcdLL) >> 52;
    double mantissa = __longlong_as_double(bits - exponent * (1LL << 52));
    double s = (mantissa - 1) / (mantissa + 1), z = s * s;
    double series = 1. / 13 + z * (1. / 15 + z * (1. / 17 + z * (1. / 19 + z * (1. / 21))));
    series = 1 + z * (1. / 3 + z * (1. / 5 + z * (1. / 7 + z * (1. / 9 + z * (1. / 11 + z * series)))));
    return (double)exponent * 0.6931471805599453 + 2 * s * series;
}

__device__ inline double gain_term(int criterion, double left_sum, double right_sum, double left,
                                   double right) {
    if (criterion == POISSON || criterion == ENTROPY) {
        double total = left_sum + right_sum, weight = left + right;
        double on_left = left_sum * natural_log((left_sum * weight) / fmax(total * left, 1.0));
        return on_left + right_sum * natural_log((right_sum * weight) / fmax(total * right, 1.0));
    }
    double contrast = left_sum * right - right_sum * left;
    return criterion == TWOING ? fabs(contrast) : contrast * contrast;
}

// A gain whose division, the dearest step, is put off.
struct Fraction {
    double above, below;

    __device__ double value() const { return above / below; }

    // Whether value() is the greater, where `wanted`. Products decide, unless rounding could.
    __device__ bool exceeds(const Fraction& other, bool wanted) const {
        double theirs = other.above * below, lead = above * other.below - theirs;
        if (wanted & (fabs(lead) < theirs * 0x1p-40)) lead = value() - other.value();
        return wanted & (lead > 0);
    }
};

__device__ inline Fraction split_gain(int criterion, double terms, double left, double right) {
    if (criterion == POISSON || criterion == ENTROPY) return {fmax(terms, 0.0) + 0.0, 1};
    return {criterion == TWOING ? terms * terms / 4 : terms, (left * right) * (left + right)};
}

struct Agreements {
    double straight, turned;
};

__device__ inline Agreements agreements(i64 went_left, i64 left_weight, i64 all_went_left,
                                        i64 total_weight) {
    i64 straight = went_left + (total_weight - left_weight) - (all_went_left - went_left);
    return {(double)straight, (double)(total_weight - straight)};
}

__device__ inline double association(double agreeing, i64 went_left, i64 went_right) {
    return (agreeing - (double)max(went_left, went_right)) / (double)min(went_left, went_right);
}

__device__ inline double level_factor(double penalty, int n_levels, i64 n_rows) {
    return 1 - penalty * (1 - fmin(1.0, (double)bit_length(n_rows) / (double)(n_levels - 1)));
}

__device__ inline double unscaled_gain(int criterion, double gain, double weight_scale,
                                       double amount_scale) {
    if (criterion == POISSON) return 2 * gain / amount_scale;
    if (criterion == ENTROPY) return gain / amount_scale;
    return gain / amount_scale * weight_scale / amount_scale;
}

__device__ inline double node_mean(double centre, i64 total, i64 weight, double weight_scale,
                                   double amount_scale) {
    return centre + (double)total / (double)weight * (weight_scale / amount_scale);
}

__device__ inline double threshold_between(double lower, double upper) {
    double middle = lower / 2 + upper / 2;
    return (lower <= middle && middle < upper ? middle : lower) + 0.0;
}

__device__ inline double loss(int kind, double target, double exposure, double prediction) {
    if (kind == POISSON) {
        double expected = prediction * exposure;
        double ratio = natural_log(target) - natural_log(expected);
        return fmax(2 * (target * ratio - (target - expected)), 0.0) + 0.0;
    }
    double difference = target - prediction;
    return kind == UNIT_LOSS ? 1.0 : kind == ABSOLUTE_ERROR ? fabs(difference) : difference * difference;
}
