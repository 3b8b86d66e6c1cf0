"""The host side of kernels/subtrees.cu: where the work lies, and collecting its nodes."""

import cupy
import numpy as np

from gpucart.engine.base import NODE, Grown, Limits
from gpucart.engine.cuda.launch import launch, max_shared_bytes, struct, upload
from gpucart.table.arrays import Array

MAX_ROWS = 1 << 15  # a member's number has 15 bits

# Below the first size, histograms would be spent on too many tiny nodes. Above the second, too
# few warps would share a multiprocessor. Neither has been tuned on a GPU.
_SHARED_ROWS = (1024, 512, 256)
_SHARED_BYTES = 75 << 10
_SPILLED_ROWS = 2048
_SPILLED_BLOCKS = 2048


def workspace_bytes(capacity: int, n_columns: int, n_statistics: int) -> int:
    """The size of `Space` in subtrees.cu, in whole words."""
    return -(-(capacity * (27 + 4 * n_columns) + n_statistics * 268) // 8) * 8


def default_rows(n_columns: int, n_statistics: int) -> int:
    room = min(_SHARED_BYTES, max_shared_bytes())
    fitting = (n for n in _SHARED_ROWS if workspace_bytes(n, n_columns, n_statistics) <= room)
    return next(fitting, _SPILLED_ROWS)


def finish(
    X: np.ndarray,
    rows: np.ndarray,
    n_columns: int,
    subtrees: np.ndarray,
    limits: Limits,
    spill_bytes: int,
) -> Grown:
    n_classes = int(rows["n_classes"][0])
    capacity = 1 << (int(subtrees["n"].max()) - 1).bit_length()
    size = workspace_bytes(capacity, n_columns, max(1, n_classes))
    blocks, spill = len(subtrees), None
    if size > min(_SHARED_BYTES, max_shared_bytes()):
        blocks = min(blocks, _SPILLED_BLOCKS, max(1, spill_bytes // size))
        spill = cupy.empty(blocks * size // 8, np.int64)

    room = 2 * subtrees["n"] - 1
    nodes = cupy.zeros((int(room.sum()), NODE.itemsize // 8), np.int64)
    class_weight = cupy.empty((len(nodes), n_classes))
    work = (
        upload(subtrees),
        upload(np.cumsum(room) - room),
        len(subtrees),
        struct("Limits", *limits),
    )
    space = n_columns, capacity, spill, size // 8
    outputs = nodes.view(np.uint8), class_weight
    shared_bytes = size if spill is None else 0
    launch("grow_subtrees", blocks, 32, X, rows, *work, *space, *outputs, shared_bytes=shared_bytes)

    used: Array = cupy.flatnonzero(nodes[:, 0])  # a written node has a size
    weights = class_weight[used].get() if n_classes else np.empty((len(used), 0))
    return Grown(nodes[used].get().reshape(-1).view(NODE), weights)
