"""The best cut of a node inside a subtree.

A quick pass in floats estimates each column's best gain. The estimate ignores ties and is padded
for rounding, so it is never too low. Only columns that might win are then scanned exactly.
"""

from typing import NamedTuple

import numpy as np

from gpucart.compiling import helper, inlined
from gpucart.engine.cpu.common import Rows, imbalance, split_gain, statistic
from gpucart.engine.cpu.machine import pointer
from gpucart.engine.staged.stages import FACTS

_ROUNDING = 2.0**-46  # per row summed, relative to steepest slope² × weight: 128 roundings


class Space(NamedTuple):
    """One thread's memory for one subtree at a time."""

    order: np.ndarray  # (half, column, position): members by value
    ranks: np.ndarray  # (column, member): equal for equal values
    local: Rows  # in two halves; `row` holds members
    pending: np.ndarray  # nodes yet to grow: start, rows, levels below the root
    goes_left: np.ndarray  # by position
    facts: np.ndarray  # of the current node
    spread: np.ndarray  # by rows on the left: gain per squared excess
    estimates: np.ndarray  # by column
    # By member, for the current node:
    side: np.ndarray
    label: np.ndarray  # its statistic, counting only those present
    amount: np.ndarray
    weight: np.ndarray
    excess: np.ndarray  # amount less the mean's share
    # By statistic:
    totals: np.ndarray
    labels: np.ndarray
    present: np.ndarray  # totals by label
    left: np.ndarray


def make_space(rows: Rows, n_members: int, n_columns: int) -> Space:
    stride = (n_members + 63) // 64 * 64 + 32  # an odd number of lines, to spread over the cache
    n_statistics = max(1, rows.n_classes)
    return Space(
        np.empty((2, n_columns, stride), np.uint16),
        np.empty((n_columns, stride), np.uint16),
        rows._replace(
            row=np.empty(2 * n_members, np.int32),
            target=np.empty(2 * n_members),
            weight=np.empty(2 * n_members * rows.weighted),
        ),
        np.empty((n_members + 1, 3), np.int64),
        np.empty(n_members, np.uint8),
        np.zeros(1, FACTS),
        np.empty(n_members),
        np.empty(n_columns),
        np.empty(n_members, np.uint8),
        np.empty(n_members, np.uint16),
        np.empty(n_members, np.int64),
        np.empty(n_members, np.int64),
        np.empty(n_members),
        *(np.empty(n_statistics, np.int64) for _ in range(4)),
    )


