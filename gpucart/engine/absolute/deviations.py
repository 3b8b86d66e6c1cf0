"""The absolute deviation about its median of every prefix of a node's rows, and so of every cut."""

from typing import Any, NamedTuple

import numpy as np

from gpucart.compiling import helper, inlined, kernel
from gpucart.engine.cpu.threads import claim


class Targets(NamedTuple):
    ranks: np.ndarray  # of each row's target among the distinct ones
    weights: np.ndarray
    amounts: np.ndarray
    slopes: np.ndarray  # the distinct targets, in fixed-point amount per weight
    is_whole: bool  # whether weights are small and slopes are integers


def deviation(weight: Any, amount: Any, weight_below: Any, amount_below: Any, median: Any) -> Any:
    return ((amount - amount_below) - amount_below) - median * (weight - 2 * weight_below)


_deviation = inlined(deviation)


@kernel
def scan_columns(
    queue: np.ndarray,
    values: np.ndarray,
    order: np.ndarray,
    targets: Targets,
    min_leaf: int,
    min_weight: float,
    found: np.ndarray,
) -> None:
    """For each column, the gain of its lowest best cut and the values around it."""
    scratch = np.empty((len(targets.slopes) + 2, 3), np.int64)
    forward, backward = np.empty((2, order.shape[1]), targets.slopes.dtype)
    for column in claim(queue, len(order)):
        x, n = values[column], order.shape[1]
        while n and np.isnan(x[order[column, n - 1]]):
            n -= 1
        rows, weight = order[column, :n], 0
        for row in rows:
            weight += targets.weights[row]
        for step, out in ((1, forward), (-1, backward)):
            if targets.is_whole:
                _by_removing(rows[::step], targets, scratch, out)
            else:
                _by_adding(rows[::step], targets, scratch, out)
        best, lower, upper, left = -1.0, 0.0, 0.0, 0
        for i in range(n - min_leaf):
            left += targets.weights[rows[i]]
            gain = np.float64(max(forward[n - 1] - (forward[i] + backward[n - 2 - i]), 0))
            if (
                gain > best
                and i >= min_leaf - 1
                and x[rows[i]] < x[rows[i + 1]]
                and min(left, weight - left) >= min_weight
            ):
                best, lower, upper = gain, x[rows[i]], x[rows[i + 1]]
        found[0, column], found[1, column], found[2, column] = best, lower, upper


@helper
def _by_removing(rows: np.ndarray, targets: Targets, cells: np.ndarray, out: np.ndarray) -> None:
    """The targets form a linked list, along which the median takes a few steps as each row goes.

    With very unequal weights those steps could be many. A cell is a weight and two links.
    """
    for cell in range(len(cells)):
        cells[cell, 0], cells[cell, 1], cells[cell, 2] = 0, cell - 1, cell + 1
    weight = amount = 0
    for row in rows:
        cells[targets.ranks[row] + 1, 0] += targets.weights[row]
        weight, amount = weight + targets.weights[row], amount + targets.amounts[row]
    median, weight_below, amount_below = 1, 0, 0
    for i in range(len(rows) - 1, -1, -1):
        while 2 * weight_below > weight or 2 * (weight_below + cells[median, 0]) < weight:
            _unlink_if_empty(cells, median)
            down = 2 * weight_below > weight
            passed = cells[median, 1] if down else median
            median = passed if down else cells[median, 2]
            moved = -cells[passed, 0] if down else cells[passed, 0]
            weight_below += moved
            amount_below += moved * np.int64(targets.slopes[passed - 1])
        out[i] = _deviation(weight, amount, weight_below, amount_below, targets.slopes[median - 1])
        cell, w, a = targets.ranks[rows[i]] + 1, targets.weights[rows[i]], targets.amounts[rows[i]]
        cells[cell, 0] -= w
        weight, amount = weight - w, amount - a
        weight_below, amount_below = (
            weight_below - w * (cell < median),
            amount_below - a * (cell < median),
        )
        if cell != median:
            _unlink_if_empty(cells, cell)


@inlined
def _unlink_if_empty(cells: np.ndarray, cell: int) -> None:
    if cells[cell, 0] == 0:
        cells[cells[cell, 1], 2], cells[cells[cell, 2], 1] = cells[cell, 2], cells[cell, 1]


@helper
def _by_adding(rows: np.ndarray, targets: Targets, fenwick: np.ndarray, out: np.ndarray) -> None:
    """A Fenwick tree finds each median in O(log n), whatever the weights."""
    ranks, weights, amounts, slopes, _ = targets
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
        out[i] = _deviation(weight, amount, weight_below, amount_below, slopes[median])
