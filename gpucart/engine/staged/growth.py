"""The growth loop: large nodes level by level, then the small ones as whole subtrees."""

from dataclasses import dataclass

import numpy as np

from gpucart.engine import arithmetic
from gpucart.engine.base import Grown, Limits, Report
from gpucart.engine.staged.assembly import assemble
from gpucart.engine.staged.facts import Level, measure
from gpucart.engine.staged.search import best_splits
from gpucart.engine.staged.stages import SUBTREE, Stages, batches, make_tiles
from gpucart.engine.timing import timed
from gpucart.table.sample import Sample

_SUBTREE_LEVELS = 12  # for progress only: finishing a subtree takes about this many levels' time


@dataclass(frozen=True)
class StagedGrower:
    stages: Stages
    sample: Sample

    def grow(self, rows: np.ndarray | None, limits: Limits, report: Report) -> Grown:
        stages = self.stages
        n_rows = len(self.sample.X if rows is None else rows)
        with timed("partition", stages.wait):
            stages.load(rows)

        large: list[Grown] = []
        large_starts: list[np.ndarray] = []
        small = []
        start, n = np.array([0]), np.array([n_rows])  # a start is a position within either half
        depth, work_done = 0, 0.0
        while len(n):
            half = depth % 2 * n_rows
            is_small = n <= stages.tuning.subtree_rows
            subtrees = np.empty(is_small.sum(), SUBTREE)
            subtrees["begin"], subtrees["n"] = half + start[is_small], n[is_small]
            subtrees["depth"] = depth
            small.append(subtrees)
            start, n = start[~is_small], n[~is_small]
            if len(n):
                with timed("node facts", stages.wait):
                    level = measure(stages, self.sample, half + start, n, depth)
                large.append(level.as_leaves)
                large_starts.append(start)
                work_done += n.sum() / n_rows
                parents, n_left = self._split(level, limits, depth, n_rows - half + start)
                start = np.column_stack([start[parents], start[parents] + n_left]).ravel()
                n = np.column_stack([n_left, n[parents] - n_left]).ravel()
                report(work_done / (work_done + min(_SUBTREE_LEVELS, limits.max_depth - depth)))
            depth += 1

        subtrees = np.concatenate(small)
        subtrees = subtrees[np.argsort(subtrees["begin"] % n_rows)]
        finished = []
        for run in batches(subtrees["n"], stages.tuning.subtree_batch_rows):
            with timed("subtrees", stages.wait):
                finished.append(stages.finish(subtrees[run], limits))
            report(1 - (1 - run.stop / len(subtrees)) / (1 + work_done / _SUBTREE_LEVELS))
        with timed("assembly"):
            return assemble(large, large_starts, finished, subtrees["begin"] % n_rows)

    def _split(
        self, level: Level, limits: Limits, depth: int, destinations: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Split the nodes that can be. Returns their indices, and their rows on the left."""
        stages = self.stages
        large_enough = level.facts["n"] >= max(limits.min_split, 2 * limits.min_leaf)
        tried = np.flatnonzero(level.impure & large_enough & (depth < limits.max_depth))
        splits = best_splits(
            stages, self.sample, level.facts[tried], level.totals[tried], limits.min_leaf
        )
        parents, splits = tried[splits["gain"] >= 0], splits[splits["gain"] >= 0]
        if len(parents) == 0:
            return parents, parents

        with timed("partition", stages.wait):
            facts = level.facts[parents]
            splits["destination"] = destinations[parents]
            tiles, first = make_tiles(facts, stages.tuning.tile_rows)
            sides = stages.partition(*map(stages.upload, (tiles, facts, splits)))
        lower = np.maximum.reduceat(sides[:, 1], first).tolist()
        upper = np.minimum.reduceat(sides[:, 2], first).tolist()
        nodes = level.as_leaves.nodes
        nodes["feature"][parents] = splits["column"]
        nodes["threshold"][parents] = list(map(arithmetic.threshold_between, lower, upper))
        nodes["gain"][parents] = arithmetic.unscaled_gain(
            splits["gain"], facts["weight_scale"], facts["amount_scale"]
        )
        return parents, np.add.reduceat(sides[:, 0], first).astype(np.int64)
