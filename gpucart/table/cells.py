"""One column of any container, as numbers, labels or times."""

from dataclasses import dataclass
from datetime import time
from decimal import Decimal
from numbers import Real
from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpucart.errors import InputError, RowError
from gpucart.table.arrays import Array, first_true
from gpucart.table.text.reader import GAPS
from gpucart.table.times import TIME_TYPES, Times

# By name, so that pandas need not be imported.
_MISSING_TYPES = ("NoneType", "NAType", "NaTType", "MaskedConstant")


@dataclass(frozen=True)
class Numbers:
    values: Array  # in their own type, so nothing is rounded yet; NaN is missing
    missing: np.ndarray | None = None  # more rows that are missing, whatever their value


@dataclass(frozen=True)
class Labels:
    distinct: np.ndarray  # str objects, booleans or numbers; some may not occur
    index: Array  # each row's place in `distinct`, or -1 where it is missing
    ordered: bool = False
    is_plain_text: bool = False  # so it may spell numbers or dates; a categorical type never does


ColumnValues: TypeAlias = Numbers | Labels | Times


def is_text(labels: np.ndarray) -> bool:
    return len(labels) > 0 and isinstance(labels[0], str)


def is_arrow_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def holds_text(kind: pa.DataType) -> bool:
    return is_arrow_text(kind.value_type if pa.types.is_dictionary(kind) else kind)


def is_arrow_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def is_arrow_time(kind: pa.DataType) -> bool:
    return pa.types.is_date(kind) or pa.types.is_timestamp(kind)


def from_series(series: Any, name: str) -> ColumnValues:
    """The cells of a Narwhals series."""
    if series.implementation.is_pandas():
        native = series.to_native()
        if isinstance(native.dtype, np.dtype):
            return from_numpy(native.to_numpy(), name)
        if native.dtype.name == "category":
            return _from_pandas_categorical(native.array, name)
        if native.dtype.kind != "M" and not hasattr(native.array, "__arrow_array__"):  # sparse
            return from_numpy(np.asarray(native), name)
    elif series.dtype in (nw.Object, nw.Int128, nw.UInt128):  # Arrow has no such types
        return _from_objects(np.fromiter(series.to_list(), object), name)
    elif series.dtype == nw.Enum:
        declared = pa.array(series.dtype.categories, pa.large_string())
        index = pc.index_in(series.cast(nw.String).to_arrow(), declared)
        return Labels(_to_numpy(declared), _to_index(index), ordered=True)
    column = series.to_native() if series.implementation.is_pyarrow() else series.to_arrow()
    return from_arrow(column, name)


def from_numpy(values: np.ndarray, name: str) -> ColumnValues:
    missing = np.ma.getmaskarray(values) if np.ma.is_masked(values) else None
    values = np.asarray(values)
    if values.dtype.kind == "b":
        index = values.astype(np.int8)
        index = index if missing is None else np.where(missing, -1, index)
        return Labels(np.array([False, True]), index)
    if values.dtype.kind in "iuf":
        return Numbers(values, missing)
    if values.dtype.kind == "M":
        values = values if missing is None else np.where(missing, np.datetime64("NaT"), values)
        return Numbers(np.full(len(values), np.nan)) if np.isnat(values).all() else Times(values)
    if values.dtype.kind == "c":
        raise InputError(f"Complex data not supported, as in column {name!r}")
    if values.dtype.kind not in "OSTU":
        raise _unusable(name, values.dtype)
    objects = values.astype(object, copy=False)
    if missing is not None:
        objects = np.where(missing, np.array(None), objects)
    return _from_objects(objects, name)


def from_arrow(column: pa.Array | pa.ChunkedArray, name: str) -> ColumnValues:
    kind = column.type
    if column.null_count == len(column):
        return Numbers(np.full(len(column), np.nan, np.float32))
    if is_arrow_text(kind) or pa.types.is_boolean(kind):
        plain = column.cast(pa.large_string()) if is_arrow_text(kind) else column
        encoded = _one_chunk(plain.dictionary_encode())
        distinct, index = _to_numpy(encoded.dictionary), _to_index(encoded.indices)
        return Labels(distinct, index, is_plain_text=is_arrow_text(kind))
    if pa.types.is_time(kind):
        return from_arrow(column.cast(pa.string()), name)
    if pa.types.is_dictionary(kind):
        encoded = _one_chunk(column)
        entries = from_arrow(encoded.dictionary, name)
        return _look_up(entries, _to_index(encoded.indices), kind.ordered)
    if pa.types.is_decimal(kind):  # Arrow's direct cast is not correctly rounded
        return Numbers(_to_numpy(column.cast(pa.string()).cast(pa.float64())))
    if pa.types.is_integer(kind) and column.null_count:
        return Numbers(_to_numpy(column.fill_null(0)), _to_numpy(column.is_null()))
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        return Numbers(_to_numpy(column))
    if is_arrow_time(kind):
        return Times.from_arrow(column)
    raise _unusable(name, kind)


