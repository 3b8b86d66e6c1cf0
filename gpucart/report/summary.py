"""The report of a fit: the data, the sequence, the chosen tree's errors, and the tree."""

from gpucart.cart.assessment import class_report
from gpucart.cart.model import TreeModel
from gpucart.model.fitted import FittedModel
from gpucart.report.bare_root import bare_root_lines
from gpucart.report.class_text import class_lines, confusion_lines, cost_lines
from gpucart.report.importance import importance_lines
from gpucart.report.measures import fit_lines, initial_lines
from gpucart.report.node_text import every_node_paragraphs
from gpucart.report.sequence_text import depth_lines, repeat_lines, sequence_lines
from gpucart.report.survival_text import root_lines, survival_lines
from gpucart.report.tree_text import tree_lines
from gpucart.table.columns import Columns
from gpucart.text import counted, listed, literal, paragraphs, remarked, wrapped

_MAX_COLUMNS = 10


def summarise_tree(model: TreeModel, target: str | None = None, full: bool = False) -> str:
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
            survival_lines(model, full) if model.follow_up else [],
            importance_lines(model, full),
            *_confusions(model, full),
            *(every_node_paragraphs(model, with_leaves=False) if full else []),
        ]
    )


def note_paragraphs(model: FittedModel) -> list[list[str]]:
    return [wrapped(f"Note: {literal(note)}") for note in model.notes]


def constraint_lines(model: FittedModel) -> list[str]:
    columns, classes, parts = model.schema.columns, model.schema.classes, []
    for direction, word in ((1, "increasing"), (-1, "decreasing")):
        names = [
            literal(columns.name(j)) for j, d in enumerate(model.constraints) if d == direction
        ]
        parts += [f"{word} in {', '.join(names)}"] if names else []
    if not parts:
        return []
    subject = "" if classes is None else f" (probability of {literal(classes.tolist()[1])})"
    return wrapped(f"Monotone{subject}: {'; '.join(parts)}")


def title(model: TreeModel, target: str | None) -> str:
    return f"{model.schema.target.words.title} tree{f' for {literal(target)}' if target else ''}"


def choice_line(model: TreeModel) -> str:
    leaves = counted(model.tree.shape.n_leaves, "terminal node")
    return f"Chosen tree: {choice_name(model)}, with {leaves}"


def choice_name(model: TreeModel) -> str:
    choice = model.choice
    which = f"number {choice.index + 1}"
    if choice.depth is not None:
        which = f"the largest, cut at depth {choice.depth}"
    if choice.collapsed:
        which += f", {counted(len(choice.collapsed), 'node')} collapsed by hand"
    return which


def _data_lines(model: TreeModel, target: str | None, full: bool) -> list[str]:
    n_rows, n_columns = model.sequence.largest.nodes["n"][0], model.schema.columns.count
    return [
        f"{title(model, target)}: {counted(n_rows, 'row')}, {counted(n_columns, 'predictor')}, "
        f"{model.engine_name} engine",
        *_reading_lines(model.schema.columns, full),
        *constraint_lines(model),
        *([] if model.schema.classes is None else class_lines(model, full)),
        *(root_lines(model) if model.follow_up else []),
        *initial_lines(model),
    ]


def _reading_lines(columns: Columns, full: bool) -> list[str]:
    """Text that became numbers or dates. Of a text file's columns, only those with a unit."""
    described = [
        literal(remarked(f"{columns.name(j)} as {notation.kind}", notation.remarks()))
        for j, notation in columns.notations.items()
        if not notation.is_category and (notation.unit or not notation.trimmed)
    ]
    shown = listed(described, len(described) if full else _MAX_COLUMNS)
    return wrapped(f"Read from text: {shown}") if shown else []


def _confusions(model: TreeModel, full: bool) -> list[list[str]]:
    if model.schema.target.n_classes < 2:
        return []
    parts = [confusion_lines(model, class_report(model, held_out=False), "Training rows", full)]
    if model.has_held_out_classes:
        report = class_report(model, held_out=True)
        if report.confusion.any():
            parts.append(confusion_lines(model, report, "Held-out rows", full))
    return parts
