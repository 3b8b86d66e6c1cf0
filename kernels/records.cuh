// The records that kernels take by value. The host lays them out from these declarations.
//
// The other way round, engine/cuda/sources.py declares the records that are written in Python, and
// the types i64 and u64, ahead of every file: Recipe (engine/base.py); Tile, Facts, Cut and Subtree
// (engine/staged/stages.py); Node, Rule and Route (tree/records.py); and an ensemble's Step.
#pragma once

constexpr int N_BINS = 256, MISSING_BIN = N_BINS - 1, LAST_BIN = MISSING_BIN - 1;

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
