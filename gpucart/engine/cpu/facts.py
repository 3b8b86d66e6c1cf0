"""Reductions over the tiles of large nodes."""

import numpy as np

from gpucart.compiling import helper, inlined, kernel
from gpucart.engine.arithmetic import fixed_amount, fixed_weight, scatter_term
from gpucart.engine.cpu.common import Rows, key_value, sort_key, statistic
from gpucart.engine.cpu.machine import pointer
from gpucart.engine.cpu.threads import claim


@helper
def extremes_of(rows: Rows, begin: int, end: int) -> tuple[float, float, float, float]:
    """The top weight, the lowest target at that weight, the lowest target and the highest."""
    y, w = pointer(rows.target, 0), pointer(rows.weight, 0)
    low = high = sort_key(y[begin])  # integer minima vectorise, and those of floats do not
    top = 0
    for i in range(begin, end):
        low, high = min(low, sort_key(y[i])), max(high, sort_key(y[i]))
        top = max(top, _bits(w[i])) if rows.weighted else top
    if not rows.weighted:
        return 1.0, key_value(low), key_value(low), key_value(high)
    centre = high
    for i in range(begin, end):
        centre = min(centre, sort_key(y[i]) if _bits(w[i]) == top else high)
    return key_value(top), key_value(centre), key_value(low), key_value(high)


@inlined
def _bits(value: float) -> int:
    """`sort_key` for a value that is not negative."""
    return np.float64(value).view(np.int64)


@inlined
def _term(rows: Rows, position: int, centre: float, power: int) -> float:
    offset = pointer(rows.target, position)[0] - centre
    term = offset * offset if power == 2 else offset
    return pointer(rows.weight, position)[0] * term if rows.weighted else term


@helper
def largest_of(rows: Rows, begin: int, end: int, centre: float, power: int) -> float:
    largest = 0
    for i in range(begin, end):
        largest = max(largest, _bits(abs(_term(rows, i, centre, power))))
    return key_value(largest)


@helper
def sum_of(rows: Rows, begin: int, end: int, centre: float, power: int, scale: float) -> int:
    total = 0
    for i in range(begin, end):
        total += fixed_amount(_term(rows, i, centre, power), scale)
    return total


@helper
def weigh(rows: Rows, begin: int, end: int, scale: float, class_sums: np.ndarray) -> int:
    """The rows' fixed-point weight. In classification it is also added to `class_sums`."""
    y, w, sums = pointer(rows.target, 0), pointer(rows.weight, 0), pointer(class_sums, 0)
    total = second = 0
    if rows.n_classes <= 2:  # the sums then stay in registers
        for i in range(begin, end):
            weight = fixed_weight(w[i], scale) if rows.weighted else 1
            total, second = total + weight, second + (weight if y[i] else 0)
        for k in range(rows.n_classes):
            sums[k] += second if k else total - second
        return total
    for i in range(begin, end):
        weight = fixed_weight(w[i], scale) if rows.weighted else 1
        total += weight
        sums[np.int64(y[i])] += weight
    return total


@helper
def scatter_of(rows: Rows, begin: int, end: int, node: np.void) -> int:
    total, leading, mean, scale = 0, node["leading"], node["mean_slope"], node["scatter_scale"]
    for i in range(begin, end):
        k, amount, weight = statistic(rows, i, node)
        total += scatter_term(amount * (k == leading), weight, mean, scale)
    return total


@kernel
def tile_extremes(queue: np.ndarray, rows: Rows, tiles: np.ndarray, out: np.ndarray) -> None:
    for t in claim(queue, len(tiles)):
        found = extremes_of(rows, tiles[t]["begin"], tiles[t]["end"])
        out[t, 0], out[t, 1], out[t, 2], out[t, 3] = found


@kernel
def tile_largest(
    queue: np.ndarray, rows: Rows, tiles: np.ndarray, facts: np.ndarray, power: int, out: np.ndarray
) -> None:
    for t in claim(queue, len(tiles)):
        centre = facts[tiles[t]["node"]]["centre"]
        out[t] = largest_of(rows, tiles[t]["begin"], tiles[t]["end"], centre, power)


@kernel
def tile_sums(
    queue: np.ndarray, rows: Rows, tiles: np.ndarray, facts: np.ndarray, power: int, out: np.ndarray
) -> None:
    for t in claim(queue, len(tiles)):
        node, begin, end = facts[tiles[t]["node"]], tiles[t]["begin"], tiles[t]["end"]
        sums = np.zeros(max(1, rows.n_classes), np.int64)  # threads would share a line of `out`
        out[t, 0] = weigh(rows, begin, end, node["weight_scale"], sums)
        if not rows.n_classes:
            sums[0] = sum_of(rows, begin, end, node["centre"], power, node["amount_scale"])
        for k in range(len(sums)):
            out[t, 1 + k] = sums[k]


@kernel
def tile_scatter(
    queue: np.ndarray, rows: Rows, tiles: np.ndarray, facts: np.ndarray, out: np.ndarray
) -> None:
    for t in claim(queue, len(tiles)):
        out[t] = scatter_of(rows, tiles[t]["begin"], tiles[t]["end"], facts[tiles[t]["node"]])
