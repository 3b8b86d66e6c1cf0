"""Files read in pieces must be read as one machine reads them. Tasks run in this process."""

import os
from contextlib import nullcontext
from datetime import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

pytest.importorskip("distributed")

import dask.dataframe as dd

from gpucart import CARTRegressor, InputError, load
from gpucart.cli import cluster, cluster_source
from gpucart.cluster import analysis
from gpucart.table.profile import Profile
from tests.support.clusters import inline
from tests.support.commands import run
from tests.support.engines import assert_same_bits

ROWS = np.arange(300)
FIT = "fit rows --target y --cv 0 --max-depth 3"


@pytest.fixture(autouse=True)
def in_process(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cluster_source, "SAMPLE_ROWS", 30)
    monkeypatch.setattr(cluster, "connected", nullcontext)
    with inline(2):
        monkeypatch.setattr(cluster, "WorkerPool", analysis.WorkerPool)
        monkeypatch.setattr(cluster, "current_client", analysis.current_client)
        yield


def write(**columns):
    table = pd.DataFrame({"x": ROWS % 7, "y": ROWS + 0.5, **columns})
    os.mkdir("rows")
    for part in range(3):
        table[100 * part :][:100].to_parquet(f"rows/{part}.parquet", index=False)
    return table


def thirds(*forms):
    return [forms[row // 100] and forms[row // 100].format(1 + row % 9) for row in ROWS]


def with_one(texts, odd):
    return [odd if row == 255 else text for row, text in enumerate(texts)]


def assert_as_on_one_machine(options=""):
    run(f"{FIT} {options} --workers 2 --out found.cart")
    run(f"{FIT} {options} --out expected.cart")
    found, expected = load("found.cart"), load("expected.cart")
    assert repr(found._model.schema.columns) == repr(expected._model.schema.columns)
    assert_same_bits(found, expected)
    return found._model.schema.columns


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("t", with_one(thirds("{}", "{}", "{}"), "2.5"), "numbers"),
        ("t", thirds(None, "{}", "{}.5"), "numbers"),
        ("t", thirds("{}", "{}.234", "{}.234,5"), "numbers"),
        ("t", thirds("2{}/01/2020", "0{}/02/2020", "0{}/03/2020"), "dates"),
        ("t", thirds(*["2020-01-0{}T10:00+02:00"] * 3), "dates"),
        ("t", [f"c{row % 100}x{row % 100}" for row in ROWS], "levels"),
        ("t", [f"c{max(row, 10)}x{max(row, 10)}" for row in ROWS], "left out"),
        ("id", ROWS % 100, "numbers"),
        ("id", np.maximum(ROWS, 10), "left out"),
        ("X", ROWS % 200, "numbers"),
        ("X", ROWS, "left out"),
    ],
)
def test_columns_are_judged_by_the_whole_table(name, values, kind):
    write(**{name: values})
    columns = assert_as_on_one_machine()
    assert columns.names == (("x",) if kind == "left out" else ("x", name))
    assert (columns.levels[-1] is not None) == (kind == "levels")
    assert bool(columns.time_units) == (kind == "dates")


@pytest.mark.parametrize(
    ("values", "row"),
    [
        (with_one(thirds("{}.5", "{}.5", "{}.5"), "low"), "row 256 of"),
        (with_one(thirds(*["2{}/01/2020"] * 3), "01/25/2020"), "row 256 of"),
        (thirds("2{}/01/2020", "2{}/01/2020", "01/2{}/2020"), "row 201 of"),
        (with_one(thirds("{}.5", "{}.5", "{}.5"), "007"), "row 256 of"),
        (thirds("none yet", "{}.5", "{}.5"), "row 1 of"),
    ],
)
def test_a_row_that_does_not_fit_is_named(values, row):
    write(t=values)
    assert row in run(f"{FIT} --workers 2", 1).stderr
    assert row in run(FIT, 1).stderr


def test_missing_values_are_applied_and_saved():
    write(t=with_one(thirds("{}.5", "?", "{}.5"), "-9"))
    assert assert_as_on_one_machine("--missing ? --missing t=-9").marks == ("?", "t=-9")


def test_a_test_file_is_read_as_the_training_files_types():
    table = write(size=thirds("s", "m", "l"))
    table.assign(x=table["x"].astype(str), size=thirds("s", "xl", "l")).to_parquet("test.parquet")
    assert_as_on_one_machine("--test test.parquet --ordered size=s,m,l")


@pytest.mark.parametrize("seed", range(20))
def test_joined_profiles_are_that_of_the_whole_column(seed):
    rng = np.random.default_rng(seed)
    values = rng.integers(seed % 3 - 1, 3, 12).cumsum() / (1 + seed % 2)
    column = pa.chunked_array([pa.array(values, mask=rng.random(12) < 0.3)])
    whole, (a, b) = Profile.of(column), np.sort(rng.integers(0, 13, 2))
    parts = [Profile.of(part) for part in (column[:a], column[a:b], column[b:])]
    assert Profile.joined(parts, whole.n_distinct) == whole


@pytest.mark.parametrize(
    "values",
    [
        with_one(thirds("{}", "{}", "{}"), " "),
        thirds("{}%", "?", "{}.5%"),
        thirds("{}.234", "{}", "{}.234,5"),
        thirds("2{}/01/2020", "0{}/02/2020", "0{}/03/2020"),
        thirds("1{}", "2{}", "PC {}"),
        thirds("1{}", "2{}", "3{}"),
    ],
)
def test_text_is_read_by_the_whole_table(values):
    table = write(t=values)
    assert_as_on_one_machine()
    lazy, settings = dd.from_pandas(table, npartitions=3), {"cv": None, "max_depth": 3}
    found = CARTRegressor(**settings).fit(lazy[["x", "t"]], lazy["y"])
    expected = CARTRegressor(**settings).fit(table[["x", "t"]], table["y"])
    assert repr(found._model.schema.columns) == repr(expected._model.schema.columns)
    assert_same_bits(found, expected)


def test_a_partitioned_folder_of_mixed_types():
    for part, kind in enumerate([pa.string(), pa.large_string(), pa.string_view()]):
        os.makedirs(folder := f"rows/zip=0050{part}")
        columns = {
            "t": pa.array(list("ab") * 50, kind),
            "until": pa.array([datetime(9999 - part, 12, 31)] * 100, pa.timestamp("us")),
            "y": ROWS[100 * part :][:100] + 0.5,
        }
        pq.write_table(pa.table(columns), f"{folder}/0.pq", use_deprecated_int96_timestamps=True)
    assert assert_as_on_one_machine().levels[2].tolist() == ["00500", "00501", "00502"]
    os.mkdir("rows/_delta_log")
    assert "Delta Lake" in run(f"{FIT} --workers 2", 1).stderr


def test_a_series_in_another_order_is_refused():
    table = write()
    X = dd.from_pandas(table[["x"]], npartitions=3)
    for y in (table["y"][::-1], dd.from_pandas(table["y"], 3).map_partitions(lambda y: y[::-1])):
        with pytest.raises(InputError, match="index labels of X in another order"):
            CARTRegressor(cv=None).fit(X, y)
