"""From histograms: gains at the ends of bins, and bounds on the gains inside them.

Take a prefix of a column as the point (weight, sum less the mean's share). Gain is convex in
that point, so over a polygon that holds every prefix ending in a bin, it peaks at a corner.
"""

import numpy as np

from gpucart.compiling import helper, inlined, kernel
from gpucart.engine.cpu.common import Rows, imbalance, raise_floor, split_gain
from gpucart.engine.cpu.machine import pointer
from gpucart.engine.cpu.threads import claim
from gpucart.engine.staged.stages import N_BINS


@kernel
def bound_bins(
    queue: np.ndarray,
    rows: Rows,
    histograms: np.ndarray,
    facts: np.ndarray,
    totals: np.ndarray,
    single: np.ndarray,
    min_leaf: int,
    floor: np.ndarray,
    through: np.ndarray,
    highest: np.ndarray,
    inside: np.ndarray,
) -> None:
    """One task per node and column. `single` has a row for each column of the batch."""
    n_nodes, n_columns = histograms.shape[:2]
    for task in claim(queue, n_nodes * n_columns):
        index, column = task // n_columns, task % n_columns
        slots = slice(task * N_BINS, (task + 1) * N_BINS)
        _accumulate(rows, histograms[index, column], through[slots])
        best_edge = _bound_column(
            rows,
            histograms[index, column],
            through[slots],
            facts[index],
            totals[index],
            single[column],
            min_leaf,
            highest[slots],
            inside[slots],
        )
        raise_floor(floor, index, best_edge)


@helper
def _accumulate(rows: Rows, histogram: np.ndarray, through: np.ndarray) -> None:
    _, bands, fields = histogram.shape
    width = through.shape[1]
    weight_field = fields - 1 if rows.weighted else 0
    count = weight = total = 0
    for b in range(N_BINS):
        cells, sums = pointer(histogram, b * bands * fields), pointer(through, b * width)
        for band in range(bands):
            count += cells[band * fields]
            weight += cells[band * fields + weight_field]
            if rows.n_classes:
                before = sums[2 + band - width] if b else 0
                sums[2 + band] = before + cells[band * fields + weight_field]
            else:
                total += cells[band * fields + 1]
                sums[2] = total
        sums[0], sums[1] = count, weight


@helper
def _bound_column(
    rows: Rows,
    histogram: np.ndarray,
    through: np.ndarray,
    node: np.void,
    totals: np.ndarray,
    single: np.ndarray,
    min_leaf: int,
    highest: np.ndarray,
    inside: np.ndarray,
) -> float:
    """Returns the best gain at the end of a bin."""
    most_left, weight = node["n"] - min_leaf, node["weight"]
    best_edge = -1.0
    count_before = weight_before = 0
    for b in range(N_BINS):
        sums = pointer(through, b * through.shape[1])
        count = sums[0] - count_before
        edge = bound = -1.0
        if count and min_leaf <= sums[0] <= most_left:
            numerator = 0.0
            for k in range(len(totals)):
                numerator += imbalance(sums[2 + k], sums[1], totals[k], weight)
            edge = split_gain(numerator, sums[1], weight)
        if count > 1 and not single[b] and sums[0] > min_leaf and count_before < most_left:
            if rows.n_classes:
                bound = _class_bound(histogram[b], sums, weight_before, node, totals)
            else:
                bound = _regression_bound(histogram[b], sums, weight_before, node)
            bound = bound + node["padding"] if bound + node["padding"] < np.inf else np.inf
        best_edge = max(best_edge, edge)
        highest[b] = max(edge, bound)
        inside[b] = count if bound >= 0 else 0
        count_before, weight_before = sums[0], sums[1]
    return best_edge


@inlined
def _corner(left: float, excess: float, weight: float) -> float:
    """The gain of a prefix of weight `left` whose sum lies `excess` above the mean's share."""
    right = weight - left
    return excess * excess * weight / (left * right) if left > 0 and right > 0 else 0.0


@inlined
def _regression_bound(cells: np.ndarray, sums: np.ndarray, start: int, node: np.void) -> float:
    """The excess can rise no faster than the steepest row allows, and no further than the sum
    over the bin's rows above the mean; likewise downwards."""
    weight_field = 2 if cells.shape[1] == 3 else 0
    mean, weight, end = node["mean_slope"], np.float64(node["weight"]), sums[1]
    down = cells[0, 1] - mean * cells[0, weight_field]
    up = cells[1, 1] - mean * cells[1, weight_field]
    first = (sums[2] - cells[0, 1] - cells[1, 1]) - mean * start
    climb = up / node["rise"] if node["rise"] > 0 else 0.0
    descent = down / node["fall"] if node["fall"] < 0 else 0.0
    return max(
        _corner(start + 0.0, first, weight),
        _corner(start + climb, first + up, weight),
        _corner(end - descent, first + up, weight),
        _corner(start + descent, first + down, weight),
        _corner(end - climb, first + down, weight),
        _corner(end + 0.0, first + up + down, weight),
    )


@inlined
def _class_bound(
    cells: np.ndarray, sums: np.ndarray, start: int, node: np.void, totals: np.ndarray
) -> float:
    """Each class's term peaks with all or none of its rows, and of the others', on the left."""
    weight, end = np.float64(node["weight"]), sums[1]
    bound = 0.0
    for k in range(len(totals)):
        if totals[k]:
            share, own = totals[k] / weight, cells[k, cells.shape[1] - 1]
            first = sums[2 + k] - own
            bound += max(
                _corner(start + 0.0, first - share * start, weight),
                _corner(start + own + 0.0, first + own - share * (start + own), weight),
                _corner(end - own + 0.0, first - share * (end - own), weight),
                _corner(end + 0.0, first + own - share * end, weight),
            )
    return bound
