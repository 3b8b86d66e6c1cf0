"""From settings to the engines' jobs, and from what they grow to trees."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from gpucart.cart.steering import resolve_forced, resolve_penalties
from gpucart.engine.arithmetic import ABSOLUTE_ERROR
from gpucart.engine.base import Engine, Grower, Job, Recipe, Report
from gpucart.engine.choice import absolute_error_engine, choose_engine, fitting_work
from gpucart.engine.forced import ForcedSplit, ForcingGrower
from gpucart.model.constraints import resolve_constraints
from gpucart.model.grades import (
    MOST_GRADED_CLASSES,
    Grades,
    LevelRows,
    asking,
    large_categories,
    tree_grades,
)
from gpucart.model.memory import LIVE_CLASS_TABLES, physical_memory
from gpucart.model.recipe import make_recipe
from gpucart.settings.tree import TreeSettings
from gpucart.table.sample import Sample
from gpucart.targets.objective import Objective
from gpucart.targets.reading import Schema
from gpucart.targets.rows import RowSource, Selection
from gpucart.tree.monotone import Constraints
from gpucart.tree.records import Grown
from gpucart.tree.tree import Tree
from gpucart.validation.local_rows import LocalRows

_FOLDS_AT_ONCE = 4


@dataclass(frozen=True)
class GrowthPlan:
    """Settings, resolved against the data."""

    recipe: Recipe
    column_factor: np.ndarray
    constraints: Constraints
    forced: dict[str, ForcedSplit]
    objectives: list[Objective]  # a later one stands in if the one before leaves a bare root
    shrinks: bool  # or else the objective that tests best is taken
    is_textbook: bool

    def gradable(self, sample: Sample) -> list[int]:
        """Means say too little of medians, and a level penalty counts the levels in each node."""
        if self.is_textbook or self.recipe.level_penalty or self.recipe.criterion == ABSOLUTE_ERROR:
            return []
        forced = {split.column for split in self.forced.values()}
        return [j for j in large_categories(sample, MOST_GRADED_CLASSES) if j not in forced]


def make_plan(settings: TreeSettings, schema: Schema) -> GrowthPlan:
    objectives = schema.target.objectives(vars(settings), schema.units)
    return GrowthPlan(
        make_recipe(settings, schema, settings.max_competitors),
        resolve_penalties(settings.penalties, schema.columns),
        resolve_constraints(settings, schema),
        resolve_forced(settings.forced_splits, schema.columns),
        objectives,
        bool(getattr(settings, "shrink", None)),
        settings._is_textbook,
    )


def fitting_engine(settings: TreeSettings, plan: GrowthPlan, train: Sample, n_trees: int) -> Engine:
    if plan.recipe.criterion == ABSOLUTE_ERROR:
        return absolute_error_engine(settings.device, settings.n_jobs, train.X)
    work = fitting_work(train, n_trees, plan.recipe)
    return choose_engine(settings.device, settings.n_jobs, train.X, work, may_copy=True)


def folds_at_once(largest: Tree) -> int:
    """How many folds other threads may have in hand, as far as the host's memory goes."""
    fold_bytes = LIVE_CLASS_TABLES * largest.class_weight.nbytes + 4 * largest.nodes.nbytes
    return int(min(_FOLDS_AT_ONCE, physical_memory() / 8 / fold_bytes))


class TreeGrowth(Protocol):
    """Grows the full data's tree and the folds' trees."""

    at_once: int  # how many threads may call `grow` together

    def grow(self, rows: Selection, for_fold: bool, report: Report) -> Tree: ...


class LocalGrowth:
    """The `TreeGrowth` of one engine."""

    def __init__(self, engine: Engine, sample: Sample, plan: GrowthPlan) -> None:
        self._engine, self._sample, self._plan = engine, sample, plan
        self._source, self._gradable = LocalRows(engine, sample), plan.gradable(sample)
        # Forcing and grading may copy the table.
        self.at_once = 1 if plan.forced or self._gradable else self._grower.at_once

    def grow(self, rows: np.ndarray | None, for_fold: bool, report: Report) -> Tree:
        plan, job = self._plan, self._job(rows, for_fold)
        grades, table, grower = self._graded(job)
        if plan.forced:
            grower = ForcingGrower(self._engine, table, grower, plan.forced, strict=not for_fold)
        grown = grades.in_tree(grower.grow(job, report))
        return as_tree(grown, plan, job, self._sample, self._source, rows)

    @cached_property
    def _grower(self) -> Grower:
        return self._engine.grower(self._sample)

    def _graded(self, job: Job) -> tuple[Grades, Sample, Grower]:
        """Each fold grades its own rows, so that its test is of the whole procedure."""
        if self._gradable:
            rows = LevelRows.of_job(self._sample, self._gradable, job)
            grades = tree_grades(asking(rows), self._sample.n_classes)
            if grades.by_column:
                table = grades.applied(self._sample, self._engine.place)
                return grades, table, self._engine.grower(table)
        return Grades({}), self._sample, self._grower

    def _job(self, rows: np.ndarray | None, for_fold: bool) -> Job:
        factors = class_factors(self._plan, self._source, rows)
        return make_job(self._plan, for_fold, factors, self._sample, rows)


def class_factors(plan: GrowthPlan, source: RowSource, rows: Selection) -> np.ndarray | None:
    return plan.objectives[0].class_factors(source, rows)


def make_job(
    plan: GrowthPlan,
    for_fold: bool,
    factors: np.ndarray | None,
    sample: Sample,
    rows: np.ndarray | None,
) -> Job:
    everywhere = np.ones(len(plan.column_factor), bool)
    job = Job(plan.recipe, rows, sample.y, sample.w, plan.column_factor, everywhere, np.empty(0))
    job = replace(job, constraints=plan.constraints)
    if for_fold:  # it needs surrogates only where a value may be missing, or a level unseen
        needed = sample.incomplete | (sample.n_levels > 0)
        surrogates = plan.recipe.max_surrogates if needed.any() else 0
        recipe = plan.recipe._replace(max_competitors=0, max_surrogates=surrogates)
        job = replace(job, recipe=recipe, wants_surrogates=needed)
    return plan.objectives[0].job(job, sample, factors)


def as_tree(
    grown: Grown, plan: GrowthPlan, job: Job, sample: Sample, source: RowSource, rows: Selection
) -> Tree:
    tree = Tree(grown.nodes, grown.class_weight, grown.rules, grown.levels, plan.constraints)
    objective, as_grown = plan.objectives[0], grown.nodes.copy() if plan.constraints else None
    objective.settle(tree, job, sample, source, rows)
    return tree if as_grown is None else objective.constrained(tree, as_grown)
