"""A Parquet file or folder, as the workers read it piece by piece."""

from dataclasses import dataclass, field, replace
from typing import Any

import dask
import numpy as np
import pyarrow as pa
from pandas.util import hash_array

from gpucart.cli.labelled import LabelledRows
from gpucart.cli.options import note
from gpucart.cli.training import WantedColumns
from gpucart.cluster.buckets import regrouped
from gpucart.cluster.workers import WorkerPool
from gpucart.errors import InputError, RowError
from gpucart.files.data_file import DataFile
from gpucart.files.fields import ReadAs
from gpucart.files.parquet import Piece
from gpucart.table import file_columns
from gpucart.table.cells import holds_text, is_arrow_text
from gpucart.table.profile import Profile
from gpucart.table.text.notation import Notation, notation_of, noted_field
from gpucart.table.vectors import MAX_CLASSES
from gpucart.text import counted

SAMPLE_ROWS = 100_000
_ROLES = {"target": "y", "weight": "w", "exposure": "exposure", "group": "group", "fold": "fold"}


@dataclass(frozen=True)
class ParquetPieces:
    file: DataFile
    pieces: list[Piece]
    wanted: WantedColumns
    notations: dict[str, Notation | None] = field(default_factory=dict)  # as the sample showed

    @classmethod
    def settled(
        cls, file: DataFile, wanted: WantedColumns, pool: WorkerPool
    ) -> tuple["ParquetPieces", pa.Table]:
        """With a sample of the whole file, which settles how all pieces read their text."""
        source = cls(file, file.pieces(), wanted)
        file.look_at_start(source.pieces)
        step = max(1, source.n_rows // SAMPLE_ROWS)
        lazy = source.lazily(cls._sample, step)
        parts, places = zip(*pool.gather(pool.start(lazy)), strict=True)
        stored, rows = pa.concat_tables(parts), np.concatenate(places)
        try:
            sample = wanted.typed(file.scattered(stored, rows))
        except RowError as error:
            raise RowError(error.problem, int(rows[error.row])) from None
        kinds = {n: _settled(kind, stored[n], sample[n]) for n, kind in wanted.kinds.items()}
        notations = {column.name: notation_of(column) for column in sample.schema}
        return replace(source, wanted=replace(wanted, kinds=kinds), notations=notations), sample

    @property
    def n_rows(self) -> int:
        return sum(piece.n_rows for piece in self.pieces)

    def lazily(self, method: Any, *args: Any) -> list[Any]:
        source = dask.delayed(self, traverse=False)
        pieces = (dask.delayed(piece, traverse=False) for piece in self.pieces)
        return [dask.delayed(method)(source, piece, *args) for piece in pieces]

    def _sample(self, piece: Piece, step: int) -> tuple[pa.Table, np.ndarray]:
        """Evenly spaced rows and those whose text could change a type, and their places."""
        batch = self.file.read_piece(piece, self.wanted.kinds)
        rows = np.arange(-piece.start % step, piece.n_rows, step)
        for name, cells in zip(batch.data.column_names, batch.data.columns, strict=True):
            if step > 1 and is_arrow_text(cells.type):
                rows = np.union1d(rows, batch.fields.telling_rows(name, cells))
        return batch.data.take(rows), piece.start + rows

    def _read(self, piece: Piece, names: list[str]) -> pa.Table:
        wanted = self.wanted.only(names)
        try:
            return wanted.typed(self.file.read_piece(piece, wanted.kinds))
        except RowError as error:
            raise RowError(error.problem, piece.start + error.row) from None

    def _labelled_column(self, piece: Piece, name: str) -> pa.ChunkedArray:
        """In the rows that have a target."""
        target = self.wanted.role_columns["target"]
        table = self._read(piece, [name, target])
        return decoded(table[name].filter(file_columns.rows_with_target(table, target)))

    def find_targets(self, pool: WorkerPool) -> list[pa.Array]:
        """Those of each piece. It tells the user of rows that have none."""
        name, label = self.wanted.role_columns["target"], self.file.label
        lazy = map(dask.delayed(_targets), self.lazily(ParquetPieces._labelled_column, name))
        distinct, counts = zip(*pool.gather(pool.start(list(lazy))), strict=True)
        if not any(counts):
            raise InputError(f"the target {name!r} is missing in every row of {label}")
        if dropped := self.n_rows - sum(counts):
            note(f"Dropped {counted(dropped, 'row')} of {label} with no {name!r}.")
        return list(distinct)

    def profile(self, pool: WorkerPool, name: str) -> Profile:
        columns = self.lazily(ParquetPieces._labelled_column, name)
        buckets = regrouped(list(map(dask.delayed(_hashes), columns)), len(pool.workers))
        lazy = [*map(dask.delayed(Profile.of), columns), *map(dask.delayed(_n_distinct), buckets)]
        found = pool.gather(pool.start(lazy))
        return Profile.joined(found[: len(columns)], sum(found[len(columns) :]))

    def partition(self, piece: Piece, predictors: list[str], is_test: bool) -> dict[str, Any]:
        named = self.wanted.role_columns
        table = self._read(piece, [*predictors, *named.values()])
        rows = LabelledRows.of(self.file.label, table, named, piece.start)
        if "test" in named:
            try:
                marked = file_columns.marked_rows(table[named["test"]], named["test"])
            except RowError as error:
                raise RowError(error.problem, piece.start + error.row) from None
            rows = rows.where(marked[rows.rows - piece.start] == is_test)
        parts = {_ROLES[role]: rows.column(role) for role in named if role in _ROLES}
        X = rows.table.select(predictors)
        schema = pa.schema(noted_field(f.name, f.type, self.notations[f.name]) for f in X.schema)
        return {"X": pa.Table.from_arrays(X.columns, schema=schema), "place": rows.rows, **parts}


def _settled(kind: ReadAs, stored: pa.ChunkedArray, typed: pa.ChunkedArray) -> ReadAs:
    """Text may be read as numbers or dates, and all pieces must agree on that."""
    if kind != "any" or not is_arrow_text(stored.type) or typed.null_count == len(typed):
        return kind
    if holds_text(typed.type):
        return "labels"
    return "dates" if pa.types.is_temporal(typed.type) else "numbers"


def decoded(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column


def _targets(present: pa.ChunkedArray) -> tuple[pa.Array, int]:
    """Enough of the distinct targets to list any classes, and the number of rows."""
    return present.unique()[: MAX_CLASSES + 1], len(present)


def _hashes(column: pa.ChunkedArray) -> np.ndarray:
    """Of the values' text, which is the same whether a piece read 7 as an integer or a float."""
    texts = column.unique().drop_null().cast(pa.large_string())
    return hash_array(texts.to_numpy(zero_copy_only=False), categorize=False)


def _n_distinct(values: np.ndarray) -> int:
    return len(np.unique(values))
