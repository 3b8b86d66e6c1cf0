"""Open a model file as an estimator."""

from typing import Any

from gpucart.estimators.cart import CARTClassifier, CARTRegressor
from gpucart.estimators.ensembles import (
    BoostingClassifier,
    BoostingRegressor,
    ForestClassifier,
    ForestRegressor,
)
from gpucart.estimators.survival import CARTSurvival
from gpucart.settings import SETTINGS
from gpucart.settings.stored import restored_settings
from gpucart.storage.archive import FilePath
from gpucart.storage.files import load_model

_ESTIMATORS = (
    CARTRegressor,
    CARTClassifier,
    CARTSurvival,
    ForestRegressor,
    ForestClassifier,
    BoostingRegressor,
    BoostingClassifier,
)


def load(path: FilePath) -> Any:
    """Open a file from `save` or `gpucart fit --out`. No code in it is run.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    estimator
        Of the class that was saved: a tree, a forest or boosting. Its `device` is "auto".

    Raises
    ------
    InputError
        If the file is absent, damaged, or from a newer gpucart.
    """
    model = load_model(path)
    settings = SETTINGS[model.kind, model.schema.target.task]
    kind: Any = next(kind for kind in _ESTIMATORS if issubclass(kind, settings))
    restored = restored_settings(model.settings, kind)
    if marks := model.schema.columns.marks:  # those of the command line are not among the settings
        restored["missing_values"] = restored.get("missing_values") or list(marks)
    return kind(**restored)._with(model)
