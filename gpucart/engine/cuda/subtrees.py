"""The host side of kernels/subtrees.cu: where the work lies, and collecting its nodes."""

from dataclasses import dataclass
from typing import NamedTuple

import cupy
import numpy as np

from gpucart.engine.base import Job
from gpucart.engine.cuda.launch import LANES, count_multiprocessors, fetch, launch, struct, upload
from gpucart.engine.cuda.sources import struct_type
from gpucart.engine.staged.assembly import HostPart
from gpucart.table.arrays import Array
from gpucart.table.sample import Sample
from gpucart.tree.records import NODE, RULE, Grown, empty_tree, rebase

WARPS = 12  # on one multiprocessor, as the kernel's launch bounds allow for
# With fewer rows, histograms would be spent on too many tiny nodes. With more, fewer warps would
# find shared memory. Neither has been tuned on a GPU. The kernel's own limit is 2^14, since a
# member's number has 14 bits.
_LEAST_ROWS, _MOST_ROWS = 256, 1024
_RESERVED_SHARED_BYTES = 1200  # in each block, by CUDA and by the kernel's reductions
# Room for subsets, per row and category. A row's level may be listed at each depth it passes.
LEVELS_PER_CELL = 12


class Layout(NamedTuple):
    fields: dict[str, int]  # of `Layout` in subtree_space.cuh
    shared_bytes: int


def layout(sample: Sample, capacity: int, weighted: bool, n_rules: int) -> Layout:
    """A warp's two memories, for subtrees of up to `capacity` rows and `n_rules` to a node."""
    n_columns, width = len(sample.n_levels), 2 + max(2, sample.n_classes)
    levels = min(capacity, int(sample.n_levels.max() + sample.n_levels.any()))  # with the missing
    shared, shared_bytes = _offsets(
        amount=8 * capacity,
        weight=8 * capacity * (weighted and not sample.n_classes),
        label=2 * capacity * (sample.n_classes > 0),
        side=capacity,
    )
    offsets, n_bytes = _offsets(
        pending=struct_type("Range").itemsize * capacity,
        rules=RULE.itemsize * n_rules,
        lane_sums=8 * 2 * width * LANES,  # each lane's left side, and its column's totals
        totals=8 * width,
        noise=8,
        labels=4 * width,
        units=8 * width,
        found=struct_type("Found").itemsize * n_columns,
        turns=4 * 2 * n_columns,
        list_of=4 * n_columns,
        column_of=4 * n_columns,
        members=2 * 2 * capacity,
        lists=2 * (2 * capacity + 1) * n_columns,
        chosen=2 * n_columns * levels,
        level_table=8 * levels * width,
        level_sums=8 * 2 * width,
        level_keys=8 * levels,
        level_order=4 * levels,
        level_sides=levels,
    )
    sizes = {"capacity": capacity, "n_columns": n_columns, "most_levels": levels, "bytes": n_bytes}
    return Layout(sizes | shared | offsets, shared_bytes)


