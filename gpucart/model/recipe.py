"""From settings to the recipe by which an engine grows any model's trees."""

from gpucart.engine.base import Recipe
from gpucart.settings.common import Settings
from gpucart.table.predictors import MAX_ROWS
from gpucart.targets.reading import Schema

_WEIGHT_SLACK = 1 - 1e-9  # so that three weights of 0.3 make 0.9


def make_recipe(settings: Settings, schema: Schema, max_competitors: int = 0) -> Recipe:
    depth = MAX_ROWS if settings.max_depth is None else settings.max_depth
    return Recipe(
        settings._engine_criterion,
        min(int(depth), MAX_ROWS),
        min(int(settings.min_samples_split), MAX_ROWS),
        min(int(settings.min_samples_leaf), MAX_ROWS),
        min(int(max_competitors), schema.columns.count - 1),
        min(int(settings._most_surrogates), schema.columns.count - 1),
        schema.units.scaled_weight(settings.min_weight_leaf) * _WEIGHT_SLACK,
        float(settings.level_penalty),
    )
