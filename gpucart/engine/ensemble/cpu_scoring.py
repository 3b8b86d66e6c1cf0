"""Add an ensemble's trees to the scores of rows, on the CPU engine's threads."""

from typing import NamedTuple

import numpy as np

from gpucart.compiling import inlined, kernel
from gpucart.engine.cpu.common import Matrix, side_by, value_at
from gpucart.engine.cpu.machine import pointer
from gpucart.engine.cpu.threads import KernelThreads, claim
from gpucart.tree.packed import Packed
from gpucart.tree.records import BELOW, LEFT, UNDECIDED

_WALKERS = 256  # rows that step down together, so that their cache misses overlap
_CACHED_BYTES = 1 << 20
# Rows per task. Trees that do not fit in cache together are worth loading for more rows.
_FEW_ROWS, _MANY_ROWS = 1 << 10, 1 << 15
_ALL_ROWS = np.empty(0, np.int32)


class _Trees(NamedTuple):
    """A `Packed`, as a kernel can take it."""

    starts: np.ndarray
    steps: np.ndarray
    amounts: np.ndarray
    outputs: np.ndarray
    levels: np.ndarray


def add_to_scores(
    threads: KernelThreads,
    trees: Packed,
    X: np.ndarray,
    rows: np.ndarray | None,
    scores: np.ndarray,
) -> None:
    n = len(X if rows is None else rows)
    if n == 0:
        return
    most = _FEW_ROWS if trees.tree_bytes.sum() < _CACHED_BYTES else _MANY_ROWS
    n_tasks = min(threads.count * -(-n // (most * threads.count)), -(-n // _WALKERS))
    records = _Trees(trees.starts, trees.steps, trees.amounts, trees.outputs, trees.levels)
    chosen = _ALL_ROWS if rows is None else rows
    threads.run(n_tasks, add_trees, records, threads.pin(X), chosen, n, n_tasks, scores)


@inlined
def _next_step(step: np.void, here: int, levels: np.ndarray, value: float) -> np.int64:
    if np.isnan(value) | (step["kind"] != BELOW):
        side = side_by(step, levels, value)
        if side == UNDECIDED:
            side = step["fallback"]
        if side == UNDECIDED:
            return np.int64(here + 1)
        return np.int64(step["left"] if side == LEFT else step["right"])
    left = np.int64(step["left"])  # no branch, since it would be mispredicted half the time
    return left + ((step["right"] - left) & -np.int64(value > step["cut"]))


@kernel
def add_trees(
    queue: np.ndarray,
    trees: _Trees,
    X: Matrix,
    rows: np.ndarray,
    n_rows: int,
    n_tasks: int,
    scores: np.ndarray,
) -> None:
    """A task is a stretch of the given rows, or of all rows if none are given."""
    starts, steps, amounts, outputs, levels = trees
    space, width = np.empty(3 * _WALKERS, np.int64), scores.shape[1]
    for task in claim(queue, n_tasks):
        row_of, at = pointer(space, 0), pointer(space, _WALKERS)
        walking, totals = pointer(space, 2 * _WALKERS), pointer(scores, 0)
        begin, end = n_rows * task // n_tasks, n_rows * (task + 1) // n_tasks
        for tree in range(len(starts) - 1):
            first_step, first_entry = starts[tree, 0], starts[tree, 1]
            splits = starts[tree + 1, 0] > first_step
            amount_of, output_of = pointer(amounts, first_entry), pointer(outputs, first_entry)
            for first in range(begin, end, _WALKERS):
                count = min(_WALKERS, end - first)
                for i in range(count):
                    row_of[i] = pointer(rows, first)[i] if len(rows) else first + i
                    walking[i], at[i] = i, 0 if splits else -1
                n_walking = count if splits else 0
                while n_walking:
                    n_still = 0
                    for j in range(n_walking):
                        i = walking[j]
                        step = steps[np.uint64(first_step + at[i])]
                        value = value_at(X, row_of[i], step["feature"])
                        onward = _next_step(step, at[i], levels, value)
                        at[i], walking[n_still] = onward, i
                        n_still += onward >= 0
                    n_walking = n_still
                for i in range(count):
                    entry = ~at[i]
                    while output_of[entry] < 0:
                        totals[~np.int64(output_of[entry]) * width + row_of[i]] += amount_of[entry]
                        entry += 1
                    totals[output_of[entry] * width + row_of[i]] += amount_of[entry]
