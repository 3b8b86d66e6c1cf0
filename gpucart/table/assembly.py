"""Columns of mixed types are converted one by one, and put side by side in a float matrix."""

from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from gpucart.errors import InputError, RowError
from gpucart.table.arrays import Array, first_true, to_host
from gpucart.table.cells import ColumnValues, Labels, Numbers, is_text
from gpucart.table.columns import Columns
from gpucart.table.levels import OnUnseen, as_labels, count_rows, encode, per_row
from gpucart.table.marks import Marks, marks_of, without_codes
from gpucart.table.spelled import infer_text, read_text
from gpucart.table.text.notation import UNREAD, Notation
from gpucart.table.text.reader import GAPS
from gpucart.table.times import Times, TimeUnit, parse_time

_THREADS_FROM = 100_000  # rows; a shorter column is done before a thread could take it
_MOST_THREADS = 8  # more would only wait for memory, and each holds a column twice

OnRounded = Callable[[int, np.ndarray], None]  # is told a column, and values that float64 may round


@dataclass(frozen=True)
class Converted:
    numbers: Numbers
    levels: np.ndarray | None = None
    ordered: bool = False
    time_unit: TimeUnit | None = None
    zoned: bool = False
    unseen: list[Any] = field(default_factory=list)
    notation: Notation | None = None
    n_unseen: int = 0  # rows


@dataclass(frozen=True)
class Conversion:
    """How to read a table: as a model's `columns` have it, or if `fitting`, by its own types."""

    columns: Columns
    categories: Collection[int]  # to be read as such, whatever their type
    fitting: bool
    on_unseen: OnUnseen | None
    on_rounded: OnRounded | None
    notations: Mapping[int, Notation] | None = None  # if given, no other text is read as values

    def convert(self, cells: ColumnValues, j: int) -> Converted:
        if not self.fitting:
            return self._as_fitted(cells, j)
        name, notation = self.columns.name(j), (self.notations or {}).get(j)
        marks = marks_of(name, self.columns.marks)
        if isinstance(cells, Labels) and cells.is_plain_text and j not in self.categories:
            if self.notations is None:
                cells, notation = _inferred(cells, name, marks)
            elif notation and not notation.is_category:
                cells = read_text(cells, notation, name)
            else:
                notation = notation or UNREAD
        cells = marks.removed_from(cells)
        if j in self.categories or isinstance(cells, Labels):
            labels = as_labels(cells)
            codes, levels = encode(labels, name)
            ordered = levels is not None and labels.ordered
            return Converted(Numbers(codes), levels, ordered, notation=notation)
        if isinstance(cells, Times):
            unit = cells.unit()
            ticks = without_codes(Numbers(cells.ticks(unit, name)), marks.ticks(unit))
            return Converted(ticks, time_unit=unit, zoned=bool(cells.local), notation=notation)
        return Converted(cells, notation=notation)

    def _as_fitted(self, cells: ColumnValues, j: int) -> Converted:
        columns, name = self.columns, self.columns.name(j)
        notation, marks = columns.notations.get(j), marks_of(name, columns.marks)
        cells = marks.removed_from(cells)
        if known := columns.categories.get(j):
            trimmed = bool(notation and notation.trimmed)
            labels = as_labels(cells)
            codes, unseen = known.encode(labels, name, trimmed, columns.any_precision)
            if trimmed:  # these were missing in the file too
                unseen = [level for level in unseen if str(level).strip() not in ("", "NA")]
            n_unseen = count_rows(labels, unseen) if self.on_unseen and unseen else 0
            return Converted(Numbers(codes), known.levels, unseen=unseen, n_unseen=n_unseen)
        has_text = isinstance(cells, Labels) and is_text(cells.distinct)
        unit = columns.time_units.get(j)
        if (
            isinstance(cells, Labels)
            and has_text
            and (not unit or (notation and notation.date_format))
        ):
            cells = read_text(cells, notation or Notation("numbers"), name, local=unit == "D")
        if unit:
            ticks = _as_ticks(cells, unit, j in columns.zoned, name)
            return Converted(without_codes(ticks, marks.ticks(unit)))
        numbers = _as_numbers(cells, name)
        return Converted(without_codes(numbers, marks.numbers) if has_text else numbers)

    def check_rounding(self, values: Array, converted: Array, j: int) -> None:
        if values.dtype.kind == "f":
            may_merge = values.dtype.itemsize > 8
        else:
            may_merge = len(values) > 0 and float(abs(converted).max()) >= 2.0**53
        if may_merge:
            distinct = np.unique(to_host(values))
            refuse_merged_values(distinct, self.columns.name(j))
            if self.on_rounded:
                self.on_rounded(j, distinct)

    def report_unseen(self, converted: Converted, j: int) -> None:
        if self.on_unseen and converted.unseen:
            self.on_unseen(self.columns.name(j), converted.unseen, converted.n_unseen)


