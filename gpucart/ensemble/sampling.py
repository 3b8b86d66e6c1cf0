"""Which rows each tree gets. A draw hashes the seed, the tree and the row, so it has no state."""

import functools
import itertools
from typing import NamedTuple

import numpy as np

from gpucart.engine.arithmetic import log
from gpucart.engine.base import Engine
from gpucart.engine.draws import hashed, luck_of, seed_key
from gpucart.engine.ensemble.exponential import exp
from gpucart.table.arrays import Array, namespace, to_host
from gpucart.table.sample import Sample, keeping_positive

_MOST_TIMES = 18  # at a rate of 1, more has a chance below 2^-53
_HIGHEST_RATE = 2.3  # so that a tenth of the trees leave out even the heaviest row, and can test it
_OUTSIZED = 10  # so few rows must not crowd all others out of the draw, whatever they weigh
_SEEDS_AT_ONCE = 256


class Draw(NamedTuple):
    rows: np.ndarray  # those drawn at least once
    weight: Array  # for every row of the table: in proportion to how often it was drawn


def tree_seed(seed: int, number: int) -> int:
    """What the engine draws a tree's columns from."""
    return _tree_seeds(seed, number // _SEEDS_AT_ONCE)[number % _SEEDS_AT_ONCE]


@functools.lru_cache(8)
def _tree_seeds(seed: int, block: int) -> list[int]:
    numbers = np.arange(block * _SEEDS_AT_ONCE, (block + 1) * _SEEDS_AT_ONCE, dtype=np.uint64)
    return (hashed(seed_key(seed), numbers) >> np.uint64(1)).tolist()


def _renumbered(groups: np.ndarray) -> np.ndarray:
    return np.unique(groups, return_inverse=True)[1]


class Tosses:
    """Boosting's draws: a coin for each of these rows, which are numbered as in `RowDraws`."""

    def __init__(
        self,
        engine: Engine,
        sample: Sample,
        rows: np.ndarray | None,
        seed: int,
        expected: float,
        groups: np.ndarray | None = None,
    ) -> None:
        rows, numbers = sample.all_if_none(rows), np.full(len(sample.X), -1, np.int32)
        numbers[rows] = np.arange(len(rows)) if groups is None else _renumbered(groups[rows])
        self._loops, self._numbers, self._seed = engine.loops, engine.place(numbers), seed
        self._bar = int((1 - max(expected, 1) / len(rows)) * 2.0**53)

    def draw(self, number: int) -> Array:
        """For every row of the table, whether it is drawn. A tree needs at least one."""
        seeds = itertools.count(tree_seed(self._seed, number) + 1)
        tossed = (self._loops.toss(seed, self._numbers, self._bar) for seed in seeds)
        return next(drawn for drawn in tossed if drawn.any())


class RowDraws:
    """Each row is drawn independently: a Poisson number of times.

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
        groups: np.ndarray | None = None,
    ) -> None:
        self._engine, self._sample, self._seed = engine, sample, seed
        self._worth = sample.w  # what one draw of each row weighs
        self._rows = None if rows is None else engine.place(rows)
        n_rows = len(sample.X if rows is None else rows)
        self._numbers = namespace(sample.y).arange(n_rows, dtype=np.uint64)
        if groups is not None:
            numbers = _renumbered(groups[sample.all_if_none(rows)])
            self._numbers = engine.place(numbers.astype(np.uint64))
        self._rate = rate = max(expected, 1) / n_rows
        # Of being drawn no more than 0, 1, 2... times.
        chances = np.cumsum(np.cumprod([exp(-rate), *rate / np.arange(1, _MOST_TIMES)]))
        self._ladder = engine.place((chances * 2.0**53).astype(np.uint64))

    def draw(self, number: int) -> Draw:
        xp = namespace(self._numbers)
        for attempt in itertools.count(1):  # a tree needs a row
            weight = self._times(tree_seed(self._seed, number) + attempt)
            if len(drawn := xp.flatnonzero(weight > 0)):
                break
        if self._rows is not None:
            drawn, by_place, weight = self._rows[drawn], weight, xp.zeros(len(self._sample.X))
            weight[self._rows] = by_place
        if self._worth is not None:
            weight *= self._worth
        return Draw(to_host(drawn.astype(np.int32)), weight)

    def _times(self, seed: int) -> Array:
        """How often each row is drawn."""
        return self._engine.loops.climb(seed, self._numbers, self._ladder)


class WeightedBootstrap(RowDraws):
    """Draws rows in proportion to their weights, and all draws then weigh alike.

    Weighting an even draw would not do: a tree grown until its leaves are pure predicts by which
    rows it has, whatever they weigh. Weight above a ceiling does multiply a row's draws, so a
    row's expected weight is always in proportion to its own. A group is drawn by its mean weight.
    """

    def __init__(
        self,
        engine: Engine,
        sample: Sample,
        rows: np.ndarray | None,
        seed: int,
        expected: float,
        groups: np.ndarray | None,
    ) -> None:
        super().__init__(engine, sample, rows, seed, expected, groups)
        w = own = to_host(sample.w)
        if groups is not None:
            w, counted, numbers = (
                own.copy(),
                sample.all_if_none(rows),
                to_host(self._numbers).astype(np.intp),
            )
            w[counted] = (np.bincount(numbers, own[counted]) / np.bincount(numbers))[numbers]
        ordered = np.sort(w[sample.all_if_none(rows)])
        ceiling = ordered[-1 - min(_OUTSIZED, len(ordered) // _OUTSIZED)]
        mean = np.minimum(ordered, ceiling).cumsum()[-1] / len(ordered)  # in one order everywhere
        ceiling = min(ceiling, mean * (_HIGHEST_RATE / self._rate))
        worth = np.maximum(w, ceiling) * (mean / ceiling)
        if groups is not None:
            worth = keeping_positive(worth * (own / np.where(w > 0, w, 1.0)), own)
        self._worth = engine.place(worth)
        self.rates = np.minimum(w, ceiling) / mean * self._rate  # for every row of the table
        rates = self.rates[sample.all_if_none(rows)]
        self._rates, self._never = engine.place(rates), engine.place(exp(-rates) * 2.0**53)

    def _times(self, seed: int) -> Array:
        """Climbs each row's own ladder of Poisson chances, with ever fewer rows."""
        luck = luck_of(self._engine.place(seed_key(seed)), self._numbers)
        xp = namespace(luck)
        times, climbing = xp.zeros(len(luck)), xp.arange(len(luck))
        left, step = luck.astype(np.float64), self._never
        for count in range(1, _MOST_TIMES):
            left = left - step
            if not len(higher := xp.flatnonzero(left > 0)):
                break
            climbing, left = climbing[higher], left[higher]
            times[climbing] = count
            step = step[higher] * self._rates[climbing] * (1 / count)
        return times

    def chance_left_out(self, n_trees: int) -> np.ndarray:
        """For every row of the table: that at least one of so many trees does not draw it."""
        return 1 - exp(n_trees * log(1 - exp(-self.rates)))


def bootstrap(
    engine: Engine,
    sample: Sample,
    rows: np.ndarray | None,
    seed: int,
    expected: float,
    groups: np.ndarray | None = None,
) -> RowDraws:
    """A forest's draws. A group is drawn whole."""
    is_even = sample.w is None or np.ptp(to_host(sample.w)[sample.all_if_none(rows)]) == 0
    if is_even:
        return RowDraws(engine, sample, rows, seed, expected, groups)
    return WeightedBootstrap(engine, sample, rows, seed, expected, groups)


def weights_on(engine: Engine, sample: Sample, rows: np.ndarray | None) -> Array | None:
    """The sample's weights, with 0 for all but these rows."""
    if rows is None:
        return sample.w
    chosen = np.zeros(len(sample.X))
    chosen[rows] = 1
    return engine.place(chosen) if sample.w is None else engine.place(chosen) * sample.w
