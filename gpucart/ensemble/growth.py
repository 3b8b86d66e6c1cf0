"""What all trees of an ensemble share: an engine, the binned table, and a recipe."""

import copy
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from gpucart.engine.base import Engine, Grower, Job, Recipe, no_report
from gpucart.engine.choice import GROWING, GROWING_BINNED, choose_engine, fitting_work
from gpucart.engine.reference.growth import NumpyGrower
from gpucart.ensemble.model import Ensemble, Root
from gpucart.ensemble.quantiles import group_quantiles
from gpucart.ensemble.sampling import tree_seed
from gpucart.model.constraints import resolve_constraints
from gpucart.model.grades import Grades, with_running_grades
from gpucart.model.memory import check_class_tables, check_memory
from gpucart.model.recipe import make_recipe
from gpucart.settings.common import draw_seed
from gpucart.settings.ensembles import EnsembleSettings, columns_drawn
from gpucart.settings.stored import plain_settings
from gpucart.table.arrays import Array, to_host
from gpucart.table.sample import Sample
from gpucart.targets.amounts import Medians
from gpucart.targets.classification import class_totals
from gpucart.targets.priors import resolve_class_weight
from gpucart.targets.reading import Schema
from gpucart.tree.packed import Packed
from gpucart.validation.metrics import HeldOutTargets
from gpucart.validation.study import Study

_USUAL_ROUNDS = 500  # that early stopping tries, with those of the refit
_LIVE_SCORE_TABLES = 4  # scores, probabilities, and residuals old and new


