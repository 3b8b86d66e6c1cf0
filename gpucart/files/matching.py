"""New rows, read as the types and levels that a model was fitted on, whatever they look like."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpucart.errors import InputError
from gpucart.files.data_file import FileRows
from gpucart.files.fields import Fields, ReadAs, widened
from gpucart.table.cells import from_numpy, is_arrow_text, is_arrow_time, is_text
from gpucart.table.columns import Columns
from gpucart.table.levels import MAX_EXAMPLES, KnownLevels, as_labels
from gpucart.table.text.base import BadCell, first_row
from gpucart.table.text.notation import Notation
from gpucart.table.text.numerals import are_digits, plain_numbers
from gpucart.table.times import Times, TimeUnit

Known: TypeAlias = ReadAs | np.ndarray  # a type, or the labels of a category

_KIND_OF_UNIT: dict[TimeUnit | None, ReadAs] = {"D": "days", "us": "dates", None: "numbers"}


def known_from_model(columns: Columns) -> list[Known]:
    return [
        _KIND_OF_UNIT[columns.time_units.get(j)] if levels is None else levels
        for j, levels in enumerate(columns.levels)
    ]


def known_from_rows(column: pa.ChunkedArray, is_category: bool) -> Known:
    if not is_category or column.null_count == len(column):
        is_time = is_arrow_time(column.type)
        return _KIND_OF_UNIT[Times.from_arrow(column).unit() if is_time else None]
    levels = column.unique()
    if pa.types.is_dictionary(column.type):
        levels = levels.dictionary if column.type.ordered else levels.dictionary_decode()
    return levels.drop_null().to_numpy(zero_copy_only=False)


class Matcher:
    """A level that training never saw becomes missing; a class stays, to count as a mistake."""

    def __init__(
        self,
        known: Mapping[str, Known],
        target: str | None,
        notations: Mapping[str, Notation],
        any_precision: bool = True,
    ) -> None:
        self.known, self.target = known, target
        self._notations, self._any_precision = notations, any_precision
        self._levels = {n: KnownLevels(k) for n, k in known.items() if not isinstance(k, str)}
        self.unseen_rows = Counter[str]()
        self.unseen_examples: dict[str, list[Any]] = {}
        self._na_is_settled: set[str] = set()

    def read(self, batch: FileRows, names: list[str]) -> pa.Table:
        def convert(name: str, cells: pa.ChunkedArray, known: Known) -> pa.ChunkedArray:
            if isinstance(known, str):
                return batch.fields.typed(name, cells, known, self._notations.get(name))
            return self._labels(batch, name, cells, known)

        return batch.converted({name: self.known[name] for name in names}, convert)

    def _labels(
        self, batch: FileRows, name: str, cells: pa.ChunkedArray, levels: np.ndarray
    ) -> pa.ChunkedArray:
        if pa.types.is_null(cells.type) or is_arrow_text(cells.type):
            cells = cells.cast(pa.string())
        if is_text(levels) and cells.null_count:
            self._check_na(batch, name, levels)
        encoded = widened(cells).dictionary_encode().combine_chunks()
        place = encoded.indices.cast(pa.int32()).fill_null(-1).to_numpy()
        distinct = pa.chunked_array([encoded.dictionary])
        if is_arrow_text(distinct.type) or pa.types.is_temporal(distinct.type):
            raw = distinct.cast(pa.string())
            distinct = batch.fields.text(name, raw)
            if not is_text(levels):
                distinct = _as_numbers(batch.fields, name, distinct)
            elif not distinct.equals(raw):  # a model fitted in Python may have padded levels
                is_level = pc.and_(pc.is_in(raw, pa.array(levels)), distinct.is_valid())
                distinct = pc.if_else(is_level, raw, distinct)
        else:
            distinct = batch.fields.unmarked(name, distinct)

        present = np.flatnonzero(~pc.is_null(distinct, nan_is_null=True).to_numpy())
        values = distinct.take(present).to_numpy()
        codes = np.full(len(distinct) + 1, -1, np.int32)  # the last is for nulls
        if len(values):
            rules = not batch.file.layout.stores_types, self._any_precision
            found, _ = self._levels[name].encode(as_labels(from_numpy(values, name)), name, *rules)
            codes[present] = np.nan_to_num(found, nan=len(levels))
        by_row, labels = codes[place], levels.tolist()

        if (unseen := by_row == len(levels)).any():
            row = int(unseen.argmax())
            example = distinct[place[row]].as_py()
            self.unseen_rows[name] += int(unseen.sum())
            firsts = distinct.take(pc.unique(place[unseen])[:MAX_EXAMPLES]).to_pylist()
            examples = dict.fromkeys([*self.unseen_examples.get(name, []), *firsts])
            self.unseen_examples[name] = list(examples)[:MAX_EXAMPLES]
            if name != self.target:
                by_row[unseen] = -1
            elif is_text(levels):
                labels.append(str(example))
            elif isinstance(example, str):
                raise BadCell(row, "is not one of the classes", "list it in --missing")
            else:
                labels = [label + 0 for label in (*labels, example)]  # booleans become numbers
        column = pa.DictionaryArray.from_arrays(pa.array(by_row, mask=by_row < 0), _array(labels))
        return pa.chunked_array([column.dictionary_decode() if name == self.target else column])

    def _check_na(self, batch: FileRows, name: str, levels: np.ndarray) -> None:
        """pandas and Excel write the level NA without quotes, just as R writes a missing value."""
        layout = batch.file.layout
        if layout.stores_types or layout.quotes_text or name in self._na_is_settled:
            return
        cells = batch.cells.column(batch.file.names.index(name))
        is_level = "NA" in levels and "NA" not in batch.fields.marks(name).texts
        if not is_level or pc.any(pc.equal(cells, "NA")).as_py():  # the file quotes the level
            self._na_is_settled.add(name)
        elif cells.null_count:
            advice = f"add --missing '' for the level, or --missing {name}=NA"
            raise BadCell(first_row(cells.is_null()), "may be a level or missing", advice)


def _as_numbers(fields: Fields, name: str, text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Or still text, which is then read level by level, if there are words or long codes."""
    try:
        numbers = plain_numbers(text) or fields.typed(name, text, "numbers")
    except BadCell:
        return text
    rounded = pa.types.is_floating(numbers.type) and are_digits(text)
    return text if rounded else fields.unmarked(name, numbers)


def _array(labels: list[Any]) -> pa.Array:
    try:
        return pa.array(labels)
    except OverflowError:
        try:
            return pa.array(labels, pa.uint64())
        except OverflowError:
            raise InputError(f"labels as large as {max(labels)} must be text") from None
