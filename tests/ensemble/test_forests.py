"""Forests against single trees, their own draws, and scikit-learn."""

import functools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import r2_score

from gpucart import CARTClassifier, CARTRegressor
from gpucart.engine.reference.engine import NumpyEngine
from gpucart.ensemble import out_of_bag
from gpucart.ensemble.sampling import Tosses, bootstrap
from gpucart.estimators.ensembles import ForestClassifier, ForestRegressor
from gpucart.targets import TARGETS
from gpucart.targets.reading import read_training
from tests.support.ensembles import PLAIN_FOREST, assert_same_ensemble, draws, estimates, table_for
from tests.support.tables import DATA, friedman, read

# Pruned by error, even the largest tree would lack splits that change no class.
PAIRS = [
    (ForestRegressor, CARTRegressor),
    (ForestClassifier, functools.partial(CARTClassifier, prune_by="impurity")),
]


@pytest.mark.parametrize(("kind", "single"), PAIRS)
def test_one_tree_with_all_rows_and_columns_is_the_unpruned_tree(kind, single, engine):
    (X, y), (new, _) = table_for(kind, 60), table_for(kind, 200, missing=0.4)
    w, limits = 1 + np.arange(60) % 3, {"min_samples_split": 6}
    forest = kind(
        n_estimators=1, bootstrap=False, surrogates="all", **PLAIN_FOREST, **limits, **engine
    )
    tree = single(cv=None, **limits).fit(X, y, w)
    assert_array_equal(estimates(forest.fit(X, y, w), new), estimates(tree, new))
    assert forest.get_n_leaves() == tree.get_n_leaves()
    primary = tree.importances()["as_primary"]
    assert_allclose(forest.feature_importances_, primary / primary.sum())


def test_a_chain_deeper_than_any_stack():
    table = read(DATA / "hard" / "deep_chain.csv")
    X, y = table.drop(columns="y"), table["y"]
    model = ForestClassifier(n_estimators=1, bootstrap=False, device="cpu", **PLAIN_FOREST).fit(
        X, y
    )
    assert model.get_n_leaves() == 1200
    assert_array_equal(model.predict(X), y)


@pytest.mark.parametrize(("kind", "single"), PAIRS)
def test_bagging_and_its_out_of_bag_rows_by_hand(kind, single):
    X, y = friedman(80, columns=4)
    X, y = X[:, 3:], y if single is CARTRegressor else y > 12  # one column leaves no ties
    forest = kind(n_estimators=4, max_depth=3, oob_score=True, **PLAIN_FOREST).fit(X, y)
    times = np.array([draws(80, 80).draw(number).weight for number in range(4)])
    tree = single(cv=None, min_samples_split=2, max_depth=3)
    each = np.array([estimates(tree.fit(X, y, w), X).reshape(80, -1) for w in times])
    assert_allclose(estimates(forest, X).reshape(80, -1), each.mean(axis=0))

    left_out, scored = times[:, :, None] == 0, (times == 0).any(axis=0)
    expected = (each * left_out).sum(axis=0)[scored] / left_out.sum(axis=0)[scored]
    if single is CARTRegressor:
        found = forest.oob_prediction_[:, None]
        errors = ((y[scored] - guess) ** 2 for guess in (expected[:, 0], y.mean()))
        assert forest.oob_score_ == pytest.approx(1 - np.divide(*map(np.sum, errors)))
    else:
        found = forest.oob_decision_function_
        assert forest.oob_score_ == pytest.approx((expected.argmax(axis=1) == y[scored]).mean())
    assert_allclose(found[scored], expected)
    assert np.isnan(found[~scored]).all()
    assert f"leaves out {(~scored).sum()} of the 80 rows" in forest.summary()


def test_out_of_bag_error_does_not_flatter_noise():
    X, y = friedman(400)[0], np.random.default_rng(1).normal(size=400)
    model = ForestRegressor(n_estimators=40, oob_score=True, device="cpu", **PLAIN_FOREST).fit(X, y)
    assert model.score(X, y) > 0.7
    assert model.oob_score_ == pytest.approx(r2_score(y, model.oob_prediction_))
    assert model.oob_score_ < 0.05
    assert not hasattr(ForestRegressor(n_estimators=1).fit(X[:9], y[:9]), "oob_score_")


