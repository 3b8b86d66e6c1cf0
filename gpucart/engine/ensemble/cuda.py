"""The loops as launches of kernels/ensemble.cu and contributions.cu."""

import cupy
import numpy as np

from gpucart.engine.arithmetic import fixed_scale
from gpucart.engine.base import Engine
from gpucart.engine.cuda.launch import launch, matrix_struct
from gpucart.engine.draws import luck_of, seed_key
from gpucart.engine.staged.stages import batches
from gpucart.table.arrays import Array
from gpucart.tree.packed import Packed
from gpucart.tree.tour import Tour

_THREADS = 256
_TREE_BYTES = 64 << 20  # on the device at once, so that a forest need not fit there
_PATH_BYTES = 256 << 20  # for the paths of the rows whose contributions are under way
_TERMS_PER_BLOCK = 16 * _THREADS


class CudaLoops:
    def __init__(self, engine: Engine) -> None:
        self._place = engine.place

    def add_trees(self, trees: Packed, X: Array, rows: Array | None, scores: Array) -> None:
        n, levels = len(X if rows is None else rows), self._place(trees.levels)
        for run in batches(trees.tree_bytes, _TREE_BYTES):
            part = trees.part(run.start, run.stop)
            records = part.starts, part.steps.view(np.uint8), part.amounts, part.outputs
            table = matrix_struct(X), rows, n, len(X)
            on_device = *map(self._place, records), levels, len(part)
            launch("add_trees", -(-n // _THREADS), _THREADS, *on_device, *table, scores)

    def add_contributions(self, tour: Tour, X: Array, out: Array) -> None:
        n_points, thread_bytes = len(tour.points), tour.n_depths * (16 * len(tour.points) + 2)
        blocks = min(-(-len(X) // _THREADS), max(1, _PATH_BYTES // (thread_bytes * _THREADS)))
        cells = tour.n_depths * blocks * _THREADS
        moves, steps = (self._place(records.view(np.uint8)) for records in (tour.moves, tour.steps))
        rule = self._place(tour.points), self._place(tour.point_weights), n_points
        given = moves, len(tour.moves), steps, self._place(tour.levels), *rule
        scratch = [cupy.empty(cells * n_points) for _ in ("paths", "below")]
        scratch += [cupy.empty(cells, np.int8) for _ in ("standings", "sides")]
        table = matrix_struct(X), len(X)
        launch("add_contributions", blocks, _THREADS, *given, *table, *scratch, out)

    def add_leaves(self, values: np.ndarray, leaves: Array, scores: Array) -> None:
        scores += self._place(values)[leaves]

    def toss(self, seed: int, numbers: Array, bar: int) -> Array:
        drawn, key = cupy.empty(len(numbers), bool), int(seed_key(seed)[0])
        launch("toss", -(-len(numbers) // _THREADS), _THREADS, key, numbers, len(drawn), bar, drawn)
        return drawn

    def climb(self, seed: int, numbers: Array, ladder: Array) -> Array:
        luck = luck_of(self._place(seed_key(seed)), numbers)
        return cupy.searchsorted(ladder, luck).astype(np.float64)

    def group_sums(self, groups: Array, n_groups: int, terms: Array, n_terms: int) -> np.ndarray:
        largest, sums = cupy.zeros(n_groups), cupy.zeros(n_groups, np.int64)
        given = groups, n_groups, terms, len(terms), n_terms, largest
        for out in (None, sums):
            launch("group_sums", -(-len(terms) // _TERMS_PER_BLOCK), _THREADS, *given, out)
        return sums.get() / fixed_scale(largest.get(), n_terms)

    def softmax(self, scores: Array, labels: Array) -> tuple[Array, Array]:
        shares, losses = cupy.empty(scores.shape), cupy.empty(len(labels))
        given = scores, labels, *scores.shape
        launch("softmax", -(-len(labels) // _THREADS), _THREADS, *given, shares, losses)
        return shares, losses
