"""Predictors: any array or data frame becomes one float32 or float64 matrix, unrounded.

NaN stands for a missing value, a category is stored as the code of its level, and a date as the
days or microseconds since 1970.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pyarrow as pa

from gpucart.errors import InputError
from gpucart.table.arrays import Array, adopted, incomplete_columns, is_lazy, namespace, to_host
from gpucart.table.assembly import Conversion, OnRounded, assemble, float_type
from gpucart.table.cells import Numbers, from_numpy, from_series
from gpucart.table.columns import Columns
from gpucart.table.levels import MAX_LEVELS, OnUnseen
from gpucart.table.marks import is_among, marks_of
from gpucart.table.shortcuts import read_quickly
from gpucart.table.text.notation import Notation, notation_of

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
MAX_SPARSE_CELLS = 250_000_000  # 2 GB when dense

_SETTING = "categorical_features"


@dataclass(frozen=True)
class TablePart:
    """Some rows of a table. They cannot tell what its text spells, so `notations` must."""

    X: Any
    notations: Mapping[int, Notation]

    def __len__(self) -> int:
        return len(self.X)


def read_predictors(
    X: Any,
    fitted: Columns | None = None,
    categorical: Any = None,
    on_unseen: OnUnseen | None = None,
    on_rounded: OnRounded | None = None,
    marks: tuple[str, ...] = (),
) -> tuple[Array, Columns]:
    """Check `X` and return it as a matrix, with no copy if it is a numeric float matrix already.

    `categorical` names further categories, by name, position or boolean mask. Given the `fitted`
    columns of a model, a frame's columns are picked by name and each is read as the model's type.
    """
    if fitted and (matrix := read_quickly(X, fitted)) is not None:
        return matrix, fitted
    if is_lazy(X):
        raise InputError(
            "only fitting and predicting run on a Dask cluster; for evaluate, contributions, "
            "staged predictions and the rest, bring X into memory with X.compute()"
        )
    X, notations = (X.X, X.notations) if isinstance(X, TablePart) else (X, None)
    if isinstance(X, pa.Table) and not fitted:  # the command line has read its text already
        noted = {j: notation for j, f in enumerate(X.schema) if (notation := notation_of(f))}
        notations = noted or notations
    X = _as_frame(X)
    try:
        frame = nw.from_native(X, eager_only=True, pass_through=True)
    except nw.exceptions.DuplicateError:
        raise _named_twice(getattr(X, "column_names", X.columns)) from None
    conversion_of = partial(
        _conversion, fitted, categorical, on_unseen, on_rounded, notations, marks
    )
    if isinstance(frame, nw.DataFrame):
        return _from_frame(frame, fitted, conversion_of)
    return _from_array(adopted(X), fitted, conversion_of)


def _as_frame(X: Any) -> Any:
    """What names its columns but is no frame becomes an Arrow table, so that the names count."""
    try:
        if isinstance(X, np.ndarray):
            return pa.table({name: X[name] for name in X.dtype.names}) if X.dtype.names else X
        if isinstance(X, pa.RecordBatch):
            return pa.table(X)
        if isinstance(X, Mapping) and not hasattr(X, "toarray"):  # as one sparse format is
            return pa.table(dict(X))
        if isinstance(X, list) and X and isinstance(X[0], Mapping):
            return pa.Table.from_struct_array(pa.array(X, from_pandas=True))
    except (pa.ArrowException, TypeError, OverflowError) as error:
        raise InputError(
            f"X must be columns of one length and type each, or a list of rows ({error})"
        ) from None
    return X


def _from_frame(
    frame: nw.DataFrame[Any], fitted: Columns | None, conversion_of: Callable[[Columns], Conversion]
) -> tuple[np.ndarray, Columns]:
    labels = frame.columns  # pandas allows any type, and numbers them from 0 by default
    names, has_text = tuple(map(str, labels)), any(isinstance(label, str) for label in labels)
    is_unlabelled = not has_text and names == _numbers(len(names))
    if (not fitted or fitted.names) and len(set(names)) < len(names):
        raise _named_twice(names)
    if fitted:
        frame = _in_fitted_order(frame, names, fitted, has_text, is_unlabelled)
    _check_shape(frame.shape, fitted)
    own = fitted or Columns.numeric(len(names), None if is_unlabelled else names)
    conversion = conversion_of(fitted or replace(own, has_other_labels=not has_text))
    columns = conversion.columns

    is_plain = not (conversion.categories or columns.time_units or columns.marks)
    if frame.implementation.is_pandas() and is_plain:
        native = frame.to_native()
        if set(native.dtypes) in ({np.dtype(np.float32)}, {np.dtype(np.float64)}):
            return native.to_numpy(), columns  # often a view
    series = list(frame.iter_columns())
    return assemble(lambda j: from_series(series[j], columns.name(j)), len(frame), conversion)


def _in_fitted_order(
    frame: nw.DataFrame[Any],
    names: tuple[str, ...],
    fitted: Columns,
    has_text: bool,
    is_unlabelled: bool,
) -> nw.DataFrame[Any]:
    """By label. Only if the frame's or the model's columns have none do positions count."""
    wanted = fitted.names or (_numbers(fitted.count) if fitted.has_other_labels else names)
    if wanted == names:
        return frame
    place = {name: j for j, name in enumerate(names)}
    if (absent := next((name for name in wanted if name not in place), None)) is None:
        return frame[:, [place[name] for name in wanted]]
    if fitted.names and (has_text or (fitted.has_other_labels and not is_unlabelled)):
        raise InputError(f"the data has no column {absent!r}, which the model was fitted on")
    return frame


def _numbers(count: int) -> tuple[str, ...]:
    return tuple(map(str, range(count)))


def _from_array(
    X: Any, fitted: Columns | None, conversion_of: Callable[[Columns], Conversion]
) -> tuple[Array, Columns]:
    if isinstance(nw.from_native(X, pass_through=True), nw.LazyFrame):
        raise InputError("X is a lazy frame, which holds no rows yet; collect it first")
    if hasattr(X, "toarray"):
        X = _dense(X)
    try:
        array = X if np.ma.is_masked(X) else namespace(X).asarray(X)
    except ValueError:
        raise InputError("the rows of X differ in length") from None
    if array.ndim == 0:
        raise InputError(f"X must be an array or a data frame, not {type(X).__name__}")
    _check_shape(array.shape, fitted)
    conversion = conversion_of(fitted or Columns.numeric(array.shape[1]))
    columns = conversion.columns

    if array.dtype.kind not in "biuf" or columns.time_units:
        if array.dtype.kind in "SU" and not isinstance(X, np.ndarray):
            array = np.asarray(X, dtype=object)  # mixed rows had turned into text throughout
        array = array if isinstance(array, np.ndarray) else to_host(array)
        return assemble(lambda j: from_numpy(array[:, j], columns.name(j)), len(array), conversion)
    if np.ma.is_masked(array):
        values, mask = np.asarray(array), np.ma.getmaskarray(array)
        return assemble(lambda j: Numbers(values[:, j], mask[:, j]), len(array), conversion)
    return _from_numbers(array, conversion)


def _dense(sparse: Any) -> Array:
    """Pipelines hand over sparse matrices unasked, as after one-hot encoding."""
    if math.prod(sparse.shape) > MAX_SPARSE_CELLS:
        raise InputError(
            f"a sparse matrix is made dense, which is done unasked up to {MAX_SPARSE_CELLS:,} "
            f"cells, but its shape is {sparse.shape}; pass X.toarray() if memory allows"
        )
    return sparse.toarray()


def _from_numbers(array: Array, conversion: Conversion) -> tuple[Array, Columns]:
    """A numeric array is converted whole, where it lies."""
    columns = conversion.columns
    if array.dtype in (np.float32, np.float64) and getattr(array.flags, "aligned", True):
        matrix = array.copy(order="F") if conversion.categories or columns.marks else array
    else:
        matrix = array.astype(float_type(array))
        for j in range(columns.count):
            if conversion.fitting and j not in conversion.categories:
                conversion.check_rounding(array[:, j], matrix[:, j], j)
    for j in range(columns.count if columns.marks else 0):
        marked = is_among(array[:, j], marks_of(columns.name(j), columns.marks).numbers)
        matrix[:, j] = namespace(matrix).where(marked, np.nan, matrix[:, j])
    levels = list(columns.levels)
    for j in sorted(conversion.categories):
        converted = conversion.convert(Numbers(array[:, j]), j)
        matrix[:, j], levels[j] = converted.numbers.values, converted.levels
        conversion.report_unseen(converted, j)
    if not conversion.fitting:
        return matrix, columns
    return matrix, replace(columns, levels=tuple(levels))


def _conversion(
    fitted: Columns | None,
    categorical: Any,
    on_unseen: OnUnseen | None,
    on_rounded: OnRounded | None,
    notations: Mapping[int, Notation] | None,
    marks: tuple[str, ...],
    columns: Columns,
) -> Conversion:
    columns = replace(columns, marks=marks) if marks else columns
    categories = _categories(columns, None if fitted else categorical)
    return Conversion(columns, categories, not fitted, on_unseen, on_rounded, notations)


def _named_twice(names: Iterable[Any]) -> InputError:
    return InputError(f"two columns are named {Counter(names).most_common(1)[0][0]!r}")


def _categories(columns: Columns, categorical: Any) -> set[int]:
    """The columns to read as categories, whatever their type."""
    if categorical is None:
        return set(columns.categories)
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
