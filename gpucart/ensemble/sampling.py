"""Which rows each tree gets. A draw hashes the seed, the tree and the row, so it has no state."""

import itertools
from typing import NamedTuple

import numpy as np

from gpucart.engine.base import Engine
from gpucart.engine.draws import hashed, seed_key
from gpucart.engine.ensemble.exponential import exp
from gpucart.table.arrays import Array, namespace, to_host
from gpucart.table.sample import Sample

_MOST_TIMES = 18  # at a rate of 1, more has a chance below 2^-53


class Draw(NamedTuple):
    rows: np.ndarray  # those drawn at least once
    weight: Array  # for every row of the table: its own weight times how often it was drawn


def tree_seed(seed: int, number: int) -> int:
    """What the engine draws a tree's columns from."""
    return int(hashed(seed_key(seed), np.array([number], np.uint64))[0]) >> 1


class RowDraws:
    """Each row is drawn independently: a Poisson number of times, or at most once.

    Rows are numbered among those given, so that the others act as if absent. Rows of one group
    share a number, and so a draw.
    """

    def __init__(
        self,
        engine: Engine,
        sample: Sample,
        rows: np.ndarray | None,
        seed: int,
        expected: float,
        with_replacement: bool,
        groups: np.ndarray | None = None,
    ) -> None:
        self._engine, self._sample, self._seed = engine, sample, seed
        self._rows = None if rows is None else engine.place(rows)
        n_rows = len(sample.X if rows is None else rows)
        self._numbers = namespace(sample.y).arange(n_rows, dtype=np.uint64)
        if groups is not None:
            _, numbers = np.unique(groups[sample.all_if_none(rows)], return_inverse=True)
            self._numbers = engine.place(numbers.astype(np.uint64))
        rate = max(expected, 1) / n_rows
        chances = np.array([1 - rate])  # of being drawn no more than 0, 1, 2... times
        if with_replacement:
            chances = np.cumsum(np.cumprod([exp(-rate), *rate / np.arange(1, _MOST_TIMES)]))
        self._ladder = engine.place((chances * 2.0**53).astype(np.uint64))

    def draw(self, number: int) -> Draw:
        sample, xp = self._sample, namespace(self._numbers)
        for attempt in itertools.count(1):  # a tree needs a row
            key = self._engine.place(seed_key(tree_seed(self._seed, number) + attempt))
            luck = hashed(key, self._numbers) >> np.uint64(11)
            if len(drawn := xp.flatnonzero(is_drawn := luck > self._ladder[:1])):
                break
        times = is_drawn if len(self._ladder) == 1 else xp.searchsorted(self._ladder, luck)
        weight = times.astype(np.float64)
        if self._rows is not None:
            drawn, by_place, weight = self._rows[drawn], weight, xp.zeros(len(sample.X))
            weight[self._rows] = by_place
        if sample.w is not None:
            weight *= sample.w
        return Draw(to_host(drawn.astype(np.int32)), weight)


def weights_on(engine: Engine, sample: Sample, rows: np.ndarray | None) -> Array | None:
    """The sample's weights, with 0 for all but these rows."""
    if rows is None:
        return sample.w
    chosen = np.zeros(len(sample.X))
    chosen[rows] = 1
    return engine.place(chosen) if sample.w is None else engine.place(chosen) * sample.w
