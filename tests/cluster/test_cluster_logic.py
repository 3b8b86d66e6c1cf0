"""What a cluster computes, with its tasks run in this process. test_cluster.py uses real ones."""

import pytest

pytest.importorskip("distributed")

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd

from gpucart import BoostingClassifier, CARTClassifier, CARTRegressor, ForestRegressor
from gpucart.cluster import traffic
from gpucart.cluster.budget import make_budget
from gpucart.cluster.shard_stages import ShardStages
from gpucart.errors import DeviceError, InputError
from gpucart.targets import TARGETS
from gpucart.targets.reading import read_training
from tests.support.clusters import cut, inline, sent, shared, spread, uneven
from tests.support.engines import assert_same_bits
from tests.support.growing import every_recipe_with
from tests.support.mixed import as_classes, mixed
from tests.support.tables import awkward_analysis, friedman


def assert_same_analysis(found, expected):
    assert_same_bits(found, expected)
    ours, theirs = found._model, expected._model
    assert ours.notes == theirs.notes
    assert ours.schema.units == theirs.schema.units
    assert ours.schema.gaps.tolist() == theirs.schema.gaps.tolist()
    if theirs.errors:
        for name in ("method", "root_loss", "is_test_sample"):
            assert getattr(ours.errors, name) == getattr(theirs.errors, name)
        np.testing.assert_array_equal(ours.errors.choices, theirs.errors.choices)


def _no_histograms(*_):
    return None


