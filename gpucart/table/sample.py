"""Labelled rows as the engines take them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gpucart.table.arrays import Array, namespace, to_host

_SMALLEST_DOUBLE = 5e-324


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
    exposure: Array | None  # for rates of events
    n_classes: int  # 0 in regression
    n_levels: np.ndarray  # by column: the levels of an unordered category, or else 0
    incomplete: np.ndarray  # by column: whether any value is missing
    time: np.ndarray | None = None  # for survival; it stays on the host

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

    def weighted(self, by_row: Array) -> Array:
        return by_row if self.w is None else keeping_positive(self.w * by_row, self.w)

    @cached_property
    def with_squared_weights(self) -> "Sample":
        return replace(self, w=self.weighted(self.w))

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
