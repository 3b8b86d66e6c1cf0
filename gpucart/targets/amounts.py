"""Numbers, predicted by their mean, their median or another quantile."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from gpucart.engine.arithmetic import ABSOLUTE_ERROR, SQUARED_ERROR
from gpucart.table.arrays import Array, namespace
from gpucart.table.sample import Units
from gpucart.targets.accuracy import Accuracy, LossAccuracy
from gpucart.targets.base import Target
from gpucart.targets.objective import Objective
from gpucart.targets.regression import Regression, ShrunkRegression
from gpucart.targets.wording import Wording

_STRENGTHS = 3.0, 10.0, 30.0, 100.0, 300.0, 1000.0  # of shrinkage, in rows


class Means(Target):
    name = "squared"
    words = Wording("Regression", "Mean", "mean squared error", "variance", "R²", "the mean")
    criteria: ClassVar = {"squared_error": SQUARED_ERROR}
    boosting_losses = ("squared_error",)
    grows_forests = is_rescaled = is_least_squares = True

    def objectives(self, settings: Mapping[str, Any], units: Units) -> list[Objective]:
        strengths = _STRENGTHS if settings.get("shrink") else ()
        return [Regression(SQUARED_ERROR), *(ShrunkRegression(SQUARED_ERROR, s) for s in strengths)]


class Medians(Target):
    name = "absolute"
    words = Wording(
        title="Median regression",
        value="Median",
        loss="mean absolute deviation",
        root_loss="mean absolute deviation",
        fit="relative absolute deviation",
        meaning="the median",
        measure="median",
    )
    criteria: ClassVar = {"absolute_error": ABSOLUTE_ERROR}
    boosting_losses: ClassVar[tuple[str, ...]] = ("absolute_error",)
    is_rescaled, risk_power, alpha = True, 1, 0.5
    refused_by_clusters_as = (
        "least absolute deviation, whose medians cannot be summed in histograms,"
    )

    def loss_of(self, residuals: Array) -> Array:
        return namespace(residuals).abs(residuals)

    def losses(self, estimates: np.ndarray, y: np.ndarray) -> np.ndarray:
        return self.loss_of(y - estimates[0])

    def fit_text(self, words: Wording, relative_error: float, root_loss: float) -> str:
        return f"{relative_error:.3f}"


@dataclass(frozen=True, eq=False)
class Quantiles(Medians):
    """Only boosting fits them."""

    name = "quantile"
    words = Wording(
        title="Quantile regression",
        value="Quantile",
        loss="mean pinball loss",
        root_loss="mean pinball loss",
        fit="relative pinball loss",
        meaning="a quantile",
    )
    criteria: ClassVar = {}
    boosting_losses = ("quantile",)
    parameters: ClassVar = {"alpha": (0.0, 1.0)}

    alpha: float = 0.9  # the share of rows at or below the prediction

    def loss_of(self, residuals: Array) -> Array:
        return namespace(residuals).maximum(residuals * self.alpha, residuals * (self.alpha - 1))

    def accuracy(self, units: Units) -> Accuracy:
        return LossAccuracy(units, self.words.loss, self.losses)
