"""The CUDA engine's face: its device, its memory, and routing rows down a finished tree."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import cupy
import numpy as np

from gpucart.engine.cuda import subtrees
from gpucart.engine.cuda.launch import launch, matrix_struct, upload
from gpucart.engine.cuda.stages import THREADS, CudaStages
from gpucart.engine.grown import NODE, Grown
from gpucart.engine.staged.binning import Edges
from gpucart.engine.staged.growth import StagedGrower
from gpucart.engine.staged.stages import Tuning
from gpucart.engine.threads import Threads
from gpucart.engine.timing import timed
from gpucart.errors import DeviceError
from gpucart.table.arrays import Array, on_device
from gpucart.table.sample import Sample

_UPLOAD_BYTES = 64 << 20  # CuPy stages each upload in a pinned buffer, which it then keeps
_ROW_BYTES = 64  # target and weight, their two halves, row numbers, and temporary copies
_CELL_BYTES = 80  # a gathered cell, with what sorting it takes
_RULE_BYTES = 128  # per row of a subtree, with the default surrogates and competitors
_LEAST_WORKING_BYTES = 16 << 20


def default_tuning(sample: Sample, free_bytes: int) -> Tuning:
    """Batches take what memory the table leaves, up to sizes that fill any GPU."""
    n_rows, n_columns = sample.X.shape
    share = max(free_bytes - n_rows * (n_columns + _ROW_BYTES), _LEAST_WORKING_BYTES) // 4
    node_bytes = NODE.itemsize + 8 * sample.n_classes + _RULE_BYTES
    node_bytes += 4 * subtrees.LEVELS_PER_CELL * int((sample.n_levels > 0).sum())
    return Tuning(
        subtree_rows=subtrees.default_rows(sample),
        tile_rows=16384,
        histogram_bytes=min(share, 2 << 30),
        gather_cells=min(share // _CELL_BYTES, 1 << 27),
        subtree_batch_rows=min(share // (4 * node_bytes), 1 << 21),
        forest_rows=min(share // _ROW_BYTES, 1 << 24),
    )


class CudaEngine:
    def __init__(self, index: int | None, n_threads: int = 1, turn: int | None = None) -> None:
        """Raises DeviceError unless a kernel really runs on the device.

        Processes that share out a machine's GPUs give their `turn` in place of an index.
        """
        try:
            count = cupy.cuda.runtime.getDeviceCount()
        except RuntimeError as error:
            raise DeviceError(f"no CUDA GPU is available ({_first_line(error)})") from error
        if turn is not None and count:
            index = turn % count
        if (index or 0) >= count:
            raise DeviceError(f"there is no GPU cuda:{index or 0}; CUDA finds {count}")
        self.threads = Threads(n_threads)
        self._device = cupy.cuda.Device(index)
        self.name = "cuda" if self._device.id == 0 else f"cuda:{self._device.id}"
        try:
            with self._device:
                leaf = Grown(np.zeros(1, NODE), np.empty((1, 0)))
                leaf.nodes["feature"] = -1
                self.route(leaf, cupy.zeros((1, 1))).get()
        except Exception as error:  # CuPy's compile errors derive from nothing narrower
            raise DeviceError(f"the GPU cannot run gpucart ({_first_line(error)})") from error

    @contextmanager
    def running(self) -> Iterator[None]:
        try:
            with self._device:
                yield
        except cupy.cuda.memory.OutOfMemoryError as error:
            raise DeviceError(f"the GPU ran out of memory ({_first_line(error)})") from error
        finally:
            self.threads.close()

    def on_this_thread(self) -> AbstractContextManager[object]:
        return cupy.cuda.Device(self._device.id)

    def has_room_for(self, X: Array) -> bool:
        return _bytes_to_fit(X) + X.nbytes < self._free_bytes()

    def _free_bytes(self) -> int:
        with self._device:
            return self._device.mem_info[0] + cupy.get_default_memory_pool().free_bytes()

    def _require(self, needed: int) -> None:
        if needed > (free := self._free_bytes()):
            raise DeviceError(
                f"the GPU has {free / 1e6:,.0f} MB free, but this table needs "
                f"{needed / 1e6:,.0f} MB more; use device cpu"
            )

    def place(self, array: Array) -> Array:
        if on_device(array):
            placed = cupy.asarray(array)  # copies only from another GPU
            return cupy.ascontiguousarray(placed) if placed.ndim == 1 else placed
        if array.ndim == 2 and array.flags.f_contiguous and not array.flags.c_contiguous:
            return self.place(array.T).T
        self._require(array.nbytes)
        with timed("upload", self._device.synchronize):
            placed = cupy.empty(array.shape, array.dtype)
            step = max(1, _UPLOAD_BYTES // max(1, array[:1].nbytes))
            for first in range(0, len(array), step):
                placed[first : first + step] = upload(array[first : first + step])
        return placed

    def grower(self, sample: Sample) -> StagedGrower:
        return StagedGrower(self.stages(sample), sample)

    def stages(self, sample: Sample, edges: Edges | None = None) -> CudaStages:
        self._require(_bytes_to_fit(sample.X))
        return CudaStages(sample, self.threads, default_tuning(sample, self._free_bytes()), edges)

    def route(self, tree: Grown, X: Array, rows: np.ndarray | None = None) -> Array:
        n = len(X if rows is None else rows)
        leaves, details = cupy.empty(n, np.int32), [None] * 3
        if len(tree.levels) or (n and bool(cupy.isnan(X.min()))):  # they are most of its bytes
            details = [upload(records) for records in (tree.nodes, tree.rules, tree.levels)]
        where = (
            matrix_struct(X),
            upload(tree.routes),
            *details,
            None if rows is None else upload(rows),
        )
        launch("route_rows", -(-n // THREADS), THREADS, *where, n, leaves)
        return leaves

    def node_losses(
        self, tree: Grown, leaves: Array, sample: Sample, rows: np.ndarray, root: float, kind: int
    ) -> np.ndarray:
        n, shape = len(rows), (len(tree.nodes), 3)
        paths = upload(tree.routes), upload(tree.nodes["value"]), upload(rows), leaves, n
        losses = sample.y, sample.w, sample.exposure, root, kind
        largest, sums = cupy.zeros(shape), cupy.zeros(shape, np.int64)
        for out in (None, sums):
            launch("sum_losses", -(-n // THREADS), THREADS, *paths, *losses, largest, out)
        launch("unscale_losses", -(-sums.size // THREADS), THREADS, sums.size, n, sums, largest)
        return largest.get()


def _bytes_to_fit(X: Array) -> int:
    return X.shape[0] * (X.shape[1] + _ROW_BYTES) + _LEAST_WORKING_BYTES


def _first_line(error: Exception) -> str:
    return (str(error).splitlines() or [type(error).__name__])[0].rstrip(".")
