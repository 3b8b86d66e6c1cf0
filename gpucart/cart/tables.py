"""A tree's sequence, nodes and rules as tables, in the users' units."""

import numpy as np

from gpucart.cart.held_out import ErrorCurve
from gpucart.cart.model import TreeModel
from gpucart.table.columns import Columns
from gpucart.tree.conditions import levels_of
from gpucart.tree.records import ABOVE, LEFT
from gpucart.tree.results import ResultTable
from gpucart.tree.shape import Shape


def sequence_table(model: TreeModel) -> ResultTable:
    sequence, costs = model.sequence, model.errors.costs if model.errors else None
    return ResultTable(
        leaves=sequence.leaves.copy(),
        alpha=model.schema.units.risk(sequence.alpha),
        relative_alpha=sequence.alpha / (sequence.largest.nodes["risk"][0] or 1.0),
        train_error=sequence.train_error.copy(),
        **_test_columns(model.errors.by_tree if model.errors else None, len(sequence.alpha), 1),
        **({"test_mistakes": costs.by_tree.copy()} if costs else {}),
    )


def depth_table(model: TreeModel) -> ResultTable:
    leaves, train_error = model.sequence.by_depth()
    tested = _test_columns(model.errors.by_depth if model.errors else None, len(leaves), -1)
    return ResultTable(
        depth=np.arange(len(leaves)), leaves=leaves, train_error=train_error, **tested
    )


def _test_columns(curve: ErrorCurve | None, n_trees: int, step: int) -> dict[str, np.ndarray]:
    curve = curve or ErrorCurve(*np.full((2, n_trees), np.nan))
    return {"test_error": curve.error[::step].copy(), "test_se": curve.se[::step].copy()}


def choice_table(model: TreeModel) -> ResultTable:
    """How many repeats, each taken alone, make each size the optimal or the 1-SE tree."""
    assert model.errors is not None
    choices = model.errors.choices
    trees = np.unique(choices)
    optimal, one_se = (choices[:, :, None] == trees).sum(axis=0)
    return ResultTable(leaves=model.sequence.leaves[trees], optimal=optimal, one_se=one_se)


def node_table(model: TreeModel) -> ResultTable:
    nodes, shape, units = model.tree.nodes, model.tree.shape, model.schema.units
    left, right = child_rows(shape)
    split = _rule_columns(model, nodes)
    return ResultTable(
        leaf=shape.leaf_numbers.copy(),
        depth=nodes["depth"].astype(np.int64),
        n=nodes["n"].astype(np.int64),
        weight=units.weight(nodes["weight"]),
        value=model.labelled(nodes["value"]),
        risk=units.risk(nodes["risk"]),
        gain=units.risk(nodes["gain"]),
        **split,
        n_missing=nodes["n_missing"].astype(np.int64),
        missing_side=_learnt_sides(nodes),
        left=left,
        right=right,
        default=np.where(nodes["default_side"] == LEFT, left, right),
    )


def child_rows(shape: Shape) -> tuple[np.ndarray, np.ndarray]:
    """Each node's left child and right child, or -1 in a leaf."""
    left, right = np.full((2, len(shape.size)), -1)
    left[shape.inner], right[shape.inner] = shape.inner + 1, shape.right
    return left, right


def competitor_table(model: TreeModel) -> ResultTable:
    node, rank, rules = model.tree.competitors()
    gain = model.schema.units.risk(rules["merit"])
    split, sides = _rule_columns(model, rules), _learnt_sides(rules)
    return ResultTable(node=node, rank=rank + 1, **split, gain=gain, missing_side=sides)


def _learnt_sides(rules: np.ndarray) -> np.ndarray:
    return np.array([None, "left", "right"], object)[
        (1 + rules["default_side"]) * rules["is_learnt"]
    ]


def surrogate_table(model: TreeModel) -> ResultTable:
    node, rank, rules = model.tree.surrogates()
    return ResultTable(
        node=node,
        rank=rank + 1,
        **_rule_columns(model, rules),
        reversed=rules["kind"] == ABOVE,
        agreement=rules["merit"].copy(),
        association=rules["association"].copy(),
    )


def _rule_columns(model: TreeModel, rules: np.ndarray) -> dict[str, np.ndarray]:
    columns, feature = model.schema.columns, rules["feature"]
    # A leaf's feature, -1, picks the last entry of each.
    names = np.array([*map(columns.name, range(columns.count)), None], object)
    is_numeric = np.array([*(labels is None for labels in columns.levels), False])[feature]
    left_levels, right_levels = np.full((2, len(rules)), None)
    for i in np.flatnonzero(~is_numeric & (feature >= 0)):
        left_levels[i] = levels_of(model, rules[i], False)
        right_levels[i] = levels_of(model, rules[i], True)
    return {
        "feature": feature.astype(np.int64),
        "feature_name": names[feature],
        "threshold": np.where(is_numeric, rules["cut"], np.nan),
        **({"threshold_date": _dates(columns, rules)} if columns.time_units else {}),
        "left_levels": left_levels,
        "right_levels": right_levels,
    }


def _dates(columns: Columns, rules: np.ndarray) -> np.ndarray:
    """The last day or instant at or below each cut on a column of dates, and otherwise NaT."""
    finest = "us" if "us" in columns.time_units.values() else "D"
    dates = np.full(len(rules), "NaT", f"M8[{finest}]")
    for j, unit in columns.time_units.items():
        on_it = (rules["feature"] == j) & np.isfinite(rules["cut"])
        dates[on_it] = np.floor(rules["cut"][on_it]).astype(np.int64).view(f"M8[{unit}]")
    return dates
