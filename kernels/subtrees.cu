// Grow small nodes' whole subtrees.
//
// A block is one warp, and grows one subtree at a time, depth first. Lanes share rows when they
// sort and measure, and take a column each when they scan and split. Warps never wait for one
// another, and a multiprocessor holds enough of them to hide each other's latencies.
#define ONE_WARP
#include "draws.cuh"
#include "rules.cuh"
#include "subtree_lists.cuh"
#include "subtree_nodes.cuh"
#include "subtree_search.cuh"

// What all subtrees draw on. When rules or levels run out, growth stops and the host starts over.
struct Pools {
    Rule* rules;
    int* levels;
    u64* used;  // rules, levels and subtrees
    i64 rule_capacity, level_capacity;
};

// The offset of `count` new entries, the same in every lane; or -1 if they do not fit.
__device__ i64 reserve(u64* used, i64 count, i64 capacity) {
    i64 offset = threadIdx.x == 0 && count ? (i64)atomicAdd(used, (u64)count) : 0;
    offset = __shfl_sync(ALL_LANES, offset, 0);
    return offset + count <= capacity ? offset : -1;
}

// The fields of `Node` that a split sets. The rest are written early, to spare registers.
struct Split {
    int feature = -1, kind, n_competitors = 0, n_surrogates = 0, default_side;
    double cut;
    static constexpr int first_rule = 0;  // in `Space::rules`
};

struct Grower {
    Space space;
    const Matrix& X;
    Rows rows;                 // from the subtree's first member on
    const double* own_weight;  // the sample's own, by row number; or null
    const Recipe& recipe;
    const Column* columns;
    const double* class_unit;
    const Pools& pools;
    bool out_of_room;

    __device__ double value(const Range& range, int i, int column) const {
        return value_at(X, rows.row[space.entry(range, i, column) & MEMBER], column);
    }