def _offsets(**sizes: int) -> tuple[dict[str, int], int]:
    offsets, end = {}, 0
    for name, size in sizes.items():
        offsets[name], end = end, end + -(-size // 32) * 32
    return offsets, end


def default_rows(sample: Sample, spare_bytes: int) -> int:
    """The most at which every multiprocessor has its warps, and they have work and memory."""
    shared = cupy.cuda.Device().attributes["MaxSharedMemoryPerMultiprocessor"] // WARPS
    rows, n_warps = _MOST_ROWS, WARPS * count_multiprocessors()
    while rows > _LEAST_ROWS:
        fields, shared_bytes = layout(sample, rows, weighted=True, n_rules=0)
        fits = shared_bytes + _RESERVED_SHARED_BYTES <= shared
        has_work = n_warps * rows <= 2 * len(sample.X)
        if fits and has_work and n_warps * fields["bytes"] <= spare_bytes:
            break
        rows //= 2
    return rows


@dataclass(frozen=True)
class DevicePart:
    """Finished subtrees that still lie where the kernel wrote them, with room between them."""

    sizes: np.ndarray
    n_rules: int
    n_levels: int
    n_classes: int
    offsets: Array
    nodes: Array
    class_weight: Array
    rules: Array
    levels: Array

    def put(self, tree: Grown, places: np.ndarray, first_rule: int, first_level: int) -> None:
        """The nodes are arranged on the GPU, so that the host need not touch them."""
        stretch = slice(int(places[0]), int(places[-1] + self.sizes[-1]))
        rules = tree.rules[first_rule:][: self.n_rules]
        with self.nodes.device:
            nodes = cupy.empty(tree.nodes[stretch].nbytes, np.uint8)
            class_weight = cupy.empty(tree.class_weight[stretch].shape)
            where = self.offsets, upload(self.sizes), upload(places - places[0])
            given = self.nodes, self.class_weight, self.n_classes, first_rule, first_level
            launch("place_subtrees", len(places), 128, *where, *given, nodes, class_weight)
            for placed, out in (
                (nodes, tree.nodes[stretch].view(np.uint8)),
                (class_weight, tree.class_weight[stretch]),
                (self.rules[: rules.nbytes], rules.view(np.uint8)),
                (self.levels[: self.n_levels], tree.levels[first_level:][: self.n_levels]),
            ):
                if out.size:
                    placed.get(out=out)
        rebase(Grown(tree.nodes[:0], tree.class_weight, rules, tree.levels), 0, first_level)

    def to_host(self) -> HostPart:
        ends = np.cumsum(self.sizes, dtype=np.int64)
        grown = empty_tree(int(ends[-1]), self.n_classes, self.n_rules, self.n_levels)
        self.put(grown, ends - self.sizes, 0, 0)
        return HostPart(grown, self.sizes)


def finish(
    sample: Sample, job: Job, views: tuple[Array, ...], subtrees: np.ndarray, spare_bytes: int
) -> DevicePart:
    """`views` are the kernel's first two arguments."""
    n, recipe = subtrees["n"], job.recipe
    per_node = recipe.max_competitors + recipe.max_surrogates
    fields, shared_bytes = layout(sample, int(n.max()), job.weight is not None, per_node)
    blocks = min(len(n), WARPS * count_multiprocessors(), max(1, spare_bytes // fields["bytes"]))
    space = struct("Layout", **fields), cupy.empty(blocks * fields["bytes"], np.uint8)

    columns = np.empty(len(sample.n_levels), struct_type("Column"))
    columns["factor"], columns["wants_surrogates"] = job.column_factor, job.wants_surrogates
    columns["is_category"], columns["direction"] = sample.n_levels > 0, job.directions
    settings = sample.w, struct("Recipe", *recipe), upload(columns), upload_units(job)

    room = 2 * np.maximum(n // recipe.min_leaf, 1) - 1
    offsets, n_nodes, n_rows = upload(np.cumsum(room) - room), int(room.sum()), int(n.sum())
    work = upload(subtrees), upload(np.argsort(-n)), offsets, len(n)  # the small ones fill the tail
    out = cupy.empty(n_nodes * NODE.itemsize, np.uint8), cupy.empty((n_nodes, sample.n_classes))
    sizes = cupy.empty(len(n), np.int32)

    n_splits = min(3 * n_rows // recipe.min_split, n_rows)
    n_cells = n_rows * int(columns["is_category"].sum())
    capacities = np.array([n_splits * per_node, LEVELS_PER_CELL * n_cells])
    while True:
        rules = cupy.empty(capacities[0] * RULE.itemsize, np.uint8)
        # Zeroed, because a categorical surrogate may list fewer levels than it reserves.
        levels, used = cupy.zeros(capacities[1], np.int32), upload(np.array([0, 0, blocks]))
        pools = struct("Pools", rules, levels, used, *capacities)
        arguments = *views, *settings, *work, *space, pools, *out, sizes
        launch("grow_subtrees", blocks, LANES, *arguments, shared_bytes=shared_bytes)
        needed, found = fetch(used[:2], sizes)
        if (needed <= capacities).all():
            n_rules, n_levels = needed.tolist()
            return DevicePart(
                found, n_rules, n_levels, sample.n_classes, offsets, *out, rules, levels
            )
        capacities = np.where(needed > capacities, 4 * needed, capacities)
        del rules, levels


def upload_units(job: Job) -> Array:
    return upload(job.class_unit) if len(job.class_unit) else None
