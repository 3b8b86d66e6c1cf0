// The formulas that decide a tree's bits: twins of engine/arithmetic.py, operation for operation.
// They must be compiled with --fmad=false.
#pragma once

#include "records.cuh"

enum Criterion { SQUARED_ERROR, POISSON, ABSOLUTE_ERROR, GINI, ENTROPY, TWOING, AGREEMENT, UNIT_LOSS };
enum GapRule { FOLLOW_SURROGATES, LEARN_IF_BETTER, ALWAYS_LEARN };
enum Placement { GAPS_LEFT_OUT, GAPS_RIGHT, GAPS_LEFT };

constexpr int ALL_SUBSETS_UP_TO = 15, ORDERING_CLASSES = 8;
constexpr double LEAST_ASSOCIATION = 1e-10;

__device__ inline bool has_logarithms(int criterion) { return criterion == POISSON || criterion == ENTROPY; }

__device__ inline bool is_centred(int criterion) { return criterion != POISSON; }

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
    if (has_logarithms(criterion)) {
        double total = left_sum + right_sum, weight = left + right;
        double on_left = left_sum * natural_log((left_sum * weight) / fmax(total * left, 1.0));
        return on_left + right_sum * natural_log((right_sum * weight) / fmax(total * right, 1.0));
    }
    double contrast = left_sum * right - right_sum * left;
    return criterion == TWOING ? fabs(contrast) : contrast * contrast;
}

__device__ inline bool goes_against(int direction, double left_sum, double right_sum, double left, double right) {
    return (double)direction * (left_sum * right - right_sum * left) > 0;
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
    if (has_logarithms(criterion)) return {fmax(terms, 0.0) + 0.0, 1};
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

struct Placements {
    int first, end;
};

__device__ inline Placements placements_to_try(int criterion, i64 gap_rule, bool has_gaps) {
    if (!has_gaps || gap_rule == FOLLOW_SURROGATES || criterion == AGREEMENT) return {GAPS_LEFT_OUT, GAPS_RIGHT};
    return {gap_rule == ALWAYS_LEARN ? GAPS_RIGHT : GAPS_LEFT_OUT, GAPS_LEFT + 1};
}

__device__ inline double split_score(const Recipe& recipe, double gain, double noise, int n_levels,
                                     i64 n_rows, int placement) {
    double degrees = fmax((double)(n_levels - 1) - recipe.free_degrees, 0.0);
    double charge = noise * (recipe.level_charge * degrees + (placement == GAPS_LEFT_OUT ? 0.0 : recipe.side_charge));
    if (gain < 0 || (charge > 0 && gain <= charge)) return -1;
    return (gain - charge) * (n_levels > 2 ? level_factor(recipe.level_penalty, n_levels, n_rows) : 1.0);
}

__device__ inline bool agrees_by_chance(const Recipe& recipe, double agreeing, const i64* totals, int n_levels) {
    double degrees = (double)(n_levels - 1) - recipe.free_degrees;
    if (recipe.level_charge == 0 || degrees <= 0) return false;
    double heavier = (double)max(totals[2], totals[3]), lighter = (double)min(totals[2], totals[3]);
    return agreeing - heavier <= lighter * (recipe.level_charge * sqrt(degrees / (double)totals[0]));
}

__device__ inline i64 scatter_term(i64 amount, i64 weight, double mean_slope, double scale) {
    double deviation = (double)amount - mean_slope * (double)weight;
    return fixed_amount(deviation * deviation, scale);
}

__device__ inline double scatter_scale(double mean_slope, i64 n_rows, bool weighted, bool has_classes) {
    double most = fixed_scale(0.5, n_rows), heaviest = weighted ? most : 2.0;
    double reach = (has_classes ? heaviest : most) + fabs(mean_slope) * heaviest;
    return fixed_scale(reach * reach, n_rows);
}

__device__ inline double noise_per_degree(int criterion, double scatter, i64 total, i64 weight, int n_present) {
    double variance = scatter / (double)weight;
    if (criterion == SQUARED_ERROR || criterion == GINI) return criterion == GINI ? 2 * variance : variance;
    double share = (double)max(total, 1LL) / (double)weight;
    if (criterion == POISSON) return variance / (2 * share);
    double rest = (double)max(weight - total, 1LL) / (double)weight;
    double entropy = variance / (share * rest) * ((double)(n_present - 1) / (double)n_present);
    return criterion == ENTROPY ? entropy : entropy * (2 * fmax(share, 0.5) * fmin(rest, 0.5));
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
    if (upper != upper) return infinity();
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
