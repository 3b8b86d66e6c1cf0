"""Fits on a real cluster of worker processes, which these tests start on loopback."""

import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from unittest import mock

import pytest

pytest.importorskip("distributed")

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client

from gpucart import CARTClassifier, CARTRegressor, load
from gpucart.cli import cluster as cli_cluster
from gpucart.cli import cluster_source
from gpucart.cluster import traffic, workers
from gpucart.cluster.local import local_cluster
from gpucart.cluster.stages import ClusterStages
from gpucart.errors import DeviceError, InputError
from tests.support.clusters import cut, first_workers, inline, sent, shared, spread, started, uneven
from tests.support.commands import run
from tests.support.engines import assert_same_bits
from tests.support.ensembles import assert_same_ensemble
from tests.support.mixed import as_classes, mixed
from tests.support.tables import friedman


@pytest.fixture(scope="module")
def cluster():
    X, y = mixed(3000)
    with inline(2), shared(1100):  # compiles here, or else every worker would
        CARTRegressor(cv=2, max_depth=6).fit(cut(X, (1500, 1500)), y)
    with started(3) as client:
        yield client


@pytest.fixture
def client(cluster):
    cluster.wait_for_workers(3, 120)
    return cluster


@pytest.mark.parametrize("n_workers", [1, 2, 3])
def test_the_same_bits_on_any_number_of_workers(client, n_workers):
    X, y = mixed(3000)
    weights = pd.Series(np.arange(3000) % 5) if n_workers > 1 else None
    kind, y = (CARTClassifier, as_classes(y, 3)) if n_workers == 2 else (CARTRegressor, y)
    arguments = {"X": X, "y": pd.Series(y), "sample_weight": weights}
    settings = {"cv": 2} if n_workers == 3 else {"test_fraction": 0.2}
    with first_workers(n_workers), shared(1100), traffic.recorded() as steps:
        found = kind(max_depth=6, **settings).fit(**spread(arguments, uneven(3000, n_workers, 7)))
    assert_same_bits(found, kind(max_depth=6, device="numpy", **settings).fit(**arguments))
    assert sent(steps, "histograms")
    assert sent(steps, "trees")
    assert found.device_ == "dask"


def test_whole_folds_go_to_different_workers_when_the_table_fits(client):
    X, y = friedman(1500)
    lazy = da.from_array(X, (400, 3))
    grown = []
    submit = workers.WorkerPool.submit

    def watched(self, address, function, *args):
        grown.extend([address] * (function.__name__ == "_grow_whole"))
        return submit(self, address, function, *args)

    with mock.patch.object(workers.WorkerPool, "submit", watched), traffic.recorded() as steps:
        found = CARTRegressor(cv=3).fit(lazy, da.from_array(y, 700))
    expected = CARTRegressor(cv=3, device="numpy").fit(X, y)
    assert_same_bits(found, expected)
    assert (len(grown), len(set(grown)), sent(steps, "histograms")) == (4, 3, 0)
    np.testing.assert_array_equal(found.predict(lazy).compute(), expected.predict(X))


def _launches():
    from tests.emulator import counters

    return dict(counters.launches)


@pytest.mark.gpu
def test_workers_with_the_cuda_engine(client):
    from tests.conftest import REAL_GPU

    X, y = mixed(1500)
    arguments = {"X": X, "y": pd.Series(y), "sample_weight": pd.Series(1 + np.arange(1500) % 3)}
    settings = {"cv": None, "max_depth": 5}
    with first_workers(2), shared(1200):
        found = CARTRegressor(device="cuda", **settings).fit(**spread(arguments, (700, 0, 800)))
    assert_same_bits(found, CARTRegressor(device="numpy", **settings).fit(**arguments))
    if not REAL_GPU:
        launches = client.run(_launches).values()
        assert sum({"build_histograms", "grow_subtrees"} <= own.keys() for own in launches) == 2


