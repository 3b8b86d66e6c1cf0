"""A single tree beside the ensembles, and the stability of its top splits."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.model_selection import KFold, TimeSeriesSplit

from gpucart import CARTClassifier, CARTRegressor, InputError, split_stability
from gpucart.analysis import comparison
from gpucart.analysis.comparison import compare
from gpucart.estimators.ensembles import BoostingClassifier, BoostingRegressor, ForestRegressor
from gpucart.report.judging import comparison_lines, stability_lines
from gpucart.validation.study import read_study
from tests.support.engines import assert_same_table
from tests.support.ensembles import PLAIN_BOOSTING, draws
from tests.support.mixed import as_classes, mixed
from tests.support.tables import friedman

X, Y = friedman(150)
WEIGHTS = 1.0 + np.arange(150) % 3
RIVALS = [
    ForestRegressor(n_estimators=3, max_depth=3, max_features=3),
    BoostingRegressor(n_estimators=8, learning_rate=0.4, subsample=0.8),
]


def compared(tree, X, y, rivals, w=None, test=None, groups=None):
    tree.fit(X, y, w, groups, test=test)
    return compare(tree._model, read_study(tree, X, y, w, groups, test=test), tree, rivals)


def stable(tree, X, y, count=20):
    table = split_stability(tree.fit(X, y), X, y, n_samples=count)
    return table, "\n".join(stability_lines(tree._model, table, count))


@pytest.mark.parametrize("cv", [KFold(3), TimeSeriesSplit(2)])
def test_the_ensembles_get_the_trees_own_folds(cv):
    tree = CARTRegressor(cv=cv)
    found = compared(tree, X, Y, RIVALS, WEIGHTS)
    held = tree.held_out_predictions()
    y, w, unit = Y[held["row"]], WEIGHTS[held["row"]], tree._model.schema.units.mean_loss
    tree_losses = (held["prediction"] - y) ** 2
    assert unit(found.tree.error) == pytest.approx(np.average(tree_losses, weights=w))
    assert found.tree.error / found.root_error == pytest.approx(tree._model.test_error()[0])
    for rival, model in zip(found.rivals, RIVALS, strict=True):
        by_fold = [clone(model).fit(X[a], Y[a], WEIGHTS[a]).predict(X[b]) for a, b in cv.split(X)]
        losses = (np.concatenate(by_fold) - y) ** 2
        assert unit(rival.error) == pytest.approx(np.average(losses, weights=w))
        assert unit(rival.gain) == pytest.approx(np.average(tree_losses - losses, weights=w))
        alone = clone(model).set_params(cv=cv).fit(X, Y, WEIGHTS)._model
        assert alone.tests[-1].error == rival.error


def test_classes_on_a_test_sample():
    y, tree, model = (
        as_classes(Y, 3),
        CARTClassifier(textbook=True),
        BoostingClassifier(n_estimators=3),
    )
    train, test = (X[:90], y[:90]), (X[90:], y[90:])
    found = compared(tree, *train, [model], test=test)
    gains = 1.0 * (model.fit(*train).predict(test[0]) == test[1]) - (tree.predict(X[90:]) == y[90:])
    assert found.tree.error == pytest.approx(1 - tree.score(*test))
    assert found.rivals[0].gain == pytest.approx(gains.mean())
    assert found.rivals[0].gain_se == pytest.approx(gains.std() / 60**0.5)
    assert "on the same 60 held-out rows" in comparison_lines(found)[0]


def test_a_tree_pruned_by_impurity_is_compared_by_the_brier_score():
    y, model = as_classes(Y, 3).astype(object), BoostingClassifier(n_estimators=3)
    y[-1] = "unheard of"
    train, test = (X[:90], y[:90]), (X[90:], y[90:])
    tree = CARTClassifier(prune_by="impurity")
    found, truth = compared(tree, *train, [model], test=test), test[1][:, None] == np.unique(y)
    for line, fitted in ((found.tree, tree), (found.rivals[0], model.fit(*train))):
        shares = pd.DataFrame(fitted.predict_proba(test[0]), columns=fitted.classes_)
        errors = shares.reindex(columns=np.unique(y), fill_value=0).to_numpy() - truth
        assert line.error == pytest.approx((errors**2).sum(axis=1).mean())
    assert "Brier score" in comparison_lines(found)[1]
    assert model.fit(*train, test=test).tests_["squared_error"][0] == found.rivals[0].error


def test_two_classes_are_compared_by_the_usual_brier_score():
    y, tree = as_classes(Y, 2), CARTClassifier()
    found = compared(tree, X[:90], y[:90], [], test=(X[90:], y[90:]))
    errors = tree.predict_proba(X[90:])[:, 1] - (y[90:] == tree.classes_[1])
    assert f"{(errors**2).mean():.4f}" in comparison_lines(found)[2]


def test_copies_of_a_row_in_its_group_add_no_certainty():
    rows, model = (
        np.arange(60).repeat(5),
        [BoostingRegressor(**PLAIN_BOOSTING | {"n_estimators": 3})],
    )
    once, copied = (
        compared(CARTRegressor(cv=2, min_samples_split=2), X[at], Y[at], model, groups=at)
        for at in (np.arange(60), rows)
    )
    assert copied.rivals[0].gain_se == pytest.approx(once.rivals[0].gain_se)

    tree = CARTRegressor(cv=None, max_depth=1)
    once, copied = (
        split_stability(tree.fit(X[at], Y[at]), X[at], Y[at], groups=groups, n_samples=20)
        for at, groups in ((np.arange(60), None), (rows, rows))
    )
    assert_same_table(copied, once)


def test_the_ensembles_do_not_get_a_barred_column():
    model = [BoostingRegressor(n_estimators=3, max_features=None)]
    barred = compared(CARTRegressor(cv=2, penalties={6: 1}), np.column_stack([X, Y]), Y, model)
    assert barred.rivals == compared(CARTRegressor(cv=2), X, Y, model).rivals


def test_no_more_folds_are_used_than_needed(monkeypatch):
    repeated = compared(CARTRegressor(cv=2, cv_repeats=2), X, Y, RIVALS[:1])
    assert repeated.source.startswith("150 held-out rows, from 2 folds")
    monkeypatch.setattr(comparison, "ENOUGH_ROWS", 40)
    assert compared(CARTRegressor(cv=5), X, Y, RIVALS[:1]).source.startswith("60 held-out rows")


def test_the_verdict_follows_the_table():
    model, step = [BoostingRegressor(n_estimators=30, learning_rate=0.3)], 1.0 * (X[:, 0] > 0.5)
    for y, verdict in ((Y, "An ensemble would remove"), (step, "Neither ensemble beats")):
        assert verdict in " ".join(comparison_lines(compared(CARTRegressor(cv=2), X, y, model)))


def test_unlike_things_are_not_compared():
    with pytest.raises(InputError, match="no priors or costs"):
        compared(CARTClassifier(cv=2, priors="equal"), X, Y > 12, [])
    with pytest.raises(InputError, match="tested on other rows"):
        compared(CARTRegressor(cv=2, random_state=None), X, Y, RIVALS)


def test_stability_by_hand():
    tree = CARTRegressor(cv=None, max_depth=2)
    table, _ = stable(tree, X, Y)
    nodes, stump = tree.nodes(), CARTRegressor(cv=None, max_depth=1)
    left = X[:, nodes["feature"][0]] <= nodes["threshold"][0]
    assert table["path"].tolist() == ["root", "L", "R"]
    agreed = []
    for line, inside in enumerate([True, left, ~left]):
        roots = [
            stump.fit(X, Y, draws(150, 150).draw(n).weight * inside).nodes() for n in range(20)
        ]
        feature, cut = (np.array([r[name][0] for r in roots]) for name in ("feature", "threshold"))
        agreed.append(same := feature == nodes["feature"][table["node"][line]])
        assert table["same_variable"][line] == same.mean()
        assert table["with_ancestors"][line] == (same & agreed[0]).mean()
        assert (
            cut[same].min() <= table["cut_low"][line] < table["cut_high"][line] <= cut[same].max()
        )
        assert table["rival_share"][line] == np.bincount(feature[~same], minlength=1).max() / 20
    assert 0 < table["with_ancestors"].min() < 1


def test_stability_is_the_same_on_every_engine(engine):
    X, y = mixed(80)
    settings = {"cv": None, "max_depth": 2, "priors": [0.2, 0.8], "prune_by": "impurity"}
    found, expected = (
        stable(CARTClassifier(**settings, **where), X, as_classes(y, 2), 4)[0]
        for where in (engine, {"device": "numpy"})
    )
    assert_same_table(found, expected)


def test_stability_needs_the_training_table():
    tree = CARTRegressor(cv=None, max_depth=2).fit(X, Y)
    for other in ((X[:100], Y[:100]), (X[:, :3], Y), (X[:, ::-1], Y)):
        with pytest.raises(InputError, match="the same table"):
            split_stability(tree, *other)


@pytest.mark.parametrize("limit", [{"min_samples_leaf": 20}, {"min_samples_split": 150}])
def test_limits_on_size_do_not_unsettle_a_sure_split(limit):
    y = 1.0 * (X[:, 0] > np.sort(X[:, 0])[-27])
    tree = CARTRegressor(cv=None, max_depth=1, **limit)
    table, _ = stable(tree, X, y)
    assert table["same_variable"][0] == 1
    assert table["cut_low"][0] <= tree.nodes()["threshold"][0] <= table["cut_high"][0]


def test_a_sure_split_and_a_toss_up():
    rng = np.random.default_rng(0)
    x, shop = rng.random(400), rng.choice(list("abcd"), 400)
    X = pd.DataFrame({"shop": shop, "x": x, "twin": x + rng.normal(size=400) * 0.003})
    y = 10 * np.isin(shop, ["a", "c"]) + x + rng.normal(size=400) * 0.2
    table, text = stable(CARTRegressor(cv=None, max_depth=2), X, y, 40)
    assert_allclose([table["same_variable"][0], table["same_split"][0]], 1)
    assert table["same_variable"][1:].max() < 0.9
    assert set(table["rival"][1:]) <= {"x", "twin"}
    assert "100% the same" in text
    assert "has no split" in stable(CARTRegressor(cv=None), X, np.zeros(400))[1]
