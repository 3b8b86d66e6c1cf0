"""`gpucart score` and `gpucart verify`."""

import csv
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from sklearn import metrics

from gpucart import CARTClassifier, CARTRegressor, load
from gpucart.analysis.verification import NodeRegression
from gpucart.files import delimited, parquet
from gpucart.files.output import TextStyle, write_rows
from gpucart.storage.files import load_model
from gpucart.targets.reading import read_outcomes
from tests.support.commands import LARGEST, figure, run, scored
from tests.support.tables import BOSTON, DATA, read

PREDICTORS = ["x", "shop", "day"]


@pytest.fixture(autouse=True)
def _in_small_batches(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 4096)
    monkeypatch.setattr(delimited, "_BATCH_ROWS", 1)
    monkeypatch.setattr(parquet, "BATCH_BYTES", 4096)


@pytest.fixture
def frame():
    rng, n = np.random.default_rng(0), 300
    x, shop, day = rng.normal(size=n), rng.integers(0, 4, n), rng.integers(0, 90, n)
    y = x + shop % 2 + day / 50 + rng.normal(0, 0.3, n)
    frame = pd.DataFrame(
        {
            "x": np.where(rng.random(n) < 0.1, np.nan, x),
            "shop": np.array(["a", "b,c", 'd"', "é"])[shop],
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D"),
            "y": y,
            "events": rng.poisson(np.abs(y)),
            "sign": np.where(y > 1, 1, -1),
            "w": rng.integers(0, 4, n) / 2,
            "t": rng.integers(1, 4, n),
        }
    )
    frame.to_csv("data.csv", index=False)
    frame.to_parquet("data.parquet")
    return frame


def fit(target, options=""):
    features = ",".join(PREDICTORS)
    run(f"fit data.csv --target {target} --features {features} --cv 0 --out m.cart {options}")
    return load("m.cart")


@pytest.mark.parametrize("data", ["data.csv", "data.parquet"])
@pytest.mark.parametrize("out", ["o.csv", "o.tsv.gz", "o.csv.zip", "o.csv.xz", "o.parquet"])
def test_scores_equal_those_of_python(frame, data, out):
    model = fit("sign").prune(leaves=5)
    run(f"score m.cart {data} --out {out} --leaves 5")
    result = (
        pd.read_parquet(out)
        if "parquet" in out
        else pd.read_csv(out, sep="\t" if "tsv" in out else ",")
    )
    added = ["PREDICTION", "NODE", "PROBABILITY_-1", "PROBABILITY_1"]
    assert list(result) == [*frame, *added]
    expected = np.c_[model.predict(frame), model.apply(frame), model.predict_proba(frame)]
    np.testing.assert_array_equal(result[added], expected)
    pd.testing.assert_frame_equal(result[["x", "shop"]], frame[["x", "shop"]])


def test_parquet_columns_keep_their_types(frame):
    fit("y")
    frame = frame.astype({"shop": "category", "x": "float32"}).set_index(frame.index[::-1] * 2)
    frame["list"] = [[i] for i in range(len(frame))]
    frame.to_parquet("new.parquet", index=True)
    run("score m.cart new.parquet --out o.parquet")
    before, after = map(pyarrow.parquet.read_table, ("new.parquet", "o.parquet"))
    assert after.select(before.column_names).schema == before.schema
    pd.testing.assert_frame_equal(
        pd.read_parquet("o.parquet")[list(frame)], pd.read_parquet("new.parquet")
    )
    assert "cannot hold column 'list'" in run("score m.cart new.parquet --out o.csv", 1).stderr


def test_cells_pass_unchanged():
    Path("data.csv").write_text("x,y\n" + "1.5,-1\n2.5,=A1\n" * 2)
    run(f"fit data.csv --target y --task classification {LARGEST} --textbook --out m.cart")
    lines = [", x ,note", '007,1.50,"a,""b""\nc"', "=1+1, 2.5e0 ,NA", '+1,NA,"NA"', ",,"]
    Path("new.csv").write_text("\n".join(lines))
    run("score m.cart new.csv --out o.csv")
    added = ["PREDICTION,NODE,PROBABILITY_-1,PROBABILITY_=A1", "-1,1,1,0", "=A1,2,0,1"]
    added += [added[1]] * 2
    assert Path("o.csv").read_text() == "".join(map("{},{}\n".format, lines, added))