@contextmanager
def killing(client, stage, call, everyone=False):
    """The worker that holds the first shard dies, or everyone, just before a call of a stage."""
    original, calls = getattr(ClusterStages, stage), []

    def fatal(self, *args, **named):
        calls.append(stage)
        if len(calls) == call:
            doomed = None if everyone else [self._spread.workers[0].address]
            for process in client.run(os.getpid, workers=doomed).values():
                os.kill(process, signal.SIGKILL)
        return original(self, *args, **named)

    with mock.patch.object(ClusterStages, stage, fatal):
        yield
    assert len(calls) >= call


def _never_the_same():
    return np.random.default_rng().random((500, 3))


def test_rows_that_cannot_be_made_again_are_an_error_not_another_tree(client):
    parts = [dask.delayed(_never_the_same, pure=False)() for _ in range(3)]
    X = da.concatenate([da.from_delayed(part, (500, 3), float) for part in parts])
    with (
        shared(500),
        killing(client, "histograms", 1),
        pytest.raises(InputError, match="came out differently"),
    ):
        CARTRegressor(cv=None).fit(X, X[:, 0])


def test_a_cluster_without_workers_is_an_error_not_a_hang(monkeypatch):
    monkeypatch.setattr(workers, "PATIENCE_SECONDS", 0.3)
    with local_cluster(0, 1) as empty, Client(empty, set_as_default=False) as client:
        with pytest.raises(DeviceError, match="no workers"):
            workers.WorkerPool(client, "cpu", None)
        left = object.__new__(workers.WorkerPool)  # as if all its workers had gone
        left._client, left._addresses = client, {"gone"}
        with pytest.raises(DeviceError, match="no workers left"):
            left.gather([client.submit(time.time)])


