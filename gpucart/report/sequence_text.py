"""The trees to choose from: by complexity, by depth, and as each repeat chose."""

from collections.abc import Callable

import numpy as np

from gpucart.cart import tables
from gpucart.cart.held_out import ErrorCurve
from gpucart.cart.model import TreeModel
from gpucart.text import aligned, counted, number

_MAX_ROWS = 20  # a longer table is abridged
_SMALLEST_TREES = 10


def sequence_lines(model: TreeModel, full: bool) -> list[str]:
    sequence, errors = model.sequence, model.errors
    curve, n_trees = errors.by_tree if errors else None, len(sequence.alpha)
    marks = _marks(curve.optimal, curve.one_se) if curve else {}
    root_risk = sequence.largest.nodes["risk"][0] or 1.0
    costs = errors.costs if errors else None
    is_rate = costs is not None and model.classification.costs is None

    def mistakes(i: int) -> list[str]:
        return [f"{costs.by_tree[i]:.2%}" if is_rate else number(costs.by_tree[i])] if costs else []

    def row(i: int) -> list[str]:
        return [
            str(i + 1),
            marks.get(i, ""),
            str(sequence.leaves[i]),
            _tested(curve, i),
            *mistakes(i),
            f"{sequence.train_error[i]:.3f}",
            f"{model.schema.units.risk(sequence.alpha[i]):.7g}",
            f"{sequence.alpha[i] / root_risk:.3f}",
        ]

    notable = {0, model.choice.index, *marks, *range(n_trees - _SMALLEST_TREES, n_trees)}
    upper, lower = (["Test"], ["mistakes" if is_rate else "mean cost"]) if costs else ([], [])
    rows = [
        ["Tree", "", "Terminal", "Test relative", *upper, "Training", "", "Relative"],
        ["number", "", "nodes", "error ± SE", *lower, "rel. error", "Complexity", "complexity"],
        *_abridged(row, n_trees, notable, full),
    ]
    heading = f"Tree sequence: {counted(n_trees, 'tree')}, {testing_text(model)}"
    lines = [heading, *aligned(rows, "><>>>>>" + ">" * len(upper))]
    if errors:
        lines.append("**   the optimal tree: the lowest test error")
        lines.append("1SE  the 1-SE tree: the smallest within one standard error of that")
    return lines


def testing_text(model: TreeModel) -> str:
    if (errors := model.errors) is None:
        return "not tested"
    return f"tested {'on' if errors.is_test_sample else 'by'} {errors.method}"


def depth_lines(model: TreeModel, full: bool) -> list[str]:
    if model.choice.depth is None and not full:
        return []
    leaves, train_error = model.sequence.by_depth()
    curve, deepest = model.errors.by_depth if model.errors else None, len(leaves) - 1
    marks = _marks(deepest - curve.optimal, deepest - curve.one_se) if curve else {}

    def row(depth: int) -> list[str]:
        errors = _tested(curve, deepest - depth), f"{train_error[depth]:.3f}"
        return [str(depth), marks.get(depth, ""), str(leaves[depth]), *errors]

    notable = {deepest, model.choice.depth or 0, *marks, *range(_SMALLEST_TREES)}
    rows = [
        ["", "", "Terminal", "Test relative", "Training"],
        ["Depth", "", "nodes", "error ± SE", "rel. error"],
        *_abridged(row, deepest + 1, notable, full),
    ]
    return ["The largest tree, cut at each depth", *aligned(rows, "><>>>")]


def repeat_lines(model: TreeModel, full: bool) -> list[str]:
    if model.errors is None or len(model.errors.choices) < 2:
        return []
    table = tables.choice_table(model)
    commonest = np.argsort(-(table["optimal"] + table["one_se"]), kind="stable")[:_MAX_ROWS]

    def row(i: int) -> list[str]:
        return [str(column[i]) for column in table.values()]

    rows = [
        ["Terminal nodes", "As optimal", "As 1-SE"],
        *_abridged(row, len(table["leaves"]), set(commonest.tolist()), full),
    ]
    heading = f"How often each size was chosen, in {len(model.errors.choices)} repeats"
    return [heading, *aligned(rows, ">>>")]


def _marks(optimal: int, one_se: int) -> dict[int, str]:
    return {optimal: "** 1SE"} if optimal == one_se else {optimal: "**", one_se: "1SE"}


def _tested(curve: ErrorCurve | None, index: int) -> str:
    return f"{curve.error[index]:.3f} ± {curve.se[index]:.3f}" if curve else "-"


def _abridged(
    row: Callable[[int], list[str]], count: int, notable: set[int], full: bool
) -> list[list[str]]:
    rows, previous = [], -1
    for i in range(count) if full or count <= _MAX_ROWS else sorted(notable):
        cells = row(i)
        if i > previous + 1:
            rows.append(["...", *[""] * (len(cells) - 1)])
        rows.append(cells)
        previous = i
    return rows
