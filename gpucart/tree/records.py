"""The records of a tree, as engines return it. The kernels' structs are made from them."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

# The kinds of rule. For a SUBSET, `cut` is an offset into `Grown.levels`.
BELOW = 0  # x <= cut goes left
ABOVE = 1  # x > cut goes left; only surrogates are of this kind
SUBSET = 2

# Where a rule sends a row.
LEFT, RIGHT, UNDECIDED = 0, 1, -1

# A tree is an array of these in preorder. Node i has its left child at i + 1 and its right child
# at i + 1 + size[i + 1], so a subtree is a slice that can move.
NODE = np.dtype(
    [
        ("feature", np.int32),  # -1 in a leaf, where all fields that describe the split are 0
        ("size", np.int32),  # nodes in the subtree, this one included
        ("n", np.int32),
        ("depth", np.int32),
        ("weight", np.float64),
        ("value", np.float64),  # the mean or median target; 0 for classes
        ("risk", np.float64),  # for squared and absolute error; otherwise 0
        ("cut", np.float64),
        ("gain", np.float64),
        ("first_rule", np.int64),  # the competitors, then the surrogates, each best first
        ("n_missing", np.int64),  # rows that lacked the feature
        ("n_competitors", np.uint16),
        ("n_surrogates", np.uint16),
        ("kind", np.uint16),
        ("default_side", np.uint8),
        # Whether the default side was learnt from the rows that lacked the feature. The gain then
        # counts them, and there are no surrogates. A split of missing from present is a cut at
        # +infinity, or a subset with all its levels on the other side.
        ("is_learnt", np.bool_),
    ]
)
SPLIT_FIELDS = list(NODE.names or ())[7:]

RULE = np.dtype(
    [
        ("feature", np.int32),
        ("kind", np.uint16),
        ("default_side", np.uint8),  # 0 unless `is_learnt`
        ("is_learnt", np.bool_),  # as in a node; only competitors can be
        ("cut", np.float64),
        ("merit", np.float64),  # a competitor's gain, or a surrogate's agreement
        ("association", np.float64),
    ]
)

# All that a walk reads at most nodes, in 16 bytes. The threshold is NaN for a subset, and a leaf
# is its own right child.
ROUTE = np.dtype([("threshold", np.float64), ("feature", np.int32), ("right", np.int32)])


@dataclass(frozen=True)
class Grown:
    nodes: np.ndarray
    class_weight: np.ndarray  # (nodes, classes); no columns in regression
    rules: np.ndarray = field(default_factory=lambda: np.empty(0, RULE))
    # int32. A subset is a count, then that many ascending entries 2 * level + side.
    levels: np.ndarray = field(default_factory=lambda: np.empty(0, np.int32))

    @cached_property
    def routes(self) -> np.ndarray:
        nodes, routes = self.nodes, np.empty(len(self.nodes), ROUTE)
        routes["threshold"] = np.where(nodes["kind"] == SUBSET, np.nan, nodes["cut"])
        routes["feature"] = nodes["feature"]
        right = np.arange(len(nodes), dtype=np.int32)
        right[:-1] += (1 + nodes["size"][1:]) * (routes["feature"][:-1] >= 0)
        routes["right"] = right
        return routes

    def subset(self, cut: float) -> tuple[np.ndarray, np.ndarray]:
        """The levels that a SUBSET rule knows, and the side of each."""
        first = int(cut) + 1
        entries = self.levels[first : first + self.levels[first - 1]]
        return entries >> 1, entries & 1


def empty_tree(n_nodes: int, n_classes: int, n_rules: int, n_levels: int) -> Grown:
    pools = np.empty(n_rules, RULE), np.empty(n_levels, np.int32)
    return Grown(np.empty(n_nodes, NODE), np.empty((n_nodes, n_classes)), *pools)


def encode_subset(levels: np.ndarray, sides: np.ndarray) -> np.ndarray:
    return np.concatenate([[len(levels)], 2 * levels + sides], dtype=np.int32)


def encode_subsets(levels: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """One after another, a subset of the same levels for each row of `sides`."""
    subsets = np.empty((len(sides), 1 + len(levels)), np.int32)
    subsets[:, 0] = len(levels)
    np.add(2 * levels.astype(np.int32), sides, out=subsets[:, 1:])
    return subsets.ravel()


def pick_subsets(levels: np.ndarray, cuts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A pool of just the subsets at these offsets, and their offsets in it."""
    old = cuts.astype(np.int64)
    lengths = levels[old].astype(np.int64) + 1
    return levels[spans(old, lengths)], np.cumsum(lengths) - lengths


def spans(firsts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The indices in these runs, one run after another."""
    starts = np.cumsum(lengths, dtype=np.int64) - lengths
    return np.repeat(firsts - starts, lengths) + np.arange(lengths.sum(dtype=np.int64))


def raw(records: np.ndarray) -> np.ndarray:
    """A view that NumPy copies record by record, which is much faster than field by field."""
    return records.view(np.dtype((np.void, records.itemsize)))


def rebase(part: Grown, first_rule: int, first_level: int) -> None:
    """Point a part, in place, at larger pools in which its own begin at these offsets."""
    if len(part.rules) and first_rule:
        part.nodes["first_rule"] += first_rule * (part.nodes["feature"] >= 0)
    if len(part.levels) and first_level:
        for records in (part.nodes, part.rules):
            records["cut"][records["kind"] == SUBSET] += first_level


def cut_out(forest: Grown, span: slice) -> Grown:
    """These nodes, with pools of their own. They are spent in `forest`."""
    nodes, rules, levels = forest.nodes[span], forest.rules, forest.levels
    if len(rules):
        counts = nodes["n_competitors"].astype(np.int64) + nodes["n_surrogates"]
        rules = rules.take(spans(nodes["first_rule"], counts))
        nodes["first_rule"] = (np.cumsum(counts) - counts) * (counts > 0)
    if len(levels):
        own, others = nodes["kind"] == SUBSET, rules["kind"] == SUBSET
        cuts = np.concatenate([nodes["cut"][own], rules["cut"][others]])
        levels, cuts = pick_subsets(levels, cuts)
        nodes["cut"][own], rules["cut"][others] = np.split(cuts, [own.sum()])
    return Grown(nodes, forest.class_weight[span], rules, levels)


def join_pools(parts: list[Grown]) -> tuple[np.ndarray, np.ndarray]:
    """Concatenate the parts' rules and levels, and point their nodes at the result, in place."""
    n_rules = n_levels = 0
    for part in parts:
        rebase(part, n_rules, n_levels)
        n_rules, n_levels = n_rules + len(part.rules), n_levels + len(part.levels)
    rules = np.concatenate([raw(part.rules) for part in parts]).view(RULE)
    return rules, np.concatenate([part.levels for part in parts])


def join(parts: list[Grown]) -> Grown:
    """The parts' nodes, one part after another. The parts are spent."""
    if len(parts) == 1:
        return parts[0]
    pools = join_pools(parts)
    nodes = np.concatenate([raw(part.nodes) for part in parts]).view(NODE)
    return Grown(nodes, np.concatenate([part.class_weight for part in parts]), *pools)


def set_sizes(nodes: np.ndarray, parents: np.ndarray) -> None:
    """Work out `size` for these ascending nodes. All others must have theirs."""
    size = nodes["size"]
    for node in parents[::-1].tolist():
        size[node] = 1 + size[node + 1] + size[node + 1 + size[node + 1]]
