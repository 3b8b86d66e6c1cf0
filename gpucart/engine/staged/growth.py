"""The growth loop: large nodes level by level, then the small ones as whole subtrees."""

from dataclasses import dataclass

import numpy as np

from gpucart.engine.base import Job, Report
from gpucart.engine.grown import Grown
from gpucart.engine.staged.assembly import assemble
from gpucart.engine.staged.facts import measure
from gpucart.engine.staged.splitting import Splitter
from gpucart.engine.staged.stages import SUBTREE, Stages, batches
from gpucart.engine.timing import timed
from gpucart.table.sample import Sample

_SUBTREE_LEVELS = 12  # for progress only: finishing a subtree takes about this many levels' time


@dataclass(frozen=True)
class StagedGrower:
    stages: Stages
    sample: Sample

    def grow(self, job: Job, report: Report) -> Grown:
        stages, recipe, splitter = self.stages, job.recipe, Splitter(self.stages, self.sample, job)
        n_rows = len(self.sample.X if job.rows is None else job.rows)
        with timed("partition", stages.wait):
            stages.load(job)

        large: list[Grown] = []
        large_starts: list[np.ndarray] = []
        small = []
        start, n = np.array([0]), np.array([n_rows])  # a start is a position within either half
        depth, levels_done = 0, 0.0
        while len(n):
            half = depth % 2 * n_rows
            is_small = n <= _small_rows(stages.tuning.subtree_rows, depth, recipe.max_depth)
            subtrees = np.empty(is_small.sum(), SUBTREE)
            subtrees["begin"], subtrees["n"] = half + start[is_small], n[is_small]
            subtrees["depth"] = depth
            small.append(subtrees)
            start, n = start[~is_small], n[~is_small]
            if len(n):
                with timed("node facts", stages.wait):
                    level = measure(stages, job, self.sample.n_classes, half + start, n)
                level.as_leaves.nodes["depth"] = depth
                may_split = (n >= max(recipe.min_split, 2 * recipe.min_leaf)) & (
                    depth < recipe.max_depth
                )
                tried = np.flatnonzero(level.impure & may_split)
                nodes, parents, n_left = splitter.split(level, tried, n_rows - 2 * half)
                large.append(nodes)
                large_starts.append(start)
                levels_done += n.sum() / n_rows
                start = np.column_stack([start[parents], start[parents] + n_left]).ravel()
                n = np.column_stack([n_left, n[parents] - n_left]).ravel()
                report(levels_done / (levels_done + min(_SUBTREE_LEVELS, recipe.max_depth - depth)))
            depth += 1

        subtrees = np.concatenate(small)
        subtrees = subtrees[np.argsort(subtrees["begin"] % n_rows)]
        finished = []
        for run in batches(subtrees["n"], stages.tuning.subtree_batch_rows):
            with timed("subtrees", stages.wait):
                finished.append(stages.finish(subtrees[run]))
            report(1 - (1 - run.stop / len(subtrees)) / (1 + levels_done / _SUBTREE_LEVELS))
        with timed("assembly"):
            return assemble(large, large_starts, finished, subtrees["begin"] % n_rows)


def _small_rows(subtree_rows: int, depth: int, max_depth: int) -> int:
    """Sorting pays off over several levels, so near the depth limit only smaller nodes get it."""
    if depth == 0:  # a table this small has no bins
        return subtree_rows
    return subtree_rows >> max(0, 4 - (max_depth - depth)) if depth < max_depth else 0
