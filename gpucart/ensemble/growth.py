"""What all trees of an ensemble share: an engine, the binned table, and a recipe."""

from dataclasses import replace
from typing import Any

import numpy as np

from gpucart.cart.growing import check_class_tables, make_plan, physical_memory
from gpucart.engine.base import Engine, Job, Recipe, no_report
from gpucart.engine.choice import fitting_work
from gpucart.ensemble.model import Ensemble, Root
from gpucart.ensemble.sampling import tree_seed
from gpucart.errors import InputError
from gpucart.settings.ensembles import EnsembleSettings, columns_drawn
from gpucart.settings.stored import plain_settings
from gpucart.settings.tree import draw_seed
from gpucart.table.sample import Sample, Schema
from gpucart.targets.classification import class_totals
from gpucart.tree.packed import Packed

# Surrogates multiply a tree's time and size several times, which only a small table shrugs off.
SMALL_CELLS = 100_000
_LIVE_SCORE_TABLES = 4  # scores, probabilities, and residuals old and new


class EnsembleGrowth:
    """Grows any number of ensembles, as on folds, with one binning."""

    def __init__(
        self,
        engine: Engine,
        sample: Sample,
        schema: Schema,
        settings: EnsembleSettings,
        usable: np.ndarray,  # by column: whether it may split
    ) -> None:
        self.engine, self.sample, self.schema, self.settings = engine, sample, schema, settings
        self.loops, self.seed = engine.loops, draw_seed(settings.random_state)
        recipe, wanted = _recipe(settings, schema), _wants_surrogates(settings, sample)
        recipe = recipe._replace(max_surrogates=recipe.max_surrogates * bool(wanted.any()))
        self._job = Job(recipe, None, sample.y, sample.w, 1.0 * usable, wanted, np.empty(0))
        self._unguarded = ~wanted & (settings.max_surrogates > 0) & (len(wanted) > 1)
        if settings._kind == "boosting" or getattr(settings, "oob_score", False):
            needed = len(sample.X) * sample.n_classes * 8 * _LIVE_SCORE_TABLES
            check_memory(needed, f"{sample.n_classes:,} classes", "merge classes")
        if settings._kind == "boosting":  # its trees are regression trees, whatever the target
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
        settings: Any = self.settings
        about = self._unguarded & (gains > 0), self.engine.name, plain_settings(settings)
        return Ensemble(settings._kind, self.schema, trees, root, gains, *about, **more)


def ensemble_work(settings: EnsembleSettings, sample: Sample, schema: Schema) -> float:
    """In the units of `fitting_work`."""
    per_round = sample.n_classes if settings._kind == "boosting" and sample.n_classes > 2 else 1
    return fitting_work(sample, int(settings.n_estimators) * per_round, _recipe(settings, schema))


def check_memory(needed: float, what: str, remedy: str) -> None:
    if needed > (memory := physical_memory()):
        raise InputError(
            f"{what} need about {needed / 1e9:,.1f} GB, but the machine has "
            f"{memory / 1e9:,.1f} GB; {remedy}"
        )


def _recipe(settings: EnsembleSettings, schema: Schema) -> Recipe:
    count = columns_drawn(settings.max_features, schema.columns.count)
    # With every column, only a bootstrap's trees are asked to differ in how they break ties.
    draws = count < schema.columns.count or getattr(settings, "bootstrap", False)
    return make_plan(settings._of_trees(), schema).recipe._replace(max_features=count * bool(draws))


def _wants_surrogates(settings: EnsembleSettings, sample: Sample) -> np.ndarray:
    """They are needed where training values are missing, or a node may not have seen a level."""
    counted = sample.counted_rows()
    cells = len(sample.X if counted is None else counted) * sample.X.shape[1]
    everywhere = {"auto": cells <= SMALL_CELLS, "needed": False, "all": True}[settings.surrogates]
    return sample.incomplete | (sample.n_levels > 0) | everywhere
