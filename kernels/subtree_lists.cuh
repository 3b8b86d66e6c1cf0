// A subtree's lists. A column is sorted by the first node that searches it, and its list is then
// split along with the nodes below. So a forest's trees never sort a column that they do not draw.
#pragma once

#include "subtree_space.cuh"

// A sort word is a value's key, with the member in place of its last 16 bits.
constexpr i64 KEY_BITS = ~0xffffLL, MISSING_KEY = 0x7fffffffffff0000LL;

// Float64 values may differ in those last bits alone. Replace the other bits by their rank, which
// leaves room for them. Returns whether the words are then out of order.
__device__ inline bool add_last_bits(i64* words, int n, const Matrix& X, const int* row, int column) {
    i64 last_old = 0, last_new = 0, rank = 0;
    bool unsettled = false;
#pragma unroll 1
    for (int first = 0; first < n; first += LANES) {
        int i = first + threadIdx.x;
        i64 old = i < n ? words[i] : MISSING_KEY, word = old, before = __shfl_up_sync(ALL_LANES, old, 1);
        unsigned rising = __ballot_sync(ALL_LANES, (old ^ (threadIdx.x ? before : last_old)) & KEY_BITS ? 1 : 0);
        if (old < MISSING_KEY) {
            i64 last_bits = sort_key(value_at(X, row[old & MEMBER], column)) & ~KEY_BITS;
            words[i] = word = (rank + __popc(rising << (31 - threadIdx.x))) << 32 | last_bits << 16 | (old & MEMBER);
        }
        before = __shfl_up_sync(ALL_LANES, word, 1);
        unsettled |= (word & KEY_BITS) < ((threadIdx.x ? before : last_new) & KEY_BITS);
        rank += __popc(rising);
        last_old = __shfl_sync(ALL_LANES, old, 31), last_new = __shfl_sync(ALL_LANES, word, 31);
    }
    __syncthreads();
    return __ballot_sync(ALL_LANES, unsettled);
}

__device__ inline void sort_column(const Space& space, const Matrix& X, const int* row, const Range& range,
                                   int column) {
    i64* words = space.amount();
#pragma unroll 2
    for (int i = threadIdx.x; i < range.n; i += LANES) {
        int member = space.members(range)[i];
        double value = value_at(X, row[member], column);
        words[i] = (is_missing(value) ? MISSING_KEY : sort_key(value) & KEY_BITS) | member;
    }
    for (bool exact = !X.is_double;; exact = true) {
        block_sort(range.n, [&](int a, int b) {
            i64 first = words[a], second = words[b];
            if (second < first) words[a] = second, words[b] = first;
        });
        if (exact || !add_last_bits(words, range.n, X, row, column)) break;
    }
    Entry* list = space.list(range, range.n_lists);
    for (int i = threadIdx.x; i < range.n; i += LANES) {
        bool is_new = i && (words[i] ^ words[i - 1]) & KEY_BITS;
        list[(i64)i * space.at.n_columns] =
            (words[i] & MEMBER) | (is_new ? NEW_VALUE : 0) | (words[i] >= MISSING_KEY ? NO_VALUE : 0);
    }
    if (threadIdx.x == 0) space.list_of()[column] = range.n_lists, space.column_of()[range.n_lists] = column;
    __syncthreads();
}

// Give each searched column a list, unless it has one. The lists form a stack, so an entry of
// `list_of` counts only if it is below the node's top, and its list points back.
__device__ inline void sort_columns(const Space& space, const Matrix& X, const int* row, Range& range,
                                    const Searched& searched) {
    for (int first = 0; first < searched.count && range.n_lists < space.at.n_columns; first += LANES) {
        int column = space.column(searched, min(first + (int)threadIdx.x, searched.count - 1));
        unsigned list = space.list_of()[column];
        bool is_sorted = list < (unsigned)range.n_lists && space.column_of()[list] == column;
        unsigned rest = __ballot_sync(ALL_LANES, first + (int)threadIdx.x < searched.count && !is_sorted);
        for (; rest; rest &= rest - 1, ++range.n_lists)
            sort_column(space, X, row, range, __shfl_sync(ALL_LANES, column, __ffs(rest) - 1));
    }
}

// Fill the children's ranges by each member's side.
__device__ inline void split_members(const Space& space, const Range& range, const Range& left) {
    for (int first = 0, n_left = 0; first < range.n; first += LANES) {
        int i = first + threadIdx.x, member = space.members(range)[min(i, range.n - 1)];
        bool is_left = i < range.n && space.side()[member] == LEFT;
        unsigned lefts = __ballot_sync(ALL_LANES, is_left);
        int before = n_left + votes_before(lefts);
        if (i < range.n) space.members(left)[is_left ? before : left.n + i - before] = member;
        n_left += __popc(lefts);
    }
}

// The same for the lists, a lane to each.
__device__ inline void split_lists(const Space& space, const Range& range, const Range& left) {
    constexpr int AT_ONCE = 4;
    i64 stride = space.at.n_columns;
    for (int number = threadIdx.x; number < range.n_lists; number += LANES) {
        const Entry* from = space.list(range, number);
        Entry* to = space.list(left, number);
        int n_left = 0, n_right = left.n;
        unsigned left_flag = 0, right_flag = 0;  // whether the value changed since each side's last
#pragma unroll 1
        for (int first = 0; first < range.n; first += AT_ONCE) {
            unsigned entries[AT_ONCE];
#pragma unroll
            for (int i = 0; i < AT_ONCE; ++i) entries[i] = from[min(first + i, range.n - 1) * stride];
#pragma unroll
            for (int i = 0; i < AT_ONCE; ++i) {
                if (first + i == range.n) break;
                bool is_left = space.side()[entries[i] & MEMBER] == LEFT;
                left_flag |= entries[i], right_flag |= entries[i];
                to[(is_left ? n_left : n_right) * stride] = entries[i] | ((is_left ? left_flag : right_flag) & NEW_VALUE);
                if (is_left) ++n_left, left_flag = 0;
                else ++n_right, right_flag = 0;
            }
        }
    }
}