@helper
def best_cut(space: Space, half: int, start: int, min_leaf: int) -> tuple[float, int, int]:
    """Gain, column and rows on the left. The gain is -1 if no cut is allowed."""
    facts, weighted = space.facts[0], space.local.weighted
    n, weight = facts["n"], facts["weight"]
    n_labels = _label_members(space)
    steepest = 1.0 if space.local.n_classes else facts["rise"]
    padding = _ROUNDING * (n + n_labels) * steepest * steepest * weight
    if not weighted:
        for n_left in range(1, n // 2 + 1):
            space.spread[n_left] = n / (n_left * np.float64(n - n_left))

    _, n_columns, stride = space.order.shape
    lists = pointer(space.order, half * n_columns * stride + start)
    estimates, leader = pointer(space.estimates, 0), 0
    for column in range(n_columns):
        members = pointer(lists, column * stride)
        if n_labels > 2:
            estimate = _estimate_classes(space, members, n, weight, n_labels, min_leaf)
        elif weighted:
            estimate = n_labels * _estimate_weighted(space, members, n, weight, min_leaf)
        else:  # of two classes, each adds the same term
            estimate = n_labels * _estimate(space, members, n, min_leaf)
        estimates[column] = estimate + padding
        leader = column if estimates[column] > estimates[leader] else leader

    best_column = leader
    members = pointer(lists, leader * stride)
    best, best_left = _scan(space, members, leader, n, weight, n_labels, min_leaf)
    for column in range(n_columns):
        if column != leader and not estimates[column] < best:
            members = pointer(lists, column * stride)
            gain, n_left = _scan(space, members, column, n, weight, n_labels, min_leaf)
            if gain > best or (gain == best and column < best_column):
                best, best_column, best_left = gain, column, n_left
    return best, best_column, best_left


@inlined
def _label_members(space: Space) -> int:
    """Fill the arrays by member. Returns the number of statistics present."""
    facts, rows = space.facts[0], space.local
    n_labels = 0
    for k in range(len(space.totals)):
        if space.totals[k] or not rows.n_classes:  # an absent class adds exactly 0 to any gain
            space.labels[k], space.present[n_labels] = n_labels, space.totals[k]
            n_labels += 1
    mean = space.present[0] / facts["weight"]
    for position in range(facts["begin"], facts["begin"] + facts["n"]):
        k, amount, weight = statistic(rows, position, facts)
        member, label = pointer(rows.row, position)[0], pointer(space.labels, k)[0]
        pointer(space.label, member)[0] = label
        pointer(space.amount, member)[0], pointer(space.weight, member)[0] = amount, weight
        pointer(space.excess, member)[0] = amount * (label == 0) - mean * weight
    return n_labels


@inlined
def _estimate(space: Space, members: np.ndarray, n: int, min_leaf: int) -> float:
    """Works inwards from both ends, whose cuts share a denominator."""
    excess, spread = pointer(space.excess, 0), pointer(space.spread, 1)
    low = high = best = 0.0
    for i in range(min_leaf - 1):
        low, high = low + excess[members[i]], high + excess[members[n - 1 - i]]
    for i in range(min_leaf - 1, n // 2):
        low, high = low + excess[members[i]], high + excess[members[n - 1 - i]]
        best = _larger(best, _larger(low * low, high * high) * spread[i])
    return best


@inlined
def _estimate_weighted(
    space: Space, members: np.ndarray, n: int, weight: int, min_leaf: int
) -> float:
    excess, weights = pointer(space.excess, 0), pointer(space.weight, 0)
    left_weight, left, best = 0, 0.0, 0.0
    for i in range(n - min_leaf):
        left, left_weight = left + excess[members[i]], left_weight + weights[members[i]]
        if i >= min_leaf - 1:
            best = _larger(best, left * left / (np.float64(left_weight) * (weight - left_weight)))
    return best * weight


@inlined
def _estimate_classes(
    space: Space, members: np.ndarray, n: int, weight: int, n_labels: int, min_leaf: int
) -> float:
    """Gain is ΣL²/W_L + ΣR²/W_R − ΣT²/W, and a row changes one term of each sum."""
    labels, weights = pointer(space.label, 0), pointer(space.weight, 0)
    left, totals = pointer(space.left, 0), pointer(space.present, 0)
    squares = 0.0
    for label in range(n_labels):
        left[label] = 0
        squares += np.float64(totals[label]) * totals[label]
    # The right-hand sum shrinks by subtraction, so it keeps the rounding of its first size.
    left_squares, right_squares = 0.0, squares * (1 + _ROUNDING * n)
    left_weight, best = 0, 0.0
    for i in range(n - min_leaf):
        label, w = labels[members[i]], weights[members[i]]
        before = left[label]
        left[label], left_weight = before + w, left_weight + w
        left_squares += np.float64(w) * (2 * before + w)
        right_squares -= np.float64(w) * (2 * (totals[label] - before) - w)
        if i >= min_leaf - 1:
            low, high = np.float64(left_weight), np.float64(weight - left_weight)
            best = _larger(best, (left_squares * high + right_squares * low) / (low * high))
    return best - squares / weight


@helper
def _scan(
    space: Space,
    members: np.ndarray,
    column: int,
    n: int,
    weight: int,
    n_labels: int,
    min_leaf: int,
) -> tuple[float, int]:
    ranks = pointer(space.ranks, column * space.ranks.shape[1])
    if ranks[members[min_leaf - 1]] == ranks[members[n - min_leaf]]:
        return -1.0, 0
    labels, amounts = pointer(space.label, 0), pointer(space.amount, 0)
    left, totals = pointer(space.left, 0), pointer(space.present, 0)
    for label in range(n_labels):
        left[label] = 0
    left_weight, best, best_left = 0, -1.0, 0
    for i in range(n - min_leaf):
        member = members[i]
        left[labels[member]] += amounts[member]
        left_weight += pointer(space.weight, member)[0]
        if ranks[member] != ranks[members[i + 1]] and i >= min_leaf - 1:
            numerator = 0.0
            for label in range(n_labels):
                numerator += imbalance(left[label], left_weight, totals[label], weight)
            gain = split_gain(numerator, left_weight, weight)
            if gain > best:
                best, best_left = gain, i + 1
    return best, best_left


@inlined
def _larger(a: float, b: float) -> float:
    return a if a > b else b  # one instruction; max() also handles NaN
