"""The confusion matrix, the error by class and the area under the ROC curve."""

from dataclasses import dataclass

import numpy as np

from gpucart.errors import InputError
from gpucart.model.assessment.predictions import held_out_stops
from gpucart.model.model import Model
from gpucart.sequence.classification import class_sums
from gpucart.sequence.held_out import times_held_out


@dataclass(frozen=True)
class ClassReport:
    classes: np.ndarray
    confusion: np.ndarray  # weight by [true, predicted]; repeats are averaged
    class_error: np.ndarray  # the share of each class that is misclassified; NaN if it is absent
    roc_auc: float  # for more than two classes, the mean of each against the rest


def class_report(model: Model, held_out: bool) -> ClassReport:
    classes = model.schema.classes
    if classes is None:
        raise InputError("a class report needs a classification tree")
    if held_out:
        predictions, weights = _held_out_by_leaf(model)
    else:
        leaves = model.tree.shape.size == 1
        predictions = np.column_stack(
            [
                model.tree.nodes["value"][leaves],
                model.classification.probabilities(model.tree, leaves),
            ]
        )
        weights = model.tree.class_weight[leaves]

    k, predicted = len(classes), predictions[:, 0].astype(int)
    confusion = np.array([np.bincount(predicted, w, k) for w in weights.T[:k]])
    totals = confusion.sum(axis=1)
    mistakes = np.where(np.eye(k, dtype=bool), 0, confusion).sum(axis=1)
    areas = [
        _area_under_roc(predictions[:, 1 + j], weights[:, j], rest)
        for j, rest in enumerate(_other_classes(weights).T[:k])
        if totals[j] > 0 and rest.any()
    ]
    return ClassReport(
        classes,
        model.schema.units.weight(confusion),
        mistakes / np.where(totals > 0, totals, np.nan),
        float(np.mean(areas)) if areas else np.nan,
    )


def _held_out_by_leaf(model: Model) -> tuple[np.ndarray, np.ndarray]:
    """The predictions of every fold's leaves, and their held-out weight by class."""
    predictions, weights, folds = [], [], []
    for fold, at in held_out_stops(model):
        assert model.testing is not None
        assert model.testing.labels is not None
        reached = np.flatnonzero(np.bincount(at))
        predictions.append(np.column_stack([fold.values[reached], fold.probabilities(reached)]))
        weights.append(class_sums(fold.shape, at, model.testing.labels, fold.rows)[reached])
        folds.append(fold)
    return np.concatenate(predictions), np.concatenate(weights) / times_held_out(folds)


def _other_classes(weights: np.ndarray) -> np.ndarray:
    """The sum of the other columns. Subtracting from the total would lose light classes."""
    rest = np.zeros(weights.shape)
    rest[:, 1:] += weights[:, :-1].cumsum(axis=1)
    rest[:, :-1] += weights[:, :0:-1].cumsum(axis=1)[:, ::-1]
    return rest


def _area_under_roc(score: np.ndarray, positive: np.ndarray, negative: np.ndarray) -> float:
    """The chance that a positive row scores above a negative one, with ties counting half."""
    _, tied = np.unique(score, return_inverse=True)
    positive, negative = (np.bincount(tied, w / w.sum()) for w in (positive, negative))
    return float((positive * (np.cumsum(negative) - negative / 2)).sum())
