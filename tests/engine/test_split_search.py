"""Every criterion's splits, competitors and surrogates against trying every division."""

from fractions import Fraction
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.special import xlogy

from gpucart import CARTClassifier, CARTRegressor
from tests.support.mixed import as_classes, as_counts, assert_same_model, mixed, rows_by_node, sides

# A criterion, and the number of classes.
CASES = [
    ("squared_error", 0),
    ("absolute_error", 0),
    ("poisson", 0),
    *((criterion, k) for criterion in ("gini", "entropy", "twoing") for k in (2, 4)),
]


def fitted(criterion, n_classes, X, signal, w, **settings):
    """A model, its target and its exposures."""
    settings = {
        "criterion": criterion,
        "cv": None,
        "select": "largest",
        "textbook": True,
    } | settings
    if n_classes:
        y = as_classes(signal, n_classes)
        return CARTClassifier(prune_by="impurity", **settings).fit(X, y, w), y, None
    y, exposure = as_counts(signal) if criterion == "poisson" else (np.round(signal, 1), None)
    return CARTRegressor(**settings).fit(X, y, w, exposure=exposure), y, exposure


def divisions(column):
    """Every way to divide the rows that have the column, as masks of the left side."""
    levels = column.dropna().drop_duplicates().sort_values().tolist()
    chosen = [levels[:k] for k in range(1, len(levels))]
    if column.name == "shop":
        chosen = [c for k in range(1, len(levels)) for c in combinations(levels[1:], k)]
    code = np.array([levels.index(v) if pd.notna(v) else -1 for v in column])
    return [np.isin(code, [levels.index(v) for v in left]) for left in chosen]


def impurity(criterion, y, w, exposure):
    if criterion == "squared_error":
        return w @ (y - np.average(y, weights=w)) ** 2
    if criterion == "absolute_error":
        return (np.abs(y - y[:, None]) @ w).min()
    if criterion == "poisson":
        expected = exposure * (w @ y) / (w @ exposure)
        return 2 * w @ (xlogy(y, y) - xlogy(y, expected) - (y - expected))
    p = (y == np.unique(y)[:, None]) @ w / w.sum()
    return w.sum() * (p @ (1 - p) if criterion == "gini" else -p @ np.log(p))


def gain(criterion, left, right, y, w, exposure):
    """Of a division into two arrays of rows."""
    if criterion == "twoing":
        p, q = ((y[s] == np.unique(y)[:, None]) @ w[s] / w[s].sum() for s in (left, right))
        on_left, on_right = w[left].sum(), w[right].sum()
        return on_left * on_right / (on_left + on_right) * np.abs(p - q).sum() ** 2 / 4
    whole, *parts = (
        impurity(criterion, y[rows], w[rows], None if exposure is None else exposure[rows])
        for rows in (np.append(left, right), left, right)
    )
    return whole - sum(parts)


def assert_best_splits(model, X, y, w, exposure):
    nodes, competitors = model.nodes(), model.competitors()
    for node, rows in enumerate(rows_by_node(model, X)):
        assert nodes["n"][node] == len(rows)
        assert nodes["weight"][node] == pytest.approx(w[rows].sum())
        if nodes["leaf"][node]:
            continue
        here, best = X.iloc[rows], {}
        for name, column in here.items():
            present = column.notna().to_numpy()
            for left in divisions(column):
                found = gain(model.criterion, rows[left], rows[present & ~left], y, w, exposure)
                best[name] = max(found, best.get(name, 0))
        lines = [(competitors, i) for i in np.flatnonzero(competitors["node"] == node)]
        lines.insert(0, (nodes, node))
        reported = {table["feature_name"][i]: table["gain"][i] for table, i in lines}
        assert reported == pytest.approx(best, abs=1e-9)
        assert list(reported.values()) == sorted(reported.values(), reverse=True)
        for table, i in lines:
            left, right = (rows[sides(table, i, here) == side] for side in (0, 1))
            achieved = gain(model.criterion, left, right, y, w, exposure)
            assert achieved == pytest.approx(table["gain"][i], abs=1e-9)


