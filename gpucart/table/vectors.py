"""Targets and weights: one checked value per row."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from gpucart.errors import InputError, RowError
from gpucart.table.arrays import Array, adopted, first_true, namespace, to_float64, to_host
from gpucart.table.cells import is_text
from gpucart.table.levels import KnownLevels

MAX_CLASSES = 10_000  # every node stores a weight per class


def read_numbers(values: Any, n_rows: int, what: str) -> Array:
    """Finite float64 numbers."""
    vector = _read_vector(values, n_rows, what)
    if vector.dtype.kind in "Mm":
        raise InputError(f"{what} must be numeric, but has type {vector.dtype}")
    if vector.dtype.kind not in "biuf":
        for row, value in enumerate(to_host(vector).tolist()):
            if isinstance(value, str | bytes | complex) or not hasattr(value, "__float__"):
                raise RowError(f"{what} must be numeric, but is {value!r}", row)
        vector = vector.astype(np.float64)
    _refuse_non_finite(vector, what)
    return to_float64(vector)


def read_weights(values: Any, n_rows: int) -> Array:
    weights = read_numbers(values, n_rows, "the weight")
    if float(weights.min()) < 0:
        row = first_true(weights < 0)
        raise RowError(f"the weight is negative ({float(weights[row]):g})", row)
    if float(weights.max()) == 0:
        raise InputError("every weight is zero")
    return weights


def read_classes(values: Any, n_rows: int) -> tuple[np.ndarray, Array]:
    """The sorted class labels, and each row's index among them as a float64."""
    labels = _read_vector(values, n_rows, "the target")
    if labels.dtype == object:
        classes, codes = _encode_objects(labels.tolist())
    else:
        _refuse_non_finite(labels, "the target")
        xp = namespace(labels)
        distinct = xp.unique(labels)
        classes, codes = to_host(distinct), xp.searchsorted(distinct, labels)
    measured = classes.dtype.kind == "f" and len(classes) > 20 and bool((classes % 1).any())
    if measured:
        raise InputError(
            f"the target is continuous ({len(classes):,} distinct values, some fractional), "
            "which calls for regression"
        )
    if len(classes) > MAX_CLASSES:
        raise InputError(f"the target has {len(classes):,} classes; the limit is {MAX_CLASSES:,}")
    return classes, codes.astype(np.float64)


def read_known_classes(values: Any, n_rows: int, known: np.ndarray) -> Array:
    """Each row's index among the `known` classes, or one past the last for an unknown class."""
    classes, codes = read_classes(values, n_rows)
    index = {label: code for code, label in enumerate(known.tolist())}
    labels = classes.tolist()
    if is_text(known) and is_text(classes):  # the command line trims those of a file
        labels = KnownLevels(known).repadded(labels)
    recoded = np.array([index.get(label, len(known)) for label in labels], np.float64)
    if (recoded == len(known)).all():
        raise InputError(
            f"none of the classes, such as {classes.tolist()[0]!r}, occurs in "
            f"the training data, which has {known.tolist()[0]!r}"
        )
    return namespace(codes).asarray(recoded)[codes.astype(np.int64)]


def read_groups(values: Any, n_rows: int, what: str = "the group") -> np.ndarray:
    groups = _read_vector(values, n_rows, what)
    _refuse_non_finite(groups, what)
    if groups.dtype == object:
        _distinct(groups.tolist(), f"the labels of {what}")
    return to_host(groups)


def _distinct(labels: list[Any], what: str) -> list[Any]:
    # Hashing first spares a sort of millions of Python objects.
    try:
        return sorted(set(labels))
    except TypeError:
        kinds = " and ".join(sorted({type(label).__name__ for label in labels}))
        raise InputError(f"{what} cannot be ordered: they are of type {kinds}") from None


def _encode_objects(labels: list[Any]) -> tuple[np.ndarray, np.ndarray]:
    distinct = _distinct(labels, "the class labels")
    index = {label: code for code, label in enumerate(distinct)}
    classes = np.array(distinct, dtype=object if isinstance(distinct[0], str) else None)
    return classes, np.fromiter(map(index.__getitem__, labels), np.int64, len(labels))


def _read_vector(values: Any, n_rows: int, what: str) -> Array:
    if values is None:
        raise InputError(f"{what} is required: y should be a 1d array, but None was given")
    vector: Array
    values = adopted(values)
    series = nw.from_native(values, series_only=True, pass_through=True)
    if isinstance(series, nw.Series):
        _refuse_missing(series.is_null().to_numpy(), what)
        vector = series.to_numpy()
    else:
        vector = namespace(values).asarray(values)
        if isinstance(values, np.ma.MaskedArray):
            _refuse_missing(np.ma.getmaskarray(values), what)
        elif vector.dtype == object or (vector.dtype.kind == "U" and vector is not values):
            # NumPy turns a NaN in a list of strings into the text "nan".
            objects = np.asarray(values, dtype=object).ravel()
            _refuse_missing(np.array([_is_missing(value) for value in objects], bool), what)
    if vector.ndim == 2 and vector.shape[1] == 1:
        vector = vector[:, 0]
    if vector.shape != (n_rows,):
        raise InputError(
            f"{what} needs one value for each of {n_rows:,} rows, but its shape is {vector.shape}"
        )
    return vector


def _is_missing(value: Any) -> bool:
    same = value == value  # False for NaN; for pandas.NA, neither true nor false
    return value is None or not (same is True or same is np.True_)


def _refuse_missing(missing: Array, what: str) -> None:
    if bool(missing.any()):
        raise RowError(f"{what} is missing", first_true(missing))


def _refuse_non_finite(vector: Array, what: str) -> None:
    xp = namespace(vector)
    if vector.dtype.kind == "f" and not bool(xp.isfinite(vector).all()):
        _refuse_missing(xp.isnan(vector), what)
        raise RowError(f"{what} is infinite", first_true(xp.isinf(vector)))
