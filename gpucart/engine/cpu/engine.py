"""The CPU engine's face: its threads, its tuning, and routing rows down a finished tree."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from gpucart.engine.cpu import routing
from gpucart.engine.cpu.common import matrix_of
from gpucart.engine.cpu.stages import CpuStages
from gpucart.engine.cpu.threads import Threads
from gpucart.engine.staged.growth import StagedGrower
from gpucart.engine.staged.stages import Tuning
from gpucart.table.arrays import Array, to_host
from gpucart.table.sample import Sample

_ALL_ROWS = np.empty(0, np.int32)


def default_tuning(sample: Sample, n_threads: int) -> Tuning:
    n_rows, n_columns = sample.X.shape
    return Tuning(
        subtree_rows=8192,
        tile_rows=32768,
        histogram_bytes=8 << 20,
        gather_cells=max(1 << 18, n_rows * n_columns // 10),
        subtree_batch_rows=n_threads << 18,
    )


class CpuEngine:
    name = "cpu"

    def __init__(self, n_threads: int) -> None:
        self._threads = Threads(n_threads)

    @contextmanager
    def running(self) -> Iterator[None]:
        try:
            yield
        finally:
            self._threads.close()

    def has_room_for(self, X: Array) -> bool:
        return True

    def place(self, array: Array) -> np.ndarray:
        return to_host(array)

    def grower(self, sample: Sample) -> StagedGrower:
        tuning = default_tuning(sample, self._threads.count)
        return StagedGrower(CpuStages(sample, self._threads, tuning), sample)

    def route(self, routes: np.ndarray, X: np.ndarray) -> np.ndarray:
        return self._leaves(routes, X, _ALL_ROWS, len(X))

    def held_out_sums(
        self, routes: np.ndarray, values: np.ndarray, sample: Sample, rows: np.ndarray, root: float
    ) -> np.ndarray:
        leaves = self._leaves(routes, sample.X, rows, len(rows))
        by_leaf = np.sort(leaves.astype(np.int64) << 32 | rows)
        rows = by_leaf & 0xFFFFFFFF
        ranges, sums = np.empty((len(routes), 2), np.int32), np.empty((len(routes), 3))
        routing.node_ranges(routes, by_leaf >> 32, ranges)
        y, w = sample.y[rows], np.ones(len(rows)) if sample.w is None else sample.w[rows]
        n_blocks = -(-len(routes) // routing.BLOCK_NODES)
        classify = sample.n_classes > 0
        self._threads.run(n_blocks, routing.sum_losses, ranges, values, y, w, root, classify, sums)
        return sums

    def _leaves(self, routes: np.ndarray, X: np.ndarray, rows: np.ndarray, n: int) -> np.ndarray:
        leaves = np.empty(n, np.int32)

        def work(queue: np.ndarray) -> None:  # holds X, should a thread outlive an interrupt
            routing.route_rows(queue, matrix_of(X), routes, rows, leaves)

        self._threads.run(n // (16 * routing.BLOCK_ROWS), work)
        return leaves
