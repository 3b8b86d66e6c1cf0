"""Times to an event, predicted by a hazard ratio (LeBlanc and Crowley, 1992).

A row's exposure is the pooled cumulative hazard at its time, which is the number of events expected
of it. A Poisson rate over that exposure is then a multiple of the pooled hazard.
"""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from gpucart.engine.arithmetic import POISSON
from gpucart.errors import InputError, RowError
from gpucart.table.arrays import first_true, to_host
from gpucart.table.sample import Sample, Units, keeping_positive
from gpucart.table.vectors import read_numbers
from gpucart.targets.accuracy import Accuracy, Outcomes
from gpucart.targets.base import Labelled, ReadTarget
from gpucart.targets.classification import weigh_cells
from gpucart.targets.concordance import Pairs
from gpucart.targets.rates import MOST_EVENTS, RateAccuracy, Rates
from gpucart.targets.wording import Wording

_MOST_INTERVALS = 1000


class Baseline(NamedTuple):
    """The pooled hazard, which is constant from one time of an event to the next."""

    starts: np.ndarray  # of the intervals, from 0. The last goes on for ever.
    rates: np.ndarray  # events over time at risk
    zero: float  # what a time of 0 counts as

    @classmethod
    def of(cls, time: np.ndarray, event: np.ndarray, w: np.ndarray) -> "Baseline":
        if not event.any():
            raise InputError("no training row has an event, so there is no hazard to fit")
        if not time.any():
            raise InputError("every time is 0, so there is no hazard to fit")
        zero = float(time[time > 0].min() / 2)
        time = np.maximum(time, zero)
        ends = np.unique(time[event > 0])
        if len(ends) > _MOST_INTERVALS:
            ends = np.quantile(ends, np.arange(_MOST_INTERVALS + 1) / _MOST_INTERVALS)
        starts = np.unique(np.append(0, ends[:-1]))
        interval, had_event = np.searchsorted(starts, time) - 1, event > 0
        leaving = weigh_cells(interval, w, len(starts))
        spent = keeping_positive(w * (time - starts[interval]), w)
        at_risk = weigh_cells(interval, spent, len(starts))
        at_risk[:-1] += np.diff(starts) * leaving[:0:-1].cumsum()[::-1]
        return cls(
            starts, weigh_cells(interval[had_event], w[had_event], len(starts)) / at_risk, zero
        )

    def cumulative(self, time: np.ndarray) -> np.ndarray:
        time = np.where(time > 0, time, self.zero)
        before = np.append(0, np.cumsum(self.rates[:-1] * np.diff(self.starts)))
        interval = np.searchsorted(self.starts, time) - 1
        hazard = before[interval] + self.rates[interval] * (time - self.starts[interval])
        return np.clip(hazard, 1 / MOST_EVENTS, MOST_EVENTS)


@dataclass(frozen=True, eq=False)
class Survival(Rates):
    """Users give the time as the target and the event beside it. Rows hold them the other way."""

    name, task, companion = "survival", "survival", "event"
    words = Wording(
        title="Survival",
        value="Hazard ratio",
        loss="mean deviance",
        root_loss="mean deviance",
        fit="deviance explained",
        meaning="the hazard ratio",
        observed="hazard ratio",
        measure="hazard ratio",
        varying="hazard",
        states_root_value=False,  # a hazard ratio starts at 1
    )
    criteria: ClassVar = {"deviance": POISSON}
    boosting_losses = ()
    grows_forests = False
    refused_by_clusters_as = "a survival tree, whose pooled hazard needs every time in one place,"

    baseline: Baseline | None = None  # once a fit has read it

    def read(self, y: Any, exposure: Any, n_rows: int) -> ReadTarget:
        if exposure is None:
            y, exposure = _from_records(y)
        time = to_host(read_numbers(y, n_rows, "the time")) + 0.0
        event = to_host(read_numbers(exposure, n_rows, "the event"))
        if (outside := (time < 0) | (time > MOST_EVENTS)).any():
            row = first_true(outside)
            fault = "is negative" if time[row] < 0 else f"is over {MOST_EVENTS:g}"
            raise RowError(f"the time {fault} ({time[row]:g})", row)
        if (other := (event != 0) & (event != 1)).any():
            row = first_true(other)
            choices = "1 or true where it happened, and otherwise 0 or false"
            raise RowError(f"the event must be {choices}, but is {event[row]:g}", row)
        return ReadTarget(event, time, self)

    def fitted_to(self, sample: Sample, rows: np.ndarray | None) -> "Survival":
        assert sample.exposure is not None
        rows = to_host(sample.all_if_none(rows))
        w = np.ones(len(rows)) if sample.w is None else to_host(sample.w)[rows]
        return Survival(baseline=Baseline.of(sample.exposure[rows], sample.y[rows], w))

    def prepared(self, rows: Labelled) -> Labelled:
        if self.baseline is None or rows.exposure is None:
            return rows
        return replace(rows, exposure=self.baseline.cumulative(rows.exposure), time=rows.exposure)

    def accuracy(self, units: Units) -> Accuracy:
        return SurvivalAccuracy(units)


def _from_records(y: Any) -> tuple[np.ndarray, np.ndarray]:
    """scikit-learn's tools pass one `y`, so scikit-survival joins a boolean event and a time."""
    names = getattr(getattr(y, "dtype", None), "names", None) or ()
    events = [name for name in names if y.dtype[name].kind == "b"]
    if len(names) != 2 or len(events) != 1:
        raise InputError("a survival tree needs the event of each row beside its time")
    return y[next(name for name in names if name not in events)], y[events[0]]


class SurvivalAccuracy(RateAccuracy):
    def __init__(self, units: Units) -> None:
        super().__init__(units)
        self._pairs = Pairs()

    def add(self, predictions: np.ndarray, outcomes: Outcomes, probabilities: Any = ()) -> None:
        super().add(predictions, outcomes)
        assert outcomes.time is not None
        self._pairs.add(outcomes.time, outcomes.y, predictions[outcomes.rows], outcomes.w)

    def figures(self) -> dict[str, float]:
        return {"Concordance": self._pairs.concordance(), **super().figures()}
