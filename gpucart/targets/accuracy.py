"""How near predictions come to the target, summed over batches. Any kind of model may make them."""

import math

import numpy as np

from gpucart.engine.arithmetic import POISSON, loss
from gpucart.table.sample import Schema
from gpucart.targets.moments import Moments
from gpucart.targets.outcomes import Outcomes


class Accuracy:
    def __init__(self, schema: Schema) -> None:
        self._schema, self._target = schema, Moments(1)
        self.n_rows, self._weight = 0, 0.0
        self._loss = self._absolute = 0.0
        self._events = self._exposure = self._unit_deviance = 0.0  # for Poisson rates

    def add(self, predictions: np.ndarray, outcomes: Outcomes) -> None:
        predicted, y, w = predictions[outcomes.rows], outcomes.y, outcomes.w
        self.n_rows += len(y)
        self._weight += w.sum()
        if self._schema.target == "classes":
            self._loss += w[predicted != y].sum()
        elif outcomes.exposure is not None:
            self._loss += (w * _deviance(y, predicted * outcomes.exposure)).sum()
            self._unit_deviance += (w * _deviance(y, outcomes.exposure)).sum()
            self._events += (w * y).sum()
            self._exposure += (w * outcomes.exposure).sum()
        else:
            error = np.abs(y - np.ldexp(predicted, self._schema.units.target_shift))
            self._absolute += (weighted := w * error).sum()
            self._loss += (weighted * error).sum()
            self._target.add(np.zeros(len(y), np.intp), y, w)

    def figures(self) -> dict[str, float]:
        """By name. R² and the deviance explained are against these rows' own mean."""
        mean_loss, value = self._loss / self._weight, self._schema.units.value
        if self._schema.target == "classes":
            return {"Misclassification rate": mean_loss}
        if self._schema.target == "counts":
            # The deviance about the best constant rate follows from that about a rate of 1.
            gain = _deviance(np.array([self._events]), np.array([self._exposure]))[0]
            explained = _explained(self._loss, self._unit_deviance - gain)
            return {"Mean deviance": mean_loss, "Deviance explained": explained}
        return {
            "Mean squared error": value(value(mean_loss)),
            "Root mean squared error": value(math.sqrt(mean_loss)),
            "Mean absolute error": value(self._absolute / self._weight),
            "R²": _explained(self._loss, self._target.pooled()[1]),
        }


def _deviance(events: np.ndarray, expected: np.ndarray) -> np.ndarray:
    impossible = (expected == 0) & (events > 0)
    return np.where(impossible, np.inf, loss(POISSON, events, 1.0, expected))


def _explained(error: float, baseline: float) -> float:
    return 1 - error / baseline if baseline > 0 else math.nan
