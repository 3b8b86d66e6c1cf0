"""From settings to the recipe by which an engine grows any model's trees."""

from gpucart.engine.arithmetic import ALWAYS_LEARN, LEARN_IF_BETTER
from gpucart.engine.base import Recipe
from gpucart.settings.common import Settings
from gpucart.table.predictors import MAX_ROWS
from gpucart.targets.reading import Schema

_WEIGHT_SLACK = 1 - 1e-9  # so that three weights of 0.3 make 0.9
# In units of the gain that noise earns per degree of freedom: see docs/method.md.
_LEVEL_CHARGE, _FREE_DEGREES, _SIDE_CHARGE = 1.15, 4.0, 2.0


def make_recipe(settings: Settings, schema: Schema, max_competitors: int = 0) -> Recipe:
    depth = MAX_ROWS if settings.max_depth is None else settings.max_depth
    recipe = Recipe(
        settings._engine_criterion,
        min(int(depth), MAX_ROWS),
        min(int(settings.min_samples_split), MAX_ROWS),
        min(int(settings.min_samples_leaf), MAX_ROWS),
        min(int(max_competitors), schema.columns.count - 1),
        min(int(settings._most_surrogates), schema.columns.count - 1),
        schema.units.scaled_weight(settings.min_weight_leaf) * _WEIGHT_SLACK,
        float(settings.level_penalty),
    )
    if settings._is_textbook:
        return recipe
    recipe = recipe._replace(level_charge=_LEVEL_CHARGE, free_degrees=_FREE_DEGREES)
    if not recipe.max_surrogates:
        return recipe._replace(gap_rule=ALWAYS_LEARN)
    return recipe._replace(gap_rule=LEARN_IF_BETTER, side_charge=_SIDE_CHARGE)
