"""The report of a model on new labelled data."""

import numpy as np

from gpucart.cart.assessment import Evaluation
from gpucart.ensemble.evaluation import EnsembleEvaluation
from gpucart.report.class_text import class_lines, confusion_lines, cost_lines
from gpucart.report.ensemble import data_lines, test_lines
from gpucart.report.measures import fit_lines, loss_text, wording
from gpucart.report.sequence_text import depth_lines, sequence_lines
from gpucart.report.summary import choice_line, note_paragraphs, title
from gpucart.text import aligned, counted, number, paragraphs

_MAX_LEAVES = 40


def summarise_evaluation(
    evaluation: Evaluation | EnsembleEvaluation, target: str | None, full: bool
) -> str:
    model, classes = evaluation.tested, evaluation.classes
    confusion = []
    if classes and classes.confusion.any():
        confusion = confusion_lines(model, classes, "Test rows", full)
    if isinstance(evaluation, EnsembleEvaluation):
        described = data_lines(evaluation.tested, target), test_lines(evaluation.tested)
        return paragraphs([*described, confusion])
    return paragraphs([*_tree_paragraphs(evaluation, target, full), confusion])


def _tree_paragraphs(evaluation: Evaluation, target: str | None, full: bool) -> list[list[str]]:
    model, classes = evaluation.tested, evaluation.classes
    n_rows, n_trained = evaluation.leaves["n"].sum(), model.tree.nodes["n"][0]
    heading = (
        f"{title(model, target)}: grown on {counted(n_trained, 'row')}, evaluated on {n_rows:,}"
    )
    return [
        [heading, *(class_lines(model, full) if classes else [])],
        *note_paragraphs(model),
        sequence_lines(model, full),
        depth_lines(model, full),
        [choice_line(model), *fit_lines(model, evaluation.error, evaluation.concordance)],
        cost_lines(model, evaluation.error),
        _leaf_lines(evaluation, full),
    ]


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
        rows[1].append(words.observed)
    for i in shown:
        rows.append(
            [
                str(table["leaf"][i]),
                model.schema.target.value_text(table["value"][i]),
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
