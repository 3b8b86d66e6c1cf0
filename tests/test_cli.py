"""`gpucart fit`, in this process."""

import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from gpucart import CARTRegressor
from gpucart.cli import commands
from tests.tables import BOSTON, DATA, boston, read


def run(*arguments):
    return CliRunner().invoke(commands, ["fit", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture
def fit_text(tmp_path):
    def fit(text, *arguments):
        path = tmp_path / "data.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return run(path, "--target", "y", *arguments)

    return fit


def test_boston_report():
    result = run(BOSTON, "--target", "MV", "--leaves", 8)
    assert result.stdout == (DATA / "boston_report.txt").read_text(encoding="utf-8")


def test_parquet_and_python_agree_with_csv(tmp_path):
    read(BOSTON).to_parquet(tmp_path / "boston.parquet")
    report = run(BOSTON, "--target", "MV").stdout
    assert run(tmp_path / "boston.parquet", "--target", "MV").stdout == report
    assert CARTRegressor().fit(*boston()).summary() + "\n" == report.replace(" for MV", "")


def test_without_a_test_there_is_no_test_r2():
    report = run(BOSTON, "--target", "MV", "--cv", 0, "--full").stdout
    assert re.search(r"Test R² +none", report)
    assert re.search(r"\n +70 +27 +- +0.076 +89.376\d* +0.002\n", report)
    assert "**" not in report


def test_test_file_weights_and_columns(tmp_path):
    frame = read(BOSTON)
    frame[::2].to_csv(tmp_path / "train.csv", index=False)
    frame[1::2].iloc[:, ::-1].to_csv(tmp_path / "test.csv", index=False)
    options = "--weight", "RAD", "--features", "RM,LSTAT,DIS", "--exclude", "DIS"
    result = run(
        tmp_path / "train.csv", "--target", "MV", "--test", tmp_path / "test.csv", *options
    )
    train, test = ((f[["RM", "LSTAT"]], f["MV"], f["RAD"]) for f in (frame[::2], frame[1::2]))
    expected = CARTRegressor().fit(*train, test=test).summary()
    assert result.stdout.replace(" for MV", "") == expected + "\n"


def test_text_target_is_classified():
    result = run(DATA / "oracle" / "iris.csv", "--target", "Species")
    assert "Initial misclassification rate = 66.67%" in result.stdout
    assert re.search(r"Petal.Length <= 2.45 +50 +setosa +100.0% +1", result.stdout)


def test_rows_without_a_target_are_dropped_and_counted(fit_text):
    result = fit_text("x,y\n1,1.5\n2,\n3,2.5\n4,NA\n5,nan\n6,5\n")
    assert "Dropped 3 rows" in result.stderr
    assert "Initial mean = 3.000" in result.stdout


@pytest.mark.parametrize("name", ["", "Id", "row_id"])
def test_a_row_number_does_not_leak(fit_text, name):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {name: range(1, 101), "x": rng.random(100), "y": np.repeat(["a", "b"], 50)}
    )
    result = fit_text(frame.to_csv(index=False))
    assert f"Left out {name!r}" in result.stderr
    assert "1 predictor," in result.stdout
    assert "2 predictors" in fit_text(frame.to_csv(index=False), "--features", f"{name},x").stdout


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x,y\n1,2\n", "Initial mean = 2.000"),
        ("x,y\n1,a\n2,a\n", "nothing to explain"),
        ("x,y\n1,7\n2,7\n3,7\n", "nothing to explain"),
        ("x,y\n1,1.5\n2,2\n3,4\n", "3-fold cross-validation"),
        ("x,y\n1,\x1b[2Ja\n2,b\n", r"\x1b[2Ja"),
    ],
)
def test_small_answers(fit_text, text, expected):
    result = fit_text(text)
    assert result.exit_code == 0
    assert expected in result.stdout


@pytest.mark.parametrize(
    ("text", "arguments", "expected"),
    [
        ("", [], "Empty CSV file"),
        ("x,y\n", [], "has no rows"),
        ("y\n1\n", [], "no predictor columns"),
        ("x,Y\n1,2\n", [], "has no column 'y'; did you mean 'Y'?"),
        ("x,y\n1,2\n", ["--weight", "count"], "no column 'count'; its columns are 'x', 'y'"),
        ("x,x,y\n1,2,3\n", [], "two columns named 'x'"),
        ("x,y\n1,2\n1,2,3\n", [], "Expected 2 columns, got 3"),
        ("x,y\n1,\n2,\n", [], "missing in every row"),
        ("x,y\n1,1\n2,inf\n3,2\n", [], "the target is infinite in row 2"),
        ("x,y\n1,\n2,1\n3,inf\n4,2\n", [], "the target is infinite in row 3"),
        ("x,w,y\n1,1,\n1,1,1\n2,-1,2\n", ["--weight", "w"], "negative (-1) in row 3"),
        ("x,y\n1,2\n", ["--features", "y"], "cannot be a predictor"),
        ("x,y\n1,2\n", ["--cv", "1"], "cv must be at least 2"),
        ("x,y\n" + "1,1\n2,2\n3,3\n" * 3, [], "add --task"),
        ("x,y\n" + "".join(f"1,{i}.5\n" for i in range(30)) + "1,n/a\n", [], "'n/a'"),
    ],
)
def test_errors_are_one_sentence(fit_text, text, arguments, expected):
    result = fit_text(text, *arguments)
    assert result.exit_code == 1
    assert result.stderr.splitlines()[-1].startswith("Error: ")
    assert expected in result.stderr.splitlines()[-1]
