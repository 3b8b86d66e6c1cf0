"""A binned tree's passes over one slice of the rows."""

from typing import Any

import numpy as np

from gpucart.compiling import helper, inlined
from gpucart.engine.arithmetic import fixed_amount, fixed_weight, scatter_term
from gpucart.engine.binned import tree_scale
from gpucart.engine.cpu.binned_bundles import GROUP, spread
from gpucart.engine.cpu.binned_space import ROW_BITS, ROW_MASK, BinnedSpace
from gpucart.engine.cpu.common import key_value, may_split, sort_key
from gpucart.engine.cpu.machine import pointer, prefetch

_AHEAD = 32  # rows between a prefetch and its use


@helper
def find_largest(space: BinnedSpace, part: int, target: np.ndarray, drawn: np.ndarray) -> None:
    y, w, is_drawn = pointer(target, 0), pointer(space.weight, 0), pointer(drawn, 0)
    weighted, heaviest, largest = len(space.weight) > 0, 0, 0
    for row in range(space.starts[part], space.starts[part + 1]):
        weight, counts = w[row] if weighted else 1.0, np.int64(is_drawn[row])
        heaviest = max(heaviest, sort_key(weight) & -counts)
        largest = max(largest, sort_key(abs(weight * y[row])) & -counts)
    space.largest[part, 0], space.largest[part, 1] = key_value(heaviest), key_value(largest)


@inlined
def tree_scales(space: BinnedSpace) -> tuple[float, float]:
    heaviest = largest = 0.0
    for part in range(len(space.largest)):
        heaviest = max(heaviest, space.largest[part, 0])
        largest = max(largest, space.largest[part, 1])
    return tree_scale(heaviest) if len(space.weight) else 1.0, tree_scale(largest)


@inlined
def _entries(space: BinnedSpace, plane: int, depth: int) -> Any:
    return pointer(space.entries, (2 * plane + (depth & 1)) * space.entries.shape[2])


@helper
def fill_entries(space: BinnedSpace, part: int, target: np.ndarray, drawn: np.ndarray) -> None:
    """The drawn rows come first."""
    first, end = space.starts[part], space.starts[part + 1]
    y, w, is_drawn = pointer(target, first), pointer(space.weight, first), pointer(drawn, first)
    (weight_scale, amount_scale), weighted = tree_scales(space), len(space.weight) > 0
    n_drawn = weight = total = 0
    for row in range(end - first):
        n_drawn += is_drawn[row]
    spare = int(n_drawn < end - first)  # the half in which they wait to be put in order
    amounts, weights = _entries(space, 0, spare), _entries(space, int(weighted), spare)
    for row in range(end - first):
        term = w[row] * y[row] if weighted else y[row]
        amount = fixed_amount(term if is_drawn[row] else 0.0, amount_scale)
        amounts[first + row], total = amount << ROW_BITS | row, total + amount
    for row in range(end - first if weighted else 0):
        own = fixed_weight(w[row] if is_drawn[row] else 0.0, weight_scale) * is_drawn[row]
        weights[first + row], weight = own << ROW_BITS | row, weight + own
    side_of = pointer(space.sides, 0)  # there is no node 0, so its room is free
    for plane in range(len(space.entries) * spare):
        _divide(_entries(space, plane, 1), _entries(space, plane, 0), first, end, is_drawn, side_of)
    share, sums = space.shares[part, 1], space.slice_sums[part]
    share["begin"], share["end"] = first, first + n_drawn
    share["undrawn_begin"], share["undrawn_end"] = first + n_drawn, end
    sums[0], sums[1], sums[2] = n_drawn, weight if weighted else n_drawn, total


@helper
def _divide(source: Any, out: Any, begin: int, end: int, codes: Any, side_of: Any) -> int:
    """Left entries fill the range from its start, right ones from its end. Says where they meet.

    Each is written to both places, since a branch would be a coin toss.
    """
    left, right = begin, end - 1
    for i in range(begin, end):
        entry = source[i]
        side = np.int64(side_of[codes[entry & ROW_MASK]])
        out[left] = out[right] = entry
        left, right = left + 1 - side, right - side
    return left


@inlined
def is_split(space: BinnedSpace, k: int) -> bool:
    return space.heap[k]["size"] > 0 and space.heap[k]["feature"] >= 0


@inlined
def is_open(space: BinnedSpace, k: int) -> bool:
    """Whether the node is there, and may be split."""
    return may_split(space.heap[k]["n"], space.heap[k]["depth"], space.recipe)


@inlined
def summed_sibling(space: BinnedSpace, depth: int, pair: int) -> int:
    """The node of a pair whose rows are summed, or 0 if neither needs a histogram."""
    left = (1 << depth) + 2 * pair
    if depth == 0:
        return np.int64(is_open(space, left))
    if not (is_open(space, left) or is_open(space, left + 1)):
        return 0
    return left + (space.heap[left + 1]["n"] < space.heap[left]["n"])


@inlined
def _split_codes(space: BinnedSpace, part: int, k: int) -> tuple[Any, Any]:
    """The slice's bins in the column that splits a node, and the side of each bin."""
    column = np.int64(space.heap[k]["feature"]) * space.by_column.shape[1]
    sides = pointer(space.sides, k * space.sides.shape[1])
    return pointer(space.by_column, column + space.starts[part]), sides


