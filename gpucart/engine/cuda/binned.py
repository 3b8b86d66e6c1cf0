"""Queue a whole binned tree: the exact method's stages, with kernels in the host's place."""

from dataclasses import replace

import cupy
import numpy as np

from gpucart.engine import draws
from gpucart.engine.arithmetic import GAPS_LEFT
from gpucart.engine.base import Engine, Job
from gpucart.engine.binned import put_in_preorder, tree_scale
from gpucart.engine.cuda.launch import LANES, fetch, launch, struct, upload
from gpucart.engine.cuda.stages import THREADS, CudaStages
from gpucart.engine.staged.stages import (
    CUT,
    FACTS,
    N_BINS,
    TILE,
    Batch,
    histogram_shape,
    make_tiles,
)
from gpucart.table.arrays import Array
from gpucart.table.sample import Sample
from gpucart.tree.records import NODE, Grown


class CudaBinnedGrower:
    def __init__(
        self, engine: Engine, stages: CudaStages, sample: Sample, edges: np.ndarray, job: Job
    ) -> None:
        """`stages` has these edges, and takes every bin to hold a single value."""
        self._engine, self._stages, self._X = engine, stages, sample.X
        self._job = replace(job, recipe=job.recipe.trimmed_to(sample))
        self._edges, self._factors = upload(edges), upload(job.column_factor)
        is_category = sample.n_levels > 0
        self._categories = upload(np.flatnonzero(is_category))
        self._listed_as = upload(np.where(is_category, np.cumsum(is_category) - 1, -1))
        self._room = int(sample.n_levels.max() + is_category.any())
        learns_sides = self._job.recipe.gap_rule and sample.incomplete[~is_category].any()
        self._placements = range(GAPS_LEFT + 1 if learns_sides else int(not is_category.all()))

    def grow(self, target: Array, drawn: Array | None, seed: int) -> tuple[Grown, Array]:
        rows = None if drawn is None else cupy.flatnonzero(drawn).astype(np.int32)
        job = replace(self._job, rows=rows, target=target, seed=seed)
        tree = _Tree(self, self._stages.load([job]), job, len(target if rows is None else rows))
        for depth in range(job.recipe.max_depth):
            tree.split_level(depth)
        heap, levels = fetch(tree.nodes, tree.levels)
        heap = heap.view(NODE)
        nodes = np.empty_like(heap)
        nodes = nodes[: put_in_preorder(heap, np.empty(len(heap), np.int32), nodes)]
        grown = Grown(nodes, np.empty((len(nodes), 0)), levels=levels)
        return grown, self._engine.route(grown, self._X)


class _Tree:
    """A heap of nodes on the device. The host knows only how many a level may have."""

    def __init__(self, grower: CudaBinnedGrower, stages: CudaStages, job: Job, n_rows: int) -> None:
        self._grower, self._stages, self._job, self._n_rows = grower, stages, job, n_rows
        facts = np.zeros(2 << job.recipe.max_depth, FACTS)
        root = facts[1:2]
        root["n"] = n_rows
        tiles = upload(make_tiles(root, stages.tuning.tile_rows)[0])
        extremes, largest = fetch(stages.extremes(tiles), stages.largest(tiles, upload(root), 1))
        root["weight_scale"] = 1.0 if job.weight is None else tree_scale(extremes[:, 0].max())
        root["amount_scale"] = tree_scale(largest.max())
        self._facts, self.nodes = upload(facts), cupy.zeros(len(facts) * NODE.itemsize, np.uint8)
        self.levels = cupy.zeros(len(facts) // 2 * grower._room, np.int32)
        self._root_sums = stages.sums(tiles, _level(self._facts, FACTS, 0), 1)
        self._histograms: Array | None = None  # of the level above

    def split_level(self, depth: int) -> None:
        grower, stages, recipe = self._grower, self._stages, self._job.recipe
        nodes = _level(self.nodes, NODE, depth)
        batch, first = self._plan(depth, nodes)
        parents, self._histograms = self._histograms, stages.histograms(batch)
        scatters = stages.scatter(batch.tiles, batch.facts) if recipe.has_charges else None
        given = stages.rows, batch.facts, batch.n_columns, first, scatters, parents
        launch("complete_level", batch.n_nodes * batch.n_columns, THREADS, *given, self._histograms)
        findings = self._search(replace(batch, searched=None))

        half, cuts = depth % 2 * self._n_rows, cupy.empty(batch.n_nodes * CUT.itemsize, np.uint8)
        start_key = (int(draws.seed_key(self._job.seed)[0]) - half) % 2**64
        shift = self._n_rows - 2 * half
        launch(
            "choose_splits",
            *(batch.n_nodes, N_BINS, stages.rows, struct("Recipe", *recipe), start_key, shift),
            *(grower._factors, grower._edges, batch.n_columns, first, stages.extremes(batch.tiles)),
            *(self._histograms, struct("Findings", *findings)),
            cupy.empty((batch.n_nodes, batch.n_columns), np.int32),
            *(self._facts, self.nodes, cuts, self.levels, grower._room),
        )
        if depth + 1 < recipe.max_depth:
            stages.mark_sides(batch.tiles, nodes, cuts, self.levels)
            stages.partition(batch.tiles, batch.facts, nodes, None, self.levels, shift)

    def _plan(self, depth: int, nodes: Array) -> tuple[Batch, Array]:
        """The level, with just the smaller siblings to search; and each node's first tile."""
        n_nodes, n_columns = 1 << depth, len(self._job.column_factor)
        tile_rows, facts = self._stages.tuning.tile_rows, _level(self._facts, FACTS, depth)
        tiles = cupy.zeros((self._n_rows // tile_rows + n_nodes) * TILE.itemsize, np.uint8)
        first, summed = cupy.empty(n_nodes + 1, np.int64), cupy.empty((n_nodes, n_columns), bool)
        root = None if depth else self._root_sums, len(self._root_sums)
        given = self._stages.rows, *root, facts, nodes, n_nodes, n_columns, tile_rows
        launch("plan_level", 1, max(LANES, min(n_nodes * 8, THREADS)), *given, tiles, first, summed)
        batch = Batch(
            recipe=self._job.recipe,
            tiles=tiles,
            facts=facts,
            floors=None,
            searched=summed,
            n_nodes=n_nodes,
            most_rows=self._n_rows,
            n_sums=1,
            cell=histogram_shape(0, self._job.weight is not None),
            first_column=0,
            n_columns=n_columns,
            n_bins=N_BINS,
        )
        return batch, first

    def _search(self, batch: Batch) -> list[Array]:
        """The fields of `Findings` in binned.cu."""
        grower, stages = self._grower, self._stages
        floors = cupy.full((GAPS_LEFT + 1, batch.n_nodes, batch.n_columns), -1.0)
        by_bin: list[Array] = [None] * len(floors)
        for placement in grower._placements:
            placed = replace(batch, floors=floors[placement], placement=placement)
            by_bin[placement] = stages.bounds(placed, self._histograms).highest
        subsets = None, None
        if n_listed := len(grower._categories):
            placed = replace(batch, floors=floors[0])
            subsets = stages.subsets(placed, self._histograms, grower._categories)
        return [floors, *by_bin, grower._listed_as, n_listed, *subsets]


def _level(heap: Array, record: np.dtype, depth: int) -> Array:
    return heap[record.itemsize << depth : record.itemsize << depth + 1]
