"""What the report says about each kind of tree."""

import re

import numpy as np
import pandas as pd
import pytest

from gpucart import CARTClassifier, CARTRegressor, load
from tests.support.tables import DATA, boston, read

X = np.arange(40.0).reshape(-1, 1)
NOISE = np.random.default_rng(1).normal(size=40)


def words(model, full=False):
    return " ".join(model.summary(full).split())


@pytest.mark.parametrize(
    ("criterion", "expected"),
    [
        ("squared_error", ["Initial mean = 3.000", "Initial variance = 12.000", "Training R² 1.0"]),
        ("absolute_error", ["Initial median = 1.000", "Training relative absolute deviation 0.0"]),
        ("poisson", ["Initial rate = 3.000", "Training deviance explained 1.0"]),
    ],
)
def test_each_criterion_has_its_measure(criterion, expected):
    model = CARTRegressor(criterion=criterion, poisson_shrink=0, device="numpy", cv=2)
    report = words(model.fit(X, np.where(X[:, 0] < 30, 1, 9)))
    assert all(text in report for text in expected)
    assert ("R²" in report) == (criterion == "squared_error")


def test_missing_rows_and_classes():
    frame = read(DATA / "oracle" / "pima.csv")
    model = CARTClassifier(cv=3, max_depth=1, device="numpy")
    model.fit(frame.drop(columns="diabetes"), frame["diabetes"])
    report = words(model)
    assert re.search(r"glucose <= 127.5 \d+ neg \S+ 1 5 by \w+, .*else here", report)
    for name, held_out in (("Training", False), ("Held-out", True)):
        classes = model.class_report(held_out)
        (right, wrong), _ = classes.confusion
        rate = 1 - classes.confusion.trace() / 768
        assert f"{name} rows: {rate:.2%} misclassified, ROC AUC {classes.roc_auc:.3f}" in report
        assert f"neg {right:.0f} {wrong:.0f} {classes.class_error[0]:.1%}" in report
    assert f"Test misclassification rate {rate:.2%}" in report
    assert "Competitor" in words(model, full=True)
    assert "Competitor" not in report


