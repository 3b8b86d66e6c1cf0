"""From settings to the engines' jobs, and from what they grow to trees."""

import os
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from gpucart.cart.steering import resolve_costs, resolve_forced, resolve_penalties, resolve_priors
from gpucart.engine.arithmetic import POISSON
from gpucart.engine.base import Engine, Grower, Job, Recipe, Report
from gpucart.engine.forced import ForcedSplit, ForcingGrower
from gpucart.errors import InputError
from gpucart.settings.tree import ClassificationSettings, RegressionSettings, Settings
from gpucart.table.arrays import Array, namespace
from gpucart.table.predictors import MAX_ROWS
from gpucart.table.sample import Sample, Schema, keeping_positive
from gpucart.targets.classification import Classification
from gpucart.targets.objective import Objective
from gpucart.targets.regression import Regression, settle_rates
from gpucart.targets.rows import RowSource, Selection
from gpucart.tree.records import Grown
from gpucart.tree.tree import Tree
from gpucart.validation.local_rows import LocalRows

_WEIGHT_SLACK = 1 - 1e-9  # so that three weights of 0.3 make 0.9
_LIVE_CLASS_TABLES = 10  # the peak of a cross-validated fit of 2,000 classes, as measured
_FOLDS_AT_ONCE = 4


@dataclass(frozen=True)
class GrowthPlan:
    """Settings, resolved against the data."""

    recipe: Recipe
    column_factor: np.ndarray
    forced: dict[str, ForcedSplit]
    prior_events: float
    objectives: list[Objective]  # a later one stands in if the one before leaves a bare root


def make_plan(settings: Settings, schema: Schema) -> GrowthPlan:
    criterion, _ = settings.criteria[settings.criterion]
    depth = MAX_ROWS if settings.max_depth is None else settings.max_depth
    recipe = Recipe(
        criterion,
        min(int(depth), MAX_ROWS),
        min(int(settings.min_samples_split), MAX_ROWS),
        min(int(settings.min_samples_leaf), MAX_ROWS),
        min(int(settings.max_competitors), schema.columns.count - 1),
        min(int(settings.max_surrogates), schema.columns.count - 1),
        schema.units.scaled_weight(settings.min_weight_leaf) * _WEIGHT_SLACK,
        float(settings.level_penalty),
    )
    prior_events = 0.0
    objectives: list[Objective] = [Regression(criterion)]
    if isinstance(settings, ClassificationSettings):
        assert schema.classes is not None
        priors = resolve_priors(settings.priors, schema.classes)
        costs = resolve_costs(settings.costs, schema.classes)
        ways = {"auto": [False, True], "error": [False], "impurity": [True]}[settings.prune_by]
        objectives = [Classification(priors, costs, by_impurity) for by_impurity in ways]
    elif isinstance(settings, RegressionSettings) and settings.poisson_shrink:
        prior_events = schema.units.scaled_weight((1 / settings.poisson_shrink) ** 2)
    factors = resolve_penalties(settings.penalties, schema.columns)
    forced = resolve_forced(settings.forced_splits, schema.columns)
    return GrowthPlan(recipe, factors, forced, prior_events, objectives)


def check_class_tables(sample: Sample, recipe: Recipe) -> None:
    if sample.n_classes:
        counted = sample.counted_rows()
        check_tree_size(len(sample.X if counted is None else counted), sample.n_classes, recipe)


