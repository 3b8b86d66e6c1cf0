"""Clusters of worker processes on loopback, and tables cut into partitions for them."""

import logging
import pickle
from contextlib import contextmanager
from dataclasses import replace
from unittest import mock

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
from distributed import Client

from gpucart.cluster import analysis, narrowing, reading, traffic, workers
from gpucart.cluster.local import local_cluster
from tests import emulator


@contextmanager
def started(n_workers, **options):
    from tests.conftest import REAL_GPU

    with local_cluster(n_workers, 1, **options) as cluster, Client(cluster) as client:
        if not REAL_GPU:
            client.run(_emulate_cuda)
        yield client


def _emulate_cuda():
    emulator.install()
    logging.getLogger("gpucart").setLevel(logging.ERROR)


class _InlineWorkerPool(workers.WorkerPool):
    """Runs each task at once, which is far cheaper than Dask's round trips.

    With `moving`, all that a task takes and gives is copied, as if Dask had moved it.
    """

    def __init__(self, n_workers, device, moving):
        self.workers = [
            workers.Worker(f"worker {i}", device, 1 + i % 2, i) for i in range(n_workers)
        ]
        self.memory = np.inf
        self._copy = (lambda value: pickle.loads(pickle.dumps(value))) if moving else self.share

    def submit(self, address, function, *args):
        return self._copy(function(*self._copy(args)))

    def share(self, value):
        return value

    def start(self, lazy):
        return list(dask.compute(*lazy, scheduler="sync"))

    def holders(self, futures):
        return [set()] * len(futures)

    def gather(self, futures, kind="other"):
        traffic.count(kind, futures)
        return list(futures)


@contextmanager
def inline(n_workers, moving=False):
    def make(_, device, n_jobs):
        return _InlineWorkerPool(n_workers, device, moving)

    with mock.patch.multiple(analysis, WorkerPool=make, current_client=lambda: None):
        yield


@contextmanager
def first_workers(count):
    """Fits use only so many of the cluster's workers for their shards."""
    listed = workers.WorkerPool._described

    def fewer(self):
        return dict(list(listed(self).items())[:count])

    with mock.patch.object(workers.WorkerPool, "_described", fewer):
        yield


@contextmanager
def shared(subtree_rows, few_cells=8, **sizes):
    """Even a small table is split by all workers together, and has its survivors binned again."""
    usual, sizes = (
        reading.make_budget,
        {"wave_rows": 3 * subtree_rows, "few_cells": few_cells} | sizes,
    )

    def budget(*args):
        return replace(usual(*args), fits_whole=False, subtree_rows=subtree_rows, **sizes)

    with (
        mock.patch.object(reading, "make_budget", budget),
        mock.patch.object(narrowing, "CELL_BYTES", 1000),
    ):
        yield


def uneven(n_rows, seed=0, n_parts=5):
    """Lengths of partitions, of which the first and one other are empty."""
    ends = np.sort(np.random.default_rng(seed).integers(0, n_rows + 1, n_parts - 3))
    lengths = np.diff([0, *ends, n_rows]).tolist()
    return (0, lengths[0], 0, *lengths[1:])


def spread(arguments, lengths):
    """The arguments of `fit`, all cut alike."""
    return {name: cut(value, lengths) for name, value in arguments.items() if value is not None}


def sent(steps, kind):
    return sum(counts[kind] for _, counts in steps)


def cut(values, lengths):
    """A Dask array, frame or series with partitions of these lengths."""
    if isinstance(values, np.ndarray):
        return da.from_array(values, (lengths, *values.shape[1:]))
    ends = np.cumsum(lengths).tolist()
    parts = [dask.delayed(values.iloc[end - n : end]) for end, n in zip(ends, lengths, strict=True)]
    with dask.config.set({"dataframe.convert-string": False}):  # which would make text of objects
        return dd.from_delayed(parts, meta=values.iloc[:0], verify_meta=False)
