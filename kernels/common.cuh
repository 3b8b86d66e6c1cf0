// Reading the table and the rows.
#pragma once

#include "arithmetic.cuh"

// CuPy forces -ftz=true, which would turn float32 subnormals into zeros. So no float32
// instruction is ever used: the bits are widened as integers.
__device__ inline double widen(unsigned bits) {
    u64 magnitude = bits & 0x7fffffffu;
    u64 bias = magnitude >= 0x7f800000u ? 0x7ff - 0xff : 1023 - 127;
    double value = magnitude < 0x800000u ? (double)(int)magnitude * 0x1p-149
                                         : __longlong_as_double((magnitude << 29) + (bias << 52));
    return bits >> 31 ? -value : value;
}

__device__ inline double value_at(const Matrix& X, i64 row, i64 column) {
    const char* cell = X.data + row * X.row_stride + column * X.column_stride;
    return X.is_double ? *(const double*)cell : widen(*(const unsigned*)cell);
}

__device__ inline bool is_missing(double value) { return value != value; }

// An integer that orders as the value does, the same for 0.0 and -0.0.
__device__ inline i64 sort_key(double value) {
    i64 bits = __double_as_longlong(value + 0.0);
    return bits ^ ((bits >> 63) & 0x7fffffffffffffffLL);
}

__device__ inline double weight_at(const Rows& rows, i64 position) {
    return rows.weight ? rows.weight[position] : 1.0;
}

__device__ inline i64 fixed_weight_at(const Rows& rows, i64 position, double scale) {
    return rows.weight ? fixed_weight(rows.weight[position], scale) : 1;
}

// w * (y - centre)^power, for a power of 1 or 2.
__device__ inline double term_at(const Rows& rows, i64 position, double centre, int power) {
    double offset = rows.target[position] - centre;
    return weight_at(rows, position) * (power == 2 ? offset * offset : offset);
}

// Which statistic a row adds to, the amount, and the row's weight, in its node's scales. The
// index is UNDECIDED for a row that is left out.
struct Statistic {
    int index;
    i64 amount, weight;

    // As a count, a weight and statistics.
    __device__ i64 operator[](int field) const {
        return field == 0 ? 1 : field == 1 ? weight : field == 2 + index ? amount : 0;
    }
};

__device__ inline Statistic statistic(const Rows& rows, i64 position, const Facts& node) {
    i64 weight = fixed_weight_at(rows, rows.by_side ? rows.row[position] : position, node.weight_scale);
    if (rows.by_side) return {rows.side[position], weight, weight};
    if (rows.n_classes) return {(int)rows.target[position], weight, weight};
    return {0, fixed_amount(term_at(rows, position, node.centre, 1), node.amount_scale), weight};
}

__device__ inline int count_statistics(const Rows& rows) { return max((int)rows.n_classes, 1); }

// Twins of histogram_shape in engine/staged/stages.py.
__device__ inline int count_bands(const Rows& rows) { return rows.n_classes ? rows.n_classes : 2; }

__device__ inline int count_fields(const Rows& rows) {
    return (rows.n_classes ? 1 : 2) + (rows.weight ? 1 : 0);
}

// A field of a histogram's bin, as a count, a weight and statistics.
__device__ inline i64 bin_field(const Rows& rows, const i64* cells, int field) {
    int fields = count_fields(rows), weight = rows.weight ? fields - 1 : 0;
    if (field >= 2) return rows.n_classes ? cells[(field - 2) * fields + weight] : cells[1] + cells[fields + 1];
    i64 sum = 0;
    for (int band = 0; band < count_bands(rows); ++band) sum += cells[band * fields + field * weight];
    return sum;
}

// A row's band is its class, or whether it lies above the node's mean.
__device__ inline int band_of(const Rows& rows, const Statistic& row, const Facts& node) {
    return rows.n_classes ? row.index : (double)row.amount > node.mean_slope * (double)row.weight;
}

// Doubles that are not negative order as their bits do, and -1 comes below them all.
__device__ inline void atomic_raise(double* target, double value) {
    atomicMax((i64*)target, __double_as_longlong(value));
}

__device__ inline void atomic_add(i64* target, i64 value) { atomicAdd((u64*)target, (u64)value); }

// Add a row to a bin of histograms in global memory.
__device__ inline void add_to_bin(const Rows& rows, i64* histograms, i64 bin, int band, const Statistic& row) {
    int fields = count_fields(rows);
    i64* cell = histograms + (bin * count_bands(rows) + band) * fields;
    atomic_add(cell, 1);
    if (fields > 1) atomic_add(cell + 1, row.amount);
    if (fields > 2) atomic_add(cell + 2, row.weight);
}
