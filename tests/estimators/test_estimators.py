"""The Python interface: small answers, clear errors, and scikit-learn's conventions."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from gpucart import CARTClassifier, CARTRegressor, InputError
from tests.support.engines import assert_same_bits
from tests.support.tables import boston, friedman

X4, Y4 = np.arange(4.0)[:, None], np.array([1.0, 1, 5, 5])


def test_one_row(engine):
    model = CARTRegressor(**engine).fit([[1.0, 2.0]], [0.1])
    assert model.predict([[5, 5]]).tolist() == [0.1]
    assert np.isnan(model.sequence_["test_error"]).all()


def test_one_class(engine):
    model = CARTClassifier(**engine).fit(np.arange(40.0)[:, None], ["a"] * 40)
    assert model.predict(X4).tolist() == ["a"] * 4
    assert model.predict_proba(X4).tolist() == [[1]] * 4
    assert "nothing to explain" in model.summary()


def test_constant_target(engine):
    model = CARTRegressor(**engine).fit(friedman(40)[0], np.full(40, 0.1))
    assert model.nodes()["value"].tolist() == [0.1]
    assert model.sequence_["train_error"].tolist() == model.sequence_["test_error"].tolist() == [1]
    assert model.feature_importances_.tolist() == [0] * 6


def test_fewer_rows_than_folds_are_held_out_one_by_one(engine):
    model, expected = (
        CARTRegressor(cv=k, min_samples_split=2, **engine).fit(X4, Y4) for k in (10, 4)
    )
    assert_same_bits(model, expected)
    assert "4-fold" in model.summary()


def test_no_rows_to_predict(engine):
    assert CARTRegressor(**engine).fit(X4, Y4).predict(X4[:0]).shape == (0,)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X4[:0], Y4[:0]), "the data has no rows"),
        ((X4[:, :0], Y4), "no predictor columns"),
        ((Y4, Y4), r"X must be a table .* shape is \(4,\)"),
        (([[1, 2], [3]], [1, 2]), "differ in length"),
        ((X4, Y4[:3]), r"each of 4 rows, but its shape is \(3,\)"),
        ((X4, None), "the target is required"),
        ((X4, [1, np.nan, 2, 3]), "the target is missing in row 2"),
        ((X4, [1, 2, None, 3]), "the target is missing in row 3"),
        ((X4, pd.Series([1, 2, 3, None], dtype="Int64")), "the target is missing in row 4"),
        ((X4, [1, 2, -np.inf, 3]), "the target is infinite in row 3"),
        ((X4, ["a", "b", "c", "d"]), "the target must be numeric, but is 'a' in row 1"),
        ((X4, np.arange(4).astype("M8[ns]")), "must be numeric, but has type datetime64"),
        (("data.csv", Y4), "X must be an array or a data frame, not str"),
        (({"a": [1, 2], "b": [1]}, Y4), "columns of one length"),
        (([{"a": 1}, {"a": "x"}], Y4), "columns of one length and type"),
        ((X4, Y4, [1, -2, 1, 1]), r"the weight is negative \(-2\) in row 2"),
        ((X4, Y4, [0, 0, 0, 0]), "every weight is zero"),
        ((X4, Y4, [1, 1, np.inf, 1]), "the weight is infinite in row 3"),
        ((X4 * 1j, Y4), "column 'x0'"),
        ((2**60 + np.arange(4)[:, None], Y4), "column 'x0' has values that float64 cannot tell"),
        ((pd.DataFrame(X4.repeat(2, 1), columns=["a", "a"]), Y4), "two columns are named 'a'"),
    ],
)
def test_bad_data(arguments, message):
    with pytest.raises(InputError, match=message):
        CARTRegressor().fit(*arguments)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["a", np.nan] * 15, "missing in row 2"),
        (np.array(["a", 1] * 15, object), "cannot be ordered"),
        (np.linspace(0, 1, 30), "continuous"),
    ],
)
def test_bad_classes(y, message):
    with pytest.raises(InputError, match=message):
        CARTClassifier().fit(np.zeros((30, 1)), y)


@pytest.mark.parametrize(
    "setting",
    [
        {"criterion": "gini"},
        {"max_depth": -1},
        {"min_samples_split": 1},
        {"min_samples_leaf": 0.1},
        {"cv": 1},
        {"cv": "ten"},
        {"cv": [([0, 9], [1])]},
        {"cv": [([], [1])]},
        {"cv": ([0, 1, 2], [3])},
        {"cv": [1, 2, 1]},
        {"cv": [([0, 1, 2], [2, 3])]},
        {"cv": KFold},
        {"test_fraction": 0.5, "cv": KFold(2)},
        {"test_fraction": 0.5, "cv": [0, 1, 0, 1]},
        {"cv_repeats": 1001},
        {"cv_repeats": 0},
        {"cv_repeats": 2, "cv": None},
        {"test_fraction": 1.5},
        {"test_fraction": 0.01},
        {"min_weight_leaf": -1},
        {"max_surrogates": 101},
        {"max_competitors": -1},
        {"poisson_shrink": -1},
        {"level_penalty": 2},
        {"penalties": {"x0": 2}},
        {"penalties": {"age": 0.5}},
        {"penalties": [0.5]},
        {"select": "best"},
        {"device": "gpu"},
        {"n_jobs": 0},
        {"random_state": "x"},
    ],
)
def test_bad_settings_are_named(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        CARTRegressor(**setting).fit(X4, Y4)


def test_bad_scoring_data():
    X, y = boston()
    model = CARTRegressor(cv=None).fit(X, y)
    with pytest.raises(InputError, match="no column 'RM'"):
        model.predict(X.drop(columns="RM"))
    with pytest.raises(InputError, match="X has 3 features, but gpucart is expecting 13"):
        model.predict(np.zeros((2, 3)))
    with pytest.raises(NotFittedError):
        CARTRegressor().predict(X)


def test_prune_makes_a_new_model_and_can_grow_back():
    X, y = boston()
    model = CARTRegressor(cv=None).fit(X, y)
    small = model.prune(leaves=8)
    assert (model.get_n_leaves(), small.get_n_leaves()) == (103, 8)
    assert small.prune(leaves=10**6).get_n_leaves() == 103
    alphas, leaves = model.sequence_["alpha"], model.sequence_["leaves"].tolist()
    assert [model.prune(alpha=alpha).get_n_leaves() for alpha in alphas] == leaves
    shallow = CARTRegressor(cv=None, max_depth=3).fit(X, y)
    assert model.prune(depth=3).predict(X).tolist() == shallow.predict(X).tolist()
    for bad in ({}, {"leaves": 2, "depth": 1}, {"leaves": 0}, {"alpha": -1}, {"select": "1se"}):
        with pytest.raises(InputError):
            model.prune(**bad)


def test_frames_arrays_and_lists_agree():
    X, y = boston()
    expected = CARTRegressor(cv=2).fit(X, y)
    assert expected.feature_names_in_.tolist() == list(X.columns)
    assert_same_bits(CARTRegressor(cv=2).fit(pa.Table.from_pandas(X), pa.array(y)), expected)
    assert_same_bits(CARTRegressor(cv=2).fit(X.convert_dtypes(), y.convert_dtypes()), expected)
    listed = CARTRegressor(cv=2).fit(X.to_numpy().tolist(), y.tolist())
    assert listed.predict(X).tolist() == expected.predict(X.to_numpy()).tolist()
    assert pd.DataFrame(expected.sequence_).shape == (95, 6)
    assert len(expected.nodes().to_pandas()) == 2 * expected.get_n_leaves() - 1


@pytest.mark.parametrize("classify", [False, True])
def test_training_loss_equals_scikit_learns(classify):
    X, y = friedman(20_000)
    X, y = X * 1024, y > 10 if classify else y  # its tolerance would skip cuts between close values
    ours, theirs = (
        (CARTClassifier, DecisionTreeClassifier)
        if classify
        else (CARTRegressor, DecisionTreeRegressor)
    )
    settings = {"max_depth": 6, "min_samples_split": 10}
    score = ours(cv=None, textbook=True, device="cpu", **settings).fit(X, y).score(X, y)
    assert score == pytest.approx(
        theirs(random_state=0, **settings).fit(X, y).score(X, y), rel=1e-12
    )


def test_clone_pickle_and_grid_search():
    X, y = friedman(200)
    search = GridSearchCV(CARTRegressor(cv=None), {"max_depth": [0, 3]}, cv=2).fit(X, y)
    assert search.best_params_ == {"max_depth": 3}
    model = search.best_estimator_
    assert_same_bits(pickle.loads(pickle.dumps(model)), clone(model).fit(X, y))


def test_input_is_not_modified(engine):
    X, y = friedman(100)
    arrays = X, y, X[:, 0].astype(float)
    for array in arrays:
        array.flags.writeable = False
    assert CARTRegressor(cv=2, **engine).fit(*arrays).get_n_leaves() > 1


def test_fits_in_several_threads():
    X, y = friedman(30_000)
    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(lambda _: CARTRegressor(device="cpu", cv=2).fit(X, y), range(4))
    for model in others:
        assert_same_bits(model, first)


def test_rules_and_code_describe_the_chosen_tree():
    model = CARTRegressor(cv=None).fit(*boston()).prune(leaves=2)
    assert model.rules()["rule"].tolist() == ["if RM <= 6.941", "if RM > 6.941"]
    query = model.translate("sql", table="tracts")
    assert ("tracts" in query, "6.941" in query, "14.4" in query) == (True, True, False)


def test_the_page_is_written_and_shows_in_a_notebook(tmp_path):
    page = CARTRegressor(cv=None).fit(X4, Y4).to_html(tmp_path / "m.html", target="rent")
    assert page == (tmp_path / "m.html").read_text(encoding="utf-8")
    assert page._repr_html_().startswith("<iframe")
    assert "tree for rent" in page._repr_html_()
    assert len(repr(page)) < 100


def test_groups_of_mixed_types():
    with pytest.raises(
        InputError, match="the group cannot be ordered: they are of type int and str"
    ):
        CARTRegressor().fit(X4, Y4, groups=np.array([1, "a", 1, "a"], object))
