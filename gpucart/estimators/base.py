"""What every estimator shares, whether it holds one tree or many."""

import copy
import html
import inspect
import warnings
from typing import Any, Generic, Protocol, Self, TypeVar

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from gpucart.errors import UnseenLevelWarning
from gpucart.table.arrays import is_lazy, to_host
from gpucart.table.sample import Schema


class Fitted(Protocol):
    @property
    def schema(self) -> Schema: ...

    @property
    def engine_name(self) -> str: ...


M = TypeVar("M", bound=Fitted)


def warn_of_unseen(column: str, levels: list[Any]) -> None:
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


def _in_memory(*vectors: Any) -> list[Any]:
    if any(map(is_lazy, vectors)):
        from gpucart.cluster.partitions import computed_together

        vectors = computed_together(vectors)
    return [to_host(vector) for vector in vectors]


class Estimator(BaseEstimator, Generic[M]):
    """`fit` sets `_model`, which is never changed, so copies and threads can share it."""

    _model: M

    def summary(self) -> str:
        raise NotImplementedError

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        tags.input_tags.sparse = True
        return tags

    def _html_repr(self) -> str:
        """What a notebook shows: scikit-learn's diagram, or once fitted, the summary."""
        if not self.__sklearn_is_fitted__():
            return super()._html_repr()
        text = html.escape(f"{self!r}\n\n{self.summary()}")
        return f'<pre style="white-space: pre; overflow-x: auto">{text}</pre>'

    @property
    def _fitted(self) -> M:
        check_is_fitted(self)
        return self._model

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


class Regressor(RegressorMixin):
    """Comes before `Estimator` among the bases."""


class Classifier(ClassifierMixin):
    """Comes before `Estimator` among the bases."""

    @property
    def classes_(self) -> np.ndarray:
        """The class labels, sorted."""
        return self._fitted.schema.classes
