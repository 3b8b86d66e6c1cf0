"""What all CPU stages share: views of the data, and the arithmetic compiled."""

from typing import NamedTuple

import numpy as np

from gpucart.compiling import inlined
from gpucart.engine import arithmetic
from gpucart.engine.cpu.machine import atomic_max, pointer, read_float

fixed_scale = inlined(arithmetic.fixed_scale)
fixed_weight = inlined(arithmetic.fixed_weight)
fixed_amount = inlined(arithmetic.fixed_amount)
imbalance = inlined(arithmetic.imbalance)
split_gain = inlined(arithmetic.split_gain)
unscaled_gain = inlined(arithmetic.unscaled_gain)
node_mean = inlined(arithmetic.node_mean)
threshold_between = inlined(arithmetic.threshold_between)
loss = inlined(arithmetic.loss)


class Matrix(NamedTuple):
    """X by address, so that one compile serves every layout and both float types.

    The caller keeps the array alive.
    """

    address: int
    row_stride: int
    column_stride: int
    is_double: bool


def matrix_of(X: np.ndarray) -> Matrix:
    return Matrix(X.ctypes.data, X.strides[0], X.strides[1], X.dtype == np.float64)


class Rows(NamedTuple):
    """Row number, target and weight by position."""

    row: np.ndarray
    target: np.ndarray
    weight: np.ndarray  # empty unless weighted
    weighted: bool
    n_classes: int


@inlined
def address_of(X: Matrix, row: int, column: int) -> int:
    return X.address + row * X.row_stride + column * X.column_stride


@inlined
def value_at(X: Matrix, row: int, column: int) -> float:
    if X.is_double:
        return read_float(address_of(X, row, column), np.float64)
    return np.float64(read_float(address_of(X, row, column), np.float32))


@inlined
def sort_key(value: float) -> int:
    """An int64 that orders as the value does, the same for 0.0 and -0.0."""
    bits = np.float64(value + 0.0).view(np.int64)
    return bits ^ ((bits >> 63) & 0x7FFFFFFFFFFFFFFF)


@inlined
def key_value(key: int) -> float:
    return np.int64(key ^ ((key >> 63) & 0x7FFFFFFFFFFFFFFF)).view(np.float64)


@inlined
def statistic(rows: Rows, position: int, node: np.void) -> tuple[int, int, int]:
    """Which statistic a row adds to, the amount, and the row's weight, in its node's scales."""
    y = pointer(rows.target, position)[0]
    w, weight = 1.0, 1
    if rows.weighted:
        w = pointer(rows.weight, position)[0]
        weight = fixed_weight(w, node["weight_scale"])
    if rows.n_classes:
        return np.int64(y), weight, weight
    return 0, fixed_amount(w * (y - node["centre"]), node["amount_scale"]), weight


@inlined
def raise_floor(floor: np.ndarray, node: int, gain: float) -> None:
    # Floats that are not negative order as their bits do, and -1 comes below them all.
    atomic_max(pointer(floor.view(np.int64), node), np.float64(gain).view(np.int64))