@pytest.mark.parametrize(("criterion", "n_classes"), CASES)
@pytest.mark.parametrize("weighted", [False, True])
def test_each_columns_best_split(criterion, n_classes, weighted, engine):
    X, signal = mixed(60, seed=n_classes + weighted)
    w = np.random.default_rng(0).uniform(0.1, 5, 60) if weighted else np.ones(60)
    model, y, exposure = fitted(
        criterion, n_classes, X, signal, w if weighted else None, max_depth=3, **engine
    )
    assert model.get_n_leaves() > 3
    assert_best_splits(model, X, y, w, exposure)


@pytest.mark.parametrize(("criterion", "n_classes"), CASES)
def test_best_subset_of_twelve_levels(criterion, n_classes):
    X, signal = mixed(70, seed=5, n_levels=12)
    X, w = X[["shop"]], np.random.default_rng(0).uniform(0.1, 5, 70)
    model, y, exposure = fitted(criterion, n_classes, X, signal, w, max_depth=1)
    assert X["shop"].nunique() == 12
    assert model.get_n_leaves() == 2
    assert_best_splits(model, X, y, w, exposure)


@pytest.mark.parametrize("wild", [False, True])
def test_absolute_error_in_fractions(wild):
    """Equal gains go to the first cut, and the lightest rows make up no gain."""
    for seed in range(70, 90):
        rng = np.random.default_rng(seed)
        X, y = rng.integers(0, 8, (20, 3)), np.round(rng.normal(size=20) * 3, 1)
        w = 10 ** rng.uniform(-300, 300, 20) if wild else np.ones(20)
        w[:4] = w.max()
        exact = [np.array([*map(Fraction, v)]) for v in (y, w / w.max())]
        gains = {
            (j, v): gain("absolute_error", *map(np.flatnonzero, (x <= v, x > v)), *exact, None)
            for j, x in enumerate(X.T)
            for v in np.unique(x)[:-1]
        }
        model = CARTRegressor(criterion="absolute_error", cv=None, max_depth=1)
        nodes = model.fit(X, y, w / w.max()).nodes()
        best = max(gains.values())
        assert nodes["gain"][0] == pytest.approx(best, abs=1e-9)
        if not wild:
            x = X[:, nodes["feature"][0]]
            cut = nodes["feature"][0], x[x <= nodes["threshold"][0]].max()
            assert cut <= max(gains, key=gains.get)


def test_absolute_error_orders_many_levels_by_their_medians():
    rng = np.random.default_rng(0)
    medians = rng.permutation(20) + 100 * (np.arange(20) % 2)
    shop = np.repeat(np.arange(20), 3)
    y = medians[shop] + np.where(shop < 10, 1, -1) * np.tile([0, 0, 1e4], 20)  # misleads a mean
    model = CARTRegressor(
        textbook=True, criterion="absolute_error", cv=None, max_depth=1, categorical_features=[0]
    )
    assert model.fit(shop[:, None], y).nodes()["left_levels"][0] == tuple(range(0, 20, 2))


@pytest.mark.parametrize("seed", range(3))
def test_absolute_error_predicts_medians(seed):
    X, y = mixed(80, seed)
    copies = np.random.default_rng(seed).integers(1, 4, 80)
    model = CARTRegressor(criterion="absolute_error", cv=None).fit(X, y, copies)
    nodes = model.nodes()
    for node, rows in enumerate(rows_by_node(model, X)):
        values = np.repeat(y[rows], copies[rows])
        assert nodes["value"][node] == pytest.approx(np.median(values))
        assert nodes["risk"][node] == pytest.approx(np.abs(values - np.median(values)).sum())


