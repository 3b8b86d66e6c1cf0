"""The scikit-learn estimators for forests and boosting."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np

from gpucart.analysis.stability import stability
from gpucart.ensemble.fitting import Study, fit_ensemble
from gpucart.ensemble.forest import OUT_OF_BAG
from gpucart.ensemble.model import Ensemble
from gpucart.ensemble.scoring import EnsembleScorer
from gpucart.errors import InputError
from gpucart.estimators.base import Estimator, warn_of_unseen
from gpucart.estimators.notebook import ShowsSummary
from gpucart.estimators.scores import Classifier, Regressor
from gpucart.estimators.tree import TreeEstimator
from gpucart.report.ensemble import r_squared, summarise_ensemble
from gpucart.settings import ensembles as settings
from gpucart.settings.stored import restored_settings
from gpucart.storage.archive import FilePath
from gpucart.storage.ensemble import load_ensemble, save_ensemble
from gpucart.table.arrays import Array, adopted, device_of, namespace, on_device
from gpucart.table.dlpack import like
from gpucart.tree.results import ResultTable


class EnsembleEstimator(settings.EnsembleSettings, ShowsSummary, Estimator[Ensemble]):
    def _fit(self, X: Any, y: Any, weights: Any, **more: Any) -> Self:
        self._model = fit_ensemble(self, adopted(X), y, weights, **more)
        for note in self._model.notes:
            logging.getLogger("gpucart").warning(note)
        return self

    def _estimates(self, X: Any, **how: Any) -> Iterator[np.ndarray]:
        return EnsembleScorer(self._fitted, self.device, self.n_jobs, warn_of_unseen).stages(
            X, **how
        )

    def predict(self, X: Any) -> Array:
        """Each row's estimate, or its likeliest class. Numbers come back where `X` lies."""
        return _beside(X, self._fitted.labelled(next(self._estimates(X))))

    def importances(self) -> ResultTable:
        """Each predictor's share of the gain of all splits."""
        return self._fitted.importances()

    def summary(self, full: bool = False) -> str:
        """The report that `gpucart fit` prints. Long parts are abridged unless `full`."""
        return summarise_ensemble(self._fitted, full=full)

    def save(self, path: FilePath) -> None:
        """Write a file that `load` opens. Out-of-bag predictions are left out of it."""
        save_ensemble(self._fitted, path, self._fitted.roles)

    def translate(self, to: str, **options: Any) -> Any:
        """The model as "sql", "python", "c" or "java" text, or "onnx" bytes; see docs/export.md."""
        from gpucart.export import translate

        return translate(self._fitted, to, **options)

    def get_n_leaves(self) -> int:
        """In all trees together."""
        return self._fitted.n_leaves

    @property
    def feature_importances_(self) -> np.ndarray:
        """The shares of `importances()`."""
        return self.importances()["share"]


class _EnsembleClassifier(Classifier, EnsembleEstimator):
    def predict_proba(self, X: Any) -> Array:
        """The classes' probabilities, in the order of `classes_`."""
        return _beside(X, next(self._estimates(X)).T)

    def predict_log_proba(self, X: Any) -> Array:
        """The logarithms of `predict_proba`; -inf for a class that no tree votes for."""
        with np.errstate(divide="ignore"):
            return _beside(X, np.log(next(self._estimates(X)).T))


