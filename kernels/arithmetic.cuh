// The formulas that decide a tree's bits: twins of engine/arithmetic.py, operation for operation.
// They must be compiled with --fmad=false.
#pragma once

#include "records.cuh"

__device__ inline double infinity() { return __longlong_as_double(0x7ff0000000000000LL); }

__device__ inline double fixed_scale(double largest, i64 n_terms) {
    i64 exponent = (__double_as_longlong(largest) >> 52) - 1022;
    i64 bit_length = (__double_as_longlong((double)n_terms) >> 52) - 1022;
    return __longlong_as_double((min(62 - bit_length - exponent, 1000LL) + 1023) << 52);
}

__device__ inline i64 fixed_weight(double weight, double scale) {
    return __double2ll_ru(weight * scale);
}

__device__ inline i64 fixed_amount(double amount, double scale) {
    return __double2ll_rn(amount * scale);
}

__device__ inline double imbalance(i64 left_sum, i64 left_weight, i64 total_sum, i64 total_weight) {
    double left = (double)left_sum * (double)(total_weight - left_weight);
    double right = (double)(total_sum - left_sum) * (double)left_weight;
    return (left - right) * (left - right);
}

__device__ inline double split_gain(double numerator, i64 left_weight, i64 total_weight) {
    double left = (double)left_weight, right = (double)(total_weight - left_weight);
    return numerator / ((left * right) * (left + right));
}

__device__ inline double unscaled_gain(double gain, double weight_scale, double amount_scale) {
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

__device__ inline double loss(double target, double prediction, bool classify) {
    double difference = target - prediction;
    return classify ? (difference != 0 ? 1.0 : 0.0) : difference * difference;
}
