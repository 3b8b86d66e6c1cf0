"""Labelled rows as the engines take them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpucart.errors import InputError, RowError
from gpucart.table.arrays import Array, namespace, to_host
from gpucart.table.predictors import Columns, read_predictors
from gpucart.table.vectors import read_classes, read_known_classes, read_numbers, read_weights

# Targets are scaled to just under 2^200. Standard errors need their fourth powers, which then
# cannot overflow, and the most room is left for small differences before their squares vanish.
_TARGET_EXPONENT = 200
_SMALLEST_DOUBLE = 5e-324


@dataclass(frozen=True)
class Sample:
    X: Array  # (rows, columns), float32 or float64, any strides
    y: Array  # float64: the target, or the class index
    w: Array | None  # float64; None means that every weight is 1
    n_classes: int  # 0 in regression

    def moved(self, place: Callable[[Array], Array]) -> "Sample":
        w = None if self.w is None else place(self.w)
        return replace(self, X=place(self.X), y=place(self.y), w=w)

    def counted_rows(self) -> np.ndarray | None:
        """The rows of positive weight, or None if that is all of them."""
        if self.w is None or float(self.w.min()) > 0:
            return None
        return np.flatnonzero(to_host(self.w > 0)).astype(np.int32)


@dataclass(frozen=True)
class Units:
    """The powers of two by which targets and weights were multiplied.

    That changes no digit, and it keeps squares in range whatever units the data came in.
    Everything up to the reports works in these units.
    """

    target_shift: int = 0
    weight_shift: int = 0

    def value(self, scaled: Any) -> Any:
        return _unscale(scaled, self.target_shift)

    def weight(self, scaled: Any) -> Any:
        return _unscale(scaled, self.weight_shift)

    def risk(self, scaled: Any) -> Any:
        return _unscale(scaled, self.weight_shift + 2 * self.target_shift)

    def scaled_risk(self, risk: float) -> float:
        return float(_unscale(risk, -self.weight_shift - 2 * self.target_shift))


@dataclass(frozen=True)
class Dataset:
    train: Sample
    test: Sample | None
    columns: Columns
    classes: np.ndarray | None
    units: Units


def read_dataset(X: Any, y: Any, weights: Any, test: Any, classify: bool) -> Dataset:
    """Check the arguments of `fit` and bring them into the engines' form."""
    matrix, columns = read_predictors(X)
    n_rows = len(matrix)
    if n_rows == 0:
        raise InputError("the data has no rows")
    classes = None
    if classify:
        classes, target = read_classes(y, n_rows)
    else:
        target = read_numbers(y, n_rows, "the target")
    samples = [_sample(matrix, target, weights, classes)]
    if test is not None:
        samples.append(_read_test_sample(test, columns, classes))

    units = _choose_units(samples)
    train, *rest = (_in_units(sample, units) for sample in samples)
    return Dataset(train, rest[0] if rest else None, columns, classes, units)


def _read_test_sample(test: Any, columns: Columns, classes: np.ndarray | None) -> Sample:
    if not isinstance(test, tuple | list) or len(test) not in (2, 3):
        raise InputError("test must be (X, y) or (X, y, sample_weight)")
    try:
        matrix, _ = read_predictors(test[0], columns)
        if len(matrix) == 0:
            raise InputError("the data has no rows")
        if classes is None:
            target = read_numbers(test[1], len(matrix), "the target")
        else:
            target = read_known_classes(test[1], len(matrix), classes)
        return _sample(matrix, target, test[2] if len(test) == 3 else None, classes)
    except RowError as error:
        raise RowError(error.problem, error.row, in_test=True) from None
    except InputError as error:
        raise InputError(f"in the test sample, {error}") from None


def _sample(X: Array, y: Array, weights: Any, classes: np.ndarray | None) -> Sample:
    n_classes = 0 if classes is None else len(classes)
    if weights is None:
        return Sample(X, y, None, n_classes)
    w = read_weights(weights, len(X))
    xp = namespace(y)
    absent = xp.asarray(w == 0) if xp is not np else to_host(w == 0)
    return Sample(X, xp.where(absent, 0.0, y), w, n_classes)  # so they cannot sway the units


def _choose_units(samples: list[Sample]) -> Units:
    heaviest = max(1.0 if s.w is None else float(s.w.max()) for s in samples)
    weight_shift = 1 - math.frexp(heaviest)[1]
    if samples[0].n_classes:
        return Units(0, weight_shift)
    largest = max(max(float(s.y.max()), -float(s.y.min())) for s in samples)
    return Units(_TARGET_EXPONENT - math.frexp(largest)[1], weight_shift)


def _in_units(sample: Sample, units: Units) -> Sample:
    w = sample.w
    if w is None and units.weight_shift:  # the other sample has weights
        w = np.ones(len(sample.X))
    if w is not None:
        xp, scaled = namespace(w), _scale(w, units.weight_shift)
        w = xp.where(w > 0, xp.maximum(scaled, _SMALLEST_DOUBLE), 0.0)
    return replace(sample, y=_scale(sample.y, units.target_shift), w=w)


def _scale(values: Array, shift: int) -> Array:
    """A new array of values * 2^shift, in two steps because 2^shift itself may overflow."""
    scaled = values * 2.0 ** (shift // 2)
    scaled *= 2.0 ** (shift - shift // 2)
    scaled += 0.0  # -0.0 becomes 0.0, so that equal targets have equal bits
    return scaled


def _unscale(scaled: Any, shift: int) -> Any:
    with np.errstate(over="ignore"):  # the risk of targets near 1e300 has no float64
        return np.ldexp(scaled, -shift)
