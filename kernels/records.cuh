// The records that kernels exchange with the host. Each has a NumPy twin of the same layout, in
// engine/base.py, engine/staged/stages.py or engine/cuda/launch.py, which documents its fields.
#pragma once

typedef long long i64;
typedef unsigned long long u64;

constexpr int N_BINS = 256;

struct Matrix {
    const char* data;
    i64 row_stride, column_stride, is_double;  // strides in bytes
};

struct Bins {
    const unsigned char* codes;  // (rows, columns)
    i64 n_columns;
};

struct Rows {
    int* row;
    double* target;
    double* weight;  // null without weights
    i64 n_classes;   // 0 in regression
};

struct Limits {
    i64 max_depth, min_split, min_leaf;
};

struct Tile {
    i64 node, begin, end;
};

struct Facts {
    i64 begin, n, weight;
    double centre, weight_scale, amount_scale, mean_slope, rise, fall, padding;
};

struct Split {
    double gain, value;
    i64 column, bin, next_bin, destination;
};

struct Subtree {
    i64 begin, n, depth;
};

struct Node {
    int feature, size, n, depth;
    double threshold, gain, weight, value, risk;
};

struct __align__(16) Route {
    double threshold;
    int feature, right;
};
