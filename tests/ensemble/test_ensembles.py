"""What holds for forests and boosting alike: the same bits, conventions, files and errors."""

import dataclasses
import functools
import math
import pickle
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils.estimator_checks import parametrize_with_checks

from gpucart import InputError, UnseenLevelWarning, load
from gpucart.engine.choice import choose_engine
from gpucart.engine.ensemble import cuda
from gpucart.engine.ensemble.exponential import exp
from gpucart.engine.ensemble.reference import NumpyLoops
from gpucart.estimators.ensembles import (
    BoostingClassifier,
    BoostingRegressor,
    ForestClassifier,
    ForestRegressor,
)
from gpucart.model import memory
from gpucart.storage.archive import read_archive, write_archive
from gpucart.table.arrays import to_host
from tests.support.ensembles import (
    ESTIMATORS,
    PLAIN_BOOSTING,
    assert_same_ensemble,
    estimates,
    is_forest,
    table_for,
)
from tests.support.estimator_checks import EXPECTED_FAILURES
from tests.support.tables import DATA, awkward_analysis, friedman, read

each_kind = pytest.mark.parametrize("kind", ESTIMATORS)


def busy(kind, **settings):
    """Every option that draws or holds out rows is on."""
    more = {"oob_score": True} if is_forest(kind) else {"subsample": 0.7, "n_iter_no_change": 2}
    model = kind(**{"n_estimators": 3, "max_features": 2, "max_depth": 3} | more | settings)
    X, y = table_for(kind, 70)
    return model.fit(X, y, np.arange(70) % 4 / 3), X


@functools.cache
def by_numpy(kind):
    return busy(kind, device="numpy")


@each_kind
def test_every_engine_gives_the_same_bits(kind, engine):
    (found, X), (expected, _) = busy(kind, **engine), by_numpy(kind)
    assert_same_ensemble(found, expected)
    assert_array_equal(found._model.out_of_bag, expected._model.out_of_bag)
    assert estimates(found, X).tobytes() == estimates(expected, X).tobytes()


@pytest.mark.parametrize(
    ("device", "seed"), [("cpu", s) for s in range(40)] + [("cuda", s) for s in range(40, 46)]
)
def test_the_same_bits_on_awkward_tables(device, seed):
    classify, given, drawn = awkward_analysis(seed, max_rows=80)
    kind = ESTIMATORS[2 * (seed % 2) + classify]
    settings = {name: drawn[name] for name in kind().get_params() if name in drawn}
    settings |= {"n_estimators": 2, "max_features": [None, "sqrt", 1][seed % 3]}
    if kind is ForestRegressor:
        settings["criterion"] = "squared_error"
    X, y = given["X"], given["y"] % 5 if classify else given["y"]
    found, expected = (
        kind(device=d, n_jobs=1 + seed % 3, **settings).fit(X, y, given["sample_weight"])
        for d in (device, "numpy")
    )
    assert_same_ensemble(found, expected)
    assert estimates(found, X).tobytes() == estimates(expected, X).tobytes()
    assert np.isfinite(estimates(found, X)).all()
    assert "Variable" in found.summary(full=True) or not found.feature_importances_.any()


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize("n_groups", [3, 3000])  # the GPU sums few in shared memory
def test_the_loops_agree_on_many_rows(device, n_groups):
    rng, n = np.random.default_rng(0), 5000
    scores, labels = rng.normal(size=(3, n)) * 10.0 ** rng.integers(-3, 4, n), np.arange(n) % 3.0
    groups = rng.integers(n_groups, size=n).astype(np.int32)
    terms = scores[0] * 10.0 ** -(groups % 3 * 100)
    engine, reference = choose_engine(device, 2, scores, 0, False), NumpyLoops()
    with engine.running():
        loops, place = engine.loops, engine.place
        found = list(map(to_host, loops.softmax(place(scores), place(labels))))
        sums = loops.group_sums(place(groups), n_groups, place(terms), n)
    np.testing.assert_equal(found, list(reference.softmax(scores, labels)))
    assert_array_equal(sums, reference.group_sums(groups, n_groups, terms, n))
    assert_allclose(sums[:3], [math.fsum(terms[groups == g]) for g in range(3)], rtol=1e-11)


