"""Grow the largest tree, prune it to a sequence, test the sequence, and choose a tree."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpucart.engine.arithmetic import ABSOLUTE_ERROR
from gpucart.engine.base import Engine
from gpucart.engine.choice import absolute_error_engine, choose_engine, fitting_work
from gpucart.engine.timing import timed
from gpucart.errors import InputError
from gpucart.model.growing import Plan, TreeGrowth, check_class_tables, folds_at_once, make_plan
from gpucart.model.model import Model
from gpucart.model.notes import fallback_note, level_notes, weight_notes
from gpucart.model.settings import Settings, draw_seed, is_whole
from gpucart.model.stored_settings import plain_settings
from gpucart.model.testing import with_errors, with_test_sample
from gpucart.progress import Progress
from gpucart.sequence.folds import Folds, dealt_folds, dealt_test_rows, given_folds
from gpucart.sequence.held_out import Assessed, Tester
from gpucart.sequence.objective import HeldOutRows, Objective
from gpucart.sequence.pruning import Sequence
from gpucart.table.arrays import device_of, on_device
from gpucart.table.sample import Sample, Schema, read_test_sample, read_training
from gpucart.table.vectors import read_groups
from gpucart.tree.tree import Tree


@dataclass(frozen=True)
class _Design:
    """Which rows train, and how the sequence is tested: by folds, by a sample, or not at all."""

    train_rows: np.ndarray | None
    folds: Folds | None = None
    test: Sample | None = None
    test_rows: np.ndarray | None = None


def analyse(
    settings: Settings,
    X: Any,
    y: Any,
    weights: Any = None,
    groups: Any = None,
    exposure: Any = None,
    test: Any = None,
) -> Model:
    settings._check()
    with device_of(X), timed("checking input"):
        _, target = settings.criteria[settings.criterion]
        train, schema = read_training(
            X, y, weights, exposure, target, settings.categorical_features
        )
        plan = make_plan(settings, schema)
        check_class_tables(train, plan.recipe)
        design = _design(settings, train, schema, X, y, groups, test)
    engine = _engine_for(settings, plan, train, 1 + (design.folds.count if design.folds else 0))

    with engine.running(), Progress() as progress:
        run = _Run(engine, train.moved(engine.place), schema, plan, progress)
        if design.folds:
            models = run.cross_validated(design.train_rows, design.folds)
        elif design.test:
            sample = run.sample if design.test is train else design.test.moved(engine.place)
            models = run.tested(design.train_rows, sample, sample.all_if_none(design.test_rows))
        else:
            models = run.untested(design.train_rows)
        model = next(models)
        bare = model.pruned(select="optimal") if model.errors else model
        if bare.tree.shape.n_leaves == 1 and bare.tree.nodes["risk"][0] > 0:
            model = next(models, model)
    notes = [] if model.objective is plan.objectives[0] else [fallback_note(model)]
    if not settings.level_penalty:
        notes += level_notes(train, train.all_if_none(design.train_rows), schema.columns)
    if model.errors:
        notes += weight_notes(design.test or train, schema.units)
    model = replace(model, notes=tuple(notes), settings=plain_settings(settings))
    return model.pruned(select=settings.select) if model.errors else model


def _engine_for(settings: Settings, plan: Plan, train: Sample, n_trees: int) -> Engine:
    if plan.recipe.criterion == ABSOLUTE_ERROR:
        return absolute_error_engine(settings.device, settings.n_jobs, train.X)
    work = fitting_work(train, n_trees, plan.recipe)
    return choose_engine(settings.device, settings.n_jobs, train.X, work, may_copy=True)


def _design(
    settings: Settings, train: Sample, schema: Schema, X: Any, y: Any, groups: Any, test: Any
) -> _Design:
    cv, n_rows, rows = settings.cv, len(train.X), train.counted_rows()
    if test is not None:
        if settings.test_fraction or settings.cv_repeats > 1:
            raise InputError("a test sample cannot be combined with test_fraction or cv_repeats")
        sample = read_test_sample(schema, test)
        return _Design(rows, test=sample, test_rows=sample.counted_rows())
    if groups is not None:
        groups = read_groups(groups, n_rows)
    seed = draw_seed(settings.random_state)
    if settings.test_fraction:
        train_rows, test_rows = dealt_test_rows(train, settings.test_fraction, seed, groups)
        return _Design(train_rows, test=train, test_rows=test_rows)
    if cv is None or (is_whole(cv) and cv == 0):
        return _Design(rows)
    if is_whole(cv):
        return _Design(rows, dealt_folds(train, int(cv), settings.cv_repeats, seed, groups))
    splitter_X = np.empty((n_rows, 0)) if on_device(X) else X
    return _Design(rows, given_folds(train, cv, splitter_X, y, groups))


class _Run:
    """Each test method yields a model for each of the plan's objectives in turn."""

    def __init__(
        self, engine: Engine, sample: Sample, schema: Schema, plan: Plan, progress: Progress
    ) -> None:
        self.sample = sample
        self._engine, self._schema, self._plan, self._progress = engine, schema, plan, progress
        self._growth = TreeGrowth(engine, sample, plan)

    def untested(self, rows: np.ndarray | None) -> Iterator[Model]:
        for objective, sequence in self._sequences(rows, 1):
            yield Model(self._schema, objective, sequence, self._engine.name)

    def tested(
        self, train_rows: np.ndarray | None, sample: Sample, rows: np.ndarray
    ) -> Iterator[Model]:
        for model in self.untested(train_rows):
            yield with_test_sample(model, self._engine, sample, rows)[0]

    def cross_validated(self, rows: np.ndarray | None, folds: Folds) -> Iterator[Model]:
        engine, sample = self._engine, self.sample
        sequences = list(self._sequences(rows, 1 + folds.count))
        testers = [Tester(engine, *pair, self._schema.units) for pair in sequences]
        numbers = itertools.count(1)

        def assess(fold: tuple[Tree, np.ndarray]) -> list[Assessed]:
            tree, held_out = fold
            with engine.on_this_thread(), timed("held-out rows"):
                held = HeldOutRows(sample, held_out, engine.route(tree, sample.X, held_out), rows)
                return [tester.assess_fold(tree, held) for tester in testers]

        at_once = folds_at_once(sequences[0][1].largest)
        for repeat in folds.repeats:
            grown = (
                (self._grow(train, next(numbers), 1 + folds.count), held_out)
                for train, held_out in repeat
            )
            for results in engine.threads.behind(assess, grown, at_once):
                for tester, assessed in zip(testers, results, strict=True):
                    tester.add(assessed)
            for tester in testers:
                tester.end_repeat()
        for (objective, sequence), tester in zip(sequences, testers, strict=True):
            model = Model(self._schema, objective, sequence, engine.name)
            yield with_errors(model, tester, folds.method, sample)

    def _grow(self, rows: np.ndarray | None, number: int, n_trees: int) -> Tree:
        def report(done: float) -> None:
            label = f"Growing tree {number + 1} of {n_trees}"
            self._progress.update(label, (number + done) / n_trees)

        return self._growth.grow(rows, number > 0, report)

    def _sequences(
        self, rows: np.ndarray | None, n_trees: int
    ) -> Iterator[tuple[Objective, Sequence]]:
        grown = self._grow(rows, 0, n_trees)
        for objective in self._plan.objectives:
            with timed("pruning"):
                tree = objective.scored(grown)
                sequence = Sequence.of(tree, objective.improvements(tree))
            yield objective, sequence
