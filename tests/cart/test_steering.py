"""Forced splits, collapsed nodes, least leaf weights and penalties."""

import numpy as np
import pandas as pd
import pytest

from gpucart import CARTClassifier, CARTRegressor, InputError
from tests.support.engines import assert_same_table
from tests.support.mixed import as_classes, as_counts, assert_same_model, mixed, rows_by_node, sides

X, Y = mixed(150)


def grow(X=X, y=Y, **settings):
    return CARTRegressor(**{"cv": None} | settings).fit(X, y)


def root_gains(model):
    nodes, others = model.nodes(), model.competitors().to_pandas().query("node == 0")
    return {nodes["feature_name"][0]: nodes["gain"][0]} | dict(
        others[["feature_name", "gain"]].values
    )


def test_forcing_what_would_be_chosen_changes_nothing(engine):
    free = grow(max_depth=4, max_competitors=2)
    nodes = free.nodes()
    at = {"": 0, "L": 1, "R": nodes["right"][0], "RL": nodes["right"][0] + 1}
    names = {path: nodes["feature_name"][node] for path, node in at.items()}
    cuts = {
        path: name
        if name == "shop"
        else (name, nodes["left_levels"][node] or nodes["threshold"][node])
        for (path, name), node in zip(names.items(), at.values(), strict=True)
    }
    for forced in (names, cuts):
        assert_same_model(
            grow(max_depth=4, max_competitors=2, forced_splits=forced, **engine), free
        )


@pytest.mark.parametrize(
    ("forced", "goes_left"),
    [
        (("debt", 0.25), X["debt"] <= 0.25),
        ((0, -1), X["age"] <= -1),
        (("shop", ["e", "a"]), X["shop"].isin(["a", "e"])),
        (("shop", "c"), X["shop"] == "c"),
        (("grade", "mid"), X["grade"] <= "mid"),
        (("grade", ["low", "mid"]), X["grade"] <= "mid"),
    ],
)
def test_a_forced_cut(forced, goes_left, engine):
    model = grow(forced_splits=forced, max_depth=3, **engine)
    nodes, rows = model.nodes(), rows_by_node(model, X)
    present = X[goes_left.name].notna()
    np.testing.assert_array_equal(sides(nodes, 0, X), np.where(present, ~goes_left, np.nan))
    assert nodes["n"].tolist() == list(map(len, rows))
    assert nodes["n_missing"][0] == (~present).sum()
    whole, *parts = (Y[m].var() * m.sum() for m in (present, goes_left, present & ~goes_left))
    assert root_gains(model) == pytest.approx(
        root_gains(grow()) | {goes_left.name: whole - sum(parts)}
    )
    surrogates = model.surrogates()
    for i in np.flatnonzero(surrogates["node"] == 0):
        agreed = sides(surrogates, i, X) == sides(nodes, 0, X)
        assert surrogates["agreement"][i] == pytest.approx(agreed.sum() / present.sum())

    right = nodes["right"][0]
    below = grow(X.iloc[rows[right]], Y[rows[right]], max_depth=2).nodes()
    for name in ("feature", "threshold", "n", "value", "gain"):
        np.testing.assert_array_equal(nodes[name][right:], below[name])


@pytest.mark.parametrize("name", X.columns)
def test_a_forced_column_takes_its_best_cut(name, engine):
    model = grow(forced_splits=name, max_depth=1, penalties={name: 1}, **engine)
    assert model.nodes()["feature_name"][0] == name
    assert root_gains(model) == root_gains(grow())


def test_a_forced_split_with_priors():
    y = np.where(Y > 1, "q", "p")
    model = CARTClassifier(
        textbook=True, priors="equal", forced_splits=("debt", -0.5), max_depth=1, cv=3
    ).fit(X, y)
    left = rows_by_node(model, X)[1]
    mass = np.array([(y[left] == label).sum() / (y == label).sum() for label in "pq"])
    np.testing.assert_allclose(model.predict_proba(X)[left[0]], mass / mass.sum())


def test_a_fold_does_without_a_split_that_it_cannot_make():
    cut, folds = X["debt"].nlargest(2).mean(), np.arange(150) % 2
    held = folds == folds[X["debt"].argmax()]
    model = grow(forced_splits=("debt", cut), cv=folds).prune(depth=1)
    expected = grow(X[~held], Y[~held], max_depth=1).predict(X[held])
    np.testing.assert_array_equal(model.held_out_predictions()["prediction"][held], expected)


