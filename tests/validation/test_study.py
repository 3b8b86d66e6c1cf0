"""Every model is read and tested by the same study."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import confusion_matrix, roc_auc_score
from sklearn.model_selection import GroupKFold, cross_val_predict

import gpucart
from gpucart import BoostingClassifier, BoostingRegressor, CARTRegressor, ForestRegressor
from gpucart.validation.study import read_study
from tests.support.engines import assert_same_table
from tests.support.mixed import as_classes
from tests.support.tables import friedman

X, Y = friedman(120)
W, GROUPS = 1.0 + np.arange(120) % 3, np.arange(120) // 4
SMALL = {"n_estimators": 3, "max_depth": 3, "device": "numpy"}


@pytest.mark.parametrize("cv", [3, np.arange(120) % 3, GroupKFold(3)])
def test_a_study_gives_the_same_folds_each_time(cv):
    study = read_study(CARTRegressor(cv=cv, random_state=None), X, Y, groups=GROUPS)
    first, second = ([rows.tolist() for _, rows in study.trials()] for _ in range(2))
    assert len(first) == 3
    assert first == second


@pytest.mark.parametrize("kind", [ForestRegressor, BoostingRegressor])
def test_an_ensemble_is_cross_validated_and_still_fits_all_rows(kind):
    tested, plain = kind(cv=GroupKFold(3), **SMALL).fit(X, Y, groups=GROUPS), kind(**SMALL)
    found = cross_val_predict(
        plain, X, Y, cv=GroupKFold(3).split(X, Y, GROUPS), params={"groups": GROUPS}
    )
    assert_allclose(tested.tests_["error"], [np.mean((found - Y) ** 2)])
    assert_array_equal(tested.predict(X), plain.fit(X, Y, groups=GROUPS).predict(X))
    assert len(plain.tests_) == 0


@pytest.mark.parametrize("kind", [ForestRegressor, BoostingRegressor])
def test_a_test_sample_and_evaluate_agree_with_predict(kind):
    test = X[80:], Y[80:], W[80:]
    model = kind(**SMALL).fit(X[:80], Y[:80], test=test)
    error = np.average((model.predict(test[0]) - test[1]) ** 2, weights=test[2])
    root_error = np.average((Y[:80].mean() - test[1]) ** 2, weights=test[2])
    found = model.evaluate(*test)
    assert_allclose([model.tests_["error"][0], found.mean_loss], error)
    assert found.error == pytest.approx(error / root_error)


def test_an_ensemble_of_classes_gets_a_class_report():
    y = as_classes(Y, 2)
    model = BoostingClassifier(**SMALL).fit(X[:80], y[:80])
    found, truth, shares = (
        model.evaluate(X[80:], y[80:], W[80:]),
        y[80:],
        model.predict_proba(X[80:]),
    )
    expected = confusion_matrix(truth, model.predict(X[80:]), sample_weight=W[80:])
    assert_allclose(found.classes.confusion, expected)
    assert found.classes.roc_auc == pytest.approx(
        roc_auc_score(truth, shares[:, 1], sample_weight=W[80:])
    )
    assert found.mean_loss == pytest.approx(1 - model.score(X[80:], truth, W[80:]))


@pytest.mark.parametrize("weights", [None, W])
def test_a_forest_draws_whole_groups_so_copies_cannot_leak_out_of_bag(weights):
    noise = np.random.default_rng(0).normal(size=30)[GROUPS]
    forest = ForestRegressor(n_estimators=20, oob_score=True, group_copies=False, device="numpy")
    assert forest.fit(X[GROUPS], noise, weights).oob_score_ > 0.8
    assert forest.fit(X[GROUPS], noise, weights, GROUPS).oob_score_ < 0.2
    assert np.ptp(forest.oob_prediction_.reshape(30, 4), axis=1).max() == 0


def test_comparing_is_a_library_call():
    tree = CARTRegressor(cv=3, device="numpy").fit(X, Y)
    table = gpucart.compare_with_ensembles(tree, X, Y, ensembles=[BoostingRegressor(**SMALL)])
    held = tree.held_out_predictions()
    own = np.mean((held["prediction"] - Y[held["row"]]) ** 2)
    rival = BoostingRegressor(cv=3, **SMALL).fit(X, Y).tests_["error"][0]
    assert_allclose(table["error"], [own, rival])
    assert_allclose(table["gain"], [0, own - rival])
    with pytest.raises(gpucart.InputError, match="for classification cannot rival"):
        gpucart.compare_with_ensembles(tree, X, Y, ensembles=[BoostingClassifier()])


def test_verifying_is_a_library_call():
    tree = CARTRegressor(cv=None, max_depth=2, device="numpy").fit(X, Y, W)
    fit = gpucart.verify(tree, X, Y, W)
    assert fit.agrees
    assert fit.r2 == pytest.approx(tree.score(X, Y, W))
    assert not gpucart.verify(tree, X, Y).agrees


@pytest.mark.parametrize("wrap", [np.asarray, pd.Series, pd.DatetimeIndex, list])
def test_time_folds_train_on_the_past(wrap):
    days = np.datetime64("2024-01-01", "s") + np.random.default_rng(0).permutation(GROUPS) * 86400
    folds = gpucart.time_folds(wrap(days), 3)
    assert [days[train].max() < days[test].min() for train, test in folds] == [True] * 3
    days[5] = "NaT"
    with pytest.raises(gpucart.InputError, match="missing in row 6"):
        gpucart.time_folds(wrap(days), 3)


@pytest.mark.parametrize("as_table", [np.asarray, lambda X: pd.DataFrame(X).add_prefix("x")])
def test_declared_codes_are_gaps_in_the_fit_and_in_scoring(as_table, tmp_path):
    is_gap, lacks_target = np.random.default_rng(0).random(X.shape) < 0.1, np.arange(120) % 10 == 0
    coded, blank = as_table(np.where(is_gap, -999, X)), as_table(np.where(is_gap, np.nan, X))
    settings = {"cv": 3, "device": "numpy"}
    found = CARTRegressor(missing_values=[-999], **settings).fit(
        coded, np.where(lacks_target, -999, Y)
    )
    expected = CARTRegressor(**settings).fit(blank[~lacks_target], Y[~lacks_target])
    assert_same_table(found.sequence_, expected.sequence_)
    found.save(tmp_path / "m.cart")
    assert_array_equal(gpucart.load(tmp_path / "m.cart").predict(coded), expected.predict(blank))


def test_codes_may_be_one_columns_own():
    frame = pd.DataFrame({"a": [0.0, 1, 2, 3] * 5, "b": ["?", "x", "y", "0"] * 5})
    tree = CARTRegressor(cv=None, missing_values={"a": 0, "b": ["?"]}).fit(frame, [0, 1, 5, 9] * 5)
    assert tree.nodes()["n_missing"][0] == 5
    assert tree._model.schema.columns.levels[1].tolist() == ["0", "x", "y"]
    digits = CARTRegressor(missing_values="x").fit({"a": ["1", "x", "30", "4"] * 5}, range(20))
    assert digits._model.schema.columns.levels == (None,)
    with pytest.raises(gpucart.InputError, match="missing_values"):
        CARTRegressor(missing_values={"c": 0}).fit(frame, np.arange(20))
