// The records that kernels exchange with the host. Those passed by value are laid out from their
// declarations. Those in arrays have a NumPy twin in tree/records.py or staged/stages.py, which
// documents their fields.
#pragma once

typedef long long i64;
typedef unsigned long long u64;

constexpr int N_BINS = 256, MISSING_BIN = N_BINS - 1;

enum Kind { BELOW, ABOVE, SUBSET };
enum Side { LEFT, RIGHT, UNDECIDED = -1 };

struct Matrix {
    const char* data;
    i64 row_stride, column_stride, is_double;  // strides in bytes
};

// A row of codes is padded to whole groups of 32, so that it can be read in vectors.
struct Bins {
    const unsigned char* codes;
    i64 stride;
};

// With `by_side`, the classes are the sides, and `weight` is the sample's own, by row number.
struct Rows {
    int* row;
    double* target;
    double* weight;  // null without weights
    signed char* side;
    i64 by_side;
    i64 n_classes;  // 0 in regression
};

struct Recipe {
    i64 criterion, max_depth, min_split, min_leaf, max_competitors, max_surrogates;
    double min_weight, level_penalty;
    i64 max_features;  // 0 for every column, in their own order
};

struct Tile {
    i64 node, begin, end;
};

struct Facts {
    i64 begin, n, weight;
    double centre, weight_scale, amount_scale, mean_slope, rise, fall, padding;
};

struct Cut {
    i64 column, bin;
    double value;
};

struct Subtree {
    i64 begin, n, depth;
    u64 start_key;
};

struct Node {
    int feature, size, n, depth;
    double weight, value, risk, cut, gain;
    i64 first_rule;
    int n_missing;
    unsigned char n_competitors, n_surrogates, kind, default_side;
};

struct Rule {
    int feature, kind;
    double cut, merit, association;
};

struct __align__(16) Route {
    double threshold;
    int feature, right;
};
