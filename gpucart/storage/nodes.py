"""A tree as the arrays of a model file, and back.

The file holds no offsets, and nothing that compiled code follows is taken from it unchecked.
"""

import numpy as np

from gpucart.engine.base import MAX_RULES
from gpucart.storage.archive import Archive, require
from gpucart.table.columns import Columns
from gpucart.table.times import YEARS_1_TO_9999
from gpucart.tree.records import ABOVE, BELOW, NODE, RULE, SUBSET, spans
from gpucart.tree.shape import Shape
from gpucart.tree.tree import Tree

# An array's name and type in the file, which never change, and its field in memory, which may.
_NODE_ARRAYS = [
    ("node_size", "<i4", "size"),
    ("node_depth", "<i4", "depth"),
    ("node_rows", "<i4", "n"),
    ("node_weight", "<f8", "weight"),
    ("node_value", "<f8", "value"),
    ("node_risk", "<f8", "risk"),
]
_SPLIT_ARRAYS = [
    ("split_feature", "<i4", "feature"),
    ("split_kind", "u1", "kind"),
    ("split_cut", "<f8", "cut"),
    ("split_gain", "<f8", "gain"),
    ("split_missing", "<i4", "n_missing"),
    ("split_default", "u1", "default_side"),
    ("split_learnt", "u1", "is_learnt"),
    ("split_competitors", "u1", "n_competitors"),
    ("split_surrogates", "u1", "n_surrogates"),
]
_RULE_ARRAYS = [
    ("rule_feature", "<i4", "feature"),
    ("rule_kind", "u1", "kind"),
    ("rule_cut", "<f8", "cut"),
    ("rule_default", "u1", "default_side"),
    ("rule_learnt", "u1", "is_learnt"),
    ("rule_merit", "<f8", "merit"),
    ("rule_association", "<f8", "association"),
]


def tree_arrays(tree: Tree) -> dict[str, np.ndarray]:
    """Only what the tree uses of its pools, in preorder, whichever engine filled them."""
    splits = tree.nodes.take(tree.shape.inner)
    rules = tree.rules.take(spans(splits["first_rule"], _rule_counts(splits)))
    offsets = []
    for records in (splits, rules):
        is_subset = records["kind"] == SUBSET
        offsets.append(records["cut"][is_subset].astype(np.int64))
        records["cut"][is_subset] = 0

    tables = (tree.nodes, _NODE_ARRAYS), (splits, _SPLIT_ARRAYS), (rules, _RULE_ARRAYS)
    return {
        **{
            name: rows[field].astype(dtype)
            for rows, names in tables
            for name, dtype, field in names
        },
        "node_class_weight": tree.class_weight.astype("<f8"),
        **subset_arrays(tree.levels, np.concatenate(offsets)),
    }


def subset_arrays(levels: np.ndarray, offsets: np.ndarray) -> dict[str, np.ndarray]:
    """A subset that several rules share is written once, in the order of first use."""
    distinct, first_use, subset_of = np.unique(offsets, return_index=True, return_inverse=True)
    order = np.argsort(first_use)
    first = distinct[order]
    entries = levels[spans(first + 1, levels[first])]
    return {
        "subset_number": np.argsort(order)[subset_of].astype("<i4"),
        "subset_size": levels[first].astype("<i4"),
        "subset_level": (entries >> 1).astype("<i4"),
        "subset_side": (entries & 1).astype("u1"),
    }


def read_tree(archive: Archive, columns: Columns, n_classes: int) -> Tree:
    shape = _read_shape(archive)
    nodes = read_records(archive, _NODE_ARRAYS, NODE, len(shape.size))
    class_weight = archive.array("node_class_weight", "<f8", len(nodes), n_classes)
    _check_nodes(archive.arrays, n_classes)

    splits = read_records(archive, _SPLIT_ARRAYS, NODE, len(shape.inner))
    require(splits["default_side"] <= 1, "split_default")
    require(splits["n_competitors"] <= MAX_RULES, "split_competitors")
    require(splits["n_surrogates"] <= MAX_RULES, "split_surrogates")
    require(splits["kind"] != ABOVE, "split_kind")
    counts = _rule_counts(splits)
    splits["first_rule"] = np.cumsum(counts) - counts
    rules = read_records(archive, _RULE_ARRAYS, RULE, int(counts.sum()))
    require(rules["default_side"] <= 1, "rule_default")
    require(splits["n_surrogates"][splits["is_learnt"]] == 0, "split_learnt")
    check_rules(splits, columns, "split")
    check_rules(rules, columns, "rule")
    levels = read_subsets(archive, splits, rules, columns)

    nodes["feature"] = -1
    for field in [*(field for _, _, field in _SPLIT_ARRAYS), "first_rule"]:
        nodes[field][shape.inner] = splits[field]
    return Tree(nodes, class_weight, rules, levels)