class _Forest(EnsembleEstimator):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the trees. The arguments are as for `CARTRegressor.fit`.

        The bootstrap draws rows in proportion to their weights.
        """
        return self._fit(X, y, sample_weight)

    @property
    def oob_score_(self) -> float:
        """R², or accuracy, with each row predicted by the trees that did not draw it."""
        for test in self._fitted.tests:
            if test.method == OUT_OF_BAG:
                if self._fitted.schema.classes is None:
                    return r_squared(test.error, test.root_error)
                return 1 - test.error
        raise AttributeError("no row was scored out of bag; fit with oob_score=True")

    @property
    def _out_of_bag(self) -> np.ndarray:
        if self._fitted.out_of_bag is None:
            raise AttributeError("out-of-bag predictions need oob_score=True, and are not saved")
        return self._fitted.out_of_bag


class _Boosting(EnsembleEstimator):
    n_iter_no_change: int | None

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        validation: Any = None,
    ) -> Self:
        """Grow the trees, round by round. `X`, `y` and the weights are as for `CARTRegressor.fit`.

        Parameters
        ----------
        groups : array of shape (n_rows,), optional
            Early stopping holds the rows of one group out together.
        validation : (X, y[, sample_weight]), optional
            Rows to watch in place of `validation_fraction`, less any of classes that `y` lacks.
        """
        if groups is not None and validation is not None:
            raise InputError("groups cannot be combined with validation, which holds no rows out")
        return self._fit(X, y, sample_weight, groups=groups, validation=validation)

    def _stages(self, X: Any, **how: Any) -> Iterator[np.ndarray]:
        return self._estimates(X, rounds=range(1, self._fitted.n_rounds + 1), **how)

    def staged_predict(self, X: Any) -> Iterator[Array]:
        """`predict` after each round."""
        return (_beside(X, self._fitted.labelled(found)) for found in self._stages(X))

    @property
    def n_estimators_(self) -> int:
        """The rounds kept, which early stopping makes fewer than `n_estimators`."""
        return self._fitted.n_rounds

    @property
    def train_score_(self) -> np.ndarray:
        """The mean loss on the training rows after each round that was tried."""
        return self._fitted.in_units(self._fitted.history.train[1:])

    @property
    def validation_score_(self) -> np.ndarray:
        """Likewise on the validation rows; NaN if there were none."""
        return self._fitted.in_units(self._fitted.history.held_out[1:])


class ForestRegressor(Regressor, settings.ForestRegressionSettings, _Forest):
    """A random forest of exact regression trees.

    Parameters that are not listed here are as for `CARTRegressor`, except that
    `min_samples_split` is 2.

    Parameters
    ----------
    n_estimators : int, default=100
    max_features : int, float, "sqrt", "log2" or None, default=1.0
        The columns that each node draws: a count or a share. With all of them it is bagging.
    bootstrap : bool, default=True
        Whether each tree gets its own draw of the rows, with replacement.
    max_samples : int or float, optional
        The expected size of that draw, as a count or a share. By default, the table's size.
    oob_score : bool, default=False
        Whether to score each row with the trees that did not draw it.
    surrogates : {"auto", "needed", "all"}, default="auto"
        "needed" finds surrogates only for splits on categories, and on columns with missing
        training values. "auto" is "all" up to 100,000 cells, and "needed" beyond.
    random_state : int or None, default=0
        Decides the draws, which are the same on every engine.
    """

    @property
    def oob_prediction_(self) -> np.ndarray:
        """For each training row, the mean of the trees that did not draw it, or else NaN."""
        return self._fitted.labelled(self._out_of_bag)


class ForestClassifier(settings.ForestClassificationSettings, _EnsembleClassifier, _Forest):
    """A random forest of exact classification trees, which averages their probabilities.

    It shares most parameters with `ForestRegressor`.

    Parameters
    ----------
    criterion : {"gini", "entropy", "twoing"}, default="gini"
    max_features : int, float, "sqrt", "log2" or None, default="sqrt"
    """

    @property
    def oob_decision_function_(self) -> np.ndarray:
        """Each training row's probabilities by the trees that did not draw it, or else NaN."""
        return self._out_of_bag.T.copy()


class BoostingRegressor(Regressor, settings.BoostingRegressionSettings, _Boosting):
    """Gradient boosting of exact regression trees.

    Parameters that are not listed here are as for `ForestRegressor`.

    Parameters
    ----------
    loss : {"squared_error"}, default="squared_error"
    n_estimators : int, default=100
        The number of rounds; with early stopping, the most.
    learning_rate : float, default=0.1
    max_depth : int or None, default=3
    level_penalty : float, default=1.0
        From 0 to 1: how far categories with many levels are marked down.
    subsample : float, default=1.0
        Each row's chance of taking part in a round.
    max_features : int, float, "sqrt", "log2" or None, default=None
    n_iter_no_change : int, optional
        Stop after this many rounds with no progress on held-out rows, and keep the best round.
    validation_fraction : float, default=0.1
        The share of the rows held out for that.
    tol : float, default=1e-4
        The least fall in their loss that counts as progress, as a share of the initial loss.
    """


class BoostingClassifier(settings.BoostingClassificationSettings, _EnsembleClassifier, _Boosting):
    """Gradient boosting by log loss. With more than two classes, a round grows a tree for each.

    It shares most parameters with `BoostingRegressor`.

    Parameters
    ----------
    loss : {"log_loss"}, default="log_loss"
    """

    def decision_function(self, X: Any) -> Array:
        """The log odds of the second of two classes, or else a score for each class."""
        scores = next(self._estimates(X, as_scores=True))
        return _beside(X, scores[1] if len(scores) == 2 else scores.T)

    def staged_predict_proba(self, X: Any) -> Iterator[Array]:
        """`predict_proba` after each round."""
        return (_beside(X, found.T) for found in self._stages(X))


def split_stability(
    tree: TreeEstimator,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    groups: Any = None,
    *,
    exposure: Any = None,
    n_samples: int = 100,
) -> ResultTable:
    """How often bootstrap samples choose each top split of a `tree` fitted on these arguments."""
    model = tree._fitted
    study = Study.of(tree, adopted(X), y, sample_weight, groups, exposure, None)
    return stability(model, study, tree, n_samples)


def load_estimator(path: FilePath) -> EnsembleEstimator:
    ensemble, roles = load_ensemble(path)
    wanted = settings.KINDS[ensemble.kind, ensemble.schema.classes is not None]
    estimators = ForestRegressor, ForestClassifier, BoostingRegressor, BoostingClassifier
    kind: Any = next(kind for kind in estimators if issubclass(kind, wanted))
    return kind(**restored_settings(ensemble.settings, kind))._with(replace(ensemble, roles=roles))


def _beside(X: Any, values: np.ndarray) -> Array:
    """Numbers go where `X` lies, as its kind of array."""
    values = np.ascontiguousarray(values)
    if not on_device(X) or values.dtype.kind not in "biuf":
        return like(X, values)
    with device_of(X):
        return like(X, namespace(X).asarray(values))
