"""Grow the largest tree, prune it to a sequence, test the sequence, and choose a tree."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from gpucart.cart.growing import (
    GrowthPlan,
    LocalGrowth,
    TreeGrowth,
    check_class_tables,
    folds_at_once,
    make_plan,
)
from gpucart.cart.held_out import Assessed, Tester
from gpucart.cart.model import Model
from gpucart.cart.notes import fallback_note, level_notes, weight_notes
from gpucart.cart.pruning import Sequence
from gpucart.cart.tested import with_errors, with_test_rows
from gpucart.engine.arithmetic import ABSOLUTE_ERROR
from gpucart.engine.base import Engine, no_report
from gpucart.engine.choice import absolute_error_engine, choose_engine, fitting_work
from gpucart.engine.timing import timed
from gpucart.progress import Progress
from gpucart.settings.stored import plain_settings
from gpucart.settings.tree import Settings
from gpucart.table.arrays import device_of
from gpucart.table.sample import Sample, Schema, read_training
from gpucart.targets.objective import HeldOutRows, Objective
from gpucart.targets.rows import RowSource, Selection
from gpucart.tree.tree import Tree
from gpucart.validation.folds import Fold, Folds
from gpucart.validation.local_rows import LocalRows
from gpucart.validation.study import Design, LocalDealer, make_design

_SMALL_TREE = 2000  # nodes; testing a smaller one is mostly Python, which threads cannot share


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
        design = local_design(settings, train, schema, X, y, groups, test)
    engine = fitting_engine(settings, plan, train, 1 + (design.folds.count if design.folds else 0))

    with engine.running(), Progress() as progress:
        source = test_source = LocalRows(engine, train.moved(engine.place))
        if design.test and design.test is not train:
            test_source = LocalRows(engine, design.test.moved(engine.place))
        run = Run(engine, source, LocalGrowth(engine, source.sample, plan), schema, plan, progress)
        if design.test:
            design = replace(design, test_rows=design.test.all_if_none(design.test_rows))
        if design.folds and design.folds.dealt_at:
            design = replace(design, folds=design.folds.dealt_at(engine.place))
        model = run.model(design, test_source)
    notes = []
    if not settings.level_penalty:
        notes += level_notes(train, design.train_rows, schema.columns)
    if model.errors:
        notes += weight_notes(design.test or train, schema.units)
    return concluded(model, settings, notes)


def concluded(model: Model, settings: Settings, notes: list[str]) -> Model:
    model = replace(model, notes=(*model.notes, *notes), settings=plain_settings(settings))
    return model.pruned(select=settings.select) if model.errors else model


def fitting_engine(settings: Settings, plan: GrowthPlan, train: Sample, n_trees: int) -> Engine:
    if plan.recipe.criterion == ABSOLUTE_ERROR:
        return absolute_error_engine(settings.device, settings.n_jobs, train.X)
    work = fitting_work(train, n_trees, plan.recipe)
    return choose_engine(settings.device, settings.n_jobs, train.X, work, may_copy=True)


def local_design(
    settings: Settings, train: Sample, schema: Schema, X: Any, y: Any, groups: Any, test: Any
) -> Design[Sample]:
    return make_design(settings, LocalDealer(train, schema, X, y, groups), test)


@dataclass(frozen=True)
class Run:
    """Each way of testing yields a model for each of the plan's objectives in turn."""

    engine: Engine
    source: RowSource
    growth: TreeGrowth
    schema: Schema
    plan: GrowthPlan
    progress: Progress

    def model(self, design: Design[Any], test_source: RowSource) -> Model:
        """`test_source` holds the design's test rows, if it has any."""
        if design.folds:
            models = self._cross_validated(design.train_rows, design.folds)
        elif design.test:
            models = self._tested(design.train_rows, test_source, design.test_rows)
        else:
            models = self._untested(design.train_rows)
        model = next(models)
        bare = model.pruned(select="optimal") if model.errors else model
        is_bare = len(bare.tree.nodes) == 1 and bare.tree.nodes["risk"][0] > 0
        if is_bare and (fallback := next(models, None)):
            return replace(fallback, notes=(fallback_note(fallback),))
        return model

    def _untested(self, rows: Selection) -> Iterator[Model]:
        for objective, sequence in self._sequences(rows, 1):
            yield Model(self.schema, objective, sequence, self.engine.name)

    def _tested(self, train_rows: Selection, source: RowSource, rows: Selection) -> Iterator[Model]:
        for model in self._untested(train_rows):
            routed = source.routed(model.sequence.largest, rows)
            yield with_test_rows(model, source, rows, routed)[0]

    def _cross_validated(self, rows: Selection, folds: Folds) -> Iterator[Model]:
        engine, source = self.engine, self.source
        sequences = list(self._sequences(rows, 1 + folds.count))
        testers = [Tester(*pair, self.schema.units) for pair in sequences]
        numbers, n_trees, largest = itertools.count(1), 1 + folds.count, sequences[0][1].largest

        def assess(tree: Tree, held_out: Selection) -> list[Assessed]:
            with timed("held-out rows"):
                held = HeldOutRows(source.routed(tree, held_out), source, rows)
                return [tester.assess_fold(tree, held) for tester in testers]

        def assess_behind(fold: tuple[Tree, Selection]) -> list[Assessed]:
            with engine.on_this_thread():
                return assess(*fold)

        def grow_and_assess(fold: Fold) -> list[Assessed]:
            with engine.on_own_stream():
                return assess(self.growth.grow(fold[0], True, no_report), fold[1])

        def assessed_folds(repeat: Iterable[Fold]) -> Iterator[list[Assessed]]:
            """Whole folds overlap on a GPU. Otherwise one is tested while the next one grows."""
            at_once = folds_at_once(largest)
            if (whole := min(at_once, self.growth.at_once, engine.threads.count - 1)) > 1:
                for results in engine.threads.behind(grow_and_assess, repeat, whole):
                    self._report(next(numbers), n_trees, 1.0)
                    yield results
            else:
                grown = ((self._grow(fold[0], next(numbers), n_trees), fold[1]) for fold in repeat)
                at_once *= len(largest.nodes) >= _SMALL_TREE
                yield from engine.threads.behind(assess_behind, grown, at_once)

        for repeat in folds.repeats:
            for results in assessed_folds(repeat):
                for tester, assessed in zip(testers, results, strict=True):
                    tester.add(assessed)
            for tester in testers:
                tester.end_repeat()
        for (objective, sequence), tester in zip(sequences, testers, strict=True):
            model = Model(self.schema, objective, sequence, engine.name)
            yield with_errors(model, tester, folds.method, source)

    def _grow(self, rows: Selection, number: int, n_trees: int) -> Tree:
        return self.growth.grow(rows, number > 0, partial(self._report, number, n_trees))

    def _report(self, number: int, n_trees: int, done: float) -> None:
        self.progress.update(f"Growing tree {number + 1} of {n_trees}", (number + done) / n_trees)

    def _sequences(self, rows: Selection, n_trees: int) -> Iterator[tuple[Objective, Sequence]]:
        grown = self._grow(rows, 0, n_trees)
        for objective in self.plan.objectives:
            with timed("pruning"):
                tree = objective.scored(grown)
                sequence = Sequence.of(tree, objective.improvements(tree))
            yield objective, sequence