def test_any_cell_survives_writing():
    rng = np.random.default_rng(0)
    pieces = ["a", ",", ";", '"', "\n", "\r", " ", "NA", "é"]
    cells = ["".join(rng.choice(pieces, rng.integers(0, 4))) for _ in range(600)]
    table = pa.table({"a;": cells[:300], 'b"': cells[300:]})
    write_rows(Path("o.csv"), [table[:7], table[7:]], TextStyle(";"))
    with open("o.csv", newline="", encoding="utf-8") as file:
        assert list(csv.DictReader(file, delimiter=";")) == table.to_pylist()


def test_a_european_file_stays_one():
    Path("data.csv").write_text("x,y\n1.5,0.25\n2.5,0.75\n")
    run(f"fit data.csv --target y --task regression {LARGEST} --out m.cart")
    Path("new.csv").write_bytes("Titel\r\nOrt;X\r\nKöln;2,4\r\n".encode("cp1252"))
    run("score m.cart new.csv --out o.csv")
    assert Path("o.csv").read_bytes().decode() == "\ufeffOrt;X;PREDICTION;NODE\nKöln;2,4;0,75;2\n"


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("zero_weights", "--weight w", [2, 2, 2, 8, 8]),
        ("unseen_category", "", [30, 10, 10]),
        ("surrogate", "", [100, 200, 100, 200]),
        ("reordered_columns", "", [10, 1]),
    ],
)
def test_hard_inputs(name, options, expected):
    path = DATA / "hard" / name
    run(f"fit {path}.csv --target y --task regression {LARGEST} {options} --out m.cart")
    assert scored(Path(f"{path}_score.csv").read_bytes()) == expected


@pytest.mark.parametrize(
    ("levels", "fields"),
    [
        (["007", "12", "A"], ["007", "12", "A"]),
        (["007", "012", "1"], ["7", "12.0", "001"]),
        ([" a", "b ", "e\u0301"], [" a", "b", "\xe9"]),
        (["a", " a", "NA"], ["a", " a", '"NA"']),
        ([7, 12, 1000], ["007", "12.0", "1e3"]),
        ([2**63, 2**63 + 1], [2**63, 2**63 + 1]),
        ([0.5, 1.5, 2.0], ['"0,5"', '"1,5"', "2"]),
        (["True", "1.10", "1.1"], ["True", "1.10", "1.1"]),
        ([False, True], ["FALSE", "true"]),
    ],
)
def test_levels_are_read_as_the_model_has_them(levels, fields):
    model = CARTRegressor(cv=None, min_samples_split=2, categorical_features="c")
    model.fit(pd.DataFrame({"c": levels}), range(len(levels))).save("m.cart")
    assert scored("c,z\n" + "".join(f"{field},0\n" for field in fields)) == [*range(len(levels))]


def test_codes_for_missing_are_remembered():
    Path("data.csv").write_text("x,y\n1,5\n2,7\n3,7\n-99,7\n")
    run(f"fit data.csv --target y --missing x=-99,? {LARGEST} --textbook --out m.cart")
    assert scored("x\n1\n-99\n?\n") == [5, 7, 7]
    assert "no predictor at all: 2 rows" in run("score m.cart -", stdin="x\n1\n-99\n?\n").stderr


def test_unseen_labels_are_counted(frame):
    fit("sign")
    frame.loc[[5, 290], ["shop", "sign"]] = "new", 0
    frame.to_csv("new.csv", index=False)
    result = run("score m.cart new.csv --out o.csv")
    assert "In 2 rows, 'shop' has a value unseen in training, such as 'new'" in result.stderr
    wrong = (pd.read_csv("o.csv")["PREDICTION"] != frame["sign"]).mean()
    assert figure(result.stdout, "Misclassification rate") == round(100 * wrong, 2)


def test_reported_errors_agree_with_scikit_learn(frame):
    new = frame.assign(y=frame["y"].where(frame.index > 100))
    new.to_csv("new.csv", index=False)
    new = new[101:]
    arguments = new["y"], fit("y", "--weight w").predict(new)
    report = run("score m.cart new.csv --out o.csv").stdout
    assert f"Against y in {(new['w'] > 0).sum()} rows, weighted by w" in report
    for name, measure in {
        "R²": metrics.r2_score,
        "Mean squared error": metrics.mean_squared_error,
        "Mean absolute error": metrics.mean_absolute_error,
    }.items():
        expected = measure(*arguments, sample_weight=new["w"])
        assert figure(report, name) == pytest.approx(expected, rel=1e-4)

    rates = fit("events", "--criterion poisson --exposure t").predict(frame)
    report = run("score m.cart data.csv --out o.csv").stdout
    deviance = metrics.mean_poisson_deviance(frame["events"], rates * frame["t"])
    explained = metrics.d2_tweedie_score(
        frame["events"] / frame["t"], rates, sample_weight=frame["t"], power=1
    )
    assert figure(report, "Mean deviance") == pytest.approx(deviance, rel=1e-4)
    assert figure(report, "Deviance explained") == pytest.approx(explained, abs=1e-5)


