// Move the rows of large nodes to their children.
#include "block.cuh"
#include "rules.cuh"

// A block owns a tile, and moves through it a thread a row. Left rows fill the children's range
// from its start, and right rows from its end. Which block comes first changes only their order.
//   placed  zeroed  (2, nodes): rows placed on each side
extern "C" __global__ void __launch_bounds__(1024, 1)
    partition_rows(Matrix X, Rows rows, const Tile* tiles, const Facts* facts, const Node* nodes,
                   const Rule* rules, const int* levels, i64 shift, i64 n_nodes, int* placed) {
    __shared__ int placed_before[2];
    Tile tile = tiles[blockIdx.x];
    i64 destination = facts[tile.node].begin + shift, last = destination + facts[tile.node].n - 1;
    for (i64 first = tile.begin; first < tile.end; first += blockDim.x) {
        i64 i = first + threadIdx.x;
        int side = i < tile.end ? (int)rows.side[i] : (int)RIGHT;
        if (side == UNDECIDED) side = fallback_side(X, rows.row[i], nodes[tile.node], rules, levels);
        Scan<int> lefts = block_scan((int)(side == LEFT));
        if (threadIdx.x < 2) {
            int n = (int)min((i64)blockDim.x, tile.end - first);
            placed_before[threadIdx.x] = atomicAdd(placed + threadIdx.x * n_nodes + tile.node,
                                                   threadIdx.x ? n - lefts.total : lefts.total);
        }
        __syncthreads();
        if (i >= tile.end) continue;
        i64 place = side == LEFT ? destination + placed_before[LEFT] + lefts.through - 1
                                 : last - placed_before[RIGHT] - ((int)threadIdx.x - lefts.through);
        rows.row[place] = rows.row[i];
        rows.target[place] = rows.target[i];
        if (rows.weight) rows.weight[place] = rows.weight[i];
    }
}
