"""Exported Python, C and Java, compiled and run."""

import csv
import io
from datetime import time

import numpy as np
import pandas as pd
import pytest

from gpucart import CARTRegressor, ForestRegressor
from tests.export.cases import (
    CASES,
    GAP_TEXTS,
    LARGEST,
    MOMENTS,
    UNREAD_TEXTS,
    Case,
    as_forest,
    by_level,
    case,
    grown,
    with_notations,
)
from tests.export.runners import in_c, in_java, in_python, run
from tests.support.programs import program
from tests.support.tables import friedman


@pytest.mark.parametrize("name", CASES)
def test_python(name):
    case(name).check(in_python(case(name)))


@pytest.mark.parametrize("name", CASES)
def test_c(name, tmp_path):
    case(name).check(in_c(case(name), tmp_path))


def test_c_keeps_its_bits_where_the_compiler_may_fuse(tmp_path):
    example = case("boosted_classes")
    example.check(in_c(example, tmp_path, "-O2", "-march=native", "-ffp-contract=fast"))


@pytest.mark.parametrize("to", ["python", "c"])
def test_an_ensemble_s_class_needs_no_probabilities(to, tmp_path):
    example = case("forest_classes")
    code = example.code(to, probabilities=False)
    if to == "c":
        run(program("gcc"), "-Wall", "-Werror", "-fsyntax-only", "-xc", "-", input=code)
        return
    exec(code, names := {})
    found = list(map(names["predict"], example.rows[:99].to_dict("records")))
    assert found == [(label,) for label in example.model.predict(example.rows[:99])]


def _wide_forest():
    """Its columns are read by several methods, and its tables fill several strings."""
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(90, 250))).add_prefix("x")
    model = ForestRegressor(n_estimators=12, min_samples_leaf=1, textbook=True, device="numpy")
    example = Case(model.fit(X, X.sum(axis=1)), X.mask(X > 1))
    assert all(part in example.code("java") for part in ("readFrom200", '",\n'))
    return example


def _with_many_levels():
    """More than one method could list."""
    X = pd.DataFrame({"key": [f"k{i}" for i in range(20_000)]})
    return grown(X, np.arange(len(X)) % 2)


def test_java(tmp_path):
    examples = [*map(case, CASES), _with_many_levels(), _wide_forest()]
    for example, results in zip(examples, in_java(examples, tmp_path), strict=True):
        example.check(results)


@pytest.mark.parametrize("name", ["mixed", "typed_levels", "dates"])
def test_python_reads_the_text_of_a_csv_file(name):
    example = case(name)
    example.check(in_python(example, csv.DictReader(io.StringIO(example.rows.to_csv()))))


@pytest.mark.parametrize("levels", [["007", "10", "3"], ["007", "10", "3", "A1"]])
def test_python_takes_a_number_for_the_level_that_spells_it(levels):
    model = grown(pd.DataFrame({"zip": levels}), 2 ** np.arange(len(levels))).model
    example = Case(model, pd.DataFrame({"zip": [7, 10, 3, 4, np.nan]}))
    example.check(in_python(example))


@pytest.mark.parametrize(
    "levels",
    [
        pd.cut([1, 2, 3], 3),
        [b"a", b"b", b"c"],
        MOMENTS,
        MOMENTS.date,
        MOMENTS.tz_localize("Asia/Tokyo"),
        MOMENTS.tz_localize("UTC"),
    ],
)
def test_python_takes_the_objects_that_levels_were_made_from(levels):
    for example in (by_level(levels), as_forest(by_level(levels))):
        example.check(in_python(example))


def test_python_takes_rows_by_position_if_the_columns_had_no_names():
    X, y = friedman(100)
    example = Case(CARTRegressor(**LARGEST).fit(X, y), X)
    example.check(in_python(example, X))


@pytest.mark.parametrize("labels", [[2021, 2022], [("a", 1), ("a", 2)]])
def test_python_takes_labels_that_are_not_text_or_else_positions(labels):
    X, y = friedman(100)
    X = pd.DataFrame(X[:, :2], columns=pd.Index(labels))
    example = Case(CARTRegressor(**LARGEST).fit(X, y), X)
    for rows in (X.iloc[:, ::-1].to_dict("records"), X.to_numpy()):
        example.check(in_python(example, rows))


def test_python_reads_zoned_times_as_predict_does():
    example = case("dates")
    rows = example.rows.apply(lambda times: times.dt.tz_localize("UTC").dt.tz_convert("Etc/GMT+5"))
    in_training = example.rows.assign(at=rows["at"].dt.tz_convert("Asia/Tokyo"))
    model = CARTRegressor(**LARGEST).fit(in_training, example.model.predict(example.rows))
    zoned = Case(model, rows)
    zoned.check(in_python(zoned))
    as_forest(zoned).check(in_python(as_forest(zoned)))
    for mismatch in (Case(example.model, rows), Case(model, example.rows)):
        with pytest.raises(ValueError, match="time zone, as in training"):
            in_python(mismatch)


@pytest.mark.parametrize(("name", "column"), [("boston", "RM"), ("dates", "day"), ("dates", "at")])
def test_python_reads_gaps_and_names_the_column_of_other_text(name, column):
    example = case(name)
    gaps = Case(example.model, example.rows.assign(**{column: None}))
    for text in GAP_TEXTS:
        gaps.check(in_python(Case(example.model, example.rows.assign(**{column: text}))))
    for text in [*UNREAD_TEXTS, time(10, 30)]:
        with pytest.raises(ValueError, match=f"in column '{column}'"):
            in_python(Case(example.model, example.rows.assign(**{column: text})))


def test_python_reads_text_as_the_training_file_wrote_it_or_stops():
    example = with_notations()
    example.check(
        in_python(Case(example.model, example.rows.assign(pay=[1250.5, 8.125, "#WERT!"])))
    )
    with pytest.raises(ValueError, match="'pay': its point may stand for thousands"):
        in_python(Case(example.model, example.rows.assign(pay="8.125")))
    assert all(words in example.code("python") for words in ("5% is 0.05", "9:30 is 9.5"))


def test_c_refuses_fast_math():
    code = case("mixed").code("c")
    with pytest.raises(AssertionError, match="would hide missing values"):
        run(program("gcc"), "-ffast-math", "-fsyntax-only", "-xc", "-", input=code)