def test_a_bad_target_does_not_stop_scoring(frame):
    fit("y")
    frame.assign(y="low").to_csv("new.csv", index=False)
    assert "not reported, because 'low'" in run("score m.cart new.csv --out o.csv").stderr
    assert len(pd.read_csv("o.csv")) == len(frame)


@pytest.mark.parametrize("out", ["o.csv", "o.parquet"])
@pytest.mark.parametrize("last", ["oops,a,2024-01-01,1,1,1,1,1", "1,a"])
def test_a_late_fault_leaves_the_old_output(frame, out, last):
    fit("y")
    Path("data.csv").write_bytes(Path("data.csv").read_bytes() + last.encode())
    Path(out).write_text("old")
    files = set(Path().iterdir())
    assert "row 301 " in run(f"score m.cart data.csv --out {out}", 1).stderr
    assert (Path(out).read_text(), set(Path().iterdir())) == ("old", files)


def test_nothing_is_overwritten(frame):
    fit("y")
    for out in ("./data.csv", "m.cart"):
        assert "is an input" in run(f"score m.cart data.csv --out {out}", 1).stderr
    assert "part of the folder" in run("score m.cart . --out o.parquet", 1).stderr
    assert ".csv, .tsv or" in run("score m.cart data.csv --out o.xlsx", 1).stderr
    run("score m.cart data.csv --out o.csv")
    assert "--prefix" in run("score m.cart o.csv --out again.csv", 1).stderr
    run("score m.cart o.csv --out again.csv --prefix small_ --leaves 2")
    assert list(pd.read_csv("again.csv"))[-3:] == ["NODE", "small_PREDICTION", "small_NODE"]
    assert "no column 'day'" in run("score m.cart -", 1, "x,shop\n1,a\n").stderr


def test_boston_least_squares():
    run(f"fit {BOSTON} --target MV --cv 0 --out m.cart")
    report = run(f"verify m.cart {BOSTON} --leaves 8").stdout
    nodes = re.findall(r"(?m)^ +\d +(\d+) +(\S+) +(\S+)", report)
    assert [" ".join(column) for column in zip(*nodes, strict=True)] == [
        "5 195 55 101 74 43 3 30",
        "45.580 21.630 27.427 17.138 11.978 33.349 14.400 45.097",
        "1.664 0.267 0.502 0.370 0.433 0.568 2.149 0.679",
    ]
    names = "Records kept", "Mean of MV", "R² (as with a constant)", "Adjusted R²", "Uncentred R²"
    assert [figure(report, name) for name in names] == [506, 22.533, 0.83852, 0.83625, 0.97698]
    assert "R² equals" in report

    read(BOSTON)[:100].to_csv("part.csv", index=False)
    report = run("verify m.cart part.csv --leaves 8").stdout
    assert "R² differs" in report
    assert re.search(r"\n +1 +0 +- +- +- +-\n", report)


@pytest.mark.parametrize("weighted", [False, True])
def test_least_squares_agree_with_statsmodels(frame, weighted):
    from statsmodels.regression.linear_model import WLS

    frame["y"] -= 1  # so that some estimates are near 0, with a large p
    w = frame["w"] * 7 if weighted else pd.Series(1.0, frame.index)
    tree = CARTRegressor(cv=None, max_depth=3).fit(frame[PREDICTORS], frame["y"], w)
    tree.save("m.cart")
    model, node = load_model("m.cart"), tree.apply(frame)
    regression = NodeRegression(model)
    for part in np.array_split(np.arange(len(frame)), 7):
        weights = w[part] if weighted else None
        regression.add(node[part], read_outcomes(model.schema, frame["y"][part], weights, None))
    ours = regression.solve()

    data = frame["y"][w > 0], pd.get_dummies(node, dtype=float)[w > 0], w[w > 0]
    theirs, uncentred = WLS(*data).fit(), WLS(*data, hasconst=False).fit()
    for name, expected in {
        "estimate": theirs.params,
        "se": theirs.bse,
        "t": theirs.tvalues,
        "p": theirs.pvalues,
    }.items():
        np.testing.assert_allclose(ours.nodes[name], expected, rtol=1e-9)
    assert (ours.r2, ours.adjusted_r2, ours.uncentred_r2, ours.residual_se) == pytest.approx(
        (theirs.rsquared, theirs.rsquared_adj, uncentred.rsquared, theirs.scale**0.5), rel=1e-12
    )
    assert ours.agrees


