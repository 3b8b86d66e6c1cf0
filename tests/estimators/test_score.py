"""`score` and `evaluate` read labels as `fit` did, and codes as the command line does."""

from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from gpucart import (
    BoostingClassifier,
    CARTClassifier,
    ForestClassifier,
    InputError,
    load,
)
from tests.support.commands import run

X = pd.DataFrame({"x": np.arange(60) / 7 + 0.1})
THIRDS = np.arange(60) // 20
LABELS = {
    "intervals": pd.cut(X["x"], [0, 2.9, 5.75, 9]),
    "half stars": THIRDS / 2 + 3.5,
    "float32": np.float32([1.1, 1.2, 2.3])[THIRDS],
    "numbers as objects": THIRDS.astype(object),
    "decimals": [Decimal(int(k)) / 10 for k in THIRDS],
    "nullable": pd.Series(THIRDS > 0, dtype="boolean"),
    "days": [date(2024, 1, 1 + k) for k in THIRDS],
    "zoned times": pd.Series(pd.to_datetime(THIRDS, unit="D", utc=True)),
    "periods": pd.Series(pd.period_range("2024-01", periods=3, freq="M")[THIRDS]),
    "a column": pd.DataFrame({"y": np.array(list("abc"))[THIRDS]}),
}
CLASSIFIERS = [
    CARTClassifier(cv=None),
    ForestClassifier(n_estimators=2, bootstrap=False),
    BoostingClassifier(n_estimators=5, learning_rate=1),
]
each_classifier = pytest.mark.parametrize("model", CLASSIFIERS, ids=lambda m: type(m).__name__)


@each_classifier
@pytest.mark.parametrize("name", LABELS)
def test_score_takes_the_labels_that_fit_took(model, name):
    y = LABELS[name]
    assert model.fit(X, y).score(X, y) == 1
    # Only the first row moves, into another class.
    moved = X.assign(x=np.r_[9, X["x"][1:]])
    assert model.score(moved, y, np.r_[59, np.ones(59)]) == 0.5


def test_an_unseen_class_is_a_mistake_and_another_type_an_error():
    model = CARTClassifier(cv=None).fit(X, THIRDS)
    assert model.score(X[:1], [7]) == 0
    with pytest.raises(InputError, match="such as '0'"):
        model.score(X, THIRDS.astype(str))


@pytest.mark.parametrize("model", CLASSIFIERS, ids=lambda m: type(m).__name__)
def test_log_probabilities(model):
    assert_allclose(np.exp(model.fit(X, THIRDS).predict_log_proba(X)), model.predict_proba(X))


@pytest.fixture
def coded(tmp_path, monkeypatch):
    """A function from options and a code to a model, its file as pandas reads it, and the rest."""
    monkeypatch.chdir(tmp_path)

    def fit(options, code):
        rng = np.random.default_rng(0)
        clean = X.assign(y=THIRDS + rng.integers(2, size=60), w=rng.integers(1, 4, 60))
        table = clean.astype(object)
        table.loc[::6, ["y", "w"]] = code
        table.to_csv("data.csv", index=False)
        run(f"fit data.csv --target y --weight w --missing {code} --out m.cart {options}")
        return load("m.cart"), pd.read_csv("data.csv"), clean.drop(clean.index[::6])

    return fit


@pytest.mark.parametrize("code", ["-999", "?"])
@pytest.mark.parametrize("task", ["regression", "classification"])
@pytest.mark.parametrize("kind", ["tree", "forest --n-estimators 3"])
def test_a_target_that_is_a_code_is_left_out(coded, code, task, kind, caplog):
    model, table, clean = coded(f"--task {task} --model {kind}", code)
    assert model.score(table, table["y"]) == pytest.approx(model.score(clean, clean["y"]))
    assert "Left out 10 of 60 rows" in caplog.text
    found, expected = ((rows, rows["y"], rows["w"]) for rows in (table, clean))
    assert model.score(*found) == pytest.approx(model.score(*expected))
    if kind == "tree":
        found, expected = model.evaluate(*found), model.evaluate(*expected)
        assert found.mean_loss == pytest.approx(expected.mean_loss)
        assert found.leaves["n"].tolist() == expected.leaves["n"].tolist()


def test_a_weight_that_is_a_code_is_refused(coded):
    model, _, clean = coded("--task regression", "99")
    with pytest.raises(InputError, match="the weight is missing in row 2"):
        model.evaluate(clean, clean["y"], np.r_[1, 99, np.ones(48)])
    with pytest.raises(InputError, match="in every row"):
        model.score(clean, np.full(50, 99))


@pytest.mark.parametrize("method", ["score", "evaluate"])
def test_a_target_in_another_order_is_refused_with_or_without_codes(coded, method):
    model, table, clean = coded("--task regression", "-999")
    for rows in (table, clean):
        with pytest.raises(InputError, match="index"):
            getattr(model, method)(rows[::-1], rows["y"])
