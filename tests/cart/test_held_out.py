"""Test samples, folds, standard errors and the choice of a tree."""

import numpy as np
import pytest
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit, TimeSeriesSplit

from gpucart import CARTClassifier, CARTRegressor
from tests.support.engines import assert_same_bits, assert_same_table
from tests.support.tables import friedman


def ratio_and_se(loss, root_loss, w):
    ratio = (w * loss).sum() / (w * root_loss).sum()
    return ratio, np.sqrt((w * (loss - ratio * root_loss) ** 2).sum()) / (w * root_loss).sum()


@pytest.mark.parametrize("classify", [False, True])
def test_test_sample_equals_scoring_each_tree(engine, classify):
    X, y = friedman(400)
    y, w = y // 6 if classify else y, np.random.default_rng(0).random(400) * 7
    y[-1] = 99  # for classes, one that training never saw
    train, test = slice(250), slice(250, None)
    model = (CARTClassifier if classify else CARTRegressor)(textbook=True, **engine)
    model.fit(X[train], y[train], w[train], test=(X[test], y[test], w[test]))

    def loss(leaves):
        predicted = model.prune(leaves=leaves).set_params(device="numpy").predict(X[test])
        return 1.0 * (predicted != y[test]) if classify else (predicted - y[test]) ** 2

    sequence = model.sequence_
    error, se = np.transpose([ratio_and_se(loss(k), loss(1), w[test]) for k in sequence["leaves"]])
    np.testing.assert_allclose(sequence["test_error"], error, rtol=1e-10)
    np.testing.assert_allclose(sequence["test_se"], se, rtol=1e-8, atol=1e-12)
    optimal = np.flatnonzero(error <= error.min() + 1e-12)[-1]
    assert model.get_n_leaves() == sequence["leaves"][optimal]
    within = sequence["leaves"][error <= error[optimal] + se[optimal]]
    assert model.prune(select="1se").get_n_leaves() == within.min()


@pytest.mark.parametrize("cv", [KFold(3, shuffle=True, random_state=0), TimeSeriesSplit(3)])
def test_cross_validation_equals_refitting(cv):
    X, y = friedman(200)
    w = np.random.default_rng(1).integers(1, 5, 200).astype(float)
    sequence = CARTRegressor(textbook=True, cv=cv).fit(X, y, w).sequence_
    typical = np.append(np.sqrt(sequence["alpha"][:-1] * sequence["alpha"][1:]), np.inf)
    predictions, rows = [], []
    for train, test in cv.split(X):
        fold = CARTRegressor(textbook=True, cv=None).fit(X[train], y[train], w[train])
        share = w[train].sum() / w.sum()
        predictions.append([fold.prune(alpha=alpha * share).predict(X[test]) for alpha in typical])
        rows.extend(test)
    root_loss = (y[rows] - np.average(y, weights=w)) ** 2
    expected = [
        ratio_and_se((p - y[rows]) ** 2, root_loss, w[rows]) for p in np.hstack(predictions)
    ]
    found = np.column_stack([sequence["test_error"], sequence["test_se"]])
    np.testing.assert_allclose(found, expected, rtol=1e-9)


def test_repeating_folds_does_not_shrink_the_standard_error():
    X, y = friedman(200)
    folds = list(KFold(4).split(X))
    once, thrice = (CARTRegressor(cv=folds * k).fit(X, y).sequence_ for k in (1, 3))
    np.testing.assert_allclose(thrice["test_se"], once["test_se"], rtol=1e-9)


def test_tiny_errors_keep_their_digits(engine):
    """The last splits remove about 1e-16 of the root's risk."""
    X = np.tile(np.arange(8.0), 6)[:, None]
    y = 1e8 * (X[:, 0] > 3) + X[:, 0]
    noisy = y + np.tile([0.5, -0.5, 0.25], 16)
    model = CARTRegressor(min_samples_split=2, **engine).fit(X, y, test=(X, noisy))
    expected = ratio_and_se((noisy - y) ** 2, (noisy - y.mean()) ** 2, 1)
    assert model.sequence_["test_error"][0] == pytest.approx(expected[0], rel=1e-9, abs=0)
    assert model.sequence_["test_se"][0] == pytest.approx(expected[1], rel=1e-6, abs=0)
    assert model.get_n_leaves() == 8