def test_verify_uses_the_weights_and_the_rows_that_count(frame):
    frame.loc[:9, "y"] = None
    frame.to_csv("data.csv", index=False)
    fit("y", "--weight w")
    report = run("verify m.cart data.csv").stdout
    assert "R² equals" in report
    assert figure(report, "Records read") == 300
    assert figure(report, "Records kept") == (frame["w"][10:] > 0).sum()
    assert "R² differs" in run("verify m.cart data.csv --weight ''").stdout


@pytest.mark.parametrize(("scale", "offset"), [(1, 1e12), (1e300, 0), (1e-300, 0), (0, 5)])
@pytest.mark.parametrize("choice", ["--leaves 1", "--leaves 6", ""])
def test_verify_at_any_scale(frame, scale, offset, choice):
    frame.assign(y=frame["y"] * scale + offset).to_csv("data.csv", index=False)
    fit("y", "--min-samples-split 2")
    assert "R² equals" in run(f"verify m.cart data.csv {choice}").stdout


def test_verify_needs_squared_error(frame):
    CARTClassifier(cv=None).fit(frame[PREDICTORS], frame["sign"]).save("m.cart")
    assert "squared error" in run("verify m.cart data.csv --target sign", 1).stderr


def test_a_time_counts_as_its_day_in_its_own_zone():
    Path("data.csv").write_text("day,y\n2020-01-20,5\n2020-01-21,7\n")
    run(f"fit data.csv --target y --task regression {LARGEST} --out m.cart")
    for late, early in [
        ("2020-01-20 23:59", "2020-01-21 00:00"),
        ("2020-01-20T23:00-05:00", "2020-01-21T01:00+09:00"),
        ("20/01/2020 23:00 -0500", "21/01/2020 01:00 +0900"),
    ]:
        assert scored(f"day,z\n{late},0\n{early},0\n") == [5, 7]


def test_times_need_a_zone_if_training_had_one():
    Path("data.csv").write_text("at,y\n20/01/2020 10:00+02:00,5\n20/01/2020 12:00+02:00,7\n")
    run(f"fit data.csv --target y --task regression {LARGEST} --out m.cart")
    assert scored("at,z\n2020-01-20T08:30Z,0\n2020-01-20T09:30Z,0\n") == [5, 7]
    assert "have no zone" in run("score m.cart -", 1, "at,z\n2020-01-20 10:30,0\n").stderr


def test_a_row_of_numbers_is_not_lost_as_the_header():
    CARTRegressor(cv=None, min_samples_split=2).fit([[1, 1], [2, 1]], [5, 7]).save("m.cart")
    assert "--no-header" in run("score m.cart -", 1, "1,3\n2,3\n").stderr
    assert scored("1,3\n2,3\n", "--no-header") == scored("0,1\n1,3\n2,3\n") == [5, 7]


def test_an_unquoted_na_is_not_guessed_if_na_is_a_level():
    X = pd.DataFrame({"c": ["NA", "US", "US"]})
    CARTRegressor(cv=None, min_samples_split=2).fit(X, [5, 7, 7]).save("m.cart")
    refusal = run("score m.cart -", 1, from_pandas := X.to_csv()).stderr
    assert "'NA' in column 'c' may be a level or missing" in refusal
    assert scored(from_pandas, "--missing ''") == [5, 7, 7]
    assert scored(from_pandas, "--missing c=NA") == scored('"c"\nNA\n"US"\nNA\n') == [7, 7, 7]
    assert scored('c\n"NA"\nNA\n') == [5, 7]


def test_new_rows_may_lack_the_weights(frame):
    fit("y", "--weight w")
    frame.drop(columns="w").to_csv("new.csv", index=False)
    assert "add --weight ''" in run("verify m.cart new.csv", 1).stderr
    assert figure(run("verify m.cart new.csv --weight ''").stdout, "Records kept") == len(frame)
