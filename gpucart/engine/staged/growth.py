"""The growth loop: large nodes level by level, then the small ones as whole subtrees.

Several jobs' rows may lie one after another, and their trees then grow as one forest.
"""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from gpucart.engine import draws
from gpucart.engine.base import Job, Report, no_report
from gpucart.engine.staged.assembly import HostPart, assemble, single_trees
from gpucart.engine.staged.facts import measure
from gpucart.engine.staged.splitting import Splitter
from gpucart.engine.staged.stages import SUBTREE, Stages, batches
from gpucart.engine.timing import timed
from gpucart.table.sample import Sample
from gpucart.tree.records import Grown

_SUBTREE_LEVELS = 12  # for progress only: finishing a subtree takes about this many levels' time


@dataclass(frozen=True)
class StagedGrower:
    stages: Stages
    sample: Sample
    at_once: int = 1

    def grow(self, job: Job, report: Report) -> Grown:
        return next(self._grow([job], report))

    def grow_all(self, jobs: Iterable[Job]) -> Iterator[Grown]:
        for group in self._groups(jobs):
            yield from self._grow(group, no_report)

    def _groups(self, jobs: Iterable[Job]) -> Iterator[list[Job]]:
        tuning, waiting = self.stages.tuning, iter(jobs)
        # A job's target and weights are as long as the table.
        count = max(1, tuning.forest_rows // len(self.sample.X))
        count = count - count % tuning.jobs_in_step or count
        while group := list(itertools.islice(waiting, count)):
            yield group

    def _grow(self, jobs: list[Job], report: Report) -> Iterator[Grown]:
        recipe = jobs[0].recipe.trimmed_to(self.sample)
        jobs = [replace(job, recipe=recipe) for job in jobs]
        with timed("partition", self.stages.wait):
            stages = self.stages.load(jobs)
        splitter = Splitter(stages, self.sample, jobs[0])

        n = np.array([job.count_rows(self.sample) for job in jobs])
        start, n_rows = np.cumsum(n) - n, int(n.sum())  # a start is a position within either half
        start_keys = np.concatenate([draws.seed_key(job.seed) for job in jobs])
        large: list[Grown] = []
        large_starts: list[np.ndarray] = []
        small = []
        depth, levels_done = 0, 0.0
        while len(n):
            half = depth % 2 * n_rows
            is_small = n <= _small_rows(stages.tuning.subtree_rows, depth, recipe.max_depth)
            subtrees = np.empty(is_small.sum(), SUBTREE)
            subtrees["begin"], subtrees["n"] = half + start[is_small], n[is_small]
            subtrees["depth"], subtrees["start_key"] = depth, start_keys[is_small]
            small.append(subtrees)
            start, n, start_keys = start[~is_small], n[~is_small], start_keys[~is_small]
            if len(n):
                with timed("node facts", stages.wait):
                    level = measure(stages, jobs[0], self.sample.n_classes, half + start, n)
                level.as_leaves.nodes["depth"] = depth
                may_split = (n >= max(recipe.min_split, 2 * recipe.min_leaf)) & (
                    depth < recipe.max_depth
                )
                tried = np.flatnonzero(level.impure & may_split)
                keys = draws.node_key(start_keys[tried], depth)
                nodes, parents, n_left = splitter.split(level, tried, keys, n_rows - 2 * half)
                large.append(nodes)
                large_starts.append(start)
                levels_done += n.sum() / n_rows
                start, start_keys = (_of_children(a[parents], n_left) for a in (start, start_keys))
                n = np.column_stack([n_left, n[parents] - n_left]).ravel()
                report(levels_done / (levels_done + min(_SUBTREE_LEVELS, recipe.max_depth - depth)))
            depth += 1

        subtrees = np.concatenate(small)
        subtrees = subtrees[np.argsort(subtrees["begin"] % n_rows)]
        finished = []
        for run in batches(subtrees["n"], stages.tuning.subtree_batch_rows):
            with timed("subtrees", stages.wait):
                finished += stages.finish(subtrees[run], is_last=run.stop == len(subtrees))
            report(1 - (1 - run.stop / len(subtrees)) / (1 + levels_done / _SUBTREE_LEVELS))
        stages.unload()
        at_hand = [part.grown for part in finished if isinstance(part, HostPart)]
        if not large and len(at_hand) == len(jobs) > 1:  # each tree was finished in one piece
            return iter(at_hand)
        del at_hand
        with timed("assembly"):
            pieces = large, large_starts, finished, subtrees["begin"] % n_rows
            forest = assemble(*pieces, self.sample.n_classes, stages.threads)
        return iter([forest]) if len(jobs) == 1 else single_trees(forest)


def _of_children(starts: np.ndarray, n_left: np.ndarray) -> np.ndarray:
    return np.column_stack([starts, starts + n_left.astype(starts.dtype)]).ravel()


def _small_rows(subtree_rows: int, depth: int, max_depth: int) -> int:
    """Sorting pays off over several levels, so near the depth limit only smaller nodes get it."""
    if depth == 0:  # a table this small has no bins
        return subtree_rows
    return subtree_rows >> max(0, 4 - (max_depth - depth)) if depth < max_depth else 0
