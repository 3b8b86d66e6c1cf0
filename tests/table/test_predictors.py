"""Arrays and frames as one matrix of numbers and codes."""

import subprocess
import sys
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

from gpucart.errors import InputError
from gpucart.table import assembly, levels
from gpucart.table.predictors import incomplete_columns, read_predictors
from tests.support.mixed import mixed

NAN = np.nan


def frame(values, dtype=None):
    return pd.DataFrame({"c": pd.Series(values, dtype=dtype)})


def arrow(values, kind=None):
    return pa.table({"c": values if hasattr(values, "type") else pa.array(values, kind)})


def read_one(X, **options):
    matrix, columns = read_predictors(X, **options)
    labels = columns.levels[0]
    return matrix[:, 0], None if labels is None else labels.tolist()


def containers(values, rng):
    """One column, with None for missing, in every container that can hold it."""
    declared = list({value for value in values if value is not None})
    rng.shuffle(declared)
    unused = {str: "unused", int: 999, float: 0.125}.get(type(declared[0]))
    half = len(values) // 2
    kind = pa.array(values).type
    parts = [pa.array(part, kind) for part in (values[:half], values[half:])]
    yield frame(values, object)
    yield frame([NAN if value is None else value for value in values], object)
    yield frame([pd.NA if value is None else value for value in values], object)
    yield frame(pd.array(values))
    yield frame(values, pd.ArrowDtype(kind))
    yield frame(pd.Categorical(values, declared + [unused] * (unused is not None)))
    yield arrow(pa.chunked_array(parts))
    yield arrow(pa.chunked_array([part.dictionary_encode() for part in parts]))
    yield arrow(pa.array(values).dictionary_encode(null_encoding="encode"))
    yield np.array(values, object)[:, None]
    yield [[value] for value in values]
    filled = [declared[0] if value is None else value for value in values]
    yield np.ma.array(filled, mask=[value is None for value in values])[:, None]
    if kind == pa.string():
        yield frame(values, "str")
        yield arrow(values, pa.string_view())


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    "pool",
    [
        ["b", "a", "B", "", "NA", "é", "10", "9", "\U0001f600", "\uffee"],
        [10, 9, -3, 0, 2**60, 2**60 + 1],
        [2.5, -0.5, 10.0, np.inf],
        [True, False],
    ],
    ids=["text", "integers", "floats", "booleans"],
)
def test_codes_depend_on_neither_container_nor_row_order(pool, seed):
    rng = np.random.default_rng(seed)
    values = [pool[i] for i in rng.integers(len(pool), size=12)] + [None] * (seed % 3)
    expected = sorted({value for value in values if value is not None})
    _, fitted = read_predictors(arrow(values), categorical=[0])
    rng.shuffle(values)
    codes = [NAN if value is None else expected.index(value) for value in values]
    for X in containers(values, rng):
        matrix, columns = read_predictors(X, categorical=[0])
        assert columns.levels[0].tolist() == expected
        assert columns.levels[0].dtype == fitted.levels[0].dtype
        assert_array_equal(matrix[:, 0], codes)
        assert_array_equal(read_predictors(X, fitted)[0][:, 0], codes)


def test_a_mixed_frame():
    X = pd.DataFrame(
        {
            "text": ["b", None, "a"],
            "size": pd.Categorical(["L", "S", None], ["S", "M", "L"], ordered=True),
            "count": pd.array([2**24 + 1, None, 0], "Int64"),
            "flag": [True, False, True],
            "hole": [None] * 3,
            "money": [Decimal("0.1"), None, Decimal(2)],
        }
    )
    before = X.copy()
    for table in X, pa.table(X):
        matrix, columns = read_predictors(table)
        assert_array_equal(
            matrix,
            [[1, 2, 2**24 + 1, 1, NAN, 0.1], [NAN, 0, NAN, 0, NAN, NAN], [0, NAN, 0, 1, NAN, 2]],
        )
        assert columns.n_levels.tolist() == [2, 0, 0, 2, 0, 0]
        assert columns.ordered == (False, True, False, False, False, False)
        assert columns.levels[1].tolist() == ["S", "M", "L"]
        assert columns.levels[4] is None
        assert incomplete_columns(matrix).tolist() == [True, True, True, False, True, True]
    pd.testing.assert_frame_equal(X, before)


