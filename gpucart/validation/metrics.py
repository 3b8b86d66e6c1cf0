"""How well estimates fit held-out rows, whatever model made them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpucart.table.arrays import to_host
from gpucart.table.sample import Sample, Units
from gpucart.targets import Target
from gpucart.targets.accuracy import TestErrors
from gpucart.targets.class_accuracy import area_under_roc


class HeldOutTargets(NamedTuple):
    """Held-out rows' targets and weights, on the host. A row may come several times."""

    target: Target
    y: np.ndarray  # per unit of any exposure
    w: np.ndarray
    exposure: np.ndarray | float = 1.0

    @classmethod
    def of(cls, target: Target, sample: Sample, rows: np.ndarray) -> "HeldOutTargets":
        w = np.ones(len(rows)) if sample.w is None else to_host(sample.w)[rows]
        exposure = 1.0 if sample.exposure is None else to_host(sample.exposure)[rows]
        return cls(target, to_host(sample.y)[rows] / exposure, w, exposure)

    def losses(self, estimates: np.ndarray, squared: bool = False) -> np.ndarray:
        measure = self.target.squared_losses if squared else self.target.losses
        return measure(estimates, self.y) * self.exposure

    def mean(self, losses: np.ndarray) -> float:
        return float(np.average(losses, weights=self.w))

    def standard_error(self, losses: np.ndarray, groups: np.ndarray | None) -> float:
        """Rows of one group are not independent, so their deviations are added up first."""
        deviations = self.w * (losses - self.mean(losses))
        if groups is not None:
            deviations = np.bincount(np.unique(groups, return_inverse=True)[1], deviations)
        return float(np.sqrt((deviations**2).sum()) / self.w.sum())

    def errors(self, method: str, estimates: np.ndarray, root_estimate: np.ndarray) -> TestErrors:
        both = estimates, root_estimate[:, None]
        losses = (self.losses(e, squared) for squared in (False, True) for e in both)
        return TestErrors(method, *map(self.mean, losses))


def relative(loss: float, root_loss: float) -> float:
    """A model can only equal a root that is perfect or infinitely bad, or be infinitely worse."""
    if 0 < root_loss < np.inf:
        return loss / root_loss
    return np.inf if loss > root_loss else 1.0


@dataclass(frozen=True)
class ClassReport:
    classes: np.ndarray
    confusion: np.ndarray  # weight by [true, predicted]; repeats are averaged
    class_error: np.ndarray  # the share of each class that is misclassified; NaN if it is absent
    # For more than two classes, the mean of each against the rest. NaN with no pair to compare.
    roc_auc: float


def pooled_class_report(
    classes: np.ndarray, folds: Iterable[tuple[np.ndarray, ...]], units: Units, repeats: float = 1
) -> ClassReport:
    """Each fold has its leaves' or rows' predictions, probabilities and weights by class."""
    k = len(classes)
    confusion, wins, pairs = np.zeros((k, k)), np.zeros(k), np.zeros(k)
    # Rows are compared within a fold only. The more of a class a fold holds out, the less its
    # tree has seen, so pairs across folds would rank that class too low.
    for predicted, probabilities, weights in folds:
        for j, rest in enumerate(_other_classes(weights).T[:k]):
            if not (own := weights[:, j]).any():
                continue
            confusion[j] += np.bincount(predicted.astype(int), own, k)
            if (pair_weight := own.sum() * rest.sum()) > 0:
                wins[j] += pair_weight * _area_under_roc(probabilities[:, j], own, rest)
                pairs[j] += pair_weight
    confusion /= repeats

    totals = confusion.sum(axis=1)
    mistakes = np.where(np.eye(k, dtype=bool), 0, confusion).sum(axis=1)
    areas = wins[pairs > 0] / pairs[pairs > 0]
    return ClassReport(
        classes,
        units.weight(confusion),
        mistakes / np.where(totals > 0, totals, np.nan),
        float(areas.mean()) if len(areas) else np.nan,
    )


def _other_classes(weights: np.ndarray) -> np.ndarray:
    """The sum of the other columns. Subtracting from the total would lose light classes."""
    rest = np.zeros(weights.shape)
    rest[:, 1:] += weights[:, :-1].cumsum(axis=1)
    rest[:, :-1] += weights[:, :0:-1].cumsum(axis=1)[:, ::-1]
    return rest


def _area_under_roc(score: np.ndarray, positive: np.ndarray, negative: np.ndarray) -> float:
    _, tied = np.unique(score, return_inverse=True)
    return area_under_roc(np.bincount(tied, positive), np.bincount(tied, negative))
