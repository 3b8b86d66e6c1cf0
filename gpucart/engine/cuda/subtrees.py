"""The host side of kernels/subtrees.cu: where the work lies, and collecting its nodes."""

import cupy
import numpy as np

from gpucart.engine.base import Job
from gpucart.engine.cuda.launch import launch, max_shared_bytes, struct, upload
from gpucart.engine.grown import NODE, RULE, Grown
from gpucart.table.arrays import Array
from gpucart.table.sample import Sample

# Twin: `Column` in subtree_space.cuh.
_COLUMN = np.dtype([("factor", "f8"), ("is_category", "i4"), ("wants_surrogates", "i4")])

# Below the last size, histograms would be spent on too many tiny nodes. With more memory, too
# few warps would share a multiprocessor. Neither has been tuned on a GPU.
SHARED_ROWS = (1024, 512, 256)
_SHARED_BYTES = 75 << 10
_SPILLED_ROWS = 2048  # at most 2^14, since a member's number has 14 bits
_SPILLED_BLOCKS = 2048
# Room for subsets, per row and category. A row's level may be listed at each depth it passes.
LEVELS_PER_CELL = 12


def layout(sample: Sample, capacity: int) -> list[int]:
    """The fields of `Layout` in subtree_space.cuh, for a power of two of rows."""
    n_columns, width = len(sample.n_levels), 2 + max(2, sample.n_classes)
    most = min(capacity, int(sample.n_levels.max()))
    levels = 1 << (most - 1).bit_length() if most else 0
    sizes = {
        "amount": 8 * capacity,
        "weight": 8 * capacity,
        "pending": 8 * capacity,
        "lane_sums": 8 * 2 * width * 32,  # each lane's left side, and its column's totals
        "totals": 8 * width,
        "labels": 4 * width,
        "units": 8 * width,
        "found": 24 * n_columns,
        "drawn": 4 * n_columns,
        "lists": 2 * 2 * capacity * n_columns,
        "label": 2 * capacity,
        "side": capacity,
        "chosen": 2 * n_columns * levels,
        "level_table": 8 * levels * width,
        "level_sums": 8 * 2 * width,
        "level_keys": 8 * levels,
        "level_order": 4 * levels,
        "level_sides": levels,
    }
    *offsets, total = np.cumsum([0, *(-(-size // 8) * 8 for size in sizes.values())]).tolist()
    return [capacity, n_columns, levels, total, *offsets]


def _fits_shared_memory(fields: list[int]) -> bool:
    return fields[3] <= min(_SHARED_BYTES, max_shared_bytes())


def default_rows(sample: Sample) -> int:
    return next((n for n in SHARED_ROWS if _fits_shared_memory(layout(sample, n))), _SPILLED_ROWS)


def finish(
    sample: Sample, job: Job, views: tuple[np.ndarray, ...], subtrees: np.ndarray, spare_bytes: int
) -> Grown:
    """`views` are the kernel's first three arguments."""
    fields = layout(sample, 1 << (int(subtrees["n"].max()) - 1).bit_length())
    blocks, spill, shared_bytes = len(subtrees), None, fields[3]
    if not _fits_shared_memory(fields):
        blocks = min(blocks, _SPILLED_BLOCKS, max(1, spare_bytes // shared_bytes))
        spill, shared_bytes = cupy.empty(blocks * shared_bytes, np.uint8), 0
    columns = np.empty(len(sample.n_levels), _COLUMN)
    columns["factor"], columns["wants_surrogates"] = job.column_factor, job.wants_surrogates
    columns["is_category"] = sample.n_levels > 0
    room, recipe = 2 * subtrees["n"] - 1, job.recipe
    settings = struct("Recipe", *recipe), upload(columns), upload_units(job)
    work = upload(subtrees), upload(np.cumsum(room) - room), len(subtrees)

    n_rows, per_node = int(subtrees["n"].sum()), recipe.max_competitors + recipe.max_surrogates
    n_cells = n_rows * int(columns["is_category"].sum())
    capacities = np.array([3 * n_rows // recipe.min_split * per_node, LEVELS_PER_CELL * n_cells])
    while True:
        nodes = cupy.zeros((int(room.sum()), NODE.itemsize // 8), np.int64)
        class_weight, used = cupy.empty((len(nodes), sample.n_classes)), cupy.zeros(2, np.int64)
        rules = cupy.zeros(capacities[0] * RULE.itemsize, np.uint8)
        levels = cupy.zeros(capacities[1], np.int32)
        space = struct("Layout", *fields), spill, struct("Pools", rules, levels, used, *capacities)
        arguments = *views, *settings, *work, *space, nodes.view(np.uint8), class_weight
        launch("grow_subtrees", blocks, 32, *arguments, shared_bytes=shared_bytes)
        needed = used.get()
        if (needed <= capacities).all():
            break
        capacities = np.where(needed > capacities, 4 * needed, capacities)
        del nodes, class_weight, rules, levels, arguments

    written = cupy.flatnonzero(nodes[:, 0])  # a written node has a size
    return Grown(
        nodes[written].get().reshape(-1).view(NODE),
        class_weight[written].get() if sample.n_classes else np.empty((len(written), 0)),
        rules[: needed[0] * RULE.itemsize].get().view(RULE),
        levels[: needed[1]].get(),
    )


def upload_units(job: Job) -> Array:
    return upload(job.class_unit) if len(job.class_unit) else None
