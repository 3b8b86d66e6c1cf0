"""One thread's work on small nodes: sort, grow the subtree, and copy it out."""

import numpy as np

from gpucart.engine.base import Job
from gpucart.engine.cpu.common import Rows, matrix_of
from gpucart.engine.cpu.presort import presort
from gpucart.engine.cpu.subtree_space import make_space
from gpucart.engine.cpu.subtrees import Output, grow_subtree
from gpucart.engine.grown import NODE, RULE, Grown, raw
from gpucart.table.sample import Sample

LEVELS_PER_ROW = 64  # room for subsets; a subtree that needs more is grown again


class Finisher:
    def __init__(self, sample: Sample, job: Job, rows: Rows, by_side: Rows, most_rows: int) -> None:
        self._X, self._job, self._rows, self._by_side = sample.X, job, rows, by_side
        self._space = make_space(sample, job, rows, most_rows)
        rules_per_node = job.recipe.max_competitors + job.recipe.max_surrogates
        self._out = Output(
            nodes=np.empty(2 * most_rows, NODE),
            class_weight=np.empty((2 * most_rows, rows.n_classes)),
            rules=np.empty(most_rows * rules_per_node, RULE),
            levels=np.empty(LEVELS_PER_ROW * most_rows, np.int32),
            used=np.zeros(3, np.int64),
        )

    def grow(self, subtree: np.void) -> Grown:
        job, space = self._job, self._space
        table = matrix_of(self._X), self._rows, self._by_side
        while True:
            out, rows = self._out, self._rows.row[subtree["begin"] :][: subtree["n"]]
            presort(self._X, rows, space.order[0], space.ranks)
            grow_subtree(*table, subtree, job.recipe, job.class_unit, space, out)
            n_nodes, n_rules, n_levels = out.used.tolist()
            if n_levels <= len(out.levels):
                return Grown(
                    raw(out.nodes[:n_nodes]).copy().view(NODE),
                    out.class_weight[:n_nodes].copy(),
                    raw(out.rules[:n_rules]).copy().view(RULE),
                    out.levels[:n_levels].copy(),
                )
            self._out = out._replace(levels=np.empty(4 * n_levels, np.int32))
