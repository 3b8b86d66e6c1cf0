// Which way a row goes at a node.
#pragma once

#include "common.cuh"

// Where a Rule, or a Node's own split, sends a value.
template <typename Split>
__device__ int side_by(const Split& rule, const int* levels, double value) {
    if (is_missing(value)) return UNDECIDED;
    if (rule.kind != SUBSET) return (value > rule.cut) != (rule.kind == ABOVE);
    const int* entries = levels + (i64)rule.cut + 1;
    int level = (int)value, low = 0;
    for (int count = entries[-1]; count > 1; count -= count / 2)
        if (entries[low + count / 2] >> 1 <= level) low += count / 2;
    return entries[low] >> 1 == level ? entries[low] & 1 : (int)UNDECIDED;
}

// For a row that the split cannot place: the first surrogate that can, or the default.
template <typename Split>
__device__ int fallback_side(const Matrix& X, i64 row, const Split& node, const Rule* rules, const int* levels) {
    for (int rank = 0; rank < node.n_surrogates; ++rank) {
        Rule rule = rules[node.first_rule + node.n_competitors + rank];
        int side = side_by(rule, levels, value_at(X, row, rule.feature));
        if (side != UNDECIDED) return side;
    }
    return node.default_side;
}
