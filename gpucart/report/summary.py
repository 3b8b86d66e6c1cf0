"""The report of a fit: the data, the sequence, the chosen tree's errors, and the tree."""

import numpy as np

from gpucart.model.model import Model
from gpucart.report.text import aligned, counted, literal, number
from gpucart.report.tree_text import tree_lines

_MAX_TREES = 20  # a longer sequence is abridged
_SMALLEST_TREES = 10
_MAX_CLASSES = 12


def summarise(model: Model, target: str | None = None, full: bool = False) -> str:
    parts = [
        _data_lines(model, target),
        _sequence_lines(model, full),
        _choice_lines(model),
        tree_lines(model, full),
    ]
    return "\n\n".join("\n".join(lines) for lines in parts)


def _data_lines(model: Model, target: str | None) -> list[str]:
    largest, units = model.sequence.largest, model.units
    root = largest.nodes[0]
    kind = "Regression" if model.classes is None else "Classification"
    lines = [
        f"{kind} tree{f' for {literal(target)}' if target else ''}: {counted(root['n'], 'row')}, "
        f"{counted(model.columns.count, 'predictor')}, {model.engine_name} engine"
    ]
    if model.classes is None:
        variance = units.value(units.value(root["risk"] / root["weight"]))
        lines.append(f"Initial mean = {number(units.value(root['value']))}")
        lines.append(f"Initial variance = {number(variance)}")
    else:
        shares = largest.class_weight[0] / root["weight"]
        heaviest = np.argsort(-shares, kind="stable")
        listed = [f"{literal(model.classes[k])} {shares[k]:.1%}" for k in heaviest[:_MAX_CLASSES]]
        if len(heaviest) > _MAX_CLASSES:
            listed.append(f"and {len(heaviest) - _MAX_CLASSES:,} more")
        lines.append(f"Classes: {', '.join(listed)}")
        lines.append(f"Initial misclassification rate = {root['risk'] / root['weight']:.2%}")
    return lines


def _sequence_lines(model: Model, full: bool) -> list[str]:
    table, held_out = model.sequence_table(), model.held_out
    n_trees = len(table["leaves"])
    marks = {}
    if held_out:
        marks[held_out.optimal] = "**"
        marks[held_out.one_se] = f"{marks.get(held_out.one_se, '')} 1SE".strip()
    shown = list(range(n_trees))
    if n_trees > _MAX_TREES and not full:
        shown = sorted({0, model.chosen, *marks, *shown[-_SMALLEST_TREES:]})

    rows = [
        ["Tree", "", "Terminal", "Test relative", "Training", "", "Relative"],
        ["number", "", "nodes", "error ± SE", "rel. error", "Complexity", "complexity"],
    ]
    for i in shown:
        if i and rows[-1][0] != str(i):
            rows.append(["...", *[""] * 6])
        tested = f"{table['test_error'][i]:.3f} ± {table['test_se'][i]:.3f}" if held_out else "-"
        rows.append(
            [
                str(i + 1),
                marks.get(i, ""),
                str(table["leaves"][i]),
                tested,
                f"{table['train_error'][i]:.3f}",
                f"{table['alpha'][i]:.7g}",
                f"{table['relative_alpha'][i]:.3f}",
            ]
        )
    testing = f"tested by {held_out.method}" if held_out else "not tested"
    lines = [f"Tree sequence: {counted(n_trees, 'tree')}, {testing}", *aligned(rows, "><>>>>>")]
    if held_out:
        lines.append("**   the optimal tree: the lowest test error")
        lines.append("1SE  the 1-SE tree: the smallest within one standard error of that")
    return lines


def _choice_lines(model: Model) -> list[str]:
    nodes, held_out = model.tree.nodes, model.held_out
    root = nodes[0]
    size = counted(model.tree.n_leaves, "terminal node")
    if model.depth_limit is None:
        lines = [f"Chosen tree: number {model.chosen + 1}, with {size}"]
    else:
        lines = [f"Chosen tree: the largest, cut at depth {model.depth_limit}, with {size}"]
        held_out = None
    if root["risk"] == 0:
        return [*lines, "Every row has the same target, so there is nothing to explain."]

    risk = nodes["risk"][nodes["feature"] < 0].sum()
    measure = "R²" if model.classes is None else "misclassification rate"
    trained, tested = f"{1 - risk / root['risk']:.3f}", "none"
    if model.classes is not None:
        trained = f"{risk / root['weight']:.2%}"
    if held_out and model.classes is None:
        tested = f"{1 - held_out.error[model.chosen]:.3f}"
    elif held_out:
        tested = f"{held_out.mean_loss[model.chosen]:.2%}"
    test_note = (
        f"on held-out rows, by {held_out.method}" if held_out else "this tree was not tested"
    )
    rows = [
        [f"Training {measure}", trained, "(on the rows that grew the tree, so it flatters)"],
        [f"Test {measure}", tested, f"({test_note})"],
    ]
    return [*lines, *aligned(rows, "<><")]
