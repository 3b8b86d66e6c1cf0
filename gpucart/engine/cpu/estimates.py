"""Quick estimates of the gains of a column's cuts in a small node.

They work in floats and ignore ties, and are padded for rounding, so they are never too low. Each
returns the highest, and with `by_cut` also leaves every cut's in `space.hopes`.
"""

from typing import Any

import numpy as np

from gpucart.compiling import inlined
from gpucart.engine.arithmetic import AGREEMENT, TWOING, has_logarithms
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
    if not weighted and judge.n_sums <= 2:
        spread, over = pointer(space.spread, 0), pointer(space.reciprocals, -1)
        for n_left in range(1, n // 2 + 1):  # of two classes, each adds the same term
            spread[n_left] = judge.n_sums * (over[n_left] + over[n - n_left])
    steepest = 1.0 if space.local.n_classes else space.facts[0]["rise"]
    return _ROUNDING * (n + judge.n_sums) * steepest * steepest * weight


@inlined
def estimate(
    space: Space, judge: Judge, order: Any, n: int, totals: Any, plain: bool, by_cut: bool
) -> float:
    """For the first n of `order`. If `plain`, those are all the node's rows and weigh 1 each.

    It is an agreement, or a gain in squared error or Gini, and still lacks its padding.
    """
    if judge.criterion == AGREEMENT:
        return _agreement(space, order, n, totals, by_cut)
    if judge.n_sums > 2 and plain:
        return _many_counts(space, judge, order, n, totals, by_cut)
    if judge.n_sums > 2:
        return _many_classes(space, judge, order, n, totals, by_cut)
    if plain:
        return _plain(space, order, n, judge.min_leaf, by_cut, 0.0)
    return _weighted(space, judge, order, n, totals, by_cut, 0.0)


@inlined
def directed_estimate(
    space: Space,
    judge: Judge,
    order: Any,
    n: int,
    totals: Any,
    plain: bool,
    by_cut: bool,
    direction: int,
) -> float:
    """The same, but negative for the cuts that go against the direction, if there is one."""
    if not direction:
        return estimate(space, judge, order, n, totals, plain, by_cut)
    # With two classes, the excess is of the first.
    sign = 1.0 if (direction > 0) == (judge.n_sums == 2) else -1.0
    if plain:
        return _plain(space, order, n, judge.min_leaf, by_cut, sign)
    return _weighted(space, judge, order, n, totals, by_cut, sign)


@inlined
def _square(excess: float, sign: float) -> float:
    """Negative if the excess has the other sign. Any will do if `sign` is 0."""
    return excess * excess if sign == 0 else sign * excess * abs(excess)


@inlined
def multiple_of(judge: Judge, totals: Any) -> float:
    """A gain in the judge's criterion is at most this many times its padded estimate."""
    if judge.criterion == TWOING:
        return judge.n_sums / 4
    if has_logarithms(judge.criterion):  # by way of Pearson's statistic
        lightest = totals[2] if judge.n_sums == 1 else totals[1]
        for k in range(2, 2 + judge.n_sums):
            lightest = min(lightest, totals[k]) if totals[k] else lightest
        multiple = totals[1] / max(lightest, 1)
        if judge.n_sums == 2:
            multiple = (multiple + totals[1] / max(totals[1] - lightest, 1)) / 2
        return multiple
    return 1.0


@inlined
def _plain(space: Space, order: Any, n: int, min_leaf: int, by_cut: bool, sign: float) -> float:
    """Works inwards from both ends, whose cuts share a denominator."""
    excess, spread = pointer(space.excess, 0), pointer(space.spread, 1)
    hopes, low, high, best = pointer(space.hopes, 0), 0.0, 0.0, 0.0
    for i in range(min_leaf - 1):
        low, high = low + excess[order[i]], high + excess[order[n - 1 - i]]
    for i in range(min_leaf - 1, n >> 1):
        low, high = low + excess[order[i]], high + excess[order[n - 1 - i]]
        first, second = _square(low, sign), _square(high, -sign)
        best = _larger(best, _larger(first, second) * spread[i])
        if by_cut:
            hopes[i], hopes[n - 2 - i] = first * spread[i], second * spread[i]
    return best


@inlined
def _weighted(
    space: Space, judge: Judge, order: Any, n: int, totals: Any, by_cut: bool, sign: float
) -> float:
    excess, weight = pointer(space.excess, 0), totals[1]
    drift = totals[2] / weight - space.sums[0, 2] / space.sums[0, 1]  # if some rows are missing
    left_weight, left, best, scale = 0, 0.0, 0.0, judge.n_sums * np.float64(weight)
    for i in range(n - judge.min_leaf):
        left, left_weight = left + excess[order[i]], left_weight + space.members[order[i]]["weight"]
        if i >= judge.min_leaf - 1:
            centred = left - drift * left_weight
            hope = _square(centred, sign) / (np.float64(left_weight) * (weight - left_weight))
            best = _larger(best, hope)
            if by_cut:
                pointer(space.hopes, i)[0] = hope * scale
    return best * scale


@inlined
def _many_classes(
    space: Space, judge: Judge, order: Any, n: int, totals: Any, by_cut: bool
) -> float:
    """Gain is ΣL²/W_L + ΣR²/W_R − ΣT²/W, and a row changes one term of each sum."""
    left, weight, squares = pointer(space.sums, 2 * space.sums.shape[1]), totals[1], 0.0
    for label in range(judge.n_sums):
        left[label] = 0
        squares += np.float64(totals[2 + label]) * totals[2 + label]
    # The right-hand sum shrinks by subtraction, so it keeps the rounding of its first size.
    left_squares, right_squares = 0.0, squares * (1 + _ROUNDING * n)
    left_weight, best, whole = 0, 0.0, squares / weight
    for i in range(n - judge.min_leaf):
        label, w = space.members[order[i]]["label"], space.members[order[i]]["weight"]
        before = left[label]
        left[label], left_weight = before + w, left_weight + w
        left_squares += np.float64(w) * (2 * before + w)
        right_squares -= np.float64(w) * (2 * (totals[2 + label] - before) - w)
        if i >= judge.min_leaf - 1:
            low, high = np.float64(left_weight), np.float64(weight - left_weight)
            parts = (left_squares * high + right_squares * low) / (low * high)
            best = _larger(best, parts)
            if by_cut:
                pointer(space.hopes, i)[0] = parts - whole
    return best - whole


@inlined
def _many_counts(
    space: Space, judge: Judge, order: Any, n: int, totals: Any, by_cut: bool
) -> float:
    """The same without weights, where the sums are small integers and nothing is divided."""
    left, members, right_squares = pointer(space.sums, 2 * space.sums.shape[1]), space.members, 0
    for label in range(judge.n_sums):
        left[label] = 0
        right_squares += totals[2 + label] * totals[2 + label]
    over, left_squares, best, whole = pointer(space.reciprocals, 0), 0, 0.0, right_squares / n
    for i in range(n - judge.min_leaf):
        label = members[order[i]]["label"]
        step = 2 * left[label] + 1
        left[label] += 1
        left_squares, right_squares = (
            left_squares + step,
            right_squares + step - 2 * totals[2 + label],
        )
        parts = left_squares * over[i] + right_squares * over[n - 2 - i]
        best = _larger(best, parts if i >= judge.min_leaf - 1 else 0.0)
        if by_cut:
            pointer(space.hopes, i)[0] = parts - whole
    return best - whole


@inlined
def _agreement(space: Space, order: Any, n: int, totals: Any, by_cut: bool) -> float:
    """Here the excess is a row's weight if it went left, and minus that if it went right.

    From either end, agreement exceeds half the weight by the sum's distance from half its total.
    """
    excess, hopes, half = pointer(space.excess, 0), pointer(space.hopes, 0), totals[1] / 2
    middle, best = (totals[2] - totals[3]) / 2, 0.0
    low, high = excess[order[0]] - middle, excess[order[n - 1]] - middle
    for i in range(1, n >> 1):
        low, high = low + excess[order[i]], high + excess[order[n - 1 - i]]
        best = _larger(best, _larger(abs(low), abs(high)))
        if by_cut:
            hopes[i], hopes[n - 2 - i] = half + abs(low), half + abs(high)
    return half + best


@inlined
def _larger(a: float, b: float) -> float:
    return a if a > b else b  # one instruction; max() also handles NaN
