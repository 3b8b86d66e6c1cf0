"""Values declared with --missing stay missing wherever the model goes."""

import io
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from gpucart import CARTRegressor, load
from gpucart.table.arrays import to_host
from tests.support.commands import LARGEST, run

MARKS = "--missing ?,-99.9 --missing count=-1,0 --missing day=31/12/9999"
pytestmark = pytest.mark.filterwarnings("error::gpucart.UnseenLevelWarning")


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def tables():
    """The same rows with gaps, and with codes in the gaps."""
    rng, n = np.random.default_rng(0), 120
    x, count, shop, day = rng.integers(0, 9, (4, n))
    clean = pd.DataFrame(
        {
            "x": x / 2,
            "count": count + 1.0,
            "shop": np.array(list("abcdefghi"))[shop],
            "day": [date(2024, 1, 1 + d) for d in day],
        }
    ).mask(rng.random((n, 4)) < 0.2)
    codes = {"x": -99.9, "count": pd.Series(-(np.arange(n) % 2)), "day": date(9999, 12, 31)}
    clean["y"] = x + count + shop % 2 + day
    return clean, clean.fillna({**codes, "shop": "?"})


@pytest.mark.parametrize("data", ["data.csv", "data.parquet"])
def test_python_agrees_with_the_command_line(tables, data):
    clean, coded = tables
    coded.to_csv("data.csv", index=False)
    coded.to_parquet("data.parquet")
    run(f"fit {data} --target y {MARKS} {LARGEST} --out m.cart")
    reference = CARTRegressor(cv=None, min_samples_split=2).fit(clean.iloc[:, :4], clean["y"])
    expected = reference.apply(clean)
    load("m.cart").save("again.cart")
    scores = pd.read_csv(io.StringIO(run(f"score again.cart {data}").stdout))
    assert_array_equal(scores["NODE"], expected)
    pl = pytest.importorskip("polars")
    for X in (
        coded,
        pl.from_pandas(coded),
        pa.table(coded.astype({"x": "f4", "count": "i2", "shop": "category"})),
        coded.iloc[:, :4].to_numpy(),
        coded.assign(x=clean["x"].astype(str).where(clean["x"].notna(), "?")),
        pd.read_csv("data.csv"),
    ):
        assert_array_equal(load("again.cart").apply(X), expected)


@pytest.mark.parametrize("kind", [np.float32, np.float64])
@pytest.mark.gpu
def test_arrays_are_unmarked_but_not_modified(tables, kind):
    import cupy

    clean, coded = (table[["x", "count"]].astype(kind) for table in tables)
    tables[1].to_csv("data.csv", index=False)
    run(f"fit data.csv --target y --features x,count {MARKS} {LARGEST} --out m.cart")
    model, array = load("m.cart"), coded.to_numpy(copy=True)
    for X in (coded, array, cupy.asarray(array)):
        assert_array_equal(to_host(model.apply(X)), model.apply(clean))
    assert_array_equal(array, coded)


def test_a_columns_values_are_not_missing_in_others(tables):
    tables[0].fillna({"x": 0}).to_csv("data.csv", index=False)
    assert "Numbers: x, count (" in run("fit data.csv --target y --missing count=-1,0").stderr


def test_a_misspelt_column_is_refused(tables):
    tables[0].to_csv("data.csv", index=False)
    assert "did you mean 'count'" in run("fit data.csv --target y --missing cuont=0", 1).stderr
    run("fit data.csv --target y --missing <=5,=NA() --cv 0")
