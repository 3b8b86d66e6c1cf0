"""The CUDA engine's face: its device, its memory, and routing rows down a finished tree."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import cupy
import numpy as np

from gpucart.engine.base import BinnedGrower, Job
from gpucart.engine.cuda import subtrees
from gpucart.engine.cuda.binned import CudaBinnedGrower
from gpucart.engine.cuda.launch import count_multiprocessors, launch, matrix_struct, upload
from gpucart.engine.cuda.stages import THREADS, CudaStages, code_bytes
from gpucart.engine.ensemble.cuda import CudaLoops
from gpucart.engine.staged.binning import Edges
from gpucart.engine.staged.growth import StagedGrower
from gpucart.engine.staged.stages import N_BINS, Tuning
from gpucart.engine.threads import Threads
from gpucart.engine.timing import timed
from gpucart.errors import DeviceError
from gpucart.table.arrays import Array, on_device
from gpucart.table.sample import Sample
from gpucart.tree.records import NODE, Grown

_UPLOAD_BYTES = 64 << 20  # CuPy stages each upload in a pinned buffer, which it then keeps
_ROW_BYTES = 64  # target and weight, their two halves, row numbers, and temporary copies
_CELL_BYTES = 80  # a gathered cell, with what sorting it takes
_RULE_BYTES = 128  # per row of a subtree, with the default surrogates and competitors
_SLOT_BYTES = 100  # a bin of a histogram, with its bounds and its place among the survivors
_LEAST_WORKING_BYTES = 16 << 20
_TREES_AT_ONCE = 4  # enough that one has work for the GPU while the others are with the host

_idle_streams: defaultdict[int, list[Any]] = defaultdict(list)  # by GPU; each keeps its own pool


def default_tuning(sample: Sample, free_bytes: int) -> Tuning:
    """Batches take what memory the table leaves, up to sizes that fill any GPU."""
    share = max(free_bytes - _bytes_to_fit(sample.X), 0) // 4 + _LEAST_WORKING_BYTES // 4
    histogram_bytes = min(share, 2 << 30)
    return Tuning(
        subtree_rows=subtrees.default_rows(sample, histogram_bytes),
        # Two for each multiprocessor, but enough rows to be worth a block's own histograms.
        tile_rows=int(np.clip(-(-len(sample.X) // (2 * count_multiprocessors())), 2048, 65536)),
        histogram_bytes=histogram_bytes,
        gather_cells=min(share // _CELL_BYTES, 1 << 27),
        subtree_batch_rows=min(share // _subtree_row_bytes(sample), 1 << 24),
        forest_rows=min(share // _ROW_BYTES, 1 << 24),
    )


def _subtree_row_bytes(sample: Sample) -> int:
    """A row may make two nodes, which lie in memory twice while they are put in order."""
    levels = 4 * subtrees.LEVELS_PER_CELL * int((sample.n_levels > 0).sum())
    return 4 * (NODE.itemsize + 8 * sample.n_classes + _RULE_BYTES + levels)


def _tree_bytes(sample: Sample, tuning: Tuning) -> int:
    """The most that one growing tree takes."""
    n_rows, n_columns = sample.X.shape
    bins = np.maximum(sample.n_levels, N_BINS).sum() * -(-n_rows // tuning.subtree_rows)
    histograms = min(tuning.histogram_bytes, _SLOT_BYTES * max(1, sample.n_classes) * int(bins))
    cells = min(tuning.gather_cells, n_rows * n_columns) * _CELL_BYTES
    finished = min(tuning.subtree_batch_rows, n_rows) * _subtree_row_bytes(sample)
    return n_rows * _ROW_BYTES + 2 * histograms + cells + finished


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

    @property
    def loops(self) -> CudaLoops:
        return CudaLoops(self)

    @contextmanager
    def running(self) -> Iterator[None]:
        try:
            with self._device:
                yield
        except MemoryError as error:
            is_from_sort = "bad_alloc" in str(error)  # Thrust's, which CuPy passes on as it is
            if not (is_from_sort or isinstance(error, cupy.cuda.memory.OutOfMemoryError)):
                raise
            raise DeviceError(f"the GPU ran out of memory ({_first_line(error)})") from error
        finally:
            self.threads.close()

    def on_this_thread(self) -> AbstractContextManager[object]:
        return cupy.cuda.Device(self._device.id)

    @contextmanager
    def on_own_stream(self) -> Iterator[None]:
        """The stream waits for the default one, and so for the table and whatever it is handed."""
        idle = _idle_streams[self._device.id]
        with self.on_this_thread():
            try:
                stream = idle.pop()
            except IndexError:
                stream = cupy.cuda.Stream(non_blocking=False)
            with stream:
                yield
            stream.synchronize()
            idle.append(stream)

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
            return _upload_in_pieces(array)

    def grower(self, sample: Sample) -> StagedGrower:
        stages = self.stages(sample)
        room = self._free_bytes() // _tree_bytes(sample, stages.tuning)
        return StagedGrower(stages, sample, int(np.clip(room, 1, _TREES_AT_ONCE)))

    def binned_grower(self, sample: Sample, edges: np.ndarray, job: Job) -> BinnedGrower:
        stages = self.stages(sample, Edges(edges, np.ones(edges.shape, bool)))
        return CudaBinnedGrower(self, stages, sample, edges, job)

    def stages(self, sample: Sample, edges: Edges | None = None) -> CudaStages:
        self._require(_bytes_to_fit(sample.X))
        return CudaStages(sample, self.threads, default_tuning(sample, self._free_bytes()), edges)

    def route(self, tree: Grown, X: Array, rows: Array | None = None) -> Array:
        n, chosen = len(X if rows is None else rows), None if rows is None else upload(rows)
        leaves, needs_details = cupy.empty(n, np.int32), cupy.zeros(1, np.int32)
        given = matrix_struct(X), _upload_in_pieces(tree.routes)
        out = chosen, n, leaves, needs_details
        if not len(tree.levels):
            launch("route_rows", -(-n // THREADS), THREADS, *given, None, None, None, *out)
        if len(tree.levels) or needs_details.item():
            details = map(_upload_in_pieces, (tree.nodes, tree.rules, tree.levels))
            launch("route_rows", -(-n // THREADS), THREADS, *given, *details, *out)
        return leaves

    def node_losses(
        self, tree: Grown, leaves: Array, sample: Sample, rows: Array, root: float, kind: int
    ) -> np.ndarray:
        n, shape = len(rows), (len(tree.nodes), 3)
        held = upload(rows), leaves, cupy.argsort(leaves), n
        paths = *map(_upload_in_pieces, (tree.routes, tree.nodes["value"])), *held
        losses = sample.y, sample.w, sample.exposure, root, kind
        largest, sums = cupy.zeros(shape), cupy.zeros(shape, np.int64)
        for out in (None, sums):
            launch("sum_losses", -(-n // THREADS), THREADS, *paths, *losses, largest, out)
        launch("unscale_losses", -(-sums.size // THREADS), THREADS, sums.size, n, sums, largest)
        return largest.get()


def _upload_in_pieces(array: np.ndarray) -> Array:
    if array.nbytes <= _UPLOAD_BYTES:
        return upload(array)
    array = array.view(np.uint8) if array.dtype.names else array
    placed, step = cupy.empty(array.shape, array.dtype), max(1, _UPLOAD_BYTES // array[:1].nbytes)
    for first in range(0, len(array), step):
        placed[first : first + step] = upload(array[first : first + step])
    return placed


def _bytes_to_fit(X: Array) -> int:
    return X.shape[0] * (code_bytes(X.shape[1]) + _ROW_BYTES) + _LEAST_WORKING_BYTES


def _first_line(error: Exception) -> str:
    return (str(error).splitlines() or [type(error).__name__])[0].rstrip(".")
