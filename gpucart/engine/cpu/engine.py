"""The CPU engine's face: its threads, its tuning, and routing rows down a finished tree."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import numpy as np

from gpucart.engine.arithmetic import SQUARED_ERROR, fixed_scale
from gpucart.engine.base import BinnedGrower, Grower, Job
from gpucart.engine.cpu import routing
from gpucart.engine.cpu.binned import CpuBinnedGrower
from gpucart.engine.cpu.common import Splits
from gpucart.engine.cpu.losses import NodeLosses
from gpucart.engine.cpu.stages import CpuStages
from gpucart.engine.cpu.subtree_space import MOST_MEMBERS
from gpucart.engine.cpu.threads import KernelThreads
from gpucart.engine.ensemble.cpu import CpuLoops
from gpucart.engine.staged.binning import Edges
from gpucart.engine.staged.growth import StagedGrower
from gpucart.engine.staged.stages import Tuning
from gpucart.table.arrays import Array, to_host
from gpucart.table.sample import Sample
from gpucart.tree.records import NODE, Grown

_SUBTREE_CELLS = 400_000  # a subtree's lists then fit in a core's own cache
_DRAWN_SUBTREE_CELLS = 800_000  # a tallied column has no lists
_ALL_ROWS = np.empty(0, np.int32)


def default_tuning(sample: Sample, n_threads: int) -> Tuning:
    n_rows, n_columns = sample.X.shape
    return Tuning(
        subtree_rows=int(np.clip(_SUBTREE_CELLS // n_columns, 2048, 16384)),
        tile_rows=int(np.clip(n_rows // (4 * n_threads), 8192, 32768)),
        histogram_bytes=max(2, n_threads) << 22,
        gather_cells=max(1 << 18, n_rows * n_columns // 10),
        subtree_batch_rows=n_threads << 18,
        forest_rows=n_threads << 18,
        drawn_subtree_rows=min(_DRAWN_SUBTREE_CELLS // n_columns, MOST_MEMBERS),
        jobs_in_step=n_threads,
    )


class CpuEngine:
    name = "cpu"

    def __init__(self, n_threads: int) -> None:
        self.threads = KernelThreads(n_threads)
        self.loops = CpuLoops(self.threads)

    @contextmanager
    def running(self) -> Iterator[None]:
        try:
            yield
        finally:
            self.threads.close()

    def on_this_thread(self) -> AbstractContextManager[object]:
        return nullcontext()

    on_own_stream = on_this_thread

    def has_room_for(self, X: Array) -> bool:
        return True

    def place(self, array: Array) -> np.ndarray:
        return to_host(array)

    def grower(self, sample: Sample) -> Grower:
        return StagedGrower(self.stages(sample), sample)

    def binned_grower(self, sample: Sample, edges: np.ndarray, job: Job) -> BinnedGrower:
        return CpuBinnedGrower(self.threads, sample, edges, job)

    def stages(self, sample: Sample, edges: Edges | None = None) -> CpuStages:
        return CpuStages(sample, self.threads, default_tuning(sample, self.threads.count), edges)

    def route(self, tree: Grown, X: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        leaves = np.empty(len(X if rows is None else rows), np.int32)
        splits = Splits(tree.nodes, tree.rules, tree.levels)
        chosen = _ALL_ROWS if rows is None else rows
        n_tasks, table = len(leaves) // (16 * routing.BLOCK_ROWS), self.threads.pin(X)
        self.threads.run(n_tasks, routing.route_rows, table, tree.routes, splits, chosen, leaves)
        return leaves

    def compile_testing(self) -> None:
        """Test a bare root on one row, ahead of the folds that will need the same kernels."""
        root, rows = Grown(np.zeros(1, NODE), np.empty((1, 0))), np.zeros(1, np.int32)
        root.nodes["feature"] = -1
        sample = Sample(np.zeros((1, 1)), np.zeros(1), None, None, 0, rows, rows > 0)
        self.node_losses(root, self.route(root, sample.X), sample, rows, 0.0, SQUARED_ERROR)

    def node_losses(
        self,
        tree: Grown,
        leaves: np.ndarray,
        sample: Sample,
        rows: np.ndarray,
        root: float,
        kind: int,
    ) -> np.ndarray:
        losses = NodeLosses(self.threads, tree, leaves, sample, rows, root, kind)
        scales = fixed_scale(losses.largest(), len(rows))
        return losses.sums(scales) / scales
