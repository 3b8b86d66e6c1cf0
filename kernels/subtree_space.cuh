// The memory in which one warp grows a subtree.
//
// The subtree's rows are its members, numbered from 0. A column's list has them by value, the
// missing last, and a node is a range of positions in every list.
//
// Only what is read by member, and so at random, lies in shared memory. Lanes read the lists side
// by side and in order, which global memory serves well, so the number of columns costs no warps.
#pragma once

#include "subsets.cuh"

typedef unsigned short Entry;        // a member, and two flags:
constexpr Entry NEW_VALUE = 0x8000;  // its value differs from the one before it in the list
constexpr Entry NO_VALUE = 0x4000;
constexpr Entry MEMBER = NO_VALUE - 1;

struct Range {
    int start, n, level;
    int n_lists;  // the columns that this node and those above it have sorted
};

struct Column {
    double factor;
    int is_category, wants_surrogates, direction;
};

// The columns of a search, by precedence: a stretch of `Space::turns`.
struct Searched {
    int first, count;
};

// A column's best split in the current node.
struct Found {
    double gain, score;  // the score is what it competes with, and negative once the column is out of the race
    int place;           // values left of the cut, or the number of levels
    int kind;
    int gap_side;  // UNDECIDED unless it is learnt
};

// engine/cuda/subtrees.py lays out both memories, and gives each array's shape.
struct Layout {
    int capacity, n_columns, most_levels;
    int weight, label, side;  // byte offsets in shared memory, which starts with the amounts
    i64 bytes;                // of a warp's global memory, in which the rest are byte offsets
    i64 pending, rules, lane_sums, totals, noise, labels, units, found, turns, list_of, column_of, members, lists;
    i64 chosen, level_table, level_sums, level_keys, level_order, level_sides;
};

struct Space {
    char *shared, *base;
    const Layout& at;

    // By member, for the current search. Sorting overwrites the amounts.
    __device__ i64* amount() const { return (i64*)shared; }  // in a search by class, the weight
    __device__ i64* weight() const { return (i64*)(shared + at.weight); }  // in weighted regression
    __device__ unsigned short* label() const { return (unsigned short*)(shared + at.label); }
    __device__ signed char* side() const { return (signed char*)(shared + at.side); }

    __device__ Range* pending() const { return (Range*)(base + at.pending); }
    __device__ Rule* rules() const { return (Rule*)(base + at.rules); }  // of the current node
    __device__ i64* totals() const { return (i64*)(base + at.totals); }
    __device__ double& noise() const { return *(double*)(base + at.noise); }  // per degree of freedom
    __device__ int* labels() const { return (int*)(base + at.labels); }  // numbers present classes
    __device__ double* units() const { return (double*)(base + at.units); }
    __device__ Found* found() const { return (Found*)(base + at.found); }
    __device__ int* turns() const { return (int*)(base + at.turns); }  // all columns, then all shuffled
    __device__ i64* lane_sums() const { return (i64*)(base + at.lane_sums); }  // (fields, LANES)
    __device__ int* list_of() const { return (int*)(base + at.list_of); }      // by column
    __device__ int* column_of() const { return (int*)(base + at.column_of); }  // by list

    // By level: where its run starts in the list, with its side plus 1 in the two top bits.
    __device__ Entry* chosen(int column) const {
        return (Entry*)(base + at.chosen) + (i64)column * at.most_levels;
    }

    __device__ LevelSpace levels() const {
        return {(i64*)(base + at.level_table), (i64*)(base + at.level_sums),
                (i64*)(base + at.level_keys), (int*)(base + at.level_order),
                (signed char*)(base + at.level_sides)};
    }

    __device__ int column(const Searched& searched, int turn) const { return turns()[searched.first + turn]; }

    // Levels alternate between two halves.
    __device__ int origin(const Range& range) const { return (range.level & 1) * at.capacity + range.start; }

    // A node's members, in no order.
    __device__ Entry* members(const Range& range) const { return (Entry*)(base + at.members) + origin(range); }

    // The lists are interleaved, so a list's next entry lies n_columns further on. A scan reads
    // one entry ahead, so a spare row follows the last.
    __device__ Entry* list(const Range& range, int number) const {
        return (Entry*)(base + at.lists) + (i64)origin(range) * at.n_columns + number;
    }

    __device__ Entry entry(const Range& range, int i, int column) const {
        return list(range, list_of()[column])[(i64)i * at.n_columns];
    }
};