def test_the_exponential_is_accurate():
    x = -np.concatenate([[0, 700], np.random.default_rng(0).random(10_000) ** 4 * 700])
    x = np.append(x, -x)
    assert_allclose(exp(x), np.exp(x), rtol=5e-16)
    assert exp(np.float64(-np.inf)) == exp(np.float64(-700)) > 0


def test_scoring_in_many_tasks_and_batches(engine):
    model, X = by_numpy(ForestClassifier)
    X = X.sample(1300, replace=True, random_state=0)
    other = pickle.loads(pickle.dumps(model)).set_params(**engine)
    with mock.patch.object(cuda, "_TREE_BYTES", 1):
        assert_array_equal(other.predict_proba(X), model.predict_proba(X))
    assert other.predict_proba(X[:0]).shape == (0, 3)


@each_kind
@pytest.mark.gpu
def test_device_arrays_come_back_on_the_device(kind):
    import cupy

    X, y = friedman(40)
    y = y if kind in (ForestRegressor, BoostingRegressor) else 1 * (y > 12)
    on_host = kind(n_estimators=2, max_depth=2).fit(X, y)
    model = kind(n_estimators=2, max_depth=2).fit(cupy.asarray(X), cupy.asarray(y))
    assert model.device_ == "cuda"
    assert_array_equal(estimates(model, cupy.asarray(X)).get(), estimates(on_host, X))


