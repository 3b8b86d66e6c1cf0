"""A node's best cuts and subsets by absolute deviation."""

from dataclasses import dataclass

import numpy as np

from gpucart.engine.absolute.deviations import Targets, deviation, scan_columns
from gpucart.engine.reference.problem import Problem, all_subsets, fixed_point
from gpucart.engine.threads import Threads

ALL_SUBSETS_UP_TO = 12  # levels in a node; past that they are ordered by their medians
_CELLS_PER_THREAD = 5000


@dataclass(frozen=True)
class MedianProblem(Problem):
    ranks: np.ndarray  # these two as in `Targets`
    slopes: np.ndarray
    threads: Threads

    def noise(self) -> float:
        weights, order = self.statistics[1], np.argsort(self.ranks)
        median = self.ranks[order[np.searchsorted(2 * weights[order].cumsum(), weights.sum())]]
        distances = np.abs(self.slopes[self.ranks] - self.slopes[median])
        terms, scale = fixed_point(weights.astype(float) ** 2 * distances)
        return np.pi / 4 * (terms.sum() / scale) / weights.sum()

    def best_cuts(self, values: np.ndarray, *_: object) -> tuple[np.ndarray, ...]:
        """Medians take no directions."""
        values, found = np.ascontiguousarray(values, np.float64), np.empty((3, len(values)))
        weights, amounts, is_whole = *self.statistics[1:], self.slopes.dtype.kind == "i"
        targets = Targets(self.ranks, weights, amounts, self.slopes, is_whole)
        columns, limits = (values, values.argsort(axis=1)), (self.min_leaf, self.min_weight)
        n_tasks = values.size // _CELLS_PER_THREAD
        self.threads.run(n_tasks, scan_columns, *columns, targets, *limits, found)
        return *found, np.zeros(len(values), bool)

    def best_subset(
        self, rows: np.ndarray, level_of: np.ndarray, table: np.ndarray
    ) -> tuple[float, np.ndarray]:
        if table.shape[1] <= ALL_SUBSETS_UP_TO:
            return self._best_of_all_subsets(rows, level_of, table)
        by_level = rows[np.lexsort((self.ranks[rows], level_of))]
        halfway = np.cumsum(table[1]) - table[1] // 2
        medians = self.ranks[
            by_level[np.searchsorted(self.statistics[1, by_level].cumsum(), halfway)]
        ]
        place = np.argsort(np.argsort(medians, kind="stable"))
        values = np.full((1, len(self.ranks)), np.nan)
        values[0, rows] = place[level_of]
        gain, lower, _, _ = self.best_cuts(values)
        return gain[0], place > lower[0]

    def _best_of_all_subsets(
        self, rows: np.ndarray, level_of: np.ndarray, table: np.ndarray
    ) -> tuple[float, np.ndarray]:
        n_levels = table.shape[1]
        before = np.zeros((2, len(self.slopes) + 1, n_levels), np.int64)  # weight and amount
        for sums, terms in zip(before, self.statistics[1:, rows], strict=True):
            np.add.at(sums, (self.ranks[rows] + 1, level_of), terms)
        before = before.cumsum(axis=1)

        on_left = all_subsets(n_levels)
        subsets = np.vstack([on_left, 1 - on_left, np.ones(n_levels, np.int64)])
        weight, amount = table[1:] @ subsets.T
        median = np.zeros(len(subsets), np.int64)
        for bit in reversed(range(len(self.slopes).bit_length())):  # a binary search for each
            further = np.minimum(median + (1 << bit), len(self.slopes))
            median = np.where(2 * (before[0, further] * subsets).sum(1) < weight, further, median)
        below = (before[:, median] * subsets).sum(axis=2)
        cost = deviation(weight, amount, below[0], below[1], self.slopes[median])
        gains = np.maximum(cost[-1] - (cost[: len(on_left)] + cost[len(on_left) : -1]), 0)
        gains[~self.allows(table @ on_left.T, table.sum(axis=1, keepdims=True))] = -1
        return float(gains.max()), on_left[gains.argmax()] == 0