def check(kind, settings, arguments, n_workers=3, device="cpu", moving=False, seed=0):
    n = len(arguments["y"])
    expected = kind(device="numpy", **settings).fit(**arguments)
    lazy = spread(arguments, uneven(n, seed, 7))
    with inline(n_workers, moving), shared(n // 5 + 1), traffic.recorded() as steps:
        found = kind(device=device, **settings).fit(**lazy)
    assert_same_analysis(found, expected)
    return steps


@pytest.mark.parametrize("seed", range(60))
def test_awkward_tables_give_one_machines_bits(seed):
    classify, arguments, settings = awkward_analysis(seed, 3000 if seed % 2 else 300)
    settings["max_depth"] = settings["max_depth"] or 5
    if seed % 5 == 1:
        settings["test_fraction"] = 0.3
    if seed % 7 == 2:
        arguments["groups"] = np.arange(len(arguments["y"])) % 11
    kind = CARTClassifier if classify else CARTRegressor
    check(kind, settings, arguments, 1 + seed % 4, moving=seed % 3 == 0, seed=seed)


@pytest.mark.parametrize(("device", "seed"), [("cpu", s) for s in range(60, 76)] + [("cuda", 3)])
def test_learnt_sides_and_charges_give_one_machines_bits(device, seed):
    classify, arguments, settings = awkward_analysis(seed, 3000)
    X, y = arguments["X"], arguments["y"]
    X[(y > np.median(y)) & (np.arange(len(y)) % 3 == 0), :: 1 + seed % 2] = np.nan
    kind, settings = CARTClassifier if classify else CARTRegressor, settings | {"max_depth": 4}
    with every_recipe_with(gap_rule=1 + seed % 2, level_charge=1.1, side_charge=seed % 3 + 0.0):
        check(kind, settings | {"cv": None}, arguments, 2 + seed % 2, device, seed=seed)


@pytest.mark.parametrize("seed", [2, 4, 13])
@pytest.mark.gpu
def test_the_cuda_engine_as_workers(seed):
    classify, arguments, settings = awkward_analysis(seed, 2000)
    settings |= {"max_depth": 3, "cv": None}
    check(CARTClassifier if classify else CARTRegressor, settings, arguments, 2, "cuda", seed == 4)


@pytest.mark.parametrize("target", ["numbers", "ties", "classes", "counts"])
@pytest.mark.parametrize("refining", [True, False], ids=["cpu", "as a gpu"])
def test_in_noise_the_survivors_are_binned_again_until_few_are_left(target, refining, monkeypatch):
    if not refining:
        monkeypatch.setattr(ShardStages, "finer_histograms", _no_histograms)
    rng, n = np.random.default_rng(1), 30_000
    X = np.column_stack([rng.normal(size=n), rng.standard_cauchy(n), rng.integers(0, 2000, n)])
    X[:50, 1] = np.repeat([-np.inf, np.inf], 25)
    y = rng.normal(size=n) if target == "numbers" else rng.integers(0, 3, n)
    kind = CARTClassifier if target == "classes" else CARTRegressor
    settings = {"cv": None, "max_depth": 2} | (
        {"criterion": "poisson"} if target == "counts" else {}
    )
    weights = rng.random(n) if target != "ties" else None
    steps = check(kind, settings, {"X": X, "y": y, "sample_weight": weights})
    assert sent(steps, "finer histograms") > 0
    assert sent(steps, "cells") < X.nbytes / 100


@pytest.mark.parametrize("kind", [CARTRegressor, CARTClassifier])
def test_monotone_constraints_give_one_machines_bits(kind):
    rng, n = np.random.default_rng(2), 12_000
    X = np.where(rng.random((n, 4)) < [0.1, 0, 0, 0.1], np.nan, rng.normal(size=(n, 4)))
    y = rng.normal(size=n) if kind is CARTRegressor else rng.integers(0, 2, n)
    settings = {"cv": 2, "max_depth": 3, "monotonic_cst": [1, -1, 1, 0], "select": "largest"}
    assert sent(check(kind, settings, {"X": X, "y": y}), "finer histograms") > 0


def test_equal_gains_inside_bins_go_to_the_lowest_cut():
    x = np.arange(12_000.0)
    y = (x >= 4001) & (x < 7999)  # the cuts at both ends gain the same
    check(CARTClassifier, {"cv": None, "max_depth": 2}, {"X": np.column_stack([x, -x]), "y": y})


@pytest.mark.parametrize(
    "settings",
    [{"cv": 4, "cv_repeats": 3}, {"test_fraction": 0.35}, {"cv": 3, "priors": "equal"}],
    ids=["repeats", "fraction", "priors"],
)
@pytest.mark.parametrize("grouped", [False, True])
def test_folds_do_not_depend_on_the_partitions(settings, grouped):
    X, y = mixed(400)
    rows = np.arange(400)
    arguments = {"X": X, "y": pd.Series(as_classes(y, 3)), "sample_weight": pd.Series(rows % 4)}
    if grouped:  # some groups weigh nothing
        arguments["groups"] = pd.Series([f"g{row % 28}" for row in rows])
    settings = settings | {"max_depth": 3}
    check(CARTClassifier, settings, arguments, seed=1)
    with inline(2):  # whole trees go to the workers
        found = CARTClassifier(device="cpu", **settings).fit(**spread(arguments, (150, 0, 250)))
    assert_same_analysis(found, CARTClassifier(**settings).fit(**arguments))


def test_a_fold_for_each_row():
    X, y = friedman(300)
    folds, w = np.arange(300) % 4, 1.0 * (np.arange(300) % 4 != 2)
    expected = CARTRegressor(cv=folds, max_depth=3).fit(X, y, w)
    for cv in (folds, da.from_array(folds, 70)):
        with inline(2), shared(100):
            found = CARTRegressor(cv=cv, max_depth=3).fit(da.from_array(X, (110, 2)), y, w)
        assert_same_analysis(found, expected)


def test_levels_classes_and_dates_are_those_of_the_whole_table():
    rng, n = np.random.default_rng(0), 240
    late = np.arange(n) >= 160
    X = pd.DataFrame(
        {
            "town": np.where(late, rng.choice(["a", "z"], n), rng.choice(["m", "z"], n)),
            "rare": pd.Series(rng.choice(["p", "q"], n), dtype=object).where(late),
            "size": pd.Categorical(rng.choice(["s", "l"], n), ["s", "m", "l"], ordered=True),
            "code": np.where(late, 2.5, rng.integers(3, 6, n)),
            "flag": late | (rng.random(n) < 0.5),
            "when": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 50, n), "D"),
            "sent": pd.to_datetime(rng.integers(0, 50, n), unit="D", utc=True),
            "id": [f"row {i}" for i in range(n)],
        }
    )
    X.loc[late, "when"] += pd.Timedelta(hours=5)
    y = pd.Series(np.where(late, rng.choice(["ash", "elm"], n), rng.choice(["elm", "oak"], n)))
    settings = {"categorical_features": ["code"], "max_depth": 4, "penalties": {"id": 1}}
    test = X[::2].assign(town="new"), y[::2].replace("ash", "yew"), pd.Series(np.ones(n // 2))
    expected = CARTClassifier(**settings).fit(X, y, test=test)
    lengths = 80, 80, 0, 80
    for given in (test, tuple(cut(part, (50, 70)) for part in test)):
        with inline(3), shared(50):
            found = CARTClassifier(**settings).fit(cut(X, lengths), cut(y, lengths), test=given)
        assert_same_analysis(found, expected)
    ours, theirs = (model._model.schema.columns for model in (found, expected))
    assert repr(ours) == repr(theirs)
    assert found._model.notes == expected._model.notes
    assert found.classes_.tolist() == ["ash", "elm", "oak"]
    assert "Test" in found.summary()
    with pytest.raises(InputError, match="fitted on a cluster"):
        found.held_out_predictions()


def test_a_lazy_test_sample_alone_goes_to_the_cluster():
    X, y = friedman(200)
    with inline(2):
        found = CARTRegressor().fit(X[:120], y[:120], test=(cut(X[120:], (30, 50)), y[120:]))
    assert_same_analysis(found, CARTRegressor().fit(X[:120], y[:120], test=(X[120:], y[120:])))


def test_a_score_pairs_each_row_with_its_own_target_though_their_order_varies():
    table, seeds = pd.DataFrame({"x": np.arange(50.0), "y": np.arange(50.0)}), iter(range(9))
    model = CARTRegressor(cv=None, min_samples_split=2, min_samples_leaf=1)
    model.fit(table[["x"]], table["y"])
    shuffled = dask.delayed(lambda: table.sample(frac=1, random_state=next(seeds)))()
    frame = dd.from_delayed([shuffled], meta=table[:0])
    with dask.config.set(scheduler="sync"):
        assert model.score(frame[["x"]], frame["y"]) == 1


def test_predictions_are_lazy():
    X, y = mixed(200)
    model, lengths = CARTClassifier(cv=None).fit(X, as_classes(y, 3)), (0, 120, 80)
    numbers, target = friedman(200)
    regressor = CARTRegressor(cv=None).fit(numbers, target)
    by_class = CARTClassifier(cv=None).fit(numbers, target > 14)
    for method, table, kind in [
        (model.predict, X, dd.Series),
        (model.apply, X, dd.Series),
        (model.predict_proba, X, dd.DataFrame),
        (regressor.predict, numbers, da.Array),
        (regressor.apply, numbers, da.Array),
        (by_class.predict_proba, numbers, da.Array),
    ]:
        lazy, expected = method(cut(table, lengths)), method(table)
        assert isinstance(lazy, kind)
        assert kind is not da.Array or (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
        np.testing.assert_array_equal(np.asarray(lazy.compute(scheduler="sync")), expected)
    unknown = dd.from_array(np.column_stack([numbers, target]), 70).to_dask_array()
    with dask.config.set(scheduler="sync"):
        assert regressor.score(unknown[:, :-1], unknown[:, -1]) == regressor.score(numbers, target)
    frame = dd.from_pandas(X, npartitions=3)
    scored = frame.assign(NODE=model.apply(frame)).compute(scheduler="sync")
    np.testing.assert_array_equal(scored["NODE"], model.apply(X))


@pytest.mark.parametrize(
    ("model", "named"),
    [
        (CARTRegressor(criterion="absolute_error"), "least absolute deviation"),
        (CARTRegressor(forced_splits=0), "forced_splits"),
        (CARTRegressor(device="numpy"), "numpy engine"),
        (CARTRegressor(cv=[([0, 1], [2])]), "a list of splits"),
        (ForestRegressor(missing_values=[-1]), "missing_values"),
        (BoostingClassifier(cv=[([0, 1], [2])]), "a list of splits"),
    ],
)
def test_what_cannot_be_distributed_is_refused_by_name(model, named):
    with inline(2), pytest.raises(InputError, match=named):
        model.fit(da.ones((9, 2), chunks=3), da.ones(9, chunks=3))


def test_faults_are_named_as_in_the_whole_table():
    X, y = friedman(90)
    lazy, row = cut(X, (30, 0, 60)), np.arange(90)
    mixture = pd.DataFrame({"a": pd.Series([1.5] * 45 + ["x"] * 45, dtype=object)})
    for arguments, message in [
        ((lazy, np.where(row == 70, np.nan, y)), "the target is missing in row 71"),
        ((lazy, y, np.where(row == 31, -1, 1)), r"negative \(-1\) in row 32"),
        ((lazy, y, 0 * y), "every weight is zero"),
        ((lazy, y, 2.0), "sample_weight needs one value for each of 90 rows"),
        ((lazy, y[1:]), "y needs one value for each of 90 rows"),
        ((lazy, cut(pd.Series(y), (45, 45))), "X has 3 partitions, but y has 2"),
        ((lazy[:0], y[:0]), "no rows"),
        ((lazy[:, 0], y), "rows and columns"),
        ((cut(mixture, (45, 45)), y), "'a' holds numbers in one partition and text in another"),
    ]:
        with inline(2), pytest.raises(InputError, match=message):
            CARTRegressor().fit(*arguments)
    with inline(2), pytest.raises(InputError, match="missing in row 71 of the test sample"):
        CARTRegressor().fit(lazy, y, test=(lazy, np.where(row == 70, np.nan, y)))


@pytest.mark.parametrize("container", [np.array, lambda X: pd.DataFrame(X, columns=["x0"])])
def test_integers_that_collide_only_across_partitions_are_refused(container):
    apart, y = 2**60 + 1024 * np.arange(40)[:, None], np.arange(80.0)
    with inline(3), pytest.raises(InputError, match="'x0' has values that float64 cannot tell"):
        CARTRegressor().fit(cut(container(np.vstack([apart, apart + 1])), (40, 0, 40)), y)
    X = container(np.vstack([apart, apart]))
    with inline(3):
        found = CARTRegressor(cv=None).fit(cut(X, (40, 0, 40)), y)
    assert_same_bits(found, CARTRegressor(cv=None).fit(X, y))


def test_the_budget_follows_the_workers_memory():
    outline, _ = read_training(np.zeros((1, 20), np.float32), [0.0], None, None, TARGETS["squared"])
    assert make_budget(outline, [10**6] * 2, 8e9).fits_whole
    tight = make_budget(outline, [10**7] * 8, 4e9)
    assert not tight.fits_whole
    assert 0 < tight.subtree_rows < 10**6
    with pytest.raises(DeviceError, match=r"10,000,000 rows, but has 1\.00 GB"):
        make_budget(outline, [10**7] * 8, 1e9)
