"""Exact CART at histogram speed, with the same bits from every engine."""

import importlib
from typing import TYPE_CHECKING, Any

from gpucart.errors import DeviceError, GpucartError, InputError, UnseenLevelWarning

if TYPE_CHECKING:
    from gpucart.ensemble.estimators import (
        BoostingClassifier,
        BoostingRegressor,
        ForestClassifier,
        ForestRegressor,
        split_stability,
    )
    from gpucart.estimators.cart import CARTClassifier, CARTRegressor
    from gpucart.estimators.loading import load

__all__ = [
    "BoostingClassifier",
    "BoostingRegressor",
    "CARTClassifier",
    "CARTRegressor",
    "DeviceError",
    "ForestClassifier",
    "ForestRegressor",
    "GpucartError",
    "InputError",
    "UnseenLevelWarning",
    "load",
    "split_stability",
]

# Imported at first use: scikit-learn takes most of a second, and the command line does without it.
_MODULES = {
    "BoostingClassifier": "ensemble.estimators",
    "BoostingRegressor": "ensemble.estimators",
    "CARTClassifier": "estimators.cart",
    "CARTRegressor": "estimators.cart",
    "ForestClassifier": "ensemble.estimators",
    "ForestRegressor": "ensemble.estimators",
    "load": "estimators.loading",
    "split_stability": "ensemble.estimators",
}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return getattr(importlib.import_module(f"gpucart.{_MODULES[name]}"), name)
    raise AttributeError(f"module 'gpucart' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
