"""Counts of events over an exposure, predicted by a Poisson rate."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from gpucart.engine.arithmetic import POISSON, UNIT_LOSS, log, loss
from gpucart.engine.base import Job
from gpucart.errors import RowError
from gpucart.table.arrays import first_true
from gpucart.table.sample import Sample, Units, keeping_positive
from gpucart.table.vectors import read_numbers
from gpucart.targets.accuracy import Accuracy, explained
from gpucart.targets.base import ReadTarget, Target
from gpucart.targets.objective import HeldOutRows, Objective
from gpucart.targets.regression import Regression
from gpucart.targets.rows import RowSource, Selection
from gpucart.targets.wording import Wording
from gpucart.tree.tree import Tree

MOST_EVENTS = 1e30  # and exposure; deviances cannot be rescaled, yet their squares must fit


class Rates(Target):
    name = "counts"
    words = Wording(
        title="Poisson",
        value="Rate",
        loss="mean deviance",
        root_loss="mean deviance",
        fit="deviance explained",
        meaning="events per {per}",
        observed="rate",
        measure="rate",
        varying="rate",
        is_proper_name=True,
    )
    criteria: ClassVar = {"poisson": POISSON}
    boosting_losses: ClassVar[tuple[str, ...]] = ("poisson",)
    takes_exposure = grows_forests = True
    power = 1.0  # of the mean, in the variance

    @property
    def least(self) -> float:
        """That a target may be."""
        return 0.0

    def read(self, y: Any, exposure: Any, n_rows: int) -> ReadTarget:
        y = read_numbers(y, n_rows, "the target")
        exposure = read_numbers(
            np.ones(n_rows) if exposure is None else exposure, n_rows, "the exposure"
        )
        for values, least, what in (
            (y, self.least, f"a {self.words.title} target"),
            (exposure, 1 / MOST_EVENTS, "the exposure"),
        ):
            if bool((outside := (values < least) | (values > MOST_EVENTS)).any()):
                row = first_true(outside)
                bounds = f"between {least:g} and {MOST_EVENTS:g}"
                raise RowError(f"{what} must lie {bounds}, but is {float(values[row]):g}", row)
        return ReadTarget(y, exposure, self)

    def objectives(self, settings: Mapping[str, Any], units: Units) -> list[Objective]:
        shrink = settings.get("poisson_shrink")
        return [RateRegression(POISSON, units.scaled_weight((1 / shrink) ** 2) if shrink else 0.0)]

    def shrinks(self, settings: Mapping[str, Any]) -> bool:
        return bool(settings.get("poisson_shrink"))

    def losses(self, estimates: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Like `y`, they are per unit of exposure."""
        return loss(POISSON, y, 1.0, estimates[0])

    def strata(self, y: np.ndarray) -> np.ndarray:
        return (y > 0).astype(np.intp)

    def accuracy(self, units: Units) -> Accuracy:
        return RateAccuracy(units)


@dataclass(frozen=True)
class RateRegression(Regression):
    prior_events: float  # the shape of a gamma prior whose mean is the root's rate

    def job(self, plain: Job, sample: Sample, factors: np.ndarray | None) -> Job:
        weight = sample.weighted(sample.exposure)
        return replace(plain, target=sample.y / sample.exposure, weight=weight)

    def settle(
        self, tree: Tree, job: Job, sample: Sample, source: RowSource, rows: Selection
    ) -> None:
        """It also shrinks the rates towards the root's, and works out the deviances."""
        nodes, routed, prior = tree.nodes, source.routed(tree, rows), self.prior_events
        exposure, rate = nodes["weight"], nodes["value"]
        if prior and rate[0] > 0:
            nodes["value"] = (rate * exposure + prior) / (exposure + prior / rate[0])
        rounding = 1e-14 * (nodes["value"] * exposure)  # all that is left of a perfect fit
        deviance = routed.losses(tree, 1.0, POISSON)[:, 0]
        nodes["risk"] = np.where(deviance > rounding, deviance, 0.0)
        if sample.w is None:
            nodes["weight"] = nodes["n"]
        else:
            weight = routed.losses(tree, 1.0, UNIT_LOSS)[:, 0]
            nodes["weight"] = keeping_positive(weight, nodes["n"])

    def added_loss(self, mean: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        return 2 * (mean * (log(before) - log(after)) + (after - before))

    def node_losses(self, tree: Tree, root: Tree, held: HeldOutRows) -> np.ndarray:
        sums = super().node_losses(tree, root, held)
        sums[(tree.nodes["value"] == 0) & (sums[:, 0] > 0)] = np.inf  # an event held impossible
        return sums


class RateAccuracy(Accuracy):
    _events = _exposure = _unit_deviance = 0.0

    def _add(self, predicted: np.ndarray, y: np.ndarray, w: np.ndarray, exposure: Any) -> None:
        self._loss += (w * _deviance(y, predicted * exposure)).sum()
        self._unit_deviance += (w * _deviance(y, exposure)).sum()
        self._events += (w * y).sum()
        self._exposure += (w * exposure).sum()

    def figures(self) -> dict[str, float]:
        # The deviance about the best constant rate follows from that about a rate of 1.
        gain = _deviance(np.array([self._events]), np.array([self._exposure]))[0]
        return {
            "Mean deviance": self._loss / self._weight,
            "Deviance explained": explained(self._loss, self._unit_deviance - gain),
        }


def _deviance(events: np.ndarray, expected: np.ndarray) -> np.ndarray:
    impossible = (expected == 0) & (events > 0)
    return np.where(impossible, np.inf, loss(POISSON, events, 1.0, expected))
