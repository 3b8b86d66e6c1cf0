"""Labelled rows as the engines take them."""

import logging
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from gpucart.errors import InputError, RowError
from gpucart.table.alignment import check_row_order, index_of
from gpucart.table.arrays import Array, namespace, on_device, to_host
from gpucart.table.predictors import Columns, incomplete_columns, read_predictors
from gpucart.table.row_labels import counters_in
from gpucart.table.vectors import (
    read_classes,
    read_counts,
    read_known_classes,
    read_numbers,
    read_weights,
)

TargetKind = Literal["squared", "absolute", "counts", "classes"]

# Targets are scaled to just under 2^190. Standard errors need their fourth powers, which then
# cannot overflow even for held-out targets and weights 2^40 times larger. That leaves the most
# room for small differences before their squares vanish.
_TARGET_EXPONENT = 190
_HEADROOM = 40
_SMALLEST_DOUBLE = 5e-324
_MANY_CLASSES = 2000


class ClassCodes(NamedTuple):
    """A classification sample's targets, on the host."""

    y: np.ndarray
    w: np.ndarray | None
    n_classes: int


@dataclass(frozen=True)
class Sample:
    X: Array  # (rows, columns), float32 or float64, any strides; NaN is missing
    y: Array  # float64: the target, or the class index
    w: Array | None  # float64; None means that every weight is 1
    exposure: Array | None  # for Poisson rates
    n_classes: int  # 0 in regression
    n_levels: np.ndarray  # by column: the levels of an unordered category, or else 0
    incomplete: np.ndarray  # by column: whether any value is missing

    def moved(self, place: Callable[[Array], Array]) -> "Sample":
        arrays = {name: getattr(self, name) for name in ("X", "y", "w", "exposure")}
        return replace(self, **{name: place(a) for name, a in arrays.items() if a is not None})

    def counted_rows(self) -> np.ndarray | None:
        """The rows of positive weight, or None if that is all of them."""
        if self.w is None or float(self.w.min()) > 0:
            return None
        return np.flatnonzero(to_host(self.w > 0)).astype(np.int32)

    def all_if_none(self, rows: np.ndarray | None) -> np.ndarray:
        return np.arange(len(self.X), dtype=np.int32) if rows is None else rows

    @cached_property
    def labels(self) -> ClassCodes:
        w = None if self.w is None else to_host(self.w)
        return ClassCodes(to_host(self.y).astype(np.uint16), w, self.n_classes)

    def weight_of(self, rows: np.ndarray) -> float:
        if self.w is None:
            return len(rows)
        return float(np.sort(to_host(self.w)[rows]).cumsum()[-1])  # in one order for any row order


@dataclass(frozen=True)
class Units:
    """The powers of two by which targets and weights were multiplied.

    That changes no digit, and it keeps squares in range whatever units the data came in.
    Everything up to the reports works in these units.
    """

    target_shift: int = 0
    weight_shift: int = 0
    risk_power: int = 2  # of the target, in a risk

    def value(self, scaled: Any) -> Any:
        return _unscale(scaled, self.target_shift)

    def weight(self, scaled: Any) -> Any:
        return _unscale(scaled, self.weight_shift)

    def mean_loss(self, scaled: Any) -> Any:
        return _unscale(scaled, self.risk_power * self.target_shift)

    def risk(self, scaled: Any) -> Any:
        return _unscale(scaled, self.weight_shift + self.risk_power * self.target_shift)

    def scaled_weight(self, weight: float) -> float:
        return float(_unscale(weight, -self.weight_shift))

    def scaled_risk(self, risk: float) -> float:
        return float(_unscale(risk, -self.weight_shift - self.risk_power * self.target_shift))


@dataclass(frozen=True)
class Schema:
    """How a model's training data was read, so that new data can be read alike."""

    columns: Columns
    target: TargetKind
    classes: np.ndarray | None
    units: Units
    has_exposure: bool


def read_training(
    X: Any, y: Any, weights: Any, exposure: Any, target: TargetKind, categorical: Any = None
) -> tuple[Sample, Schema]:
    """Check the arguments of `fit` and bring them into the engines' form."""
    check_row_order(index_of(X), y=y, w=weights, exposure=exposure)
    matrix, columns = read_predictors(X, categorical=categorical)
    sample, classes = _read_sample(matrix, columns, y, weights, exposure, target, None)
    if sample.n_classes > max(_MANY_CLASSES, len(matrix) / 2):
        raise InputError(
            f"the target has {sample.n_classes:,} classes in {len(matrix):,} rows, "
            "so it looks like an ID; choose another target, or merge its classes"
        )
    _warn_of_counters(matrix, columns)
    weight_shift = 0 if sample.w is None else 1 - math.frexp(float(sample.w.max()))[1]
    units = Units(0, weight_shift)
    if target in ("squared", "absolute"):
        target_shift = _TARGET_EXPONENT - math.frexp(_largest(sample.y))[1]
        units = Units(target_shift, weight_shift, 2 if target == "squared" else 1)
    return in_units(sample, units), Schema(columns, target, classes, units, exposure is not None)


