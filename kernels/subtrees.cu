// Grow small nodes' whole subtrees, in shared memory where the columns fit.
//
// A block is one warp, and grows one subtree at a time, depth first. Lanes share rows when they
// sort and measure, and take a column each when they scan and split.
#include "draws.cuh"
#include "rules.cuh"
#include "subtree_nodes.cuh"
#include "subtree_search.cuh"

// The rules and levels of all subtrees. When one runs out, growth stops and the host starts over.
struct Pools {
    Rule* rules;
    int* levels;
    u64* used;  // of each
    i64 rule_capacity, level_capacity;
};

// The offset of `count` new entries, the same in every lane; or -1 if they do not fit.
__device__ i64 reserve(u64* used, i64 count, i64 capacity) {
    i64 offset = threadIdx.x == 0 && count ? (i64)atomicAdd(used, (u64)count) : 0;
    offset = __shfl_sync(ALL_LANES, offset, 0);
    return offset + count <= capacity ? offset : -1;
}

struct Grower {
    Space space;
    const Matrix& X;
    Rows rows, own;  // from the subtree's first member on; `own` is the view by side
    const Recipe& recipe;
    const Column* columns;
    const double* class_unit;
    const Pools& pools;
    bool out_of_room;

    __device__ double value(const Range& range, int i, int column) const {
        return value_at(X, rows.row[space.member(range, i, column)], column);
    }

    __device__ bool may_split(i64 n, i64 depth) const {
        return n >= max(recipe.min_split, 2 * recipe.min_leaf) && depth < recipe.max_depth;
    }

    __device__ void sort_column(int n, int column) const {
        constexpr i64 MISSING_KEY = 0x7ffffffffffffffeLL;
        i64* keys = space.amount();
        int* members = (int*)space.weight();
        for (int i = threadIdx.x; i < n; i += LANES) {
            double x = value_at(X, rows.row[i], column);
            keys[i] = is_missing(x) ? MISSING_KEY : sort_key(x), members[i] = i;
        }
        block_sort(keys, members, n);
        for (int i = threadIdx.x; i < n; i += LANES)
            space.entry(0, i, column) = members[i] | (i && keys[i] != keys[i - 1] ? NEW_VALUE : 0) |
                                        (keys[i] == MISSING_KEY ? NO_VALUE : 0);
        __syncthreads();
    }

    // A column's threshold, or the offset of its subset, which is written out.
    __device__ double cut_of(const Range& range, int column) {
        int place = space.found()[column].place;
        if (!columns[column].is_category)
            return threshold_between(value(range, place - 1, column), value(range, place, column));
        i64 offset = reserve(pools.used + 1, 1 + place, pools.level_capacity);
        out_of_room |= offset < 0;
        int count = 0;
        for (int first = 0; first < place && offset >= 0; first += LANES) {
            int level = first + threadIdx.x;
            Entry chosen = level < place ? space.chosen(column)[level] : 0;
            int side = (chosen >> 14) - 1;
            unsigned known = __ballot_sync(ALL_LANES, side != UNDECIDED);
            if (side != UNDECIDED)
                pools.levels[offset + 1 + count + __popc(known & ((1u << threadIdx.x) - 1))] =
                    2 * (int)value(range, chosen & MEMBER, column) + side;
            count += __popc(known);
        }
        if (threadIdx.x == 0 && offset >= 0) pools.levels[offset] = count;
        return (double)offset;
    }

    __device__ void write_rule(i64 index, const Range& range, int column, double merit, double gained) {
        Rule rule = {column, space.found()[column].kind, cut_of(range, column), merit, gained};
        if (threadIdx.x == 0) pools.rules[index] = rule;
    }

