"""A frame gives what its file gives, and its labels pair its rows and columns."""

import json
import zipfile
from datetime import time

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from gpucart import CARTRegressor, ForestRegressor, InputError, load
from gpucart.table.predictors import read_predictors
from gpucart.table.vectors import read_classes
from tests.support.commands import LARGEST, run, scored

pl = pytest.importorskip("polars")
pytestmark = pytest.mark.filterwarnings("error::gpucart.UnseenLevelWarning")

VALUES = np.random.default_rng(0).permutation(200)[:60] * 7 + 1000
SPELLINGS = {
    "amounts": (lambda v: f"{v}.25", "Numbers: c (1 missing, '?' read as missing)"),
    "whole": (str, "'?' read as missing"),
    "percent": (lambda v: f"{v / 100}%", "5% read as 0.05"),
    "money": (lambda v: f"${v:,}.50", "amounts in $"),
    "euros": (lambda v: f"{v:,} €".replace(",", ".").replace(" €", ",5 €"), "amounts in €"),
    "weights": (lambda v: f"{v} kg", "amounts in kg"),
    "clock": (lambda v: f"{v // 100}:{v % 100 // 2:02}", "9:30 read as 9.5"),
    "dates": (lambda v: f"{pd.Timestamp(v, unit='D'):%d/%m/%Y}", "read as %d/%m/%Y"),
    "iso": (lambda v: f"{pd.Timestamp(v, unit='h')}", "Dates: c (1 missing"),
    "tickets": (lambda v: f"{'PC ' * (v % 4 == 0)}{v // 50}", "codes"),
    "padded": (lambda v: f" e\u0301{v // 300} ", "Categories: c"),
}


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def largest(**settings):
    return CARTRegressor(cv=None, min_samples_split=2, device="numpy", **settings)


def as_first_released(path):
    with zipfile.ZipFile(path) as file:
        members = {name: file.read(name) for name in file.namelist()}
    header = json.loads(members["header.json"])
    del header["reading"]
    with zipfile.ZipFile(path, "w") as file:
        for name, content in (members | {"header.json": json.dumps(header)}).items():
            file.writestr(name, content)
    return load(path)


@pytest.mark.parametrize(("spell", "remark"), SPELLINGS.values(), ids=SPELLINGS)
def test_cells_read_alike_in_files_and_frames_when_fitting_and_scoring(spell, remark):
    table = pd.DataFrame({"c": [*map(spell, VALUES.tolist()), "?"], "y": [*VALUES, 1]})
    table.to_csv("d.csv", index=False)
    said = run(f"fit d.csv --target y {LARGEST} --out m.cart").stderr
    assert remark in " ".join(said.split())
    model = largest().fit(table[["c"]], table["y"])
    expected = model.predict(table)
    assert np.corrcoef(expected[:-1], VALUES)[0, 1] > 0.9
    for other in (load("m.cart"), model):
        other.save("m.cart")
        assert_array_equal(other.nodes()["threshold"], model.nodes()["threshold"])
        for X in (table, pl.from_pandas(table), table.astype({"c": "category"})):
            assert_array_equal(load("m.cart").predict(X), expected)
        assert scored(table.to_csv(index=False)) == pytest.approx(expected)
        for row in range(0, len(table), 6):  # alone, a cell has no others to show its form
            assert other.predict(table[row : row + 1]) == expected[row]
            assert scored(table[row : row + 1].to_csv(index=False)) == pytest.approx(
                [expected[row]]
            )


def test_the_summary_says_what_text_became():
    X = pd.DataFrame({"rate": ["5%", "7%", "n/a"], "sum": ["1.5", " ", "2"]})
    summary = " ".join(largest().fit(X, [1, 2, 3]).summary().split())
    assert "rate as numbers (5% read as 0.05, 'n/a' read as missing), sum as numbers" in summary


@pytest.mark.parametrize(
    ("trained", "new"), [("{}", "5%"), ("{}", "5:30"), ("${}", "€5"), ("{}%", "$5")]
)
def test_another_unit_than_trainings_is_refused(trained, new):
    X = pd.DataFrame({"c": [trained.format(v) for v in (1.5, 2.5)]})
    largest().fit(X, [1, 2]).save("m.cart")
    with pytest.raises(InputError, match=r"'c' is numeric in the model.*unit.*row 1"):
        load("m.cart").predict(pd.DataFrame({"c": [new]}))
    assert "unit" in run("score m.cart -", 1, f"c,z\n{new},0\n").stderr


@pytest.mark.parametrize(
    ("column", "settings"),
    [
        (["10001", "60601", None], {}),
        (["1.5", "2.5", "low"], {}),
        (pd.Categorical(["1.5", "2.5"]), {}),
        (["1.1", "1.10"], {"categorical": ["c"]}),
    ],
)
def test_text_that_is_meant_as_a_category(column, settings):
    assert read_predictors(pd.DataFrame({"c": column}), **settings)[1].n_levels[0] >= 2


def test_one_stray_word_does_not_make_levels_of_many_amounts():
    with pytest.raises(InputError, match=r"categorical_features.*'low' is not a number.* row 61"):
        read_predictors(pd.DataFrame({"c": [*map(str, VALUES / 2), "low"]}))


