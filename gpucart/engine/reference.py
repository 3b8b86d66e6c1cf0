"""The NumPy engine, which is the definition: sort each node, and try every cut.

It shares only the formulas with the other engines, so that it can judge them.
"""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

import numpy as np

from gpucart.engine import arithmetic
from gpucart.engine.arithmetic import fixed_amount, fixed_scale, fixed_weight
from gpucart.engine.base import NODE, Grown, Limits, Report
from gpucart.table.arrays import Array, to_host
from gpucart.table.sample import Sample

_CELLS_AT_ONCE = 1 << 20  # bounds the temporary arrays of a search


class NumpyEngine:
    name = "numpy"

    def running(self) -> AbstractContextManager[object]:
        return nullcontext()

    def has_room_for(self, X: Array) -> bool:
        return True

    def place(self, array: Array) -> np.ndarray:
        return to_host(array)

    def grower(self, sample: Sample) -> "NumpyGrower":
        return NumpyGrower(sample)

    def route(self, routes: np.ndarray, X: np.ndarray) -> np.ndarray:
        at = np.zeros(len(X), np.int32)
        walking = np.arange(len(X))
        while len(walking := walking[routes["feature"][at[walking]] >= 0]):
            at[walking] = _step(routes, at[walking], X, walking)
        return at

    def held_out_sums(
        self, routes: np.ndarray, values: np.ndarray, sample: Sample, rows: np.ndarray, root: float
    ) -> np.ndarray:
        largest = np.zeros((len(routes), 3))
        sums = np.zeros((len(routes), 3), np.int64)
        n_rows, classify = len(rows), sample.n_classes > 0
        at = np.zeros(n_rows, np.int32)
        while len(rows):  # one depth at a time, so a node sees all its rows at once
            y = sample.y[rows]
            error = arithmetic.loss(y, values[at], classify)
            cost = error if sample.w is None else sample.w[rows] * error
            terms = np.column_stack([cost, cost * error, cost * arithmetic.loss(y, root, classify)])
            np.maximum.at(largest, at, terms)
            np.add.at(sums, at, fixed_amount(terms, fixed_scale(largest[at], n_rows)))
            inner = routes["feature"][at] >= 0
            rows = rows[inner]
            at = _step(routes, at[inner], sample.X, rows)
        return sums / fixed_scale(largest, n_rows)


def _step(routes: np.ndarray, at: np.ndarray, X: np.ndarray, rows: np.ndarray) -> np.ndarray:
    here = routes[at]
    return np.where(X[rows, here["feature"]] <= here["threshold"], at + 1, here["right"])


@dataclass(frozen=True)
class _Split:
    gain: float
    feature: int
    lower: float  # the values on either side of the cut
    upper: float


@dataclass(frozen=True)
class NumpyGrower:
    sample: Sample

    def grow(self, rows: np.ndarray | None, limits: Limits, report: Report) -> Grown:
        X, n_classes = self.sample.X, self.sample.n_classes
        all_rows = np.arange(len(X)) if rows is None else rows
        records, class_weights = [], []
        pending = [(all_rows, 0)]
        rows_done = 0
        while pending:
            rows, depth = pending.pop()
            y, n = self.sample.y[rows], len(rows)
            w = np.ones(n) if self.sample.w is None else self.sample.w[rows]
            weight_scale = fixed_scale(w.max(), n)
            weights = fixed_weight(w, weight_scale)
            class_weight = np.zeros(n_classes)
            if n_classes:
                present = np.unique(y)  # an absent class would add exactly 0 to every gain
                statistics = weights * (y == present[:, None])
                class_weight[present.astype(int)] = statistics.sum(axis=1) / weight_scale
                amount_scale, value, risk = weight_scale, 0.0, 0.0
            else:
                centre = y[w == w.max()].min()
                statistics, amount_scale = _fixed_point(w * (y - centre))
                value = arithmetic.node_mean(
                    centre, statistics.sum(), weights.sum(), weight_scale, amount_scale
                )
                squares, square_scale = _fixed_point(w * ((y - value) * (y - value)))
                risk = squares.sum() / square_scale

            split = None
            if n >= limits.min_split and depth < limits.max_depth and y.min() < y.max():
                split = _best_split(X, rows, weights, statistics.reshape(-1, n), limits.min_leaf)
            if split is None:
                feature, threshold, gain = -1, 0.0, 0.0
                rows_done += n
                report(rows_done / len(all_rows))
            else:
                feature = split.feature
                threshold = arithmetic.threshold_between(split.lower, split.upper)
                gain = arithmetic.unscaled_gain(split.gain, weight_scale, amount_scale)
                left = X[rows, feature] <= np.float64(threshold)
                pending += [(rows[~left], depth + 1), (rows[left], depth + 1)]
            weight = weights.sum() / weight_scale
            records.append((feature, 1, n, depth, threshold, gain, weight, value, risk))
            class_weights.append(class_weight)

        nodes = np.array(records, NODE)
        size = nodes["size"]
        for node in np.flatnonzero(nodes["feature"] >= 0)[::-1]:
            size[node] += size[node + 1] + size[node + 1 + size[node + 1]]
        return Grown(nodes, np.array(class_weights))


def _fixed_point(terms: np.ndarray) -> tuple[np.ndarray, float]:
    scale = fixed_scale(np.abs(terms).max(), len(terms))
    return fixed_amount(terms, scale), scale


def _best_split(
    X: np.ndarray, rows: np.ndarray, weights: np.ndarray, statistics: np.ndarray, min_leaf: int
) -> _Split | None:
    """The cut of highest gain; among equals the earliest column, then the lowest cut."""
    n, total_weight = len(rows), weights.sum()
    best = None
    columns_at_once = max(1, _CELLS_AT_ONCE // n)
    for first in range(0, X.shape[1], columns_at_once):
        values = X[rows, first : first + columns_at_once].T
        order = values.argsort(axis=1)
        values = np.take_along_axis(values, order, axis=1)
        left_weight = weights[order[:, :-1]].cumsum(axis=1)
        numerator = 0.0
        for amounts in statistics:
            left_sum = amounts[order[:, :-1]].cumsum(axis=1)
            numerator += arithmetic.imbalance(left_sum, left_weight, amounts.sum(), total_weight)
        gain = arithmetic.split_gain(numerator, left_weight, total_weight)

        n_left = np.arange(1, n)
        allowed = (values[:, :-1] < values[:, 1:]) & (n_left >= min_leaf) & (n - n_left >= min_leaf)
        column, cut = divmod(int(np.where(allowed, gain, -1.0).argmax()), n - 1)
        if allowed[column, cut] and (best is None or gain[column, cut] > best.gain):
            lower, upper = values[column, cut : cut + 2].tolist()
            best = _Split(gain[column, cut], first + column, lower, upper)
    return best
