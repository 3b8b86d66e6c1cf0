"""What all trees of an ensemble share: an engine, the binned table, and a recipe."""

from dataclasses import replace
from typing import Any

import numpy as np

from gpucart.engine.base import Engine, Job, Recipe, no_report
from gpucart.engine.choice import choose_engine, fitting_work
from gpucart.ensemble.model import Ensemble, Root
from gpucart.ensemble.sampling import tree_seed
from gpucart.model.memory import check_class_tables, check_memory
from gpucart.model.recipe import make_recipe
from gpucart.settings.common import draw_seed
from gpucart.settings.ensembles import EnsembleSettings, columns_drawn
from gpucart.settings.stored import plain_settings
from gpucart.table.sample import Sample
from gpucart.targets.classification import class_totals
from gpucart.targets.reading import Schema
from gpucart.tree.packed import Packed
from gpucart.validation.study import Study

# Surrogates multiply a tree's time and size several times, which only a small table shrugs off.
SMALL_CELLS = 100_000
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
        sample, schema, self.groups = study.train, study.schema, study.groups
        factors = np.ones(schema.columns.count) if usable is None else 1.0 * usable
        self.engine, self.sample, self.schema, self.settings = engine, sample, schema, settings
        self.loops, self.seed = engine.loops, draw_seed(settings.random_state)
        recipe, wanted = _recipe(settings, schema), _wants_surrogates(settings, sample)
        recipe = recipe._replace(max_surrogates=recipe.max_surrogates if wanted.any() else 0)
        self._job = Job(recipe, None, sample.y, sample.w, factors, wanted, np.empty(0))
        self._unguarded = ~wanted & (settings.max_surrogates > 0) & (len(wanted) > 1)
        is_boosting = settings._model_name == "boosting"
        if is_boosting or getattr(settings, "oob_score", False):
            needed = len(sample.X) * sample.n_classes * 8 * _LIVE_SCORE_TABLES
            check_memory(needed, f"{sample.n_classes:,} classes", "merge classes")
        if is_boosting:  # its trees are regression trees, whatever the target
            sample = replace(sample, n_classes=0)
        check_class_tables(sample, recipe)
        self.grower = engine.grower(sample)

    @property
    def recipe(self) -> Recipe:
        return self._job.recipe

    def job(self, number: int, rows: np.ndarray | None, **changes: Any) -> Job:
        return replace(self._job, rows=rows, seed=tree_seed(self.seed, number), **changes)

    def root(self, rows: np.ndarray | None) -> Root:
        n_rows = len(self.sample.X if rows is None else rows)
        if self.sample.n_classes:
            totals = class_totals(self.sample, rows)
            shares = totals / totals.sum()
            return Root(n_rows, shares, float(1 - shares.max()))
        job = self.job(0, rows, recipe=self.recipe._replace(max_depth=0))
        node = self.grower.grow(job, no_report).nodes[0]
        return Root(n_rows, np.array([node["value"]]), float(node["risk"] / node["weight"]))

    def ensemble(self, trees: Packed, gains: np.ndarray, root: Root, **more: Any) -> Ensemble:
        return Ensemble(
            trees,
            root,
            gains,
            self._unguarded & (gains > 0),
            kind=self.settings._model_name,
            schema=self.schema,
            engine_name=self.engine.name,
            settings=plain_settings(self.settings),
            **more,
        )


def ensemble_engine(settings: EnsembleSettings, study: Study[Sample]) -> Engine:
    sample, n_trees = study.train, int(settings.n_estimators)
    if settings._model_name == "boosting" and sample.n_classes > 2:
        n_trees *= sample.n_classes
    work = study.n_fits * fitting_work(sample, n_trees, _recipe(settings, study.schema))
    return choose_engine(settings.device, settings.n_jobs, sample.X, work, may_copy=True)


def _recipe(settings: EnsembleSettings, schema: Schema) -> Recipe:
    count = columns_drawn(settings.max_features, schema.columns.count)
    # With every column, only a bootstrap's trees are asked to differ in how they break ties.
    draws = count < schema.columns.count or getattr(settings, "bootstrap", False)
    return make_recipe(settings, schema)._replace(max_features=count if draws else 0)


def _wants_surrogates(settings: EnsembleSettings, sample: Sample) -> np.ndarray:
    """They are needed where training values are missing, or a node may not have seen a level."""
    counted = sample.counted_rows()
    cells = len(sample.X if counted is None else counted) * sample.X.shape[1]
    everywhere = {"auto": cells <= SMALL_CELLS, "needed": False, "all": True}[settings.surrogates]
    return sample.incomplete | (sample.n_levels > 0) | everywhere
