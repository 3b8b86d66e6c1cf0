// What the host does between the stages of a level, for binned trees, so that it need not wait.
// Twins of engine/cpu/binned_search.py. Arrays "by node" are those of one level of the heap.
#include "draws.cuh"
#include "extremes.cuh"
#include "gains.cuh"

constexpr double LARGEST_TERM = 0x1p31;

// `facts` comes with the tree's scales.
__device__ void open_node(const Rows& rows, Facts facts, int depth, i64 begin, const i64* sums,
                          Facts& own, Node& node) {
    facts.begin = begin, facts.n = sums[0], facts.weight = sums[1];
    facts.mean_slope = (double)sums[2] / (double)sums[1];
    double reach = LARGEST_TERM + fabs(facts.mean_slope) * (rows.weight ? LARGEST_TERM : 1.0);
    facts.scatter_scale = fixed_scale(reach * reach, facts.n);
    own = facts;
    node.feature = -1, node.size = 1, node.n = (int)facts.n, node.depth = depth;
    node.weight = (double)sums[1] / facts.weight_scale;
    node.value = node_mean(0.0, sums[2], sums[1], facts.weight_scale, facts.amount_scale);
}

// Of two siblings, the smaller one's rows are summed. The root has none.
__device__ bool is_summed(const Facts* facts, int n_nodes, int index) {
    return n_nodes == 1 || index % 2 == (facts[index | 1].n < facts[index & ~1].n);
}

// One block cuts the level's nodes into tiles. Spare tiles are left empty.
//   root_sums  in      (n_sums, 2), from `tile_sums`; null below the root
//   tiles      zeroed
//   first      out     (nodes + 1): each one's first tile
//   summed     out     (nodes, n_columns)
extern "C" __global__ void plan_level(Rows rows, const i64* root_sums, int n_sums, Facts* facts,
                                      Node* nodes, int n_nodes, int n_columns, i64 tile_rows,
                                      Tile* tiles, i64* first, bool* summed) {
    if (root_sums && threadIdx.x == 0) {
        i64 sums[3] = {facts->n, 0, 0};
        for (int i = 0; i < n_sums; ++i) sums[1] += root_sums[2 * i], sums[2] += root_sums[2 * i + 1];
        open_node(rows, *facts, 0, 0, sums, *facts, *nodes);
    }
    __syncthreads();
    i64 n_tiles = 0;
    for (int start = 0; start < n_nodes; start += blockDim.x) {
        int index = start + threadIdx.x;
        i64 n = index < n_nodes ? facts[index].n : 0, count = (n + tile_rows - 1) / tile_rows;
        Scan<i64> scan = block_scan(count);
        Tile* own = tiles + (n_tiles + scan.through - count);
        for (i64 i = 0; i < count; ++i)
            own[i] = {index, facts[index].begin + n * i / count, facts[index].begin + n * (i + 1) / count};
        if (index < n_nodes) first[index] = own - tiles;
        n_tiles += scan.total;
    }
    if (threadIdx.x == 0) first[n_nodes] = n_tiles;
    for (int i = threadIdx.x; i < n_nodes * n_columns; i += blockDim.x)
        summed[i] = facts[i / n_columns].n && is_summed(facts, n_nodes, i / n_columns);
}

// A block owns one column of one node, and subtracts the sibling's histogram from the parent's.
// That mixes up the bands, but only their sums are read. The first block also sets the noise.
//   scatters  in  (tiles), from `tile_scatter`; or null
extern "C" __global__ void complete_level(Rows rows, Facts* facts, int n_columns, const i64* first,
                                          const i64* scatters, const i64* parents, i64* histograms) {
    i64 index = blockIdx.x / n_columns, column = blockIdx.x % n_columns;
    i64 size = N_BINS * count_bands(rows) * count_fields(rows);
    Facts& node = facts[index];
    if (node.n == 0) return;
    if (scatters && column == 0 && threadIdx.x == 0) {
        i64 scatter = 0;
        for (i64 tile = first[index]; tile < first[index + 1]; ++tile) scatter += scatters[tile];
        node.noise = noise_per_degree(SQUARED_ERROR, (double)scatter / node.scatter_scale, 0, node.weight, 1);
    }
    if (is_summed(facts, gridDim.x / n_columns, index)) return;
    const i64* whole = parents + (index / 2 * n_columns + column) * size;
    const i64* part = histograms + ((index ^ 1) * n_columns + column) * size;
    for (int i = threadIdx.x; i < size; i += blockDim.x) histograms[blockIdx.x * size + i] = whole[i] - part[i];
}

// What the search stages found in a level.
struct Findings {
    double* floors;       // (placements, nodes, columns): a cut's gain, or a subset's score
    double* left_out;     // (nodes, columns, N_BINS): gains by bin, for each placement that was tried
    double* gaps_right;
    double* gaps_left;
    i64* listed_as;       // by column: its place among the categories, or -1
    i64 n_listed;
    double* subset_gains;  // (nodes, n_listed)
    signed char* subset_sides;
};

struct Choice {
    int column, placement;
};

