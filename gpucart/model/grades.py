"""Categories of many thin levels, given to the engines as ordered columns.

A node has too few rows of each level to put the levels in order. So that is done once, from all of
a fit's rows, by each level's shrunk mean. The means are rounded to a few dozen *grades*, the engine
cuts the grades, and each cut is saved as the subset of levels below it. docs/method.md has more.

Sums over rows are in fixed point, so neither their order nor their place on a cluster matters.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gpucart.engine.arithmetic import fixed_amount, fixed_scale
from gpucart.engine.base import Engine, Job
from gpucart.engine.draws import hashed, seed_key
from gpucart.engine.staged.stages import MISSING_BIN
from gpucart.table.arrays import Array, to_host
from gpucart.table.sample import Sample
from gpucart.tree.packed import Packed
from gpucart.tree.records import ABOVE, SUBSET, UNDECIDED, Grown, encode_subsets, raw

MANY_LEVELS = 32
MOST_GRADED_CLASSES = 64  # in a tree, where each needs a grade of its own
# Levels with more rows than this, on average, are left to the exact search for a subset.
_THIN_FOR_CLASSES, _THIN_FOR_TREES, _THIN_FOR_ENSEMBLES = 5, 50, 500
_STEPS = 32  # grades end at so many quantiles of the means, and at as many even steps
_LEAST_PRIOR, _MOST_PRIOR = 0.01, 1000.0  # in rows of average weight
_ORDER_STREAM = 0x6F72646572  # keeps the rows' order apart from the folds' and the trees' draws


class LevelRows(NamedTuple):
    """A fit's rows on the host, or a shard's part of them."""

    codes: dict[int, np.ndarray]  # by column; a gap is one past the last level
    n_levels: np.ndarray  # by column of the table
    y: np.ndarray
    w: np.ndarray | None

    @classmethod
    def of(
        cls, sample: Sample, columns: Iterable[int], rows: Array | None, y: Array, w: Array | None
    ) -> "LevelRows":
        own = slice(None) if rows is None else to_host(rows)
        y = to_host(y)[own]
        w = None if w is None else to_host(w)[own]
        return cls({j: level_codes(sample, j)[own] for j in columns}, sample.n_levels, y, w)

    @classmethod
    def of_job(cls, sample: Sample, columns: Iterable[int], job: Job) -> "LevelRows":
        return cls.of(sample, columns, job.rows, job.target, job.weight)


# Calls a function with each part of the rows and with these arguments, and lists the results.
AskRows = Callable[..., list[Any]]


def asking(rows: LevelRows) -> AskRows:
    return lambda function, *args: [function(rows, *args)]


@dataclass(frozen=True)
class Grades:
    """By column, each level's grade and last that of a gap. NaN where there is none."""

    by_column: dict[int, np.ndarray]
    # For an ensemble, by column: each row's grade from all rows of its level but its own group's.
    left_out: dict[int, np.ndarray] = field(default_factory=dict, repr=False)

    def applied(self, sample: Sample, place: Callable[[np.ndarray], Array]) -> Sample:
        """A copy of the table, in which these columns hold their levels' grades."""
        by_row = {}
        for j, grades in self.by_column.items():  # rows of a level with no grade are never grown on
            by_row[j] = np.append(np.nan_to_num(grades[:-1]), grades[-1])[level_codes(sample, j)]
        graded = with_numbers(sample, by_row, place)
        return replace(graded, incomplete=sample.incomplete)

    def as_if_new(self, table: Sample, place: Callable[[np.ndarray], Array]) -> Sample:
        """The training table, graded as new rows would be. A running grade knows only half."""
        return with_numbers(table, self.left_out, place)

    def in_tree(self, grown: Grown) -> Grown:
        """With subsets of levels in place of cuts in grades. `grown` is spent."""
        if not self.by_column:
            return grown
        return replace(grown, levels=self._to_subsets([grown.nodes, grown.rules], grown.levels))

    def in_ensemble(self, trees: Packed) -> Packed:
        """Likewise, for joined trees. A level that they never saw goes where a gap goes."""
        if not self.by_column:
            return trees
        steps = raw(trees.steps).copy().view(trees.steps.dtype)  # with its padding, so bytes match
        for j, grades in self.by_column.items():
            own = (steps["feature"] == j) & (steps["fallback"] != UNDECIDED)
            steps["fallback"][own] = (grades[-1] > steps["cut"][own]) ^ (
                steps["kind"][own] == ABOVE
            )
        return replace(trees, steps=steps, levels=self._to_subsets([steps], trees.levels))

    def _to_subsets(self, tables: list[np.ndarray], levels: np.ndarray) -> np.ndarray:
        """Change these rules in place, and return the pool. Equal rules share one subset."""
        pool, size = [levels], len(levels)
        for j, grades in self.by_column.items():
            known = np.flatnonzero(~np.isnan(grades[:-1]))
            own = [np.flatnonzero(rules["feature"] == j) for rules in tables]
            keys = [  # twice the last grade at or below the cut, and 1 if that side goes right
                2 * np.minimum(rules["cut"][at], np.nanmax(grades)).astype(np.int64)
                + (rules["kind"][at] == ABOVE)
                for rules, at in zip(tables, own, strict=True)
            ]
            distinct = np.flatnonzero(np.bincount(np.concatenate(keys))).astype(np.uint8)[:, None]
            sides = (grades[known].astype(np.uint8) > distinct // 2) != (distinct % 2 == 1)
            pool.append(encode_subsets(known, sides))
            for rules, at, key in zip(tables, own, keys, strict=True):
                rules["cut"][at] = size + np.searchsorted(distinct[:, 0], key) * (len(known) + 1)
                rules["kind"][at] = SUBSET
            size += len(pool[-1])
        return np.concatenate(pool)


def large_categories(sample: Sample, most_classes: int = 2) -> list[int]:
    """The columns that may get grades."""
    if sample.n_classes > most_classes:
        return []
    return np.flatnonzero(sample.n_levels > MANY_LEVELS).tolist()


def tree_grades(ask: AskRows, n_classes: int) -> Grades:
    """For one tree, whose leaves predict their own rows' mean.

    That mean is worse than none for a level that weighs less than the prior, so such levels all
    get the average grade. Gaps get no grade, and so are treated as in any other column.
    """
    if n_classes > 2:
        return _class_grades(ask, n_classes)
    by_column = {}
    for j, sums in _present_sums(ask).items():
        if not _are_thin(sums.n, _THIN_FOR_TREES):
            continue
        prior = sums.prior()
        if prior > 0 and (is_trusted := sums.weight >= prior).any():
            means = np.where(is_trusted, sums.amount / (sums.weight + prior), 0.0)
            grades = np.searchsorted(_grade_ends(means, sums.n), means)
            by_column[j] = np.append(np.where(sums.n > 0, grades, np.nan), np.nan)
    return Grades(by_column)


def _class_grades(ask: AskRows, n_classes: int) -> Grades:
    """Levels in order of the class that each has most in excess, and then of that excess.

    One order cannot hold the shares of many classes. So this is only for levels so thin that the
    charge for noise could refuse their subsets, however telling they are.
    """
    first = _present_sums(partial(ask, _with_indicator, 0))
    if not (thin := [j for j, sums in first.items() if _are_thin(sums.n, _THIN_FOR_CLASSES)]):
        return Grades({})
    by_class = [first]
    by_class += [_present_sums(partial(ask, _with_indicator, k)) for k in range(1, n_classes)]
    by_column, n_steps = {}, MOST_GRADED_CLASSES // n_classes
    for j in thin:
        sums = _LevelSums(*np.stack([own[j] for own in by_class], axis=1))  # classes × levels
        prior, weight = _LevelSums(*map(np.ravel, sums)).prior(), sums.weight[0]
        if prior > 0 and (is_trusted := weight >= prior).any():
            excess = sums.amount.max(axis=0) / (weight + prior)
            step = np.clip(excess * n_steps, 0, n_steps - 1).astype(np.int64)
            grades = np.where(is_trusted, 1 + sums.amount.argmax(axis=0) * n_steps + step, 0)
            by_column[j] = np.append(np.where(sums.n[0] > 0, grades, np.nan), np.nan)
    return Grades(by_column)


def _with_indicator(rows: LevelRows, k: int, function: Callable[..., Any], *args: Any) -> Any:
    return function(rows._replace(y=1.0 * (rows.y == k)), *args)


def with_running_grades(
    engine: Engine,
    sample: Sample,
    rows: np.ndarray | None,
    groups: np.ndarray | None,
    seed: int,
    count_events: Callable[[np.ndarray], int] | None = None,
) -> tuple[Sample, Grades]:
    """For an ensemble: the table to grow it on, and the grades for `Grades.in_ensemble`.

    Each of these rows is graded by the rows of its level that come before it in a seeded order
    (Prokhorenkova and others, 2018), so never by its own target or its group's. All other rows get
    their level's final grade. With no large category, the table is `sample` itself.

    Boosting gives `count_events`. Its residuals put the levels in a new order in every round, so it
    keeps a category as it is if its bins can hold the levels, and those have events enough.
    """
    if not (columns := large_categories(sample)):
        return sample, Grades({})
    own, rows = LevelRows.of(sample, columns, rows, sample.y, sample.w), sample.all_if_none(rows)
    most_rows = np.full(len(own.n_levels), _THIN_FOR_ENSEMBLES)
    if count_events:
        with_enough_events = _THIN_FOR_TREES * len(rows) // count_events(own.y)
        most_rows[own.n_levels <= MISSING_BIN] = min(with_enough_events, _THIN_FOR_ENSEMBLES)
    numbers = np.arange(len(rows))
    if groups is not None:
        numbers = np.unique(groups[rows], return_inverse=True)[1]
    elif not any(_are_thin(np.bincount(own.codes[j]), most_rows[j]) for j in columns):
        return sample, Grades({})
    turn = hashed(seed_key(seed + _ORDER_STREAM)[0], numbers.astype(np.uint64))
    in_turn, centre = np.argsort(turn, kind="stable"), _centre(asking(own))
    by_column, by_row, left_out = {}, {}, {}
    for j, codes in own.codes.items():
        order = in_turn[np.argsort(codes[in_turn], kind="stable")]
        level, group = codes[order], numbers[order]
        # A group's rows of one level are one piece of evidence: a cell.
        begins = np.append(True, (level[1:] != level[:-1]) | (group[1:] != group[:-1]))
        starts, w = np.flatnonzero(begins), np.ones(len(order)) if own.w is None else own.w[order]
        weight, amount = (np.add.reduceat(t, starts) for t in (w, w * (own.y[order] - centre)))
        cells = LevelRows({j: level[starts]}, own.n_levels, amount / weight, weight)
        sums = _level_sums(asking(cells), 0.0)[j]
        if not _are_thin(sums.n, most_rows[j]):
            continue
        prior, first = sums.prior(), np.searchsorted(level[starts], level[starts])
        running = _earlier(amount, first) / (_earlier(weight, first) + prior)
        ends = _grade_ends(running, np.ones(len(running), np.int64))
        by_column[j] = 1.0 * np.searchsorted(ends, sums.amount / (sums.weight + prior))
        by_row[j] = by_column[j][level_codes(sample, j)]
        by_row[j][rows[order]] = np.searchsorted(ends, running)[np.cumsum(begins) - 1]
        others = sums.amount[level[starts]] - amount, sums.weight[level[starts]] - weight
        left_out[j] = by_row[j].astype(np.uint8)
        left_out[j][rows[order]] = np.searchsorted(ends, others[0] / (others[1] + prior))[
            np.cumsum(begins) - 1
        ]
    return with_numbers(sample, by_row, engine.place), Grades(by_column, left_out)


class _LevelSums(NamedTuple):
    """By level, with r for a target's distance from the mean of all rows."""

    n: np.ndarray
    weight: np.ndarray  # Σ w
    amount: np.ndarray  # Σ w r
    ww: np.ndarray  # Σ w²
    wwr: np.ndarray  # Σ w² r
    wwrr: np.ndarray  # Σ w² r²

    def prior(self) -> float:
        """The weight at which a level's mean is half signal: the variance within over that between.

        The latter comes from products of different rows, so uneven weights do not inflate it.
        The result is 0 only if the levels' weights round to nothing beside the gaps'.
        """
        row = _total(self.weight) / self.n.sum()
        shared = (self.n > 1) & (self.weight > 0)
        _, weight, amount, ww, wwr, wwrr = (own[shared] for own in self)
        mean, pairs = amount / weight, weight - ww / weight
        signal, freedom = _total((amount * amount - wwrr) / weight), _total(pairs / weight)
        if not (signal > 0 and freedom > 0):
            return _MOST_PRIOR * row
        within = _total((wwrr - 2 * mean * wwr + mean * mean * ww) / weight) / freedom
        return float(
            np.clip(within * _total(pairs) / signal, _LEAST_PRIOR * row, _MOST_PRIOR * row)
        )


def _are_thin(rows_by_level: np.ndarray, most_rows: int) -> bool:
    n_present = int(np.count_nonzero(rows_by_level))
    return n_present > max(MANY_LEVELS, int(rows_by_level.sum()) / most_rows)


def _total(values: np.ndarray) -> float:
    return float(np.cumsum(np.append(0.0, values))[-1])  # cumsum has one order everywhere


def _centre(ask: AskRows) -> float:
    scales = _scales(ask, _mean_terms)
    weight, amount = sum(ask(_fixed_totals, scales)) / scales
    return float(amount / weight)


def _present_sums(ask: AskRows) -> dict[int, _LevelSums]:
    """Without the gaps."""
    found = _level_sums(ask, _centre(ask))
    return {j: _LevelSums(*(own[:-1] for own in sums)) for j, sums in found.items()}


def _level_sums(ask: AskRows, centre: float) -> dict[int, _LevelSums]:
    scales = _scales(ask, partial(_terms, centre=centre))
    parts = ask(_fixed_sums, centre, scales)
    found = {}
    for j in parts[0]:
        n, *sums = sum(part[j] for part in parts) / np.append(1.0, scales)[:, None]
        if len(sums) == 2:  # there are no weights
            sums = [n, sums[0], n, *sums]
        found[j] = _LevelSums(n, *sums)
    return found


def _mean_terms(rows: LevelRows) -> list[np.ndarray]:
    return [np.ones(len(rows.y)), rows.y] if rows.w is None else [rows.w, rows.w * rows.y]


def _terms(rows: LevelRows, centre: float) -> list[np.ndarray]:
    """Those of `_LevelSums` after `n`. Without weights, only r and r² are needed."""
    w, r = rows.w, rows.y - centre
    if w is None:
        return [r, r * r]
    amount = w * r
    return [w, amount, w * w, w * amount, amount * amount]


_Terms = Callable[[LevelRows], list[np.ndarray]]


def _scales(ask: AskRows, terms: _Terms) -> np.ndarray:
    largest, counts = zip(*ask(_largest_terms, terms), strict=True)
    return fixed_scale(np.max(largest, axis=0), sum(counts))


def _largest_terms(rows: LevelRows, terms: _Terms) -> tuple[list[float], int]:
    return [np.abs(own).max(initial=0.0) for own in terms(rows)], len(rows.y)


def _fixed_totals(rows: LevelRows, scales: np.ndarray) -> np.ndarray:
    return np.array([own.sum() for own in map(fixed_amount, _mean_terms(rows), scales)])


def _fixed_sums(rows: LevelRows, centre: float, scales: np.ndarray) -> dict[int, np.ndarray]:
    fixed = list(map(fixed_amount, _terms(rows, centre), scales))
    found = {j: np.zeros((1 + len(fixed), rows.n_levels[j] + 1), np.int64) for j in rows.codes}
    for j, codes in rows.codes.items():
        found[j][0] = np.bincount(codes, minlength=rows.n_levels[j] + 1)
        for sums, terms in zip(found[j][1:], fixed, strict=True):
            np.add.at(sums, codes, terms)
    return found


def _earlier(terms: np.ndarray, first: np.ndarray) -> np.ndarray:
    """The sum of the terms from each one's `first` up to itself, exclusive."""
    scale = fixed_scale(np.abs(terms).max(), len(terms))
    before = np.cumsum(fixed := fixed_amount(terms, scale)) - fixed
    return (before - before[first]) / scale


def _grade_ends(means: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Even steps keep a few extreme levels apart. A mean of exactly 0 has a grade to itself."""
    order, shares = np.argsort(means), np.arange(1, _STEPS) / _STEPS
    reached = np.cumsum(counts[order])
    quantiles = means[order[np.searchsorted(reached, reached[-1] * shares)]]
    even = means.min() + np.ptp(means) * shares
    return np.unique(np.concatenate([quantiles, even, [-np.finfo(float).tiny, 0.0]]))


def level_codes(sample: Sample, column: int) -> np.ndarray:
    """On the host. A gap is one past the last level."""
    values = to_host(sample.X[:, column])
    return np.where(np.isnan(values), sample.n_levels[column], values).astype(np.int32)


def with_numbers(
    sample: Sample, by_row: dict[int, np.ndarray], place: Callable[[np.ndarray], Array]
) -> Sample:
    """A copy of the table with these numeric columns in place of its own, if there are any."""
    if not by_row:
        return sample
    X, n_levels, incomplete = sample.X.copy("K"), sample.n_levels.copy(), sample.incomplete.copy()
    for j, values in by_row.items():
        X[:, j], n_levels[j] = place(values.astype(X.dtype)), 0
        incomplete[j] = np.isnan(values).any()
    return replace(sample, X=X, n_levels=n_levels, incomplete=incomplete)
