"""`gpucart fit`, in this process."""

import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from gpucart import CARTRegressor
from gpucart.cli import commands
from tests.support.tables import BOSTON, DATA, boston, read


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
    assert "(with no split it is 66.67%)" in result.stdout
    assert re.search(r"Petal.Length <= 2.45 +50 +setosa +100.0% +1", result.stdout)


def test_rows_without_a_target_are_dropped_and_counted(fit_text):
    result = fit_text("x,y\n1,1.5\n2,\n3,2.5\n4,NA\n5,nan\n6,5\n")
    assert "Dropped 3 rows" in result.stderr
    assert "Initial mean = 3.000" in result.stdout


@pytest.mark.parametrize("name", ["Unnamed: 0", "Id", "row_id"])
def test_a_row_number_does_not_leak(fit_text, name):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {name: range(1, 101), "x": rng.random(100), "y": np.repeat(["a", "b"], 50)}
    )
    text = frame.to_csv(index=False).removeprefix("Unnamed: 0")
    result = fit_text(text)
    assert f"Left out {name!r}" in result.stderr
    assert "1 predictor," in result.stdout
    assert "2 predictors" in fit_text(text, "--features", f"{name},x").stdout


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
        ("", [], "is empty"),
        ("x,y\n", [], "has no rows"),
        ("y\n1\n", [], "no predictor columns"),
        ("x,yy\n1,2\n", [], "has no column 'y'; did you mean 'yy'?"),
        ("x,y\n1,2\n", ["--weight", "count"], "no column 'count'; its columns are 'x', 'y'"),
        ("x,x,y\n1,2,3\n", [], "two columns named 'x'"),
        ("x,y\n1,2\n1,2,3\n", [], "has 2 fields, but row 2 has 3: '1,2,3'"),
        ("x,y\n1,\n2,\n", [], "missing in every row"),
        ("x,y\n1,1\n2,inf\n3,2\n", [], "the target is infinite in row 2"),
        ("x,y\n1,\n2,1\n3,inf\n4,2\n", [], "the target is infinite in row 3"),
        ("x,w,y\n1,1,\n1,1,1\n2,-1,2\n", ["--weight", "w"], "negative (-1) in row 3"),
        ("x,y\n1,2\n", ["--features", "y"], "cannot be a predictor"),
        ("x,y\n1,2\n", ["--cv", "1"], "cv must be at least 2"),
        ("x,y\n" + "1,1\n2,2\n3,3\n" * 3, [], "add --task"),
        ("x,y\n" + "".join(f"1,{i}.5\n" for i in range(30)) + "1,low\n", [], "'low'"),
        ("x,y\n1,2024-01-31\n2,2024-01-30\n", [], "holds dates"),
        ("x,y\n" + "".join(f"1,n{i}\n" for i in range(30)), [], "looks like an ID"),
        ("x,y\n1,\n2,a\n-,b\n2,a\n", [], "'-' in column 'x' is not a number, in row 3"),
        ("x,w,y\n1,1,\n2,one,b\n", ["--weight", "w"], "'one' in column 'w'"),
        ("x,y\n1,2\n", ["--encoding", "hex"], "not a known encoding"),
        ("x,y\n1,2\n", ["--delimiter", "::"], "one ASCII character"),
        ("x,y\n1,2\n", ["--date-format", "dd/mm/yyyy"], "a form with a year"),
        ("x,y\n1,2\n", ["--sheet", "a"], "is for a workbook"),
        ("x,t,y\n1,0,a\n2,2,b\n", ["--test-column", "t"], "but is 2 in row 2"),
        ("x,t,y\n1,0,a\n2,0,b\n", ["--test-column", "t"], "no rows to test on"),
        ("x,t,y\n1,0,1\n1,0,\n2,1,inf\n2,1,3\n", ["--test-column", "t"], "infinite in row 3."),
        ("x,f,y\n1,1,\n1,1,a\n2,,b\n", ["--fold-column", "f"], "missing in row 3"),
        ("x,t,y\n1,5,a\n2,5,b\n", ["--time-column", "t"], "two different times"),
        ("x,t,y\n1,2024-01-31,a\n2,1/2/24,b\n", ["--time-column", "t"], "'1/2/24' in column"),
        ("x,y\nlo,a\nmid,b\n", ["--ordered", "x=lo,hi"], "lacks the level 'mid', found in row 2"),
        ("x,y\nlo,a\nhi,b\n", ["--ordered", "x=lo,hi,lo"], "one level twice"),
        ("x,y\nlo,a\nhi,b\n", ["--ordered", "x=lo,hi", "--force", "x=hi"], "'x<=LEVEL'"),
    ],
)
def test_errors_are_one_sentence(fit_text, text, arguments, expected):
    result = fit_text(text, *arguments)
    assert result.exit_code == 1
    assert result.stderr.splitlines()[-1].startswith("Error: ")
    assert expected in result.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("--criterion poisson --task classification", "is for regression"),
        ("--task regression --priors equal", "--priors is for classification"),
        ("--exposure w", "needs --criterion poisson"),
        ("--leaves 2 --select 1se", "--select and --leaves cannot be combined"),
        ("--test-fraction 0.2 --fold-column w", "cannot be combined"),
        ("--test-fraction 0.2 --cv 5", "replaces cross-validation"),
        ("--test-fraction 0", "between 0 and 1"),
        ("--time-column w --cv-repeats 2", "cannot be combined"),
        ("--time-column w --group-column c", "cannot be combined"),
        ("--cv 0 --select 1se", "--select needs held-out rows"),
        ("--weight w --group-column w", "both the weight and the group"),
        ("--weight w --categorical w", "cannot be a predictor"),
        ("--priors 0.5,0.5", "--priors takes"),
        ("--priors 0=0.5,2=0.5", "priors names '2'"),
        ("--priors 0=0.5,0=0.5", "gives 0 twice"),
        ("--costs 0=3", "--costs takes"),
        ("--costs 0:1=dear", "needs a number"),
        ("--costs 0:0=1", "0 on the diagonal"),
        ("--penalty X=0.5", "did you mean 'x'?"),
        ("--force x>1", "cannot read"),
        ("--force x=1", "is numeric"),
        ("--force c<=a", "has no order"),
        ("--force L:x", "not its parent"),
        ("--collapse 3", "letters L and R"),
        ("--collapse LL", "no split at LL"),
    ],
)
def test_bad_options_are_one_sentence(fit_text, arguments, expected):
    result = fit_text("x,w,c,y\n1,1,a,0\n2,2,b,1\n3,2,a,1\n", *arguments.split())
    assert result.exit_code == 1
    assert expected in result.stderr.splitlines()[-1]


