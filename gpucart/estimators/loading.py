"""Open a model file as an estimator."""

from dataclasses import replace
from typing import Any

from gpucart.estimators.cart import CARTClassifier, CARTRegressor
from gpucart.estimators.ensembles import load_estimator
from gpucart.settings.stored import restored_settings
from gpucart.storage.archive import FilePath
from gpucart.storage.ensemble import holds_ensemble
from gpucart.storage.tree import load_model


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
    if holds_ensemble(path):
        return load_estimator(path)
    model, roles = load_model(path)
    kind = CARTRegressor if model.schema.classes is None else CARTClassifier
    return kind(**restored_settings(model.settings, kind))._with(replace(model, roles=roles))