def test_ordered_levels_keep_their_order():
    assert read_one(frame(pd.Categorical([1, 3], [3, 2, 1], ordered=True)))[1] == [3, 2, 1]
    codes, labels = read_one(frame(pd.cut([15, 1], [0, 2, 10, 20])))
    assert (codes.tolist(), labels) == ([2, 0], ["(0, 2]", "(2, 10]", "(10, 20]"])


def test_polars():
    pl = pytest.importorskip("polars")
    values = ["b", None, "a"]
    types = {"s": pl.String, "c": pl.Categorical, "o": pl.Object, "e": pl.Enum(["z", "b", "a"])}
    X = pl.DataFrame([pl.Series(name, values, kind) for name, kind in types.items()])
    matrix, columns = read_predictors(X.with_columns(n=pl.Series([1, None, 3]), hole=None))
    assert_array_equal(matrix, [[1, 1, 1, 1, 1, NAN], [NAN] * 6, [0, 0, 0, 2, 3, NAN]])
    assert columns.n_levels.tolist() == [2, 2, 2, 0, 0, 0]
    assert columns.levels[3].tolist() == ["z", "b", "a"]


def test_polars_without_a_counterpart_in_arrow():
    pl = pytest.importorskip("polars")
    X = pl.DataFrame({"c": pl.Series([3, None], dtype=pl.Int128)})
    assert_array_equal(read_one(X)[0], [3, NAN])
    with pytest.raises(InputError, match="lazy frame"):
        read_predictors(X.lazy())


def test_records_and_dicts_are_matched_by_name():
    X = pd.DataFrame({"a": [NAN, 2], "b": [3, 4], "c": ["y", "x"]})
    expected, fitted = read_predictors(X)
    X = X[["c", "b", "a"]]
    for other in (
        X.to_dict("list"),
        X.to_dict("records"),
        X.to_records(index=False),
        pa.record_batch(X),
        [{"b": 3, "c": "y"}, {"a": 2, "c": "x", "b": 4}],
    ):
        assert_array_equal(read_predictors(other, fitted)[0], expected)


def test_rows_of_mixed_types():
    matrix, columns = read_predictors([[1.5, "b", 7], [NAN, NAN, 8], [2, "a", 9]])
    assert_array_equal(matrix, [[1.5, 1, 7], [NAN, NAN, 8], [2, 0, 9]])
    assert columns.n_levels.tolist() == [0, 2, 0]
    assert read_one(np.array([[True], [False]]))[1] is None


@pytest.mark.parametrize("dtype", [object, "str", "category", "float64", "Int64", "boolean"])
def test_a_wholly_missing_column_is_numeric_and_suits_any_model(dtype):
    X = frame([None, None], dtype)
    for categorical in None, ["c"]:
        codes, labels = read_one(X, categorical=categorical)
        assert np.isnan(codes).all()
        assert labels is None
    for trained in ["a"], [1.5], [True]:
        assert np.isnan(read_one(X, fitted=read_predictors(frame(trained))[1])[0]).all()


def test_float32_only_where_it_is_exact():
    X = pd.DataFrame({"a": ["x", "y"], "b": np.float32([0.1, 1]), "c": np.int16([1, 2])})
    assert read_predictors(X)[0].dtype == np.float32
    assert read_predictors(X.assign(d=0.1))[0][0].tolist() == [0, float(np.float32(0.1)), 1, 0.1]


def test_a_float_matrix_is_copied_only_for_categories():
    X = np.array([[5.0, 1], [NAN, 2], [-0.0, 3], [0.0, 4]])
    assert read_predictors(X)[0] is X
    assert read_predictors(X, read_predictors(X)[1])[0] is X
    assert_array_equal(read_one(X, categorical=[0])[0], [1, NAN, 0, 0])
    assert X[0, 0] == 5