    // A round of draws, after those before `first`.
    __device__ Searched draw(u64 key, int first) const {
        int n_columns = space.at.n_columns, *drawn = space.drawn();
        if (!recipe.max_features) return {nullptr, n_columns};
        for (int column = threadIdx.x; column < n_columns && first == 0; column += LANES)
            drawn[column] = column;
        __syncthreads();
        int count = min((int)recipe.max_features, n_columns - first);
        for (int turn = first; turn < first + count && threadIdx.x == 0; ++turn) {
            int partner = shuffle_partner(key, turn, n_columns), column = drawn[partner];
            drawn[partner] = drawn[turn], drawn[turn] = column;
        }
        __syncthreads();
        return {drawn + first, count};
    }

    // Record the split and its competitors. Returns whether there is one.
    __device__ bool choose_split(const Range& range, const Measured& measured, u64 key, Node& node) {
        for (int first = 0; first < space.at.n_columns && node.feature < 0;) {
            Searched searched = draw(key, first);
            choose_among(searched, range, measured, node);
            first += searched.count;
        }
        return node.feature >= 0 && !out_of_room;
    }

    __device__ void choose_among(const Searched& searched, const Range& range,
                                 const Measured& measured, Node& node) {
        const double* units = class_unit ? space.units() : nullptr;
        Judge judge = make_judge(recipe, measured.weight_scale, measured.n_labels, units);
        search_columns(space, judge, rows.n_classes, recipe.level_penalty, range, columns, searched, -1);
        for (int rank = 0; rank <= recipe.max_competitors && !out_of_room; ++rank) {
            int column = take_best_column(space, searched);
            if (column < 0) break;
            double gain = unscaled_gain(judge.criterion, space.found()[column].gain,
                                        measured.weight_scale, measured.amount_scale);
            if (rank) {
                write_rule(node.first_rule + node.n_competitors++, range, column, gain, 0);
                continue;
            }
            node.feature = column, node.kind = space.found()[column].kind, node.gain = gain;
            node.cut = cut_of(range, column);
            i64 n_rules = recipe.max_competitors + recipe.max_surrogates * columns[column].wants_surrogates;
            node.first_rule = reserve(pools.used, n_rules, pools.rule_capacity);
            out_of_room |= node.first_rule < 0;
        }
        __syncthreads();
    }

    __device__ void mark_sides(const Range& range, Node& node) const {
        int place = space.found()[node.feature].place;
        for (int i = threadIdx.x; i < range.n; i += LANES) {
            Entry entry = space.entry(range, i, node.feature);
            int side = entry & NO_VALUE ? (int)UNDECIDED : i >= place;
            if (node.kind == SUBSET) side = side_by(node, pools.levels, value(range, i, node.feature));
            space.side()[entry & MEMBER] = side;
        }
        __syncthreads();
        label_by_side(space, own, range);
        node.n_missing = range.n - space.totals()[0];
        node.default_side = space.totals()[2 + LEFT] >= space.totals()[2 + RIGHT] ? LEFT : RIGHT;
    }

    __device__ void choose_surrogates(const Range& range, Node& node) {
        Searched searched = {nullptr, (int)space.at.n_columns};
        search_columns(space, {AGREEMENT, 2, 2, 0, nullptr}, 2, 0, range, columns, searched, node.feature);
        const i64* totals = space.totals();
        while (node.n_surrogates < recipe.max_surrogates) {
            int column = take_best_column(space, searched);
            if (column < 0) break;
            double agreeing = space.found()[column].gain;
            double gained = association(agreeing, totals[2 + LEFT], totals[2 + RIGHT]);
            if (!(gained > LEAST_ASSOCIATION)) break;
            i64 index = node.first_rule + node.n_competitors + node.n_surrogates++;
            write_rule(index, range, column, agreeing / (double)totals[1], gained);
        }
        __syncthreads();
    }

