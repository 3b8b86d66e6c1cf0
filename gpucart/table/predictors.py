"""Predictors: any array or data frame becomes one float32 or float64 matrix, unrounded.

NaN stands for a missing value, a category is stored as the code of its level, and a date as the
days or microseconds since 1970.
"""

from collections.abc import Iterable
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from gpucart.errors import InputError, RowError
from gpucart.table.arrays import Array, adopted, first_true, namespace, to_host
from gpucart.table.cells import Cells, Labels, Numbers, from_numpy, from_series, is_text
from gpucart.table.columns import Columns, TimeUnit
from gpucart.table.levels import (
    MAX_LEVELS,
    OnUnseen,
    as_labels,
    encode,
    encode_as,
    is_word,
    per_row,
)
from gpucart.table.times import Times, parse_time

__all__ = [
    "MAX_COLUMNS",
    "MAX_LEVELS",
    "MAX_ROWS",
    "Columns",
    "incomplete_columns",
    "read_predictors",
]

MAX_ROWS = 2**31 - 1  # row numbers are int32
MAX_COLUMNS = 1_000_000

_SETTING = "categorical_features"


def read_predictors(
    X: Any,
    fitted: Columns | None = None,
    categorical: Any = None,
    on_unseen: OnUnseen | None = None,
) -> tuple[Array, Columns]:
    """Check `X` and return it as a matrix, with no copy if it is a numeric float matrix already.

    `categorical` names further categories, by name, position or boolean mask. Given the `fitted`
    columns of a model, a frame's columns are picked by name and each is read as the model's type.
    """
    try:
        frame = nw.from_native(X, eager_only=True, pass_through=True)
    except nw.exceptions.DuplicateError:
        names = list(getattr(X, "column_names", X.columns))
        twice = next(name for name in names if names.count(name) > 1)
        raise InputError(f"two columns are named {twice!r}") from None
    if isinstance(frame, nw.DataFrame):
        return _from_frame(frame, fitted, categorical, on_unseen)
    return _from_array(adopted(X), fitted, categorical, on_unseen)


def incomplete_columns(matrix: Array) -> np.ndarray:
    """Which columns hold a NaN."""
    xp = namespace(matrix)
    # The minimum is NaN if any value is, and it needs no mask the size of the table.
    if len(matrix) and bool(xp.isnan(matrix.min())):
        return to_host(xp.isnan(matrix.min(axis=0)))
    return np.zeros(matrix.shape[1], bool)


def _from_frame(
    frame: nw.DataFrame[Any], fitted: Columns | None, categorical: Any, on_unseen: OnUnseen | None
) -> tuple[np.ndarray, Columns]:
    # pandas allows names of any type. With no text among them, they are taken for positions.
    named = any(isinstance(name, str) for name in frame.columns)
    names = tuple(map(str, frame.columns)) if named else None
    if names and (not fitted or fitted.names) and len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise InputError(f"two columns are named {twice!r}")
    if names and fitted and fitted.names and fitted.names != names:
        place = {name: j for j, name in enumerate(names)}
        for name in fitted.names:
            if name not in place:
                raise InputError(f"the data has no column {name!r}, which the model was fitted on")
        frame = frame[:, [place[name] for name in fitted.names]]
    _check_shape(frame.shape, fitted)
    columns = fitted or Columns.numeric(frame.shape[1], names)
    chosen = _categories(columns, None if fitted else categorical)

    if frame.implementation.is_pandas() and not chosen and not columns.time_units:
        native = frame.to_native()
        if set(native.dtypes) in ({np.dtype(np.float32)}, {np.dtype(np.float64)}):
            return native.to_numpy(), columns  # often a view
    cells = (from_series(series, columns.name(j)) for j, series in enumerate(frame.iter_columns()))
    return _assemble(cells, len(frame), columns, chosen, not fitted, on_unseen)


