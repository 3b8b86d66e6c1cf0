"""The two single-tree estimators, and their settings."""

from typing import Any

import numpy as np

from gpucart.cart import assessment
from gpucart.cart.assessment import ClassReport
from gpucart.estimators.scores import Classifier, Regressor
from gpucart.estimators.tree import TreeEstimator
from gpucart.settings.tree import ClassificationSettings, RegressionSettings
from gpucart.table.arrays import Array


class CARTRegressor(Regressor, RegressionSettings, TreeEstimator):
    """An exact CART regression tree, with its cost-complexity sequence.

    Parameters
    ----------
    criterion : {"squared_error", "absolute_error", "poisson"}, default="squared_error"
    poisson_shrink : float, default=1
        The coefficient of variation of a gamma prior on the leaves' rates; 0 for no shrinkage.
    max_depth : int, optional
        The root has depth 0. By default there is no limit.
    min_samples_split : int, default=10
        Nodes with fewer rows are not split.
    min_samples_leaf : int, default=1
        The fewest rows on either side of a split, among those that have its variable.
    min_weight_leaf : float, default=0
        Likewise the least weight. For Poisson rates it is weight times exposure.
    cv : int, splitter, fold labels, list of (train, test) rows or None, default=10
        How to cross-validate. None grows an exploratory tree with no test.
    cv_repeats : int, default=1
        How many times to deal new folds, when `cv` is a number; at most 1,000.
    test_fraction : float, optional
        Hold out this share of the rows as a test sample, in place of cross-validation.
    select : {"optimal", "1se", "largest", "depth"}, default="optimal"
        Which tree predicts. With no test it is the largest.
    max_surrogates : int, default=5
    max_competitors : int, default=4
    categorical_features : list of names or positions, optional
        Numeric columns to treat as categories. Text, boolean and categorical ones always are.
    forced_splits : column, (column, cut), or dict of those by path, optional
        The first splits. Paths are "" for the root, then "L", "R", "LL" and so on. A cut is a
        number, a date, or the levels that go left.
    penalties : dict of column to float, optional
        The share, 0 to 1, by which a column's gains are marked down when splits compete.
    level_penalty : float, default=0
        From 0 to 1: how far to mark down categories that have many levels in a node.
    device : {"auto", "numpy", "cpu", "cuda", "cuda:N"}, default="auto"
        The engine. It never changes the result, and "cuda" never falls back.
    n_jobs : int, default=-1
        Threads of the CPU engine; -1 uses all cores.
    random_state : int or None, default=0
        Shuffles the rows into folds, or into the test fraction.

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


class CARTClassifier(Classifier, ClassificationSettings, TreeEstimator):
    """An exact CART classification tree, with its cost-complexity sequence.

    It shares most parameters with `CARTRegressor`. Its folds and its test fraction keep the
    classes' shares, unless `groups` are given, which turns that stratification off.

    Parameters
    ----------
    criterion : {"gini", "entropy", "twoing"}, default="gini"
    priors : "data", "equal", or one positive number per class, default="data"
        In the order of `classes_`, or as a dict by class.
    costs : matrix or dict of dicts, optional
        `costs[true][predicted]`, with 0 on the diagonal. By default every mistake costs 1.
    prune_by : {"auto", "error", "impurity"}, default="auto"
        "auto" is by error, unless the optimal tree is then the bare root.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    prune_by_ : {"error", "impurity"}
        What the sequence was pruned by.

    See Also
    --------
    CARTRegressor : The other parameters and attributes.

    Examples
    --------
    >>> X = [["red"], ["green"], ["blue"]] * 10
    >>> model = CARTClassifier().fit(X, ["stop", "go", "go"] * 10)
    >>> model.predict_proba([["red"]])
    array([[0., 1.]])
    """

    def predict_proba(self, X: Any) -> Array:
        """The classes' probabilities in each row's leaf, given the priors.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_columns)

        Returns
        -------
        array of shape (n_rows, n_classes)
            In the order of `classes_`.
        """
        return self._look_up(self._fitted.classification.probabilities(self._fitted.tree), X)

    def predict_log_proba(self, X: Any) -> Array:
        """The logarithms of `predict_proba`; -inf for a class that a leaf lacks."""
        with np.errstate(divide="ignore"):
            logarithms = np.log(self._fitted.classification.probabilities(self._fitted.tree))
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
