"""Contributions against Shapley's definition and against shap, and `gpucart score --reasons`."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import gpucart
from gpucart import (
    BoostingClassifier,
    BoostingRegressor,
    CARTClassifier,
    CARTRegressor,
    ForestClassifier,
    ForestRegressor,
)
from gpucart.cli import commands
from gpucart.model import contributions
from tests.support.mixed import as_classes, mixed, sides
from tests.support.tables import DATA, friedman


def dated(n, seed):
    X, y = mixed(n, seed)
    days = np.random.default_rng(seed).integers(0, 99, n)
    return X.assign(day=np.datetime64("2020-01-01") + days), y + (days > 50)


def shapley_by_definition(model, X, leaf_values):
    """From the public tables. A split on a column outside the coalition averages its sides."""
    nodes, surrogates = model.nodes(), model.surrogates()

    def expected(node, known):
        if nodes["leaf"][node]:
            return np.full(len(X), leaf_values[node])
        children = nodes["left"][node], nodes["right"][node]
        left, right = (expected(child, known) for child in children)
        if nodes["feature_name"][node] not in known:
            return np.average([left, right], axis=0, weights=nodes["weight"][list(children)])
        side = sides(nodes, node, X)
        for i in np.flatnonzero(surrogates["node"] == node):
            side = np.where(np.isnan(side), sides(surrogates, i, X), side)
        side[np.isnan(side)] = nodes["default"][node] == children[1]
        return np.where(side, right, left)

    names, p = list(X), X.shape[1]
    subsets = (itertools.combinations(names, size) for size in range(p + 1))
    worth = {frozenset(known): expected(0, known) for known in itertools.chain(*subsets)}
    values = [
        sum(
            (worth[known | {name}] - worth[known]) / (p * math.comb(p - 1, len(known)))
            for known in worth
            if name not in known
        )
        for name in names
    ]
    return np.column_stack([*values, worth[frozenset()]])


@pytest.mark.parametrize("seed", range(4))
def test_a_tree_gives_shapley_values(seed):
    X, y = mixed(150, seed)
    weights = np.random.default_rng(seed).random(150) if seed % 2 else None
    model = CARTRegressor(cv=None, max_depth=4 + seed, device="numpy").fit(X, y, weights)
    new = mixed(40, seed + 9)[0]
    expected = shapley_by_definition(model, new, model.nodes()["value"])
    np.testing.assert_allclose(model.contributions(new), expected, atol=1e-12)


@pytest.mark.parametrize("kind", [CARTRegressor, ForestRegressor])
def test_they_are_shaps(kind):
    shap = pytest.importorskip("shap")
    X, y = friedman(300, 12)
    tree = CARTRegressor(cv=None, min_samples_split=10, device="numpy").fit(X, y)
    explainer = shap.TreeExplainer(tree.to_shap())
    if kind is ForestRegressor:  # whose trees are all that one
        alike = {"bootstrap": False, "max_features": None, "min_samples_leaf": 1}
        tree = kind(n_estimators=3, min_samples_split=10, device="numpy", **alike).fit(X, y)
    found = tree.contributions(X)
    np.testing.assert_allclose(found[:, :-1], explainer.shap_values(X), atol=1e-9)
    np.testing.assert_allclose(found[:, -1], explainer.expected_value.item())


def fitted(kind, n_classes, **settings):
    X, y = dated(200, 1)
    size = {"cv": None} if kind.__name__.startswith("CART") else {"n_estimators": 4}
    model = kind(max_depth=4, random_state=0, **size, **settings)
    return model.fit(X, as_classes(y, n_classes) if n_classes else y * 1e6), dated(70, 2)[0]


MODELS = [(kind, 0) for kind in (CARTRegressor, ForestRegressor, BoostingRegressor)]
MODELS += itertools.product((CARTClassifier, ForestClassifier, BoostingClassifier), (2, 3))


@pytest.mark.parametrize(("kind", "n_classes"), MODELS)
def test_they_add_up_to_the_prediction_after_saving_too(kind, n_classes, tmp_path, monkeypatch):
    monkeypatch.setattr(contributions, "_TOURED_BYTES", 1000)
    model, X = fitted(kind, n_classes, device="numpy")
    if kind is BoostingClassifier:
        expected = model.decision_function(X)
    elif n_classes:
        expected = model.predict_proba(X)[:, 1 if n_classes == 2 else slice(None)]
    else:
        expected = model.predict(X)
    found = model.contributions(X)
    assert found.shape == (*expected.shape, X.shape[1] + 1)
    np.testing.assert_allclose(found.sum(axis=-1), expected, atol=1e-12 * np.abs(expected).max())
    assert np.ptp(found[..., -1], axis=0).max() == 0
    model.save(tmp_path / "m.cart")
    np.testing.assert_array_equal(gpucart.load(tmp_path / "m.cart").contributions(X), found)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize(("kind", "n_classes"), [(ForestClassifier, 3), (BoostingRegressor, 0)])
def test_every_engine_gives_the_same_bits(kind, n_classes, device):
    model, X = fitted(kind, n_classes, device="numpy")
    expected = model.contributions(X)
    assert model.set_params(device=device).contributions(X).tobytes() == expected.tobytes()


def test_a_bare_root_and_an_unused_column_get_nothing():
    X, y = friedman(50)
    model = CARTRegressor(cv=None, max_depth=1, device="numpy").fit(X, y)
    assert np.count_nonzero(model.contributions(X)[:, :-1].any(axis=0)) == 1
    np.testing.assert_allclose(model.prune(leaves=1).contributions(X[:1]), [[0] * 6 + [y.mean()]])


def test_a_path_of_a_thousand_splits():
    x = np.arange(1000.0)
    X, y = np.column_stack([x, x % 7]), x % 2
    model = CARTRegressor(cv=None, min_samples_split=2, device="numpy").fit(X[:, :1], y)
    assert model.get_depth() > 900
    np.testing.assert_allclose(model.contributions(X[:9, :1]), np.c_[y[:9] - 0.5, [0.5] * 9])


def test_an_ensemble_of_format_version_1_says_what_it_lacks():
    model = gpucart.load(DATA / "models" / "forest-1.cart")
    with pytest.raises(gpucart.InputError, match="version 1 lacks; fit the model again"):
        model.contributions(np.zeros((1, model.n_features_in_)))


@pytest.mark.parametrize(("kind", "n_classes"), [(CARTRegressor, 0), (BoostingClassifier, 3)])
def test_reasons_are_the_largest_contributions(kind, n_classes, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, X = fitted(kind, n_classes, device="numpy")
    model.save("m.cart")
    X.to_parquet("new.parquet")
    line = "score m.cart new.parquet --reasons 9 --out o.parquet"
    assert CliRunner().invoke(commands, line.split()).exit_code == 0
    scored, found = pd.read_parquet("o.parquet"), model.contributions(X)
    if n_classes:
        found = found[np.arange(len(X)), np.searchsorted(model.classes_, scored["PREDICTION"])]
    assert "REASON_6" not in scored
    effects = scored.filter(like="_EFFECT").to_numpy()
    assert (np.diff(np.abs(effects), axis=1) <= 0).all()
    for row, rank in np.ndindex(effects.shape):
        name = scored[f"REASON_{rank + 1}"][row]
        assert effects[row, rank] == (found[row, list(X).index(name)] if name else 0)


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (CARTClassifier(cv=None), "probability of 2"),
        (BoostingClassifier(n_estimators=1), "log odds of 2"),
        (BoostingRegressor(n_estimators=1, loss="gamma"), "logarithm of the prediction"),
        (BoostingRegressor(n_estimators=1, loss="quantile"), "prediction"),
    ],
)
def test_the_report_says_what_the_effects_are_on(model, expected, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X = pd.DataFrame({"x": np.arange(40)})
    model.set_params(device="numpy").fit(X, 1 + X["x"] // 20).save("m.cart")
    X.to_csv("new.csv", index=False)
    line = "score m.cart new.csv --reasons 1 --out o.csv --device numpy"
    assert f"effects are on the {expected}." in CliRunner().invoke(commands, line.split()).stdout