@pytest.mark.parametrize("option", ["--out", "--held-out-predictions"])
def test_outputs_are_checked_before_the_data_is_read(fit_text, tmp_path, option):
    assert "is an input" in fit_text("no table", option, tmp_path / "data.csv").stderr
    assert "cannot write" in fit_text("no table", option, tmp_path / "absent" / "m").stderr
    assert "cannot write" in fit_text("no table", option, tmp_path).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["data.csv"]


@pytest.mark.parametrize(
    ("name", "leaves", "expected"),
    [
        ("large_ids", 2, "<= 1500000008.5 "),
        ("adjacent_doubles", 4, "1.0000000000000002"),
        ("tiny_feature", 2, "<= 8.5e-09 "),
        ("huge_feature", 2, "<= 1.375e+308 "),
        ("infinite_feature", 3, ""),
        ("target_offset", 3, "<= 20.5 "),
        ("zero_weights", 2, "<= 13 "),
        ("dead_columns", 2, "20 rows, 3 predictors"),
        ("rare_class", 3, "Held-out rows"),
        ("many_levels", 3, "(20 levels)"),
        ("unseen_category", 2, " in {"),
        ("levels_named_na", 4, "in {NA}"),
        ("deep_chain", 1200, "of 1199."),
        ("xor", 4, "sequence: 2 trees"),
        ("awkward_names", 16, ""),
        ("surrogate", 2, "income <= 125 "),
        ("reordered_columns", 4, ""),
        ("tied_links", 4, "sequence: 3 trees"),
    ],
)
def test_hard_inputs(name, leaves, expected):
    path = DATA / "hard" / f"{name}.csv"
    options = {
        "zero_weights": ["--weight", "w"],
        "rare_class": ["--cv", 10],
        "awkward_names": ["--full"],
    }.get(name, [])
    classes = name in ("large_ids", "rare_class", "many_levels", "deep_chain", "xor")
    options += ["--task", "classification" if classes else "regression", "--device", "numpy"]
    options += ["--textbook"] * classes  # which neither smooths nor charges for noise
    largest = "--min-samples-split", 2, "--cv", 0, "--select", "largest"
    report = run(path, "--target", "y", *largest, *options).stdout
    assert f"with {leaves:,} terminal nodes" in report
    assert re.search(r"Training (R² +1.000|misclassification rate +0.00%)", report)
    assert expected in report
    if name == "awkward_names":
        assert all(column in report for column in read(path).columns)


