"""Numbers, predicted by their mean or by their median."""

from typing import ClassVar

from gpucart.engine.arithmetic import ABSOLUTE_ERROR, SQUARED_ERROR
from gpucart.targets.base import Target
from gpucart.targets.wording import Wording


class Means(Target):
    name = "squared"
    words = Wording("Regression", "Mean", "mean squared error", "variance", "R²", "the mean")
    criteria: ClassVar = {"squared_error": SQUARED_ERROR}
    boosting_losses = ("squared_error",)
    grows_forests = is_rescaled = is_least_squares = True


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
    is_rescaled, risk_power = True, 1
    refused_by_clusters_as = (
        "least absolute deviation, whose medians cannot be summed in histograms,"
    )

    def fit_text(self, words: Wording, relative_error: float, root_loss: float) -> str:
        return f"{relative_error:.3f}"
