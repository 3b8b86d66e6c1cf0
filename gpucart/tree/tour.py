"""Packed trees as one walk down and up every branch, along which Shapley values are summed."""

from typing import NamedTuple

import numpy as np

from gpucart.tree.packed import Packed
from gpucart.tree.records import LEFT, RIGHT, raw

# Entering a node from its parent, or leaving it. A root is entered and never left.
MOVE = np.dtype(
    [
        ("share", np.float64),  # of the parent's training weight
        ("reach", np.float64),  # the product of the shares so far at splits on this column
        ("earlier_reach", np.float64),  # the same before this one
        ("value", np.float64),  # of a leaf; 0 for a split
        ("first_step", np.int64),  # of the tree
        ("step", np.int32),  # the node's own split, within its tree; -1 for a leaf
        ("feature", np.int32),  # the column of the parent's split
        ("depth", np.int32),
        ("earlier", np.int32),  # the depth of the last move before it on that column, or 0
        ("side", np.uint8),
        ("is_return", np.uint8),
    ],
    align=True,
)


class Tour(NamedTuple):
    moves: np.ndarray
    steps: np.ndarray  # as in Packed
    levels: np.ndarray
    # A Gauss-Legendre rule on [0, 1] that is exact for the polynomial of every path.
    points: np.ndarray
    point_weights: np.ndarray
    n_depths: int
    base: float  # the sum of the trees' means over their training rows


class _Nodes(NamedTuple):
    """All trees' nodes, a level at a time. The children of a node are neighbours."""

    levels: list[slice]
    tree: np.ndarray
    place: np.ndarray  # as `left` and `right` of a step give it
    parent: np.ndarray  # a root is its own


def tour_of(trees: Packed, output: int) -> Tour:
    """For one of the scores. Trees that add nothing to it are left out."""
    is_last = trees.outputs >= 0
    own = np.where(is_last, trees.outputs, ~trees.outputs) == output
    nodes = _list_nodes(trees, np.flatnonzero(np.add.reduceat(own, trees.starts[:-1, 1])))
    parent, is_leaf = nodes.parent, nodes.place < 0
    first_step, first_entry = trees.starts[nodes.tree].T

    entries = (first_entry + ~nodes.place)[is_leaf]
    leaf_of_entry: np.ndarray = np.cumsum(is_last) - is_last
    moves, weight = np.zeros(len(parent), MOVE), np.zeros(len(parent))
    moves["value"][is_leaf] = np.bincount(leaf_of_entry, trees.amounts * own)[
        leaf_of_entry[entries]
    ]
    weight[is_leaf], size = trees.weights[entries], np.ones(len(parent), np.int64)
    for level in reversed(nodes.levels[1:]):
        for sums in (weight, size):
            sums[parent[level][::2]] += sums[level][::2] + sums[level][1::2]

    roots = nodes.levels[0]
    moves["first_step"], moves["step"] = first_step, np.maximum(nodes.place, -1)
    moves["share"] = weight / np.where(weight[parent] > 0, weight[parent], 1.0)
    moves["feature"][roots.stop :] = trees.steps["feature"][
        (first_step + nodes.place)[parent[roots.stop :]]
    ]
    entered = np.empty(len(parent), np.int64)  # the place in the tour
    entered[roots] = np.cumsum(2 * size[roots] - 1) - (2 * size[roots] - 1)
    for depth, level in enumerate(nodes.levels[1:], 1):
        moves["depth"][level] = depth
        moves["side"][level] = np.tile([LEFT, RIGHT], len(parent[level]) // 2)
        entered[level] = entered[parent[level]] + 1
        entered[level][1::2] += 2 * size[level][::2]
    most_columns = _link_repeats(moves, nodes)

    left = entered[roots.stop :] + 2 * size[roots.stop :] - 1
    tour = np.empty(len(entered) + len(left), MOVE)
    raw(tour)[entered], raw(tour)[left] = raw(moves), raw(moves)[roots.stop :]
    tour["is_return"][left] = True
    points, point_weights = np.polynomial.legendre.leggauss(max(1, -(-most_columns // 2)))
    whole = weight[roots][np.searchsorted(nodes.tree[roots], nodes.tree)]
    base = float((moves["value"] * (weight / whole)).sum())
    rule = (points + 1) / 2, point_weights / 2
    return Tour(tour, trees.steps, trees.levels, *rule, len(nodes.levels), base)


def _list_nodes(trees: Packed, chosen: np.ndarray) -> _Nodes:
    has_split = trees.starts[chosen + 1, 0] > trees.starts[chosen, 0]
    tree, place, parent = [chosen], [np.where(has_split, 0, ~0)], [np.arange(len(chosen))]
    levels = [slice(0, len(chosen))]
    while len(splits := np.flatnonzero(place[-1] >= 0)):
        steps = trees.steps.take(trees.starts[tree[-1][splits], 0] + place[-1][splits])
        tree.append(tree[-1][splits].repeat(2))
        place.append(np.column_stack([steps["left"], steps["right"]]).ravel())
        parent.append((levels[-1].start + splits).repeat(2))
        levels.append(slice(levels[-1].stop, levels[-1].stop + 2 * len(splits)))
    return _Nodes(levels, *map(np.concatenate, (tree, place, parent)))


def _link_repeats(moves: np.ndarray, nodes: _Nodes) -> int:
    """Fill in what depends on earlier splits on a column. Returns the most columns on a path."""
    feature, parent, n_roots = moves["feature"].copy(), nodes.parent, nodes.levels[0].stop
    earlier = parent.copy()  # ends at a root if no ancestor came by the same column
    looking = np.arange(n_roots, len(parent))
    while len(looking):
        above = earlier[looking]
        looking = looking[(above >= n_roots) & (feature[above] != feature[looking])]
        earlier[looking] = parent[earlier[looking]]
    reach, n_columns = np.ones(len(parent)), np.zeros(len(parent), np.int64)
    for level in nodes.levels[1:]:
        reach[level] = reach[earlier[level]] * moves["share"][level]
        n_columns[level] = n_columns[parent[level]] + (earlier[level] < n_roots)
    moves["reach"], moves["earlier_reach"] = reach, reach[earlier]
    moves["earlier"] = moves["depth"][earlier]
    return int(n_columns.max(initial=0))
