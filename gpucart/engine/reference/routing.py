"""Which way rows go at a node."""

import numpy as np

from gpucart.tree.records import ABOVE, SUBSET, UNDECIDED, Grown


def sides_at(tree: Grown, at: np.ndarray, X: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """By the split, or else by the first surrogate that can tell, or else the default side."""
    nodes = tree.nodes.take(at)
    sides = sides_by(nodes, tree.levels, X, rows)
    if (sides == UNDECIDED).any():
        for rank in range(nodes["n_surrogates"].max()):
            asked = np.flatnonzero((sides == UNDECIDED) & (rank < nodes["n_surrogates"]))
            rules = tree.rules[nodes["first_rule"][asked] + nodes["n_competitors"][asked] + rank]
            sides[asked] = sides_by(rules, tree.levels, X, rows[asked])
    return np.where(sides == UNDECIDED, nodes["default_side"], sides)


def sides_by(rules: np.ndarray, levels: np.ndarray, X: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Apply one rule to each row."""
    values = X[rows, rules["feature"]]
    sides = np.where(
        np.isnan(values), UNDECIDED, (values > rules["cut"]) ^ (rules["kind"] == ABOVE)
    )
    asked = np.flatnonzero((rules["kind"] == SUBSET) & (sides != UNDECIDED))
    if len(asked):
        level, low = values[asked].astype(np.int64), rules["cut"][asked].astype(np.int64) + 1
        count = levels[low - 1]
        while (half := count // 2).any():  # a binary search in every row's subset at once
            low += half * (levels[low + half] >> 1 <= level)
            count = count - half
        sides[asked] = np.where(levels[low] >> 1 == level, levels[low] & 1, UNDECIDED)
    return sides
