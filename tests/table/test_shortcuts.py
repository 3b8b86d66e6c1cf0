"""A few rows are read as they are among many."""

import pickle
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

from gpucart.errors import InputError
from gpucart.table.predictors import read_predictors
from gpucart.table.shortcuts import read_quickly


@pytest.fixture(scope="module")
def frame():
    rng, n = np.random.default_rng(0), 40

    def some(values, dtype=None):
        return pd.Series([values[i] for i in rng.integers(len(values), size=n)], dtype=dtype)

    columns = {
        "float": some([0.1, -0.0, 1e300, np.nan, 7.0, 8.5]),
        "narrow": some([1.1, 2.2, np.nan], "float32"),
        "count": some([0, 3, 2**53 + 2, 5, 6]),
        "nullable": some([1, 2, 3, 4, None], "Int64"),
        "flag": some([True, False]),
        "text": some(["a", " a", "NA", "", None]),
        "level": some([f"level {i}" for i in range(30)] + [None], "category"),
        "size": some(["S", "M", "L"], pd.CategoricalDtype(["S", "M", "L"], ordered=True)),
        "code": some([2**60, 2**60 + 1, 1, 2, 3, 4], "category"),
        "version": some([1.1, 1.2], "category"),
    }
    return pd.DataFrame(columns)


@pytest.mark.parametrize("seed", range(8))
def test_any_columns_in_any_container(frame, seed):
    rng = np.random.default_rng(seed)
    names = list(rng.permutation(frame.columns)[: seed % 4 + 1 if seed < 6 else None].tolist())
    fitted = read_predictors(frame[names][:20])[1]
    expected = read_predictors(frame, fitted)[0]
    for i in range(len(frame) - 1):
        for X in (frame[i : i + 1], frame[names][i : i + 2], frame[i : i + 1].to_dict("records")):
            np.testing.assert_array_equal(read_predictors(X, fitted)[0], expected[i : i + len(X)])


def test_a_row_takes_the_shortcut_unless_it_needs_a_rule():
    polars = pytest.importorskip("polars")
    X = pd.DataFrame({"x": [0.5, 1.5], "n": [1, 2], "c": pd.Categorical(["a", "b"])})
    fitted, row = read_predictors(X)[1], {"c": "b", "other": "?", "n": 2, "x": None}
    assert read_quickly(X[1:], fitted).tolist() == [[1.5, 2, 1]]
    for container in (list, pd.DataFrame, polars.DataFrame):
        np.testing.assert_array_equal(read_quickly(container([row]), fitted), [[np.nan, 2, 1]])
        assert read_predictors(container([row | {"n": "$3"}]), fitted)[0][0, 1] == 3
        told = Mock()
        read_predictors(container([row | {"c": "z"}]), fitted, on_unseen=told)
        told.assert_called_once_with("c", ["z"], 1)
        with pytest.raises(InputError, match="no column 'x'"):
            read_predictors(container([{"c": "b", "n": 2}]), fitted)


@pytest.mark.parametrize("other", ["narrow", "count", "nullable", "flag"])
def test_a_row_of_numbers(frame, other):
    X = frame[["float", other]]
    expected, fitted = read_predictors(X)
    for i in range(len(X)):
        np.testing.assert_array_equal(read_predictors(X[i : i + 1], fitted)[0], expected[i : i + 1])


@pytest.mark.parametrize("values", [[1, 0, 1], [True, False, True]])
def test_a_gap_in_a_category_survives_beside_a_column_of_its_type(values):
    X = pd.DataFrame({"x": values, "c": pd.Categorical([*values[:2], None])})
    assert np.isnan(read_predictors(X[2:], read_predictors(X)[1])[0][0, 1])


@pytest.mark.parametrize("zone", [None, "America/New_York"])
@pytest.mark.parametrize("fitted_on_days", [False, True])
def test_dates(zone, fitted_on_days):
    polars = pytest.importorskip("polars")
    nanoseconds = np.random.default_rng(0).integers(-(10**18), 2 * 10**18, 20)
    times = pd.Series(pd.to_datetime(nanoseconds, utc=bool(zone)))
    X = pd.DataFrame({"t": times.dt.tz_convert(zone) if zone else times, "x": 0.5})
    fitted = read_predictors(X.assign(t=X["t"].dt.date) if fitted_on_days else X)[1]
    expected, text = read_predictors(X, fitted)[0], X.astype({"t": str})
    for i in range(len(X)):
        for rows in (X, text, polars.from_pandas(X)):
            np.testing.assert_array_equal(read_quickly(rows[i : i + 1], fitted)[0], expected[i])
    assert np.isnan(read_predictors(X[:1].assign(t=pd.NaT), fitted)[0][0, 0])


def test_a_pickle_holds_no_index_of_levels():
    X = pd.DataFrame({"c": [f"level {i}" for i in range(1000)]})
    fitted = read_predictors(X)[1]
    size = len(pickle.dumps(fitted))
    expected = read_predictors(X[5:6], fitted)[0]
    assert len(stored := pickle.dumps(fitted)) < size + 200
    assert read_predictors(X[5:6], pickle.loads(stored))[0] == expected
