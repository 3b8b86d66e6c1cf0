"""Grow a binned tree in one call, since most levels take less time than Python would."""

import time

import numpy as np

from gpucart.compiling import helper, kernel, make_callable
from gpucart.engine import binned
from gpucart.engine.base import Job
from gpucart.engine.binned import put_in_preorder
from gpucart.engine.cpu import binned_space as kinds
from gpucart.engine.cpu.binned_rows import fill_entries, find_largest, mark_leaves, pass_rows
from gpucart.engine.cpu.binned_search import open_root, search_pair
from gpucart.engine.cpu.binned_space import Space, count_lanes, make_space
from gpucart.engine.cpu.by_reference import by_reference
from gpucart.engine.cpu.machine import atomic_add, observe, pointer, publish_add
from gpucart.engine.cpu.subsets import LevelSpace, make_level_space
from gpucart.engine.cpu.threads import KernelThreads
from gpucart.engine.staged.stages import N_BINS
from gpucart.engine.threads import ALL_CLAIMED
from gpucart.table.sample import Sample
from gpucart.tree.records import LEFT, NODE, RIGHT, RULE, Grown, raw

for _formula in (binned.tree_scale, binned.tree_scatter_scale, put_in_preorder):
    make_callable(_formula)

_PATIENCE = 1 << 19  # looks at the count of finished tasks, before a thread gives up its core
_NO_TASK = -1
_NO_RULES = np.empty(0, RULE)


class CpuBinnedGrower:
    def __init__(self, threads: KernelThreads, sample: Sample, edges: np.ndarray, job: Job) -> None:
        self._threads, self._n_lanes = threads, count_lanes(sample, threads)
        self._space = space = make_space(sample, edges, job, threads)
        space.sides[0, :2] = RIGHT, LEFT  # by whether a row is drawn
        self._all_drawn = np.ones(len(sample.X), bool)
        self._heap_bytes, self._preorder = space.heap.view(np.uint8), raw(space.preorder)

    def grow(
        self, target: np.ndarray, drawn: np.ndarray | None, seed: int
    ) -> tuple[Grown, np.ndarray]:
        space, leaves = self._space, np.empty(len(target), np.int32)
        self._heap_bytes[:], space.counters[0], space.counters[1] = 0, 0, seed
        is_drawn = (self._all_drawn if drawn is None else drawn).view(np.uint8)
        self._threads.run(self._n_lanes, _take_tasks, space, target, is_drawn, leaves)
        nodes = self._preorder[: space.heap[1]["size"]].copy().view(NODE)
        return Grown(nodes, np.empty((len(nodes), 0)), _NO_RULES, space.levels.flatten()), leaves


def _take_tasks(queue: np.ndarray, *given: object) -> None:
    held = grow_binned(queue, _NO_TASK, *given)
    while held != _NO_TASK and queue[0] < ALL_CLAIMED:
        time.sleep(0)  # the thread that this one waits for may need the core
        held = grow_binned(queue, held, *given)


@kernel
def grow_binned(
    queue: np.ndarray,
    held: int,
    space: Space,
    target: np.ndarray,
    drawn: np.ndarray,
    leaves: np.ndarray,
) -> int:
    """Do tasks until none is left, or return one that has had to wait long for those before it."""
    room = make_level_space(N_BINS, 1), np.empty(len(space.factors), np.int64)
    return _work(queue, held, by_reference(space), target, drawn, leaves, *room)


@helper
def _work(
    queue: np.ndarray,
    held: int,
    space: Space,
    target: np.ndarray,
    drawn: np.ndarray,
    leaves: np.ndarray,
    levels: LevelSpace,
    columns: np.ndarray,
) -> int:
    n_done = pointer(space.counters, 0)
    held = atomic_add(pointer(queue, 0), 1) if held == _NO_TASK else held
    while held < len(space.tasks):
        task, looks = space.tasks[held], 0
        while observe(n_done) < task["follows"]:
            looks += 1
            if looks == _PATIENCE:
                return held
        kind, depth, index = task["kind"], task["depth"], task["index"]
        if kind == kinds.FIND_LARGEST:
            find_largest(space, index, target, drawn)
        elif kind == kinds.FILL_ENTRIES:
            fill_entries(space, index, target, drawn)
        elif kind == kinds.OPEN_ROOT:
            open_root(space)
        elif kind == kinds.PASS_ROWS:
            pass_rows(space, index, depth, target)
        elif kind == kinds.SEARCH:
            search_pair(space, depth, index, levels, columns)
        elif kind == kinds.PUT_IN_ORDER:
            put_in_preorder(space.heap, space.places, space.preorder)
        else:
            mark_leaves(space, index, leaves)
        publish_add(n_done, 1)
        held = atomic_add(pointer(queue, 0), 1)
    return _NO_TASK
