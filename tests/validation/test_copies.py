"""Copies of a row are held out together, unless chance can explain them."""

import numpy as np
import pytest

from gpucart import CARTClassifier, CARTRegressor, ForestClassifier


def tripled(n=150):
    rng = np.random.default_rng(7)
    X = rng.normal(size=(n, 4))
    X[::7, 1] = np.nan
    return np.tile(X, (3, 1)), np.tile(rng.integers(0, 2, n), 3)  # the labels are coin flips


def test_copies_share_a_fold_and_classes_keep_their_shares(engine):
    X, y = tripled(60)
    model = CARTClassifier(cv=3, max_depth=2, **engine).fit(X, y)
    fold = model.held_out_predictions()["fold"]
    assert (fold.reshape(3, -1) == fold[:60]).all()
    assert np.ptp(np.bincount(fold[:60], y[:60])[1:]) <= 1
    assert "Found 120 copies" in model.summary()


def test_copies_do_not_leak():
    X, y = tripled()

    def mistakes(**settings):
        held = CARTClassifier(device="numpy", **settings).fit(X, y).held_out_predictions()
        return (held["prediction"] != y[held["row"]]).mean()

    assert mistakes() > 0.4
    assert mistakes(group_copies=False) < 0.3


def test_copies_do_not_leak_out_of_bag():
    forest = ForestClassifier(n_estimators=20, oob_score=True, device="numpy").fit(*tripled())
    assert forest.oob_score_ < 0.65


def test_rows_of_no_weight_are_no_copies():
    X, y = tripled(40)
    model = CARTClassifier(cv=3).fit(X, y, np.arange(120) >= 75)
    fold = model.held_out_predictions()["fold"]
    assert (fold[:5] == fold[-5:]).all()
    assert "Found 5 copies" in model.summary()


@pytest.mark.parametrize("kind", ["codes", "price list", "closed set"])
def test_repeats_that_are_no_leak_are_left_alone(kind):
    rng = np.random.default_rng(0)
    X = {
        "codes": rng.integers(0, 4, (600, 3)),
        "price list": rng.integers(0, 200, (600, 1)),
        "closed set": rng.normal(size=(30, 4))[rng.integers(0, 30, 600)],
    }[kind]
    assert "copies" not in CARTRegressor(cv=2, max_depth=2).fit(X, X.sum(axis=1)).summary()


@pytest.mark.parametrize("settings", [{"cv": 3, "cv_repeats": 2}, {"test_fraction": 0.3}])
def test_a_cluster_deals_copies_alike(settings):
    clusters = pytest.importorskip("tests.support.clusters")
    X, y = tripled(50)
    given = {"X": X[:130], "y": y[:130], "sample_weight": np.arange(130) % 11 * 1.0}
    local = CARTClassifier(**settings).fit(**given)
    with clusters.inline(3):
        spread = CARTClassifier(**settings).fit(**clusters.spread(given, (50, 0, 20, 35, 25)))
    assert local._fitted.notes == spread._fitted.notes != ()
    assert np.array_equal(local.sequence_["test_error"], spread.sequence_["test_error"])
