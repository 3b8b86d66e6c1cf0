"""Exact CART at histogram speed, with the same bits from every engine."""

from typing import TYPE_CHECKING, Any

from gpucart.errors import DeviceError, GpucartError, InputError

if TYPE_CHECKING:
    from gpucart.estimators import CARTClassifier, CARTRegressor, load

__all__ = ["CARTClassifier", "CARTRegressor", "DeviceError", "GpucartError", "InputError", "load"]


def __getattr__(name: str) -> Any:
    # scikit-learn takes most of a second to import, and the command line does not need it.
    if name in ("CARTClassifier", "CARTRegressor", "load"):
        from gpucart import estimators

        return getattr(estimators, name)
    raise AttributeError(f"module 'gpucart' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
