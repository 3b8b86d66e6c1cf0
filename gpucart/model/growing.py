"""From settings to the engines' jobs, and from what they grow to trees."""

import os
from dataclasses import dataclass, replace

import numpy as np

from gpucart.engine.arithmetic import POISSON
from gpucart.engine.base import Engine, Grower, Job, Recipe, Report
from gpucart.engine.forced import ForcedSplit, ForcingGrower
from gpucart.errors import InputError
from gpucart.model.resolving import resolve_costs, resolve_forced, resolve_penalties, resolve_priors
from gpucart.model.settings import ClassificationSettings, RegressionSettings, Settings
from gpucart.sequence.classification import Classification, class_sums, class_totals
from gpucart.sequence.objective import Objective
from gpucart.sequence.regression import Regression, settle_rates
from gpucart.table.arrays import Array, to_host
from gpucart.table.predictors import MAX_ROWS
from gpucart.table.sample import Sample, Schema, keeping_positive
from gpucart.tree.tree import Tree

_WEIGHT_SLACK = 1 - 1e-9  # so that three weights of 0.3 make 0.9
_LIVE_CLASS_TABLES = 10  # the peak of a cross-validated fit of 2,000 classes, as measured
_SMALL_TREE = 2000  # nodes; below this the work is mostly Python, which threads cannot share
_FOLDS_AT_ONCE = 4


@dataclass(frozen=True)
class Plan:
    """Settings, resolved against the data."""

    recipe: Recipe
    column_factor: np.ndarray
    forced: dict[str, ForcedSplit]
    prior_events: float
    objectives: list[Objective]  # a later one stands in if the one before leaves a bare root


def make_plan(settings: Settings, schema: Schema) -> Plan:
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
    return Plan(recipe, factors, forced, prior_events, objectives)


def check_class_tables(sample: Sample, recipe: Recipe) -> None:
    """Every node holds a weight per class, so refuse a tree that plainly cannot fit."""
    if not sample.n_classes:
        return
    counted = sample.counted_rows()
    rows = len(sample.X if counted is None else counted)
    nodes = min(2 * rows, 4 * rows // recipe.min_split, 2 ** min(recipe.max_depth + 1, 32))
    needed, memory = nodes * sample.n_classes * 8 * _LIVE_CLASS_TABLES, _physical_memory()
    if needed > memory:
        raise InputError(
            f"about {nodes:,} nodes with {sample.n_classes:,} classes need {needed / 1e9:,.1f} GB, "
            f"but the machine has {memory / 1e9:,.1f} GB; set max_depth or raise min_samples_split"
        )


def folds_at_once(largest: Tree) -> int:
    """How many folds may be pruned and tested on other threads while the next one grows."""
    if len(largest.nodes) < _SMALL_TREE:
        return 0
    fold_bytes = _LIVE_CLASS_TABLES * largest.class_weight.nbytes + 4 * largest.nodes.nbytes
    return int(min(_FOLDS_AT_ONCE, _physical_memory() / 8 / fold_bytes))


def _physical_memory() -> float:
    try:
        pages = os.sysconf("SC_PHYS_PAGES")
        return pages * os.sysconf("SC_PAGE_SIZE") if pages > 0 else np.inf
    except (AttributeError, ValueError, OSError):  # Windows has no sysconf
        return np.inf


class TreeGrowth:
    """Grows the full data's tree and the folds' trees on one engine."""

    def __init__(self, engine: Engine, sample: Sample, plan: Plan) -> None:
        self._engine, self._sample, self._plan = engine, sample, plan
        self._grower = engine.grower(sample)

    def grow(self, rows: np.ndarray | None, for_fold: bool, report: Report) -> Tree:
        engine, sample, plan = self._engine, self._sample, self._plan
        job = self._job(rows, for_fold)
        grower: Grower = self._grower
        if plan.forced:
            grower = ForcingGrower(engine, sample, grower, plan.forced, strict=not for_fold)
        grown = grower.grow(job, report)
        tree = Tree(grown.nodes, grown.class_weight, grown.rules, grown.levels)

        if plan.recipe.criterion == POISSON:
            settle_rates(engine, tree, sample, sample.all_if_none(rows), plan.prior_events)
        elif len(job.class_unit):  # the engine saw weights with priors and costs folded in
            rows = sample.all_if_none(rows)
            leaves = to_host(engine.route(tree, sample.X, rows))
            tree.class_weight[:] = class_sums(tree.shape, leaves, sample.labels, rows)[:, :-1]
            tree.nodes["weight"] = tree.class_weight.sum(axis=1)
        return tree

    def _job(self, rows: np.ndarray | None, for_fold: bool) -> Job:
        sample, plan = self._sample, self._plan
        everywhere = np.ones(len(plan.column_factor), bool)
        job = Job(
            plan.recipe, rows, sample.y, sample.w, plan.column_factor, everywhere, np.empty(0)
        )
        if for_fold:  # it needs surrogates only where a value may be missing, or a level unseen
            needed = sample.incomplete | (sample.n_levels > 0)
            surrogates = plan.recipe.max_surrogates * bool(needed.any())
            recipe = plan.recipe._replace(max_competitors=0, max_surrogates=surrogates)
            job = replace(job, recipe=recipe, wants_surrogates=needed)

        objective = plan.objectives[0]
        if plan.recipe.criterion == POISSON:
            return replace(
                job, target=sample.y / sample.exposure, weight=self._weighted(sample.exposure)
            )
        if isinstance(objective, Classification) and not objective.is_plain:
            factors = objective.splitting_factors(class_totals(sample, rows))
            if factors is not None:
                by_row = self._engine.place(factors)[sample.y.astype(np.int32)]
                return replace(job, weight=self._weighted(by_row), class_unit=1 / factors)
        return job

    def _weighted(self, factors: Array) -> Array:
        w = self._sample.w
        return factors if w is None else keeping_positive(w * factors, w)
