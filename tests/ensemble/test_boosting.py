"""Boosting against scikit-learn round by round, and its early stopping."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor
from sklearn.metrics import log_loss

from gpucart import InputError
from gpucart.estimators.ensembles import BoostingClassifier, BoostingRegressor
from tests.support.ensembles import assert_same_ensemble
from tests.support.mixed import as_classes
from tests.support.tables import friedman

X, Y = friedman(400)
WEIGHTS = np.random.default_rng(0).uniform(0.5, 2, 400)


@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_squared_error_follows_scikit_learn(weights):
    settings = {"n_estimators": 30, "learning_rate": 0.2, "min_samples_leaf": 10}
    ours = BoostingRegressor(**settings).fit(X, Y, weights)
    theirs = GradientBoostingRegressor(**settings).fit(X, Y, weights)
    assert_allclose(list(ours.staged_predict(X)), list(theirs.staged_predict(X)), rtol=1e-10)
    assert_allclose(ours.train_score_, theirs.train_score_, rtol=1e-10)
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-10)
    new = friedman(300, seed=1)[0]
    assert_allclose(ours.predict(new), theirs.predict(new), rtol=1e-10)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_log_loss_follows_scikit_learn(n_classes):
    y = as_classes(Y, n_classes)  # the weights part what would otherwise be ties
    settings = {"n_estimators": 10, "max_depth": 2, "min_samples_leaf": 10}
    ours = BoostingClassifier(**settings).fit(X, y, WEIGHTS)
    theirs = GradientBoostingClassifier(**settings).fit(X, y, WEIGHTS)
    stages = list(ours.staged_predict_proba(X))
    assert_allclose(stages, list(theirs.staged_predict_proba(X)), rtol=1e-9)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-9)
    assert_allclose(ours.train_score_, [log_loss(y, p, sample_weight=WEIGHTS) for p in stages])
    assert_array_equal(list(ours.staged_predict(X))[-1], theirs.predict(X))


def test_a_rare_class_does_not_blow_up():
    X, y = friedman(3000)[0], np.arange(3000) % 1000 == 0
    model = BoostingClassifier(n_estimators=20, device="cpu").fit(X, y)
    assert model.train_score_.max() < log_loss(y, np.full(3000, 0.001))


def test_divergence_is_stopped():
    model = BoostingRegressor(n_estimators=5000, learning_rate=2, subsample=0.1, device="cpu")
    with pytest.raises(InputError, match="boosting diverged"):
        model.fit(X[:100], Y[:100])


def test_separable_classes_saturate_quietly():
    x, y = np.arange(12.0)[:, None], np.arange(12) // 4
    model = BoostingClassifier(n_estimators=700, learning_rate=2, device="cpu").fit(x, y)
    assert_allclose(model.predict_proba(x), np.eye(3)[y], atol=1e-12)


def test_early_stopping_keeps_the_best_round():
    new, truth = friedman(200, seed=1)
    settings = {"learning_rate": 0.6, "device": "cpu"}
    model = BoostingRegressor(n_iter_no_change=4, tol=0, **settings)
    model.fit(X, Y, validation=(new, truth))
    unstopped = BoostingRegressor(n_estimators=len(model.train_score_), **settings).fit(X, Y)
    errors = [np.mean((stage - truth) ** 2) for stage in unstopped.staged_predict(new)]
    assert_allclose(model.validation_score_, errors)
    assert model.n_estimators_ == np.argmin(errors) + 1 == len(errors) - 4 < 90
    shorter = BoostingRegressor(n_estimators=model.n_estimators_, **settings).fit(X, Y)
    assert_array_equal(model.predict(new), shorter.predict(new))
    assert_array_equal(model.feature_importances_, shorter.feature_importances_)
    assert "kept" in model.summary()


def test_stopping_does_not_depend_on_the_units():
    model = BoostingRegressor(n_iter_no_change=3, learning_rate=0.5, tol=0.01, device="cpu")
    assert 3 < model.fit(X, Y).n_estimators_ == model.fit(X, Y * 2.0**-30).n_estimators_ < 50


def test_groups_keep_copies_out_of_the_validation_rows():
    groups = np.arange(400) // 8
    noise = np.random.default_rng(0).normal(size=400)
    model = BoostingRegressor(n_iter_no_change=5, validation_fraction=0.3, device="cpu")
    assert model.fit(X[groups], noise[groups]).n_estimators_ > 50
    assert model.fit(X[groups], noise[groups], groups=groups).n_estimators_ < 10


@pytest.mark.parametrize("kind", [BoostingRegressor, BoostingClassifier])
def test_test_rows_do_not_reach_the_fit(kind):
    y = Y if kind is BoostingRegressor else as_classes(Y, 2)
    settings = kind(n_estimators=4, n_iter_no_change=2, subsample=0.8, validation_fraction=0.3)
    groups = np.arange(400) // 100
    tested = clone(settings).set_params(test_fraction=0.25).fit(X, y, groups=groups)._model
    fits = (
        settings.fit(X[groups != g], y[groups != g], groups=groups[groups != g]) for g in range(4)
    )
    held = next(
        g
        for g, fit in enumerate(fits)
        if fit._model.trees.amounts.tobytes() == tested.trees.amounts.tobytes()
    )
    found, truth = settings.predict(X[groups == held]), y[groups == held]
    expected = np.mean(found != truth if kind is BoostingClassifier else (found - truth) ** 2)
    assert tested.in_units(tested.tests[0].error) == pytest.approx(expected)


def test_row_order_does_not_matter():
    order, y = np.random.default_rng(0).permutation(400), as_classes(Y, 3)
    fit = lambda rows: BoostingClassifier(n_estimators=3).fit(X[rows], y[rows], WEIGHTS[rows])  # noqa: E731
    assert_same_ensemble(fit(order), fit(slice(None)))


def test_scores_and_residuals_stay_on_the_device(emulated):
    X, y = friedman(6000, columns=4)
    moved = []
    for rounds in (1, 2):
        emulated.counters.reset()
        with emulated.configure(check_races=False):
            model = BoostingClassifier(n_estimators=rounds, max_depth=1, surrogates="needed")
            model.set_params(device="cuda").fit(X, y > 12)
        moved.append(emulated.counters.bytes_uploaded + emulated.counters.bytes_downloaded)
    assert 0 < moved[1] - moved[0] < len(X)


def test_validation_must_be_a_sample():
    with pytest.raises(InputError, match=r"validation must be \(X, y\)"):
        BoostingRegressor().fit(X, Y, validation=X)


def test_validation_rows_of_a_class_that_training_lacks_are_left_out(engine):
    y, new = np.digitize(Y[:120], [9, 13]), slice(80, 120)
    model = BoostingClassifier(n_estimators=2, max_depth=1, n_iter_no_change=2, **engine)
    model.fit(X[:80], y[:80] > 0, validation=(X[new], y[new], WEIGHTS[new]))
    known = 80 + np.flatnonzero(y[new] < 2)
    loss = log_loss(y[known], model.predict_proba(X[known]), sample_weight=WEIGHTS[known])
    assert model.validation_score_[model.n_estimators_ - 1] == pytest.approx(loss)
    with pytest.raises(InputError, match="only classes that training lacks"):
        model.fit(X[:80], y[:80] > 0, validation=(X[new], y[new], y[new] == 2))


def test_a_category_of_many_levels_and_no_effect_does_little_harm():
    wider = np.column_stack([X, np.arange(400) % 100])
    scores = [
        BoostingRegressor(n_estimators=30, learning_rate=0.3, categorical_features=listed)
        .fit(table[:300], Y[:300])
        .score(table[300:], Y[300:])
        for table, listed in ((X, None), (wider, [6]))
    ]
    assert scores[1] > scores[0] - 0.05
