"""The chosen tree as indented text, and each split with its competitors and surrogates."""

import numpy as np

from gpucart.engine.grown import RIGHT
from gpucart.model.model import Model
from gpucart.report.measures import wording
from gpucart.report.paths import ROOT, walk
from gpucart.report.rule_text import need_every_digit, rule_text
from gpucart.report.text import aligned, counted, literal, number

_MAX_LINES = 150
_MAX_INDENT = 24  # levels; deeper nodes give their depth as a number
_MAX_STAND_INS = 2


def tree_lines(model: Model, full: bool) -> list[str]:
    tree, nodes, shape = model.tree, model.tree.nodes, model.tree.shape
    shown_depth = shape.max_depth
    if not full:
        shown_depth = int(np.count_nonzero(np.cumsum(np.bincount(shape.depth)) <= _MAX_LINES)) - 1
    splits = nodes[(shape.depth < shown_depth) & (shape.size > 1)]
    exact, any_missing = need_every_digit(splits), bool(splits["n_missing"].any())
    shares = None if model.schema.classes is None else model.classification.probabilities(tree)

    headings = [wording(model).value, *["Share"] * (shares is not None)]
    rows = [["", "Rows", *headings, "NODE", "Path" * bool(len(splits)), "Missing" * any_missing]]
    for index, parent, path in walk(shape, shown_depth):
        node, depth, right = nodes[index], len(path), path.endswith("R")
        rule, missing = "all rows", ""
        if index:
            indent = "| " * (min(depth, _MAX_INDENT) - 1) + f"({depth}) " * (depth > _MAX_INDENT)
            rule = indent + rule_text(model, nodes[parent], right, exact)
            if nodes[parent]["n_missing"] and right == (nodes[parent]["default_side"] == RIGHT):
                missing = _missing_text(model, nodes[parent])
        value = model.labelled(node["value"])
        if shares is None:
            prediction = [number(float(value))]
        else:
            prediction = [literal(value), f"{shares[index, int(node['value'])]:.1%}"]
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


def split_lines(model: Model) -> list[str]:
    """Every split in full. Each rule is given as what goes left."""
    nodes, shape, units = model.tree.nodes, model.tree.shape, model.schema.units
    exact, lines = need_every_digit(nodes), []

    def line(role: str, rule: np.void, figures: str) -> str:
        return f"  {role:10}  {figures:34}  {rule_text(model, rule, False, exact, whole=True)}"

    for index, _, path in walk(shape, shape.max_depth):
        node = nodes[index]
        if node["size"] == 1:
            continue
        lacking = f", {node['n_missing']:,} without the variable" * bool(node["n_missing"])
        default = "right" if node["default_side"] == RIGHT else "left"
        lines.append(f"{path or ROOT}: {node['n']:,} rows{lacking}; the default side is {default}")
        lines.append(line("split", node, f"gain {units.risk(node['gain']):.7g}"))
        for rule in model.tree.rules[node["first_rule"] :][: node["n_competitors"]]:
            lines.append(line("competitor", rule, f"gain {units.risk(rule['merit']):.7g}"))
        for rule in _surrogates(model, node):
            figures = f"agreement {rule['merit']:.3f}, association {rule['association']:.3f}"
            lines.append(line("surrogate", rule, figures))
    return ["Splits, competitors and surrogates, each as what goes left", *lines] if lines else []


def _surrogates(model: Model, node: np.void) -> np.ndarray:
    return model.tree.rules[node["first_rule"] + node["n_competitors"] :][: node["n_surrogates"]]


def _missing_text(model: Model, split: np.void) -> str:
    """For the line of the side that takes the rows which no surrogate can place."""
    features = _surrogates(model, split)["feature"]
    if not len(features):
        return f"{split['n_missing']:,} here"
    names = [literal(model.schema.columns.name(j)) for j in features[:_MAX_STAND_INS]]
    names += ["..."] * (len(features) > _MAX_STAND_INS)
    return f"{split['n_missing']:,} by {', '.join(names)}, else here"
