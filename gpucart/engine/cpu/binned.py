"""Grow a binned tree in one call, since most levels take less time than Python would."""

import time

import numpy as np

from gpucart.compiling import helper, kernel, make_callable
from gpucart.engine import binned
from gpucart.engine.base import Job
from gpucart.engine.binned import put_in_preorder
from gpucart.engine.cpu import binned_space as kinds
from gpucart.engine.cpu.binned_rows import fill_entries, find_largest, mark_leaves, pass_rows
from gpucart.engine.cpu.binned_search import SearchRoom, open_root, search_pair
from gpucart.engine.cpu.binned_space import BinnedSpace, count_lanes, make_space
from gpucart.engine.cpu.by_reference import by_reference
from gpucart.engine.cpu.machine import atomic_add, observe, pointer, publish_add
from gpucart.engine.cpu.subsets import make_level_space
from gpucart.engine.cpu.threads import KernelThreads
from gpucart.engine.staged.stages import N_BINS
from gpucart.engine.threads import ALL_CLAIMED
from gpucart.table.sample import Sample
from gpucart.tree.records import LEFT, NODE, RIGHT, RULE, Grown, raw

for _formula in (binned.tree_scale, binned.tree_scatter_scale, put_in_preorder):
    make_callable(_formula)

_PATIENCE = 1 << 19  # looks at the count of finished tasks, before a thread gives up its core
_LONGEST_PAUSE = 2e-3  # seconds
_NO_TASK, _NONE_LEFT = -1, -2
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
    held, pause, claimed = _NO_TASK, 0.0, 0
    while (held := grow_binned(queue, held, *given)) != _NONE_LEFT and queue[0] < ALL_CLAIMED:
        # The thread that this one waits for may need the core.
        pause = min(2 * pause + 1e-4, _LONGEST_PAUSE) if queue[0] == claimed else 0.0
        claimed = queue[0]
        time.sleep(pause)


@kernel
def grow_binned(
    queue: np.ndarray,
    held: int,
    space: BinnedSpace,
    target: np.ndarray,
    drawn: np.ndarray,
    leaves: np.ndarray,
) -> int:
    """Do tasks until there is _NONE_LEFT. After a long wait, return the task held, or _NO_TASK."""
    present, columns = np.empty(N_BINS, np.int64), np.empty(len(space.factors), np.int64)
    room = SearchRoom(make_level_space(N_BINS, 1), present, columns)
    return _work(queue, held, by_reference(space), target, drawn, leaves, by_reference(room))


@helper
def _work(
    queue: np.ndarray,
    held: int,
    space: BinnedSpace,
    target: np.ndarray,
    drawn: np.ndarray,
    leaves: np.ndarray,
    room: SearchRoom,
) -> int:
    n_done = pointer(space.counters, 0)
    while True:  # a task is claimed only once it can start, so a thread seldom sleeps on one
        upcoming = observe(pointer(queue, 0)) if held == _NO_TASK else held
        if upcoming >= len(space.tasks):
            return _NONE_LEFT
        task, looks = space.tasks[upcoming], 0
        while observe(n_done) < task["follows"]:
            looks += 1
            if looks == _PATIENCE:
                return held
        if held == _NO_TASK:
            held = atomic_add(pointer(queue, 0), 1)
            continue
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
            search_pair(space, depth, index, room)
        elif kind == kinds.PUT_IN_ORDER:
            put_in_preorder(space.heap, space.places, space.preorder)
        else:
            mark_leaves(space, index, leaves)
        publish_add(n_done, 1)
        held = _NO_TASK
