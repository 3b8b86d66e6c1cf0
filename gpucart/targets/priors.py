"""Priors and costs as users give them, checked against the classes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gpucart.errors import InputError

_WIDEST_RATIO = 1e15  # between priors, or costs


def resolve_priors(priors: Any, classes: np.ndarray) -> np.ndarray | None:
    """Priors that sum to 1, or None to take the data's."""
    if isinstance(priors, str) or priors is None:
        if priors not in ("data", "equal", None):
            raise InputError(f"priors must be 'data', 'equal' or one per class, not {priors!r}")
        return np.full(len(classes), 1 / len(classes)) if priors == "equal" else None
    values = _numbers(_in_class_order(priors, classes, "priors"), "priors")
    if values.shape != classes.shape:
        raise InputError(f"priors needs one number for each of the classes {_listed(classes)}")
    if not 0 < values.max() <= values.min() * _WIDEST_RATIO:
        raise InputError("priors must all be positive, and at most 1e15 times each other")
    return values / values.max() / (values / values.max()).sum()


def resolve_class_weight(given: Any, classes: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """What each class's weights are multiplied by. `totals` are their sums."""
    if isinstance(given, str):  # balanced
        return totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, totals.sum())
    factors = np.ones(len(classes))
    for label, factor in given.items():
        if not np.isscalar(factor):
            raise InputError("class_weight must hold one number for a class")
        factors[_class_index(label, classes, "class_weight")] = _numbers(factor, "class_weight")
    if factors.min() < 1 / _WIDEST_RATIO or factors.max() > _WIDEST_RATIO:
        raise InputError("in class_weight, a weight must lie between 1e-15 and 1e15")
    return factors


def resolve_costs(costs: Any, classes: np.ndarray) -> np.ndarray | None:
    """A matrix [true, predicted]. A mapping of mappings gives only the costs that are not 1."""
    if costs is None:
        return None
    if hasattr(costs, "iloc"):  # pandas, with the true classes as its index
        costs = costs.T.to_dict()
    if isinstance(costs, Mapping):
        given, costs = costs, 1 - np.eye(len(classes))
        for true, row in given.items():
            if not isinstance(row, Mapping) or not all(map(np.isscalar, row.values())):
                raise InputError("costs must be a matrix, or {true class: {predicted class: cost}}")
            for predicted, cost in row.items():
                place = tuple(_class_index(label, classes, "costs") for label in (true, predicted))
                costs[place] = _numbers(cost, "costs")
    matrix = _numbers(costs, "costs")
    if matrix.shape != (len(classes),) * 2:
        raise InputError(
            f"costs must be {len(classes)} × {len(classes)}, for the classes {_listed(classes)}, "
            f"but its shape is {matrix.shape}"
        )
    if matrix.diagonal().any():
        raise InputError("costs must be 0 on the diagonal, where the prediction is right")
    if matrix.min() < 0 or matrix.max() > _WIDEST_RATIO:
        raise InputError("costs must lie between 0 and 1e15")
    if len(classes) == 1:
        return None
    if (free := matrix.sum(axis=1) < 1 / _WIDEST_RATIO).any():
        raise InputError(
            f"in costs, every mistake on the class {classes[free].tolist()[0]!r} is free"
        )
    return matrix


def _in_class_order(values: Any, classes: np.ndarray, name: str) -> Any:
    if not hasattr(values, "items"):
        return values
    by_index = {_class_index(label, classes, name): value for label, value in values.items()}
    return [by_index[k] for k in sorted(by_index)]


def _class_index(label: Any, classes: np.ndarray, name: str) -> int:
    labels = classes.tolist()
    if label not in labels:
        raise InputError(f"{name} names {label!r}, but the classes are {_listed(classes)}")
    return labels.index(label)


def _numbers(values: Any, name: str) -> np.ndarray:
    try:
        array = np.array(values, np.float64)
    except (TypeError, ValueError):
        array = np.array(np.nan)
    if not np.isfinite(array).all():
        raise InputError(f"{name} must hold finite numbers, in rows of equal length")
    return array


def _listed(classes: np.ndarray) -> str:
    first = ", ".join(map(repr, classes[:8].tolist()))
    return f"{first} and more" if len(classes) > 8 else first
