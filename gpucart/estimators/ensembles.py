"""The scikit-learn estimators for forests and boosting."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from gpucart.ensemble.evaluation import EnsembleEvaluation, evaluate_ensemble
from gpucart.ensemble.fitting import fit_ensemble
from gpucart.ensemble.model import Ensemble, Finish
from gpucart.ensemble.out_of_bag import OUT_OF_BAG
from gpucart.errors import InputError
from gpucart.estimators.base import Estimator, beside, warn_of_unseen
from gpucart.estimators.scores import Classifier, Regressor
from gpucart.model.scoring import Scorer
from gpucart.settings import ensembles as settings
from gpucart.settings.declaration import documented
from gpucart.table.arrays import Array, any_is_lazy, is_lazy
from gpucart.tree.results import ResultTable
from gpucart.validation.study import read_study


def _by_row(_: Ensemble, estimates: np.ndarray) -> np.ndarray:
    return estimates.T


def _logarithms(_: Ensemble, estimates: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return np.log(estimates.T)


def _log_odds(_: Ensemble, scores: np.ndarray) -> np.ndarray:
    return scores[1] if len(scores) == 2 else scores.T


class EnsembleEstimator(settings.EnsembleSettings, Estimator[Ensemble]):
    def _fit(self, X: Any, vectors: tuple[Any, Any, Any, Any], test: Any, validation: Any) -> Self:
        if any_is_lazy(X, test, validation):
            from gpucart.cluster.analysis import fit_on_cluster

            return self._keep(fit_on_cluster(self, X, *vectors, test, validation))
        study = read_study(self, X, *vectors, test)
        return self._keep(fit_ensemble(self, study, validation))

    def _predicted(self, X: Any, finish: Finish, as_scores: bool = False) -> Array:
        if is_lazy(X):
            from gpucart.cluster.predicting import estimate_lazily

            return estimate_lazily(self._fitted, finish, as_scores, X, self.device, warn_of_unseen)
        scorer = Scorer(model := self._fitted, self.device, self.n_jobs, warn_of_unseen)
        return beside(X, finish(model, model.estimates(scorer, scorer.read(X), as_scores)))

    def predict(self, X: Any) -> Array:
        """Each row's estimate, or its likeliest class. Numbers come back where `X` lies.

        For a Dask collection the result is lazy.
        """
        return self._predicted(X, Ensemble.labelled)

    def evaluate(
        self, X: Any, y: Any, sample_weight: Any = None, exposure: Any = None
    ) -> EnsembleEvaluation:
        """The error on new labelled data.

        Returns
        -------
        EnsembleEvaluation
            With `mean_loss`, the `error` relative to that of the training mean or the largest
            class, and for classes a report in `classes`.
        """
        return evaluate_ensemble(
            self._fitted, X, y, sample_weight, exposure, self.device, self.n_jobs
        )

    def get_n_leaves(self) -> int:
        """In all trees together."""
        return self._fitted.n_leaves

    @property
    def tests_(self) -> ResultTable:
        """A row of errors for each test: out of bag, in folds, or on a test sample."""
        return self._fitted.test_table()


class _EnsembleClassifier(Classifier, EnsembleEstimator):
    def predict_proba(self, X: Any) -> Array:
        """The classes' probabilities, in the order of `classes_`."""
        return self._predicted(X, _by_row)

    def predict_log_proba(self, X: Any) -> Array:
        """The logarithms of `predict_proba`; -inf for a class that no tree votes for."""
        return self._predicted(X, _logarithms)


class _Forest(EnsembleEstimator):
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
        """Grow the trees. The arguments are as for `CARTRegressor.fit`.

        The bootstrap draws rows in proportion to their weights, or with `groups`, whole groups.
        """
        return self._fit(X, (y, sample_weight, groups, exposure), test, None)

    @property
    def leaf_shrink_(self) -> float:
        """The strength with which the leaves were pulled towards their ancestors."""
        return self._fitted.shrink

    @property
    def oob_score_(self) -> float:
        """R², or accuracy, with each row predicted by the trees that did not draw it."""
        for test in self._fitted.tests:
            if test.method == OUT_OF_BAG:
                return self._fitted.schema.target.score(test.error, test.root_error)
        raise AttributeError("no row was scored out of bag; fit with oob_score=True")

    @property
    def _out_of_bag(self) -> np.ndarray:
        if self._fitted.out_of_bag is None:
            raise AttributeError(
                "out-of-bag predictions need oob_score=True, and are neither saved nor brought "
                "back from a cluster"
            )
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
        exposure: Any = None,
        validation: Any = None,
        test: Any = None,
    ) -> Self:
        """Grow the trees, round by round. Other arguments are as for `CARTRegressor.fit`.

        Parameters
        ----------
        groups : array of shape (n_rows,), optional
            Early stopping and folds hold the rows of one group out together.
        validation : (X, y[, sample_weight[, exposure]]), optional
            Rows to watch in place of `validation_fraction`, less any of classes that `y` lacks.
        """
        if groups is not None and validation is not None and self.cv is self.test_fraction is None:
            raise InputError("groups cannot be combined with validation, which holds no rows out")
        return self._fit(X, (y, sample_weight, groups, exposure), test, validation)

    def _stages(self, X: Any) -> Iterator[np.ndarray]:
        scorer = Scorer(self._fitted, self.device, self.n_jobs, warn_of_unseen)
        return self._fitted.stages(scorer, scorer.read(X))

    def staged_predict(self, X: Any) -> Iterator[Array]:
        """`predict` after each round."""
        return (beside(X, self._fitted.labelled(found)) for found in self._stages(X))

    @property
    def n_estimators_(self) -> int:
        """The rounds kept."""
        return self._fitted.n_rounds

    @property
    def train_score_(self) -> np.ndarray:
        """The mean loss on the training rows after each round that was tried, before any refit."""
        return self._fitted.in_units(self._fitted.history.train[1:])

    @property
    def validation_score_(self) -> np.ndarray:
        """Likewise on the validation rows; NaN if there were none."""
        return self._fitted.in_units(self._fitted.history.held_out[1:])


@documented
class ForestRegressor(Regressor, settings.ForestRegressionSettings, _Forest):
    """A random forest of exact regression trees."""

    @property
    def oob_prediction_(self) -> np.ndarray:
        """For each training row, the mean of the trees that did not draw it, or else NaN."""
        return self._fitted.labelled(self._out_of_bag)


@documented
class ForestClassifier(settings.ForestClassificationSettings, _EnsembleClassifier, _Forest):
    """A random forest of exact classification trees, which averages their probabilities."""

    @property
    def oob_decision_function_(self) -> np.ndarray:
        """Each training row's probabilities by the trees that did not draw it, or else NaN."""
        return self._out_of_bag.T.copy()


@documented
class BoostingRegressor(Regressor, settings.BoostingRegressionSettings, _Boosting):
    """Gradient boosting of exact regression trees."""


@documented
class BoostingClassifier(settings.BoostingClassificationSettings, _EnsembleClassifier, _Boosting):
    """Gradient boosting of exact trees, by log loss."""

    def decision_function(self, X: Any) -> Array:
        """The log odds of the second of two classes, or else a score for each class."""
        return self._predicted(X, _log_odds, as_scores=True)

    def staged_predict_proba(self, X: Any) -> Iterator[Array]:
        """`predict_proba` after each round."""
        return (beside(X, found.T) for found in self._stages(X))