class EnsembleGrowth:
    """Grows any number of ensembles, as on folds, with one binning."""

    def __init__(
        self,
        engine: Engine,
        study: Study[Sample],  # placed with the engine
        settings: EnsembleSettings,
        usable: np.ndarray | None = None,  # by column: whether it may split; by default, all may
    ) -> None:
        self.given, schema, self.groups = study.train, study.schema, study.groups
        self.are_copies, self._class_weight = bool(study.copies), None
        if (class_weight := getattr(settings, "class_weight", None)) is not None:
            assert schema.classes is not None
            totals = class_totals(self.given, study.train_rows)
            self._class_weight = engine.place(
                resolve_class_weight(class_weight, schema.classes, totals)
            )
        self.engine, self.grades = engine, Grades({})
        sample = self.folded(self.given)
        factors = np.ones(schema.columns.count) if usable is None else 1.0 * usable
        self.sample, self.schema, self.settings = sample, schema, settings
        self.loops, self.seed = engine.loops, draw_seed(settings.random_state)
        recipe, wanted = _recipe(settings, schema), _wants_surrogates(settings, sample)
        recipe = recipe._replace(max_surrogates=recipe.max_surrogates if wanted.any() else 0)
        self._job = Job(recipe, None, sample.y, sample.w, factors, wanted, np.empty(0))
        self.constraints = resolve_constraints(settings, schema)
        self._job = replace(self._job, constraints=self.constraints)
        if settings._model_name == "boosting" or getattr(settings, "oob_score", False):
            needed = len(sample.X) * sample.n_classes * 8 * _LIVE_SCORE_TABLES
            check_memory(needed, f"{sample.n_classes:,} classes", "merge classes")

    def for_rows(self, rows: np.ndarray | None) -> "EnsembleGrowth":
        """With any large categories graded by these rows alone, and binned anew."""
        if self.settings.textbook or self.settings.level_penalty:
            return self
        boosts = self.settings._model_name == "boosting"
        given = rows, self.groups, self.seed, self.schema.target.count_events if boosts else None
        table, grades = with_running_grades(self.engine, self.sample, *given)
        if table is self.sample:
            return self
        graded = copy.copy(self)
        graded.sample, graded.grades = table, grades
        is_graded = table.n_levels < self.sample.n_levels  # so it has no gaps
        graded._job = replace(self._job, wants_surrogates=self._job.wants_surrogates & ~is_graded)
        vars(graded).pop("grower", None)
        return graded

    def as_if_new(self) -> Array:
        """The predictors by which to judge a tree on rows that it did not draw."""
        return self.grades.as_if_new(self.sample, self.engine.place).X

    @cached_property
    def grower(self) -> Grower:
        sample = self.sample
        if self.settings._model_name == "boosting":  # it grows regression trees for any target
            sample = replace(sample, n_classes=0)
        check_class_tables(sample, self.recipe)
        return self.engine.grower(sample)

    @property
    def recipe(self) -> Recipe:
        return self._job.recipe

    def weighted(self, sample: Sample) -> Sample:
        """With any class weights in its rows' weights."""
        if self._class_weight is None:
            return sample
        return replace(sample, w=sample.weighted(self._class_weight[sample.y.astype(np.int32)]))

    def folded(self, sample: Sample) -> Sample:
        """As the trees see it. A target is per unit of exposure, and weighs that much more."""
        sample = self.weighted(self.grades.applied(sample, self.engine.place))
        if sample.exposure is None:
            return sample
        return replace(sample, y=sample.y / sample.exposure, w=sample.weighted(sample.exposure))

    def job(self, number: int, rows: np.ndarray | None, **changes: Any) -> Job:
        return replace(self._job, rows=rows, seed=tree_seed(self.seed, number), **changes)

    def root(self, rows: np.ndarray | None) -> Root:
        n_rows = len(self.sample.X if rows is None else rows)
        if self.sample.n_classes:
            totals = class_totals(self.sample, rows)
            shares = totals / totals.sum()
            root = Root(n_rows, shares, float(1 - shares.max()))
            if self._class_weight is None:
                return root
            totals = class_totals(self.given, rows)
            return root._replace(unweighted=totals / totals.sum())
        target, job = (
            self.schema.target,
            self.job(0, rows, recipe=self.recipe._replace(max_depth=0, needs_risk=True)),
        )
        y, w = (None if array is None else to_host(array) for array in (job.target, job.weight))
        job = replace(job, target=y, weight=w)  # one node is not worth an engine's compile
        node = NumpyGrower(self.sample).grow(job, no_report).nodes[0]
        estimate = np.array([node["value"]])
        if target.is_least_squares:
            return Root(n_rows, estimate, float(node["risk"] / node["weight"]))
        truth = HeldOutTargets.of(target, self.given, self.given.all_if_none(rows))
        if isinstance(target, Medians):
            estimate = group_quantiles(
                np.zeros(n_rows, np.int32), 1, truth.y, truth.w, target.alpha
            )
        return Root(n_rows, estimate, truth.mean(truth.losses(estimate[:, None])))

    def ensemble(self, trees: Packed, gains: np.ndarray, root: Root, **more: Any) -> Ensemble:
        return Ensemble(
            self.grades.in_ensemble(trees) if self.grades.by_column else trees,
            root,
            np.maximum(gains, 0.0),
            kind=self.settings._model_name,
            schema=self.schema,
            engine_name=self.engine.name,
            settings=plain_settings(self.settings),
            constraints=self.constraints,
            **more,
        )


def ensemble_engine(settings: EnsembleSettings, study: Study[Sample]) -> Engine:
    sample, n_trees = study.train, int(settings.n_estimators or _USUAL_ROUNDS)
    if settings._model_name == "boosting" and sample.n_classes > 2:
        n_trees *= sample.n_classes
    work = study.n_fits * fitting_work(sample, n_trees, _recipe(settings, study.schema))
    kernel = GROWING_BINNED if settings._wants_bins else GROWING
    return choose_engine(settings.device, settings.n_jobs, sample.X, work, True, kernels=(kernel,))


def _recipe(settings: EnsembleSettings, schema: Schema) -> Recipe:
    count = columns_drawn(settings.max_features, schema.columns.count)
    # With every column, only a bootstrap's trees are asked to differ in how they break ties.
    draws = count < schema.columns.count or getattr(settings, "bootstrap", False)
    return make_recipe(settings, schema)._replace(
        max_features=count if draws else 0, needs_risk=False
    )


def _wants_surrogates(settings: EnsembleSettings, sample: Sample) -> np.ndarray:
    """They are needed where training values are missing, or a node may not have seen a level."""
    return sample.incomplete | (sample.n_levels > 0) | (settings.surrogates != "needed")
