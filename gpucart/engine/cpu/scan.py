"""Sort each surviving bin, and try every cut in it and the one at its end."""

import numpy as np

from gpucart.compiling import kernel
from gpucart.engine.base import Recipe
from gpucart.engine.cpu.common import Rows, key_value, raise_floor, statistic
from gpucart.engine.cpu.gains import gain_of, kind_of, make_judge
from gpucart.engine.cpu.machine import pointer, prefetch
from gpucart.engine.cpu.sorting import make_sort_space, sort_cells
from gpucart.engine.cpu.threads import claim
from gpucart.engine.staged.stages import MISSING_BIN, N_BINS


@kernel
def scan_survivors(
    queue: np.ndarray,
    rows: Rows,
    recipe: Recipe,
    units: np.ndarray,
    facts: np.ndarray,
    first_column: int,
    only_value: np.ndarray,
    through: np.ndarray,
    highest: np.ndarray,
    order: np.ndarray,
    slots: np.ndarray,
    starts: np.ndarray,
    counts: np.ndarray,
    all_keys: np.ndarray,
    all_members: np.ndarray,
    floors: np.ndarray,
    cuts: np.ndarray,
) -> None:
    """Survivors are taken in the given `order`, and skipped once the floor has passed them."""
    most = 0
    for count in counts:
        most = max(most, count)
    space, left = make_sort_space(most), np.empty(through.shape[1], np.int64)
    n_columns = len(highest) // N_BINS // len(facts)
    for task in claim(queue, len(order)):
        s = order[task]
        slot, b = slots[s], slots[s] % N_BINS
        index, column = slot // N_BINS // n_columns, first_column + slot // N_BINS % n_columns
        floor = floors[index, column]
        cuts[s, 0], cuts[s, 4] = -1.0, slot
        if highest[slot] < floor:
            continue
        keys, members = all_keys[starts[s] :][: counts[s]], all_members[starts[s] :][: counts[s]]
        sort_cells(keys, members, space)

        node, totals = facts[index], pointer(through, (slot - b + MISSING_BIN) * len(left))
        judge, sums = make_judge(recipe, node, len(left) - 2, units), pointer(left, 0)
        for field in range(len(left)):
            sums[field] = through[slot - 1, field] if b else 0
        best, kind, lower, upper = -1.0, 0, np.inf, np.inf
        for i in range(len(keys) - 1):
            prefetch(pointer(rows.target, node["begin"] + members[min(i + 16, len(keys) - 1)]))
            k, amount, weight = statistic(rows, node["begin"] + members[i], node)
            sums[0] += 1
            sums[1] += weight
            sums[2 + k] += amount
            gain = gain_of(judge, sums, totals, floor) if keys[i] != keys[i + 1] else -1.0
            if gain > best:
                best, kind = gain, kind_of(judge, sums, totals)
                lower, upper = key_value(keys[i]), key_value(keys[i + 1])
        sums = pointer(through, slot * len(left))
        gain = gain_of(judge, sums, totals, floor)
        if gain > best:
            best, kind, lower, upper = gain, kind_of(judge, sums, totals), np.inf, np.inf
            after = b + 1
            while through[slot - b + after, 0] == sums[0]:
                after += 1
            if only_value[column, b] < only_value[column, after] < np.inf:  # NaN for other bins
                lower, upper = only_value[column, b], only_value[column, after]
        cuts[s, 0], cuts[s, 1], cuts[s, 2], cuts[s, 3] = best, kind, lower, upper
        raise_floor(floors, index, column, best)
