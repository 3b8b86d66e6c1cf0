"""One thread's work on small nodes: sort each, and grow its subtree."""

import numpy as np

from gpucart.engine.base import Job
from gpucart.engine.cpu.common import Rows, matrix_of
from gpucart.engine.cpu.presort import presort
from gpucart.engine.cpu.ranking import Ranked
from gpucart.engine.cpu.subtree_rules import Output
from gpucart.engine.cpu.subtree_space import make_space
from gpucart.engine.cpu.subtrees import grow_subtree
from gpucart.table.sample import Sample
from gpucart.tree.records import NODE, RULE, Grown

LEVELS_PER_ROW = 64  # room for subsets; a subtree that needs more is grown again
_BLOCK_BYTES = 8 << 20  # NumPy asks for huge pages from 4 MB on, which spares most page faults


class _Store:
    """Hands out room from large blocks, so that results need not be copied."""

    def __init__(self, dtype: np.dtype, *shape: int) -> None:
        self._free = np.empty((0, *shape), dtype)
        self._block = _BLOCK_BYTES // max(1, dtype.itemsize * int(np.prod(shape)))

    def room(self, count: int) -> np.ndarray:
        if len(self._free) < count:
            shape = max(2 * count, self._block), *self._free.shape[1:]
            self._free = np.empty(shape, self._free.dtype)
        return self._free[:count]

    def keep(self, count: int) -> np.ndarray:
        kept, self._free = self._free[:count], self._free[count:]
        return kept


class Finisher:
    def __init__(self, sample: Sample, job: Job, rows: Rows, most_rows: int) -> None:
        self._X, self._job = sample.X, job
        self._space = make_space(sample, job, rows, most_rows)
        self._levels_per_row = LEVELS_PER_ROW * bool(sample.n_levels.any())
        self._stores = (
            _Store(NODE),
            _Store(np.dtype(np.float64), rows.n_classes),
            _Store(RULE),
            _Store(np.dtype(np.int32)),
        )

    def serves(self, job: Job) -> bool:
        """Whether the job differs from its own only as those of `Grower.grow_all` may."""
        own = self._job
        shared = "column_factor", "wants_surrogates", "class_unit"
        return (
            (job.recipe, job.constraints) == (own.recipe, own.constraints)
            and (job.weight is None) == (own.weight is None)
            and all(getattr(job, name) is getattr(own, name) for name in shared)
        )

    def grow(self, subtree: np.void, rows: Rows, by_side: Rows, ranked: Ranked) -> Grown:
        job, space, n = self._job, self._space, int(subtree["n"])
        X, recipe = matrix_of(self._X), job.recipe
        n_rules = n * (recipe.max_competitors + recipe.max_surrogates)
        n_levels, used = n * self._levels_per_row, np.zeros(3, np.int64)
        while True:
            room = map(_Store.room, self._stores, (2 * n, 2 * n, n_rules, n_levels))
            out = Output._make([*room, used])
            presort(self._X, ranked, rows.row[subtree["begin"] :][:n], space)
            grow_subtree(X, rows, by_side, subtree, job.class_unit, space, out)
            if used[2] <= n_levels:
                return Grown(*map(_Store.keep, self._stores, used[[0, 0, 1, 2]].tolist()))
            n_levels = 4 * int(used[2])
