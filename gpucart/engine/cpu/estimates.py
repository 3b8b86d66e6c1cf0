"""Quick estimates of a column's best gain in a small node.

They work in floats and ignore ties, and are padded for rounding, so they are never too low.
"""

from typing import Any

import numpy as np

from gpucart.compiling import inlined
from gpucart.engine.arithmetic import AGREEMENT, ENTROPY, POISSON, TWOING
from gpucart.engine.cpu.gains import Judge
from gpucart.engine.cpu.machine import pointer
from gpucart.engine.cpu.subtree_space import Space

_ROUNDING = 2.0**-46  # per row summed, relative to steepest slope² × weight: 128 roundings


@inlined
def prepare_estimates(space: Space, judge: Judge, n: int, weighted: bool) -> float:
    """Returns the padding."""
    weight = space.sums[0, 1]
    if judge.criterion == AGREEMENT:
        return _ROUNDING * n * weight if weighted else 0.0  # counts are exact
    if not weighted:
        for n_left in range(1, n // 2 + 1):
            pointer(space.spread, n_left)[0] = n / (n_left * np.float64(n - n_left))
    steepest = 1.0 if space.local.n_classes else space.facts[0]["rise"]
    return _ROUNDING * (n + judge.n_sums) * steepest * steepest * weight


@inlined
def estimate(
    space: Space, judge: Judge, order: Any, n: int, totals: Any, plain: bool, padding: float
) -> float:
    """For the first n of `order`. If `plain`, those are all the node's rows and weigh 1 each."""
    if n < 2 * judge.min_leaf:
        return -1.0
    excess = pointer(space.excess, 0)
    if judge.criterion == AGREEMENT:
        return _agreement(excess, order, n, totals) + padding
    if judge.n_sums > 2:
        squares = _many_classes(space, judge, order, n, totals)
    elif plain:  # of two classes, each adds the same term
        squares = judge.n_sums * _plain(excess, pointer(space.spread, 1), order, n, judge.min_leaf)
    else:
        squares = judge.n_sums * _weighted(space, order, n, totals, judge.min_leaf)
    squares += padding

    # Those were gains in squared error or Gini. The others are at most a multiple of that.
    if judge.criterion == TWOING:
        return squares * judge.n_sums / 4
    if judge.criterion == POISSON or judge.criterion == ENTROPY:  # by way of Pearson's statistic
        lightest = totals[2] if judge.n_sums == 1 else totals[1]
        for k in range(2, 2 + judge.n_sums):
            lightest = min(lightest, totals[k]) if totals[k] else lightest
        multiple = totals[1] / max(lightest, 1)
        if judge.n_sums == 2:
            multiple = (multiple + totals[1] / max(totals[1] - lightest, 1)) / 2
        return squares * multiple
    return squares


@inlined
def _plain(excess: Any, spread: Any, order: Any, n: int, min_leaf: int) -> float:
    """Works inwards from both ends, whose cuts share a denominator."""
    low = high = best = 0.0
    for i in range(min_leaf - 1):
        low, high = low + excess[order[i]], high + excess[order[n - 1 - i]]
    for i in range(min_leaf - 1, n >> 1):
        low, high = low + excess[order[i]], high + excess[order[n - 1 - i]]
        best = _larger(best, _larger(low * low, high * high) * spread[i])
    return best


@inlined
def _weighted(space: Space, order: Any, n: int, totals: Any, min_leaf: int) -> float:
    excess, weight = pointer(space.excess, 0), totals[1]
    drift = totals[2] / weight - space.sums[0, 2] / space.sums[0, 1]  # if some rows are missing
    left_weight, left, best = 0, 0.0, 0.0
    for i in range(n - min_leaf):
        left, left_weight = left + excess[order[i]], left_weight + space.members[order[i]]["weight"]
        if i >= min_leaf - 1:
            centred = left - drift * left_weight
            best = _larger(
                best, centred * centred / (np.float64(left_weight) * (weight - left_weight))
            )
    return best * weight


@inlined
def _many_classes(space: Space, judge: Judge, order: Any, n: int, totals: Any) -> float:
    """Gain is ΣL²/W_L + ΣR²/W_R − ΣT²/W, and a row changes one term of each sum."""
    left, weight, squares = pointer(space.sums, 2 * space.sums.shape[1]), totals[1], 0.0
    for label in range(judge.n_sums):
        left[label] = 0
        squares += np.float64(totals[2 + label]) * totals[2 + label]
    # The right-hand sum shrinks by subtraction, so it keeps the rounding of its first size.
    left_squares, right_squares = 0.0, squares * (1 + _ROUNDING * n)
    left_weight, best = 0, 0.0
    for i in range(n - judge.min_leaf):
        label, w = space.members[order[i]]["label"], space.members[order[i]]["weight"]
        before = left[label]
        left[label], left_weight = before + w, left_weight + w
        left_squares += np.float64(w) * (2 * before + w)
        right_squares -= np.float64(w) * (2 * (totals[2 + label] - before) - w)
        if i >= judge.min_leaf - 1:
            low, high = np.float64(left_weight), np.float64(weight - left_weight)
            best = _larger(best, (left_squares * high + right_squares * low) / (low * high))
    return best - squares / weight


@inlined
def _agreement(excess: Any, order: Any, n: int, totals: Any) -> float:
    """Here the excess is a row's weight if it went left, and minus that if it went right."""
    lead = excess[order[0]] + excess[order[1]]
    highest = lowest = lead
    for i in range(2, n - 2):
        lead += excess[order[i]]
        highest, lowest = _larger(highest, lead), lead if lead < lowest else lowest
    return _larger(highest + totals[3], totals[2] - lowest)


@inlined
def _larger(a: float, b: float) -> float:
    return a if a > b else b  # one instruction; max() also handles NaN
