"""Counts, amounts, quantiles and class weights, against scikit-learn's metrics and by hand."""

import functools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics

from gpucart import (
    BoostingClassifier,
    BoostingRegressor,
    ForestClassifier,
    ForestRegressor,
    InputError,
    load,
)
from gpucart.ensemble.quantiles import group_quantiles
from tests.support.ensembles import PLAIN_BOOSTING, assert_same_ensemble

RNG = np.random.default_rng(0)
X = RNG.normal(size=(3000, 3))
EXPOSURE, WEIGHTS = RNG.uniform(0.1, 2, 3000), RNG.uniform(0.5, 2, 3000)
RATE = np.exp(X[:, 0] - 1)
COUNTS = RNG.poisson(RATE * EXPOSURE)
AMOUNTS, TOTALS = RNG.gamma(2 * EXPOSURE, RATE / 2), RNG.gamma(2 * COUNTS, 0.5)
CASES = {
    "poisson": (functools.partial(BoostingRegressor, loss="poisson"), COUNTS, 1),
    "gamma": (functools.partial(BoostingRegressor, loss="gamma"), AMOUNTS, 2),
    "tweedie": (functools.partial(BoostingRegressor, loss="tweedie", power=1.3), TOTALS, 1.3),
    "forest": (functools.partial(ForestRegressor, criterion="poisson", oob_score=True), COUNTS, 1),
    "median": (functools.partial(BoostingRegressor, loss="absolute_error"), AMOUNTS, None),
    "quantile": (functools.partial(BoostingRegressor, loss="quantile", alpha=0.8), AMOUNTS, None),
}


def small(name, **settings):
    kind, y, power = CASES[name]
    more = {} if name == "forest" else {"n_iter_no_change": 2, "refit": False}
    model, rows = kind(n_estimators=2, max_depth=2, **more, **settings), slice(80)
    w = WEIGHTS[rows] * (np.arange(80) % 9 > 0)
    return model.fit(X[rows], y[rows], w, exposure=EXPOSURE[rows] if power else None)


@pytest.mark.parametrize("name", CASES)
def test_every_engine_gives_the_same_bits(name, engine):
    found, expected = small(name, **engine), small(name, device="numpy")
    assert_same_ensemble(found, expected)
    assert found.predict(X[:50]).tobytes() == expected.predict(X[:50]).tobytes()


@pytest.mark.parametrize("name", CASES)
def test_a_file_and_exported_code_predict_alike(name, tmp_path):
    model, code = small(name), {}
    model.save(tmp_path / "m.cart")
    loaded = load(tmp_path / "m.cart")
    assert_array_equal(loaded.predict(X[:50]), model.predict(X[:50]))
    assert loaded.summary(full=True) == model.summary(full=True)
    exec(model.translate("python"), code)
    assert [code["predict"](row).prediction for row in X[:50].tolist()] == model.predict(
        X[:50]
    ).tolist()


@pytest.mark.parametrize("name", ["poisson", "gamma", "tweedie", "forest"])
def test_rates_are_found_and_their_deviance_is_scikit_learns(name):
    kind, y, power = CASES[name]
    model = kind(n_estimators=60, max_depth=4, device="cpu").fit(X, y, WEIGHTS, exposure=EXPOSURE)
    found = model.predict(X)
    assert found.min() > 0
    assert np.median(np.abs(np.log(found / RATE))) < (0.3 if name == "forest" else 0.2)
    assert np.average(found * EXPOSURE, weights=WEIGHTS) == pytest.approx(
        np.average(y, weights=WEIGHTS), rel=0.08
    )
    w = WEIGHTS * EXPOSURE
    deviance = metrics.mean_tweedie_deviance(y / EXPOSURE, found, sample_weight=w, power=power)
    expected = pytest.approx(deviance * w.sum() / WEIGHTS.sum(), rel=1e-9)
    assert model.evaluate(X, y, WEIGHTS, EXPOSURE).mean_loss == expected
    assert name == "forest" or model.train_score_[-1] == expected


@pytest.mark.parametrize("name", ["gamma", "tweedie"])
def test_the_currency_does_not_matter(name):
    kind, y, _ = CASES[name]
    model = kind(n_estimators=3, max_depth=2)
    cents, euros = (model.fit(X[:300], y[:300] * unit).predict(X[:50]) for unit in (1e6, 1))
    assert_allclose(cents, euros * 1e6, rtol=1e-9)


