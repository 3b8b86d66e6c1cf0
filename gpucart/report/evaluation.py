"""The report of a model on new labelled data."""

import numpy as np

from gpucart.cart.assessment import Evaluation
from gpucart.report.class_text import class_lines, confusion_lines, cost_lines
from gpucart.report.measures import fit_lines, loss_text, wording
from gpucart.report.sequence_text import depth_lines, sequence_lines
from gpucart.report.summary import choice_line, note_paragraphs, title
from gpucart.text import aligned, counted, literal, number, paragraphs

_MAX_LEAVES = 40


def summarise_evaluation(evaluation: Evaluation, target: str | None, full: bool) -> str:
    model, classes = evaluation.tested, evaluation.classes
    n_rows, n_trained = evaluation.leaves["n"].sum(), model.tree.nodes["n"][0]
    heading = (
        f"{title(model, target)}: grown on {counted(n_trained, 'row')}, evaluated on {n_rows:,}"
    )
    known = classes is not None and classes.confusion.any()
    return paragraphs(
        [
            [heading, *(class_lines(model, full) if classes else [])],
            *note_paragraphs(model),
            sequence_lines(model, full),
            depth_lines(model, full),
            [choice_line(model), *fit_lines(model, evaluation.error)],
            cost_lines(model, evaluation.error),
            _leaf_lines(evaluation, full),
            confusion_lines(model, classes, "Test rows", full) if classes and known else [],
        ]
    )


def _leaf_lines(evaluation: Evaluation, full: bool) -> list[str]:
    model, table = evaluation.tested, evaluation.leaves
    words, n_leaves = wording(model), len(table["leaf"])
    shown = np.sort(np.argsort(-table["n"], kind="stable")[: None if full else _MAX_LEAVES])
    observed = table.get("mean_target")
    rows = [
        ["", "", "Training", "Training", "Test", "Test"],
        ["NODE", words.value, "rows", "loss", "rows", "loss"],
    ]
    if observed is not None:
        rows[0].append("Test")
        rows[1].append("rate" if model.schema.target == "counts" else "mean")
    for i in shown:
        rows.append(
            [
                str(table["leaf"][i]),
                (literal if observed is None else number)(table["value"][i]),
                f"{table['train_n'][i]:,}",
                loss_text(model, table["train_mean_loss"][i]),
                f"{table['n'][i]:,}",
                loss_text(model, table["mean_loss"][i]),
            ]
        )
        if observed is not None:
            rows[-1].append("-" if np.isnan(observed[i]) else number(observed[i]))
    lines = [f"Each leaf; the loss is the {words.loss}", *aligned(rows, ">" * len(rows[0]))]
    if len(shown) < n_leaves:
        lines.append(f"Shown: the {len(shown)} of {n_leaves:,} leaves with the most test rows.")
    return lines
