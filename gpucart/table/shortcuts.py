"""New rows that need no conversion, such as the one row of a request to a service.

Converting a column has a fixed cost, far above that of routing a row. These shortcuts give the
matrix that `predictors` would, or None at any doubt, so every rule and message stays there.
"""

from datetime import UTC, date, datetime, timedelta
from math import nan
from typing import Any

import numpy as np

from gpucart.table.columns import Columns
from gpucart.table.times import parse_time

FEW_ROWS = 8
_FLOATS = np.dtype(np.float64), np.dtype(np.float32)
_NUMBERS = float, int, bool
_EPOCH = datetime(1970, 1, 1)
_EXACT = 2**53  # a float beyond this may be a rounded integer


def read_quickly(X: Any, fitted: Columns) -> np.ndarray | None:
    if fitted.marks:
        return None
    is_numeric = not (fitted.categories or fitted.time_units)
    if type(X) is np.ndarray:
        is_ready = X.shape[1:] == (fitted.count,) and X.dtype in _FLOATS and X.flags.aligned
        return X if is_ready and is_numeric and len(X) <= FEW_ROWS else None
    if not fitted.names or (rows := _few_rows(X, fitted.names, is_numeric)) is None:
        return None
    categories = fitted.categories
    special = {*categories, *fitted.time_units}
    for row in rows:
        for j, value in enumerate(row):
            if type(value) is float and -_EXACT < value < _EXACT and j not in special:
                continue
            if isinstance(value, np.generic) and value.dtype.kind in "biuf":
                value = row[j] = value.item()
            kind = type(value)
            if value is None or (kind is float and value != value):
                row[j] = nan
            elif j in fitted.time_units:
                if (tick := _tick(value, fitted, j)) is None:
                    return None
                row[j] = tick
            elif kind is not str and not (kind in _NUMBERS and -_EXACT < value < _EXACT):
                return None
            elif j in categories:
                if (code := categories[j].code_of.get(value)) is None:
                    return None
                row[j] = code
            elif kind is str:
                return None
    return np.array(rows, np.float64, order="F")


def _tick(value: Any, fitted: Columns, j: int) -> int | None:
    """The days or microseconds since 1970 of a date, or of its ISO text."""
    if type(value) is str and not (j in fitted.notations and fitted.notations[j].date_format):
        value = parse_time(value)
    if not isinstance(value, date) or not 1700 < value.year < 2200:  # which also rules out NaT
        return None
    if fitted.time_units[j] == "D":
        return value.toordinal() - _EPOCH.toordinal()
    if not isinstance(value, datetime) or bool(value.tzinfo) != (j in fitted.zoned):
        return None
    return (value - _EPOCH.replace(tzinfo=value.tzinfo and UTC)) // timedelta(microseconds=1)


def _few_rows(X: Any, names: tuple[str, ...], is_numeric: bool) -> list[list[Any]] | None:
    """The values of the named columns, if `X` is one record, or a short frame."""
    library = type(X).__module__.partition(".")[0], type(X).__name__
    if type(X) is list and len(X) == 1 and type(X[0]) is dict:
        labels, rows = list(X[0]), [list(X[0].values())]
    elif library == ("pandas", "DataFrame") and 0 < len(X) <= FEW_ROWS:
        labels = X.columns.tolist()
        if is_numeric and tuple(labels) == names and (matrix := X.to_numpy()).dtype in _FLOATS:
            return matrix.tolist()
        # By rows, since `to_numpy` would convert all the levels of a categorical column.
        try:
            series = [X.iloc[i] for i in range(len(X))]
        except ValueError:  # pandas 2 forces a category's gap into a row of integers or booleans
            return None
        if series[0].dtype.kind == "b":
            return None
        rows = [row.tolist() for row in series]
    elif library == ("polars", "DataFrame") and 0 < len(X) <= FEW_ROWS:
        labels, rows = X.columns, X.rows()
    else:
        return None
    if tuple(labels) == names:
        return [list(row) for row in rows]
    place = {label: j for j, label in enumerate(labels) if type(label) is str}
    if len(place) < len(labels) or not all(map(place.__contains__, names)):
        return None
    return [[row[place[name]] for name in names] for row in rows]
