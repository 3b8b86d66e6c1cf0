"""Sort each surviving bin, and try every cut in it and the one at its end."""

import numpy as np

from gpucart.compiling import helper, inlined, kernel
from gpucart.engine.cpu.common import (
    Rows,
    imbalance,
    key_value,
    raise_floor,
    split_gain,
    statistic,
)
from gpucart.engine.cpu.machine import pointer
from gpucart.engine.cpu.sorting import INSERTION_LIMIT, MAX_BUCKETS, SortSpace, sort_cells
from gpucart.engine.cpu.threads import claim
from gpucart.engine.staged.stages import N_BINS


@kernel
def scan_survivors(
    queue: np.ndarray,
    rows: Rows,
    facts: np.ndarray,
    totals: np.ndarray,
    min_leaf: int,
    through: np.ndarray,
    highest: np.ndarray,
    order: np.ndarray,
    slots: np.ndarray,
    starts: np.ndarray,
    counts: np.ndarray,
    keys: np.ndarray,
    members: np.ndarray,
    floor: np.ndarray,
    cuts: np.ndarray,
) -> None:
    """Survivors are taken in the given `order`, and skipped once the floor has passed them."""
    most = 0
    for count in counts:
        most = max(most, count)
    space = SortSpace(
        np.empty(most, np.int64),
        np.empty(most, np.uint32),
        np.empty(MAX_BUCKETS, np.int64),
        np.empty((most // INSERTION_LIMIT + 1, 2), np.int64),
    )
    left = np.empty(through.shape[1], np.int64)
    slots_per_node = len(highest) // len(facts)
    for task in claim(queue, len(order)):
        s = order[task]
        slot, index = slots[s], slots[s] // slots_per_node
        cuts[s, 0] = -1.0
        if highest[slot] < floor[index]:
            continue
        cells = slice(starts[s], starts[s] + counts[s])
        sort_cells(keys[cells], members[cells], space)
        for field in range(len(left)):
            left[field] = through[slot - 1, field] if slot % N_BINS else 0
        node = facts[index]
        gain, value = _scan_inside(
            rows, node, totals[index], min_leaf, keys[cells], members[cells], left
        )
        edge = _gain_at(through[slot], node, totals[index], min_leaf)
        cuts[s, 0], cuts[s, 1] = (edge, np.inf) if edge > gain else (gain, value)
        cuts[s, 2] = _next_bin(through, slot)
        raise_floor(floor, index, cuts[s, 0])


@inlined
def _gain_at(left: np.ndarray, node: np.void, totals: np.ndarray, min_leaf: int) -> float:
    if not min_leaf <= left[0] <= node["n"] - min_leaf:
        return -1.0
    numerator = 0.0
    for k in range(len(totals)):
        numerator += imbalance(left[2 + k], left[1], totals[k], node["weight"])
    return split_gain(numerator, left[1], node["weight"])


@helper
def _scan_inside(
    rows: Rows,
    node: np.void,
    totals: np.ndarray,
    min_leaf: int,
    keys: np.ndarray,
    members: np.ndarray,
    left: np.ndarray,
) -> tuple[float, float]:
    """`left` starts as the count, weight and sums before the bin."""
    best, best_key = -1.0, 0
    for i in range(len(keys) - 1):
        k, amount, weight = statistic(rows, node["begin"] + members[i], node)
        left[0] += 1
        left[1] += weight
        pointer(left, 2)[k] += amount
        if keys[i] != keys[i + 1]:
            gain = _gain_at(left, node, totals, min_leaf)
            if gain > best:
                best, best_key = gain, keys[i]
    return best, key_value(best_key)


@helper
def _next_bin(through: np.ndarray, slot: int) -> int:
    own = slot % N_BINS
    for later in range(own + 1, N_BINS):
        if through[slot - own + later, 0] > through[slot, 0]:
            return later
    return own
