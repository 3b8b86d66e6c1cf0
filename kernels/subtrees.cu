// Grow small nodes' whole subtrees, in shared memory where the columns fit.
//
// A block is one warp, and grows one subtree at a time, depth first. The subtree's rows are its
// members, numbered from 0. Each column lists them by value, and a node is a range of positions
// in every list. Lanes share rows when they sort and measure, and take a column each when they
// scan and split.
#include "block.cuh"
#include "common.cuh"
#include "extremes.cuh"

typedef unsigned short Entry;          // a member, and a flag:
constexpr Entry NEW_VALUE = 0x8000;    // its value differs from the one before it in the list
constexpr Entry MEMBER = NEW_VALUE - 1;
constexpr int LANES = 32;

struct Range {
    unsigned short start, n, level, unused;
};

// Twin: workspace_bytes in engine/cuda/subtrees.py.
struct Space {
    i64 *amount, *weight;   // by member, for the current node; `amount` first holds sort keys
    Range* pending;         // nodes yet to grow
    i64* left;              // (statistics, lanes)
    i64* totals;            // by label
    int* labels;            // by statistic: its number among those present in the node
    Entry* lists;           // (halves, capacity, columns), so that lanes read side by side
    unsigned short* label;  // by member; first the members being sorted
    bool* goes_left;        // by member
    int capacity, n_columns;

    __device__ Space(i64* memory, int capacity, int n_columns, int n_statistics)
        : capacity(capacity), n_columns(n_columns) {
        amount = memory;
        weight = amount + capacity;
        pending = (Range*)(weight + capacity);
        left = (i64*)(pending + capacity);
        totals = left + n_statistics * LANES;
        labels = (int*)(totals + n_statistics);
        lists = (Entry*)(labels + n_statistics);
        label = lists + 2LL * capacity * n_columns;
        goes_left = (bool*)(label + capacity);
    }

    __device__ Entry& entry(int half, int position, int column) const {
        return lists[((i64)half * capacity + position) * n_columns + column];
    }

    __device__ int member(const Range& range, int i, int column = 0) const {
        return entry(range.level & 1, range.start + i, column) & MEMBER;
    }
};

// A bitonic sort, padded to a power of two.
__device__ void sort_column(const Space& space, const Matrix& X, const int* row, int n, int column) {
    i64* keys = space.amount;
    unsigned short* members = space.label;
    int padded = 1;
    while (padded < n) padded *= 2;
    for (int i = threadIdx.x; i < padded; i += LANES) {
        keys[i] = i < n ? sort_key(value_at(X, row[i], column)) : 0x7fffffffffffffffLL;
        members[i] = i;
    }
    __syncthreads();
    for (int run = 2; run <= padded; run *= 2) {
        for (int gap = run / 2; gap; gap /= 2) {
            for (int pair = threadIdx.x; pair < padded / 2; pair += LANES) {
                int a = 2 * pair - (pair & (gap - 1)), b = a + gap;
                i64 key_a = keys[a], key_b = keys[b];
                if (a & run ? key_a < key_b : key_a > key_b) {
                    unsigned short member = members[a];
                    keys[a] = key_b, members[a] = members[b];
                    keys[b] = key_a, members[b] = member;
                }
            }
            __syncthreads();
        }
    }
    for (int i = threadIdx.x; i < n; i += LANES)
        space.entry(0, i, column) = members[i] | (i && keys[i] != keys[i - 1] ? NEW_VALUE : 0);
    __syncthreads();
}

struct Measured {
    i64 weight;
    double weight_scale, amount_scale, value, risk;
    int n_labels;
    bool impure;
};

__device__ double scale_for(const Space& space, const Rows& rows, const Range& range, double centre,
                            int power) {
    double largest = 0;
    for (int i = threadIdx.x; i < range.n; i += LANES)
        largest = fmax(largest, fabs(term_at(rows, space.member(range, i), centre, power)));
    return fixed_scale(warp_reduce(largest, Most()), range.n);
}

__device__ void measure_targets(const Space& space, const Rows& rows, const Range& range,
                                double centre, Measured& node) {
    node.amount_scale = scale_for(space, rows, range, centre, 1);
    i64 total = 0, squares = 0;
    for (int i = threadIdx.x; i < range.n; i += LANES) {
        int member = space.member(range, i);
        space.amount[member] = fixed_amount(term_at(rows, member, centre, 1), node.amount_scale);
        space.label[member] = 0;
        total += space.amount[member];
    }
    total = warp_reduce(total, Sum());
    if (threadIdx.x == 0) space.totals[0] = total;
    node.n_labels = 1;
    node.value = node_mean(centre, total, node.weight, node.weight_scale, node.amount_scale);

    double square_scale = scale_for(space, rows, range, node.value, 2);
    for (int i = threadIdx.x; i < range.n; i += LANES)
        squares += fixed_amount(term_at(rows, space.member(range, i), node.value, 2), square_scale);
    node.risk = (double)warp_reduce(squares, Sum()) / square_scale;
}