def time_labels(times: Times) -> Labels:
    """As a category, times are their ISO text."""
    present = ~np.isnat(times.values)
    index = np.full(len(present), -1, np.int32)
    distinct, index[present] = np.unique(times.values[present], return_inverse=True)
    texts = np.datetime_as_string(distinct, "auto", "UTC" if times.local else "naive")
    return Labels(texts.astype(object), index)


def _from_pandas_categorical(column: Any, name: str) -> Labels:
    declared, codes = column.categories, column.codes
    if len(codes) < len(declared) and not column.ordered:  # a few rows must not pay for all levels
        used = np.unique(codes[codes >= 0])
        declared, codes = declared[used], np.where(codes < 0, -1, np.searchsorted(used, codes))
    if declared.dtype.name.startswith(("interval", "period")):  # as from pandas.cut
        declared = declared.map(str)
    return _look_up(from_numpy(declared.to_numpy(), name), codes, bool(column.ordered))


def _look_up(entries: ColumnValues, index: np.ndarray, ordered: bool) -> Labels:
    """The column whose rows point into a dictionary, which may hold repeats and nulls."""
    if isinstance(entries, Times):
        entries = time_labels(entries)
    if isinstance(entries, Labels):
        distinct, places = entries.distinct, entries.index
    else:
        present = entries.values == entries.values
        if entries.missing is not None:
            present &= ~entries.missing
        places = np.full(len(present), -1, np.int32)
        distinct, places[present] = np.unique(entries.values[present], return_inverse=True)
    if ordered:
        used, first = np.unique(places[places >= 0], return_index=True)
        declared = used[np.argsort(first)]
        rank = np.full(len(distinct) + 1, -1, np.int32)
        rank[declared] = np.arange(len(declared))
        distinct, places = distinct[declared], rank[places]
    return Labels(distinct, np.append(places, np.int32(-1))[index], ordered)


def _from_objects(objects: np.ndarray, name: str) -> ColumnValues:
    try:
        return from_arrow(pa.array(objects, pa.large_string(), from_pandas=True), name)
    except (pa.ArrowException, UnicodeError):
        pass  # not all text

    types = np.fromiter(map(type, objects), object, len(objects))
    absent = {kind for kind in set(types) if kind.__name__ in _MISSING_TYPES}
    if set(types) - absent - {float} == {time}:
        return from_arrow(pa.array(objects, from_pandas=True), name)
    known = (str, Real, Decimal, np.bool_, *TIME_TYPES)
    if odd := {kind for kind in set(types) - absent if not issubclass(kind, known)}:
        row = first_true(_among(types, odd))
        problem = f"column {name!r} must hold numbers, text or dates, but is {objects[row]!r}"
        raise RowError(problem, row)
    missing = _among(types, absent)
    missing[~missing] = objects[~missing] != objects[~missing]
    if (
        set(types[~missing]) - {str} and (is_word := _among(types, {str})).any()
    ):  # as Excel's #N/A arrives
        missing[is_word] = [word.strip() in GAPS for word in objects[is_word]]
    kinds = set(types[~missing])

    def all_are(family: Any, mixture: str) -> bool:
        members = {kind for kind in kinds if issubclass(kind, family)}
        if members and members != kinds:
            inside = _among(types, members) & ~missing
            outside = ~inside & ~missing
            row = first_true(inside if inside.sum() <= outside.sum() else outside)  # the odd one
            raise RowError(f"column {name!r} mixes {mixture}: it is {objects[row]!r}", row)
        return bool(members)

    if all_are(TIME_TYPES, "dates and other values"):
        return Times.from_objects(np.where(missing, np.array(None), objects), name)
    if all_are(str, "numbers and text"):
        try:
            return from_arrow(pa.array(objects, pa.large_string(), mask=missing), name)
        except (pa.ArrowException, UnicodeError):
            raise InputError(f"column {name!r} holds text that is not valid Unicode") from None
    values = np.where(missing, 0, objects)
    if kinds <= {bool, np.bool_}:
        return from_numpy(np.ma.array(values.astype(bool), mask=missing), name)
    try:
        floats = values.astype(np.float64)
    except OverflowError:
        raise InputError(f"column {name!r} has a number too large for float64") from None
    # Large integers stay as they are: they may be labels, or differ by less than float64 shows.
    large = abs(floats).max() >= 2.0**53 and any(issubclass(k, int | np.integer) for k in kinds)
    return Numbers(values if large else floats, missing)


def _among(types: np.ndarray, chosen: set[type]) -> np.ndarray:
    return np.fromiter(map(chosen.__contains__, types), bool, len(types))


def _one_chunk(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def _to_numpy(column: pa.Array | pa.ChunkedArray) -> np.ndarray:
    return column.to_numpy(zero_copy_only=False)


def _to_index(indices: pa.Array) -> np.ndarray:
    return _to_numpy(indices.cast(pa.int32()).fill_null(-1))


def _unusable(name: str, kind: object) -> InputError:
    return InputError(f"column {name!r} has type {kind}; convert it to numbers, text or dates")
