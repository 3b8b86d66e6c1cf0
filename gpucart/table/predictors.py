"""Predictors: any array or data frame becomes one float32 or float64 matrix, unrounded."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from gpucart.errors import InputError
from gpucart.table.arrays import Array, first_true, namespace, to_host

MAX_ROWS = 2**31 - 1  # row numbers are int32
MAX_COLUMNS = 1_000_000

_EXACT_IN_FLOAT32 = (nw.Float32, nw.Boolean, nw.Int8, nw.Int16, nw.UInt8, nw.UInt16)


@dataclass(frozen=True)
class Columns:
    """The predictors that a model was fitted on."""

    count: int
    names: tuple[str, ...] | None  # None when the table had no column names

    def name(self, index: int) -> str:
        return self.names[index] if self.names else f"x{index}"


def read_predictors(X: Any, fitted: Columns | None = None) -> tuple[Array, Columns]:
    """Check `X` and return it as a matrix, with no copy if it is a float matrix already.

    Given the `fitted` columns of a model, a frame's columns are picked by name.
    """
    try:
        frame = nw.from_native(X, eager_only=True, pass_through=True)
    except nw.exceptions.DuplicateError:
        names = list(getattr(X, "column_names", X.columns))
        twice = next(name for name in names if names.count(name) > 1)
        raise InputError(f"two columns are named {twice!r}") from None
    if isinstance(frame, nw.DataFrame):
        matrix, columns = _from_frame(frame, fitted)
    else:
        matrix, columns = _from_array(X, fitted)
    _refuse_missing(matrix, columns)
    return matrix, fitted or columns


def _from_frame(frame: nw.DataFrame[Any], fitted: Columns | None) -> tuple[np.ndarray, Columns]:
    named = all(isinstance(name, str) for name in frame.columns)
    if named and fitted and fitted.names and list(fitted.names) != frame.columns:
        present = set(frame.columns)
        for name in fitted.names:
            if name not in present:
                raise InputError(f"the data has no column {name!r}, which the model was fitted on")
        frame = frame.select(fitted.names)
    _check_shape(frame.shape, fitted)
    columns = Columns(frame.shape[1], tuple(frame.columns) if named else None)

    types = frame.schema.dtypes()
    for index, kind in enumerate(types):
        if not (kind.is_numeric() or kind == nw.Boolean):
            if frame[:, index].is_null().all():
                raise _missing(columns.name(index), 0)
            raise _not_numeric(columns.name(index), _first_non_number(frame[:, index].to_list()))
    dtype = np.float32 if all(kind in _EXACT_IN_FLOAT32 for kind in types) else np.float64
    if frame.implementation.is_pandas() and set(types) in ({nw.Float32}, {nw.Float64}):
        return frame.to_native().to_numpy(dtype), columns  # often a view
    matrix = np.empty(frame.shape, dtype, order="F")
    for index, series in enumerate(frame.iter_columns()):
        if series.null_count():
            raise _missing(columns.name(index), first_true(series.is_null().to_numpy()))
        values = series.to_numpy()
        matrix[:, index] = values
        if not fitted:
            _refuse_merged_values(values, matrix[:, index], columns.name(index))
    return matrix, columns


def _from_array(X: Any, fitted: Columns | None) -> tuple[Array, Columns]:
    if hasattr(X, "toarray"):
        raise InputError("sparse input is not supported; pass X.toarray()")
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(np.float64), np.nan)
    try:
        array = namespace(X).asarray(X)
    except ValueError:
        raise InputError("the rows of X differ in length") from None
    _check_shape(array.shape, fitted)
    columns = Columns(array.shape[1], None)
    name = (fitted or columns).name

    if array.dtype in (np.float32, np.float64) and getattr(array.flags, "aligned", True):
        return array, columns
    if array.dtype.kind not in "biuf":
        # A list of mixed rows has by now turned into text throughout, so look at the original.
        array = np.asarray(X if isinstance(X, list) else to_host(array), dtype=object)
        for index in range(columns.count):
            if (value := _first_non_number(array[:, index])) is not None:
                raise _not_numeric(name(index), value)
    matrix = array.astype(np.float32 if array.dtype.itemsize <= 2 else np.float64)
    if not fitted:
        for index in range(columns.count):
            _refuse_merged_values(array[:, index], matrix[:, index], name(index))
    return matrix, columns


def _check_shape(shape: tuple[int, ...], fitted: Columns | None) -> None:
    if len(shape) != 2:
        raise InputError(
            f"X must be a table of rows and columns, but its shape is {shape}; "
            "for a single predictor, pass X.reshape(-1, 1)"
        )
    rows, columns = shape
    if fitted and columns != fitted.count:
        raise InputError(f"X has {columns} columns, but the model was fitted on {fitted.count}")
    if columns == 0:
        raise InputError("the data has no predictor columns")
    if rows > MAX_ROWS or columns > MAX_COLUMNS:
        raise InputError(
            f"the data has {rows:,} rows and {columns:,} columns; "
            f"the limits are {MAX_ROWS:,} and {MAX_COLUMNS:,}"
        )


def _refuse_missing(matrix: Array, columns: Columns) -> None:
    xp = namespace(matrix)
    # The minimum is NaN if any value is, and it needs no mask the size of the table.
    if len(matrix) and bool(xp.isnan(matrix.min())):
        index = first_true(xp.isnan(matrix.min(axis=0)))
        raise _missing(columns.name(index), first_true(xp.isnan(matrix[:, index])))


def _refuse_merged_values(values: Array, converted: Array, name: str) -> None:
    """Integers beyond 2^53 may collide in float64, which would hide cuts between them."""
    if values.dtype.kind == "f":
        may_merge = values.dtype.itemsize > 8
    else:
        may_merge = len(values) > 0 and float(abs(converted).max()) >= 2.0**53
    if may_merge and len(np.unique(to_host(converted))) < len(np.unique(to_host(values))):
        raise InputError(
            f"column {name!r} has values that float64 cannot tell apart; "
            "subtract its smallest value first"
        )


def _first_non_number(values: Sequence[Any] | np.ndarray) -> Any:
    """The value that best shows why a column is not numeric; None if all are real numbers."""
    suspect = None
    for value in values:
        if value is None or isinstance(value, int | float | np.integer | np.floating | np.bool_):
            continue
        try:
            float(str(value))
        except ValueError:
            return value
        suspect = value if suspect is None else suspect
    return suspect


def _not_numeric(name: str, value: Any) -> InputError:
    example = "" if value is None else f" (it holds {value!r})"
    return InputError(
        f"column {name!r} is not numeric{example}, and categories are not supported yet"
    )


def _missing(name: str, row: int) -> InputError:
    return InputError(
        f"column {name!r} has a missing value in row {row + 1:,}, "
        "and missing predictors are not supported yet"
    )
