"""Amounts that are never negative, and whose variance grows as a power of their mean."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from gpucart.engine.arithmetic import log
from gpucart.engine.ensemble.exponential import exp
from gpucart.table.sample import Units
from gpucart.targets.accuracy import Accuracy, LossAccuracy
from gpucart.targets.rates import Rates
from gpucart.targets.wording import Wording

_LOSS = "mean deviance"
_WORDS = Wording("gamma", "Mean", _LOSS, _LOSS, "deviance explained", "the mean per {per}")


@dataclass(frozen=True, eq=False)
class Tweedie(Rates):
    """Only boosting fits them. Over an exposure, the amount per unit weighs as much as that."""

    name = "tweedie"
    words = replace(_WORDS, title="Tweedie", is_proper_name=True)
    criteria: ClassVar = {}
    boosting_losses = ("tweedie",)
    parameters: ClassVar = {"power": (1.0, 2.0)}
    grows_forests = False

    power: float = 1.5

    @property
    def least(self) -> float:
        return 1e-30 if self.power == 2 else 0.0

    def losses(self, estimates: np.ndarray, y: np.ndarray) -> np.ndarray:
        logs = log(estimates[0])
        observed, expected = y * exp(logs * (1 - self.power)), exp(logs * (2 - self.power))
        of_terms = deviance_of_terms(observed, expected, logs, self.power)
        return np.maximum(deviance_of_target(y, self.power) + of_terms, 0.0)

    def accuracy(self, units: Units) -> Accuracy:
        return LossAccuracy(units, _LOSS, self.losses)


@dataclass(frozen=True, eq=False)
class Gamma(Tweedie):
    name = "gamma"
    words = _WORDS
    boosting_losses = ("gamma",)
    parameters: ClassVar = {}

    power: float = 2.0


def deviance_of_target(y: np.ndarray, power: float) -> np.ndarray:
    """The part of a deviance that does not depend on the mean."""
    if power in (1, 2):
        return 2 * y * (log(y) - 1) if power == 1 else -2 * (log(y) + 1)
    return (y > 0) * exp(log(y) * (2 - power)) * (2 / ((1 - power) * (2 - power)))


def deviance_of_terms(observed: Any, expected: Any, log_mean: Any, power: float) -> Any:
    """The rest of it, from y · mean^(1 − power) and mean^(2 − power)."""
    if power in (1, 2):
        return 2 * (expected - observed * log_mean if power == 1 else observed + log_mean)
    return observed * (2 / (power - 1)) + expected * (2 / (2 - power))