def test_a_scheduler_that_differs_inside_is_an_error_not_a_hang(client, monkeypatch):
    monkeypatch.setattr(workers, "PATIENCE_SECONDS", 0.3)
    monkeypatch.setattr(workers, "_adopt_orphans", lambda dask_scheduler: dask_scheduler.renamed)
    left = workers.WorkerPool(client, "cpu", None)
    left._addresses.add("gone")
    with pytest.raises(DeviceError, match="its tasks cannot be moved"):
        left.gather([client.submit(time.time, resources={"that no worker has": 1})])


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Sorted by its class, with gaps in the target, numbers as text, and a column of IDs."""
    monkeypatch.chdir(tmp_path)
    X, y = mixed(600)
    rows = np.arange(600)
    table = X.assign(
        id=rows,
        y=np.where(rows % 50 == 7, np.nan, y),
        kind=as_classes(y, 3),
        price=[f"{row % 90}.5" for row in rows],
        w=1 + rows % 3,
        part=rows % 3,
        held=rows % 4 == 0,
    ).sort_values("kind")
    os.mkdir("rows")
    for number, (begin, end) in {2: (0, 100), 10: (100, 100), 11: (100, 600)}.items():
        table[begin:end].to_parquet(f"rows/part-{number}.parquet", index=False, row_group_size=200)
    table[::3].to_parquet("test.parquet", index=False)
    return table


@pytest.mark.parametrize(
    "options",
    [
        "--target y --exclude kind,held --weight w --fold-column part",
        "--target kind --exclude y --test-column held --ordered part=2,0,1 --priors equal",
        "--target y --features age,shop,price --test test.parquet --missing 3.5",
    ],
)
def test_the_command_line_reads_parquet_on_the_workers(client, folder, options, monkeypatch):
    monkeypatch.setattr(cluster_source, "SAMPLE_ROWS", 150 if "kind --" in options else 1000)
    fit = f"fit rows {options} --max-depth 2"
    found = run(f"{fit} --scheduler {client.scheduler.address} --out found.cart")
    expected = run(f"{fit} --out expected.cart")
    assert_same_bits(load("found.cart"), load("expected.cart"))
    assert load("found.cart")._model.schema.columns.names == tuple(
        load("expected.cart").feature_names_in_
    )
    if "--target y" in options:
        assert sorted(found.stderr.splitlines()) == sorted(expected.stderr.splitlines())
        assert found.stdout == expected.stdout.replace("numpy engine", "dask engine")


@pytest.mark.parametrize("model", ["forest", "boosting --cv 2"])
def test_the_command_line_fits_ensembles(client, folder, model):
    fit = f"fit rows --target y --exclude kind,held --model {model} --n-estimators 4 --max-depth 3"
    found = run(f"{fit} --scheduler {client.scheduler.address} --out found.cart")
    expected = run(f"{fit} --out expected.cart")
    assert_same_ensemble(load("found.cart"), load("expected.cart"))
    assert found.stdout == re.sub("(numpy|cpu) engine", "dask engine", expected.stdout)
    lazy = load("found.cart").predict(dd.from_pandas(folder.reset_index(), npartitions=3))
    np.testing.assert_array_equal(lazy.compute(), load("expected.cart").predict(folder))


def test_the_command_line_names_a_faulty_row_by_its_place_in_the_files(client, folder):
    folder.assign(w=np.where(np.arange(600) == 450, -1, 1)).to_parquet("one.parquet", index=False)
    fit = f"fit one.parquet --target y --weight w --scheduler {client.scheduler.address}"
    assert "negative (-1) in row 451" in run(fit, 1).stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--model forest --time-column id", "--time-column cannot be used on a cluster"),
        ("--force age", "--force cannot be used on a cluster"),
        ("--stability", "--stability cannot be used on a cluster"),
        ("--scheduler here", "cannot be combined"),
    ],
)
def test_the_command_line_refuses_by_name(folder, options, message):
    assert message in run(f"fit rows --target y --workers 2 {options}", 1).stderr


@pytest.mark.parametrize("scheme", ["tcp", "tpc"])
def test_a_scheduler_that_is_not_there(folder, scheme, monkeypatch):
    monkeypatch.setattr(cli_cluster, "CONNECT_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"{scheme}://127.0.0.1:{server.getsockname()[1]}"
    printed = run(f"fit rows --target y --scheduler {address}", 1).stderr
    assert f"cannot reach a Dask scheduler at {address}" in printed


def test_the_command_line_starts_workers_of_its_own(folder):
    fit = "fit rows --target y --features age,shop --cv 0 --max-depth 2"
    command = [sys.executable, "-m", "gpucart", *fit.split(), "--workers", "1"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    found = subprocess.run(command, capture_output=True, text=True, env=environment, check=True)
    assert found.stdout == run(fit).stdout.replace("numpy engine", "dask engine")
    assert "distributed" not in found.stderr


def test_dask_is_loaded_only_when_it_is_used():
    script = """
import sys, gpucart.cli.fit
from gpucart import CARTRegressor
CARTRegressor(cv=None).fit([[0], [1]], [0, 1]).predict([[0]])
assert "dask" not in sys.modules
import dask.array as da
try:
    CARTRegressor().fit(da.ones((2, 1)), da.ones(2))
except ValueError as error:
    print(error)
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert "start a distributed.Client first" in printed


def test_frames_read_from_parquet(client, folder):
    frame = dd.read_parquet("rows").dropna(subset=["y"])
    settings = {"cv": None, "max_depth": 2}
    found = CARTRegressor(**settings).fit(frame[["age", "shop"]], frame["y"])
    table = folder.dropna(subset=["y"])
    assert_same_bits(found, CARTRegressor(**settings).fit(table[["age", "shop"]], table["y"]))


# Last, since Dask does not always restart every worker when all of them die at once.
@pytest.mark.parametrize(
    ("stage", "call", "everyone"), [("partition", 2, False), ("finish", 1, True)]
)
def test_a_killed_worker_leaves_the_same_tree(client, stage, call, everyone):
    X, y = friedman(4000)
    settings = {"test_fraction": 0.2, "max_depth": 7, "max_surrogates": 1}
    with shared(1500), killing(client, stage, call, everyone):
        found = CARTRegressor(**settings).fit(cut(X, (1000,) * 4), cut(y, (1000,) * 4))
    assert_same_bits(found, CARTRegressor(device="numpy", **settings).fit(X, y))