def assemble(
    cells_of: Callable[[int], ColumnValues], n_rows: int, conversion: Conversion
) -> tuple[np.ndarray, Columns]:
    """Fill the matrix with a column to a thread, so that only that many are held twice."""
    columns = conversion.columns
    matrix: np.ndarray = np.empty((n_rows, columns.count), np.float32, order="F")
    levels, ordered, time_units, zoned, notations = [], [], {}, set(), {}

    def store(j: int, converted: Converted) -> None:
        numbers = converted.numbers
        matrix[:, j] = numbers.values
        present: Any = slice(None)
        if numbers.missing is not None:
            matrix[numbers.missing, j] = np.nan
            present = ~numbers.missing
        if conversion.fitting:
            conversion.check_rounding(numbers.values[present], matrix[present, j], j)

    # Arrow's count heeds OMP_NUM_THREADS, which joblib sets in its workers.
    n_threads = min(pa.cpu_count(), _MOST_THREADS) if n_rows >= _THREADS_FROM else 1
    with ThreadPoolExecutor(n_threads) as pool:  # which starts no thread until it is used
        map_: Any = pool.map if n_threads > 1 else map
        for first in range(0, columns.count, n_threads):
            places = range(first, min(first + n_threads, columns.count))
            batch = list(map_(lambda j: conversion.convert(cells_of(j), j), places))
            if matrix.dtype == np.float32 and any(
                float_type(converted.numbers.values) == np.float64 for converted in batch
            ):
                narrow, matrix = matrix, np.empty(matrix.shape, np.float64, order="F")
                matrix[:, :first] = narrow[:, :first]
                del narrow
            list(map_(store, places, batch))
            for j, converted in zip(places, batch, strict=True):
                conversion.report_unseen(converted, j)
                levels.append(converted.levels)
                ordered.append(converted.ordered)
                if converted.time_unit:
                    time_units[j] = converted.time_unit
                if converted.zoned:
                    zoned.add(j)
                if converted.notation:
                    notations[j] = converted.notation
    if not conversion.fitting:
        return matrix, columns
    return matrix, replace(
        columns,
        levels=tuple(levels),
        ordered=tuple(ordered),
        time_units=time_units,
        zoned=frozenset(zoned),
        notations=notations,
    )


def _inferred(text: Labels, name: str, marks: Marks) -> tuple[ColumnValues, Notation]:
    """A declared code counts as a word for a gap, so that digits beside it are numbers."""
    if not marks.texts or not any(is_code := [t.strip() in marks.texts for t in text.distinct]):
        return infer_text(text, name)
    cells, notation = infer_text(
        replace(text, distinct=np.where(is_code, "?", text.distinct)), name
    )
    if isinstance(cells, Labels):
        return text, notation
    return cells, replace(notation, gap="") if notation.gap == "?" else notation


def _as_numbers(cells: ColumnValues, name: str) -> Numbers:
    if isinstance(cells, Numbers):
        return cells
    if isinstance(cells, Times):
        row = first_true(~np.isnat(cells.values))
        raise RowError(f"column {name!r} is numeric in the model, but is a date", row)
    return Numbers(per_row(cells, cells.distinct.astype(np.float64)))


def _as_ticks(cells: ColumnValues, unit: TimeUnit, zoned: bool, name: str) -> Numbers:
    """A column of dates may come as ISO text, but not as numbers, whose unit is unknown."""

    def ticks(times: Times) -> np.ndarray:
        if unit == "us":
            times.require_zone(zoned, name)
        return times.ticks(unit, name)

    if isinstance(cells, Times):
        return Numbers(ticks(cells))
    labels = as_labels(cells)
    values = labels.distinct.tolist()
    moments = [parse_time(value) if isinstance(value, str) else None for value in values]
    strays = [not (m or str(v).strip() in GAPS) for v, m in zip(values, moments, strict=True)]
    unread = per_row(labels, np.array(strays, np.float32)) > 0
    if unread.any():
        row = first_true(unread)
        found = values[labels.index[row]]
        raise RowError(
            f"column {name!r} needs dates, or text such as '2020-12-31', but is {found!r}", row
        )
    return Numbers(per_row(labels, ticks(Times.from_objects(moments, name))))


def float_type(values: Array) -> type:
    exact_bytes = 4 if values.dtype.kind == "f" else 2
    return np.float32 if values.dtype.itemsize <= exact_bytes else np.float64


def refuse_merged_values(values: np.ndarray, name: str) -> None:
    """Integers beyond 2^53 may collide in float64, which would hide cuts between them."""
    if len(np.unique(values.astype(np.float64))) < len(np.unique(values)):
        raise InputError(
            f"column {name!r} has values that float64 cannot tell apart; "
            "subtract its smallest value first"
        )
