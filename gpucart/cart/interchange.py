"""The chosen tree in the forms that other Python libraries take."""

import logging
from typing import Any

import numpy as np

from gpucart.cart.model import TreeModel
from gpucart.cart.shap_codes import with_codes_as_gaps
from gpucart.cart.tables import child_rows
from gpucart.errors import InputError
from gpucart.tree.records import LEFT, SUBSET
from gpucart.tree.shape import Shape


def path_matrix(shape: Shape, leaves: np.ndarray) -> Any:
    """A sparse matrix of rows × nodes, with 1 where a row passes on the way to its leaf."""
    from scipy.sparse import csr_matrix

    parent = shape.of_parent(shape.inner, -1)
    starts = np.concatenate([[0], np.cumsum(shape.depth[leaves] + 1, dtype=np.int64)])
    passed = np.empty(starts[-1], np.int32)
    nodes, places = leaves, starts[1:] - 1
    while len(nodes):  # from the leaves up, a level at a time
        passed[places] = nodes
        below_root = nodes > 0
        nodes, places = parent[nodes[below_root]], places[below_root] - 1
    ones = np.ones(len(passed), np.int64)
    return csr_matrix((ones, passed, starts), shape=(len(leaves), len(shape.size)))


def shap_model(model: TreeModel) -> dict[str, Any]:
    """The dictionary that `shap.TreeExplainer` takes, which knows only cuts and default sides."""
    tree, nodes, shape = model.tree, model.tree.nodes, model.tree.shape
    _check_for_shap(model)
    left, right = child_rows(shape)
    default = np.where(nodes["default_side"] == LEFT, left, right)
    thresholds = nodes["cut"].copy()
    for node in np.flatnonzero(nodes["kind"] == SUBSET):  # booleans, which shap reads as 0 and 1
        sides = tree.subset(nodes["cut"][node])[1]
        thresholds[node] = np.inf if (sides == sides[0]).all() else 0.5
        if sides[0] != LEFT:
            left[node], right[node] = right[node], left[node]
    is_regression = model.schema.classes is None
    values = model.labelled(nodes["value"])[:, None] if is_regression else model.probabilities()
    arrays = {
        "children_left": left,
        "children_right": right,
        "children_default": default,
        "features": nodes["feature"].copy(),
        "thresholds": thresholds,
        "values": np.array(values, np.float64, order="C"),
        "node_sample_weight": model.schema.units.weight(nodes["weight"]),
    }
    return {
        "trees": [with_codes_as_gaps(arrays, model.schema.columns)],
        "input_dtype": np.float64,
        "internal_dtype": np.float64,
        "tree_output": "raw_value" if is_regression else "probability",
    }


def _check_for_shap(model: TreeModel) -> None:
    columns, splits = model.schema.columns, model.tree.nodes[model.tree.shape.inner]
    for j in np.unique(splits["feature"]).tolist():
        levels = columns.levels[j]
        is_boolean = levels is not None and levels.dtype == bool and not columns.ordered[j]
        if j in columns.time_units or (levels is not None and not is_boolean):
            raise InputError(
                f"shap's trees split on numbers only, but this one splits on {columns.name(j)!r}; "
                "code that column as numbers and fit again"
            )
    has_surrogates = splits["n_surrogates"] > 0
    if len(used := splits["feature"][has_surrogates & (splits["n_missing"] > 0)]):
        raise InputError(
            f"shap's trees have no surrogates, which this one needs for the rows that lack "
            f"{columns.name(used[0])!r}; fit with max_surrogates=0"
        )
    if has_surrogates.any():
        logging.getLogger("gpucart").warning(
            "shap's trees have no surrogates, so its values hold for complete rows only. "
            "With max_surrogates=0 they hold for all."
        )
