"""Errors on held-out rows: squared errors in regression, and mistakes among classes."""

from typing import NamedTuple

import numpy as np

from gpucart.ensemble.model import Root, Test
from gpucart.table.arrays import to_host
from gpucart.table.sample import Sample


class HeldOutTargets(NamedTuple):
    """Held-out rows' targets and weights, on the host. A row may come several times."""

    y: np.ndarray
    w: np.ndarray
    is_class: bool

    @classmethod
    def of(cls, sample: Sample, rows: np.ndarray) -> "HeldOutTargets":
        w = np.ones(len(rows)) if sample.w is None else to_host(sample.w)[rows]
        return cls(to_host(sample.y)[rows], w, sample.n_classes > 0)

    def losses(self, estimates: np.ndarray) -> np.ndarray:
        """Estimates are (outputs, rows), or (outputs, 1) if all rows get the same."""
        if self.is_class:
            return 1.0 * (estimates.argmax(axis=0) != self.y)
        return (estimates[0] - self.y) ** 2

    def squares(self, estimates: np.ndarray) -> np.ndarray:
        """For classes the Brier score, which tells models apart even where a class is rare."""
        if not self.is_class:
            return self.losses(estimates)
        total = 1.0 * (self.y == len(estimates))  # a class that training lacked
        for label, shares in enumerate(estimates):
            total += (shares - (self.y == label)) ** 2
        return total

    def mean(self, losses: np.ndarray) -> float:
        return float(np.average(losses, weights=self.w))

    def standard_error(self, losses: np.ndarray, groups: np.ndarray | None) -> float:
        """Rows of one group are not independent, so their deviations are added up first."""
        deviations = self.w * (losses - self.mean(losses))
        if groups is not None:
            deviations = np.bincount(groups, deviations)
        return float(np.sqrt((deviations**2).sum()) / self.w.sum())

    def test(self, method: str, estimates: np.ndarray, root: Root) -> Test:
        both = estimates, root.estimate[:, None]
        return Test(method, *map(self.mean, (*map(self.losses, both), *map(self.squares, both))))