__device__ void measure_classes(const Space& space, const Rows& rows, const Range& range,
                                Measured& node, double* class_weight) {
    for (int k = 0; k < rows.n_classes; ++k) space.left[k * LANES + threadIdx.x] = 0;
    for (int i = threadIdx.x; i < range.n; i += LANES) {
        int member = space.member(range, i);
        space.left[(int)rows.target[member] * LANES + threadIdx.x] += space.weight[member];
    }
    __syncthreads();
    node.n_labels = 0;
    for (int first = 0; first < rows.n_classes; first += LANES) {
        int k = first + threadIdx.x;
        i64 total = 0;
        if (k < rows.n_classes) {
            for (int lane = 0; lane < LANES; ++lane)
                total += space.left[k * LANES + (lane + k) % LANES];  // offset across the banks
            class_weight[k] = (double)total / node.weight_scale;
        }
        // An absent class adds exactly 0 to any gain, so it gets no label.
        unsigned present = __ballot_sync(ALL_LANES, total > 0);
        if (total > 0) {
            space.labels[k] = node.n_labels + __popc(present & ((1u << threadIdx.x) - 1));
            space.totals[space.labels[k]] = total;
        }
        node.n_labels += __popc(present);
    }
    __syncthreads();
    for (int i = threadIdx.x; i < range.n; i += LANES) {
        int member = space.member(range, i);
        space.amount[member] = space.weight[member];
        space.label[member] = space.labels[(int)rows.target[member]];
    }
    node.amount_scale = node.weight_scale;
    node.value = node.risk = 0;
}

// Also fills the arrays by member and the totals.
__device__ Measured measure(const Space& space, const Rows& rows, const Range& range,
                            double* class_weight) {
    Extremes extremes;
    for (int i = threadIdx.x; i < range.n; i += LANES) {
        int member = space.member(range, i);
        extremes.add(rows.target[member], weight_at(rows, member));
    }
    extremes.merge_block();
    Measured node;
    node.impure = extremes.low < extremes.high;
    node.weight_scale = rows.weight ? fixed_scale(extremes.heaviest, range.n) : 1.0;
    i64 weight = 0;
    for (int i = threadIdx.x; i < range.n; i += LANES) {
        int member = space.member(range, i);
        weight += space.weight[member] = fixed_weight_at(rows, member, node.weight_scale);
    }
    node.weight = warp_reduce(weight, Sum());
    if (rows.n_classes) measure_classes(space, rows, range, node, class_weight);
    else measure_targets(space, rows, range, extremes.centre, node);
    __syncthreads();
    return node;
}

struct Cut {
    double gain;  // -1 if no cut is allowed
    int column, n_left;
};

__device__ Cut best_cut(const Space& space, const Range& range, const Measured& node, int min_leaf) {
    Cut best = {-1, 0, 0};
    i64* left = space.left + threadIdx.x;
    for (int column = threadIdx.x; column < space.n_columns; column += LANES) {
        for (int label = 0; label < node.n_labels; ++label) left[label * LANES] = 0;
        i64 left_weight = 0;
        for (int n_left = 0; n_left <= range.n - min_leaf; ++n_left) {
            Entry entry = space.entry(range.level & 1, range.start + n_left, column);
            if ((entry & NEW_VALUE) && n_left >= min_leaf) {
                double numerator = 0;
                for (int label = 0; label < node.n_labels; ++label)
                    numerator += imbalance(left[label * LANES], left_weight, space.totals[label],
                                           node.weight);
                double gain = split_gain(numerator, left_weight, node.weight);
                if (gain > best.gain) best = {gain, column, n_left};
            }
            left[space.label[entry & MEMBER] * LANES] += space.amount[entry & MEMBER];
            left_weight += space.weight[entry & MEMBER];
        }
    }
    double gain = warp_reduce(best.gain, Most());
    int column = warp_reduce(best.gain == gain ? best.column : space.n_columns, Least());
    return {gain, column, __shfl_sync(ALL_LANES, best.n_left, column % LANES)};
}

