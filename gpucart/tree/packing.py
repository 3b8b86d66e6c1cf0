"""From grown trees to the lean form in which an ensemble keeps them, and back."""

from typing import NamedTuple

import numpy as np

from gpucart.errors import InputError
from gpucart.tree.packed import STEP, Packed
from gpucart.tree.records import (
    NODE,
    RULE,
    SUBSET,
    UNDECIDED,
    Grown,
    pick_subsets,
    raw,
    set_sizes,
    spans,
)
from gpucart.tree.tree import Tree

_MOST_RECORDS = 2**31 - 1


class Member(NamedTuple):
    tree: Packed
    gains: np.ndarray  # by column


def pack(
    grown: Grown, n_columns: int, values: np.ndarray | None = None, output: np.ndarray | int = 0
) -> Member:
    """One tree, or several that lie one after another.

    A leaf adds its entry in `values` to its `output`; by default its mean, or class shares.
    """
    size = np.ascontiguousarray(grown.nodes["size"])
    inner, leaves = np.flatnonzero(size > 1), np.flatnonzero(size == 1)
    splits = raw(grown.nodes).take(inner).view(NODE)
    if grown.class_weight.shape[1]:
        first_entry, amounts, outputs = _class_entries(grown.class_weight.take(leaves, axis=0))
    else:
        amounts = (grown.nodes["value"] if values is None else values)[leaves]
        first_entry, outputs = np.arange(len(leaves)), np.full(len(size), output, np.int32)[leaves]

    steps = np.zeros(len(inner), STEP)
    for name in ("cut", "feature", "kind"):
        steps[name] = splits[name]
    steps["fallback"] = splits["default_side"]
    n_steps = 1 + splits["n_surrogates"].astype(np.int64)
    if max(n_steps.sum(), len(amounts)) > _MOST_RECORDS:
        raise InputError("a tree is too large for an ensemble; raise min_samples_leaf")
    first_step, place = np.cumsum(n_steps) - n_steps, np.empty(len(size), np.int32)
    place[inner], place[leaves] = first_step, ~first_entry
    roots = np.append(0, 1 + np.flatnonzero(grown.nodes["depth"][1:] == 0))
    starts = np.empty((len(roots) + 1, 2), np.int64)
    starts[-1] = n_steps.sum(), len(amounts)
    starts[:-1, 0] = np.append(first_step, starts[-1, 0])[np.searchsorted(inner, roots)]
    starts[:-1, 1] = first_entry[np.searchsorted(leaves, roots)]
    link = place
    if len(roots) > 1:  # a step counts from the start of its own tree
        own = starts[:-1].repeat(size[roots], axis=0)
        link = place + np.where(size > 1, -own[:, 0], own[:, 1])
    steps["left"], steps["right"] = link[inner + 1], link[inner + 1 + size[inner + 1]]
    if len(grown.rules):
        steps = raw(steps).repeat(n_steps).view(STEP)
        node, rank, rules = Tree(grown.nodes, grown.class_weight, grown.rules).surrogates()
        at = place[node] + 1 + rank
        for name in ("cut", "feature", "kind"):
            steps[name][at] = rules[name]
        steps["fallback"][at - 1] = UNDECIDED

    levels = np.empty(0, np.int32)
    if len(subsets := np.flatnonzero(steps["kind"] == SUBSET)):
        levels, steps["cut"][subsets] = pick_subsets(grown.levels, steps["cut"][subsets])
    gains = np.bincount(splits["feature"], splits["gain"], n_columns).astype(float)
    weights = grown.nodes["weight"][leaves].repeat(np.diff(first_entry, append=len(amounts)))
    return Member(Packed(starts, steps, amounts, outputs, levels, weights), gains)


def _class_entries(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Only the classes that a leaf holds get an entry, and most leaves hold one."""
    cells = np.flatnonzero(weights.ravel() > 0)
    leaf, label = np.divmod(cells, weights.shape[1])
    held = weights.ravel()[cells]
    counts = np.bincount(leaf)
    first, outputs = np.cumsum(counts) - counts, ~label.astype(np.int32)
    last = first + counts - 1
    outputs[last] = label[last]
    return first, held / np.bincount(leaf, held)[leaf], outputs


def unpack(single: Packed) -> tuple[Tree, dict[int, np.ndarray]]:
    """One packed tree's shape and rules, and for each output that it adds to, amounts by node."""
    steps = single.steps
    children = steps[["left", "right"]].tolist()
    visits, pending = [], [(0 if children else ~0, 0)]
    while pending:
        at, depth = pending.pop()
        visits.append((at, depth))
        if len(visits) > 2 * len(steps) + 1:
            raise InputError("the model is damaged: two branches of a tree lead to one node")
        if at >= 0:
            pending += [(child, depth + 1) for child in reversed(children[at])]
    place, depths = np.array(visits).T
    inner, leaves = np.flatnonzero(place >= 0), np.flatnonzero(place < 0)
    nodes, rules = np.zeros(len(place), NODE), np.zeros(len(steps), RULE)
    nodes["feature"], nodes["size"], nodes["depth"] = -1, 1, depths
    set_sizes(nodes, inner)
    for name in ("cut", "feature", "kind"):
        nodes[name][inner], rules[name] = steps[name][place[inner]], steps[name]
    lasts = np.flatnonzero(steps["fallback"] != UNDECIDED)
    last = lasts[np.searchsorted(lasts, place[inner])]
    nodes["first_rule"][inner], nodes["n_surrogates"][inner] = place[inner] + 1, last - place[inner]
    nodes["default_side"][inner] = steps["fallback"][last]

    ends, first = np.flatnonzero(single.outputs >= 0), ~place[leaves]
    counts = ends[np.searchsorted(ends, first)] + 1 - first
    entries, node = spans(first, counts), leaves.repeat(counts)
    outputs = np.maximum(single.outputs, ~single.outputs)[entries]
    amounts = {
        output: np.bincount(node, single.amounts[entries] * (outputs == output), len(nodes))
        for output in np.unique(outputs).tolist()
    }
    return Tree(nodes, np.empty((len(nodes), 0)), rules, single.levels), amounts


def join(trees: list[Packed]) -> Packed:
    """The list is emptied along the way, so that none lies in memory twice."""
    sizes = [np.zeros((1, 2), np.int64), *(np.diff(tree.starts, axis=0) for tree in trees)]
    starts = np.concatenate(sizes).cumsum(axis=0)
    (n_steps, n_entries), n_levels = starts[-1], sum(len(tree.levels) for tree in trees)
    entries = np.empty(n_entries), np.empty(n_entries, np.int32)
    pools = np.empty(n_levels, np.int32), np.empty(n_entries)
    whole = Packed(starts, np.empty(n_steps, STEP), *entries, *pools)
    stop = len(whole)
    while trees:
        tree = trees.pop()
        part, stop = whole.part(stop - len(tree), stop), stop - len(tree)
        n_levels -= len(tree.levels)
        raw(part.steps)[:] = raw(tree.steps)
        part.amounts[:], part.outputs[:] = tree.amounts, tree.outputs
        part.weights[:] = tree.weights
        if len(tree.levels):
            whole.levels[n_levels : n_levels + len(tree.levels)] = tree.levels
            part.steps["cut"][part.steps["kind"] == SUBSET] += n_levels
    return whole