    // Place the undecided members, and split every list. Returns the rows on the left.
    __device__ int split_lists(const Range& range, const Node& node) const {
        int n_left = 0, half = range.level & 1;
        for (int i = threadIdx.x; i < range.n; i += LANES) {
            int member = space.member(range, i);
            if (space.side()[member] == UNDECIDED)
                space.side()[member] = fallback_side(X, rows.row[member], node, pools.rules, pools.levels);
            n_left += space.side()[member] == LEFT;
        }
        n_left = block_reduce(n_left, Sum());
        for (int column = threadIdx.x; column < space.at.n_columns; column += LANES) {
            int left = range.start, right = range.start + n_left;
            Entry left_flag = 0, right_flag = 0;  // whether the value changed since each side's last
            for (int i = 0; i < range.n; ++i) {
                Entry entry = space.entry(range, i, column);
                bool is_left = space.side()[entry & MEMBER] == LEFT;
                left_flag |= entry & NEW_VALUE, right_flag |= entry & NEW_VALUE;
                space.entry(1 - half, is_left ? left : right, column) =
                    entry | (is_left ? left_flag : right_flag);
                if (is_left) ++left, left_flag = 0;
                else ++right, right_flag = 0;
            }
        }
        return n_left;
    }

    __device__ void grow(const Subtree& subtree, Node* nodes, double* class_weight) {
        int n_sorted = may_split(subtree.n, subtree.depth) ? space.at.n_columns : 1;
        for (int column = 0; column < n_sorted; ++column) sort_column(subtree.n, column);
        if (threadIdx.x == 0) space.pending()[0] = {0, (unsigned short)subtree.n, 0, 0};

        int n_nodes = 0;
        for (int n_pending = 1; n_pending; ++n_nodes) {
            __syncthreads();
            Range range = space.pending()[--n_pending];
            Measured measured = measure(space, rows, range, recipe.criterion, class_unit,
                                        class_weight + n_nodes * rows.n_classes);
            Node node = {-1, 1, range.n, (int)subtree.depth + range.level,
                         (double)measured.weight / measured.weight_scale, measured.value, measured.risk};
            u64 key = node_key(subtree.start_key + range.start, node.depth);
            if (measured.impure && may_split(range.n, node.depth) && choose_split(range, measured, key, node)) {
                mark_sides(range, node);
                if (recipe.max_surrogates && columns[node.feature].wants_surrogates)
                    choose_surrogates(range, node);
                if (out_of_room) return;
                Range left = range, right = range;
                left.n = split_lists(range, node), right.start += left.n, right.n -= left.n;
                left.level = right.level = range.level + 1;
                if (threadIdx.x == 0) space.pending()[n_pending] = right, space.pending()[n_pending + 1] = left;
                n_pending += 2;
            }
            if (out_of_room) return;
            if (threadIdx.x == 0) nodes[n_nodes] = node;
        }
        if (threadIdx.x == 0)
            for (int i = n_nodes - 1; i >= 0; --i)
                if (nodes[i].feature >= 0)
                    nodes[i].size += nodes[i + 1].size + nodes[i + 1 + nodes[i + 1].size].size;
        __syncthreads();
    }
};

//   offsets       in       (subtrees): where each writes its nodes, with room for 2n - 1
//   spill         scratch  (blocks, layout.bytes), or null to work in shared memory
//   nodes         out      in preorder; unused ones are not touched
//   class_weight  out      (nodes, classes)
extern "C" __global__ void __launch_bounds__(32, 1)
    grow_subtrees(Matrix X, Rows rows, Rows own, Recipe recipe, const Column* columns,
                  const double* class_unit, const Subtree* subtrees, const i64* offsets,
                  int n_subtrees, Layout layout, unsigned char* spill, Pools pools, Node* nodes,
                  double* class_weight) {
    DYNAMIC_SHARED(i64, shared);
    char* memory = spill ? (char*)spill + blockIdx.x * layout.bytes : (char*)shared;
    Grower grower = {{memory, layout}, X, rows, own, recipe, columns, class_unit, pools, false};
    for (int s = blockIdx.x; s < n_subtrees && !grower.out_of_room; s += gridDim.x) {
        Subtree subtree = subtrees[s];
        grower.rows.row = grower.own.row = rows.row + subtree.begin;
        grower.rows.target = rows.target + subtree.begin;
        grower.rows.weight = rows.weight ? rows.weight + subtree.begin : nullptr;
        grower.grow(subtree, nodes + offsets[s], class_weight + offsets[s] * rows.n_classes);
    }
}
