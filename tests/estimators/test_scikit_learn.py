"""The estimators among scikit-learn's tools, shap, notebooks and worker processes."""

import doctest
import inspect
import warnings

import joblib
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from gpucart import CARTClassifier, CARTRegressor, InputError, UnseenLevelWarning
from gpucart.estimators import cart
from tests.support.engines import assert_same_bits
from tests.support.estimator_checks import EXPECTED_FAILURES
from tests.support.tables import friedman

_rng = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "x": _rng.integers(10, size=200).astype(float),
        "colour": _rng.choice(["red", "green", "blue"], 200),
        "noise": _rng.normal(size=200),
        "flag": _rng.random(200) < 0.5,
    }
)
Y = 3.0 * (FRAME["x"] > 4) + (FRAME["colour"] == "red")


def expected_failures(estimator):
    if isinstance(estimator, CARTRegressor):
        return EXPECTED_FAILURES
    names = (f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse"))
    return EXPECTED_FAILURES | dict.fromkeys(names, "Smoothing counts rows, whatever they weigh.")


@parametrize_with_checks(
    [CARTRegressor(cv=2), CARTClassifier(cv=2)], expected_failed_checks=expected_failures
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_a_pipeline_in_a_grid_search():
    scaled = make_column_transformer((StandardScaler(), ["x"]), remainder="passthrough")
    pipeline = make_pipeline(scaled.set_output(transform="pandas"), CARTClassifier(cv=None))
    grid = {"cartclassifier__max_depth": [1, 2]}
    search = GridSearchCV(pipeline, grid, scoring="roc_auc", cv=2).fit(FRAME, Y == 4)
    assert (search.best_params_, search.best_score_) == ({"cartclassifier__max_depth": 2}, 1)


def test_groups_are_routed_to_the_inner_folds():
    groups = np.arange(200) // 10
    with sklearn.config_context(enable_metadata_routing=True):
        model = CARTRegressor(cv=3).set_fit_request(groups=True)
        options = {"cv": GroupKFold(2), "params": {"groups": groups}, "return_estimator": True}
        inner = cross_validate(model, FRAME, Y, **options)["estimator"][0]
    folds = inner.held_out_predictions()["fold"].reshape(-1, 10)
    assert (folds == folds[:, :1]).all()


def test_permutation_importance_and_partial_dependence():
    model = CARTRegressor(cv=None).fit(FRAME, Y)
    x, colour, noise, flag = permutation_importance(model, FRAME, Y).importances_mean
    assert x > colour > noise == flag == 0
    by_x = partial_dependence(model, FRAME, ["x"])["average"][0]
    assert_allclose(by_x - by_x[0], [0] * 5 + [3] * 5)
    by_colour = partial_dependence(model, FRAME, ["colour"], categorical_features=["colour"])
    assert_allclose(by_colour["average"][0] - by_colour["average"].min(), [0, 0, 1])


@pytest.mark.parametrize("leaves", [1, 2, 30])
def test_decision_path(leaves):
    X, y = friedman(200)
    model = CARTRegressor(cv=None).fit(X, y).prune(leaves)
    nodes, expected = model.nodes(), np.zeros((200, 2 * model.get_n_leaves() - 1))
    for row, passed in zip(X.astype(float), expected, strict=True):
        node = 0
        while node >= 0:
            passed[node] = 1
            goes_left = row[nodes["feature"][node]] <= nodes["threshold"][node]
            node = nodes["left" if goes_left else "right"][node]
    assert_array_equal(model.decision_path(X).toarray(), expected)
    assert model.decision_path(X[:0]).shape == (0, len(nodes))


def test_fits_in_worker_processes():
    model = CARTRegressor(cv=2)
    fits = joblib.Parallel(2)(joblib.delayed(clone(model).fit)(FRAME, Y) for _ in range(2))
    for fitted in fits:
        assert_same_bits(fitted, model.fit(FRAME, Y))


@pytest.mark.parametrize("leaves", [1, 1000])
@pytest.mark.parametrize("kind", [CARTRegressor, CARTClassifier])
@pytest.mark.parametrize("gaps", [False, True])
def test_shap_values_add_up_to_the_predictions(kind, gaps, leaves, caplog):
    shap = pytest.importorskip("shap")
    # In float32, the values of "close" would all be one.
    X = FRAME.drop(columns="colour").assign(close=1 + np.arange(200) * 1e-12)
    y = (X["x"] > 4) * 1 + X["flag"] + (np.arange(200) > 150)
    if gaps:
        X.loc[::7, "x"] = np.nan
    model = kind(cv=None, max_surrogates=0 if gaps else 5).fit(X, y, 1 + X.index % 3).prune(leaves)
    explainer = shap.TreeExplainer(model.to_shap())
    assert ("complete rows only" in caplog.text) == (leaves > 1 and not gaps)
    predicted = model.predict(X) if kind is CARTRegressor else model.predict_proba(X)
    total = explainer.shap_values(X).sum(axis=1) + explainer.expected_value
    assert_allclose(total, predicted, atol=1e-12)
    assert_allclose(explainer.expected_value, np.average(predicted, 0, 1 + X.index % 3))


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (FRAME, "splits on 'colour'"),
        (pd.DataFrame({"day": pd.to_datetime(FRAME["x"], unit="D")}), "splits on 'day'"),
        (pd.DataFrame({"a": Y.mask(Y.index < 5), "b": Y + FRAME["noise"]}), "rows that lack 'a'"),
    ],
)
def test_trees_that_shap_cannot_hold(X, message):
    with pytest.raises(InputError, match=message):
        CARTRegressor(cv=None).fit(X, Y).to_shap()


def test_unseen_levels_warn_the_caller():
    model = CARTRegressor(cv=None).fit(FRAME, Y)
    with pytest.warns(UnseenLevelWarning, match="'colour' .* such as 'Red'") as caught:
        predicted = model.predict(FRAME.assign(colour="Red"))
    assert [warning.filename for warning in caught] == [__file__]
    with warnings.catch_warnings(action="error"):
        assert_array_equal(predicted, model.predict(FRAME.assign(colour=None)))
        model.predict(FRAME.assign(colour=pd.Categorical(["red"] * 200, ["red", "unused"])))


def test_a_notebook_shows_the_summary_and_tables_as_text():
    model = CARTRegressor(cv=None)
    assert "CARTRegressor" in model._repr_mimebundle_()["text/html"]
    model.fit(FRAME.rename(columns={"x": "<b>x"}), Y)
    for page in (model._repr_mimebundle_()["text/html"], model.nodes()._repr_html_()):
        assert "&lt;b&gt;x" in page
        assert "<b>" not in page
    assert "choices_" not in dict(inspect.getmembers(model))


def polars_frame(table):
    return pytest.importorskip("polars").DataFrame(table)


@pytest.mark.parametrize("convert", [pd.DataFrame, polars_frame, pa.table])
def test_result_tables_count_rows_and_become_frames(convert):
    model = CARTRegressor(cv=None, max_surrogates=0).fit(FRAME, Y)
    for table, n_rows in ((model.nodes(), 7), (model.surrogates(), 0), (model.importances(), 4)):
        assert len(table) == n_rows
        assert convert(table).shape == (n_rows, len(table.keys()))


def test_the_docstrings_examples():
    assert doctest.testmod(cart) == (0, 6)
