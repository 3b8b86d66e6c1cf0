"""Classes: their shares, priors and costs, and which are mistaken for which."""

import numpy as np

from gpucart.cart.assessment import ClassReport
from gpucart.cart.assessment.costs import held_out_costs, training_costs
from gpucart.cart.model import TreeModel
from gpucart.model.fitted import FittedModel
from gpucart.text import aligned, amount, listed, literal, number, wrapped

_MAX_LISTED = 12
_MAX_MATRIX = 8  # classes; a wider matrix would wrap on a terminal
_MAX_FULL_MATRIX = 40


def class_lines(model: TreeModel, full: bool) -> list[str]:
    classes, objective = model.schema.classes, model.classification
    assert classes is not None
    most = len(classes) ** 2 if full else _MAX_LISTED
    weights = model.sequence.largest.class_weight[0]
    heaviest = np.argsort(-weights, kind="stable")

    def shares(values: np.ndarray) -> str:
        return listed([f"{classes[k]} {values[k]:.1%}" for k in heaviest], most)

    priors, costs = "as in the data", "1 for every mistake"
    if objective.priors is not None:
        priors = "equal" if np.ptp(objective.priors) == 0 else shares(objective.priors)
        priors += " (errors and probabilities are weighted to match)"
    if (matrix := objective.costs) is not None:
        unusual = np.argwhere(matrix != 1 - np.eye(len(classes)))
        named = [f"{matrix[t, p]:g} for {classes[t]} taken as {classes[p]}" for t, p in unusual]
        if named:
            costs = listed(named, most)
            if len(named) < matrix.size - len(classes):
                costs += "; 1 for other mistakes"
    risk = "error" if objective.costs is None else "cost"
    risk = "impurity (the Brier score)" if objective.by_impurity else f"misclassification {risk}"
    return [
        *wrapped(f"Classes: {shares(weights / weights.sum())}"),
        *wrapped(f"Priors: {priors}"),
        *wrapped(f"Costs: {costs}"),
        f"Pruned by {risk}",
    ]


def cost_lines(model: TreeModel, test_error: float | None) -> list[str]:
    """A tree can cost more than the root, and the Brier score would not show it."""
    if model.objective.is_plain:
        return []
    rows = [["Mean cost", "This tree", "The root"]]
    rows.append(["Training rows", *map(number, training_costs(model))])
    if test_error is not None:
        costs = held_out_costs(model, test_error)
        rows.append(["Held-out rows", *(map(number, costs) if costs else ["not saved"] * 2)])
    return aligned(rows, "<>>")


def confusion_heading(model: FittedModel, report: ClassReport, rows_name: str) -> str:
    heading = f"{rows_name}: {_mistakes(report).sum() / report.confusion.sum():.2%} misclassified"
    if isinstance(model, TreeModel) and model.classification.priors is not None:
        heading += " before weighting by the priors"
    if not np.isnan(report.roc_auc):
        heading += f", ROC AUC {report.roc_auc:.3f}"
        if len(report.classes) > 2:
            heading += " (the mean of each class against the rest)"
    return heading


def _mistakes(report: ClassReport) -> np.ndarray:
    return np.where(np.eye(len(report.classes), dtype=bool), 0, report.confusion)


def confusion_lines(
    model: FittedModel, report: ClassReport, rows_name: str, full: bool
) -> list[str]:
    n_classes, confusion, mistakes = len(report.classes), report.confusion, _mistakes(report)
    heading = confusion_heading(model, report, rows_name)
    names = list(map(literal, report.classes))
    errors = ["-" if np.isnan(error) else f"{error:.1%}" for error in report.class_error]
    if n_classes <= (_MAX_FULL_MATRIX if full else _MAX_MATRIX):
        rows = [["True \\ predicted", *names, "Error"]]
        rows += [[names[k], *map(amount, confusion[k]), errors[k]] for k in range(n_classes)]
        return [heading, *aligned(rows, "<" + ">" * (n_classes + 1))]

    worst = np.argsort(-mistakes.sum(axis=1), kind="stable")[: None if full else _MAX_LISTED]
    rows = [["True class", "Total", "Error", "Most often taken as"]]
    for k in worst:
        other = mistakes[k].argmax()
        taken_as = f"{names[other]} ({amount(mistakes[k, other])})" if mistakes[k, other] else ""
        rows.append([names[k], amount(confusion[k].sum()), errors[k], taken_as])
    lines = [heading, *aligned(rows, "<>><")]
    if len(worst) < n_classes:
        lines.append(f"Shown: the {len(worst)} of {n_classes:,} classes with the most mistakes.")
    return lines
