// Which side of a split the rows of large nodes fall on, and the values next to a cut.
// A block owns a tile, and a thread one row at a time.
#include "block.cuh"
#include "rules.cuh"

// The grid's y picks one of the node's cuts. A thread reads values only in the cut's bin, and in
// the nearest bin above it that the thread has seen so far.
//   cuts  in   (nodes, cuts)
//   out   out  (tiles, cuts, 2)
extern "C" __global__ void __launch_bounds__(1024, 1)
    find_neighbours(Matrix X, Rows rows, Bins bins, const Tile* tiles, const Cut* cuts, int decided,
                    double* out) {
    Tile tile = tiles[blockIdx.x];
    Cut cut = cuts[tile.node * gridDim.y + blockIdx.y];
    double lower = -infinity(), upper = infinity();
    int nearest = MISSING_BIN - 1;
    for (i64 i = tile.begin + threadIdx.x; i < tile.end && cut.column >= 0; i += blockDim.x) {
        int code = bins.codes[rows.row[i] * bins.stride + cut.column];
        if (code < cut.bin || code > nearest || (decided && rows.side[i] == UNDECIDED)) continue;
        double value = value_at(X, rows.row[i], cut.column);
        if (code == cut.bin && value <= cut.value) lower = fmax(lower, value);
        else upper = fmin(upper, value), nearest = code;
    }
    lower = block_reduce(lower, Most()), upper = block_reduce(upper, Least());
    double* own = out + 2 * ((i64)blockIdx.x * gridDim.y + blockIdx.y);
    if (threadIdx.x == 0) own[0] = lower, own[1] = upper;
}

// `rows` is the view by side, here and below.
//   out  (tiles, 3): rows on the left, rows on the right, and the top weight
extern "C" __global__ void __launch_bounds__(1024, 1)
    mark_sides(Matrix X, Rows rows, Bins bins, const i64* n_levels, const Tile* tiles,
               const Node* nodes, const Cut* cuts, const int* levels, double* out) {
    Tile tile = tiles[blockIdx.x];
    Node node = nodes[tile.node];
    Cut cut = cuts[tile.node];
    bool many_levels = n_levels[cut.column] > MISSING_BIN;
    int n_left = 0, n_right = 0;
    double heaviest = 0;
    for (i64 i = tile.begin + threadIdx.x; i < tile.end; i += blockDim.x) {
        int row = rows.row[i], code = bins.codes[row * bins.stride + cut.column], side;
        if (many_levels || (node.kind != SUBSET && code == cut.bin))
            side = side_by(node, levels, value_at(X, row, cut.column));
        else if (code == MISSING_BIN) side = UNDECIDED;
        else side = node.kind == SUBSET ? side_by(node, levels, (double)code) : code > cut.bin;
        rows.side[i] = side;
        n_left += side == LEFT, n_right += side == RIGHT;
        heaviest = fmax(heaviest, weight_at(rows, row));
    }
    n_left = block_reduce(n_left, Sum()), n_right = block_reduce(n_right, Sum());
    heaviest = block_reduce(heaviest, Most());
    double* own = out + 3 * (i64)blockIdx.x;
    if (threadIdx.x == 0) own[0] = n_left, own[1] = n_right, own[2] = heaviest;
}

//   out  (tiles, 2)
extern "C" __global__ void __launch_bounds__(1024, 1)
    weigh_sides(Rows rows, const Tile* tiles, const Facts* facts, i64* out) {
    Tile tile = tiles[blockIdx.x];
    Facts node = facts[tile.node];
    i64 left = 0, right = 0;
    for (i64 i = tile.begin + threadIdx.x; i < tile.end; i += blockDim.x) {
        Statistic row = statistic(rows, i, node);
        left += row[2 + LEFT], right += row[2 + RIGHT];
    }
    left = block_reduce(left, Sum()), right = block_reduce(right, Sum());
    if (threadIdx.x == 0) out[2 * (i64)blockIdx.x] = left, out[2 * (i64)blockIdx.x + 1] = right;
}