def test_small_tables_import_neither_scikit_learn_nor_numba(tmp_path):
    script = (
        "import sys; from gpucart.cli import commands;"
        "commands(['fit', sys.argv[1], '--target', 'MV', '--cv', '2', '--out', sys.argv[2]],"
        " standalone_mode=False);"
        "commands(['evaluate', sys.argv[2], sys.argv[1]], standalone_mode=False);"
        "commands(['score', sys.argv[2], sys.argv[1]], standalone_mode=False);"
        "assert not {'sklearn', 'numba'} & set(sys.modules)"
    )
    command = [sys.executable, "-c", script, BOSTON, tmp_path / "m.cart"]
    subprocess.run(command, check=True, capture_output=True)


@pytest.mark.parametrize(
    ("name", "values", "left_out"),
    [
        *((name, range(1001, 1041), True) for name in ("PassengerId", "customerID", "id")),
        *((name, range(1, 81, 2), False) for name in ("paid", "ACID")),
        *((name, np.arange(40) * 7 % 40, True) for name in ("Id", "Row Number", "S.No", "#")),
        ("id", np.arange(40) + 0.0, True),
        ("price index", np.arange(40) * 70 % 400, False),
        ("store_id", np.arange(40) % 5, False),
        ("name", [f"n{i % 38}" for i in range(40)], True),
        ("name", [f"n{i % 37}" for i in range(40)], False),
    ],
)
def test_ids_and_names_are_left_out(fit_text, name, values, left_out):
    frame = pd.DataFrame({name: values, "x": np.arange(40) % 3, "y": np.arange(40) // 20})
    result = fit_text(frame.to_csv(index=False), "--cv", 0)
    assert (f"Left out {name!r}" in result.stderr) == left_out
    assert "1 predictor" in fit_text(frame[[name, "y"]].to_csv(index=False), "--cv", 0).stdout


def test_shuffled_glass_gains_nothing_from_its_row_numbers(tmp_path):
    frame = read(DATA / "oracle" / "glass.csv").rename_axis("Id").sample(frac=1, random_state=0)
    reports = []
    for index in (True, False):
        frame.to_csv(tmp_path / "glass.csv", index=index)
        options = "--target", frame.columns[-1], "--task", "classification", "--cv", 3
        reports.append(run(tmp_path / "glass.csv", *options).stdout)
    assert reports[0] == reports[1] != ""


def test_dates_print_as_dates(fit_text):
    rows = "".join(f"{day}/01/2024,{'ab'[day > 15]}\n" for day in range(1, 31))
    result = fit_text("day,y\n" + rows, "--cv", 0)
    assert "Dates: day (read as %d/%m/%Y)." in result.stderr
    assert "2024-01-15" in result.stdout


def test_levels_that_look_misspelt_are_pointed_out(fit_text):
    assert "'Red' and 'red.'" in fit_text("x,y\nRed,a\nRed,a\nred.,b\n").stderr


def test_the_training_file_is_no_test():
    assert "names the training file" in run(BOSTON, "--target", "MV", "--test", BOSTON).stderr
