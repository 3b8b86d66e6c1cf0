"""Dates and times as ordered predictors."""

from datetime import UTC, date, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from gpucart import CARTRegressor, InputError, load
from gpucart.table.predictors import read_predictors
from tests.support.engines import assert_same_table

pl = pytest.importorskip("polars")

DAYS = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=40)})
STEP = (np.arange(40) > 19) * 1.0  # it rises after 2020-01-20


def containers(values, zone=None):
    """Datetimes, with None for missing, in every container that can hold them."""
    if zone:
        values = [value and value.replace(tzinfo=UTC) for value in values]
    for unit in ("ms", "us", "ns"):
        column = pa.array(values, pa.timestamp(unit, zone))
        table = pa.table({"c": pa.chunked_array([column[:1], column[1:]])})
        yield from (table, table.to_pandas(), pl.from_arrow(table))
        yield table.to_pandas(types_mapper=pd.ArrowDtype)
        yield table.to_pandas().astype(object)
    yield [[value] for value in column.to_pylist()]
    if not zone:
        yield np.array(values, "M8[ms]")[:, None]


def read_one(X, fitted=None):
    matrix, columns = read_predictors(X, fitted)
    return matrix[:, 0], columns.time_units


@pytest.mark.parametrize("zone", [None, "UTC", "Asia/Tokyo"])
def test_times_are_microseconds_in_every_container(zone):
    millis = np.random.default_rng(0).integers(-(10**12), 2 * 10**12, 6).tolist()
    values = [datetime(1970, 1, 1) + timedelta(milliseconds=m) for m in millis]
    for X in containers([*values, None], zone):
        ticks, units = read_one(X)
        assert units == {0: "us"}
        assert_array_equal(ticks, [*(1000 * m for m in millis), np.nan])


def test_dates_and_midnights_are_days_in_every_container():
    days = [date(1969, 12, 30), None, date(1970, 2, 1)]
    tables = [pa.table({"c": pa.array(days, kind)}) for kind in (pa.date32(), pa.date64())]
    midnights = [day and datetime(day.year, day.month, day.day) for day in days]
    others = pl.DataFrame({"c": days}), pd.DataFrame({"c": days}), np.array(days, "M8[D]")[:, None]
    for X in (*tables, *others, *containers(midnights)):
        ticks, units = read_one(X)
        assert units == {0: "D"}
        assert_array_equal(ticks, [-2, np.nan, 31])


def test_scoring_reads_a_column_as_the_models_type():
    trained = date(2020, 1, 1), datetime(2020, 1, 1, 5), datetime(2020, 1, 1, tzinfo=UTC)
    by_day, by_clock, by_instant = (read_predictors([[value]])[1] for value in trained)
    in_tokyo = datetime(1970, 1, 3, 1, tzinfo=timezone(timedelta(hours=9)))
    hour = 3600e6
    for value, day, by_time, time in [
        (date(1970, 1, 3), 2, by_clock, 48 * hour),
        (datetime(1969, 12, 31, 23), -1, by_clock, -hour),
        (in_tokyo, 2, by_instant, 40 * hour),
        (" 1970-01-03", 2, by_clock, 48 * hour),
        ("1970-01-03T01:00+09:00", 2, by_instant, 40 * hour),
        (None, np.nan, by_instant, np.nan),
    ]:
        for X in ([[value]], pd.DataFrame({"c": [value]}), pa.table({"c": [value]})):
            assert_array_equal([read_one(X, by_day)[0], read_one(X, by_time)[0]], [[day], [time]])


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (pd.DataFrame({"day": ["2020-01-01", "03/04/2020"]}), "is '03/04/2020' in row 2"),
        (pd.DataFrame({"day": [np.nan, 18262.5]}), "needs dates.* is 18262.5 in row 2"),
        (np.array([[20200101]]), "needs dates.* is 20200101 in row 1"),
    ],
)
def test_what_is_no_date_is_refused(X, message):
    with pytest.raises(InputError, match=message):
        CARTRegressor(cv=None).fit(DAYS, STEP).predict(X)


def test_a_date_is_no_number():
    with pytest.raises(InputError, match="numeric in the model, but is a date in row 1"):
        CARTRegressor(cv=None).fit(STEP[:, None], STEP).predict(DAYS)


def test_tables_show_the_date_and_files_keep_it(tmp_path):
    X = DAYS.assign(time=DAYS["day"] + pd.Timedelta("1h"))
    model = CARTRegressor(cv=None).fit(X, STEP)
    assert model.nodes()["threshold_date"].tolist() == [datetime(2020, 1, 20), None, None]
    assert model.surrogates()["threshold_date"].tolist() == [datetime(2020, 1, 20, 13)]
    model.save(tmp_path / "m.cart")
    loaded = load(tmp_path / "m.cart")
    assert_same_table(loaded.surrogates(), model.surrogates())
    for scored in (X, X.assign(day=pd.NaT), X.astype(str)):
        assert_array_equal(loaded.predict(scored), STEP)


@pytest.mark.parametrize(
    "cut",
    ["2020-01-10", date(2020, 1, 10), pd.Timestamp("2020-01-10"), np.datetime64("2020-01-10")],
)
def test_a_forced_split_takes_a_date(cut, tmp_path):
    CARTRegressor(cv=None, forced_splits=("day", cut)).fit(DAYS, STEP).save(tmp_path / "m.cart")
    nodes = load(tmp_path / "m.cart").fit(DAYS, STEP).nodes()
    assert (nodes["threshold_date"][0], nodes["n"][1]) == (date(2020, 1, 10), 10)


@pytest.mark.parametrize("cut", [18271, "10/01/2020", pd.NaT])
def test_a_forced_cut_that_is_no_date(cut):
    with pytest.raises(InputError, match="must be a date"):
        CARTRegressor(forced_splits=("day", cut)).fit(DAYS, STEP)


def test_dates_as_a_category_are_their_text():
    _, columns = read_predictors(DAYS[:2], categorical=["day"])
    assert columns.levels[0].tolist() == ["2020-01-01", "2020-01-02"]
    for X in (DAYS[1:3], DAYS[1:3].astype("category"), DAYS[1:3].astype(str)):
        assert_array_equal(read_one(X, columns)[0], [1, np.nan])


def test_a_zone_is_never_guessed(tmp_path):
    clock = DAYS + pd.Timedelta("1h")
    zoned = clock.assign(day=clock["day"].dt.tz_localize("Asia/Tokyo"))
    for train, other, message in ((clock, zoned, "have a zone"), (zoned, clock, "have no zone")):
        CARTRegressor(cv=None).fit(train, STEP).save(tmp_path / "m.cart")
        model = load(tmp_path / "m.cart")
        assert_array_equal(model.predict(train.astype(str)), STEP)
        for X in (other, other.astype(str)):
            with pytest.raises(InputError, match=message):
                model.predict(X)
    with pytest.raises(InputError, match="times with a zone and times with none"):
        CARTRegressor().fit([[clock["day"][0]], [zoned["day"][0]]], [0, 1])
