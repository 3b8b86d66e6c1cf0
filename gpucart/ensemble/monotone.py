"""An ensemble keeps to monotone constraints because each of its trees does."""

from dataclasses import replace

import numpy as np

from gpucart.tree.monotone import Constraints, Order
from gpucart.tree.packed import Packed
from gpucart.tree.records import Grown
from gpucart.tree.tree import Tree


def ordered_steps(
    grown: Grown, steps: np.ndarray, curvature: np.ndarray, constraints: Constraints
) -> np.ndarray:
    """For boosting. To second order, no other steps that are in order lower the loss more."""
    if not constraints:
        return steps
    order, ordered = Order.of(grown.nodes, constraints), steps.copy()
    is_leaf = order.size == 1
    ordered[is_leaf] = order.leaf_values(steps[is_leaf], curvature[is_leaf])
    return ordered


def ordered_tree(grown: Grown, constraints: Constraints) -> Grown:
    """For a forest. Branches that are left with one value are cut off, and `grown` is spent."""
    if not constraints:
        return grown
    tree = Tree(grown.nodes, grown.class_weight, grown.rules, grown.levels, constraints)
    nodes, shape, has_classes = tree.nodes, tree.shape, tree.class_weight.shape[1] > 0
    weight, leaves = nodes["weight"].copy(), np.flatnonzero(shape.size == 1)
    given = tree.class_weight[:, 1] / weight if has_classes else nodes["value"]
    values, sums = tree.order.leaf_values(given[leaves], weight[leaves]), np.zeros(len(nodes))
    sums[leaves] = values * weight[leaves]
    shape.add_up(sums)
    if has_classes:
        tree.class_weight[:, 0], tree.class_weight[:, 1] = np.maximum(weight - sums, 0), sums
    else:
        nodes["value"] = sums / weight
    changes = np.append(0, np.cumsum(values[1:] != values[:-1]))
    first = np.cumsum(shape.size == 1)[shape.inner]
    return tree.with_splits(changes[first + shape.size[shape.inner] // 2] > changes[first])


def ordered_again(shrunk: Packed, order: Order, n_outputs: int) -> Packed:
    """A forest's tree is still in order once it is packed and shrunk, but for rounding."""
    last = slice(n_outputs - 1, None, n_outputs)
    values = order.leaf_values(shrunk.amounts[last], shrunk.weights[last])
    amounts = values if n_outputs == 1 else np.column_stack([1 - values, values]).ravel()
    return replace(shrunk, amounts=amounts)