def expected_failures(model):
    drawn = "A draw takes a row of weight 2 once, but its two copies separately."
    names = [f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse")]
    return EXPECTED_FAILURES | dict.fromkeys(names, drawn)


@parametrize_with_checks(
    [kind(n_estimators=3, max_depth=3) for kind in ESTIMATORS[:2]]
    + [kind(n_estimators=3, max_depth=2, learning_rate=0.5) for kind in ESTIMATORS[2:]],
    expected_failed_checks=expected_failures,
)
def test_estimator_checks(estimator, check):
    check(estimator)


@each_kind
def test_rows_of_weight_0_are_absent(kind):
    X, y = table_for(kind, 90)
    w, more = np.arange(90) % 3 * 1.0, {} if is_forest(kind) else {"subsample": 0.6}
    model = functools.partial(kind, n_estimators=3, max_depth=3, max_features=2, **more)
    assert_same_ensemble(model().fit(X, y, w), model().fit(X[w > 0], y[w > 0], w[w > 0]))


@each_kind
def test_the_seed_decides_the_draws(kind):
    first, X = by_numpy(kind)
    assert not np.array_equal(estimates(busy(kind, random_state=1)[0], X), estimates(first, X))


@each_kind
def test_one_row_and_one_class(kind):
    model = kind(n_estimators=4).fit([[1.0, 2.0]], [3])
    assert model.predict([[0, 0]]).tolist() == [3]
    assert model.feature_importances_.tolist() == [0, 0]
    assert "4 trees, with 4 terminal nodes" in model.summary()


@pytest.mark.parametrize(
    "model",
    [
        ForestRegressor(n_estimators=2, bootstrap=False, max_features=None, min_samples_leaf=1),
        BoostingRegressor(
            **PLAIN_BOOSTING | {"n_estimators": 1, "learning_rate": 1, "max_depth": None}
        ),
    ],
)
@pytest.mark.parametrize(
    ("name", "expected"), [("surrogate", [100, 200, 100, 200]), ("unseen_category", [30, 10, 10])]
)
@pytest.mark.filterwarnings("ignore::gpucart.UnseenLevelWarning")
def test_values_that_only_scoring_meets(model, name, expected):
    table, new = (read(DATA / "hard" / f"{name}{end}.csv") for end in ("", "_score"))
    model.set_params(surrogates="all")
    assert_allclose(model.fit(table.drop(columns="y"), table["y"]).predict(new), expected)


def test_surrogates_are_found_only_if_asked_for():
    table, new = (read(DATA / "hard" / f"surrogate{end}.csv") for end in ("", "_score"))
    X, y = table.drop(columns="y"), table["y"]
    for settings, expected in [
        ({}, [100, 100]),
        ({"surrogates": "needed"}, [100, 100]),
        ({"surrogates": "all"}, [100, 200]),
        ({"max_surrogates": 1}, [100, 200]),
        ({"textbook": True}, [100, 200]),
    ]:
        model = ForestRegressor(n_estimators=1, bootstrap=False, max_features=None, max_depth=1)
        assert model.set_params(**settings).fit(X, y).predict(new)[:2].tolist() == expected


@pytest.mark.parametrize("kind", [ForestClassifier, BoostingClassifier])
def test_a_gap_can_be_the_signal(kind):
    rng = np.random.default_rng(0)
    X, gap = rng.normal(size=(600, 2)), rng.random(600) < 0.4
    X[gap, 0] = np.nan
    model = kind(n_estimators=20, device="cpu").fit(X[:400], gap[:400])
    assert model.score(X[400:], gap[400:]) == 1


def branches(effect, n=6000, n_levels=400):
    rng = np.random.default_rng(0)
    x, branch = rng.normal(size=n), rng.integers(0, n_levels, n)
    signal = np.sin(2 * x) + effect * rng.normal(size=n_levels)[branch]
    return pd.DataFrame({"x": x, "branch": pd.Categorical(branch)}), signal + rng.normal(size=n)


@pytest.mark.filterwarnings("ignore::gpucart.UnseenLevelWarning")
@pytest.mark.parametrize("kind", [ForestRegressor, BoostingRegressor])
def test_a_large_category_helps_if_it_can_and_otherwise_does_no_harm(kind):
    for effect, least_gain, shares in ((0, -0.03, (0, 0.1)), (1, 0.2, (0.4, 0.8))):
        (X, y), model = branches(effect), kind(n_estimators=60, device="cpu")
        alone, both = (
            model.fit(table[:2000], y[:2000]).score(table[2000:], y[2000:])
            for table in (X[["x"]], X)
        )
        assert both > alone + least_gain
        assert shares[0] <= model.feature_importances_[1] < shares[1]


@pytest.mark.filterwarnings("ignore::gpucart.UnseenLevelWarning")
@pytest.mark.parametrize("effect", [0, 3])
def test_out_of_bag_rows_judge_a_large_category_as_new_rows_do(effect):
    X, y = branches(effect)
    forest = ForestRegressor(n_estimators=40, oob_score=True, device="cpu").fit(X[:2000], y[:2000])
    assert forest.oob_score_ == pytest.approx(forest.score(X[2000:], y[2000:]), abs=0.05)


@pytest.mark.parametrize("surrogates", ["auto", "all"])
def test_a_forest_with_a_large_category_is_small_and_saved_whole(surrogates, tmp_path):
    X, y = branches(1, 3000)
    X = X.assign(x=X["x"].mask(y % 1 < 0.1), near=X["x"].round())
    forest = ForestRegressor(n_estimators=20, surrogates=surrogates, device="cpu").fit(X, y)
    forest.save(tmp_path / "m.cart")
    assert (tmp_path / "m.cart").stat().st_size < 120 * forest.get_n_leaves()
    assert_array_equal(load(tmp_path / "m.cart").predict(X), forest.predict(X))


def test_unseen_levels_are_pointed_out():
    model, X = by_numpy(BoostingRegressor)
    with pytest.warns(UnseenLevelWarning, match="'shop'"):
        found = model.predict(X.assign(shop="new"))
    assert_array_equal(found, model.predict(X.assign(shop=None)))


@each_kind
def test_a_saved_model_is_the_same(kind, tmp_path):
    model, X = by_numpy(kind)
    model.save(tmp_path / "m.cart")
    loaded = load(tmp_path / "m.cart")
    assert type(loaded) is kind
    assert loaded.get_params() == model.get_params() | {"device": "auto"}
    assert_same_ensemble(loaded, model)
    assert loaded.summary(full=True) == model.summary(full=True)
    assert_array_equal(loaded.predict(X), model.predict(X))


@pytest.mark.parametrize(
    ("name", "place", "value"),
    [
        ("step_left", 0, 0),
        ("step_right", 0, 10_000),
        ("step_right", 0, -10_000),
        ("step_feature", 0, 4),
        ("step_kind", 0, 3),
        ("step_cut", 0, np.nan),
        ("step_fallback", 0, 2),
        ("step_fallback", -1, -1),
        ("entry_output", 0, 3),
        ("entry_output", -1, -1),
        ("entry_amount", 0, np.inf),
        ("subset_level", 0, 99),
        ("tree_sizes", 0, -1),
        ("root_estimate", 0, -1),
    ],
)
def test_a_damaged_file_is_refused(name, place, value, tmp_path):
    path = tmp_path / "m.cart"
    by_numpy(ForestClassifier)[0].save(path)
    archive = read_archive(path)
    archive.arrays[name][place] = value
    write_archive(archive, path)
    with pytest.raises(InputError, match=f"is damaged: {name} "):
        load(path)


def test_any_part_of_a_file_may_be_absent(tmp_path):
    path = tmp_path / "m.cart"
    by_numpy(BoostingClassifier)[0].save(path)
    whole = read_archive(path)
    newer = "reading", "shrink", "are_gains_unseen", "entry_weight", "subset_number", "column_gaps"
    for part in ("header", "arrays"):
        for name in getattr(whole, part).keys() - {"format", "version", *newer}:
            rest = {key: value for key, value in getattr(whole, part).items() if key != name}
            write_archive(dataclasses.replace(whole, **{part: rest}), path)
            with pytest.raises(InputError, match="is damaged"):
                load(path)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (ForestRegressor(n_estimators=0), "n_estimators must be a whole number from 1"),
        (ForestRegressor(max_features=7), "max_features is 7, but the number of predictors is 6"),
        (ForestRegressor(max_features=1.5), "max_features must be 'sqrt', 'log2', a count"),
        (ForestRegressor(max_features="auto"), "max_features must be"),
        (ForestRegressor(max_samples=31), "the number of training rows is 30"),
        (ForestRegressor(criterion="absolute_error"), "criterion must be 'squared_error'"),
        (ForestRegressor(bootstrap=False, oob_score=True), "oob_score needs the bootstrap"),
        (ForestRegressor(bootstrap="no"), "bootstrap must be True or False"),
        (ForestRegressor(min_samples_leaf=0), "min_samples_leaf must be"),
        (BoostingRegressor(loss="huber"), "loss must be 'squared_error'"),
        (BoostingRegressor(learning_rate=0), "learning_rate must be a number above 0"),
        (BoostingRegressor(subsample=np.nan), "subsample must be"),
        (BoostingRegressor(tol=5), "tol must be a number from 0 to 1"),
        (
            BoostingRegressor(n_iter_no_change=1, validation_fraction=0.01, refit=False),
            "a validation_fraction of 0.01 leaves no rows",
        ),
    ],
)
def test_bad_settings_are_named(model, message):
    with pytest.raises(InputError, match=message):
        model.fit(*friedman(30))


def test_a_forest_too_large_for_memory_is_refused_after_one_tree():
    with (
        mock.patch.object(memory, "physical_memory", return_value=1e8),
        pytest.raises(InputError, match="1,000,000 trees need about"),
    ):
        ForestRegressor(n_estimators=10**6, device="numpy").fit(*friedman(30))


def test_names_cannot_steer_a_terminal():
    X = pd.DataFrame({"a\x1b[2J": np.arange(9.0)})
    assert "a\\x1b[2J" in ForestRegressor(n_estimators=1).fit(X, np.arange(9.0)).summary()
