"""The cells of a Parquet file, or of a folder of them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from gpucart.errors import InputError
from gpucart.files.base import FileLayout
from gpucart.files.folders import Keys, common_schema, list_parts
from gpucart.table.predictors import MAX_ROWS

PARQUET_SUFFIXES = ".parquet", ".pq", ".parq"
BATCH_BYTES = 32 << 20  # a scored batch becomes a row group, so it must not be small
_PIECE_BYTES = 64 << 20


def is_parquet(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in PARQUET_SUFFIXES


class Piece(NamedTuple):
    """Row groups of one file, for a worker to read."""

    part: int
    row_groups: list[int]
    start: int  # the place of its first row among all the files' rows
    n_rows: int


class Parquet:
    def __init__(self, path: Path, label: str) -> None:
        self._label, path = label, path.absolute()  # a cluster's workers have other folders
        self._parts = list_parts(path) if path.is_dir() else [(path, {})]
        schemas = [_schema_of(part) for part, _ in self._parts]
        self._schema = common_schema(schemas, [keys for _, keys in self._parts], label)
        remarks = [f"{len(self._parts):,} files"] if len(self._parts) > 1 else []
        self.layout = FileLayout(self._schema.names, stores_types=True, remarks=remarks)

    def read(self) -> pa.Table:
        tables, n_rows = [], 0
        for path, keys in self._parts:
            with _open(path) as file:
                if (n_rows := n_rows + file.metadata.num_rows) > MAX_ROWS:
                    raise InputError(f"{self._label} has more rows than the limit, {MAX_ROWS:,}")
                tables.append(self._completed(file.read(), keys))
        return pa.concat_tables(tables)

    def batches(self) -> Iterator[pa.Table]:
        for path, keys in self._parts:
            # Without a buffer, a whole row group would be held, and one may be the whole file.
            with _open(path, buffer_size=1 << 20, pre_buffer=False) as file:
                for batch in file.iter_batches(batch_rows(file.metadata)):
                    yield self._completed(pa.Table.from_batches([batch]), keys)

    def pieces(self) -> list[Piece]:
        pieces, start = [], 0
        for part, (path, _) in enumerate(self._parts):
            with _open(path) as file:
                metadata = file.metadata
            if not metadata.num_rows:
                continue
            sizes = [metadata.row_group(i).num_rows for i in range(metadata.num_row_groups)]
            step = max(1, batch_rows(metadata) * _PIECE_BYTES // BATCH_BYTES // max(sizes))
            for first in range(0, len(sizes), step):
                groups = list(range(len(sizes))[first : first + step])
                if n_rows := sum(sizes[first : first + step]):
                    pieces.append(Piece(part, groups, start, n_rows))
                start += n_rows
        return pieces

    def read_piece(self, piece: Piece, columns: list[int], most_rows: int | None) -> pa.Table:
        path, keys = self._parts[piece.part]
        schema = pa.schema([self._schema.field(column) for column in columns])
        with _open(path, buffer_size=1 << 20, pre_buffer=False) as file:
            names = [name for name in schema.names if name in file.schema_arrow.names]
            if most_rows is None:
                return self._completed(file.read_row_groups(piece.row_groups, names), keys, schema)
            batches = file.iter_batches(most_rows, piece.row_groups, names)
            first = [next(batches)]
            while sum(map(len, first)) < min(most_rows, piece.n_rows):
                first.append(next(batches))
            return self._completed(pa.Table.from_batches(first), keys, schema)

    def _completed(self, part: pa.Table, keys: Keys, schema: pa.Schema | None = None) -> pa.Table:
        """With the columns that only its folder's name or other parts have."""
        schema = self._schema if schema is None else schema
        if part.schema == schema:
            return part
        stored, columns = set(part.column_names), []
        for name, kind in zip(schema.names, schema.types, strict=True):
            column = part[name] if name in stored else pa.repeat(keys.get(name), len(part))
            if pa.types.is_dictionary(column.type) and column.type != kind:
                column = column.cast(column.type.value_type)
            columns.append(column.cast(kind))
        return pa.Table.from_arrays(columns, schema=schema)


def batch_rows(metadata: Any) -> int:
    stored = sum(metadata.row_group(i).total_byte_size for i in range(metadata.num_row_groups))
    row_bytes = max(8 * metadata.num_columns, stored // max(metadata.num_rows, 1), 64)
    return max(BATCH_BYTES // row_bytes, 1)


def _open(path: Path | str, **options: Any) -> Any:
    from pyarrow import parquet

    # As nanoseconds, which is Arrow's default, Spark's 9999-12-31 would wrap round to 1816.
    return parquet.ParquetFile(path, coerce_int96_timestamp_unit="us", **options)


def _schema_of(path: Path) -> pa.Schema:
    try:
        with _open(path) as file:
            return file.schema_arrow
    except pa.ArrowInvalid as error:
        raise InputError(f"cannot read {path}: {error}") from None
