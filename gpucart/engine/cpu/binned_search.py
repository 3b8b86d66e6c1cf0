"""A binned tree's nodes: their histograms, their best splits, and their children."""

from typing import Any, NamedTuple

import numpy as np

from gpucart.compiling import helper, inlined
from gpucart.engine.arithmetic import (
    SQUARED_ERROR,
    node_mean,
    noise_per_degree,
    unscaled_gain,
)
from gpucart.engine.binned import tree_scatter_scale
from gpucart.engine.cpu.binned_rows import is_open, summed_sibling, tree_scales
from gpucart.engine.cpu.binned_space import ROW_BITS, ROW_MASK, BinnedSpace
from gpucart.engine.cpu.cuts import best_cut
from gpucart.engine.cpu.gains import known_judge, make_judge
from gpucart.engine.cpu.machine import pointer
from gpucart.engine.cpu.subsets import LevelSpace, best_subset
from gpucart.engine.draws import mix, node_key, shuffle_partner
from gpucart.tree.records import BELOW, LEFT, RIGHT, SUBSET, UNDECIDED

Sums = tuple[int, int, int]  # count, weight and amount
_COUNT, _WEIGHT, _AMOUNT = range(3)


class SearchRoom(NamedTuple):
    """A thread's own."""

    levels: LevelSpace
    present: np.ndarray  # the bins that have rows
    drawn: np.ndarray  # columns


@helper
def open_root(space: BinnedSpace) -> None:
    sums = 0, 0, 0
    for own in space.slice_sums:
        sums = _plus(sums, (own[0], own[1], own[2]))
    space.facts[1]["weight_scale"], space.facts[1]["amount_scale"] = tree_scales(space)
    _open_node(space, 1, 0, 0, sums)


@helper
def _open_node(space: BinnedSpace, k: int, depth: int, start: int, sums: Sums) -> None:
    (n, weight, total), facts, node = sums, space.facts[k], space.heap[k]
    scales = space.facts[1]["weight_scale"], space.facts[1]["amount_scale"]
    facts["begin"], facts["n"], facts["weight"] = start, n, weight
    space.totals[k, _COUNT], space.totals[k, _WEIGHT], space.totals[k, _AMOUNT] = sums
    facts["weight_scale"], facts["amount_scale"] = scales
    facts["mean_slope"] = total / weight
    facts["scatter_scale"] = tree_scatter_scale(total / weight, n, len(space.weight) > 0)
    node["feature"], node["size"], node["n"], node["depth"] = -1, 1, n, depth
    node["weight"], node["value"] = weight / scales[0], node_mean(0.0, total, weight, *scales)


