"""The chosen tree as indented text."""

import numpy as np

from gpucart.model.model import Model
from gpucart.report.text import aligned, counted, literal, number

_MAX_LINES = 150
_MAX_INDENT = 24  # levels; deeper nodes give their depth as a number


def tree_lines(model: Model, full: bool) -> list[str]:
    tree, nodes = model.tree, model.tree.nodes
    nodes_through = np.cumsum(np.bincount(nodes["depth"]))
    shown_depth = tree.depth if full else int(np.count_nonzero(nodes_through <= _MAX_LINES)) - 1
    shown = np.flatnonzero(nodes["depth"] <= shown_depth)
    parents = tree.of_parent(tree.inner, 0)[shown]
    cuts = _cut_texts(nodes["threshold"][parents].tolist())
    values = model.node_values()

    headings = ["Mean"] if model.classes is None else ["Class", "Share"]
    rows = [["", "Rows", *headings, "NODE"]]
    for index, parent, cut in zip(shown.tolist(), parents.tolist(), cuts, strict=True):
        node = nodes[index]
        depth = int(node["depth"])
        rule = "all rows"
        if index:
            name = literal(model.columns.name(nodes["feature"][parent]))
            indent = "| " * (min(depth, _MAX_INDENT) - 1) + f"({depth}) " * (depth > _MAX_INDENT)
            rule = f"{indent}{name} {'<=' if index == parent + 1 else '>'} {cut}"
        if model.classes is None:
            prediction = [number(values[index])]
        else:
            share = tree.class_weight[index, int(node["value"])] / node["weight"]
            prediction = [literal(values[index]), f"{share:.1%}"]
        leaf = str(tree.leaf_numbers[index] or "")
        if not leaf and depth == shown_depth:
            leaf = f"({counted((node['size'] + 1) // 2, 'leaf', 'leaves')})"
        rows.append([rule, f"{node['n']:,}", *prediction, leaf])

    lines = aligned(rows, "<>" + ">" * len(headings) + ">")
    if shown_depth < tree.depth:
        lines.append(f"Shown to depth {shown_depth} of {tree.depth}.")
    return lines


def _cut_texts(thresholds: list[float]) -> list[str]:
    """Fifteen digits hide a midpoint's rounding. All are given where that would merge cuts."""
    texts = [f"{threshold:.15g}" for threshold in thresholds]
    return texts if len(set(texts)) == len(set(thresholds)) else list(map(repr, thresholds))
