"""What regressors and classifiers add. Their `score` reads `y` and the weights as `fit` does."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin

from gpucart.errors import InputError
from gpucart.table.alignment import check_row_order, index_of
from gpucart.table.arrays import is_lazy, to_host
from gpucart.table.vectors import read_classes, read_weights
from gpucart.targets.marked import without_marked_targets


class Regressor(RegressorMixin):
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² about the mean of `y`, as in scikit-learn. The arrays may lie on a GPU."""
        from sklearn.metrics import r2_score

        y, predicted, weights = _scored(self, X, y, sample_weight)
        return float(r2_score(y, predicted, sample_weight=weights))


class Classifier(ClassifierMixin):
    @property
    def classes_(self) -> np.ndarray:
        """The class labels, sorted."""
        return self._fitted.schema.classes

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
    vectors: tuple[Any, ...] = y, estimator.predict(X), weights
    if any(map(is_lazy, vectors)):
        from gpucart.cluster.partitions import computed_together

        vectors = computed_together(vectors)
    y, predicted, weights = map(to_host, vectors)
    schema, names = estimator._fitted.schema, estimator._fitted.outcome_names
    marks = schema.columns.marks
    y, weights, _ = without_marked_targets(marks, schema.target, names, y, weights, None)
    return y, np.asarray(predicted), weights