def _from_array(
    X: Any, fitted: Columns | None, categorical: Any, on_unseen: OnUnseen | None
) -> tuple[Array, Columns]:
    if hasattr(X, "collect"):
        raise InputError("a lazy frame holds no rows yet; pass X.collect()")
    if hasattr(X, "toarray"):
        raise InputError("sparse input is not supported; pass X.toarray()")
    try:
        array = X if np.ma.is_masked(X) else namespace(X).asarray(X)
    except ValueError:
        raise InputError("the rows of X differ in length") from None
    _check_shape(array.shape, fitted)
    columns = fitted or Columns.numeric(array.shape[1])
    chosen = _categories(columns, None if fitted else categorical)

    if array.dtype.kind not in "biuf" or columns.time_units:
        if array.dtype.kind in "SU" and not isinstance(X, np.ndarray):
            array = np.asarray(X, dtype=object)  # mixed rows had turned into text throughout
        array = array if isinstance(array, np.ndarray) else to_host(array)
        cells = (from_numpy(array[:, j], columns.name(j)) for j in range(columns.count))
        return _assemble(cells, len(array), columns, chosen, not fitted, on_unseen)
    if np.ma.is_masked(array):
        masked = map(Numbers, np.asarray(array).T, np.ma.getmaskarray(array).T)
        return _assemble(masked, len(array), columns, chosen, not fitted, on_unseen)
    return _from_numbers(array, columns, chosen, not fitted, on_unseen)


def _from_numbers(
    array: Array, columns: Columns, chosen: set[int], fitting: bool, on_unseen: OnUnseen | None
) -> tuple[Array, Columns]:
    """A numeric array is converted whole, where it lies."""
    if array.dtype in (np.float32, np.float64) and getattr(array.flags, "aligned", True):
        matrix = array.copy(order="F") if chosen else array
    else:
        matrix = array.astype(_float_type(array))
        for j in range(columns.count):
            if fitting and j not in chosen:
                _refuse_merged_values(array[:, j], matrix[:, j], columns.name(j))
    levels = list(columns.levels)
    for j in sorted(chosen):
        matrix[:, j], levels[j] = _codes(Numbers(array[:, j]), columns, j, on_unseen)
    if not fitting:
        return matrix, columns
    return matrix, Columns(columns.count, None, tuple(levels), columns.ordered)


def _assemble(
    source: Iterable[Cells],
    n_rows: int,
    columns: Columns,
    chosen: set[int],
    fitting: bool,
    on_unseen: OnUnseen | None,
) -> tuple[np.ndarray, Columns]:
    """Fill the matrix a column at a time, so that only one is held twice."""
    matrix: np.ndarray = np.empty((n_rows, columns.count), np.float32, order="F")
    levels, ordered = list(columns.levels), list(columns.ordered)
    time_units = dict(columns.time_units)
    for j, cells in enumerate(source):
        if j in chosen or (fitting and isinstance(cells, Labels)):
            matrix[:, j], levels[j] = _codes(cells, columns, j, on_unseen)
            ordered[j] = levels[j] is not None and isinstance(cells, Labels) and cells.ordered
            continue
        if fitting and isinstance(cells, Times):
            time_units[j] = cells.unit()
        if j in time_units:
            numbers = _as_ticks(cells, time_units[j], columns.name(j))
        else:
            numbers = _as_numbers(cells, columns.name(j))
        if matrix.dtype == np.float32 and _float_type(numbers.values) == np.float64:
            narrow, matrix = matrix, np.empty(matrix.shape, np.float64, order="F")
            matrix[:, :j] = narrow[:, :j]
            del narrow
        matrix[:, j] = numbers.values
        present: Any = slice(None)
        if numbers.missing is not None:
            matrix[numbers.missing, j] = np.nan
            present = ~numbers.missing
        if fitting and j not in time_units:
            _refuse_merged_values(numbers.values[present], matrix[present, j], columns.name(j))
    if not fitting:
        return matrix, columns
    return matrix, Columns(columns.count, columns.names, tuple(levels), tuple(ordered), time_units)


