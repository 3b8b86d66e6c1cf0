"""The chosen tree as indented text."""

from typing import Any

import numpy as np

from gpucart.cart.model import TreeModel
from gpucart.report.measures import prediction_text, wording
from gpucart.report.rule_text import brief_phrasing, full_phrasing
from gpucart.report.segments import shown_rates
from gpucart.text import aligned, counted, literal
from gpucart.tree.conditions import deciding_rules
from gpucart.tree.paths import ROOT, walk
from gpucart.tree.records import RIGHT

_MAX_LINES = 150
_MAX_INDENT = 24  # levels; deeper nodes give their depth as a number
_MAX_STAND_INS = 2


def tree_lines(model: TreeModel, full: bool, label: Any = None) -> list[str]:
    nodes, shape = model.tree.nodes, model.tree.shape
    shown_depth = shape.max_depth
    if not full:
        shown_depth = int(np.count_nonzero(np.cumsum(np.bincount(shape.depth)) <= _MAX_LINES)) - 1
    splits = nodes[(shape.depth < shown_depth) & (shape.size > 1)]
    any_missing = bool(splits["n_missing"].any())
    phrasing = full_phrasing(model) if full else brief_phrasing(model, splits)
    headings, rates = [wording(model).value], None
    if model.schema.classes is not None:
        name, rates = shown_rates(model, label)
        headings.append(f"% {name}")
    last = "Path" if len(splits) else "", "Missing" if any_missing else ""
    rows = [["", "Rows", *headings, "NODE", *last]]
    for index, parent, path in walk(shape, shown_depth):
        node, depth, right = nodes[index], len(path), path.endswith("R")
        rule, missing = "all rows", ""
        if index:
            indent = "| " * (min(depth, _MAX_INDENT) - 1)
            if depth > _MAX_INDENT:
                indent += f"({depth}) "
            rule = indent + phrasing.side(nodes[parent], right)
            if nodes[parent]["n_missing"] and right == (nodes[parent]["default_side"] == RIGHT):
                missing = _missing_text(model, nodes[parent])
        prediction = [prediction_text(model, model.labelled(node["value"]))]
        if rates is not None:
            prediction.append(f"{rates[index]:.1%}")
        leaf, name = str(shape.leaf_numbers[index] or ""), ""
        if not leaf:
            name = (path or ROOT) if depth <= _MAX_INDENT else ""
            if depth == shown_depth:
                leaf = f"({counted((node['size'] + 1) // 2, 'leaf', 'leaves')})"
        rows.append([rule, f"{node['n']:,}", *prediction, leaf, name, missing])

    lines = aligned(rows, "<>" + ">" * len(headings) + "><<")
    if any_missing:
        lines.append("Missing: how many rows lacked the split's variable, and how they were sent.")
    if shown_depth < shape.max_depth:
        lines.append(f"Shown to depth {shown_depth} of {shape.max_depth}.")
    return lines


def _missing_text(model: TreeModel, split: np.void) -> str:
    """For the line of the side that takes the rows which no surrogate can place."""
    features = [rule["feature"] for rule in deciding_rules(model, split)[1:]]
    if not features:
        return f"{split['n_missing']:,} here"
    names = [literal(model.schema.columns.name(j)) for j in features[:_MAX_STAND_INS]]
    if len(features) > _MAX_STAND_INS:
        names.append("...")
    return f"{split['n_missing']:,} by {', '.join(names)}, else here"
