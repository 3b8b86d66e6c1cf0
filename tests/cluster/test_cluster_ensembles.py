"""Forests and boosting on a cluster, with its tasks run in this process."""

import pytest

pytest.importorskip("distributed")

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd

from gpucart import BoostingClassifier, BoostingRegressor, ForestClassifier, ForestRegressor
from gpucart.errors import DeviceError, InputError
from tests.support.clusters import cut, inline, shared, spread, uneven
from tests.support.ensembles import ESTIMATORS, assert_same_ensemble, is_forest, table_for
from tests.support.tables import friedman

N = 240
ROWS = np.arange(N)


def arguments_for(kind, n=N, seed=0, **more):
    X, y = table_for(kind, n, seed)
    return {"X": X, "y": pd.Series(y)} | more


def check(kind, settings, arguments, n_workers=3, device="cpu", **samples):
    settings = {"n_estimators": 5, "max_depth": 3} | settings
    expected = kind(device="numpy", **settings).fit(**arguments, **samples)
    lengths = uneven(len(arguments["y"]), n_workers, 8)
    if not np.isscalar(settings.get("cv", 0)):
        settings["cv"] = cut(settings["cv"], lengths)
    lazy = {name: tuple(cut(a, (20, 0, len(a) - 20)) for a in s) for name, s in samples.items()}
    with inline(n_workers, moving=n_workers == 3):
        found = kind(device=device, **settings).fit(**spread(arguments, lengths), **lazy)
    assert_same_ensemble(found, expected)
    assert found.summary() == expected.summary().replace("numpy engine", "dask engine")
    assert found._model.notes == expected._model.notes
    assert found._model.settings == expected._model.settings
    return found


@pytest.mark.parametrize("kind", ESTIMATORS)
@pytest.mark.parametrize(
    ("settings", "more", "n_workers"),
    [
        ({}, {}, 7),
        ({"cv": 2}, {"sample_weight": ROWS % 4 / 2}, 3),
        ({"cv": 2}, {"groups": (7 * ROWS) % 31}, 2),
        ({"cv": ROWS % 2}, {}, 1),
        ({"test_fraction": 0.25}, {"sample_weight": 1.0 + ROWS % 3}, 3),
    ],
)
def test_one_machines_bits(kind, settings, more, n_workers):
    own = {"oob_score": True} if is_forest(kind) else {"n_estimators": 4, "n_iter_no_change": 1}
    check(kind, settings | own, arguments_for(kind, **more), n_workers)


@pytest.mark.parametrize("kind", [ForestClassifier, BoostingRegressor])
def test_copies_of_rows_and_large_categories(kind):
    X, y = arguments_for(kind, 400).values()
    X["town"] = pd.Categorical((y.rank(method="first") // 8).astype(int).astype(str))
    y = y if kind is BoostingRegressor else y == y[0]
    again = np.random.default_rng(0).permutation(np.append(np.arange(400), np.arange(150)))
    arguments = {"X": X.iloc[again].reset_index(drop=True), "y": y[again].reset_index(drop=True)}
    assert "copies of earlier rows" in check(kind, {"cv": 2}, arguments)._model.notes[0]


def test_samples_to_watch_and_to_test_on():
    kind = BoostingClassifier
    test, watched = (tuple(arguments_for(kind, 90, seed).values()) for seed in (1, 2))
    arguments = arguments_for(kind)
    known = arguments["y"] != arguments["y"][0]  # so both samples have a class that is new
    arguments = {name: a[known].reset_index(drop=True) for name, a in arguments.items()}
    check(kind, {"n_iter_no_change": 2}, arguments, test=test, validation=watched)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (BoostingRegressor, {"loss": "quantile", "alpha": 0.8}),
        (BoostingRegressor, {"loss": "tweedie"}),
        (ForestRegressor, {"criterion": "poisson", "monotonic_cst": {3: 1}}),
    ],
)
def test_other_losses_and_constraints(kind, settings):
    X, y = friedman(N)
    exposure = None if "alpha" in settings else 1.0 + ROWS % 3
    arguments = {"X": X, "y": np.abs(y).round(), "exposure": exposure}
    check(kind, settings | {"cv": 2}, arguments)


@pytest.mark.gpu
@pytest.mark.parametrize("kind", [ForestClassifier, BoostingRegressor])
def test_workers_with_gpus(kind):
    check(kind, {"n_estimators": 2, "max_depth": 2, "cv": 2}, arguments_for(kind, 80), 2, "cuda")


def test_a_generator_seeds_all_workers_alike():
    X, y = friedman(N)
    found, expected = (
        ForestRegressor(n_estimators=4, cv=2, random_state=np.random.RandomState(0)) for _ in "ab"
    )
    with inline(3, moving=True):
        found.fit(cut(X, (100, 140)), y)
    assert_same_ensemble(found, expected.fit(X, y))


def test_what_a_cluster_cannot_do_is_refused_by_name():
    X, y = friedman(N)
    lazy, model = cut(X, (100, 140)), ForestRegressor(n_estimators=2, oob_score=True)
    with inline(2):
        with shared(10), pytest.raises(DeviceError, match="a copy of the table on every worker"):
            model.fit(lazy, y)
        with pytest.raises(InputError, match="validation sample, the target is missing in row 1"):
            BoostingRegressor().fit(X, y, validation=(lazy, y * np.nan))
        model.fit(lazy, y)
    with pytest.raises(AttributeError, match="cluster"):
        _ = model.oob_prediction_
    booster = BoostingRegressor(n_estimators=2).fit(X, y)
    for name, more in {"evaluate": [y], "contributions": [], "staged_predict": []}.items():
        with pytest.raises(InputError, match=name.partition("_")[0]):
            getattr(booster, name)(lazy, *more)


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_predictions_are_lazy(kind):
    X, y = table_for(kind, N, n_classes=3 if is_forest(kind) else 2)
    numbers = X.select_dtypes("number").to_numpy(float)
    names = "predict", "predict_proba", "predict_log_proba", "decision_function"
    for table, lazy_kinds in ((X, (dd.Series, dd.DataFrame)), (numbers, da.Array)):
        model = kind(n_estimators=3, device="numpy").fit(table, y)
        for method in (getattr(model, name) for name in names if hasattr(model, name)):
            found = method(cut(table, uneven(N)))
            assert isinstance(found, lazy_kinds)
            np.testing.assert_array_equal(found.compute(scheduler="sync"), method(table))
