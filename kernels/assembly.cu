// Move finished subtrees to their places in the tree's preorder.
#include "records.cuh"

// A block owns a subtree. The places between subtrees are left for the host's large nodes.
//   offsets, sizes, places            in   (subtrees)
//   nodes, class_weight               in   as from `grow_subtrees`
//   placed_nodes, placed_class_weight out
extern "C" __global__ void place_subtrees(const i64* offsets, const int* sizes, const i64* places,
                                          const Node* nodes, const double* class_weight, i64 n_classes,
                                          i64 first_rule, i64 first_level, Node* placed_nodes,
                                          double* placed_class_weight) {
    i64 from = offsets[blockIdx.x], to = places[blockIdx.x], size = sizes[blockIdx.x];
    for (i64 i = threadIdx.x; i < size; i += blockDim.x) {
        Node node = nodes[from + i];
        if (node.feature >= 0) node.first_rule += first_rule;
        if (node.kind == SUBSET) node.cut += (double)first_level;
        placed_nodes[to + i] = node;
    }
    for (i64 i = threadIdx.x; i < size * n_classes; i += blockDim.x)
        placed_class_weight[to * n_classes + i] = class_weight[from * n_classes + i];
}