@helper
def pass_rows(space: BinnedSpace, part: int, depth: int, target: np.ndarray) -> None:
    """Move the rows down to this depth, and sum what the search of its nodes needs."""
    for k in range((1 << depth) // 2, 1 << depth if depth else 0):
        if is_split(space, k):
            _partition(space, part, k, depth)
    for k in range(1 << depth, 2 << depth):
        if is_open(space, k):
            _measure(space, part, k, depth, pointer(target, space.starts[part]))
    bundles, n_rows = space.bundles, space.by_column.shape[1]
    for first in range(0, bundles.n_bundles, GROUP):
        codes = pointer(bundles.codes, first * n_rows + space.starts[part] * GROUP)
        bins, n_left = pointer(bundles.first_bins, first), bundles.n_bundles - first
        for pair in range(max(1, (1 << depth) // 2)):
            k = summed_sibling(space, depth, pair)
            for plane in range(len(space.entries) if k else 0):
                share, out = space.shares[part, k], pointer(space.packed[part, pair, plane], 0)
                entries = pointer(_entries(space, plane, depth), share["begin"])
                _sum_group(entries, share["end"] - share["begin"], codes, n_left, bins, out)
                if n_left <= GROUP:
                    spread(bundles.spreads, out)


@inlined
def _partition(space: BinnedSpace, part: int, k: int, depth: int) -> None:
    own, left, right = (
        space.shares[part, k],
        space.shares[part, 2 * k],
        space.shares[part, 2 * k + 1],
    )
    (codes, sides), middle = _split_codes(space, part, k), 0
    for plane in range(len(space.entries)):
        source, out = _entries(space, plane, depth - 1), _entries(space, plane, depth)
        middle = _divide(source, out, own["begin"], own["end"], codes, sides)
    left["begin"], left["end"], right["begin"], right["end"] = (
        own["begin"],
        middle,
        middle,
        own["end"],
    )
    source, out = _entries(space, 0, depth - 1), _entries(space, 0, depth)
    middle = _divide(source, out, own["undrawn_begin"], own["undrawn_end"], codes, sides)
    left["undrawn_begin"], left["undrawn_end"] = own["undrawn_begin"], middle
    right["undrawn_begin"], right["undrawn_end"] = middle, own["undrawn_end"]


@inlined
def _measure(space: BinnedSpace, part: int, k: int, depth: int, y: Any) -> None:
    share, facts, weighted = space.shares[part, k], space.facts[k], len(space.weight) > 0
    amounts, weights = _entries(space, 0, depth), _entries(space, int(weighted), depth)
    begin, end = share["begin"], share["end"]
    first = other = y[amounts[begin] & ROW_MASK] if end > begin else 0.0
    for i in range(begin, end):
        other = y[amounts[i] & ROW_MASK]
        if other != first:
            break
    mean, scale, scatter = facts["mean_slope"], facts["scatter_scale"], 0
    for i in range(begin, end if space.recipe.level_charge + space.recipe.side_charge else begin):
        weight = weights[i] >> ROW_BITS if weighted else 1
        scatter += scatter_term(amounts[i] >> ROW_BITS, weight, mean, scale)
    share["first_target"], share["other_target"], share["scatter"] = first, other, scatter


@helper
def _sum_group(entries: Any, n: int, codes: Any, count: int, first_bins: Any, out: Any) -> None:
    for b in range(first_bins[0], first_bins[GROUP]):
        out[b] = 0
    if count > 6:  # each call is compiled with its constant folded in
        _add_entries(entries, n, codes, 8, first_bins, out)
    elif count > 4:
        _add_entries(entries, n, codes, 6, first_bins, out)
    elif count > 2:
        _add_entries(entries, n, codes, 4, first_bins, out)
    else:
        _add_entries(entries, n, codes, 2, first_bins, out)


@inlined
def _add_entries(entries: Any, n: int, codes: Any, count: int, first: Any, out: Any) -> None:
    at = first[0], first[1], first[2], first[3], first[4], first[5], first[6], first[7]
    for i in range(n):
        prefetch(pointer(codes, (entries[min(i + _AHEAD, n - 1)] & ROW_MASK) * GROUP))
        own, term = pointer(codes, (entries[i] & ROW_MASK) * GROUP), entries[i] & ~ROW_MASK | 1
        for column in range(count):
            pointer(out, at[column])[own[column]] += term


@helper
def mark_leaves(space: BinnedSpace, part: int, leaves: np.ndarray) -> None:
    """The last splits move no rows."""
    out, n_inner = pointer(leaves, space.starts[part]), len(space.sides)
    for k in range(1, n_inner):
        if space.heap[k]["size"] == 0 or (is_split(space, k) and 2 * k < n_inner):
            continue
        share, place = space.shares[part, k], space.places[k]
        entries, is_parent = _entries(space, 0, space.heap[k]["depth"]), is_split(space, k)
        codes, sides = _split_codes(space, part, k)
        drawn, undrawn = (
            (share["begin"], share["end"]),
            (share["undrawn_begin"], share["undrawn_end"]),
        )
        for begin, end in (drawn, undrawn):
            for i in range(begin, end):
                row = entries[i] & ROW_MASK
                out[row] = place + 1 + sides[codes[row]] if is_parent else place