def check_tree_size(rows: int, n_classes: int, recipe: Recipe) -> None:
    """Every node holds a weight per class, so refuse a tree that plainly cannot fit."""
    nodes = min(2 * rows, 4 * rows // recipe.min_split, 2 ** min(recipe.max_depth + 1, 32))
    needed, memory = nodes * n_classes * 8 * _LIVE_CLASS_TABLES, physical_memory()
    if needed > memory:
        raise InputError(
            f"about {nodes:,} nodes with {n_classes:,} classes need {needed / 1e9:,.1f} GB, "
            f"but the machine has {memory / 1e9:,.1f} GB; set max_depth or raise min_samples_split"
        )


def folds_at_once(largest: Tree) -> int:
    """How many folds other threads may have in hand, as far as the host's memory goes."""
    fold_bytes = _LIVE_CLASS_TABLES * largest.class_weight.nbytes + 4 * largest.nodes.nbytes
    return int(min(_FOLDS_AT_ONCE, physical_memory() / 8 / fold_bytes))


def physical_memory() -> float:
    try:
        pages = os.sysconf("SC_PHYS_PAGES")
        return pages * os.sysconf("SC_PAGE_SIZE") if pages > 0 else np.inf
    except (AttributeError, ValueError, OSError):  # Windows has no sysconf
        return np.inf


class TreeGrowth(Protocol):
    """Grows the full data's tree and the folds' trees."""

    at_once: int  # how many threads may call `grow` together

    def grow(self, rows: Selection, for_fold: bool, report: Report) -> Tree: ...


class LocalGrowth:
    """The `TreeGrowth` of one engine."""

    def __init__(self, engine: Engine, sample: Sample, plan: GrowthPlan) -> None:
        self._engine, self._sample, self._plan = engine, sample, plan
        self._source, self._grower = LocalRows(engine, sample), engine.grower(sample)
        self.at_once = 1 if plan.forced else self._grower.at_once  # forcing may copy the table

    def grow(self, rows: np.ndarray | None, for_fold: bool, report: Report) -> Tree:
        engine, sample, plan = self._engine, self._sample, self._plan
        job = self._job(rows, for_fold)
        grower: Grower = self._grower
        if plan.forced:
            grower = ForcingGrower(engine, sample, grower, plan.forced, strict=not for_fold)
        return as_tree(grower.grow(job, report), plan, job, sample, self._source, rows)

    def _job(self, rows: np.ndarray | None, for_fold: bool) -> Job:
        factors = class_factors(self._plan, self._source, rows)
        return make_job(self._plan, for_fold, factors, self._sample, rows)


def class_factors(plan: GrowthPlan, source: RowSource, rows: Selection) -> np.ndarray | None:
    """What priors and costs multiply the classes' weights by, when splits are judged."""
    objective = plan.objectives[0]
    if isinstance(objective, Classification) and not objective.is_plain:
        return objective.splitting_factors(source.class_totals(rows))
    return None


def make_job(
    plan: GrowthPlan,
    for_fold: bool,
    factors: np.ndarray | None,
    sample: Sample,
    rows: np.ndarray | None,
) -> Job:
    everywhere = np.ones(len(plan.column_factor), bool)
    job = Job(plan.recipe, rows, sample.y, sample.w, plan.column_factor, everywhere, np.empty(0))
    if for_fold:  # it needs surrogates only where a value may be missing, or a level unseen
        needed = sample.incomplete | (sample.n_levels > 0)
        surrogates = plan.recipe.max_surrogates * bool(needed.any())
        recipe = plan.recipe._replace(max_competitors=0, max_surrogates=surrogates)
        job = replace(job, recipe=recipe, wants_surrogates=needed)

    def weighted(by_row: Array) -> Array:
        return by_row if sample.w is None else keeping_positive(sample.w * by_row, sample.w)

    if plan.recipe.criterion == POISSON:
        return replace(job, target=sample.y / sample.exposure, weight=weighted(sample.exposure))
    if factors is not None:
        by_row = namespace(sample.y).asarray(factors)[sample.y.astype(np.int32)]
        return replace(job, weight=weighted(by_row), class_unit=1 / factors)
    return job


def as_tree(
    grown: Grown, plan: GrowthPlan, job: Job, sample: Sample, source: RowSource, rows: Selection
) -> Tree:
    """Take out of the nodes' weights whatever the job had folded in."""
    tree = Tree(grown.nodes, grown.class_weight, grown.rules, grown.levels)
    if plan.recipe.criterion == POISSON:
        settle_rates(tree, source.routed(tree, rows), sample.w is not None, plan.prior_events)
    elif len(job.class_unit):
        tree.class_weight[:] = source.routed(tree, rows).class_weights(tree.shape)[:, :-1]
        tree.nodes["weight"] = tree.class_weight.sum(axis=1)
    return tree
