// What lies between the passes of facts.cu, so that they follow one another without the host:
// twins of `sum_in_passes` in engine/staged/facts.py.
//
// A warp owns a node, whose tiles run from first[node] to first[node + 1].
#define ONE_WARP
#include "common.cuh"
#include "extremes.cuh"

// After `tile_extremes`. With weights, the scale of a regression's amounts is still to come.
//   by_tile  in      (tiles, 4)
//   by_node  out     (nodes, 4)
//   facts    in/out  (nodes)
extern "C" __global__ void set_centres(Rows rows, int criterion, const i64* first,
                                       const double* by_tile, double* by_node, Facts* facts) {
    Extremes found;
    for (i64 tile = first[blockIdx.x] + threadIdx.x; tile < first[blockIdx.x + 1]; tile += LANES)
        found.add(((const Extremes*)by_tile)[tile]);
    found.merge_block();
    if (threadIdx.x) return;
    ((Extremes*)by_node)[blockIdx.x] = found;
    Facts& node = facts[blockIdx.x];
    node.centre = is_centred(criterion) ? found.centre : 0.0;
    node.weight_scale = rows.weight ? fixed_scale(found.heaviest, node.n) : 1.0;
    node.amount_scale = rows.n_classes ? node.weight_scale : fixed_scale(found.reach(node.centre, 1), node.n);
}

// After `tile_largest`.
extern "C" __global__ void set_amount_scales(const i64* first, const double* by_tile, Facts* facts) {
    double largest = 0;
    for (i64 tile = first[blockIdx.x] + threadIdx.x; tile < first[blockIdx.x + 1]; tile += LANES)
        largest = fmax(largest, by_tile[tile]);
    largest = warp_reduce(largest, Most());
    if (threadIdx.x == 0) facts[blockIdx.x].amount_scale = fixed_scale(largest, facts[blockIdx.x].n);
}

// After `tile_sums` in regression: the facts for summing squares about each node's mean.
//   by_tile     in   (tiles, 2)
//   extremes    in   (nodes, 4)
//   about_mean  out  (nodes)
extern "C" __global__ void set_means(const i64* first, const i64* by_tile, const double* extremes,
                                     const Facts* facts, Facts* about_mean) {
    i64 weight = 0, total = 0;
    for (i64 tile = first[blockIdx.x] + threadIdx.x; tile < first[blockIdx.x + 1]; tile += LANES)
        weight += by_tile[2 * tile], total += by_tile[2 * tile + 1];
    weight = warp_reduce(weight, Sum()), total = warp_reduce(total, Sum());
    if (threadIdx.x) return;
    Facts node = facts[blockIdx.x];
    node.centre = node_mean(node.centre, total, weight, node.weight_scale, node.amount_scale);
    node.amount_scale = fixed_scale(((const Extremes*)extremes)[blockIdx.x].reach(node.centre, 2), node.n);
    about_mean[blockIdx.x] = node;
}
