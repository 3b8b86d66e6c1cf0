"""The two ways for a cluster to grow trees: all workers on each, or each on trees of its own."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from distributed import Future

from gpucart.cart.growing import GrowthPlan, LocalGrowth, as_tree, class_factors, make_job
from gpucart.cluster.shard import Pick, Shard, joined
from gpucart.cluster.shard_stages import JobMaker
from gpucart.cluster.stages import ClusterStages
from gpucart.cluster.sums import SpreadRows
from gpucart.cluster.table import Picked, SpreadTable
from gpucart.cluster.workers import Worker
from gpucart.engine.base import Report, no_report
from gpucart.engine.cpu.threads import KernelThreads
from gpucart.engine.staged.binning import Edges, choose_edges, rows_to_draw
from gpucart.engine.staged.growth import StagedGrower
from gpucart.model.grades import Grades, LevelRows, tree_grades
from gpucart.tree.tree import Tree
from gpucart.validation.folds import Fold


class SharedGrowth:
    """The rows stay where they are, and the one growth loop runs on the client."""

    at_once = 1

    def __init__(self, source: SpreadRows, plan: GrowthPlan, threads: KernelThreads) -> None:
        self._source, self._plan, self._threads = source, plan, threads
        self._edges = _shared_edges(source.table)

    def grow(self, rows: Picked, for_fold: bool, report: Report) -> Tree:
        source, plan, outline = self._source, self._plan, self._source.table.outline
        make = partial(make_job, plan, for_fold, class_factors(plan, source, rows))
        job = replace(make(outline, None), rows=rows)  # they are only counted
        table, edges, grades = source.table, self._edges, self._grades(rows, make)
        if grades.by_column:
            shards = table.submit_all(_graded, common=(table.pool.share(grades),))
            table = replace(table, shards=shards, outline=grades.applied(outline, np.asarray))
            edges = _shared_edges(table)
        stages = ClusterStages(table, self._threads, edges, rows, make)
        grown = grades.in_tree(StagedGrower(stages, table.outline).grow(job, report))
        return as_tree(grown, plan, job, outline, source, rows)

    def _grades(self, rows: Picked, make: JobMaker) -> Grades:
        table = self._source.table
        if not (columns := self._plan.gradable(table.outline)):
            return Grades({})
        parts = table.submit_all(_level_rows, rows.picks, common=(columns, make))
        return tree_grades(
            lambda *call: table.ask(_call_on, parts, common=call), table.outline.n_classes
        )


def _shared_edges(table: SpreadTable) -> Edges:
    n_rows = len(table.everything)
    counts = -(-table.everything.counts * rows_to_draw(n_rows) // n_rows)
    drawn = np.concatenate(table.ask(_draw_rows, counts.tolist()))
    return choose_edges(drawn, table.outline.n_levels, len(drawn))


class WholeGrowth:
    """Every worker gets a copy of the table. Trees are started before they are asked for."""

    at_once = 1

    def __init__(self, table: SpreadTable, plan: GrowthPlan) -> None:
        self._pool, self._plan, self._whole = table.pool, plan, table.shards[0]
        if len(table.shards) > 1:
            self._whole = table.submit(0, _join, *table.shards[1:])
        self._workers = itertools.cycle(table.pool.workers)
        self._started: dict[Picked, Future] = {}

    def start(self, rows: Picked, for_fold: bool) -> None:
        worker = next(self._workers)
        request = self._whole, worker, self._plan, rows.picks, for_fold
        self._started[rows] = self._pool.submit(worker.address, _grow_whole, *request)

    def started(self, repeat: Iterable[Fold]) -> Iterator[Fold]:
        """The same folds. All of them start when the first is drawn."""
        folds = list(repeat)
        for rows, _ in folds:
            self.start(rows, for_fold=True)
        yield from folds

    def grow(self, rows: Picked, for_fold: bool, report: Report) -> Tree:
        report(0.0)
        return self._pool.gather([self._started.pop(rows)], "trees")[0]


def fits_every_worker(table: SpreadTable) -> bool:
    """Dask knows only of the hosts' memory, so the engines are asked about their GPUs'."""
    common = (len(table.everything),)
    return table.budget.fits_whole and all(table.ask(_has_room, table.workers, common=common))


# The rest runs on the workers.


def _draw_rows(shard: Shard, count: int) -> np.ndarray:
    X = shard.sample.X
    return X[np.random.default_rng(0).choice(len(X), count, replace=False)]


def _level_rows(shard: Shard, pick: Pick, columns: list[int], make: JobMaker) -> LevelRows:
    return LevelRows.of_job(shard.sample, columns, make(shard.sample, pick.rows()))


def _call_on(_: Shard, rows: LevelRows, function: Callable[..., Any], *args: Any) -> Any:
    return function(rows, *args)


def _graded(shard: Shard, grades: Grades) -> Shard:
    return Shard(grades.applied(shard.sample, np.asarray), {})


def _has_room(shard: Shard, worker: Worker, n_rows: int) -> bool:
    X = shard.sample.X
    return shard.placed(worker)[0].has_room_for(np.broadcast_to(X[0], (n_rows, X.shape[1])))


def _join(*shards: Shard) -> Shard:
    return Shard(joined([shard.sample for shard in shards]), {})


def _grow_whole(
    whole: Shard, worker: Worker, plan: GrowthPlan, picks: list[Pick], for_fold: bool
) -> Tree:
    pick = picks[0]
    if pick.piles is not None:
        pick = pick._replace(piles=np.concatenate([own.piles for own in picks]))
    engine, sample = whole.placed(worker)
    with whole.lock, engine.on_this_thread():  # one tree at a time has all the worker's threads
        growth = whole.prepared("growth", lambda: LocalGrowth(engine, sample, plan))
        return growth.grow(pick.rows(), for_fold, no_report)
