"""`gpucart fit` on a cluster: the first rows settle what the columns are, and workers read all."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import dask
import pyarrow as pa
import pyarrow.compute as pc
from distributed import Client
from distributed.system import MEMORY_LIMIT

from gpucart.cli import file_notes
from gpucart.cli.labelled import Labelled
from gpucart.cli.options import note
from gpucart.cli.training import Training, Wanted, inferred_task, role_columns_of
from gpucart.cluster.analysis import analyse_partitions, check_distributable
from gpucart.cluster.crew import Crew, current_client
from gpucart.cluster.local import local_cluster
from gpucart.engine.choice import count_threads
from gpucart.errors import DeviceError, InputError, RowError
from gpucart.model.model import Model
from gpucart.model.settings import Settings
from gpucart.report.text import counted
from gpucart.table import roles
from gpucart.table.cells import is_arrow_text
from gpucart.table.files.base import Reading
from gpucart.table.files.data_file import DataFile, open_data
from gpucart.table.files.fields import Kind
from gpucart.table.files.parquet import Piece, is_parquet
from gpucart.table.vectors import MAX_CLASSES

HEAD_ROWS = 100_000
_ROLES = {"target": "y", "weight": "w", "exposure": "exposure", "group": "group", "fold": "fold"}
_TEST_ROLES = "target", "weight", "exposure"


@contextmanager
def connected(options: SimpleNamespace) -> Iterator[None]:
    """To the scheduler that the options name, or to the workers that they start."""
    with ExitStack() as stack:
        cluster = options.scheduler
        if cluster is None:
            n_threads = max(1, count_threads(options.n_jobs or -1) // options.workers)
            memory = MEMORY_LIMIT // options.workers
            cluster = local_cluster(options.workers, n_threads, memory_limit=memory)
            stack.enter_context(cluster)
            options.n_jobs = n_threads
        try:
            stack.enter_context(Client(cluster))
        except (OSError, ValueError) as error:
            raise DeviceError(f"cannot reach a Dask scheduler at {cluster}: {error}") from None
        yield


@dataclass(frozen=True)
class _Source:
    """A file, and how the workers are to read its pieces."""

    file: DataFile
    pieces: list[Piece]
    wanted: Wanted

    def lazily(self, method: Any, *args: Any) -> list[Any]:
        source = dask.delayed(self, traverse=False)
        pieces = (dask.delayed(piece, traverse=False) for piece in self.pieces)
        return [dask.delayed(method)(source, piece, *args) for piece in pieces]

    def _read(self, piece: Piece, wanted: Wanted) -> pa.Table:
        try:
            return wanted.typed(self.file.read_pieces([piece], wanted.kinds))
        except RowError as error:
            raise RowError(error.problem, piece.start + error.row) from None

    def find_targets(self, crew: Crew) -> list[pa.Array]:
        """Those of each piece. It tells the user of rows that have none."""
        name, label = self.wanted.role_columns["target"], self.file.label
        distinct, counts = zip(*crew.gather(crew.start(self.lazily(_Source._targets))), strict=True)
        if not any(counts):
            raise InputError(f"the target {name!r} is missing in every row of {label}")
        if dropped := sum(piece.n_rows for piece in self.pieces) - sum(counts):
            note(f"Dropped {counted(dropped, 'row')} of {label} with no {name!r}.")
        return list(distinct)

    def _targets(self, piece: Piece) -> tuple[pa.Array, int]:
        """Enough of the distinct targets to list any classes, and the rows that have one."""
        name = self.wanted.role_columns["target"]
        table = self._read(piece, self.wanted.only([name]))
        present = table[name].filter(roles.rows_with_target(table, name))
        return _decoded(present).unique()[: MAX_CLASSES + 1], len(present)

    def partition(self, piece: Piece, predictors: list[str], is_test: bool) -> dict[str, Any]:
        named = self.wanted.role_columns
        table = self._read(piece, self.wanted.only([*predictors, *named.values()]))
        rows = Labelled.of(self.file.label, table, named, piece.start)
        if "test" in named:
            try:
                marked = roles.marked_rows(table[named["test"]], named["test"])
            except RowError as error:
                raise RowError(error.problem, piece.start + error.row) from None
            rows = rows.where(marked[rows.rows - piece.start] == is_test)
        parts = {_ROLES[role]: rows.column(role) for role in named if role in _ROLES}
        return {"X": rows.table.select(predictors), "place": rows.rows, **parts}


class SpreadFiles:
    """`training` holds the first rows only."""

    def __init__(
        self, path: Path, reading: Reading, options: SimpleNamespace, task: str | None
    ) -> None:
        file = _open(path, reading, role_columns_of(options).values())
        wanted, pieces = Wanted.of(file, reading, options, task), file.pieces()
        n_rows = sum(piece.n_rows for piece in pieces)
        first = file.read_pieces(
            [p for p in pieces if p.start < HEAD_ROWS], wanted.kinds, HEAD_ROWS
        )
        head = wanted.typed(first)
        file_notes.note_layout(file)
        if n_rows > len(head):
            note(f"The columns are judged by the first {len(head):,} of {n_rows:,} rows.")
        kinds = {n: _settled(kind, first.data[n], head[n]) for n, kind in wanted.kinds.items()}
        self._train = self._test = _Source(file, pieces, replace(wanted, kinds=kinds))
        if options.test:
            named = {
                role: name for role, name in wanted.role_columns.items() if role in _TEST_ROLES
            }
            other = _open(options.test, reading, kinds)
            self._test = _Source(
                other, other.pieces(), replace(self._train.wanted, role_columns=named)
            )
        self._is_tested = bool(options.test or options.test_column is not None)

        rows = Labelled.of(file.label, head, wanted.role_columns)
        predictors, _ = wanted.predictors(rows, options)
        self._test.file.require([*predictors, *self._test.wanted.role_columns.values()])
        crew = Crew(current_client(), options.device, None)
        targets = _with_the_rest(rows.column("target"), self._train.find_targets(crew))
        task = task or inferred_task(targets, options.target)
        if options.test:
            self._test.find_targets(crew)
        categorical = [name for name in predictors if name in wanted.categorical]
        self.training = Training(rows, None, predictors, categorical, task, targets)

    def analyse(self, settings: Settings) -> Model:
        settings._check()
        check_distributable(settings)
        predictors = self.training.predictors
        train, test = self._train.lazily(_Source.partition, predictors, False), None
        if self._is_tested:
            test = self._test.lazily(_Source.partition, predictors, True)
        return analyse_partitions(settings, train, test)


def _with_the_rest(first: pa.ChunkedArray, distinct: list[pa.Array]) -> pa.ChunkedArray:
    """The first rows' targets, then the others once each, since a table may be sorted by them."""
    tables = [pa.table([part], ["y"]) for part in (_decoded(first), *distinct) if len(part)]
    targets = pa.concat_tables(tables, promote_options="permissive")["y"]
    first, others = targets[: len(first)], targets[len(first) :].unique()
    unseen = others.filter(pc.invert(pc.is_in(others, first.unique())))
    return pa.chunked_array([*first.chunks, unseen])


def _open(path: Path, reading: Reading, wanted: Any) -> DataFile:
    if not is_parquet(path):
        raise InputError(f"a cluster reads Parquet files and folders, which {path} is not")
    with open_data(path, reading, wanted) as file:
        return file


def _settled(kind: Kind, stored: pa.ChunkedArray, typed: pa.ChunkedArray) -> Kind:
    """Text may be read as numbers or dates, and all pieces must agree on that."""
    if kind != "any" or not is_arrow_text(stored.type) or typed.null_count == len(typed):
        return kind
    if roles.holds_text(typed.type):
        return "labels"
    return "dates" if pa.types.is_temporal(typed.type) else "numbers"


def _decoded(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column
