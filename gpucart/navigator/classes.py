"""A classification tree's confusion matrices, and the curves of each class against the rest."""

from typing import Any

import numpy as np

from gpucart.cart.assessment import ClassReport, class_report
from gpucart.cart.model import TreeModel
from gpucart.report.class_text import confusion_heading
from gpucart.text import amount

_MAX_CLASSES = 30  # the heaviest are shown
_MAX_MISTAKES = 10
_CURVE_STEPS = 40  # a curve of more points keeps one for each such step along it


def shown_classes(model: TreeModel) -> np.ndarray:
    totals = model.tree.class_weight[0]
    return np.sort(np.argsort(-totals, kind="stable")[:_MAX_CLASSES])


def class_record(model: TreeModel, with_held_out: bool) -> dict[str, Any]:
    shown = shown_classes(model)
    reports = {"Training rows": class_report(model, held_out=False)}
    if with_held_out and model.has_held_out_classes:
        reports["Held-out rows"] = class_report(model, held_out=True)
    is_leaf = model.tree.shape.size == 1
    scores = model.classification.probabilities(model.tree, is_leaf)
    weights = model.tree.class_weight[is_leaf]
    curves = [_curve(scores[:, k], weights[:, k], weights.sum(axis=1), k) for k in shown.tolist()]
    return {
        "confusions": [
            _confusion(model, report, rows_name, shown)
            for rows_name, report in reports.items()
            if report.confusion.any()
        ],
        "curves": list(filter(None, curves)),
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


def _curve(score: np.ndarray, own: np.ndarray, total: np.ndarray, k: int) -> dict[str, Any] | None:
    """Leaves are taken from the likeliest down.

    A point is their number; the percentages taken of all rows, of the class and of the others; and
    the lift.
    """
    _, tied = np.unique(-score, return_inverse=True)
    found, others = (np.append(0, np.bincount(tied, w).cumsum()) for w in (own, total - own))
    if not (found[-1] > 0 and others[-1] > 0):
        return None
    leaves, taken = np.bincount(tied).cumsum(), (found + others) / (found[-1] + others[-1])
    found, others = found / found[-1], others / others[-1]
    # Keep the points on both sides of each step, so that corners stay sharp.
    moved = np.diff(((found + others) / 2 * _CURVE_STEPS).astype(int)) > 0
    kept = moved | np.append(moved[1:], True) | (len(leaves) <= _CURVE_STEPS)
    points = np.column_stack([taken, found, others])[1:]
    return {
        "class": k,
        "auc": f"{np.trapezoid(found, others):.3f}",
        "points": [
            [n, *(round(100 * share, 1) for share in shares), round(shares[1] / shares[0], 2)]
            for n, shares in zip(leaves[kept].tolist(), points[kept].tolist(), strict=True)
            if shares[0] > 1e-300
        ],
    }
