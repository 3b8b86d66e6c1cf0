"""The confusion matrix, the error by class and the area under the ROC curve."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gpucart.cart.assessment.predictions import held_out_stops
from gpucart.cart.held_out import times_held_out
from gpucart.cart.model import Model
from gpucart.errors import InputError
from gpucart.targets.classification import class_sums


@dataclass(frozen=True)
class ClassReport:
    classes: np.ndarray
    confusion: np.ndarray  # weight by [true, predicted]; repeats are averaged
    class_error: np.ndarray  # the share of each class that is misclassified; NaN if it is absent
    # For more than two classes, the mean of each against the rest. NaN with no pair to compare.
    roc_auc: float


def class_report(model: Model, held_out: bool) -> ClassReport:
    classes = model.schema.classes
    if classes is None:
        raise InputError("a class report needs a classification tree")
    k = len(classes)
    confusion, wins, pairs = np.zeros((k, k)), np.zeros(k), np.zeros(k)
    # Rows are compared within a fold only. The more of a class a fold holds out, the less its
    # tree has seen, so pairs across folds would rank that class too low.
    for predicted, probabilities, weights in _leaves_by_fold(model, held_out):
        for j, rest in enumerate(_other_classes(weights).T[:k]):
            if not (own := weights[:, j]).any():
                continue
            confusion[j] += np.bincount(predicted.astype(int), own, k)
            if (pair_weight := own.sum() * rest.sum()) > 0:
                wins[j] += pair_weight * _area_under_roc(probabilities[:, j], own, rest)
                pairs[j] += pair_weight
    if held_out and model.held_out:
        confusion /= times_held_out(model.held_out.folds)

    totals = confusion.sum(axis=1)
    mistakes = np.where(np.eye(k, dtype=bool), 0, confusion).sum(axis=1)
    areas = wins[pairs > 0] / pairs[pairs > 0]
    return ClassReport(
        classes,
        model.schema.units.weight(confusion),
        mistakes / np.where(totals > 0, totals, np.nan),
        float(areas.mean()) if len(areas) else np.nan,
    )


def _leaves_by_fold(model: Model, held_out: bool) -> Iterator[tuple[np.ndarray, ...]]:
    """The leaves' predictions, probabilities and weights by class. Training rows are one fold."""
    if not held_out:
        tree, leaves = model.tree, model.tree.shape.size == 1
        probabilities = model.classification.probabilities(tree, leaves)
        yield tree.nodes["value"][leaves], probabilities, tree.class_weight[leaves]
        return
    for fold, at in held_out_stops(model):
        assert model.held_out is not None
        assert model.held_out.labels is not None
        reached = np.flatnonzero(np.bincount(at))
        weights = class_sums(fold.shape, at, model.held_out.labels, fold.rows)[reached]
        yield fold.values[reached], fold.probabilities(reached), weights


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
