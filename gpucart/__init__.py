"""Exact CART at histogram speed, with the same bits from every engine."""

import importlib
from typing import TYPE_CHECKING, Any

from gpucart.errors import DeviceError, GpucartError, InputError, UnseenLevelWarning

if TYPE_CHECKING:
    from gpucart.estimators.cart import CARTClassifier, CARTRegressor
    from gpucart.estimators.ensembles import (
        BoostingClassifier,
        BoostingRegressor,
        ForestClassifier,
        ForestRegressor,
    )
    from gpucart.estimators.judging import compare_with_ensembles, split_stability, verify
    from gpucart.estimators.loading import load
    from gpucart.estimators.survival import CARTSurvival
    from gpucart.validation.time_folds import time_folds

__all__ = [
    "BoostingClassifier",
    "BoostingRegressor",
    "CARTClassifier",
    "CARTRegressor",
    "CARTSurvival",
    "DeviceError",
    "ForestClassifier",
    "ForestRegressor",
    "GpucartError",
    "InputError",
    "UnseenLevelWarning",
    "compare_with_ensembles",
    "load",
    "split_stability",
    "time_folds",
    "verify",
]

# Imported at first use: scikit-learn takes most of a second, and the command line does without it.
_MODULES = {
    "BoostingClassifier": "estimators.ensembles",
    "BoostingRegressor": "estimators.ensembles",
    "CARTClassifier": "estimators.cart",
    "CARTRegressor": "estimators.cart",
    "CARTSurvival": "estimators.survival",
    "ForestClassifier": "estimators.ensembles",
    "ForestRegressor": "estimators.ensembles",
    "load": "estimators.loading",
    "compare_with_ensembles": "estimators.judging",
    "split_stability": "estimators.judging",
    "time_folds": "validation.time_folds",
    "verify": "estimators.judging",
}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return getattr(importlib.import_module(f"gpucart.{_MODULES[name]}"), name)
    raise AttributeError(f"module 'gpucart' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
