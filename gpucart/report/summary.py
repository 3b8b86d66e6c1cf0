"""The report of a fit: the data, the sequence, the chosen tree's errors, and the tree."""

from dataclasses import replace

import numpy as np

from gpucart.cart.assessment import class_report
from gpucart.cart.model import Model
from gpucart.cart.tables import importance_table
from gpucart.report.bare_root import bare_root_lines
from gpucart.report.class_text import class_lines, confusion_lines, cost_lines
from gpucart.report.measures import fit_lines, initial_lines
from gpucart.report.node_text import every_node_paragraphs
from gpucart.report.sequence_text import depth_lines, repeat_lines, sequence_lines
from gpucart.report.tree_text import tree_lines
from gpucart.table.columns import Columns
from gpucart.table.sample import Units
from gpucart.text import aligned, counted, literal, paragraphs, wrapped

_MAX_VARIABLES = 10


def summarise(model: Model, target: str | None = None, full: bool = False) -> str:
    tested = model.test_error()
    choice = [choice_line(model)]
    if model.tree.nodes["risk"][0] > 0:
        choice += fit_lines(model, tested[0] if tested else None)
    return paragraphs(
        [
            _data_lines(model, target, full),
            *note_paragraphs(model),
            sequence_lines(model, full),
            repeat_lines(model, full),
            depth_lines(model, full),
            choice,
            cost_lines(model, tested[0] if tested else None),
            bare_root_lines(model),
            tree_lines(model, full),
            importance_lines(model, full),
            *_confusions(model, full),
            *(every_node_paragraphs(model, with_leaves=False) if full else []),
        ]
    )


def note_paragraphs(model: Model) -> list[list[str]]:
    return [wrapped(f"Note: {literal(note)}") for note in model.notes]


def title(model: Model, target: str | None) -> str:
    kinds = {"classes": "Classification", "counts": "Poisson", "absolute": "Median regression"}
    kind = kinds.get(model.schema.target, "Regression")
    return f"{kind} tree{f' for {literal(target)}' if target else ''}"


def choice_line(model: Model) -> str:
    leaves = counted(model.tree.shape.n_leaves, "terminal node")
    return f"Chosen tree: {choice_name(model)}, with {leaves}"


def choice_name(model: Model) -> str:
    choice = model.choice
    which = f"number {choice.index + 1}"
    if choice.depth is not None:
        which = f"the largest, cut at depth {choice.depth}"
    if choice.collapsed:
        which += f", {counted(len(choice.collapsed), 'node')} collapsed by hand"
    return which


def _data_lines(model: Model, target: str | None, full: bool) -> list[str]:
    n_rows, n_columns = model.sequence.largest.nodes["n"][0], model.schema.columns.count
    return [
        f"{title(model, target)}: {counted(n_rows, 'row')}, {counted(n_columns, 'predictor')}, "
        f"{model.engine_name} engine",
        *_reading_lines(model.schema.columns, full),
        *([] if model.schema.classes is None else class_lines(model, full)),
        *initial_lines(model),
    ]


def _reading_lines(columns: Columns, full: bool) -> list[str]:
    """Text that became numbers or dates. Of a text file's columns, only those with a unit."""
    described = [
        literal(f"{columns.name(j)} as {notation.kind}")
        + f" ({literal(', '.join(notation.remarks()))})" * bool(notation.remarks())
        for j, notation in columns.notations.items()
        if not notation.is_category and (notation.unit or not notation.trimmed)
    ]
    shown = described if full else described[:_MAX_VARIABLES]
    rest = f" and {len(described) - len(shown):,} more" * (shown != described)
    return wrapped(f"Read from text: {', '.join(shown)}{rest}") if shown else []


def ranked_importances(
    model: Model, most: int | None
) -> tuple[list[tuple[str, float, float]], int]:
    """Names, shares, and shares earned as a splitter; and how many variables have any.

    With a limit, those that have none are left out too.
    """
    # In the users' units, gains can lie beyond float64.
    table = importance_table(replace(model, schema=replace(model.schema, units=Units())))
    share, primary = table["share"], table["as_primary"] / (table["importance"].sum() or 1.0)
    n_used = int(np.count_nonzero(share))
    shown = np.argsort(-share, kind="stable")[: None if most is None else min(n_used, most)]
    names = map(literal, table["feature_name"][shown])
    return list(zip(names, share[shown].tolist(), primary[shown].tolist(), strict=True)), n_used


def importance_lines(model: Model, full: bool) -> list[str]:
    ranked, n_used = ranked_importances(model, None if full else _MAX_VARIABLES)
    if not n_used:
        return []
    rows = [["Variable", "Importance", "As splitter"]]
    rows += [[name, f"{share:.1%}", f"{own:.1%}" if own else "-"] for name, share, own in ranked]
    heading = "Variable importance: shares of the gain, as a splitter or a surrogate"
    if len(ranked) < n_used:
        heading += f" (the top {len(ranked)} of {n_used:,})"
    return [heading, *aligned(rows, "<>>")]


def _confusions(model: Model, full: bool) -> list[list[str]]:
    if model.schema.classes is None or len(model.schema.classes) < 2:
        return []
    parts = [confusion_lines(model, class_report(model, held_out=False), "Training rows", full)]
    if model.held_out and not model.choice.collapsed:
        report = class_report(model, held_out=True)
        if report.confusion.any():
            parts.append(confusion_lines(model, report, "Held-out rows", full))
    return parts