def read_records(
    archive: Archive, names: list[tuple[str, str, str]], record: np.dtype, count: int
) -> np.ndarray:
    records = np.zeros(count, record)
    for name, dtype, field in names:
        records[field] = archive.array(name, dtype, count)
    return records


def _read_shape(archive: Archive) -> Shape:
    size = archive.array("node_size", "<i4", None).astype(np.int64)
    n = len(size)
    shape = Shape(size, archive.array("node_depth", "<i4", n))
    require(n > 0 and size[0] == n, "node_size")
    require((size > 0) & (size <= n - np.arange(n)), "node_size")
    require(shape.right < n, "node_size")
    require(size[shape.inner] == 1 + size[shape.inner + 1] + size[shape.right], "node_size")
    require(shape.depth == shape.of_parent(shape.depth[shape.inner] + 1, 0), "node_depth")
    return shape


def _check_nodes(arrays: dict[str, np.ndarray], n_classes: int) -> None:
    require(arrays["node_rows"] > 0, "node_rows")
    for name in ("node_weight", "node_risk", "node_class_weight"):
        require(np.isfinite(arrays[name]) & (arrays[name] >= 0), name)
    value = arrays["node_value"]
    require(np.isfinite(value), "node_value")
    if n_classes:
        require((value >= 0) & (value < n_classes) & (value == np.floor(value)), "node_value")
        require(arrays["node_class_weight"].any(axis=1), "node_class_weight")


def check_rules(rules: np.ndarray, columns: Columns, prefix: str) -> None:
    feature, kind = rules["feature"].copy(), rules["kind"].copy()
    require((feature >= 0) & (feature < columns.count), f"{prefix}_feature")
    is_cut = (kind == BELOW) | (kind == ABOVE)
    require(np.where(columns.n_levels[feature] > 0, kind == SUBSET, is_cut), f"{prefix}_kind")
    require(~np.isnan(rules["cut"]), f"{prefix}_cut")
    for j, unit in columns.time_units.items():
        cuts = rules["cut"][feature == j]
        first, last = YEARS_1_TO_9999.astype(f"M8[{unit}]").view(np.int64)
        require((cuts >= first) & (cuts <= last) | (cuts == np.inf), f"{prefix}_cut")


def read_subsets(
    archive: Archive, splits: np.ndarray, rules: np.ndarray, columns: Columns
) -> np.ndarray:
    """The pool of levels. The splits and rules are pointed at it."""
    in_splits, in_rules = (np.flatnonzero(r["kind"] == SUBSET) for r in (splits, rules))
    feature = np.concatenate([splits["feature"][in_splits], rules["feature"][in_rules]])
    number = np.arange(len(feature))  # in version 1, each has its own
    if archive.header["version"] > 1:
        number = archive.array("subset_number", "<i4", len(feature))
    distinct = np.unique(number)
    require(distinct == np.arange(len(distinct)), "subset_number")
    size = archive.array("subset_size", "<i4", len(distinct)).astype(np.int64)
    require(size > 0, "subset_size")
    level = archive.array("subset_level", "<i4", int(size.sum()))
    side = archive.array("subset_side", "u1", len(level))
    first = np.cumsum(size) - size
    ascends = np.diff(level, prepend=0) > 0
    ascends[first] = True
    require(ascends & (level >= 0), "subset_level")
    require(level[first + size - 1][number] < columns.n_levels[feature], "subset_level")
    require(side <= 1, "subset_side")

    offsets = (first + np.arange(len(first)))[number]
    splits["cut"][in_splits], rules["cut"][in_rules] = np.split(offsets, [len(in_splits)])
    return np.insert(2 * level + side, first, size).astype(np.int32)


def _rule_counts(splits: np.ndarray) -> np.ndarray:
    return splits["n_competitors"].astype(np.int64) + splits["n_surrogates"]
