"""Boosting against scikit-learn round by round, and its early stopping."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor
from sklearn.metrics import log_loss, roc_auc_score

from gpucart import InputError
from gpucart.estimators.ensembles import BoostingClassifier, BoostingRegressor
from tests.support.ensembles import PLAIN_BOOSTING, assert_same_ensemble
from tests.support.mixed import as_classes
from tests.support.tables import friedman

X, Y = friedman(400)
WEIGHTS = np.random.default_rng(0).uniform(0.5, 2, 400)


@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_squared_error_follows_scikit_learn(weights):
    settings = {"n_estimators": 30, "learning_rate": 0.2, "min_samples_leaf": 10}
    ours = BoostingRegressor(**PLAIN_BOOSTING | settings).fit(X, Y, weights)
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
    ours = BoostingClassifier(**PLAIN_BOOSTING | settings).fit(X, y, WEIGHTS)
    theirs = GradientBoostingClassifier(**settings).fit(X, y, WEIGHTS)
    stages = list(ours.staged_predict_proba(X))
    assert_allclose(stages, list(theirs.staged_predict_proba(X)), rtol=1e-9)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-9)
    assert_allclose(ours.train_score_, [log_loss(y, p, sample_weight=WEIGHTS) for p in stages])
    assert_array_equal(list(ours.staged_predict(X))[-1], theirs.predict(X))


def test_the_first_releases_settings_give_its_bits():
    x = np.arange(60.0)
    X, y = np.c_[x * 7 % 11, x * 5 % 13], (x * x % 7).astype(int) % 3
    model = BoostingClassifier(**PLAIN_BOOSTING | {"n_estimators": 5, "textbook": True}).fit(X, y)
    released = [-0.5646523942871743, 0.7312058454147228, -0.023442822142035594]
    assert model.decision_function(X)[1].tolist() == released


def test_a_rare_class_does_not_blow_up():
    X, y = friedman(3000)[0], np.arange(3000) % 1000 == 0
    model = BoostingClassifier(**PLAIN_BOOSTING | {"n_estimators": 20}, device="cpu").fit(X, y)
    assert model.train_score_.max() < log_loss(y, np.full(3000, 0.001))


def test_divergence_is_stopped():
    model = BoostingRegressor(**PLAIN_BOOSTING, device="cpu")
    model.set_params(n_estimators=5000, learning_rate=2, subsample=0.1)
    with pytest.raises(InputError, match="boosting diverged"):
        model.fit(X[:100], Y[:100])


def test_separable_classes_saturate_quietly():
    x, y = np.arange(12.0)[:, None], np.arange(12) // 4
    model = BoostingClassifier(**PLAIN_BOOSTING, device="cpu")
    model.set_params(n_estimators=700, learning_rate=2).fit(x, y)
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
    shorter.fit(X, Y, validation=(new, truth))
    assert_array_equal(model.feature_importances_, shorter.feature_importances_)
    assert "kept" in model.summary()


def test_by_default_it_chooses_the_rounds_and_then_fits_all_rows():
    model = BoostingRegressor(learning_rate=0.5, device="cpu").fit(X, Y)
    rounds = model.n_estimators_
    assert rounds == np.argmin(model.validation_score_) + 1
    assert rounds < len(model.validation_score_) <= rounds + 40
    fixed = BoostingRegressor(learning_rate=0.5, n_estimators=rounds, device="cpu").fit(X, Y)
    assert fixed.n_estimators_ == rounds
    assert np.isnan(fixed.validation_score_).all()
    assert_array_equal(model.predict(X), fixed.predict(X))


@pytest.mark.parametrize("seed", [1, 4])
def test_a_few_positives_do_not_stop_it_at_once(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(4600, 3))
    y = rng.random(4600) < 1 / (1 + np.exp(4.5 - 1.5 * x[:, 0]))
    model = BoostingClassifier(device="cpu").fit(x[:600], y[:600])
    assert y[:600].sum() < 25 < model.n_estimators_
    assert roc_auc_score(y[600:], model.decision_function(x[600:])) > 0.68


@pytest.mark.parametrize(("n_rows", "n_groups"), [(1, 1), (2, 2), (3, 3), (12, 1)])
def test_the_smallest_tables_are_fitted(n_rows, n_groups):
    model, y = BoostingRegressor(device="cpu"), Y[:n_rows]
    found = model.fit(X[:n_rows], y, groups=np.arange(n_rows) % n_groups).predict(X[:n_rows])
    assert np.mean((found - y) ** 2) <= y.var() * 1.001


@pytest.mark.parametrize("rounds", [None, 100])
def test_noise_earns_little_importance(rounds):
    rng = np.random.default_rng(0)
    flag = rng.integers(0, 2, 600)
    x, y = np.c_[flag, rng.normal(size=600)], np.where(rng.random(600) < 0.75, flag, 1 - flag)
    model = BoostingClassifier(n_estimators=rounds, device="cpu").fit(x, y)
    assert model.feature_importances_[0] > 0.9


def test_the_leaf_penalty_is_in_units_of_the_mean_weight():
    x, y = np.repeat([[0], [1]], [6, 18], axis=0), np.repeat([4.0, 0.0], [6, 18])
    model = BoostingRegressor(n_estimators=1, learning_rate=1, subsample=1, l2_regularization=6)
    for weights in (None, np.full(24, 1e-3)):
        assert_allclose(model.fit(x, y, weights).predict([[0], [1]]), [1 + 3 / 2, 1 - 18 / 24])


def test_stopping_does_not_depend_on_the_units():
    model = BoostingRegressor(n_iter_no_change=3, learning_rate=0.5, tol=0.01, device="cpu")
    assert 3 < model.fit(X, Y).n_estimators_ == model.fit(X, Y * 2.0**-30).n_estimators_ < 50


def test_groups_keep_copies_out_of_the_validation_rows():
    groups = np.arange(400) // 8
    noise = np.random.default_rng(0).normal(size=400)
    model = BoostingRegressor(n_iter_no_change=5, validation_fraction=0.3, device="cpu")
    assert model.fit(X[groups], noise[groups]).n_estimators_ < 10
    assert model.set_params(group_copies=False).fit(X[groups], noise[groups]).n_estimators_ > 50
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
    first, second = (
        BoostingClassifier(n_estimators=3, subsample=1).fit(X[rows], y[rows], WEIGHTS[rows])
        for rows in (order, slice(None))
    )
    assert_same_ensemble(first, second)


def test_scores_and_residuals_stay_on_the_device(emulated):
    X, y = friedman(6000, columns=4)
    moved = []
    for rounds in (1, 2):
        emulated.counters.reset()
        with emulated.configure(check_races=False):
            model = BoostingClassifier(n_estimators=rounds, max_depth=1, subsample=1)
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
