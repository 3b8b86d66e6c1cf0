"""`ensemble.fitting`, for a table of which every worker can hold a copy.

The copy has the rows in their given order, since draws go by a row's number. Each worker grows a
run of a forest's trees, and one puts the runs together. A boosted model is one worker's alone.
"""

import copy
import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from distributed import Future

from gpucart.cluster.copies import Blocks, row_numbers
from gpucart.cluster.growth import fits_every_worker
from gpucart.cluster.shard import Pick, Shard, interleaved
from gpucart.cluster.table import Picked, SpreadTable
from gpucart.cluster.workers import ClientEngine, Worker
from gpucart.engine.base import no_report
from gpucart.ensemble.boosting import grow_boosted
from gpucart.ensemble.fitting import held_out_errors, of_known_classes
from gpucart.ensemble.forest import Sapling, gather_forest, grow_saplings, plan_forest
from gpucart.ensemble.growth import EnsembleGrowth
from gpucart.ensemble.model import Ensemble
from gpucart.ensemble.out_of_bag import Verdict
from gpucart.ensemble.shrinkage import Outline
from gpucart.errors import DeviceError
from gpucart.settings.common import draw_seed
from gpucart.settings.ensembles import EnsembleSettings, ForestSettings
from gpucart.settings.stored import plain_settings
from gpucart.targets.accuracy import TestErrors
from gpucart.targets.reading import Schema
from gpucart.tree.packed import STEP
from gpucart.tree.packing import Member
from gpucart.tree.records import raw
from gpucart.validation.copies import Copies
from gpucart.validation.study import Study


class _Terms(NamedTuple):
    """What all workers must agree on."""

    settings: EnsembleSettings  # with a seed that was drawn once
    schema: Schema
    copies: Copies | None


class _Fit(NamedTuple):
    """What a task on a model's training rows is given. On the client, most are futures."""

    terms: _Terms
    whole: Shard
    train_rows: np.ndarray | None  # the study's
    rows: np.ndarray | None  # this model's
    worker: Worker


def fit_spread_ensemble(
    settings: EnsembleSettings, study: Study[SpreadTable], watched: SpreadTable | None
) -> Ensemble:
    """All fits start at once. The client gets the one on all rows, and the test's errors."""
    tasks, pool = _Tasks(settings, study, watched), study.train.pool
    trials = list(study.trials())  # dealing needs all the workers, so it must not wait behind a fit
    held_out = [tasks.rows(study.tested, rows) for _, rows in trials]
    train_rows = [tasks.rows(study.train, rows) for rows, _ in trials if study.folds]
    main = tasks.start(tasks.train_rows)
    models = map(tasks.start, train_rows) if study.folds else [main] * len(trials)
    estimates = list(map(tasks.estimate, models, held_out))
    ensemble = replace(
        pool.gather([main[1]], "trees")[0],
        engine_name=ClientEngine.name,
        settings=plain_settings(settings),
    )
    ensemble = replace(ensemble, notes=study.notes + ensemble.notes)
    if not trials:
        return ensemble
    method = study.folds.method if study.folds else None
    given = tasks.tested, main[1], method, held_out, estimates
    test = pool.gather([pool.submit(main[0].address, _test, *given)])[0]
    return replace(ensemble, tests=(*ensemble.tests, test))


class _Tasks:
    def __init__(
        self, settings: EnsembleSettings, study: Study[SpreadTable], watched: SpreadTable | None
    ) -> None:
        self._settings, self._pool = settings, study.train.pool
        self._turns = itertools.cycle(self._pool.workers)
        self._whole = self.tested = _whole_copy(study.train)
        if study.tested is not study.train:
            self.tested = _whole_copy(study.tested)
        self._watched = watched and _whole_copy(watched)
        self._terms = self._pool.share(_Terms(_seeded(settings), study.schema, study.copies))
        self.train_rows = self.rows(study.train, study.train_rows)

    def rows(self, table: SpreadTable, picked: Picked) -> Future:
        address = table.workers[0].address
        return self._pool.submit(address, _numbers, table.blocks, picked.picks)

    def start(self, rows: Future) -> tuple[Worker, Future]:
        """A model of these rows, and the worker that will hold it."""
        pool, home = self._pool, next(self._turns)

        def submit(worker: Worker, function: object, *args: object) -> Future:
            fit = _Fit(self._terms, self._whole, self.train_rows, rows, worker)  # type: ignore[arg-type]
            return pool.submit(worker.address, function, fit, *args)

        if not isinstance(self._settings, ForestSettings):
            return home, submit(home, _boost, self._watched)
        numbers = np.array_split(np.arange(self._settings.n_estimators), len(pool.workers))
        shares = zip(pool.workers, numbers, strict=True)
        runs = [submit(worker, _grow_run, own.tolist()) for worker, own in shares if len(own)]
        return home, submit(home, _gather_runs, runs)

    def estimate(self, model: tuple[Worker, Future], rows: Future) -> Future:
        return self._pool.submit(model[0].address, _estimate, self.tested, *model, rows)


