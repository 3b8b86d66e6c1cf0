"""What all CPU stages share: views of the data, and the arithmetic compiled."""

from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from gpucart.compiling import compile_as, inlined, make_callable
from gpucart.engine import arithmetic, draws
from gpucart.engine.arithmetic import fixed_amount, fixed_weight
from gpucart.engine.base import Recipe
from gpucart.engine.cpu.machine import WORD_LANES, atomic_max, equal_words, pointer, read_float
from gpucart.tree.records import ABOVE, SUBSET, UNDECIDED

_FOR_SCALARS = {
    "as_float": lambda x: np.float64(x),
    "as_int": lambda x: np.int64(x),
    "bits_of": lambda x: np.float64(x).view(np.int64),
    "float_with_bits": lambda x: np.int64(x).view(np.float64),
}
for _name, _formula in vars(arithmetic).items():
    if _name in _FOR_SCALARS:
        compile_as(_formula, _FOR_SCALARS[_name])
    elif isinstance(_formula, FunctionType):
        make_callable(_formula)
for _formula in (draws.mix, draws.hashed, draws.node_key, draws.shuffle_partner):
    make_callable(_formula)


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
    """Row number, target, weight and marked side by position.

    With `by_side`, the classes are the sides, and `weight` is the sample's own, by row number.
    """

    row: np.ndarray
    target: np.ndarray
    weight: np.ndarray  # empty unless weighted
    side: np.ndarray
    weighted: bool
    by_side: bool
    n_classes: int


class BinnedTable(NamedTuple):
    X: Matrix
    bins: np.ndarray  # uint8 (rows, columns)
    single: np.ndarray  # as in `Edges`
    n_levels: np.ndarray


class Search(NamedTuple):
    """A `Batch` as kernels take it, with the rows and the parts of the job that it is judged by."""

    rows: Rows
    recipe: Recipe
    units: np.ndarray
    directions: np.ndarray  # int8, by task: a flat index (node, column of the batch)
    tiles: np.ndarray
    facts: np.ndarray
    floors: np.ndarray
    searched: np.ndarray  # bool (nodes, the batch's columns)
    first_column: int
    placement: int


class Splits(NamedTuple):
    """As in `Grown`."""

    nodes: np.ndarray
    rules: np.ndarray
    levels: np.ndarray


@inlined
def known_rows(rows: Rows, weighted: bool, n_classes: int) -> Rows:
    """Rows that are not `by_side`, for code that is compiled with these constants folded in."""
    return Rows(rows.row, rows.target, rows.weight, rows.side, weighted, False, n_classes)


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
    """Which statistic a row adds to, the amount, and the row's weight, in its node's scales.

    The statistic is UNDECIDED for a row that is left out.
    """
    w, weight = 1.0, 1
    if rows.weighted:
        w = pointer(rows.weight, pointer(rows.row, position)[0] if rows.by_side else position)[0]
        weight = fixed_weight(w, node["weight_scale"])
    if rows.by_side:
        return np.int64(pointer(rows.side, position)[0]), weight, weight
    y = pointer(rows.target, position)[0]
    if rows.n_classes:
        return np.int64(y), weight, weight
    return 0, fixed_amount(w * (y - node["centre"]), node["amount_scale"]), weight


@inlined
def may_split(n: int, depth: int, recipe: Recipe) -> bool:
    return n >= max(recipe.min_split, 2 * recipe.min_leaf) and depth < recipe.max_depth


@inlined
def side_by(rule: np.void, levels: np.ndarray, value: float) -> int:
    """Where a rule, or a node's own split, sends a value."""
    if np.isnan(value):
        return UNDECIDED
    if rule["kind"] != SUBSET:
        return np.int64((value > rule["cut"]) != (rule["kind"] == ABOVE))
    entries = pointer(levels, np.int64(rule["cut"]) + 1)
    return side_in_subset(entries, np.int64(entries[-1]), np.int64(value))


@inlined
def side_in_subset(entries: Any, count: int, level: int) -> int:
    """Halve the entries until one comparison of vectors covers them."""
    while count > WORD_LANES:
        half = count >> 1
        is_past = (level - (entries[half] >> 1)) >> 63
        entries, count = pointer(entries, half & ~is_past), count - half
    left, right = equal_words(entries, count, 2 * level), equal_words(entries, count, 2 * level + 1)
    return UNDECIDED + (left != 0) + 2 * (right != 0)


@inlined
def fallback_side(X: Matrix, row: int, node: np.void, rules: np.ndarray, levels: np.ndarray) -> int:
    """For a row that the split cannot place: the first surrogate that can, or the default."""
    first = node["first_rule"] + node["n_competitors"]
    for index in range(first, first + node["n_surrogates"]):
        side = side_by(rules[index], levels, value_at(X, row, rules[index]["feature"]))
        if side != UNDECIDED:
            return side
    return np.int64(node["default_side"])


@inlined
def raise_floor(search: Search, task: int, gain: float) -> None:
    """A task is a flat index (node, column of the batch)."""
    node, column = divmod(task, search.searched.shape[1])
    place = node * search.floors.shape[1] + search.first_column + column
    # Floats that are not negative order as their bits do, and -1 comes below them all.
    atomic_max(pointer(search.floors.view(np.int64), place), np.float64(gain).view(np.int64))