@pytest.mark.parametrize("categorical", [["x1"], "x1", [1], np.array([1]), [False, True]])
def test_naming_categories(categorical):
    assert read_predictors(np.eye(2), categorical=categorical)[1].n_levels.tolist() == [0, 2]


@pytest.mark.parametrize(
    ("categorical", "message"),
    [
        (["Colour"], "categorical_features names 'Colour'.*did you mean 'color'"),
        ([2], "positions are 0 to 1"),
        ([0.5], "names or positions, not 0.5"),
        ([True], "mask of length 1"),
    ],
)
def test_naming_categories_wrongly(categorical, message):
    with pytest.raises(InputError, match=message):
        read_predictors(pd.DataFrame({"color": [1], "size": [2]}), categorical=categorical)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (frame([1, None, "low", 2]), "'c' mixes numbers and text: it is 'low' in row 3"),
        (frame(["a", "b", 7]), "'c' mixes numbers and text: it is 7 in row 3"),
        ([[1, None], [1, {}]], "'x1' must hold numbers, text or dates.* in row 2"),
        (frame([date(2020, 1, 2), 1, date(2020, 1, 3)]), "'c' mixes dates and other .* in row 2"),
        (frame(pd.to_timedelta(["1h"])), "'c' has type timedelta"),
        (np.array([["12000-01-01"]], "M8[D]"), "years 1 to 9999, but is 12000-01-01 in row 1"),
        (arrow([[1], [2]]), "'c' has type list"),
        (frame(["\ud800"], object), "not valid Unicode"),
        ([[10**400]], "too large"),
        (arrow([2**60, None, 2**60 + 1]), "cannot tell apart"),
        ([[2**70], [None], [2**70 + 1]], "cannot tell apart"),
    ],
)
def test_unusable_columns(X, message):
    with pytest.raises(InputError, match=message):
        read_predictors(X)


def test_the_limit_on_levels(monkeypatch):
    monkeypatch.setattr(levels, "MAX_LEVELS", 2)
    with pytest.raises(InputError, match="'c' has 3 levels; the limit is 2"):
        read_predictors(frame(["a", "b", "c"]))


@pytest.mark.parametrize("shape", [(2**31, 1), (1, 1_000_001)])
def test_the_limits_on_rows_and_columns(shape):
    with pytest.raises(InputError, match="the limits are 2,147,483,647 and 1,000,000"):
        read_predictors(np.broadcast_to(np.int8(0), shape))


def test_a_sparse_matrix_is_made_dense_within_a_limit():
    assert_array_equal(read_predictors(scipy.sparse.eye_array(3))[0], np.eye(3))
    with pytest.raises(InputError, match="up to 250,000,000 cells"):
        read_predictors(scipy.sparse.eye_array(100_000))


def test_threads_read_the_same_matrix(monkeypatch):
    X = mixed(50)[0].iloc[:, ::-1].assign(day=pd.date_range("2020", periods=50))
    X.insert(0, "small", np.float32(0.1))  # so that the matrix is widened after the first batch
    expected, fitted = read_predictors(X)
    monkeypatch.setattr(assembly, "_THREADS_FROM", 0)
    monkeypatch.setattr(pa, "cpu_count", lambda: 3)
    matrix, columns = read_predictors(X)
    assert_array_equal(matrix, expected, strict=True)
    assert repr(columns) == repr(fitted)
    with pytest.raises(InputError, match="'debt' is numeric in the model"):
        read_predictors(X.assign(debt="low", age="low"), fitted)


def score(trained, scored):
    fitted = read_predictors(frame(trained), categorical=["c"])[1]
    return read_one(frame(scored), fitted=fitted)[0]