def _whole_copy(table: SpreadTable) -> Future:
    if not fits_every_worker(table):
        raise DeviceError(
            f"forests and boosting need a copy of the table on every worker, but its "
            f"{len(table.everything):,} rows do not fit there; give the workers more memory, "
            "or fit a single tree, which needs no copy"
        )
    return table.pool.submit(table.workers[0].address, interleaved, table.shards, table.blocks)


def _seeded(settings: EnsembleSettings) -> EnsembleSettings:
    """Without what an estimator may hold beside them: folds by row, and an earlier model."""
    seeded = copy.copy(settings)
    seeded.random_state, seeded.cv = draw_seed(settings.random_state), None
    vars(seeded).pop("_model", None)
    return seeded


# The rest runs on the workers.


def _numbers(blocks: list[Blocks], picks: list[Pick]) -> np.ndarray | None:
    """Of the picked rows, in the whole table."""
    if picks[0].piles is None:
        return None
    numbers = [row_numbers(own)[pick.rows()] for own, pick in zip(blocks, picks, strict=True)]
    return np.sort(np.concatenate(numbers)).astype(np.int32)


@contextmanager
def _growing(fit: _Fit) -> Iterator[EnsembleGrowth]:
    (settings, schema, copies), whole = fit.terms, fit.whole
    engine, sample = whole.placed(fit.worker)

    def prepare() -> EnsembleGrowth:
        groups = copies.as_groups(np.arange(len(sample.X)), len(sample.X)) if copies else None
        groups = whole.labels.get("group", groups)
        study = Study(schema, sample, fit.train_rows, groups, copies=copies)
        return EnsembleGrowth(engine, study, settings)

    with whole.lock, engine.on_this_thread():  # one task at a time has all the worker's threads
        yield whole.prepared("ensemble", prepare).for_rows(fit.rows)


def _boost(fit: _Fit, watched: Shard | None) -> Ensemble:
    with _growing(fit) as growth:
        validation = (
            of_known_classes(watched.sample).moved(growth.engine.place) if watched else None
        )
        return grow_boosted(growth, fit.rows, no_report, validation)


def _grow_run(fit: _Fit, numbers: list[int]) -> list[Sapling]:
    with _growing(fit) as growth:
        return list(grow_saplings(plan_forest(growth, fit.rows), numbers))


def _gather_runs(fit: _Fit, runs: list[list[Sapling]]) -> Ensemble:
    saplings = itertools.starmap(_spare, itertools.chain(*runs))
    with _growing(fit) as growth:
        forest = gather_forest(plan_forest(growth, fit.rows), saplings, no_report)
    return replace(forest, out_of_bag=None)


def _spare(member: Member, outline: Outline, verdict: Verdict | None) -> Sapling:
    """Gathering changes a tree's steps, and Dask may need them again."""
    tree = replace(member.tree, steps=raw(member.tree.steps).copy().view(STEP))
    return member._replace(tree=tree), outline, verdict


def _estimate(
    tested: Shard, worker: Worker, model: Ensemble, rows: np.ndarray | None
) -> np.ndarray:
    engine, sample = tested.placed(worker)
    with engine.on_this_thread():
        return model.estimates_on(engine, sample.X, sample.all_if_none(rows))


def _test(
    tested: Shard,
    model: Ensemble,
    method: str | None,
    rows: list[np.ndarray | None],
    estimates: list[np.ndarray],
) -> TestErrors:
    sample = tested.sample
    trials = zip(map(sample.all_if_none, rows), estimates, strict=True)
    return held_out_errors(model, sample, method, list(trials))
