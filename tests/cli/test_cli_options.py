"""Each option of `gpucart fit` and `gpucart evaluate` gives what the Python API gives."""

import shlex
import shutil

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from click.testing import CliRunner
from sklearn.model_selection import TimeSeriesSplit

from gpucart import CARTClassifier, CARTRegressor
from gpucart.cli import commands
from gpucart.report.evaluation import summarise_evaluation
from gpucart.validation.time_folds import time_folds

PREDICTORS = ["x", "z", "shop", "size", "code"]
SIZES = ["small", "mid", "large"]
SMALL = {"device": "numpy", "max_depth": 3}


@pytest.fixture
def frame(tmp_path, monkeypatch):
    """Also saved as data.csv in the working directory."""
    rng, n = np.random.default_rng(0), 120
    x, size, code = rng.integers(0, 40, n) / 4, rng.integers(0, 3, n), rng.integers(7, 12, n)
    signal = x / 4 + size + code % 2 + rng.normal(0, 0.5, n)
    frame = pd.DataFrame(
        {
            "x": np.where(rng.random(n) < 0.1, np.nan, x),
            "z": x + rng.integers(0, 3, n),
            "shop": rng.choice(["a", "b", "c", "d"], n),
            "size": np.array(SIZES)[size],
            "code": code,
            "amount": signal.round(2),
            "events": rng.poisson(np.abs(signal)),
            "pay": np.where(signal > 3, ">50K", "<=50K"),
            "w": rng.integers(1, 4, n),
            "part": rng.choice(["p", "q", "r", "s"], n),
            "late": np.arange(n) >= 90,
            "day": pd.date_range("2024-01-01", periods=n).strftime("%Y-%m-%d"),
        }
    )
    monkeypatch.chdir(tmp_path)
    frame.to_csv("data.csv", index=False)
    return frame


def run(line):
    return CliRunner().invoke(commands, shlex.split(line), catch_exceptions=False)


def fit(target, options="", data="data.csv"):
    common = f"--features {','.join(PREDICTORS)} --device numpy --max-depth 3 --full"
    result = run(f"fit {data} --target {target} {common} {options}")
    assert result.exit_code == 0, result.stderr
    return result.stdout.replace(f" for {target}:", ":", 1).removesuffix("\n")


def estimator(target, **settings):
    return (CARTClassifier if target == "pay" else CARTRegressor)(**SMALL, **settings)


@pytest.mark.parametrize(
    ("target", "options", "settings"),
    [
        ("pay", "--criterion entropy", {"criterion": "entropy"}),
        ("pay", "--criterion twoing --priors equal", {"criterion": "twoing", "priors": "equal"}),
        ("pay", "--priors >50K=0.8,<=50K=0.2", {"priors": [0.2, 0.8]}),
        ("pay", "--costs <=50K:>50K=3 --costs >50K:<=50K=2", {"costs": [[0, 3], [2, 0]]}),
        ("pay", "--prune-by impurity", {"prune_by": "impurity"}),
        ("amount", "--criterion absolute_error", {"criterion": "absolute_error"}),
        (
            "events",
            "--criterion poisson --poisson-shrink 0.5",
            {"criterion": "poisson", "poisson_shrink": 0.5},
        ),
        ("amount", "--categorical code", {"categorical_features": ["code"]}),
        ("amount", "--min-weight-leaf 15", {"min_weight_leaf": 15}),
        ("amount", "--max-surrogates 0", {"max_surrogates": 0}),
        ("amount", "--max-competitors 1", {"max_competitors": 1}),
        ("amount", "--penalty size=0.9 --penalty x=1", {"penalties": {"size": 0.9, "x": 1}}),
        ("amount", "--level-penalty 1", {"level_penalty": 1}),
        ("amount", "--force shop", {"forced_splits": "shop"}),
        (
            "amount",
            "--force 'z <= 5' --force L:shop=a,c --force R:code=7,10 --categorical code",
            {
                "forced_splits": {"": ("z", 5), "L": ("shop", ["a", "c"]), "R": ("code", [7, 10])},
                "categorical_features": ["code"],
            },
        ),
        ("amount", "--select depth", {"select": "depth"}),
        ("amount", "--cv 3 --cv-repeats 3", {"cv": 3, "cv_repeats": 3}),
        ("pay", "--test-fraction 0.3 --random-state 4", {"test_fraction": 0.3, "random_state": 4}),
        ("amount", "--time-column day --cv 4", {"cv": TimeSeriesSplit(4)}),
    ],
)
def test_settings(frame, target, options, settings):
    expected = estimator(target, **settings).fit(frame[PREDICTORS], frame[target])
    assert fit(target, options) == expected.summary(full=True)


def test_role_columns(frame):
    X, y = frame[PREDICTORS], frame["events"]
    model = estimator("events", criterion="poisson").fit(X, y, exposure=frame["w"])
    assert fit("events", "--criterion poisson --exposure w") == model.summary(True)
    y = frame["amount"]
    model = estimator("amount").fit(X, y, frame["w"], frame["part"])
    assert fit("amount", "--weight w --group-column part") == model.summary(True)
    model = estimator("amount", cv=frame["part"]).fit(X, y)
    assert fit("amount", "--fold-column part") == model.summary(True)
    model = estimator("amount").fit(X[:90], y[:90], test=(X[90:], y[90:]))
    assert fit("amount", "--test-column late") == model.summary(True)


