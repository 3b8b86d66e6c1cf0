"""Measure a node about its median, and pose its search."""

from dataclasses import dataclass

import numpy as np

from gpucart.compiling import kernel
from gpucart.engine.absolute.problem import MedianProblem
from gpucart.engine.arithmetic import fixed_amount, fixed_scale, fixed_weight
from gpucart.engine.base import Grower, Job
from gpucart.engine.cpu.engine import CpuEngine
from gpucart.engine.reference.growth import Measured, NumpyGrower
from gpucart.engine.threads import Threads
from gpucart.table.sample import Sample

_SMALL_WEIGHT = 256  # each of its bits is one fewer for the targets
_NONE = np.empty(0)


class AbsoluteErrorEngine(CpuEngine):
    def grower(self, sample: Sample) -> Grower:
        return _MedianGrower(sample, self.threads)


@dataclass(frozen=True)
class _MedianGrower(NumpyGrower):
    threads: Threads

    def measure(self, job: Job, y: np.ndarray, w: np.ndarray) -> Measured:
        statistics, ranks = np.ones((3, len(y)), np.int64), np.empty(len(y), np.int64)
        slopes, whole_slopes = np.empty(len(y)), np.empty(len(y), np.int64)
        n_values, is_whole, weight_scale, scale, median, risk = _measure(
            y, w, y.argsort(), statistics, ranks, slopes, whole_slopes
        )
        recipe, distinct = job.recipe, (whole_slopes if is_whole else slopes)[:n_values]
        limits = recipe.min_leaf, recipe.min_weight * weight_scale, _NONE
        problem = MedianProblem(
            recipe.criterion, statistics, *limits, 0, ranks, distinct, self.threads
        )
        return Measured(problem, weight_scale, scale * weight_scale, median, risk, _NONE)


@kernel
def _measure(
    y: np.ndarray,
    w: np.ndarray,
    order: np.ndarray,
    statistics: np.ndarray,
    ranks: np.ndarray,
    slopes: np.ndarray,
    whole_slopes: np.ndarray,
) -> tuple[int, bool, float, float, float, float]:
    """Fill in the weights, amounts, ranks and slopes of a `MedianProblem`.

    Amounts come from the rounded weights, since a deviation subtracts one from the other. Equal
    gains are common here, and with small whole weights they stay equal, being all in integers.
    """
    n, weights, amounts, heaviest = len(y), statistics[1], statistics[2], 0.0
    for i in range(n):
        heaviest = max(heaviest, w[i])
    weight_scale, bits, weight = fixed_scale(heaviest, n), 0, 0
    for i in range(n):
        bits |= fixed_weight(w[i], weight_scale)
    unit = bits & -bits  # a power of two, so no digit changes
    for i in range(n):
        weights[i] = fixed_weight(w[i], weight_scale) // unit
        weight += weights[i]

    n_values, through, low, high = 0, 0, np.nan, np.nan
    for i in order:
        if n_values == 0 or y[i] != slopes[n_values - 1]:
            slopes[n_values] = y[i]
            n_values += 1
        ranks[i], through = n_values - 1, through + weights[i]
        low = y[i] if np.isnan(low) and 2 * through >= weight else low
        high = y[i] if np.isnan(high) and 2 * through > weight else high
    median = (low / 2 + high / 2 if low < high else low) + 0.0

    farthest = largest = 0.0
    for i in range(n):
        farthest = max(farthest, w[i] * abs(y[i] - median))
        largest = max(largest, abs(weights[i] * (y[i] - low)))
    is_whole = fixed_weight(heaviest, weight_scale) // unit <= _SMALL_WEIGHT
    reach = max(slopes[n_values - 1] - low, low - slopes[0])
    scale = fixed_scale(reach, weight) if is_whole else fixed_scale(largest, n)
    for rank in range(n_values):
        whole_slopes[rank] = fixed_amount(slopes[rank] - low, scale) if is_whole else 0
        slopes[rank] = (slopes[rank] - low) * scale
    risk, risk_scale = 0, fixed_scale(farthest, n)
    for i in range(n):
        risk += fixed_amount(w[i] * abs(y[i] - median), risk_scale)
        if is_whole:
            amounts[i] = weights[i] * whole_slopes[ranks[i]]
        else:
            amounts[i] = fixed_amount(weights[i] * (y[i] - low), scale)
    return n_values, is_whole, weight_scale / unit, scale, median, risk / risk_scale
