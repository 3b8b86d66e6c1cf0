"""Fit a category of many levels into boosting's bins, by treating its rarest levels as missing.

The trees then never list those levels, and a split sends any level that it lacks where a gap goes.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from gpucart.engine.base import Job
from gpucart.engine.staged.stages import MISSING_BIN
from gpucart.model.grades import LevelRows, level_codes, with_numbers
from gpucart.table.arrays import Array
from gpucart.table.sample import Sample
from gpucart.tree.records import Grown, spans

_MOST_POOLED = 0.05  # of the weight. With more, the time that exact trees take is worth it.


@dataclass(frozen=True)
class CommonLevels:
    by_column: dict[int, np.ndarray]  # the levels that keep a bin, ascending

    @classmethod
    def of(cls, sample: Sample, job: Job) -> "CommonLevels | None":
        """From the job's rows. None if some category would lose too much."""
        wide = np.flatnonzero(sample.n_levels > MISSING_BIN).tolist()
        rows, by_column = LevelRows.of_job(sample, wide, job), {}
        for j, codes in rows.codes.items():
            weight = np.bincount(codes, rows.w, sample.n_levels[j] + 1)
            common, rare = np.split(np.argsort(-weight[:-1], kind="stable"), [MISSING_BIN])
            if weight[rare].cumsum()[-1] > _MOST_POOLED * weight.cumsum()[-1]:
                return None
            by_column[j] = np.sort(common)
        return cls(by_column)

    def applied(self, sample: Sample, place: Callable[[np.ndarray], Array]) -> Sample:
        """A copy of the table in which those levels are numbered anew, and the others are gaps."""
        by_row, n_levels = {}, sample.n_levels.copy()
        for j, common in self.by_column.items():
            numbers = np.full(n_levels[j] + 1, np.nan)
            numbers[common], n_levels[j] = np.arange(len(common)), len(common)
            by_row[j] = numbers[level_codes(sample, j)]
        return replace(with_numbers(sample, by_row, place), n_levels=n_levels)

    def restore(self, tree: Grown) -> None:
        """Give the subsets of a tree from that table the levels' own numbers."""
        for j, common in self.by_column.items():
            firsts = tree.nodes["cut"][tree.nodes["feature"] == j].astype(np.int64)
            at = spans(firsts + 1, tree.levels[firsts])
            tree.levels[at] = 2 * common[tree.levels[at] >> 1] + (tree.levels[at] & 1)
