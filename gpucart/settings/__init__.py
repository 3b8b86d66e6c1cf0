"""What users may set, each declared once: see `declaration`."""

from gpucart.settings import ensembles, tree
from gpucart.settings.common import Settings

# By model and task.
SETTINGS: dict[tuple[str, str], type[Settings]] = {
    ("tree", "regression"): tree.RegressionSettings,
    ("tree", "classification"): tree.ClassificationSettings,
    ("tree", "survival"): tree.SurvivalSettings,
    ("forest", "regression"): ensembles.ForestRegressionSettings,
    ("forest", "classification"): ensembles.ForestClassificationSettings,
    ("boosting", "regression"): ensembles.BoostingRegressionSettings,
    ("boosting", "classification"): ensembles.BoostingClassificationSettings,
}
