"""`gpucart fit` on a cluster, whose workers read the files."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from distributed import Client
from distributed.comm import resolve_address
from distributed.system import MEMORY_LIMIT

from gpucart.cart.model import TreeModel
from gpucart.cli import file_notes
from gpucart.cli.cluster_source import ParquetPieces, decoded
from gpucart.cli.fit_options import FitOptions
from gpucart.cli.labelled import LabelledRows
from gpucart.cli.options import note
from gpucart.cli.training import TrainingRows, WantedColumns, inferred_task
from gpucart.cluster.analysis import check_distributable, fit_partitions
from gpucart.cluster.local import local_cluster
from gpucart.cluster.workers import WorkerPool, current_client
from gpucart.engine.choice import count_threads
from gpucart.ensemble.model import Ensemble
from gpucart.errors import DeviceError, InputError
from gpucart.files.base import FileOptions
from gpucart.files.data_file import DataFile, open_data
from gpucart.files.matching import known_from_rows
from gpucart.files.parquet import is_parquet
from gpucart.settings.common import Settings

CONNECT_SECONDS = 5.0
_TEST_ROLES = "target", "weight", "exposure"


@contextmanager
def connected(options: FitOptions) -> Iterator[FitOptions]:
    """To the scheduler that the options name, or to the workers that they start.

    It yields the options, in which such workers share out the threads.
    """
    with ExitStack() as stack:
        cluster: Any = options.scheduler
        if options.workers:
            n_threads = max(
                1, count_threads(options.settings.get("n_jobs") or -1) // options.workers
            )
            memory = MEMORY_LIMIT // options.workers
            cluster = local_cluster(options.workers, n_threads, memory_limit=memory)
            stack.enter_context(cluster)
            options = replace(options, settings=options.settings | {"n_jobs": n_threads})
        try:
            if options.scheduler:
                _knock(options.scheduler)
            stack.enter_context(Client(cluster))
        except (OSError, ValueError) as error:
            raise DeviceError(f"cannot reach a Dask scheduler at {cluster}: {error}") from None
        yield options


def _knock(address: str) -> None:
    """With a client of its own, since that keeps its timeout when the scheduler is merely busy."""
    resolve_address(address)  # a client that is given a malformed address cannot even be closed
    Client(address, timeout=CONNECT_SECONDS, set_as_default=False).close()


class SpreadFiles:
    """`training` holds a sample of the rows only."""

    def __init__(self, path: Path, options: FitOptions) -> None:
        reading, task = options.reading, options.stated_task
        file = _open(path, reading, options.role_columns.values())
        wanted = WantedColumns.of(file, options)
        pool = WorkerPool(current_client(), options.settings.get("device", Settings.device), None)
        self._train, sample = ParquetPieces.settled(file, wanted, pool)
        file_notes.note_layout(file)
        distinct = self._train.find_targets(pool)
        if len(sample) < (n_rows := self._train.n_rows):
            note(f"Levels and missing values are counted in {len(sample):,} of {n_rows:,} rows.")
        rows = LabelledRows.of(file.label, sample, wanted.role_columns)
        predictors, categories = wanted.predictors(
            rows, options, partial(self._train.profile, pool)
        )
        targets = _with_the_rest(rows.column("target"), distinct)
        task = task or inferred_task(targets, options.target)
        categorical = [name for name in predictors if name in wanted.categorical]
        self.training = TrainingRows(rows, None, predictors, categorical, task, targets)

        self._test = None if options.test_column is None else self._train
        if options.test:
            labels = {*categories, options.target} if task == "classification" else categories
            like = _like_training(wanted, sample, predictors, labels)
            other = _open(options.test, reading, like.kinds)
            other.require(like.kinds)
            self._test, _ = ParquetPieces.settled(other, like, pool)
            self._test.find_targets(pool)

    def fit(self, settings: Settings) -> TreeModel | Ensemble:
        settings._check()
        check_distributable(settings)
        predictors = self.training.predictors
        train = self._train.lazily(ParquetPieces.partition, predictors, False)
        test = self._test.lazily(ParquetPieces.partition, predictors, True) if self._test else None
        return fit_partitions(settings, train, test)


def _like_training(
    wanted: WantedColumns, sample: pa.Table, predictors: list[str], labels: set[str]
) -> WantedColumns:
    """A test file's columns are read as the training file's types, and may have new levels."""
    named = {role: name for role, name in wanted.role_columns.items() if role in _TEST_ROLES}
    kinds: dict[str, Any] = {
        name: "labels" if name in labels else known_from_rows(sample[name], is_category=False)
        for name in [*predictors, *named.values()]
    }
    return replace(wanted, role_columns=named, kinds=kinds, orders={}, ways_out={})


def _with_the_rest(first: pa.ChunkedArray, distinct: list[pa.Array]) -> pa.ChunkedArray:
    """The sample's targets, then the others once each, since a class may be rare."""
    tables = [pa.table([part], ["y"]) for part in (decoded(first), *distinct) if len(part)]
    targets = pa.concat_tables(tables, promote_options="permissive")["y"]
    first, others = targets[: len(first)], targets[len(first) :].unique()
    unseen = others.filter(pc.invert(pc.is_in(others, first.unique())))
    return pa.chunked_array([*first.chunks, unseen])


def _open(path: Path, reading: FileOptions, wanted: Any) -> DataFile:
    if not is_parquet(path):
        raise InputError(f"a cluster reads Parquet files and folders, which {path} is not")
    with open_data(path, reading, wanted) as file:
        return file