    __device__ bool may_split(i64 n, i64 depth) const {
        return n >= max(recipe.min_split, 2 * recipe.min_leaf) && depth < recipe.max_depth;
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
                pools.levels[offset + 1 + count + votes_before(known)] =
                    2 * (int)value(range, chosen & MEMBER, column) + side;
            count += __popc(known);
        }
        if (threadIdx.x == 0 && offset >= 0) pools.levels[offset] = count;
        return (double)offset;
    }

    __device__ Rule rule_of(const Range& range, int column, double merit, double gained) {
        double cut = cut_of(range, column);
        const Found& found = space.found()[column];
        return {column, (unsigned short)found.kind, found.gap_side == RIGHT, found.gap_side != UNDECIDED, cut, merit, gained};
    }

    // A round of draws, after those before `first`.
    __device__ Searched draw(u64 key, int first) const {
        int n_columns = space.at.n_columns, *drawn = space.turns() + n_columns;
        if (!recipe.max_features) return {0, n_columns};
        for (int column = threadIdx.x; column < n_columns && first == 0; column += LANES)
            drawn[column] = column;
        __syncthreads();
        int count = min((int)recipe.max_features, n_columns - first);
        for (int turn = first; turn < first + count && threadIdx.x == 0; ++turn) {
            int partner = shuffle_partner(key, turn, n_columns), column = drawn[partner];
            drawn[partner] = drawn[turn], drawn[turn] = column;
        }
        __syncthreads();
        return {n_columns + first, count};
    }

    // Find the split and its competitors, if one of these columns has a split.
    __device__ void choose_split(const Searched& searched, const Range& range, const Measured& measured,
                                 Split& split, Node& node) {
        Judge judge = make_judge(recipe, measured.weight_scale, measured.n_labels, class_unit ? space.units() : nullptr);
        Search search = {rows.n_classes ? CLASSES : REGRESSION, rows.weight != nullptr, judge,
                         (int)rows.n_classes, recipe, -1};
        if (recipe.level_charge > 0 || recipe.side_charge > 0) measure_noise(space, search, range);
        search_columns(space, search, range, columns, searched);
        for (int rank = 0; rank <= recipe.max_competitors; ++rank) {
            int column = take_best_column(space, searched);
            if (column < 0) break;
            double gain = unscaled_gain(judge.criterion, space.found()[column].gain,
                                        measured.weight_scale, measured.amount_scale);
            Rule rule = rule_of(range, column, gain, 0);
            if (rank == 0) split.feature = column, split.kind = rule.kind, split.cut = rule.cut;
            split.n_competitors = rank;
            if (threadIdx.x == 0 && rank) space.rules()[rank - 1] = rule;
            if (threadIdx.x == 0 && !rank) node.feature = column, node.kind = rule.kind, node.cut = rule.cut, node.gain = gain;
        }
        __syncthreads();
    }

    // Measure a node and look for its split. It draws more columns until some can split it.
    __device__ Split examine(const Subtree& subtree, Range& range, Node& node, double* class_weight) {
        Split split;
        for (int first = 0; first < space.at.n_columns && split.feature < 0;) {
            Extremes extremes = extremes_of(space, rows, range);
            int depth = subtree.depth + range.level;
            Searched searched = {0, 0};
            if (extremes.low < extremes.high && may_split(range.n, depth))
                searched = draw(node_key(subtree.start_key + range.start, depth), first);
            sort_columns(space, X, rows.row, range, searched);
            Measured measured = measure(space, rows, range, extremes, recipe.criterion, class_unit, class_weight);
            if (threadIdx.x == 0)
                node = {-1, 1, range.n, depth, (double)measured.weight / measured.weight_scale, measured.value, measured.risk};
            if (searched.count == 0) break;
            choose_split(searched, range, measured, split, node);
            first += searched.count;
        }
        return split;
    }

    __device__ void mark_sides(const Range& range, const Split& split) const {
        int place = space.found()[split.feature].place;
        for (int i = threadIdx.x; i < range.n; i += LANES) {
            Entry entry = space.entry(range, i, split.feature);
            int side = entry & NO_VALUE ? (int)UNDECIDED : i >= place;
            if (split.kind == SUBSET) side = side_by(split, pools.levels, value(range, i, split.feature));
            space.side()[entry & MEMBER] = side;
        }
        __syncthreads();
    }

    __device__ void choose_surrogates(const Searched& all, const Range& range, Split& split) {
        search_columns(space, {SIDES, true, {AGREEMENT, 2, 2, 0, nullptr}, 2, recipe, split.feature}, range, columns, all);
        const i64* totals = space.totals();
        for (; split.n_surrogates < recipe.max_surrogates; ++split.n_surrogates) {
            int column = take_best_column(space, all);
            if (column < 0) break;
            double agreeing = space.found()[column].gain;
            double gained = association(agreeing, totals[2 + LEFT], totals[2 + RIGHT]);
            if (!(gained > LEAST_ASSOCIATION)) break;
            Rule rule = rule_of(range, column, agreeing / (double)totals[1], gained);
            if (threadIdx.x == 0) space.rules()[split.n_competitors + split.n_surrogates] = rule;
        }
        __syncthreads();
    }

    __device__ void keep_rules(const Range& range, const Split& split, Node& node) {
        int count = split.n_competitors + split.n_surrogates;
        i64 first = reserve(pools.used, count, pools.rule_capacity);
        out_of_room |= first < 0;
        for (int i = threadIdx.x; i < count && !out_of_room; i += LANES) pools.rules[first + i] = space.rules()[i];
        if (threadIdx.x) return;
        node.first_rule = first, node.n_competitors = split.n_competitors, node.n_surrogates = split.n_surrogates;
        node.n_missing = range.n - space.totals()[0], node.default_side = split.default_side;
    }

    // Give every member its side, with the help of surrogates. Returns the rows on the left.
    __device__ int place_members(Range& range, Split& split, Node& node) {
        mark_sides(range, split);
        int gap_side = space.found()[split.feature].gap_side;
        if (threadIdx.x == 0) node.is_learnt = gap_side != UNDECIDED;
        bool wanted = gap_side == UNDECIDED && recipe.max_surrogates && columns[split.feature].wants_surrogates;
        Searched all = {0, wanted ? space.at.n_columns : 0};
        sort_columns(space, X, rows.row, range, all);
        weigh_sides(space, rows.row, own_weight, range);
        split.default_side = space.totals()[2 + LEFT] >= space.totals()[2 + RIGHT] ? LEFT : RIGHT;
        if (gap_side != UNDECIDED) split.default_side = gap_side;
        if (wanted) choose_surrogates(all, range, split);
        keep_rules(range, split, node);
        if (out_of_room) return 0;

        int n_left = 0;
        visit_members(space, range, [&](int member) {
            if (space.side()[member] == UNDECIDED)
                space.side()[member] = fallback_side(X, rows.row[member], split, space.rules(), pools.levels);
            n_left += space.side()[member] == LEFT;
        });
        return block_reduce(n_left, Sum());
    }

    // Returns how many nodes it wrote.
    __device__ int grow(const Subtree& subtree, Node* nodes, double* class_weight) {
        Range range = {0, (int)subtree.n, 0, 0};
        for (int i = threadIdx.x; i < range.n; i += LANES) space.members(range)[i] = i;
        int n_nodes = 0;
        for (int n_pending = 0;;) {
            __syncthreads();
            Split split = examine(subtree, range, nodes[n_nodes], class_weight + n_nodes * rows.n_classes);
            int n_left = split.feature >= 0 && !out_of_room ? place_members(range, split, nodes[n_nodes]) : 0;
            if (out_of_room) return 0;
            ++n_nodes;
            if (n_left) {
                Range left = {range.start, n_left, range.level + 1, range.n_lists};
                Range right = {range.start + n_left, range.n - n_left, left.level, left.n_lists};
                split_members(space, range, left);
                if (may_split(max(left.n, right.n), subtree.depth + left.level)) split_lists(space, range, left);
                if (threadIdx.x == 0) space.pending()[n_pending] = right;
                range = left, ++n_pending;
            } else if (n_pending) {
                range = space.pending()[--n_pending];
            } else {
                break;
            }
        }
        if (threadIdx.x == 0)
            for (int i = n_nodes - 1; i >= 0; --i)
                if (nodes[i].feature >= 0)
                    nodes[i].size += nodes[i + 1].size + nodes[i + 1 + nodes[i + 1].size].size;
        __syncthreads();
        return n_nodes;
    }
};