@inlined
def _plus(a: Sums, b: Sums) -> Sums:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@helper
def search_pair(space: BinnedSpace, depth: int, pair: int, room: SearchRoom) -> None:
    """Split two siblings, or the root."""
    summed = summed_sibling(space, depth, pair)
    if not summed:
        return
    space.slots[summed] = summed // 2
    _merge_slices(space, pair, space.histograms[summed // 2])
    if depth:
        slot = space.slots[summed ^ 1] = space.slots[summed // 2]
        for field in range(0, 3, 1 if len(space.weight) else 2):
            whole = pointer(space.histograms[slot, field], 0)
            part = pointer(space.histograms[summed // 2, field], 0)
            for b in range(space.histograms.shape[2]):
                whole[b] -= part[b]
    for k in range(max(1, summed & ~1), (summed | 1) + 1):
        if is_open(space, k) and _measure(space, k):
            _search(space, k, room)


@inlined
def _merge_slices(space: BinnedSpace, pair: int, out: np.ndarray) -> None:
    counts, weights, amounts = pointer(out[0], 0), pointer(out[1], 0), pointer(out[2], 0)
    for part in range(len(space.packed)):
        packed = pointer(space.packed[part, pair, 0], space.bundles.n_shared_bins)
        kept = -np.int64(part > 0)
        for b in range(out.shape[1]):
            counts[b] = (counts[b] & kept) + (packed[b] & ROW_MASK)
            amounts[b] = (amounts[b] & kept) + (packed[b] >> ROW_BITS)
        for b in range(out.shape[1] if len(space.weight) else 0):
            weights[b] = (weights[b] & kept) + (packed[space.bundles.width + b] >> ROW_BITS)


@inlined
def _measure(space: BinnedSpace, k: int) -> bool:
    """Set the node's noise. Returns whether it is impure."""
    facts, scatter, low, high = space.facts[k], 0, np.inf, -np.inf
    for part in range(len(space.shares)):
        share = space.shares[part, k]
        if share["end"] > share["begin"]:
            scatter += share["scatter"]
            low = min(low, share["first_target"], share["other_target"])
            high = max(high, share["first_target"], share["other_target"])
    sums = scatter / facts["scatter_scale"], space.totals[k, _AMOUNT], facts["weight"]
    facts["noise"] = noise_per_degree(SQUARED_ERROR, *sums, 1)
    return low < high


@inlined
def _column(space: BinnedSpace, k: int, column: int) -> tuple[Any, int]:
    """A node's histogram in one column, for `_bin`, and the bin of the missing."""
    width, first = space.histograms.shape[2], space.bundles.column_bins[column]
    counts = pointer(space.histograms, 3 * space.slots[k] * width + first)
    planes = counts, pointer(counts, width if len(space.weight) else 0), pointer(counts, 2 * width)
    return planes, space.missing_bins[column]


@inlined
def _bin(planes: Any, b: int) -> Sums:
    return planes[0][b], planes[1][b], planes[2][b]


@helper
def _search(space: BinnedSpace, k: int, room: SearchRoom) -> None:
    n_columns, n_drawn, drawn = len(space.factors), space.recipe.max_features, room.drawn
    start_key = mix(np.uint64(space.counters[1])) + np.uint64(space.facts[k]["begin"])
    key = node_key(start_key, space.heap[k]["depth"])
    for column in range(n_columns):
        drawn[column] = column
    best, found = -1.0, (-1, -1.0, 0, UNDECIDED)
    for turn in range(n_columns):
        if n_drawn:
            if best >= 0 and turn % n_drawn == 0:
                break
            partner = shuffle_partner(key, turn, n_columns)
            drawn[turn], drawn[partner] = drawn[partner], drawn[turn]
        column = drawn[turn]
        factor = space.factors[column]
        if not factor:
            continue
        gain, score, last, gap_side = _search_column(space, k, column, room)
        if score >= 0 and score * factor > best:
            best, found = score * factor, (column, gain, last, gap_side)
            for level in range(last if space.n_levels[column] else 0):
                space.levels[k, 1 + level] = 2 * room.present[level] + room.levels.best_sides[level]
    if best >= 0:
        _split(space, k, *found)


@inlined
def _search_column(
    space: BinnedSpace, k: int, column: int, room: SearchRoom
) -> tuple[float, float, int, int]:
    """The gain, the score, the last bin on the left or a subset's size, and the missing's side."""
    (planes, missing), facts, n_present = _column(space, k, column), space.facts[k], 0
    table, present = pointer(room.levels.table, 0), pointer(room.present, 0)
    for b in range(missing + 1):
        sums, present[n_present] = _bin(planes, b), b
        table[3 * n_present], table[3 * n_present + 1], table[3 * n_present + 2] = sums
        n_present += sums[_COUNT] > 0
    if n_present == 1:
        return -1.0, -1.0, 0, UNDECIDED
    has_gaps = planes[_COUNT][missing] > 0
    judge = known_judge(make_judge(space.recipe, facts, 1, space.weight[:0]), SQUARED_ERROR, 1)
    sums_by_bin = room.levels, n_present - has_gaps, has_gaps
    if space.n_levels[column]:
        gain, score, side = best_subset(judge, space.recipe, facts, np.int64(0), *sums_by_bin)
        return gain, score, n_present - has_gaps, side
    node = space.recipe, facts, pointer(space.totals, 3 * k)
    cut = best_cut(judge, space.directions[column], *node, *sums_by_bin, -1.0)
    last = missing - 1
    if 0 < cut.place < n_present - has_gaps:
        last = (present[cut.place - 1] + present[cut.place]) // 2
    return cut.gain, cut.score, last, cut.gap_side


@helper
def _split(space: BinnedSpace, k: int, column: int, gain: float, last: int, gap_side: int) -> None:
    """A subset's entries are in `space.levels` already."""
    node, facts, sides = space.heap[k], space.facts[k], space.sides[k]
    planes, missing = _column(space, k, column)
    if space.n_levels[column]:
        subset, node["kind"], node["cut"] = space.levels[k], SUBSET, k * space.levels.shape[1]
        subset[0] = last
        for b in range(missing):
            sides[b] = UNDECIDED
        for entry in subset[1 : 1 + last]:
            sides[entry >> 1] = entry & 1
    else:
        node["kind"], node["cut"] = BELOW, space.edges[column, last]
        for b in range(missing):
            sides[b] = b > last

    left = right = 0, 0, 0
    for b in range(missing):
        if sides[b] == LEFT:
            left = _plus(left, _bin(planes, b))
        else:
            right = _plus(right, _bin(planes, b))
    node["is_learnt"], gaps = gap_side != UNDECIDED, _bin(planes, missing)
    if gap_side == UNDECIDED:
        gap_side = LEFT if left[_WEIGHT] >= right[_WEIGHT] else RIGHT
    for b in range(missing + 1):
        sides[b] = gap_side if b == missing or sides[b] == UNDECIDED else sides[b]
    left, right = (_plus(left, gaps), right) if gap_side == LEFT else (left, _plus(right, gaps))
    node["feature"], node["n_missing"], node["default_side"] = column, gaps[_COUNT], gap_side
    node["gain"] = unscaled_gain(SQUARED_ERROR, gain, facts["weight_scale"], facts["amount_scale"])
    _open_node(space, 2 * k, node["depth"] + 1, facts["begin"], left)
    _open_node(space, 2 * k + 1, node["depth"] + 1, facts["begin"] + left[_COUNT], right)
