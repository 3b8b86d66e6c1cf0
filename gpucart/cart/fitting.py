"""Grow the largest tree, prune it to a sequence, test the sequence, and choose a tree."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gpucart.cart.follow_up import FollowUp
from gpucart.cart.growing import (
    GrowthPlan,
    LocalGrowth,
    TreeGrowth,
    fitting_engine,
    folds_at_once,
    make_plan,
)
from gpucart.cart.held_out import Assessed
from gpucart.cart.model import TreeModel
from gpucart.cart.notes import DEPTH_NOTE, fallback_note
from gpucart.cart.pruning import Sequence
from gpucart.engine.base import Engine
from gpucart.engine.timing import timed
from gpucart.errors import InputError
from gpucart.model.memory import check_class_tables
from gpucart.progress import Progress
from gpucart.settings.stored import plain_settings
from gpucart.settings.tree import TreeSettings
from gpucart.table.sample import Sample
from gpucart.targets.objective import HeldOutRows
from gpucart.targets.rows import RowSource, Selection
from gpucart.tree.tree import Tree
from gpucart.validation.fold_loop import FoldLoop
from gpucart.validation.local_rows import LocalRows
from gpucart.validation.study import Study

_SMALL_TREE = 2000  # nodes; testing a smaller one is mostly Python, which threads cannot share


def fit_tree(settings: TreeSettings, study: Study[Sample]) -> TreeModel:
    plan = make_plan(settings, study.schema)
    check_class_tables(study.train, plan.recipe)
    engine = fitting_engine(settings, plan, study.train, study.n_fits)
    with engine.running(), Progress() as progress:
        placed = study.placed(engine)
        if study.folds and study.folds.dealt_at:
            placed = replace(placed, folds=study.folds.dealt_at(engine.place))
        growth = LocalGrowth(engine, placed.train, plan)
        sources = LocalRows(engine, placed.train), LocalRows(engine, placed.tested)
        model = TreeFit(placed, plan, engine, growth, *sources, progress).model()
        if study.train.time is not None:
            routed = sources[0].routed(model.sequence.largest, study.train_rows)
            model = replace(model, follow_up=FollowUp.of(study.train, *routed.by_row()))
    return concluded(model, settings, study)


def concluded(model: TreeModel, settings: TreeSettings, study: Study[Any]) -> TreeModel:
    model = replace(model, notes=(*model.notes, *study.notes), settings=plain_settings(settings))
    if not model.errors:
        return model
    model = model.pruned(select=settings.select)
    if settings.select == "optimal" and model.choice.depth is not None:
        return replace(model, notes=(*model.notes, DEPTH_NOTE))
    return model


@dataclass(frozen=True)
class TreeFit:
    """The same on one machine and on a cluster, which differ in their growth and sources."""

    study: Study[Any]
    plan: GrowthPlan
    engine: Engine  # running
    growth: TreeGrowth
    source: RowSource
    test_source: RowSource
    progress: Progress

    def model(self) -> TreeModel:
        """Each step yields a model for each of the plan's objectives in turn."""
        if self.plan.shrinks and not (self.study.folds or self.study.test):
            raise InputError("shrink='cv' needs cross-validation or a test sample")
        models = self._untested()
        if self.study.folds:
            models = self._cross_validated(list(models), self.study.folds.method)
        elif self.study.test:
            models = map(self._tested, models)
        if self.plan.shrinks:
            return min(models, key=lambda own: own.errors.by_tree.error.min() if own.errors else 0)
        model = next(models)
        bare = model.pruned(select="optimal") if model.errors else model
        is_bare = len(bare.tree.nodes) == 1 and bare.tree.nodes["risk"][0] > 0
        if is_bare and (fallback := next(models, None)):
            return replace(fallback, notes=(fallback_note(fallback),))
        return model

    @cached_property
    def _loop(self) -> FoldLoop[Tree]:
        return FoldLoop(self.study, self.engine, self.growth.grow, self.progress, "Growing tree")

    def _untested(self) -> Iterator[TreeModel]:
        grown = self._loop.fit_all_rows()
        for objective in self.plan.objectives:
            with timed("pruning"):
                tree = objective.scored(grown)
                sequence = Sequence.of(tree, objective.improvements(tree))
            yield TreeModel(
                objective,
                sequence,
                is_textbook=self.plan.is_textbook,
                schema=self.study.schema,
                engine_name=self.engine.name,
                constraints=self.plan.constraints,
                effective_rows=self._effective_rows(sequence.largest),
            )

    def _effective_rows(self, tree: Tree) -> np.ndarray | None:
        """Kish's (Σ w)² / Σ w². Rates rest on events and not on rows, so they have none."""
        is_by_row = not (self.plan.is_textbook or self.study.schema.target.takes_exposure)
        if not (is_by_row and self.source.is_weighted):
            return None
        squared = self.source.routed(tree, self.study.train_rows).with_squared_weights()
        assert squared is not None
        weight = tree.nodes["weight"]
        return np.clip(weight * weight / squared.node_weights(tree.shape), 1, tree.nodes["n"])

    def _tested(self, model: TreeModel) -> TreeModel:
        source, rows = self.test_source, self.study.test_rows
        held = HeldOutRows(source.routed(model.sequence.largest, rows), source, rows)
        return model.with_test_sample(held)[0]

    def _cross_validated(self, models: list[TreeModel], method: str) -> Iterator[TreeModel]:
        testers = [model.tester() for model in models]
        source, largest = self.source, models[0].sequence.largest

        def assess(tree: Tree, held_out: Selection) -> list[Assessed]:
            with timed("held-out rows"):
                held = HeldOutRows(source.routed(tree, held_out), source, self.study.train_rows)
                return [tester.assess_fold(tree, held) for tester in testers]

        at_once = folds_at_once(largest)
        assessed_at_once = at_once if len(largest.nodes) >= _SMALL_TREE else 0
        for repeat in self._loop.repeats(
            assess, min(at_once, self.growth.at_once), assessed_at_once
        ):
            for results in repeat:
                for tester, assessed in zip(testers, results, strict=True):
                    tester.add(assessed)
            for tester in testers:
                tester.end_repeat()
        for model, tester in zip(models, testers, strict=True):
            yield model.with_errors(tester, method, source)
