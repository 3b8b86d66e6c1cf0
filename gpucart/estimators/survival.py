"""The estimator of survival trees."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from gpucart.cart import survival
from gpucart.cart.assessment import Evaluation
from gpucart.errors import InputError
from gpucart.estimators.tree import TreeEstimator
from gpucart.settings.declaration import documented
from gpucart.settings.tree import SurvivalSettings
from gpucart.table.alignment import check_row_order, index_of
from gpucart.table.arrays import Array, is_lazy, to_host
from gpucart.table.vectors import read_numbers
from gpucart.targets.concordance import concordance
from gpucart.targets.marked import without_marked_targets
from gpucart.targets.reading import read_outcomes
from gpucart.tree.results import ResultTable

if TYPE_CHECKING:
    from gpucart.monitoring.drift import Drift


@documented
class CARTSurvival(SurvivalSettings, TreeEstimator):
    """An exact survival tree, for times to an event of which some are censored.

    `predict` gives each row's hazard as a multiple of that in all training rows.

    Attributes
    ----------
    sequence_ : ResultTable
        The cost-complexity sequence, whose errors are deviances.

    See Also
    --------
    CARTRegressor : The other attributes.

    Examples
    --------
    >>> X, time = [[0]] * 20 + [[1]] * 20, [*range(1, 21), *range(31, 51)]
    >>> model = CARTSurvival().fit(X, time, event=[True] * 40)
    >>> model.predict_median([[0], [1]])
    array([10.5, 40.5])
    """

    def fit(  # type: ignore[override]
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        event: Any = None,
        test: Any = None,
    ) -> Self:
        """Grow the largest tree, prune it to a sequence, test that, and choose a tree.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_columns)
        y : array of shape (n_rows,)
            The time to the event, or to the end of follow-up. With no `event`, records of a
            boolean event and a time, as in scikit-survival.
        sample_weight, groups : arrays of shape (n_rows,), optional
            As for `CARTRegressor`.
        event : array of shape (n_rows,)
            1 or True where the event happened, and 0 or False where the time is censored.
        test : (X, y, sample_weight, event), optional
            A test sample, which replaces cross-validation. Its weights may be None.

        Returns
        -------
        self
        """
        check_row_order(index_of(X), event=event)
        return super().fit(X, y, sample_weight, groups, exposure=event, test=test)

    def predict_median(self, X: Any) -> Array:
        """The median time of each row's leaf; NaN where its curve never falls to a half."""
        return self._by_leaf(survival.medians(self._fitted), X)

    def predict_survival(self, X: Any, times: Any) -> Array:
        """The chance of being without the event at these times, by each leaf's Kaplan-Meier curve.

        After a leaf's longest time, its curve stays where it ended.

        Returns
        -------
        array of shape (n_rows, n_times)
        """
        times = read_numbers(np.ravel(times), np.size(times), "each of times")
        return self._by_leaf(np.array([c.at(times) for c in survival.curves(self._fitted)]), X)

    def _by_leaf(self, values: np.ndarray, X: Any) -> Array:
        return self._look_up(values[self._fitted.tree.shape.leaf_numbers - 1], X)

    def curves(self) -> ResultTable:
        """Each leaf's Kaplan-Meier curve, with a line for each time at which rows left it."""
        return survival.curve_table(self._fitted)

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, event: Any = None) -> float:
        """Harrell's concordance: how often the earlier of two events has the higher hazard.

        Ties count half, so chance is 0.5. It is NaN if no two rows can be compared.
        """
        if is_lazy(X):
            raise InputError("concordance cannot be worked out on a cluster; pass X.compute()")
        check_row_order(index_of(X), y=y, w=sample_weight, event=event)
        risk, schema = np.asarray(to_host(self.predict(X))), self._fitted.schema
        given = map(to_host, (y, sample_weight, event))
        names = self._fitted.outcome_names
        y, w, event = without_marked_targets(schema.columns.marks, schema.target, names, *given)
        schema.target.read(y, event, len(risk))  # which checks the lengths
        known = read_outcomes(schema, y, w, event)
        assert known.time is not None
        return concordance(known.time, known.y, risk[known.rows], known.w)

    def evaluate(  # type: ignore[override]
        self, X: Any, y: Any, sample_weight: Any = None, *, event: Any = None
    ) -> Evaluation:
        """As for `CARTRegressor`, with the chosen tree's `concordance`."""
        check_row_order(index_of(X), event=event)
        return super().evaluate(X, y, sample_weight, exposure=event)

    def monitor(  # type: ignore[override]
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        event: Any = None,
        baseline: Any = None,
    ) -> "Drift":
        """As for `CARTRegressor`. A batch is (X, y, sample_weight, event)."""
        if not isinstance(X, Iterator):
            check_row_order(index_of(X), event=event)
        return super().monitor(X, y, sample_weight, exposure=event, baseline=baseline)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