@pytest.mark.parametrize("rate", [1, 0.3])
def test_the_bootstrap_is_poisson_and_independent(rate):
    n = 100_000
    first, second = (draws(n, rate * n).draw(number) for number in (0, 1))
    assert_array_equal(first.rows, np.flatnonzero(first.weight))
    shares = np.bincount(first.weight.astype(int))[:4] / n
    assert_allclose(shares, np.exp(-rate) * rate ** np.arange(4) / [1, 1, 2, 6], atol=0.005)
    for other in (second.weight, np.roll(first.weight, 1), draws(n, n, seed=1).draw(0).weight):
        assert abs(np.corrcoef(first.weight, other)[0, 1]) < 0.012


def weighted_draws(w, expected):
    sample, _ = read_training(np.zeros((len(w), 1)), np.zeros(len(w)), w, None, TARGETS["squared"])
    return bootstrap(NumpyEngine(), sample, None, 0, expected), sample.w


@pytest.mark.parametrize("rate", [1, 0.3])
def test_weights_steer_the_draw_and_count_once(rate):
    kinds = np.repeat([0, 1, 2], [100_000, 60_000, 40_000])
    w = np.array([1, 4, 30])[kinds]
    drawing, scaled = weighted_draws(w, rate * len(w))
    weight = drawing.draw(0).weight
    for kind in range(3):
        own = kinds == kind
        times = min(rate * w[own][0] / w.mean(), 2.3)
        assert (weight[own] == 0).mean() == pytest.approx(np.exp(-times), abs=0.007)
        assert weight[own].mean() == pytest.approx(rate * scaled[own][0], rel=0.05)


def test_a_few_outsized_weights_crowd_no_row_out():
    w = np.r_[np.full(3, 1e9), np.ones(997)]
    assert len(weighted_draws(w, 1000)[0].draw(0).rows) == pytest.approx(632, abs=50)


def test_equal_weights_are_as_none():
    X, y = friedman(60)
    plain, weighted = (ForestRegressor(n_estimators=3).fit(X, y, w) for w in (None, [4] * 60))
    assert_array_equal(weighted.predict(X), plain.predict(X))


def test_weighted_forests_have_the_same_bits(engine):
    X, y = table_for(ForestClassifier, 90)
    w = np.random.default_rng(0).lognormal(0, 2, 90) * (np.arange(90) % 7 > 0)
    forest = functools.partial(ForestClassifier, n_estimators=3, max_depth=3, oob_score=True)
    assert_same_ensemble(forest(**engine).fit(X, y, w), forest(device="numpy").fit(X, y, w))


def test_full_trees_follow_weights_and_out_of_bag_rows_say_how_well():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(8000, 2))
    y = X[:, 0] + rng.normal(size=8000) > 1.2
    w = np.where(y, 20, 1)
    forest = ForestClassifier(oob_score=True, device="cpu")
    forest.fit(X[:4000], y[:4000], w[:4000])
    assert forest.predict(X[4000:])[y[4000:]].mean() > 0.75
    held_out = forest.score(X[4000:], y[4000:], w[4000:])
    assert forest.oob_score_ == pytest.approx(held_out, abs=0.06)


def test_out_of_bag_error_makes_up_for_heavy_rows_being_scored_seldom():
    y = np.arange(4000) % 5 == 0
    stump = ForestClassifier(n_estimators=1, oob_score=True)
    stump.fit(np.zeros((4000, 1)), y, np.where(y, 16, 1))  # the fifth has 80% of the weight
    assert stump.oob_score_ == pytest.approx(0.8, abs=0.05)


def test_a_subsample_takes_its_share_and_is_never_empty():
    assert draws(100_000, 25_000, Tosses).draw(0).mean() == pytest.approx(0.25, abs=0.005)
    assert all(draws(3, 1e-9, Tosses).draw(number).any() for number in range(50))


def test_drawing_columns_spreads_the_splits():
    X, _ = friedman(200)
    fit = lambda count: ForestRegressor(max_features=count, max_depth=1).fit(X, X[:, 2])  # noqa: E731
    assert fit(None).feature_importances_.tolist() == [0, 0, 1, 0, 0, 0]
    assert len(set(fit(1)._model.trees.steps["feature"])) == 6


def test_bagging_favours_no_column_for_its_place():
    X, y = friedman(300)
    model = ForestRegressor(n_estimators=60, max_features=None, device="cpu").fit(X[:, [3, 3]], y)
    assert model.feature_importances_[0] == pytest.approx(0.5, abs=0.15)


def test_a_forest_takes_18_bytes_a_node():
    model = ForestRegressor(n_estimators=2, device="cpu").fit(*friedman(500))
    assert model._model.trees.tree_bytes.sum() <= 18 * 2 * model.get_n_leaves()


