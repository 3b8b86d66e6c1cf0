"""Errors on held-out rows: squared errors in regression, and mistakes among classes."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from gpucart.ensemble.model import Root, Test
from gpucart.table.arrays import to_host
from gpucart.table.sample import Sample


class Truth(NamedTuple):
    """Held-out rows' targets and weights, on the host. A row may come several times."""

    y: np.ndarray
    w: np.ndarray
    is_class: bool

    @classmethod
    def of(cls, sample: Sample, rows: np.ndarray) -> "Truth":
        w = np.ones(len(rows)) if sample.w is None else to_host(sample.w)[rows]
        return cls(to_host(sample.y)[rows], w, sample.n_classes > 0)

    def predictions(self, estimates: np.ndarray) -> np.ndarray:
        return estimates.argmax(axis=0) if self.is_class else estimates[0]

    def losses(self, predictions: np.ndarray) -> np.ndarray:
        return 1.0 * (predictions != self.y) if self.is_class else (predictions - self.y) ** 2

    def mean(self, losses: np.ndarray) -> float:
        return float(np.average(losses, weights=self.w))

    def standard_error(self, losses: np.ndarray) -> float:
        return float(np.sqrt(((self.w * (losses - self.mean(losses))) ** 2).sum()) / self.w.sum())

    def test(self, method: str, estimates: Iterable[np.ndarray], root: Root) -> Test:
        """`estimates` may come in runs of rows."""
        found = np.concatenate(list(map(self.predictions, estimates)))
        at_root = self.predictions(root.estimate[:, None])
        return Test(method, self.mean(self.losses(found)), self.mean(self.losses(at_root)))
