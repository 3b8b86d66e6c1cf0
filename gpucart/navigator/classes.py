"""A classification tree's confusion matrices, and the curves of each class against the rest."""

from typing import Any

import numpy as np

from gpucart.cart.assessment import ClassReport, class_report
from gpucart.cart.assessment.classes import leaves_by_fold
from gpucart.cart.model import TreeModel
from gpucart.navigator.curves import class_curves
from gpucart.report.class_text import confusion_heading
from gpucart.text import amount

_MAX_CLASSES = 30  # the heaviest are shown
_MAX_MISTAKES = 10


def shown_classes(model: TreeModel) -> np.ndarray:
    totals = model.tree.class_weight[0]
    return np.sort(np.argsort(-totals, kind="stable")[:_MAX_CLASSES])


def class_record(model: TreeModel, with_held_out: bool) -> dict[str, Any]:
    shown, sources = shown_classes(model), {"Training rows": False}
    if with_held_out and model.has_held_out_classes:
        sources["Held-out rows"] = True
    leaves = {name: list(leaves_by_fold(model, held_out)) for name, held_out in sources.items()}
    reports = {name: class_report(model, sources[name], own) for name, own in leaves.items()}
    return {
        "confusions": [
            _confusion(model, report, rows_name, shown)
            for rows_name, report in reports.items()
            if report.confusion.any()
        ],
        "curves": [curve for k in shown.tolist() for curve in class_curves(leaves, k)],
    }


def _confusion(
    model: TreeModel, report: ClassReport, rows_name: str, shown: np.ndarray
) -> dict[str, Any]:
    """A cell is its row and column among those shown, its weight, and its share of its row."""
    totals, matrix = report.confusion.sum(axis=1)[shown], report.confusion[np.ix_(shown, shown)]
    return {
        "heading": confusion_heading(model, report, rows_name),
        "cells": [
            [row, column, amount(matrix[row, column]), round(matrix[row, column] / totals[row], 2)]
            for row, column in np.argwhere(matrix).tolist()
        ],
        "errors": ["-" if np.isnan(e) else f"{e:.1%}" for e in report.class_error[shown]],
        "mistakes": _commonest_mistakes(report) if len(report.classes) > 2 else [],
    }


def _commonest_mistakes(report: ClassReport) -> list[list[Any]]:
    """Among all classes: the true one, the predicted one, the weight, and its share of the true."""
    matrix = report.confusion
    true, predicted = np.nonzero(matrix * ~np.eye(len(matrix), dtype=bool))
    worst = np.argsort(-matrix[true, predicted], kind="stable")[:_MAX_MISTAKES]
    return [
        [t, p, amount(matrix[t, p]), f"{matrix[t, p] / matrix[t].sum():.1%}"]
        for t, p in zip(true[worst].tolist(), predicted[worst].tolist(), strict=True)
    ]
