"""Small tables, each aimed at one way in which tree programs go wrong."""

import pickle
import re

import numpy as np
import pytest

from gpucart import CARTClassifier, CARTRegressor, load
from tests.support.tables import hard_table


def grow(name, engine, estimator=CARTRegressor, **settings):
    frame = hard_table(name)
    X, y = frame.drop(columns=["y", "w"], errors="ignore"), frame["y"]
    settings = {"cv": None, "min_samples_split": 2, "select": "largest"} | settings | engine
    return estimator(**settings).fit(X, y, frame.get("w")), X, y


def cuts(model):
    return sorted(model.nodes()["threshold"][model.nodes()["leaf"] == 0])


@pytest.mark.parametrize(
    ("name", "estimator", "leaves", "between"),
    [
        ("large_ids", CARTClassifier, 2, (1500000008, 1500000009)),
        ("adjacent_doubles", CARTRegressor, 4, None),
        ("tiny_feature", CARTRegressor, 2, (8e-9, 9e-9)),
        ("huge_feature", CARTRegressor, 2, (1.35e308, 1.4e308)),
        ("infinite_feature", CARTRegressor, 3, None),
        ("target_offset", CARTRegressor, 3, None),
        ("dead_columns", CARTRegressor, 2, (8, 9)),
        ("many_levels", CARTClassifier, 3, None),
        ("levels_named_na", CARTRegressor, 4, None),
        ("xor", CARTClassifier, 4, None),
        ("awkward_names", CARTRegressor, 16, None),
    ],
)
def test_exact_fit(name, estimator, leaves, between, engine, tmp_path):
    model, X, y = grow(name, engine | {"textbook": name == "many_levels"}, estimator)
    assert model.get_n_leaves() == leaves
    assert model.predict(X).tolist() == y.tolist()
    model.save(tmp_path / "m.cart")
    assert load(tmp_path / "m.cart").predict(X).tolist() == y.tolist()
    if between:
        assert between[0] < cuts(model)[0] < between[1]


def test_target_offset(engine):
    model, _, _ = grow("target_offset", engine)
    assert cuts(model) == [10.5, 20.5]
    assert model.nodes()["risk"][0] == pytest.approx(65 / 12, rel=1e-12)
    assert model.sequence_["train_error"][1] == pytest.approx(3 / 52, rel=1e-12)


def test_zero_weights(engine):
    model, _, _ = grow("zero_weights", engine)
    assert cuts(model) == [13]
    assert model.predict(hard_table("zero_weights_score")).tolist() == [2, 2, 2, 8, 8]


def test_dead_columns(engine):
    model, _, _ = grow("dead_columns", engine)
    assert model.nodes()["n"][0] == 20
    assert cuts(model) == [8.5]
    assert model.feature_importances_.tolist() == [0, 0, 1]


def test_unseen_category(engine):
    model, _, _ = grow("unseen_category", engine)
    assert model.get_n_leaves() == 2
    assert model.predict(hard_table("unseen_category_score")).tolist() == [30, 10, 10]


def test_values_missing_only_at_scoring(engine):
    model, _, _ = grow("surrogate", engine)
    surrogates = model.surrogates()
    assert cuts(model) == [125]
    assert surrogates["feature_name"].tolist() == ["spend"]
    assert (surrogates["threshold"][0], surrogates["agreement"][0]) == (12.5, 18 / 20)
    assert model.predict(hard_table("surrogate_score")).tolist() == [100, 200, 100, 200]


def test_rare_class(engine):
    model, X, y = grow("rare_class", engine, CARTClassifier, cv=10)
    assert np.isfinite(model.sequence_["test_error"]).all()
    assert model.get_n_leaves() == 3
    assert model.predict_proba(X).shape == (len(y), 3)
    assert model.sequence_["test_error"][0] * model.nodes()["risk"][0] >= 1


def test_deep_chain(engine, tmp_path):
    model, X, y = grow("deep_chain", engine, CARTClassifier)
    pickle.loads(pickle.dumps(model)).save(tmp_path / "m.cart")
    model = load(tmp_path / "m.cart")
    assert (model.get_n_leaves(), model.get_depth()) == (1200, 1199)
    assert model.predict(X).tolist() == y.tolist()
    assert model.prune(depth=600).get_depth() == 600
    assert len(model.summary(full=True).splitlines()) > 2399
    assert len(model.summary().splitlines()) < 200


def test_xor_sequence(engine):
    assert grow("xor", engine, CARTClassifier)[0].sequence_["leaves"].tolist() == [4, 1]


def test_reordered_columns(engine):
    model, _, _ = grow("reordered_columns", engine)
    assert model.predict(hard_table("reordered_columns_score")).tolist() == [10, 1]


def test_tied_links(engine):
    sequence = grow("tied_links", engine)[0].sequence_
    assert sequence["leaves"].tolist() == [4, 2, 1]
    assert sequence["alpha"].tolist() == [0, 8, 400]
    np.testing.assert_allclose(sequence["train_error"] * 416, [0, 16, 416])


def test_reports_show_names_and_cuts_literally():
    model, X, _ = grow("awkward_names", {})
    assert all(name in model.summary() for name in X.columns)
    assert "x <= 8.5e-09" in grow("tiny_feature", {})[0].summary().replace(
        hard_table("tiny_feature").columns[0], "x"
    )
    model, _, _ = grow("adjacent_doubles", {})
    assert set(map(float, re.findall(r"<= (\S+) ", model.summary()))) == set(cuts(model))