def test_gaps_among_objects_and_times_of_day():
    X = pd.DataFrame({"a": [1.5, "#N/A", 2], "b": [time(9, 30), None, time(12)]})
    assert_array_equal(read_predictors(X)[0], [[1.5, 9.5], [np.nan, np.nan], [2, 12]])
    assert_array_equal(read_predictors(pa.table(X[["b"]]))[0][:, 0], [9.5, np.nan, 12])


def test_a_series_in_another_order_is_refused():
    X = pd.DataFrame({"x": VALUES})
    y = X["x"] / 2
    model, other = largest().fit(X, y), y.sort_values()
    for call in (
        lambda: largest().fit(X, other),
        lambda: largest().fit(X, y, other),
        lambda: largest().fit(X, y, groups=other),
        lambda: largest(criterion="poisson").fit(X, y, exposure=other),
        lambda: largest().fit(X, y, test=(X, other)),
        lambda: CARTRegressor(cv=other % 2).fit(X, y),
        lambda: ForestRegressor().fit(X, other),
        lambda: model.evaluate(X, other),
    ):
        with pytest.raises(InputError, match="index labels of X in another order"):
            call()
    assert model.score(X, y.set_axis(y.index + 1)) == model.score(X, y.to_numpy()) == 1


@pytest.mark.parametrize(
    "labels", [[2021, 2022], [0, 1], [1, 0], pd.MultiIndex.from_product([["a"], ["x", "y"]])]
)
def test_columns_are_matched_by_labels_of_any_type(labels):
    X = pd.DataFrame(np.c_[VALUES, VALUES % 2], columns=labels)
    largest().fit(X, VALUES).save("m.cart")
    for table in (X, X.iloc[:, ::-1], X.to_numpy()):
        assert_array_equal(load("m.cart").predict(table), VALUES)


def test_other_labels_are_not_matched_by_position():
    X = pd.DataFrame(np.eye(2), columns=[2021, 2022])
    with pytest.raises(InputError, match="no column '2021'"):
        largest().fit(X, [1, 2]).predict(X.set_axis([2023, 2024], axis=1))


@pytest.mark.parametrize(("trained", "new"), [("f8", "f4"), ("f4", "f8")])
def test_decimal_levels_in_either_precision(trained, new):
    X, y = pd.DataFrame({"c": [1.1, 1.2, 1 / 3, 2]}), [1, 2, 3, 4]
    largest(categorical_features="c").fit(X.astype(trained), y).save("m.cart")
    assert load("m.cart").predict(X.astype(new)).tolist() == y
    assert scored(X.to_csv()) == y
    with pytest.warns(UserWarning, match="never saw"):
        as_first_released("m.cart").predict(X.astype(new))


def test_levels_that_float32_merges_are_not_guessed():
    X = pd.DataFrame({"c": [1.1, 1.1 + 1e-9, 2**24 + 1]})
    fitted = read_predictors(X, categorical="c")[1]
    assert np.isnan(read_predictors(X.astype("f4"), fitted)[0]).all()


def test_a_row_counter_is_used_and_pointed_out(caplog):
    X = pd.DataFrame({"instant": range(60), "x": VALUES})
    assert largest().fit(X, np.sort(VALUES)).nodes()["feature_name"][0] == "instant"
    assert "'instant' only numbers the rows" in caplog.text
    assert "'x'" not in caplog.text


def test_a_counter_may_repeat_in_one_row_of_twenty_wherever_they_lie(caplog):
    for repeats, is_counter in ((51, False), (50, True)):
        counter = np.arange(1000.0)
        counter[: 2 * repeats] = np.arange(2 * repeats) // 2 * 2
        largest().fit(pd.DataFrame({"instant": counter, "x": np.sin(counter)}), counter % 2)
        assert ("'instant' only numbers the rows" in caplog.text) == is_counter


def test_a_files_padded_classes_are_known_in_python():
    table = pd.DataFrame({"x": VALUES, "y": np.where(VALUES > 1700, " high", " low")})
    table.to_csv("d.csv", index=False)
    run(f"fit d.csv --target y {LARGEST} --out m.cart")
    confusion = load("m.cart").evaluate(table, table["y"]).classes.confusion
    assert np.trace(confusion) == len(table)


@pytest.mark.parametrize(
    "held",
    [
        lambda texts: pd.Series(texts, dtype="string[pyarrow]"),
        lambda texts: pa.chunked_array([texts[:2], texts[2:]]).dictionary_encode(),
        lambda texts: pa.array(pd.Categorical(texts, ["unused", "é", "b", "Z"], ordered=True)),
    ],
)
def test_classes_that_arrow_holds(held):
    classes, codes = read_classes(held(["é", "b", "Z", "b"]), 4)
    assert (classes.dtype, classes.tolist()) == (object, ["Z", "b", "é"])
    assert (codes.dtype, codes.tolist()) == (np.float64, [2, 1, 0, 1])
    with pytest.raises(InputError, match="the target is missing"):
        read_classes(held(["b", None, "Z"]), 3)
    with pytest.raises(InputError, match="one value for each of 4 rows"):
        read_classes(held(["b", "b", "Z"]), 4)


def test_classes_that_only_have_the_type_of_arrow_text():
    class LikeCudf(list):
        dtype = pd.StringDtype("pyarrow")

        def __arrow_array__(self, type=None):
            raise TypeError("Implicit conversion to a host PyArrow Array is not allowed")

    assert read_classes(LikeCudf("bab"), 3)[1].tolist() == [1, 0, 1]
