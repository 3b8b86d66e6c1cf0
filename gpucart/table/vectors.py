"""Targets and weights: one checked value per row."""

from dataclasses import replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pyarrow as pa

from gpucart.errors import InputError, RowError
from gpucart.table.arrays import Array, adopted, first_true, namespace, to_float64, to_host
from gpucart.table.cells import Labels, from_arrow, holds_text, is_text
from gpucart.table.levels import KnownLevels, as_labels, encode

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
    if text := _whole_text(values, n_rows):
        codes, levels = encode(replace(text, ordered=False), "the target")
        classes = np.asarray(levels)
    elif (labels := _read_vector(values, n_rows, "the target")).dtype == object:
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


def _whole_text(values: Any, n_rows: int) -> Labels | None:
    """Text that Arrow holds, with no gap, is read without a Python object for each row."""
    is_pandas = nw.dependencies.is_pandas_series(values)  # cuDF has its types, but is on a GPU
    if is_pandas and getattr(values.dtype, "storage", None) == "pyarrow":
        values = pa.array(values)
    if not isinstance(values, pa.Array | pa.ChunkedArray) or not holds_text(values.type):
        return None
    text = from_arrow(values, "the target")
    is_whole = isinstance(text, Labels) and np.count_nonzero(text.index >= 0) == len(values)
    return as_labels(text) if is_whole and len(values) == n_rows else None


def read_known_classes(values: Any, n_rows: int, known: np.ndarray) -> Array:
    """Each row's index among the `known` classes, or one past the last for an unknown class."""
    classes, codes = read_classes(values, n_rows)
    recoded = _places_among(known, classes)
    if (recoded == len(known)).all():
        raise InputError(
            f"none of the classes, such as {classes.tolist()[0]!r}, occurs in "
            f"the training data, which has {known.tolist()[0]!r}"
        )
    return namespace(codes).asarray(recoded)[codes.astype(np.int64)]


def read_batch_classes(values: Any, known: np.ndarray) -> np.ndarray:
    """Likewise for a part of a table, in which every class may be unknown."""
    if isinstance(values, pa.ChunkedArray):  # which finds its distinct texts far sooner
        encoded = values.dictionary_encode().combine_chunks()
        classes, codes = encoded.dictionary.to_numpy(False), encoded.indices.to_numpy()
    else:
        classes, codes = read_classes(values, len(values))
    return _places_among(known, classes)[codes.astype(np.intp)]


def _places_among(known: np.ndarray, classes: np.ndarray) -> np.ndarray:
    index = {label: code for code, label in enumerate(known.tolist())}
    labels = classes.tolist()
    if is_text(known) and is_text(classes):  # the command line trims those of a file
        labels = KnownLevels(known).repadded(labels)
    return np.array([index.get(label, len(known)) for label in labels], np.float64)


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
    vector, missing = _vector_and_nulls(values, n_rows, what)
    if missing is not None:
        _refuse_missing(missing, what)
    return vector


def read_with_gaps(values: Any, n_rows: int, what: str) -> tuple[np.ndarray, np.ndarray]:
    """A vector of any type on the host, and which of its values are missing."""
    vector, nulls = _vector_and_nulls(to_host(values), n_rows, what)
    missing = np.isnan(vector) if vector.dtype.kind == "f" else np.zeros(n_rows, bool)
    return vector, missing if nulls is None else missing | nulls.ravel()


def _vector_and_nulls(values: Any, n_rows: int, what: str) -> tuple[Array, np.ndarray | None]:
    if values is None:
        raise InputError(f"{what} is required: y should be a 1d array, but None was given")
    vector: Array
    values, nulls = adopted(values), None
    series = nw.from_native(values, series_only=True, pass_through=True)
    if isinstance(series, nw.Series):
        vector, nulls = series.to_numpy(), series.is_null().to_numpy()
    else:
        vector = namespace(values).asarray(values)
        if isinstance(values, np.ma.MaskedArray):
            nulls = np.ma.getmaskarray(values)
        elif vector.dtype == object or (vector.dtype.kind == "U" and vector is not values):
            # NumPy turns a NaN in a list of strings into the text "nan".
            objects = np.asarray(values, dtype=object).ravel()
            nulls = np.array([_is_missing(value) for value in objects], bool)
    if vector.ndim == 2 and vector.shape[1] == 1:
        vector = vector[:, 0]
    if vector.shape != (n_rows,):
        raise InputError(
            f"{what} needs one value for each of {n_rows:,} rows, but its shape is {vector.shape}"
        )
    return vector, nulls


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