__device__ void split_lists(const Space& space, const Range& range, const Cut& cut) {
    for (int i = threadIdx.x; i < range.n; i += LANES)
        space.goes_left[space.member(range, i, cut.column)] = i < cut.n_left;
    __syncthreads();
    int half = range.level & 1;
    for (int column = threadIdx.x; column < space.n_columns; column += LANES) {
        int left = range.start, right = range.start + cut.n_left;
        Entry left_flag = 0, right_flag = 0;  // whether the value has changed since each side's last
        for (int i = 0; i < range.n; ++i) {
            Entry entry = space.entry(half, range.start + i, column);
            bool is_left = space.goes_left[entry & MEMBER];
            left_flag |= entry & NEW_VALUE, right_flag |= entry & NEW_VALUE;
            space.entry(1 - half, is_left ? left : right, column) =
                entry | (is_left ? left_flag : right_flag);
            if (is_left) ++left, left_flag = 0;
            else ++right, right_flag = 0;
        }
    }
}

__device__ inline bool may_split(i64 n, i64 depth, const Limits& limits) {
    return n >= max(limits.min_split, 2 * limits.min_leaf) && depth < limits.max_depth;
}

// `rows` starts at the subtree's first member.
__device__ void grow(const Space& space, const Matrix& X, const Rows& rows, const Subtree& subtree,
                     const Limits& limits, Node* nodes, double* class_weight) {
    int n_sorted = may_split(subtree.n, subtree.depth, limits) ? space.n_columns : 1;
    for (int column = 0; column < n_sorted; ++column)
        sort_column(space, X, rows.row, subtree.n, column);
    if (threadIdx.x == 0) space.pending[0] = {0, (unsigned short)subtree.n, 0, 0};

    int n_nodes = 0;
    for (int n_pending = 1; n_pending; ++n_nodes) {
        __syncthreads();
        Range range = space.pending[--n_pending];
        Measured measured = measure(space, rows, range, class_weight + n_nodes * rows.n_classes);
        int depth = subtree.depth + range.level;
        Node node = {-1, 1, range.n, depth, 0, 0, (double)measured.weight / measured.weight_scale,
                     measured.value, measured.risk};
        Cut cut = {-1, 0, 0};
        if (measured.impure && may_split(range.n, depth, limits))
            cut = best_cut(space, range, measured, limits.min_leaf);
        if (cut.gain >= 0) {
            node.feature = cut.column;
            node.gain = unscaled_gain(cut.gain, measured.weight_scale, measured.amount_scale);
            node.threshold = threshold_between(
                value_at(X, rows.row[space.member(range, cut.n_left - 1, cut.column)], cut.column),
                value_at(X, rows.row[space.member(range, cut.n_left, cut.column)], cut.column));
            split_lists(space, range, cut);
            if (threadIdx.x == 0) {
                Range left = range, right = range;
                left.n = cut.n_left, right.start += cut.n_left, right.n -= cut.n_left;
                left.level = right.level = range.level + 1;
                space.pending[n_pending] = right, space.pending[n_pending + 1] = left;
            }
            n_pending += 2;
        }
        if (threadIdx.x == 0) nodes[n_nodes] = node;
    }
    if (threadIdx.x == 0)
        for (int i = n_nodes - 1; i >= 0; --i)
            if (nodes[i].feature >= 0)
                nodes[i].size += nodes[i + 1].size + nodes[i + 1 + nodes[i + 1].size].size;
    __syncthreads();
}

//   offsets       in       (subtrees): where each writes its nodes, with room for 2n - 1
//   capacity      in       a power of two, at least every subtree's rows
//   spill         scratch  (blocks, spill_words), or null to work in shared memory
//   nodes         out      in preorder; unused ones are not touched
//   class_weight  out      (nodes, classes)
extern "C" __global__ void __launch_bounds__(32, 1)
    grow_subtrees(Matrix X, Rows rows, const Subtree* subtrees, const i64* offsets, int n_subtrees,
                  Limits limits, int n_columns, int capacity, i64* spill, i64 spill_words,
                  Node* nodes, double* class_weight) {
    DYNAMIC_SHARED(i64, shared);
    Space space(spill ? spill + blockIdx.x * spill_words : shared, capacity, n_columns,
                count_statistics(rows));
    for (int s = blockIdx.x; s < n_subtrees; s += gridDim.x) {
        Subtree subtree = subtrees[s];
        Rows own = {rows.row + subtree.begin, rows.target + subtree.begin,
                    rows.weight ? rows.weight + subtree.begin : nullptr, rows.n_classes};
        grow(space, X, own, subtree, limits, nodes + offsets[s],
             class_weight + offsets[s] * rows.n_classes);
    }
}
