// The memory in which one warp grows a subtree.
//
// The subtree's rows are its members, numbered from 0. Each column lists them by value, the
// missing last, and a node is a range of positions in every list.
#pragma once

#include "subsets.cuh"

typedef unsigned short Entry;        // a member, and two flags:
constexpr Entry NEW_VALUE = 0x8000;  // its value differs from the one before it in the list
constexpr Entry NO_VALUE = 0x4000;
constexpr Entry MEMBER = NO_VALUE - 1;
constexpr int LANES = 32;

struct Range {
    unsigned short start, n, level, unused;
};

struct Column {
    double factor;
    int is_category, wants_surrogates;
};

// The columns of a search, by precedence.
struct Searched {
    const int* listed;  // null for all, in their own order
    int count;

    __device__ int operator[](int turn) const { return listed ? listed[turn] : turn; }
};

// A column's best split in the current node.
struct Found {
    double gain, score;  // the score is penalised, and negative once the column is out of the race
    int place;           // positions left of the cut, or the number of levels
    int kind;
};

// Sizes, then byte offsets. engine/cuda/subtrees.py lays them out, and gives each array's shape.
struct Layout {
    i64 capacity, n_columns, most_levels, bytes;
    i64 amount, weight, pending, lane_sums, totals, labels, units, found, drawn, lists, label, side;
    i64 chosen, level_table, level_sums, level_keys, level_order, level_sides;
};

// One lane's sums, among those of all lanes.
struct LaneSums {
    i64* first;
    __device__ i64& operator[](int field) const { return first[field * LANES]; }
};

struct Space {
    char* base;
    const Layout& at;

    // By member, for the current search. The first two also serve to sort.
    __device__ i64* amount() const { return (i64*)(base + at.amount); }
    __device__ i64* weight() const { return (i64*)(base + at.weight); }  // 0 if it is left out
    __device__ unsigned short* label() const { return (unsigned short*)(base + at.label); }
    __device__ signed char* side() const { return (signed char*)(base + at.side); }

    __device__ Range* pending() const { return (Range*)(base + at.pending); }
    __device__ i64* totals() const { return (i64*)(base + at.totals); }
    __device__ int* labels() const { return (int*)(base + at.labels); }  // numbers present classes
    __device__ double* units() const { return (double*)(base + at.units); }
    __device__ Found* found() const { return (Found*)(base + at.found); }
    __device__ int* drawn() const { return (int*)(base + at.drawn); }  // all columns, shuffled
    __device__ i64* lane_sums() const { return (i64*)(base + at.lane_sums); }

    // By level: where its run starts in the list, with its side plus 1 in the two top bits.
    __device__ Entry* chosen(int column) const {
        return (Entry*)(base + at.chosen) + column * at.most_levels;
    }

    __device__ LevelSpace levels() const {
        return {(i64*)(base + at.level_table), (i64*)(base + at.level_sums),
                (i64*)(base + at.level_keys), (int*)(base + at.level_order),
                (signed char*)(base + at.level_sides)};
    }

    // Columns vary fastest, so that lanes read side by side.
    __device__ Entry& entry(int half, int position, int column) const {
        return ((Entry*)(base + at.lists))[(half * at.capacity + position) * at.n_columns + column];
    }

    __device__ Entry entry(const Range& range, int i, int column) const {
        return entry(range.level & 1, range.start + i, column);
    }

    __device__ int member(const Range& range, int i, int column = 0) const {
        return entry(range, i, column) & MEMBER;
    }

    template <typename Sums> __device__ void add(Sums sums, int member, int sign) const {
        sums[0] += sign * (weight()[member] > 0);
        sums[1] += sign * weight()[member];
        sums[2 + label()[member]] += sign * amount()[member];
    }
};
