"""The scikit-learn estimators."""

import copy
import logging
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from gpucart.model import assessment, tables
from gpucart.model.analysis import analyse
from gpucart.model.archive import FilePath
from gpucart.model.assessment import ClassReport, Evaluation
from gpucart.model.model import Model
from gpucart.model.settings import ClassificationSettings, RegressionSettings, Settings
from gpucart.model.storage import load_model, save_model
from gpucart.model.stored_settings import restored_settings
from gpucart.report.summary import summarise
from gpucart.table.arrays import Array
from gpucart.tree.results import ResultTable


class _CART(Settings, BaseEstimator):
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        exposure: Any = None,
        test: Any = None,
    ) -> Self:
        """Grow the largest tree, prune it to a sequence, test that, and choose a tree.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_columns)
            Numbers and categories, which may be missing; on the host or as a CuPy array.
        y : array of shape (n_rows,)
        sample_weight : array of shape (n_rows,), optional
            A weight of k counts as k copies of the row, except in limits that count rows.
        groups : array of shape (n_rows,), optional
            Rows of one group are held out together. A splitter given as `cv` receives them.
        exposure : array of shape (n_rows,), optional
            For `criterion="poisson"`: the time or size over which `y` events were counted.
        test : (X, y[, sample_weight[, exposure]]), optional
            A test sample, which replaces cross-validation.
        """
        self._model = analyse(self, X, y, sample_weight, groups, exposure, test)
        for note in self._model.notes:
            logging.getLogger("gpucart").warning(note)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        return tags

    @property
    def _fitted(self) -> Model:
        check_is_fitted(self)
        return self._model

    def _with(self, model: Model) -> Self:
        other = copy.copy(self)
        other._model = model
        return other

    def _look_up(self, by_node: np.ndarray, X: Any) -> Array:
        return self._fitted.look_up(by_node, X, self.device, self.n_jobs)

    def predict(self, X: Any) -> Array:
        """The mean, median, rate or cheapest class of each row's leaf."""
        return self._look_up(self._fitted.labelled(self._fitted.tree.nodes["value"]), X)

    def apply(self, X: Any) -> Array:
        """Each row's NODE: the number of its leaf, 1 to K from left to right."""
        return self._look_up(self._fitted.tree.shape.leaf_numbers, X)

    def prune(
        self,
        leaves: int | None = None,
        *,
        select: str | None = None,
        alpha: float | None = None,
        depth: int | None = None,
    ) -> Self:
        """A new model with another tree chosen, with no refit. Give one argument.

        Parameters
        ----------
        leaves : int
            The largest tree of the sequence with at most this many leaves.
        select : {"optimal", "1se", "largest", "depth"}
        alpha : float
            The best tree at this cost per leaf, in units of risk.
        depth : int
            The largest tree, cut at this depth.
        """
        return self._with(self._fitted.pruned(leaves, select, alpha, depth))

    def collapse(self, nodes: Any) -> Self:
        """A new model in which a node, or several, given as rows of `nodes()`, are leaves."""
        return self._with(self._fitted.collapsed(nodes))

    def evaluate(
        self, X: Any, y: Any, sample_weight: Any = None, *, exposure: Any = None
    ) -> Evaluation:
        """The error of every tree in the sequence, and of each leaf, on new labelled data."""
        where = self.device, self.n_jobs
        return assessment.evaluate(self._fitted, X, y, sample_weight, exposure, *where)

    def held_out_predictions(self) -> ResultTable:
        """What the folds' counterparts of the chosen tree predict for the rows they never saw."""
        return assessment.held_out_predictions(self._fitted)

    def nodes(self) -> ResultTable:
        """The chosen tree in preorder, one row per node."""
        return tables.node_table(self._fitted)

    def surrogates(self) -> ResultTable:
        """The splits that stand in, best first, for a row that lacks a node's own variable."""
        return tables.surrogate_table(self._fitted)

    def competitors(self) -> ResultTable:
        """The best splits on other variables in each node."""
        return tables.competitor_table(self._fitted)

    def importances(self) -> ResultTable:
        """Each predictor's gains in the chosen tree, as a splitter and as a surrogate."""
        return tables.importance_table(self._fitted)

    def summary(self, full: bool = False) -> str:
        """The report that `gpucart fit` prints. Long parts are abridged unless `full`."""
        return summarise(self._fitted, full=full)

    def save(self, path: FilePath) -> None:
        """Write the whole sequence, and the choice of tree, to a file that `load` opens."""
        save_model(self._fitted, path, {})

    def get_n_leaves(self) -> int:
        return self._fitted.tree.shape.n_leaves

    def get_depth(self) -> int:
        return self._fitted.tree.shape.max_depth

    @property
    def sequence_(self) -> ResultTable:
        """The cost-complexity sequence, largest tree first."""
        return tables.sequence_table(self._fitted)

    @property
    def depth_table_(self) -> ResultTable:
        """The errors of the largest tree when cut at each depth."""
        return tables.depth_table(self._fitted)

    @property
    def choices_(self) -> ResultTable:
        """How many of the `cv_repeats` chose each size as the optimal and as the 1-SE tree."""
        return tables.choice_table(self._fitted)

    @property
    def feature_importances_(self) -> np.ndarray:
        return self.importances()["share"]

    @property
    def device_(self) -> str:
        """The engine that fitted the model."""
        return self._fitted.engine_name

    @property
    def n_features_in_(self) -> int:
        return self._fitted.schema.columns.count

    @property
    def feature_names_in_(self) -> np.ndarray:
        if self._fitted.schema.columns.names is None:
            raise AttributeError("the model was fitted without column names")
        return np.array(self._fitted.schema.columns.names, object)


class CARTRegressor(RegressorMixin, RegressionSettings, _CART):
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
        number, or the levels that go left.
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
    """


class CARTClassifier(ClassifierMixin, ClassificationSettings, _CART):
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
    """

    def predict_proba(self, X: Any) -> Array:
        """The classes' probabilities in each row's leaf, given the priors, as in `classes_`."""
        return self._look_up(self._fitted.classification.probabilities(self._fitted.tree), X)

    def class_report(self, held_out: bool = False) -> ClassReport:
        """Confusion matrix, error by class and ROC AUC, on the training or the held-out rows."""
        return assessment.class_report(self._fitted, held_out)

    @property
    def classes_(self) -> np.ndarray:
        assert self._fitted.schema.classes is not None
        return self._fitted.schema.classes

    @property
    def prune_by_(self) -> str:
        """What the sequence was pruned by: "error" or "impurity"."""
        return "impurity" if self._fitted.classification.by_impurity else "error"


def load(path: FilePath) -> CARTRegressor | CARTClassifier:
    """Open a file from `save` or `gpucart fit --out`. No code in it is run."""
    model, _ = load_model(path)
    kind = CARTRegressor if model.schema.classes is None else CARTClassifier
    return kind(**restored_settings(model.settings, kind))._with(model)