def read_held_out(
    schema: Schema, X: Any, y: Any, weights: Any = None, exposure: Any = None
) -> Sample:
    """New labelled rows, in a model's codes and units."""
    # The reverse is sound: rates fitted with no exposure are per row, which is an exposure of 1.
    if schema.has_exposure and exposure is None:
        raise InputError("an exposure is required, because the model was fitted with one")
    check_row_order(index_of(X), y=y, w=weights, exposure=exposure)
    matrix, _ = read_predictors(X, schema.columns)
    sample, _ = _read_sample(
        matrix, schema.columns, y, weights, exposure, schema.target, schema.classes
    )
    units = schema.units
    if _largest(sample.y) > units.value(2.0 ** (_TARGET_EXPONENT + _HEADROOM)):
        raise InputError("a target is over 1e12 times the largest in the training data")
    heaviest = 1.0 if sample.w is None else float(sample.w.max())
    if not 2.0**-200 < units.scaled_weight(heaviest) < 2.0**_HEADROOM:
        raise InputError("the weights are on another scale than those of the training data")
    return in_units(sample, units)


def read_test_sample(schema: Schema, test: Any) -> Sample:
    check_test_form(test)
    with in_test_sample():
        return read_held_out(schema, *test)


def check_test_form(test: Any) -> None:
    if not isinstance(test, tuple | list) or len(test) not in (2, 3, 4):
        raise InputError("test must be (X, y), followed by any sample_weight and exposure")


@contextmanager
def in_test_sample() -> Iterator[None]:
    """Says of an error that the test sample has it."""
    try:
        yield
    except RowError as error:
        raise RowError(error.problem, error.row, in_test=True) from None
    except InputError as error:
        raise InputError(f"in the test sample, {error}") from None


def _read_sample(
    X: Array,
    columns: Columns,
    y: Any,
    weights: Any,
    exposure: Any,
    target: TargetKind,
    classes: np.ndarray | None,
) -> tuple[Sample, np.ndarray | None]:
    n_rows = len(X)
    if n_rows == 0:
        raise InputError("the data has no rows")
    if exposure is not None and target != "counts":
        raise InputError("an exposure goes with the criterion 'poisson' only")
    if target == "counts":
        y, exposure = read_counts(y, exposure, n_rows)
    elif target != "classes":
        y = read_numbers(y, n_rows, "the target")
    elif classes is None:
        classes, y = read_classes(y, n_rows)
    else:
        y = read_known_classes(y, n_rows, classes)

    w = None if weights is None else read_weights(weights, n_rows)
    if w is not None:  # absent rows must not sway the units
        xp = namespace(y)
        y = xp.where(to_host(w == 0) if xp is np else xp.asarray(w == 0), 0.0, y)
    n_classes = 0 if classes is None else len(classes)
    return Sample(X, y, w, exposure, n_classes, columns.n_levels, incomplete_columns(X)), classes


def _warn_of_counters(matrix: Array, columns: Columns) -> None:
    if columns.count > 1 and not on_device(matrix) and (names := counters_in(matrix, columns)):
        logging.getLogger("gpucart").warning(
            f"{', '.join(map(repr, names[:3]))} only number{'s' * (len(names) == 1)} the rows. If "
            "they are or once were sorted by the target, that leaks it and the test error is too "
            "low; leave such a column out, unless it is a measurement."
        )


def _largest(values: Array) -> float:
    return max(float(values.max()), -float(values.min()))


def in_units(sample: Sample, units: Units) -> Sample:
    w = sample.w
    if w is None and units.weight_shift:  # the training data had weights
        w = np.ones(len(sample.X))
    if w is not None:
        w = keeping_positive(_scale(w, units.weight_shift), w)
    return replace(sample, y=_scale(sample.y, units.target_shift), w=w)


def keeping_positive(product: Array, weights: Array) -> Array:
    """A product of `weights` in which no positive one has underflowed to 0."""
    xp = namespace(weights)
    return xp.where(weights > 0, xp.maximum(product, _SMALLEST_DOUBLE), 0.0)


def _scale(values: Array, shift: int) -> Array:
    """A new array of values * 2^shift, in two steps because 2^shift itself may overflow."""
    scaled = values * 2.0 ** (shift // 2)
    scaled *= 2.0 ** (shift - shift // 2)
    scaled += 0.0  # -0.0 becomes 0.0, so that equal targets have equal bits
    return scaled


def _unscale(scaled: Any, shift: int) -> Any:
    with np.errstate(over="ignore"):  # the risk of targets near 1e300 has no float64
        return np.ldexp(scaled, -shift)