@pytest.mark.parametrize("name", ["poisson", "tweedie", "forest"])
def test_a_table_with_no_event_predicts_none(name):
    assert CASES[name][0](n_estimators=3).fit(X[:30], np.zeros(30)).predict(X[:9]).max() < 1e-80


@pytest.mark.parametrize(("name", "alpha"), [("median", 0.5), ("quantile", 0.8)])
def test_a_quantile_covers_its_share_of_new_rows(name, alpha):
    kind, y, _ = CASES[name]
    model = kind(n_estimators=80, max_depth=3, device="cpu").fit(X[:2000], y[:2000])
    new, truth = X[2000:], y[2000:]
    for side in (new[:, 0] < 0, new[:, 0] >= 0):
        assert (truth < model.predict(new))[side].mean() == pytest.approx(alpha, abs=0.07)
    pinball = metrics.mean_pinball_loss(truth, model.predict(new), alpha=alpha)
    assert model.evaluate(new, truth).mean_loss == pytest.approx(pinball * (1 + (name == "median")))


@pytest.mark.parametrize("seed", range(20))
def test_a_groups_quantile_has_the_least_loss(seed):
    rng = np.random.default_rng(seed)
    groups, values = rng.integers(0, 6, 40).astype(np.int32), rng.integers(-9, 9, 40) / 2
    w, alpha = rng.integers(0, 4, 40) * 0.25 if seed % 2 else None, rng.choice([0.01, 0.5, 0.75])
    found = group_quantiles(groups, 8, values, w, alpha)
    for group in range(8):
        own = (groups == group) * (1.0 if w is None else w)
        errors = values - np.append(values, found[group])[:, None]
        losses = (np.maximum(alpha * errors, (alpha - 1) * errors) * own).sum(axis=1)
        assert losses[-1] <= losses.min() + 1e-12
        if w is None and alpha == 0.5 and own.any():
            assert found[group] == np.median(values[own > 0])


@pytest.mark.parametrize("kind", [ForestClassifier, BoostingClassifier])
def test_class_weights_multiply_the_rows_own(kind):
    x, y, w = X[:128], np.where(np.arange(128) % 4, "good", "bad"), 1.0 + np.arange(128) // 64
    model = functools.partial(kind, n_estimators=3, max_depth=2)
    expected = model().fit(x, y, w * np.where(y == "bad", 3, 1)).predict_proba(x)
    for given in ({"bad": 3}, "balanced"):
        assert_allclose(model(class_weight=given).fit(x, y, w).predict_proba(x), expected)


def test_test_errors_take_no_account_of_class_weights():
    x, y = np.zeros((200, 1)), np.arange(200) % 4 == 0
    forest = ForestClassifier(n_estimators=30, class_weight={True: 9}, oob_score=True, cv=2)
    assert_allclose(forest.fit(x, y).tests_["error"], 0.75, atol=0.03)
    assert_allclose([*forest.tests_["root_error"], forest.evaluate(x, y).error / 12], 0.25, 0.02)


@pytest.mark.parametrize(
    ("model", "y", "exposure", "message"),
    [
        (BoostingRegressor(loss="poisson"), [1, -1], None, "a Poisson target must lie between 0"),
        (ForestRegressor(criterion="poisson"), [1, -1], None, "a Poisson target must lie"),
        (BoostingRegressor(loss="tweedie"), [1, -1], None, "a Tweedie target must lie between 0"),
        (BoostingRegressor(loss="gamma"), [1, 0], None, "a gamma target must lie between 1e-30"),
        (BoostingRegressor(loss="poisson"), [1, 1], [1, 0], "the exposure must lie between"),
        (BoostingRegressor(**PLAIN_BOOSTING), [1, 1], [1, 1], "an exposure goes with"),
        (BoostingRegressor(power=2.5), [1, 1], None, "power must be a number from 1 to 2"),
        (BoostingRegressor(alpha=1), [1, 1], None, "alpha must be a number between 0 and 1"),
        (BoostingClassifier(class_weight="even"), [0, 1], None, "class_weight must be 'balanced'"),
        (ForestClassifier(class_weight={2: 1}), [0, 1], None, "class_weight names 2"),
        (ForestClassifier(class_weight={1: -1}), [0, 1], None, "a weight must lie between"),
    ],
)
def test_what_a_loss_cannot_take_is_named(model, y, exposure, message):
    with pytest.raises(InputError, match=message):
        model.fit([[0], [1]], y, exposure=exposure)
