"""Subsets without the levels that cannot reach them, which shortens rules and exported code."""

from dataclasses import replace

import numpy as np

from gpucart.tree.records import LEFT, RIGHT, SUBSET, encode_subset, raw
from gpucart.tree.tree import Tree

_LONG = 32  # levels; a shorter subset is left alone
# A larger tree is not for reading, and its rules had better go on sharing their subsets.
_MOST_NODES, _MOST_LEVELS = 10_000, 20_000_000


def with_narrow_subsets(tree: Tree) -> Tree:
    """Rows go where they went. Only a graded category's subsets list levels from elsewhere."""
    if len(tree.nodes) > _MOST_NODES:
        return tree
    listed = tree.nodes, tree.competitors()[2], tree.surrogates()[2]
    subsets = [own[["feature", "cut"]][own["kind"] == SUBSET] for own in listed]
    columns = np.concatenate([own["feature"] for own in subsets])
    sizes = tree.levels[np.concatenate([own["cut"] for own in subsets]).astype(np.int64)]
    graded = {  # every subset of such a column lists all its levels
        column
        for column in np.unique(subsets[0]["feature"]).tolist()
        if _LONG < sizes[columns == column].min() == sizes[columns == column].max()
    }
    if not graded or sizes.sum() > _MOST_LEVELS:
        return tree
    nodes, rules = (raw(own).copy().view(own.dtype) for own in (tree.nodes, tree.rules))
    pool, size = [tree.levels], len(tree.levels)
    pending: list[dict[int, np.ndarray]] = [{}]  # by column and level: if it went elsewhere
    for node, original in zip(nodes, tree.nodes, strict=True):
        gone = pending.pop()
        if node["size"] == 1:
            continue
        others = rules[node["first_rule"] :][: node["n_competitors"] + node["n_surrogates"]]
        for rule in (node, *others):
            if rule["kind"] == SUBSET and (column := int(rule["feature"])) in gone:
                levels, sides = tree.subset(rule["cut"])
                reach = ~gone[column].take(levels, mode="clip")
                pool.append(encode_subset(levels[reach], sides[reach]))
                rule["cut"], size = size, size + len(pool[-1])
        if node["kind"] != SUBSET or node["feature"] not in graded:
            pending += [gone, gone]
            continue
        column, (levels, sides) = int(node["feature"]), tree.subset(original["cut"])
        before = gone.get(column, np.zeros(0, bool))
        for side in (RIGHT, LEFT):
            # It ends in a False, which stands for all later levels.
            after = np.zeros(max(len(before), levels.max(initial=0) + 2), bool)
            after[levels] = sides != side
            after[: len(before)] |= before
            pending.append(gone | {column: after})
    return replace(tree, nodes=nodes, rules=rules, levels=np.concatenate(pool))
