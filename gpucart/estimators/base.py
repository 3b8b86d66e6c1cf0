"""What every estimator shares, whether it holds one tree or many."""

import copy
import html
import inspect
import logging
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.utils import estimator_html_repr
from sklearn.utils.validation import check_is_fitted

from gpucart.cart.model import TreeModel
from gpucart.ensemble.model import Ensemble
from gpucart.errors import UnseenLevelWarning
from gpucart.model.contributions import Explainer
from gpucart.report.models import summarise
from gpucart.settings.common import Settings
from gpucart.storage.archive import FilePath
from gpucart.storage.files import save_model
from gpucart.table.arrays import Array, device_of, namespace, on_device
from gpucart.table.dlpack import like
from gpucart.tree.results import ResultTable

if TYPE_CHECKING:
    from gpucart.monitoring.drift import Drift

M = TypeVar("M", bound=TreeModel | Ensemble)


def warn_of_unseen(column: str, levels: list[Any], n_rows: int) -> None:
    """A misspelt level would otherwise change predictions unnoticed. It names the caller's line."""
    frame, depth = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("gpucart."):
        frame, depth = frame.f_back, depth + 1
    warnings.warn(
        f"column {column!r} has levels that the model never saw, such as {levels[0]!r}; "
        "they count as missing",
        UnseenLevelWarning,
        stacklevel=depth,
    )


def beside(X: Any, values: np.ndarray) -> Array:
    """Numbers go where `X` lies, as its kind of array."""
    values = np.ascontiguousarray(values)
    if not on_device(X) or values.dtype.kind not in "biuf":
        return like(X, values)
    with device_of(X):
        return like(X, namespace(X).asarray(values))


class Estimator(Settings, BaseEstimator, Generic[M]):
    _model: M  # set by `fit`

    def summary(self, full: bool = False) -> str:
        """The report that `gpucart fit` prints. Long parts are abridged unless `full`."""
        return summarise(self._fitted, full=full)

    def importances(self) -> ResultTable:
        """Each predictor's share of the gain of the splits. In one tree, surrogates earn some."""
        return self._fitted.importances()

    def contributions(self, X: Any) -> Array:
        """Each predictor's Shapley value for each row: how far it moved the prediction.

        Returns
        -------
        array of shape (n_rows, n_columns + 1), or (n_rows, n_classes, n_columns + 1)
            The last column is the base, and a row adds up to its prediction. Of two classes, that
            is the second one's probability; more have an axis. For boosting it is the score before
            the link, such as the log odds.
        """
        explainer = Explainer(self._fitted, self.device, self.n_jobs, warn_of_unseen)
        found = explainer.contributions(explainer.read(X))
        return beside(X, found[:, 0] if found.shape[1] == 1 else found)

    def monitor(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        exposure: Any = None,
        label: Any = None,
        baseline: Any = None,
    ) -> "Drift":
        """Whether new rows are like the training rows and, given `y`, whether the model holds.

        Parameters
        ----------
        X : array, data frame, or an iterator of batches
            A batch is X alone, or (X, y[, sample_weight[, exposure]]). Memory holds one at a time.
        y : array of shape (n_rows,), optional
            It may be missing where the outcome is not yet known.
        sample_weight, exposure : arrays of shape (n_rows,), optional
        label : optional
            The class whose rate is followed; by default the rarest.
        baseline : optional
            Earlier rows, as a batch or an iterator, in place of the training rows. An ensemble's
            stability index needs them.

        Returns
        -------
        Drift
            The population stability index `psi`; the tables `leaves`, `bands` and `columns`; and
            given `y`, `auc`, `brier` and other `figures`. See docs/monitoring.md.
        """
        from gpucart.monitoring.batches import tallied
        from gpucart.monitoring.drift import drift

        how = label, self.device, self.n_jobs
        now = tallied(self._fitted, (X, y, sample_weight, exposure), *how)
        if baseline is None:
            return drift(now, None)
        earlier = baseline if isinstance(baseline, tuple) else (baseline,)
        return drift(now, tallied(self._fitted, earlier, *how))

    def save(self, path: FilePath) -> None:
        """Write a file that `load` opens. It holds a tree's whole sequence, and nothing by row."""
        save_model(self._fitted, path)

    def translate(self, to: str, **options: Any) -> Any:
        """The model as code that gives each row's prediction, and for a tree its NODE.

        Parameters
        ----------
        to : {"sql", "python", "c", "java", "onnx", "sas", "pmml", "dot"}
            The last three take only a single tree.
        **options
            `table`, `dialect`, `name` and `probabilities`; see docs/export.md.

        Returns
        -------
        str, or for ONNX bytes
        """
        from gpucart.export import translate

        return translate(self._fitted, to, **options)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        tags.input_tags.sparse = True
        return tags

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        """What a notebook shows: scikit-learn's diagram, or once fitted, the summary."""
        bundle = {"text/plain": repr(self)}
        if get_config()["display"] != "diagram":
            return bundle
        if not self.__sklearn_is_fitted__():
            return bundle | {"text/html": estimator_html_repr(self)}
        text = html.escape(f"{self!r}\n\n{self.summary()}")
        return bundle | {
            "text/html": f'<pre style="white-space: pre; overflow-x: auto">{text}</pre>'
        }

    @property
    def _repr_html_(self) -> Callable[[], str]:
        if get_config()["display"] != "diagram":
            raise AttributeError("scikit-learn is set to display estimators as text")
        return lambda: self._repr_mimebundle_()["text/html"]

    @property
    def _fitted(self) -> M:
        if not self.__sklearn_is_fitted__():  # the full check takes longer than scoring a row
            check_is_fitted(self)
        return self._model

    def _keep(self, model: M) -> Self:
        self._model = model
        for note in model.notes:
            logging.getLogger("gpucart").warning(note)
        return self

    def _with(self, model: M) -> Self:
        other = copy.copy(self)
        other._model = model
        return other

    @property
    def device_(self) -> str:
        """The engine that fitted the model."""
        return self._fitted.engine_name

    @property
    def n_features_in_(self) -> int:
        """The number of predictors."""
        return self._fitted.schema.columns.count

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The predictors' names, if they had any."""
        if self._fitted.schema.columns.names is None:
            raise AttributeError("the model was fitted without column names")
        return np.array(self._fitted.schema.columns.names, object)

    @property
    def feature_importances_(self) -> np.ndarray:
        """The shares of `importances()`."""
        return self.importances()["share"]
