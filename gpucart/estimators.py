"""The scikit-learn estimators."""

import copy
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from gpucart.model.analysis import analyse
from gpucart.model.model import Model
from gpucart.model.settings import Settings
from gpucart.report.summary import summarise
from gpucart.table.arrays import Array
from gpucart.tree.results import ResultTable


class _CART(BaseEstimator):
    _classify: ClassVar[bool]
    device: str
    n_jobs: int | None

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, *, test: Any = None
    ) -> Self:
        """Grow the largest tree, prune it to a sequence, test that, and choose a tree.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_columns)
            Numeric predictors, on the host or as a CuPy array.
        y : array of shape (n_rows,)
        sample_weight : array of shape (n_rows,), optional
            A weight of k counts as k copies of the row, except in the size limits.
        groups : array of shape (n_rows,), optional
            Rows of one group share a fold. A splitter given as `cv` receives them.
        test : (X, y) or (X, y, sample_weight), optional
            A test sample, which replaces cross-validation.
        """
        settings = Settings(self._classify, **self.get_params(deep=False))
        self._model = analyse(settings, X, y, sample_weight, groups, test)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    @property
    def _fitted(self) -> Model:
        check_is_fitted(self)
        return self._model

    def predict(self, X: Any) -> Array:
        """The mean, or the heaviest class, of each row's leaf."""
        return self._look_up(self._fitted.node_values(), X)

    def apply(self, X: Any) -> Array:
        """Each row's NODE: the number of its leaf, 1 to K from left to right."""
        return self._look_up(self._fitted.tree.leaf_numbers, X)

    def _look_up(self, by_node: np.ndarray, X: Any) -> Array:
        return self._fitted.look_up(by_node, X, self.device, self.n_jobs)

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
        select : {"optimal", "1se", "largest"}
        alpha : float
            The best tree at this cost per leaf, in units of risk.
        depth : int
            The largest tree, cut at this depth.
        """
        pruned = copy.copy(self)
        pruned._model = self._fitted.pruned(leaves, select, alpha, depth)
        return pruned

    def nodes(self) -> ResultTable:
        """The chosen tree in preorder, one row per node."""
        return self._fitted.node_table()

    def summary(self, full: bool = False) -> str:
        """The report that `gpucart fit` prints. Long parts are abridged unless `full`."""
        return summarise(self._fitted, full=full)

    def get_n_leaves(self) -> int:
        return self._fitted.tree.n_leaves

    def get_depth(self) -> int:
        return self._fitted.tree.depth

    @property
    def sequence_(self) -> ResultTable:
        """The cost-complexity sequence, largest tree first."""
        return self._fitted.sequence_table()

    @property
    def feature_importances_(self) -> np.ndarray:
        return self._fitted.importances()

    @property
    def device_(self) -> str:
        """The engine that fitted the model."""
        return self._fitted.engine_name

    @property
    def n_features_in_(self) -> int:
        return self._fitted.columns.count

    @property
    def feature_names_in_(self) -> np.ndarray:
        if self._fitted.columns.names is None:
            raise AttributeError("the model was fitted without column names")
        return np.array(self._fitted.columns.names, object)


class CARTRegressor(RegressorMixin, _CART):
    """An exact CART regression tree, with its cost-complexity sequence.

    Parameters
    ----------
    criterion : {"squared_error"}
    max_depth : int, optional
        The root has depth 0. By default there is no limit.
    min_samples_split : int, default=10
        Nodes with fewer rows are not split.
    min_samples_leaf : int, default=1
        The fewest rows in a leaf.
    cv : int, splitter, list of (train, test) indices or None, default=10
        How to cross-validate. None grows an exploratory tree with no test.
    select : {"optimal", "1se", "largest"}, default="optimal"
        Which tree of the sequence predicts. With no test it is the largest.
    device : {"auto", "numpy", "cpu", "cuda", "cuda:N"}, default="auto"
        The engine. It never changes the result, and "cuda" never falls back.
    n_jobs : int, default=-1
        Threads of the CPU engine; -1 uses all cores.
    random_state : int or None, default=0
        Shuffles the rows into folds when `cv` is a number.
    """

    _classify = False

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: int = 10,
        min_samples_leaf: int = 1,
        cv: Any = 10,
        select: str = "optimal",
        device: str = "auto",
        n_jobs: int | None = -1,
        random_state: Any = 0,
    ) -> None:
        self.criterion = criterion
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.cv = cv
        self.select = select
        self.device = device
        self.n_jobs = n_jobs
        self.random_state = random_state


class CARTClassifier(ClassifierMixin, _CART):
    """An exact CART classification tree, pruned by misclassification.

    The parameters are those of `CARTRegressor`, except that `criterion` is "gini", and that a
    number of folds as `cv` keeps the classes' shares in every fold.
    """

    _classify = True

    def __init__(
        self,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: int = 10,
        min_samples_leaf: int = 1,
        cv: Any = 10,
        select: str = "optimal",
        device: str = "auto",
        n_jobs: int | None = -1,
        random_state: Any = 0,
    ) -> None:
        self.criterion = criterion
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.cv = cv
        self.select = select
        self.device = device
        self.n_jobs = n_jobs
        self.random_state = random_state

    def predict_proba(self, X: Any) -> Array:
        """The classes' shares of weight in each row's leaf, in the order of `classes_`."""
        return self._look_up(self._fitted.node_probabilities(), X)

    @property
    def classes_(self) -> np.ndarray:
        assert self._fitted.classes is not None
        return self._fitted.classes
