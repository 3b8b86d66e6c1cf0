"""Which way rows go at a node."""

from bisect import bisect_left

import numpy as np

from gpucart.tree.records import ABOVE, SUBSET, UNDECIDED, Grown

FEW_WALKS = 16  # up to here, Python's own loop is quicker than NumPy's calls, or Numba's


def leaf_of(tree: Grown, row: list[float]) -> int:
    """The same rules as below, for one row."""
    at, route = 0, tree.routes.item
    while (step := route(at))[1] >= 0:
        threshold, feature, right = step
        value = row[feature]
        goes_right = value > threshold or (not value <= threshold and _side_at(tree, at, row))
        at = right if goes_right else at + 1
    return at


def _side_at(tree: Grown, at: int, row: list[float]) -> int:
    rule = node = tree.nodes[at]
    rank = 0
    while (side := _side_by(rule, tree.levels, row[rule["feature"]])) == UNDECIDED:
        if rank == node["n_surrogates"]:
            return int(node["default_side"])
        rule, rank = tree.rules[node["first_rule"] + node["n_competitors"] + rank], rank + 1
    return side


def _side_by(rule: np.void, levels: np.ndarray, value: float) -> int:
    if value != value:
        return UNDECIDED
    kind, cut = int(rule["kind"]), float(rule["cut"])
    if kind != SUBSET:
        return (value > cut) != (kind == ABOVE)
    entry_at, level = levels.item, int(value)  # a memoryview would refuse Dask's unaligned arrays
    last = int(cut) + entry_at(int(cut))
    entry = entry_at(bisect_left(range(last), 2 * level, int(cut) + 1, key=entry_at))
    return entry & 1 if entry >> 1 == level else UNDECIDED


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
