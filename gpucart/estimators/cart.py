"""The two single-tree estimators."""

from typing import Any

import numpy as np

from gpucart.cart import assessment
from gpucart.cart.assessment import ClassReport
from gpucart.estimators.scores import Classifier, Regressor
from gpucart.estimators.tree import TreeEstimator
from gpucart.settings.declaration import documented
from gpucart.settings.tree import ClassificationSettings, RegressionSettings
from gpucart.table.arrays import Array


@documented
class CARTRegressor(Regressor, RegressionSettings, TreeEstimator):
    """An exact CART regression tree, with its cost-complexity sequence.

    Attributes
    ----------
    sequence_ : ResultTable
        The cost-complexity sequence with its errors, largest tree first.
    depth_table_ : ResultTable
        The same errors for the largest tree cut at each depth.
    choices_ : ResultTable
        The sizes that the `cv_repeats` chose.
    feature_importances_ : ndarray of shape (n_columns,)
        Shares of the chosen tree's gains, with credit for surrogates.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_columns,)
        Only after a fit on a frame with names.
    device_ : str
        The engine that fitted the model.

    Examples
    --------
    >>> X = [[x] for x in range(40)]
    >>> model = CARTRegressor().fit(X, [1] * 20 + [5] * 20)
    >>> model.predict([[3], [30]])
    array([1., 5.])
    """

    @property
    def shrink_(self) -> float:
        """The strength of shrinkage that `shrink="cv"` chose, in rows; otherwise 0."""
        return getattr(self._fitted.objective, "smoothing", 0.0)


@documented
class CARTClassifier(Classifier, ClassificationSettings, TreeEstimator):
    """An exact CART classification tree, with its cost-complexity sequence.

    Its folds and its test fraction keep the classes' shares, unless `groups` are given, which turns
    that stratification off.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    prune_by_ : {"error", "impurity"}
        What the sequence was pruned by.

    See Also
    --------
    CARTRegressor : The other attributes.

    Examples
    --------
    >>> X = [["red"], ["green"], ["blue"]] * 10
    >>> model = CARTClassifier().fit(X, ["stop", "go", "go"] * 10)
    >>> model.predict_proba([["red"]]).round(2)
    array([[0.22, 0.78]])
    """

    def predict_proba(self, X: Any) -> Array:
        """The classes' probabilities in each row's leaf, given the priors.

        They are smoothed towards those of the leaf's parent, unless `textbook` is set.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_columns)

        Returns
        -------
        array of shape (n_rows, n_classes)
            In the order of `classes_`.
        """
        return self._look_up(self._fitted.probabilities_by_node, X)

    def predict_log_proba(self, X: Any) -> Array:
        """The logarithms of `predict_proba`. With `textbook`, -inf if a leaf lacks the class."""
        with np.errstate(divide="ignore"):
            logarithms = np.log(self._fitted.probabilities())
        return self._look_up(logarithms, X)

    def class_report(self, held_out: bool = False) -> ClassReport:
        """Confusion matrix, error by class and ROC AUC, of the chosen tree.

        Parameters
        ----------
        held_out : bool, default=False
            Whether to judge the held-out rows, or else the training rows.

        Returns
        -------
        ClassReport
            With `confusion`, `class_error` and `roc_auc`.
        """
        return assessment.class_report(self._fitted, held_out)

    @property
    def prune_by_(self) -> str:
        """What the sequence was pruned by: "error" or "impurity"."""
        return "impurity" if self._fitted.classification.by_impurity else "error"