def shrunk_by_hand(tree, X, strength):
    """From a single tree's nodes, as Agarwal and others write it."""
    grown = tree._fitted.tree
    nodes, means = grown.nodes, grown.class_weight / grown.nodes["weight"][:, None]
    means = means if means.shape[1] else tree._fitted.schema.labelled(nodes["value"])[:, None]
    values = means.copy()
    for parent, right in zip(grown.shape.inner, grown.shape.right, strict=True):
        kept = nodes["n"][parent] / (nodes["n"][parent] + strength)
        for child in (parent + 1, right):
            values[child] = values[parent] + (means[child] - means[parent]) * kept
    return values[nodes["size"] == 1][tree.apply(X) - 1]


@pytest.mark.parametrize(("kind", "single"), PAIRS)
def test_leaves_are_shrunk_towards_their_ancestors(kind, single):
    X, y = friedman(90, columns=4)
    X, y = X[:, 3:], y if single is CARTRegressor else np.digitize(y, [10, 14])
    forest = kind(n_estimators=3, min_samples_leaf=1, leaf_shrink=7).fit(X, y)
    times, tree = (
        (draws(90, 90).draw(k).weight for k in range(3)),
        single(cv=None, min_samples_split=2),
    )
    expected = np.mean([shrunk_by_hand(tree.fit(X, y, w), X, 7) for w in times], axis=0)
    assert_allclose(estimates(forest, X).reshape(90, -1), expected)


@pytest.mark.parametrize("kind", [ForestRegressor, ForestClassifier])
def test_the_strength_is_the_best_out_of_bag(kind):
    X, y = friedman(200)
    y = y + 4 * np.random.default_rng(0).normal(size=200)
    y = y if kind is ForestRegressor else y > 12
    forest = functools.partial(kind, n_estimators=12, oob_score=True, device="cpu")
    fits = {s: forest(leaf_shrink=s).fit(X, y) for s in (1, 3, 10, 30, 100)}
    best, chosen = min(fits, key=lambda s: fits[s].tests_["squared_error"][0]), forest().fit(X, y)
    assert 1 < chosen.leaf_shrink_ == best < 100
    assert_same_ensemble(chosen, fits[best])
    assert forest(bootstrap=False, oob_score=False).fit(X, y).leaf_shrink_ == 0


def test_noise_is_not_fitted_and_out_of_bag_rows_say_so():
    X, y = friedman(1400)[0], np.random.default_rng(1).normal(size=1400)
    model = ForestRegressor(oob_score=True, device="cpu").fit(X[:400], y[:400])
    assert abs(model.score(X[400:], y[400:])) < 0.02 > abs(model.oob_score_)


def test_no_class_is_impossible():
    x = np.random.default_rng(0).normal(size=(60, 1))
    assert ForestClassifier(n_estimators=9).fit(x, x[:, 0] > 0).predict_proba(x).min() > 0


@pytest.mark.parametrize("jury_rows", [200, 1000])
def test_a_signal_ranks_far_above_noise(jury_rows, monkeypatch):
    monkeypatch.setattr(out_of_bag, "_JURY_ROWS", jury_rows)
    rng = np.random.default_rng(0)
    flag = rng.integers(0, 2, 600)
    X, y = np.c_[flag, rng.normal(size=600)], np.where(rng.random(600) < 0.75, flag, 1 - flag)
    assert ForestClassifier(device="cpu").fit(X, y).feature_importances_[0] > 0.75


def test_copies_do_not_leak_out_of_bag_and_are_drawn_by_weight():
    rng = np.random.default_rng(0)
    X, y = np.tile(rng.normal(size=(150, 4)), (3, 1)), np.tile(rng.integers(0, 2, 150), 3)
    forest = ForestClassifier(n_estimators=30, oob_score=True, device="cpu")
    assert forest.fit(X, y, rng.uniform(1, 3, 450)).oob_score_ < 0.62  # the labels are coin flips
    forest.set_params(**PLAIN_FOREST).fit(X, y, np.where(y, 9, 1))
    assert forest.predict_proba(rng.normal(size=(300, 4)))[:, 1].mean() > 0.7


def test_a_numpy_count_of_trees_cannot_overflow():
    forest = ForestRegressor(n_estimators=np.int8(5), max_depth=2).fit(*friedman(40))
    assert "5 trees" in forest.summary()


@pytest.fixture(autouse=True)
def _compare_with_unsmoothed_trees(monkeypatch):
    monkeypatch.setattr("gpucart.targets.classes._SMOOTHING", 0.0)