@pytest.mark.parametrize(
    ("trained", "scored", "codes"),
    [
        (["a", "b"], ["b", "new", None], [1, NAN, NAN]),
        (["a", "b"], pd.Categorical(["b"], ["b", "a"], ordered=True), [1]),
        ([3, 10], [10.0, 3.0, 3.5, NAN], [1, 0, NAN, NAN]),
        (["007", "12", "x"], [12, 7, 8], [1, 0, NAN]),
        ([7, 12], ["12", "007", "other"], [1, 0, NAN]),
        (["007", "12"], ["12.0", "7", "8"], [1, 0, NAN]),
        (["007", "7"], ["7", "07"], [1, NAN]),
        (["007", "x"], ["7"], [NAN]),
        ([True, False], ["TRUE", "false"], [1, 0]),
        (["False", "True"], [True, False], [1, 0]),
        ([True, False], [1, 0], [1, 0]),
    ],
)
def test_levels_match_by_value(trained, scored, codes):
    assert_array_equal(score(trained, scored), codes)


@pytest.mark.parametrize(
    ("trained", "scored", "message"),
    [
        (["a", "b"], [0, 1], "such as 0, but the model was fitted on levels such as 'a'"),
        ([0, 1], ["a", "b"], "such as 'a', but the model was fitted on levels such as 0"),
        (["007", "7"], [7], "may be the level '007' or '7'"),
    ],
)
def test_levels_that_cannot_be_matched(trained, scored, message):
    with pytest.raises(InputError, match=message):
        score(trained, scored)


def test_a_numeric_column_at_scoring():
    fitted = read_predictors(frame([1.5]))[1]
    assert_array_equal(read_one(frame([30, None, 10], "category"), fitted=fitted)[0], [30, NAN, 10])
    with pytest.raises(InputError, match=r"'c' is numeric in the model.* 'low' .* in row 2"):
        read_predictors(frame(["1", "low"]), fitted)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.gpu
def test_categories_on_the_device(dtype):
    import cupy

    X = np.array([[2e-45, 1e-45], [-NAN, 1], [-0.0, 2], [NAN, 3], [0, 4], [-7, 5]], dtype)
    device = cupy.asarray(X)
    matrix, columns = read_predictors(device, categorical=[0])
    assert columns.levels[0].tolist() == [-7, 0, float(X[0, 0])]
    for result in matrix, read_predictors(device, columns)[0]:
        assert_array_equal(result.get().T, [[2, NAN, 1, NAN, 1, 0], X[:, 1]])
    assert incomplete_columns(matrix).tolist() == [True, False]
    assert_array_equal(device.get(), X)


@pytest.mark.parametrize("dtype", [np.int64, np.uint8, bool])
@pytest.mark.gpu
def test_whole_numbers_on_the_device(dtype):
    import cupy

    matrix, _ = read_predictors(cupy.asarray(np.array([[5], [0]], dtype)), categorical=[0])
    assert matrix.get().tolist() == [[1], [0]]


def test_pandas_is_not_needed():
    script = (
        "import sys\n"
        "class Absent:\n"
        "    def find_spec(self, name, *rest):\n"
        "        if name == 'pandas': raise ModuleNotFoundError(name)\n"
        "sys.meta_path.insert(0, Absent())\n"
        "from gpucart.table.predictors import read_predictors\n"
        "assert read_predictors([['b', 1], [None, 2], ['a', None]])[1].n_levels.tolist() == [2, 0]"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("last", [3.0, 3])
def test_names_of_mixed_types_are_matched_as_text(last):
    frame = pd.DataFrame({"a": [1.0], 0: [2.0], 2024: [last]})
    _, columns = read_predictors(frame)
    assert columns.names == ("a", "0", "2024")
    for other in (frame.iloc[:, ::-1], frame.rename(columns=str).iloc[:, [1, 2, 0]]):
        assert_array_equal(read_predictors(other, columns)[0], [[1, 2, 3]])
    with pytest.raises(InputError, match="two columns are named '0'"):
        read_predictors(frame.rename(columns={"a": "0"}))