@pytest.mark.parametrize("cv", [5, GroupKFold(5)])
def test_groups_keep_copies_of_a_row_from_leaking(cv):
    rng = np.random.default_rng(0)
    group = np.repeat(np.arange(60), 5)
    X, y = rng.random((60, 2))[group], rng.random(60)[group]
    assert CARTRegressor(cv=5, min_samples_split=2).fit(X, y).sequence_["test_error"][0] < 0.2
    grouped = CARTRegressor(cv=cv, min_samples_split=2).fit(X, y, groups=group.astype(str))
    assert grouped.sequence_["test_error"][0] > 1


def test_folds_keep_class_shares():
    """Were they not kept, the majority of some training folds would flip."""
    y = np.repeat(["a", "b"], [110, 100])
    for seed in range(10):
        model = CARTClassifier(random_state=seed).fit(np.zeros((210, 1)), y)
        assert model.sequence_["test_error"].tolist() == [1]


def test_random_state_decides_the_folds():
    X, y = friedman(150)
    errors = [CARTRegressor(random_state=s).fit(X, y).sequence_["test_error"] for s in (1, 1, 2)]
    assert errors[0].tolist() == errors[1].tolist() != errors[2].tolist()


def test_rows_of_no_weight_are_absent(engine):
    X, y = friedman(200)
    w = np.random.default_rng(0).integers(0, 3, 200).astype(float)
    y[w == 0] = 1e300
    fit = CARTRegressor(cv=3, **engine).fit
    expected = CARTRegressor(cv=3, device="numpy").fit(X[w > 0], y[w > 0], w[w > 0])
    assert_same_bits(fit(X, y, w), expected)


def test_a_weight_counts_as_copies():
    X, y = friedman(120)
    y, copies = np.round(y), np.random.default_rng(0).integers(1, 4, 120)
    rows = np.repeat(np.arange(120), copies)
    weighted = CARTRegressor(textbook=True, min_samples_split=2, cv=3).fit(X, y, copies)
    repeated = CARTRegressor(textbook=True, min_samples_split=2, cv=3).fit(
        X[rows], y[rows], groups=rows
    )
    for name, column in weighted.sequence_.items():
        np.testing.assert_allclose(column, repeated.sequence_[name], rtol=1e-9, err_msg=name)


@pytest.mark.parametrize("power", [-1000, -500, 500, 1000])
def test_units_change_nothing(power):
    X, y = friedman(100)
    cv = ShuffleSplit(2, random_state=0)
    plain, scaled = (CARTRegressor(cv=cv).fit(X, y * 2.0**p) for p in (0, power))
    unitless = [{k: v for k, v in m.sequence_.items() if k != "alpha"} for m in (plain, scaled)]
    assert_same_table(*unitless)
    assert scaled.predict(X).tolist() == (plain.predict(X) * 2.0**power).tolist()


@pytest.mark.parametrize("classify", [False, True])
def test_the_largest_tree_predicts_before_its_sequence_is_worked_out(classify):
    X, y = friedman(400)
    y = y // 8 if classify else y
    estimator = CARTClassifier if classify else CARTRegressor
    model = estimator(cv=None).fit(X, y)
    predicted = model.predict(X)
    assert "steps" not in vars(model._model.sequence)
    assert model.sequence_["leaves"][0] == model.get_n_leaves()
    assert model.sequence_["alpha"][1] > 0
    np.testing.assert_array_equal(model.prune(alpha=0).predict(X), predicted)


@pytest.mark.parametrize("classify", [False, True])
def test_folds_tested_on_other_threads_give_the_same_bits(classify, engine, monkeypatch):
    X, y = friedman(150)
    y = y // 8 if classify else y
    estimator = CARTClassifier if classify else CARTRegressor
    expected = estimator(cv=4, cv_repeats=2, device="numpy").fit(X, y)
    monkeypatch.setattr("gpucart.cart.fitting._SMALL_TREE", 0)
    found = estimator(cv=4, cv_repeats=2, **engine | {"n_jobs": 4}).fit(X, y)
    assert_same_bits(found, expected)
