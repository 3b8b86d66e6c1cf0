"""Sort each surviving bin, and try every cut in it and the one at its end."""

import numpy as np

from gpucart.compiling import kernel
from gpucart.engine.cpu.common import Search, key_value, raise_floor, statistic
from gpucart.engine.cpu.gains import column_judge, gain_of, kind_of
from gpucart.engine.cpu.gather import Cells
from gpucart.engine.cpu.machine import pointer, prefetch
from gpucart.engine.cpu.sorting import make_sort_space, sort_cells
from gpucart.engine.cpu.threads import claim
from gpucart.engine.staged.stages import LAST_BIN, MISSING_BIN, N_BINS, Bounds, Survivors
from gpucart.engine.threads import Threads


def scan_survivors(
    threads: Threads,
    search: Search,
    only_value: np.ndarray,
    bounds: Bounds,
    survivors: Survivors,
    cells: tuple[np.ndarray, ...],
) -> np.ndarray:
    """Each survivor's best cut. `only_value` is, by column and bin, NaN unless it holds one."""
    cuts = np.empty((len(survivors.slots), 5))
    order = np.argsort(-bounds.highest[survivors.slots])  # likely winners raise the floors
    threads.run(len(cuts), _scan, search, only_value, bounds, survivors, order, Cells(*cells), cuts)
    return cuts


@kernel
def _scan(
    queue: np.ndarray,
    search: Search,
    only_value: np.ndarray,
    bounds: Bounds,
    survivors: Survivors,
    order: np.ndarray,
    cells: Cells,
    cuts: np.ndarray,
) -> None:
    """Survivors are taken in the given `order`, and skipped once the floor has passed them."""
    rows, through, most = search.rows, bounds.through, 0
    for count in survivors.counts:
        most = max(most, count)
    space, left = make_sort_space(most), np.empty(through.shape[1], np.int64)
    for turn in claim(queue, len(order)):
        s = order[turn]
        slot, start, end = (
            survivors.slots[s],
            survivors.starts[s],
            survivors.starts[s] + survivors.counts[s],
        )
        task, b = divmod(slot, N_BINS)
        index, own = divmod(task, search.searched.shape[1])
        column = search.first_column + own
        floor = search.floors[index, column]
        cuts[s, 0], cuts[s, 4] = -1.0, slot
        if bounds.highest[slot] < floor:
            continue
        keys, members = cells.keys[start:end], cells.members[start:end]
        sort_cells(keys, members, space)

        node, totals = search.facts[index], pointer(through, (slot - b + MISSING_BIN) * len(left))
        judge, sums = column_judge(search, task, through), pointer(left, 0)
        for field in range(len(left)):
            sums[field] = through[slot - 1, field] if b else bounds.before[task, field]
        best, kind, lower, upper = -1.0, 0, np.inf, np.inf
        for i in range(len(keys) - 1):
            prefetch(pointer(rows.target, node["begin"] + members[min(i + 16, len(keys) - 1)]))
            k, amount, weight = statistic(rows, node["begin"] + members[i], node)
            sums[0] += 1
            sums[1] += weight
            sums[2 + k] += amount
            gain = gain_of(judge, sums, totals, floor) if keys[i] != keys[i + 1] else -1.0
            if gain > best:
                best, kind = gain, kind_of(judge.criterion, sums, totals)
                lower, upper = key_value(keys[i]), key_value(keys[i + 1])
        sums = pointer(through, slot * len(left))
        gain = gain_of(judge, sums, totals, floor)
        if gain > best:
            best, kind, lower, upper = gain, kind_of(judge.criterion, sums, totals), np.inf, np.inf
            after = b + 1
            while through[slot - b + after, 0] == sums[0]:
                after += 1
            if after == MISSING_BIN:
                cuts[s, 4] = slot - b + LAST_BIN
            elif only_value[column, b] < only_value[column, after] < np.inf:  # NaN for other bins
                lower, upper = only_value[column, b], only_value[column, after]
        cuts[s, 0], cuts[s, 1], cuts[s, 2], cuts[s, 3] = best, kind, lower, upper
        raise_floor(search, task, best)