@pytest.mark.parametrize("seed", range(3))
def test_surrogates_agree_best(seed, engine):
    X, y = mixed(80, seed)
    w = np.random.default_rng(seed).integers(1, 9, 80).astype(float)
    model = CARTRegressor(textbook=True, cv=None, max_depth=3, **engine).fit(X, y, w)
    nodes, surrogates, by_node = model.nodes(), model.surrogates(), rows_by_node(model, X)
    for node in np.flatnonzero(nodes["leaf"] == 0):
        rows = by_node[node][X[nodes["feature_name"][node]].notna().to_numpy()[by_node[node]]]
        here, share = X.iloc[rows], w[rows] / w[rows].sum()
        went = sides(nodes, node, here)
        heavier, best = max(share @ went, share @ (1 - went)), {}
        goes_right = w[rows] @ went > w[rows] @ (1 - went)
        assert nodes["default"][node] == nodes["right" if goes_right else "left"][node]
        for name, column in here.drop(columns=nodes["feature_name"][node]).items():
            present = column.notna().to_numpy()
            for left in divisions(column):
                if name == "shop" or min(left.sum(), (present & ~left).sum()) >= 2:
                    agreement = max(share @ (present & (left == (went == s))) for s in (0, 1))
                    if agreement > max(heavier + 1e-9, best.get(name, 0)):
                        best[name] = agreement
        lines = np.flatnonzero(surrogates["node"] == node)
        reported = {surrogates["feature_name"][i]: surrogates["agreement"][i] for i in lines}
        assert reported == pytest.approx(best)
        assert list(reported.values()) == sorted(reported.values(), reverse=True)
        for i in lines:
            agreement = share @ (sides(surrogates, i, here) == went)
            assert surrogates["agreement"][i] == pytest.approx(agreement)
            assert surrogates["association"][i] == pytest.approx(
                (agreement - heavier) / (1 - heavier)
            )


def test_scoring_follows_surrogates_where_training_had_no_holes(engine):
    model = CARTRegressor(cv=2, select="largest", **engine).fit(*mixed(150, missing=0))
    X, _ = mixed(200, seed=1, missing=0.5, n_levels=7)
    assert X.isna().all(axis=1).any()
    found = model.apply(X)
    for leaf, rows in zip(model.nodes()["leaf"], rows_by_node(model, X), strict=True):
        assert leaf == 0 or (found[rows] == leaf).all()


def test_a_training_row_with_no_predictor_joins_the_heavier_side(engine):
    X, y = [[1], [2], [3], [8], [9], [np.nan]], [0, 0, 0, 10, 10, 4]
    model = CARTRegressor(textbook=True, cv=None, min_samples_split=2, max_depth=1, **engine)
    assert model.fit(X, y).predict([[np.nan], [9]]).tolist() == [1, 10]
    assert model.fit(X, y, [1, 1, 1, 2, 2, 2]).predict([[np.nan], [1]]).tolist() == [8, 0]


@pytest.mark.parametrize(("criterion", "n_classes"), CASES)
def test_row_order_changes_no_bit(criterion, n_classes):
    rng = np.random.default_rng(0)
    X, signal = mixed(120)
    w, folds = 10 ** rng.uniform(-3, 3, 120), np.arange(120) % 3
    y, exposure = as_counts(signal) if criterion == "poisson" else (signal, None)
    estimator, settings = CARTRegressor, {"criterion": criterion}
    if n_classes:
        estimator, y = CARTClassifier, as_classes(signal, n_classes)
        costs = rng.uniform(1, 3, (n_classes, n_classes)) * (1 - np.eye(n_classes))
        settings |= {"priors": "equal", "costs": costs}

    def fit(rows):
        model = estimator(cv=folds[rows], **settings)
        given = None if exposure is None else exposure[rows]
        return model.fit(X.iloc[rows], y[rows], w[rows], exposure=given)

    assert_same_model(fit(rng.permutation(120)), fit(np.arange(120)))
