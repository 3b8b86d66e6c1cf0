"""How near predictions come to the target, summed over batches. Any kind of model may make them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gpucart.table.sample import Units
from gpucart.targets.moments import RunningMoments


class TestErrors(NamedTuple):
    """An ensemble's mean losses on held-out rows, beside those of a model with no split."""

    method: str  # in words, for reports
    error: float
    root_error: float  # of the training mean, or the largest class, on the same rows
    squared_error: float  # of the estimates: for classes summed over them, and otherwise `error`
    root_squared_error: float


@dataclass(frozen=True)
class Outcomes:
    """The true values of a batch's rows of positive weight, in the model's units."""

    rows: np.ndarray | slice
    y: np.ndarray
    w: np.ndarray
    exposure: np.ndarray | None
    time: np.ndarray | None = None  # for survival


class Accuracy(ABC):
    def __init__(self, units: Units) -> None:
        self._units, self.n_rows, self._weight, self._loss = units, 0, 0.0, 0.0

    def add(
        self, predictions: np.ndarray, outcomes: Outcomes, probabilities: Sequence[np.ndarray] = ()
    ) -> None:
        """`probabilities` has a column for each class, if there are classes."""
        self.n_rows += len(outcomes.y)
        self._weight += outcomes.w.sum()
        self._add(predictions[outcomes.rows], outcomes.y, outcomes.w, outcomes.exposure)

    @abstractmethod
    def _add(self, predicted: np.ndarray, y: np.ndarray, w: np.ndarray, exposure: Any) -> None: ...

    @abstractmethod
    def figures(self) -> dict[str, float]:
        """By name. What is explained is against these rows' own mean."""


class AmountAccuracy(Accuracy):
    def __init__(self, units: Units) -> None:
        super().__init__(units)
        self._absolute, self._target = 0.0, RunningMoments(1)

    def _add(self, predicted: np.ndarray, y: np.ndarray, w: np.ndarray, exposure: Any) -> None:
        error = np.abs(y - np.ldexp(predicted, self._units.target_shift))
        self._absolute += (weighted := w * error).sum()
        self._loss += (weighted * error).sum()
        self._target.add(np.zeros(len(y), np.intp), y, w)

    def figures(self) -> dict[str, float]:
        mean_loss, value = self._loss / self._weight, self._units.value
        return {
            "Mean squared error": value(value(mean_loss)),
            "Root mean squared error": value(math.sqrt(mean_loss)),
            "Mean absolute error": value(self._absolute / self._weight),
            "R²": explained(self._loss, self._target.pooled()[1]),
        }


class LossAccuracy(Accuracy):
    """The mean of a `Target`'s `losses`."""

    def __init__(self, units: Units, name: str, losses: Callable[..., np.ndarray]) -> None:
        super().__init__(units)
        self._name, self._losses = name, losses

    def _add(self, predicted: np.ndarray, y: np.ndarray, w: np.ndarray, exposure: Any) -> None:
        if exposure is not None:
            y, w = y / exposure, w * exposure
        self._loss += (
            w * self._losses(np.ldexp(predicted, self._units.target_shift)[None], y)
        ).sum()

    def figures(self) -> dict[str, float]:
        return {self._name.capitalize(): self._units.mean_loss(self._loss / self._weight)}


def explained(error: float, baseline: float) -> float:
    return 1 - error / baseline if baseline > 0 else math.nan