@pytest.mark.parametrize(
    ("forced", "message"),
    [
        (("age", 99), "'age' at the root cannot be made"),
        (("shop", list("abcde")), "'shop' at the root cannot be made"),
        (("shop", []), "'shop' at the root cannot be made"),
        (("grade", "high"), "'grade' at the root cannot be made"),
        ({"": ("age", 0), "L": ("age", 1)}, "'age' at 'L' cannot be made"),
        ({"": "age", "R": "age", "RR": "age"}, "'age' at 'RR' cannot be made"),
        ("aeg", "did you mean 'age'"),
        (("age", "old"), "must be a number"),
        (("age", np.nan), "must be a number"),
        (("age", 1, 2), r"a column or \(column, cut\)"),
        (("shop", ["a", "z"]), "no level 'z'"),
        (("shop", [["a"], ["b"]]), "no level"),
        (("grade", ["low", "high"]), "follow its order"),
        ({"age": 1}, "paths such as"),
        ({"L": "age"}, "not its parent"),
    ],
)
def test_impossible_forced_splits(forced, message):
    with pytest.raises(InputError, match=message):
        grow(forced_splits=forced, max_depth=2)


def test_collapse():
    model = grow().prune(leaves=12)
    nodes, rows = model.nodes(), rows_by_node(model, X)
    for node in np.flatnonzero(nodes["leaf"] == 0):
        expected = model.predict(X)
        expected[rows[node]] = Y[rows[node]].mean()
        np.testing.assert_allclose(model.collapse(node).predict(X), expected)
    stump = model.prune(depth=1).nodes()
    assert_same_table(model.collapse([1, nodes["right"][0]]).nodes(), stump)
    assert_same_table(model.collapse(1).collapse(2).nodes(), stump)
    assert_same_table(model.collapse(1).prune(leaves=12).nodes(), nodes)
    for bad in (-1, len(rows), len(rows) - 1, 0.5):
        with pytest.raises(InputError, match="node"):
            model.collapse(bad)


@pytest.mark.parametrize("weight", [0.3, 1, 1000])
@pytest.mark.parametrize("priors", [None, "data", [1, 20, 5]])
def test_equal_weights_make_a_least_weight_a_least_count(weight, priors, engine):
    estimator, y, settings = CARTRegressor, Y, {"cv": None, "max_depth": 4} | engine
    if priors:
        estimator, y = CARTClassifier, as_classes(Y, 3)
        settings |= {"priors": priors, "prune_by": "impurity"}
    found, expected = (
        estimator(**limit, **settings).fit(X, y, np.full(150, weight))
        for limit in ({"min_weight_leaf": 9 * weight}, {"min_samples_leaf": 9})
    )
    assert_same_model(found, expected)


def test_a_least_weight_counts_exposure_for_rates(engine):
    y, exposure = as_counts(Y)
    model = CARTRegressor(criterion="poisson", min_weight_leaf=30, cv=None, **engine)
    leaf = model.fit(X, y, np.full(150, 3), exposure=exposure).apply(X)
    assert 30 <= np.bincount(leaf, 3 * exposure)[1:].min() < 40


def test_a_penalty_changes_the_choice_but_not_the_gains(engine):
    gains = root_gains(grow(max_depth=1))
    first, second, *_ = gains
    even = 1 - gains[second] / gains[first]
    for penalty, winner in ((even - 0.001, first), (even + 0.001, second)):
        model = grow(penalties={first: penalty}, max_depth=1, **engine)
        assert model.nodes()["feature_name"][0] == winner
        assert root_gains(model) == gains
    barred = grow(penalties={first: 1}, **engine)
    assert first not in barred.nodes()["feature_name"]
    assert first in barred.surrogates()["feature_name"]


def test_a_level_penalty_keeps_an_identifier_from_winning(engine):
    table = pd.DataFrame({"id": np.arange(150).astype(str), "age": X["age"]})
    gains = root_gains(grow(table, max_depth=1, textbook=True))
    even = (1 - gains["age"] / gains["id"]) / (1 - 8 / 149)  # 150 rows take 8 bits
    for penalty, winner in ((even - 0.001, "id"), (even + 0.001, "age")):
        model = grow(table, level_penalty=penalty, max_depth=1, textbook=True, **engine)
        assert model.nodes()["feature_name"][0] == winner