// One thread draws the node's columns, until some can split it.
__device__ Choice choose_column(const Recipe& recipe, const Facts& node, u64 key, const double* factors,
                                const Findings& found, int n_columns, int* drawn) {
    Choice best = {-1, 0};
    double top = -1;
    for (int column = 0; column < n_columns; ++column) drawn[column] = column;
    for (int turn = 0; turn < n_columns; ++turn) {
        if (recipe.max_features && top >= 0 && turn % recipe.max_features == 0) break;
        int partner = recipe.max_features ? shuffle_partner(key, turn, n_columns) : turn;
        Choice own = {drawn[partner], 0};
        drawn[partner] = drawn[turn];
        const double* floors = found.floors + ((i64)blockIdx.x * n_columns + own.column);
        double score = *floors;
        for (int placement = GAPS_RIGHT; placement <= GAPS_LEFT; ++placement) {
            double gain = floors[(i64)placement * gridDim.x * n_columns];
            double learnt = split_score(recipe, gain, node.noise, 0, node.n, placement);
            if (learnt > score) score = learnt, own.placement = placement;
        }
        double factor = factors[own.column];
        if (factor && score >= 0 && score * factor > top) top = score * factor, best = own;
    }
    return best;
}

// A block of N_BINS threads splits one node, and a thread owns one bin of the chosen column.
// A node that stays a leaf gets a cut that sends all its rows left.
//   start_key  the tree's `seed_key`, less the position at which the level's half begins
//   extremes   in       (tiles, 4)
//   drawn      scratch  (nodes, n_columns)
//   levels     out      (heap, room)
//   facts, nodes        the whole heap's
extern "C" __global__ void __launch_bounds__(256, 1)
    choose_splits(Rows rows, Recipe recipe, u64 start_key, i64 shift, const double* factors,
                  const double* edges, int n_columns, const i64* first, const double* extremes,
                  const i64* histograms, Findings found, int* drawn, Facts* facts, Node* nodes,
                  Cut* cuts, int* levels, int room) {
    __shared__ Choice choice;
    i64 index = blockIdx.x, k = gridDim.x + index, b = threadIdx.x;
    Facts own = facts[k];
    int depth = nodes[k].depth;
    if (b == 0) {
        Extremes range;
        for (i64 tile = first[index]; tile < first[index + 1]; ++tile) range.add(((const Extremes*)extremes)[tile]);
        choice = {-1, 0}, cuts[index] = {0, MISSING_BIN, 0.0};
        if (own.n >= recipe.min_split && range.low < range.high)
            choice = choose_column(recipe, own, node_key(start_key + own.begin, depth), factors, found, n_columns, drawn + index * n_columns);
    }
    __syncthreads();
    i64 column = choice.column, placement = choice.placement;
    if (column < 0) return;

    i64 slot = (index * n_columns + column) * N_BINS + b, listed = found.listed_as[column], last = 0;
    const i64* cells = histograms + slot * count_bands(rows) * count_fields(rows);
    bool is_present = b != MISSING_BIN && bin_field(rows, cells, 0) > 0;
    double gain, cut = (double)(k * room);
    int side, gap_side = placement == GAPS_LEFT_OUT ? (int)UNDECIDED : placement == GAPS_RIGHT;
    if (listed >= 0) {
        const signed char* sides = found.subset_sides + (index * found.n_listed + listed) * N_BINS;
        gain = found.subset_gains[index * found.n_listed + listed], side = sides[b], gap_side = sides[MISSING_BIN];
        Scan<int> rank = block_scan((int)is_present);
        if (is_present) levels[k * room + rank.through] = 2 * (int)b + side;
        if (b == 0) levels[k * room] = rank.total;
    } else {
        const double* gains = placement == GAPS_LEFT_OUT ? found.left_out : placement == GAPS_RIGHT ? found.gaps_right : found.gaps_left;
        Best best = block_best({{gains[slot], BELOW}, b});
        i64 above = block_reduce(is_present && b > best.place ? b : (i64)MISSING_BIN, Least());
        last = above < MISSING_BIN ? (best.place + above) / 2 : LAST_BIN;
        gain = best.verdict.gain, cut = edges[column * N_BINS + last], side = b > last;
    }

    i64 sums[2][3], gaps[3];
#pragma unroll
    for (int field = 0; field < 3; ++field) {
        i64 value = bin_field(rows, cells, field);
        sums[LEFT][field] = block_reduce(is_present && side == LEFT ? value : 0LL, Sum());
        sums[RIGHT][field] = block_reduce(is_present && side == RIGHT ? value : 0LL, Sum());
        gaps[field] = value;
    }
    if (b != MISSING_BIN) return;
    Node& node = nodes[k];
    node.is_learnt = gap_side != UNDECIDED;
    if (gap_side == UNDECIDED) gap_side = sums[LEFT][1] < sums[RIGHT][1];
#pragma unroll
    for (int field = 0; field < 3; ++field)
        sums[LEFT][field] += gap_side == LEFT ? gaps[field] : 0, sums[RIGHT][field] += gap_side == LEFT ? 0 : gaps[field];
    node.feature = (int)column, node.kind = listed >= 0 ? SUBSET : BELOW, node.cut = cut;
    node.n_missing = gaps[0], node.default_side = gap_side;
    node.gain = unscaled_gain(SQUARED_ERROR, gain, own.weight_scale, own.amount_scale);
    cuts[index] = {column, last, cut};
    open_node(rows, own, depth + 1, own.begin + shift, sums[LEFT], facts[2 * k], nodes[2 * k]);
    open_node(rows, own, depth + 1, own.begin + shift + sums[LEFT][0], sums[RIGHT], facts[2 * k + 1], nodes[2 * k + 1]);
}
