"""Requests of a row or a few, as a service gets them."""

import pickle

import numpy as np
import pytest

from gpucart import BoostingClassifier, CARTClassifier, CARTRegressor
from gpucart.engine import choice
from gpucart.model.scoring import Scorer
from tests.support.ensembles import estimates, table_for


@pytest.mark.parametrize("kind", [CARTRegressor, CARTClassifier])
@pytest.mark.parametrize("max_surrogates", [0, 5])
def test_a_row_alone_gets_what_it_gets_among_many(kind, max_surrogates):
    X, y = table_for(kind, 500)
    model = kind(cv=None, device="numpy", max_surrogates=max_surrogates).fit(X[:300], y[:300])
    assert X.isna().any().any()
    alone = [estimates(model, X[i : i + 1]) for i in range(len(X))]
    np.testing.assert_array_equal(np.concatenate(alone), estimates(model, X))


@pytest.mark.parametrize("kind", [CARTRegressor, BoostingClassifier])
def test_a_model_scores_from_arrays_that_lie_anywhere_in_a_message(kind):
    """As Dask delivers them: unaligned, and read-only."""
    X, y = table_for(kind, 300)
    few = {"n_estimators": 3} if kind is BoostingClassifier else {"cv": None}
    model, buffers = kind(device="numpy", **few).fit(X, y), []
    message = pickle.dumps(model, 5, buffer_callback=buffers.append)
    shifted = [memoryview(b"-" + buffer.raw().tobytes())[1:] for buffer in buffers]
    received = pickle.loads(message, buffers=shifted)
    for rows in (X[:12], X):
        np.testing.assert_array_equal(estimates(received, rows), estimates(model, rows))


@pytest.fixture(scope="module")
def booster():
    X, y = table_for(BoostingClassifier, 60)
    return BoostingClassifier(n_estimators=3, device="numpy").fit(X, y)._model


def engines(model, n_requests):
    row = np.zeros((1, model.schema.columns.count))
    return [Scorer(model, "auto", 1).engine_for(row).name for _ in range(n_requests)]


@pytest.mark.parametrize(("is_service", "engine"), [(True, "cpu"), (False, "numpy")])
def test_a_service_loads_cached_code_at_its_first_request(booster, is_service, engine, monkeypatch):
    monkeypatch.setattr(choice, "_is_cached", lambda *kernel: True)
    monkeypatch.setattr(choice, "_expects_more_jobs", lambda: is_service)
    assert set(engines(booster, 200)) == {engine}


def test_a_long_batch_after_a_short_one_waits_for_no_compile(monkeypatch):
    monkeypatch.setattr(choice, "_is_cached", lambda *kernel: False)
    model = CARTRegressor(cv=None, device="numpy").fit(np.arange(40.0)[:, None], np.arange(40))
    short, long = (np.broadcast_to(0.0, (n, 1)) for n in (1, 10**8))
    assert Scorer(model._model, "auto", 1).engine_for(long).name == "cpu"
    scorer = Scorer(model._model, "auto", 1)
    assert [scorer.engine_for(rows).name for rows in (short, long)] == ["numpy", "numpy"]


@pytest.mark.parametrize("lacking", [0, 1])
def test_no_request_waits_for_a_compile(booster, lacking, monkeypatch):
    monkeypatch.setattr(choice, "_expects_more_jobs", lambda: True)
    for name in ("_is_loaded", "_is_cached"):
        monkeypatch.setattr(choice, name, lambda *k: k != booster.scoring_kernels[lacking])
    assert set(engines(booster, 1000)) == {"numpy"}
