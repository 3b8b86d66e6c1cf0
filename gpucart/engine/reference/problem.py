"""One node's rows in fixed point, and the gain of any way to divide them."""

from dataclasses import dataclass, field

import numpy as np

from gpucart.engine import arithmetic
from gpucart.engine.arithmetic import (
    AGREEMENT,
    ALL_SUBSETS_UP_TO,
    ORDERING_CLASSES,
    fixed_amount,
    fixed_scale,
)


@dataclass(frozen=True)
class Problem:
    """Gains are taken over the rows that have the column, and are -1 where a cut is barred."""

    criterion: int
    statistics: np.ndarray  # int64 (2 + sums, rows): each row's count, weight and amounts
    min_leaf: int
    min_weight: float  # in fixed point
    class_unit: np.ndarray  # as in Job, for the classes in `statistics`
    n_classes: int
    # For rows that are not in the scales of their own node.
    scatter_scale: float | None = field(default=None, kw_only=True)

    def noise(self) -> float:
        """The gain that one degree of freedom earns by chance."""
        weights, totals = self.statistics[1], self.statistics[2:].sum(axis=1)
        weight, leading = weights.sum(), totals.argmax()
        mean_slope = totals[leading] / weight
        own_scale = arithmetic.scatter_scale(mean_slope, len(weights), True, self.n_classes > 0)
        scale = self.scatter_scale or own_scale
        terms = arithmetic.scatter_term(self.statistics[2 + leading], weights, mean_slope, scale)
        return arithmetic.noise_per_degree(
            self.criterion, terms.sum() / scale, totals[leading], weight, len(totals)
        )

    def allows(self, left: np.ndarray, totals: np.ndarray) -> np.ndarray:
        allowed = (left[0] >= self.min_leaf) & (totals[0] - left[0] >= self.min_leaf)
        for side in (left, totals - left) if self.min_weight else ():
            weight = side[1].astype(float)
            if len(self.class_unit):
                weight = sum(
                    sums * unit for sums, unit in zip(side[2:], self.class_unit, strict=True)
                )
            allowed &= weight >= self.min_weight
        return allowed

    def gains(self, left: np.ndarray, totals: np.ndarray) -> np.ndarray:
        """From sums of `statistics`, whose first axis they keep."""
        if self.criterion == AGREEMENT:
            gain = np.maximum(*arithmetic.agreements(left[2], left[1], totals[2], totals[1]))
        else:
            on_left, on_right = left[1:].astype(float), (totals[1:] - left[1:]).astype(float)
            weights = np.maximum(on_left[0], 1), np.maximum(on_right[0], 1)  # 0 is barred anyway
            terms = sum(
                arithmetic.gain_term(self.criterion, *sums, *weights)
                for sums in zip(on_left[1:], on_right[1:], strict=True)
            )
            gain = arithmetic.split_gain(self.criterion, terms, *weights)
        return np.where(self.allows(left, totals), gain, -1.0)

    def best_cuts(
        self, values: np.ndarray, directions: np.ndarray, n_present: int = 0
    ) -> tuple[np.ndarray, ...]:
        """Per column of `values` (columns, rows): the gain of its lowest best cut, the values
        around it, and whether it agrees better when turned round.

        If the first column's missing were placed last, `n_present` rows come before them. Parting
        those from these puts no two values in order, so no direction bars it.
        """
        columns, order = np.arange(len(values)), values.argsort(axis=1)
        values = values[columns[:, None], order]
        sums = (self.statistics.take(order, axis=1) * ~np.isnan(values)).cumsum(axis=2)
        gains = self.gains(sums[:, :, :-1], sums[:, :, -1:])
        gains = np.where(values[:, :-1] < values[:, 1:], gains, -1.0)
        if directions.any():
            left, right = sums[:, :, :-1], sums[:, :, -1:] - sums[:, :, :-1]
            sides = (side[field].astype(float) for field in (-1, 1) for side in (left, right))
            barred = arithmetic.goes_against(directions[:, None], *sides)
            barred[0] &= left[0, 0] != n_present
            gains[barred] = -1.0
        cut = gains.argmax(axis=1)
        turned = np.zeros(len(values), bool)
        if self.criterion == AGREEMENT:
            left, totals = sums[:, columns, cut], sums[:, :, -1]
            turned = np.less(*arithmetic.agreements(left[2], left[1], totals[2], totals[1]))
        return gains[columns, cut], values[columns, cut], values[columns, cut + 1], turned

    def best_subset(
        self, rows: np.ndarray, level_of: np.ndarray, table: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """The best gain, and whether each level goes right. `table` has the sums by level."""
        totals, n_levels = table.sum(axis=1, keepdims=True), table.shape[1]
        if self.criterion == AGREEMENT:  # a level follows its weight; on a tie, the whole node's
            right = np.where(table[2] == table[3], totals[2] <= totals[3], table[2] < table[3])
            return float(np.maximum(table[2], table[3]).sum()), right
        if self.n_classes > 2 and n_levels <= ALL_SUBSETS_UP_TO:
            on_left = all_subsets(n_levels)
            gains = self.gains(table @ on_left.T, totals)
            return gains.max(), on_left[gains.argmax()] == 0

        # Ordering by the mean, or by one of two classes, is exact. For more it is a heuristic.
        leading = np.array([len(table) - 3])
        if self.n_classes > 2:
            heaviest = np.argsort(-totals[2:, 0], kind="stable")[:ORDERING_CLASSES]
            leading = np.sort(heaviest[totals[2 + heaviest, 0] > 0])
        best, right = -1.0, np.ones(n_levels, bool)
        for k in leading:
            order = np.argsort(table[2 + k].astype(float) / table[1].astype(float), kind="stable")
            gains = self.gains(table[:, order[:-1]].cumsum(axis=1), totals)
            if gains.max() > best:
                best, right = gains.max(), np.argsort(order) > gains.argmax()
        return best, right


def all_subsets(n_levels: int) -> np.ndarray:
    """Rows of 0 and 1 that count upwards in binary. The last level is never taken."""
    return np.arange(1, 1 << (n_levels - 1))[:, None] >> np.arange(n_levels) & 1


def fixed_point(terms: np.ndarray) -> tuple[np.ndarray, float]:
    scale = fixed_scale(np.abs(terms).max(), len(terms))
    return fixed_amount(terms, scale), scale