def test_long_lists_are_abridged_unless_full():
    codes = np.arange(200) % 100
    frame = pd.DataFrame({"zip": [f"Z{code:02}" for code in codes]})
    model = CARTRegressor(cv=None, device="numpy").fit(frame, 1.0 * (codes >= 50))
    assert re.search(r"zip in \{Z00, Z01, .*, \.\.\., Z49\} \(50 levels\)", model.summary())
    assert "Z25" in model.summary(full=True)
    model = CARTClassifier(cv=None, device="numpy", min_samples_split=2).fit(X, X[:, 0] // 2)
    assert "the 12 of 20 classes with the most mistakes" in model.summary()


def test_only_trees_that_were_tested_have_a_test_error():
    model = CARTRegressor(cv=3, max_depth=3, device="numpy").fit(*boston())
    by_depth = words(model.prune(depth=2))
    assert f"Test R² {1 - model.depth_table_['test_error'][2]:.3f}" in by_depth
    assert "cut at each depth" in by_depth
    assert "cut at each depth" not in words(model)
    assert "Test R² none (a tree collapsed by hand" in words(model.collapse(1))


@pytest.mark.parametrize(
    ("model", "y", "expected"),
    [
        (CARTRegressor(), np.ones(40), "the same target"),
        (CARTRegressor(), NOISE[:5], "5 rows are too few"),
        (CARTRegressor(min_samples_leaf=30), NOISE, "with a min_samples_leaf of 30"),
        (CARTRegressor(penalties={0: 1}), NOISE, "lowered the mean squared error"),
        (CARTRegressor(), NOISE, "No larger tree beat it on held-out rows"),
    ],
)
def test_a_bare_root_is_explained(model, y, expected):
    assert expected in words(model.set_params(device="numpy").fit(X[: len(y)], y))


def test_a_root_on_request_blames_nothing():
    assert "on request" in words(CARTRegressor(device="numpy").fit(X, X[:, 0]).prune(1))


def test_names_and_levels_cannot_steer_a_terminal():
    frame = pd.DataFrame({"a\x1b[2J": ["p\x1b", "q,r"] * 10, "b\n": [0, 1] * 10})
    model = CARTClassifier(cv=2, device="numpy", priors=[1, 2], costs=[[0, 2], [1, 0]])
    report = model.fit(frame, ["x\x1b", "y"] * 10).summary(full=True)
    assert "\x1b" not in report
    assert r'a\x1b[2J in {"q,r"}' in report


def test_the_root_ranks_held_out_rows_by_chance():
    y = np.arange(40) < 13
    root = CARTClassifier(device="numpy").fit(X, y).prune(1)
    assert root.class_report(held_out=True).roc_auc == pytest.approx(0.5)
    alone = CARTClassifier(device="numpy", cv=40).fit(X, y).prune(1)
    assert np.isnan(alone.class_report(held_out=True).roc_auc)
    assert "Held-out rows: 32.50% misclassified True" in words(alone)


def test_a_tree_that_costs_more_than_the_root_shows_it():
    frame = read(DATA / "oracle" / "carseats.csv")
    stores, y = frame.drop(columns=["High", "Sales"]), frame["High"].to_numpy()
    model = CARTClassifier(textbook=True, costs={"Yes": {"No": 10}}, device="numpy").fit(stores, y)
    trained, held = (
        np.mean((predicted != y) * np.where(y == "Yes", 10, 1))
        for predicted in (model.predict(stores), model.held_out_predictions()["prediction"])
    )
    report = words(model)
    assert held > 0.59
    assert f"The root Training rows {trained:.5g} 0.59 Held-out rows {held:.5g} 0.59" in report
    assert "No tree cost less than the root" in report
    assert "rare" not in report


@pytest.mark.parametrize("prune_by", ["error", "impurity"])
def test_the_mean_cost_follows_the_priors(prune_by):
    model = CARTClassifier(priors=[3, 1], prune_by=prune_by, device="numpy")
    model.fit(X, X[:, 0] >= 20, test=(X, X[:, 0] >= 15))
    assert "Training rows 0.000 0.25 Held-out rows 0.05 0.25" in words(model)


def test_a_test_sample_names_its_baseline(tmp_path):
    y, new = X[:, 0] + NOISE, X[30:, 0]
    model = CARTRegressor(device="numpy").fit(X, y, test=(X[30:], new))
    model.save(tmp_path / "m.cart")
    mse = np.mean((model.predict(X[30:]) - new) ** 2)
    r2 = 1 - mse / np.mean((y.mean() - new) ** 2)
    for report in (words(model), words(load(tmp_path / "m.cart"))):
        assert "tested on 10 held-out rows" in report
        assert f"Test R² against the training mean {r2:.3f} (on 10 held-out rows)" in report
        printed = re.search(r"Test mean squared error (\S+)", report)[1]
        assert float(printed) == pytest.approx(mse, abs=1e-3)


@pytest.mark.parametrize("ordered", [False, True])
def test_a_full_report_grows_with_the_nodes_plus_the_levels_not_their_product(ordered):
    rng, names = np.random.default_rng(0), [f"store{i:04}" for i in range(1000)]
    store = pd.Categorical.from_codes(np.arange(2000) // 2, names, ordered)
    table = pd.DataFrame({"store": store, "x": rng.normal(size=2000)})
    y = 9 * (store.codes < 500) + table["x"]
    model = CARTRegressor(cv=None, max_surrogates=0, max_competitors=ordered * 1, device="numpy")
    report = model.fit(table, y).summary(full=True)
    assert len(report) < 1000 * model.get_n_leaves() + 100 * len(names)
    whole = "{store0000, " if ordered else "{" + ", ".join(names[:500]) + "}"
    assert whole in report
