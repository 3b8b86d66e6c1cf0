"""Weighted means and sums of squares by group, of rows that come in batches."""

import numpy as np


class RunningMoments:
    """Batches are merged as in Chan, Golub and LeVeque (1979), so large means cost no digits."""

    def __init__(self, n_groups: int) -> None:
        self.n = np.zeros(n_groups, np.int64)
        self.weight, self.squares, self._mean = np.zeros((3, n_groups))
        self._centre = np.zeros(n_groups)  # a target of the group; `_mean` is relative to it

    @property
    def mean(self) -> np.ndarray:
        return self._centre + self._mean

    def add(self, group: np.ndarray, y: np.ndarray, w: np.ndarray) -> None:
        """The weights must be positive."""
        k = len(self.n)
        if (new := np.flatnonzero((self.n == 0)[group])).size:
            self._centre[group[new]] = y[new]
        z = y - self._centre[group]
        weight = np.bincount(group, w, k)
        mean = np.bincount(group, w * z, k) / np.where(weight > 0, weight, 1)
        z -= mean[group]
        share = weight / np.where(weight > 0, self.weight + weight, 1)
        shift = mean - self._mean
        self.squares += np.bincount(group, w * z * z, k) + shift * shift * self.weight * share
        self._mean += shift * share
        self.weight += weight
        self.n += np.bincount(group, minlength=k)

    def pooled(self) -> tuple[float, float]:
        """The mean of all rows, and their sum of squares about it."""
        origin = self._centre[self.weight.argmax()]
        means = (self._centre - origin) + self._mean
        mean = (self.weight * means).sum() / self.weight.sum()
        between = (self.weight * (means - mean) ** 2).sum()
        return float(origin + mean), float(self.squares.sum() + between)
