"""The confusion matrix, the error by class and the area under the ROC curve."""

from collections.abc import Iterator

import numpy as np

from gpucart.cart.assessment.predictions import held_out_stops
from gpucart.cart.model import TreeModel
from gpucart.errors import InputError
from gpucart.targets.classification import class_sums_at
from gpucart.validation.metrics import ClassReport, pooled_class_report


def class_report(
    model: TreeModel, held_out: bool, folds: list[tuple[np.ndarray, ...]] | None = None
) -> ClassReport:
    """`folds` are from `leaves_by_fold`, if the caller has them."""
    classes = model.schema.classes
    if classes is None:
        raise InputError("a class report needs a classification tree")
    repeats = model.held_out.repeats if held_out and model.held_out else 1
    return pooled_class_report(
        classes, folds or leaves_by_fold(model, held_out), model.schema.units, repeats
    )


def leaves_by_fold(model: TreeModel, held_out: bool) -> Iterator[tuple[np.ndarray, ...]]:
    """The leaves' predictions, probabilities and weights by class. Training rows are one fold."""
    if not held_out:
        tree, leaves = model.tree, model.tree.shape.size == 1
        probabilities = model.probabilities(leaves)
        yield tree.nodes["value"][leaves], probabilities, tree.class_weight[leaves]
        return
    for fold, at in held_out_stops(model):
        assert model.held_out is not None
        assert model.held_out.labels is not None
        reached = np.flatnonzero(np.bincount(at))
        weights = class_sums_at(len(fold.shape.size), at, model.held_out.labels, fold.rows)[reached]
        yield fold.values[reached], fold.probabilities(reached), weights