def test_role_columns_are_not_predictors(frame):
    result = run("fit data.csv --target pay --weight w --time-column day --cv 2 --device numpy")
    assert "9 predictors" in result.stdout
    assert f"Numbers: x ({frame['x'].isna().sum()} missing), z, code, amount," in result.stderr
    assert "Categories: shop (4 levels), size (3 levels), part (4 levels), late" in result.stderr


@pytest.mark.parametrize("data", ["data.csv", "data.parquet"])
def test_ordered_categories(frame, data):
    frame.astype({"size": "category", "pay": "category"}).to_parquet("data.parquet")
    frame["size"] = pd.Categorical(frame["size"], SIZES, ordered=True)
    frame["code"] = pd.Categorical(frame["code"], [8, 10, 7, 9, 11], ordered=True)
    X, y = frame[PREDICTORS], frame["pay"]
    model = estimator("pay", forced_splits=("size", "mid")).fit(X, y, test=(X, y))
    options = "--ordered size=small,mid,large --ordered code=8,10,7,9,11 --force size<=mid"
    shutil.copy(data, f"copy-{data}")
    report = fit("pay", f"{options} --test copy-{data}", data)
    assert report == model.summary(True)
    assert "size in {small, mid} " in report


def test_depth_and_collapse(frame):
    model = estimator("amount").fit(frame[PREDICTORS], frame["amount"]).prune(depth=2)
    assert fit("amount", "--depth 2") == model.summary(True)
    collapsed = model.collapse(model.nodes()["right"][0])
    assert fit("amount", "--depth 2 --collapse R") == collapsed.summary(True)


def test_held_out_rows_are_numbered_as_in_the_file(frame):
    frame.loc[[0, 5], "pay"] = None
    frame.to_csv("data.csv", index=False)
    kept = frame.dropna(subset="pay")
    expected = estimator("pay").fit(kept[PREDICTORS], kept["pay"]).held_out_predictions()
    expected["row"] = kept.index.to_numpy() + 1
    fit("pay", "--held-out-predictions held.csv")
    pd.testing.assert_frame_equal(pd.read_csv("held.csv"), expected.to_pandas(), check_dtype=False)
    fit("pay", "--held-out-predictions held.csv --test-column late")
    assert pd.read_csv("held.csv")["row"].tolist() == list(range(91, 121))


def test_equal_times_stay_together():
    days = np.random.default_rng(0).integers(1, 8, 50)
    folds = time_folds(pa.chunked_array([days.astype("M8[D]")]), 10, "t")
    assert len(folds) == 6
    for train, test in folds:
        assert (train == (days < days[test].min())).all()
        assert test[np.isin(days, days[test])].all()


def test_a_test_file_is_read_with_the_training_types(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "train.csv").write_text("c,y\n" + "1,1\n1,1\nA,none\n2,2\n" * 5)
    (tmp_path / "test.csv").write_text("c,y\n1,1\n2,2\n3,1\n")
    result = run("fit train.csv --target y --task classification --categorical c --test test.csv")
    assert "Held-out rows: 0.00% misclassified" in result.stdout
    assert "In 1 test row, 'c' has a value unseen in training, such as '3'" in result.stderr


@pytest.mark.parametrize(
    ("target", "settings"), [("pay", ""), ("amount", ""), ("events", "--criterion poisson")]
)
@pytest.mark.parametrize(
    ("options", "choice"),
    [("", {"leaves": 5}), ("--select 1se", {"select": "1se"}), ("--depth 1", {"depth": 1})],
)
def test_evaluate(frame, target, settings, options, choice):
    old, new = frame[:80], frame[80:]
    old.to_csv("data.csv", index=False)
    new.iloc[:, ::-1].to_csv("new.csv", index=False)
    fit(target, f"{settings} --weight w --cv 3 --leaves 5 --out m.cart")
    model = estimator(target, cv=3, **({"criterion": "poisson"} if settings else {}))
    model = model.fit(old[PREDICTORS], old[target], old["w"]).prune(**choice)
    expected = summarise_evaluation(
        model.evaluate(new[PREDICTORS], new[target], new["w"]), target, False
    )
    assert run(f"evaluate m.cart new.csv {options}").stdout == expected + "\n"


def test_evaluate_a_model_from_python(frame):
    estimator("amount", cv=None).fit(frame[["x", "z"]].to_numpy(), frame["amount"]).save("m.cart")
    frame[["x", "z", "amount"]].to_csv("new.csv", index=False)
    assert "add --target" in run("evaluate m.cart new.csv").stderr
    assert "no column names" in run("evaluate m.cart data.csv --target amount").stderr
    assert "evaluated on 120" in run("evaluate m.cart new.csv --target amount").stdout
    assert run("evaluate data.csv new.csv").exit_code == 1


def test_the_fallback_note_is_shown_once(frame, caplog):
    frame["pay"] = np.where(np.arange(120) % 40 == 0, "rare", "common")
    frame.to_csv("data.csv", index=False)
    assert fit("pay --textbook").count("Note: No tree made fewer mistakes") == 1
    assert not caplog.records
