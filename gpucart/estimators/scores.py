"""`score`, which reads `y` and the weights as `fit` does."""

from typing import Any

import numpy as np

from gpucart.errors import InputError
from gpucart.estimators import base
from gpucart.table.alignment import check_row_order, index_of
from gpucart.table.vectors import read_classes, read_weights
from gpucart.targets.marked import without_marked_targets


class Regressor(base.Regressor):
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² about the mean of `y`, as in scikit-learn. The arrays may lie on a GPU."""
        from sklearn.metrics import r2_score

        y, predicted, weights = _scored(self, X, y, sample_weight)
        return float(r2_score(y, predicted, sample_weight=weights))


class Classifier(base.Classifier):
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows that are predicted right. The arrays may lie on a GPU."""
        y, predicted, weights = _scored(self, X, y, sample_weight)
        labels, codes = read_classes(y, len(predicted))
        given, known = labels.tolist()[0], self.classes_.tolist()[0]
        if isinstance(given, str) != isinstance(known, str):
            raise InputError(f"y has labels such as {given!r}, but the model's are like {known!r}")
        weights = None if weights is None else read_weights(weights, len(predicted))
        return float(np.average(labels[codes.astype(np.intp)] == predicted, weights=weights))


def _scored(estimator: Any, X: Any, y: Any, weights: Any) -> tuple[Any, np.ndarray, Any]:
    check_row_order(index_of(X), y=y, w=weights)
    y, predicted, weights = base._in_memory(y, estimator.predict(X), weights)
    model = estimator._fitted
    y, weights, _ = without_marked_targets(model.schema, model.roles, y, weights)
    return y, np.asarray(predicted), weights