def _codes(
    cells: Cells, columns: Columns, j: int, on_unseen: OnUnseen | None
) -> tuple[Array, np.ndarray | None]:
    """A category's codes and levels. The levels are found now unless `columns` has them."""
    labels, levels = as_labels(cells), columns.levels[j]
    if levels is None:
        return encode(labels, columns.name(j))
    return encode_as(labels, levels, columns.name(j), on_unseen), levels


def _as_numbers(cells: Cells, name: str) -> Numbers:
    if isinstance(cells, Numbers):
        return cells
    if isinstance(cells, Times):
        row = first_true(~np.isnat(cells.values))
        raise RowError(f"column {name!r} is numeric in the model, but is a date", row)
    if not is_text(cells.distinct):
        return Numbers(per_row(cells, cells.distinct.astype(np.float64)))
    present = cells.index >= 0
    if not present.any():
        return Numbers(np.full(len(present), np.nan, np.float32))
    # One stray word makes text of a whole column, so show the word if there is one.
    words = per_row(cells, np.array([*map(is_word, cells.distinct)], np.float32)) > 0
    row = first_true(words if words.any() else present)
    text = cells.distinct[cells.index[row]]
    raise RowError(f"column {name!r} is numeric in the model, but is the text {text!r}", row)


def _as_ticks(cells: Cells, unit: TimeUnit, name: str) -> Numbers:
    """A column of dates may come as ISO text, but not as numbers, whose unit is unknown."""
    if isinstance(cells, Times):
        return Numbers(cells.ticks(unit, name))
    labels = as_labels(cells)
    values = labels.distinct.tolist()
    moments = [parse_time(value) if isinstance(value, str) else None for value in values]
    unread = per_row(labels, np.array([moment is None for moment in moments], np.float32)) > 0
    if unread.any():
        row = first_true(unread)
        found = values[labels.index[row]]
        raise RowError(
            f"column {name!r} needs dates, or text such as '2020-12-31', but is {found!r}", row
        )
    return Numbers(per_row(labels, Times.from_objects(moments).ticks(unit, name)))


def _categories(columns: Columns, categorical: Any) -> set[int]:
    """The columns to read as categories, whatever their type."""
    if categorical is None:
        return {j for j, levels in enumerate(columns.levels) if levels is not None}
    keys = [categorical]
    if isinstance(categorical, Iterable) and not isinstance(categorical, str):
        keys = list(categorical)
        if keys and all(isinstance(key, bool | np.bool_) for key in keys):
            if len(keys) != columns.count:
                raise InputError(
                    f"{_SETTING} is a mask of length {len(keys)}, but X has {columns.count} columns"
                )
            return {j for j, key in enumerate(keys) if key}
    return {columns.index(key, _SETTING) for key in keys}


def _float_type(values: Array) -> type:
    exact_bytes = 4 if values.dtype.kind == "f" else 2
    return np.float32 if values.dtype.itemsize <= exact_bytes else np.float64


def _check_shape(shape: tuple[int, ...], fitted: Columns | None) -> None:
    if len(shape) != 2:
        raise InputError(
            f"X must be a table of rows and columns, but its shape is {shape}. Reshape your data "
            "with X.reshape(-1, 1) for one predictor, or X.reshape(1, -1) for one row"
        )
    rows, columns = shape
    if fitted and columns != fitted.count:
        raise InputError(
            f"X has {columns} features, but gpucart is expecting {fitted.count} features as input, "
            "as many as the model was fitted on"
        )
    if columns == 0:
        raise InputError("the data has no predictor columns")
    if rows > MAX_ROWS or columns > MAX_COLUMNS:
        raise InputError(
            f"the data has {rows:,} rows and {columns:,} columns; "
            f"the limits are {MAX_ROWS:,} and {MAX_COLUMNS:,}"
        )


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
