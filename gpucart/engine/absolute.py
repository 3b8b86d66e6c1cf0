"""Least absolute deviation, for every device.

Medians do not add, so histograms cannot filter its cuts. It uses the NumPy engine's growth with
a compiled scan, which keeps the running median in a Fenwick tree: O(n log n) a column and node.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpucart.compiling import helper, kernel
from gpucart.engine.arithmetic import fixed_amount, fixed_scale
from gpucart.engine.base import Grower, Job
from gpucart.engine.cpu.engine import CpuEngine
from gpucart.engine.cpu.threads import claim
from gpucart.engine.reference.growth import Measured, NumpyGrower, fixed_point
from gpucart.engine.reference.problem import Problem, all_subsets
from gpucart.engine.threads import Threads
from gpucart.table.sample import Sample

ALL_SUBSETS_UP_TO = 12  # levels in a node; past that they are ordered by their medians
_CELLS_PER_THREAD = 20_000
_SMALL_WEIGHT = 256  # each of its bits is one fewer for the targets


class AbsoluteErrorEngine(CpuEngine):
    def grower(self, sample: Sample) -> Grower:
        return _MedianGrower(sample, self.threads)


@dataclass(frozen=True)
class _MedianGrower(NumpyGrower):
    threads: Threads

    def measure(self, job: Job, y: np.ndarray, w: np.ndarray) -> Measured:
        measured = super().measure(job, y, w)
        counts, weights, _ = measured.problem.statistics
        bits = int(np.bitwise_or.reduce(weights))
        unit = bits & -bits  # a power of two, so no digit changes
        weights, weight_scale = weights // unit, float(measured.weight_scale) / unit

        values, ranks = np.unique(y, return_inverse=True)
        through = np.zeros(len(values), np.int64)
        np.add.at(through, ranks, weights)
        through = through.cumsum()
        low, high = (np.searchsorted(2 * through, through[-1], side) for side in ("left", "right"))
        median = values[low] / 2 + values[high] / 2 if low < high else values[low]
        deviations, risk_scale = fixed_point(w * np.abs(y - median))

        slopes, amounts, scale = _scaled(values - values[low], ranks, weights)
        rescaled: dict[str, Any] = {
            "statistics": np.vstack([counts, weights, amounts]),
            "min_weight": measured.problem.min_weight / unit,
        }
        problem = _MedianProblem(
            **vars(measured.problem) | rescaled, ranks=ranks, slopes=slopes, threads=self.threads
        )
        return measured._replace(
            problem=problem,
            weight_scale=weight_scale,
            amount_scale=scale * weight_scale,
            value=median,
            risk=deviations.sum() / risk_scale,
        )


def _scaled(
    values: np.ndarray, ranks: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """The distinct targets and each row's amount, on one scale.

    Amounts come from the rounded weights, since a deviation subtracts one from the other. Equal
    gains are common here, and with small whole weights they stay equal, being all in integers.
    """
    if weights.max() <= _SMALL_WEIGHT:
        scale = fixed_scale(np.abs(values).max(), weights.sum())
        slopes = fixed_amount(values, scale)
        return slopes, weights * slopes[ranks], float(scale)
    amounts, scale = fixed_point(weights * values[ranks])
    return values * scale, amounts, float(scale)


@dataclass(frozen=True)
class _MedianProblem(Problem):
    ranks: np.ndarray  # of each row's target among the distinct ones
    slopes: np.ndarray  # the distinct targets, in fixed-point amount per weight
    threads: Threads

    def cut_gains(self, order: np.ndarray, present: np.ndarray, sums: np.ndarray) -> np.ndarray:
        gains = np.zeros((len(order), order.shape[1] - 1))
        columns = np.ascontiguousarray(order), present.sum(axis=1)
        rows = self.ranks, self.statistics[1], self.statistics[2], self.slopes
        self.threads.run(order.size // _CELLS_PER_THREAD, _scan_columns, *columns, *rows, gains)
        return np.where(self.allows(sums[:, :, :-1], sums[:, :, -1:]), gains, -1.0)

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
        order = rows[np.argsort(place[level_of])][None]
        present = np.ones(order.shape, bool)
        gains = self.cut_gains(order, present, self.prefix_sums(order, present))[0]
        gains = gains[np.cumsum(table[0, np.argsort(place)])[:-1] - 1]
        return gains.max(), place > gains.argmax()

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
        cost = _deviation(weight, amount, below[0], below[1], self.slopes[median])
        gains = np.maximum(cost[-1] - (cost[: len(on_left)] + cost[len(on_left) : -1]), 0)
        gains[~self.allows(table @ on_left.T, table.sum(axis=1, keepdims=True))] = -1
        return float(gains.max()), on_left[gains.argmax()] == 0


def _deviation(
    weight: np.ndarray,
    amount: np.ndarray,
    weight_below: np.ndarray,
    amount_below: np.ndarray,
    median: np.ndarray,
) -> np.ndarray:
    return ((amount - amount_below) - amount_below) - median * (weight - 2 * weight_below)


_compiled_deviation = helper(_deviation)


@kernel
def _scan_columns(
    queue: np.ndarray,
    order: np.ndarray,
    n_present: np.ndarray,
    ranks: np.ndarray,
    weights: np.ndarray,
    amounts: np.ndarray,
    slopes: np.ndarray,
    gains: np.ndarray,
) -> None:
    fenwick = np.empty((len(slopes) + 1, 2), np.int64)
    forward, backward = np.empty((2, order.shape[1]), slopes.dtype)
    for column in claim(queue, len(order)):
        n = n_present[column]
        rows = order[column, :n]
        _running_deviations(rows, ranks, weights, amounts, slopes, fenwick, forward)
        _running_deviations(rows[::-1], ranks, weights, amounts, slopes, fenwick, backward)
        for i in range(n - 1):
            gains[column, i] = max(forward[n - 1] - (forward[i] + backward[n - 2 - i]), 0)


@helper
def _running_deviations(
    rows: np.ndarray,
    ranks: np.ndarray,
    weights: np.ndarray,
    amounts: np.ndarray,
    slopes: np.ndarray,
    fenwick: np.ndarray,
    out: np.ndarray,
) -> None:
    """The absolute deviation about its median of each prefix of `rows`."""
    size, top = len(slopes), 1
    for place in range(size + 1):
        fenwick[place, 0] = fenwick[place, 1] = 0
    while 2 * top <= size:
        top *= 2
    weight = amount = 0
    for i in range(len(rows)):
        row = rows[i]
        weight, amount = weight + weights[row], amount + amounts[row]
        place = ranks[row] + 1
        while place <= size:
            fenwick[place, 0] += weights[row]
            fenwick[place, 1] += amounts[row]
            place += place & -place
        median = weight_below = amount_below = 0
        step = top
        while step:
            if median + step <= size and 2 * (weight_below + fenwick[median + step, 0]) < weight:
                median += step
                weight_below += fenwick[median, 0]
                amount_below += fenwick[median, 1]
            step >>= 1
        out[i] = _compiled_deviation(weight, amount, weight_below, amount_below, slopes[median])