//   order         in       (subtrees): in which to take them
//   offsets       in       (subtrees): where each writes its nodes
//   memory        scratch  (blocks, layout.bytes)
//   nodes         out      in preorder; unused ones are not touched
//   class_weight  out      (nodes, classes)
//   sizes         out      (subtrees)
extern "C" __global__ void __launch_bounds__(32, 12)
    grow_subtrees(Matrix X, Rows rows, const double* own_weight, Recipe recipe, const Column* columns,
                  const double* class_unit, const Subtree* subtrees, const i64* order, const i64* offsets,
                  i64 n_subtrees, Layout layout, unsigned char* memory, Pools pools, Node* nodes,
                  double* class_weight, int* sizes) {
    DYNAMIC_SHARED(i64, shared);
    Space space = {(char*)shared, (char*)memory + blockIdx.x * layout.bytes, layout};
    Grower grower = {space, X, rows, own_weight, recipe, columns, class_unit, pools, false};
    for (int column = threadIdx.x; column < layout.n_columns; column += LANES) space.turns()[column] = column;
    if (threadIdx.x == 0) space.noise() = 0;
    // The count of subtrees taken starts at the number of blocks.
    for (int turn = blockIdx.x; turn >= 0 && !grower.out_of_room;) {
        int s = (int)order[turn];
        grower.rows.row = rows.row + subtrees[s].begin;
        grower.rows.target = rows.target + subtrees[s].begin;
        grower.rows.weight = rows.weight ? rows.weight + subtrees[s].begin : nullptr;
        int size = grower.grow(subtrees[s], nodes + offsets[s], class_weight + offsets[s] * rows.n_classes);
        if (threadIdx.x == 0) sizes[s] = size;
        turn = (int)reserve(pools.used + 2, 1, n_subtrees);
    }
}
