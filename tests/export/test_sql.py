"""Exported SQL, run in real databases."""

import re
from contextlib import ExitStack, nullcontext
from functools import cache

import numpy as np
import pandas as pd
import pytest

from gpucart import InputError
from gpucart.export import walk
from tests.export import databases
from tests.export.cases import (
    CASES,
    GAP_TEXTS,
    UNREAD_TEXTS,
    Case,
    by_level,
    case,
    grown,
    repeated,
    with_notations,
    with_times,
)
from tests.export.databases import Database, as_text, finite

SHARED = "sqlite", "duckdb", "postgresql"  # those that run the standard dialect too
# A forest reads its columns as a tree does, so one database suffices for those that probe reading.
OF_READING = r"(?!root|clashing).*(?<!classes)_forest"
FOR_ALL = [name for name in CASES if not re.fullmatch(OF_READING, name)]
# Spark takes a second to plan a query, so it gets one case for each thing that it spells.
FOR_SPARK = {
    "mixed",
    "hostile_classes",
    "hostile_levels",
    "typed_levels",
    "padded",
    "marks",
    "boosted_briefly",
}


@pytest.fixture(scope="module")
def connect():
    """Each database starts when it is first needed."""
    with ExitStack() as stack:
        start = cache(lambda name: stack.enter_context(getattr(databases, name)()))
        yield lambda name, dialect=None: Database(name, dialect or name, start(name))


@pytest.fixture(params=[*SHARED, *(f"{name} standard" for name in SHARED), "mysql", "spark"])
def database(request, connect):
    return connect(*request.param.split())


def only(*names):
    return pytest.mark.parametrize("database", names, indirect=True)


def stops(column, words=""):
    """The message must be the query's own, and not a line of it that some error quotes."""
    return pytest.raises(Exception, match=rf"(?<!THEN ')column {column} {words}")


@pytest.mark.parametrize(
    ("database", "name"),
    [
        *(("sqlite standard", name) for name in CASES),
        *(
            (d, name)
            for d in (*SHARED, "duckdb standard", "postgresql standard")
            for name in FOR_ALL
        ),
        # MySQL has no names beyond U+FFFF.
        *(("mysql", name) for name in FOR_ALL if name not in ("hostile_names", "awkward_names")),
        *(("spark", name) for name in sorted(FOR_SPARK)),
    ],
    indirect=["database"],
)
def test_equals_predict(database, name):
    database.check(finite(case(name)) if database.name == "mysql" else case(name))


@only("postgresql", "sqlite standard", "mysql")
def test_an_ensemble_of_the_usual_size(database):
    """PostgreSQL would cache a step by each mention of a column, and stop at 1,664 of them."""
    example = repeated(finite(case("boosted_classes")), 20)
    database.check(Case(example.model, example.rows[:20]))


def test_a_column_that_ignores_case_does_not_sway_levels(database):
    loose = {"mysql": "TEXT", "spark": "STRING COLLATE UNICODE_CI_AI"}
    refused = database.dialect == "standard" and database.name != "sqlite"
    with stops("text", "ignores case") if refused else nullcontext():
        database.check(case("near_levels"), text=loose.get(database.name, "TEXT COLLATE nocase"))


@only("duckdb", "duckdb standard")
@pytest.mark.parametrize("setting", ["nocase", "noaccent"])
def test_a_default_collation_does_not_sway_levels(database, setting):
    with stops("text", "ignores case") if database.dialect == "standard" else nullcontext():
        database.check(case("near_levels"), setup=f"SET default_collation = {setting}")


@pytest.mark.parametrize("kind", [int, float])
def test_codes_that_a_table_holds_as_numbers(database, kind):
    example = case("codes")
    database.check(Case(example.model, example.rows.dropna().astype(float).astype(kind)))


@pytest.mark.parametrize("zone", [None, "UTC"])
def test_times_do_not_depend_on_the_connection_s_zone(database, zone):
    database.check(with_times(zone))


def test_zoned_times_may_be_held_in_utc_without_their_zone(database):
    database.check(with_times("UTC"), with_times(None).rows)


def test_zoned_times_may_be_held_as_text(database):
    example = with_times("UTC")
    database.check(example, as_text(example.rows, lambda t: t.isoformat().replace("+00:00", "Z")))


@only("mysql", "spark")
def test_clock_times_may_be_held_in_the_connection_s_zone(database):
    """As these two store them unless told otherwise."""
    example = with_times(None)
    rows = example.rows[example.rows["at"] > "2024-11-03 03:00"]
    zone = databases.ZONE if database.name == "spark" else "-05:00"
    database.check(Case(example.model, rows), rows.apply(lambda t: t.dt.tz_localize(zone)))


@only("mysql")
def test_mysql_stops_if_it_cannot_tell_a_time_s_zone(database):
    copy = "CREATE TEMPORARY TABLE unlisted AS SELECT * FROM data"
    with stops("at", "may be in another zone"):
        database.check(with_times("UTC"), table="unlisted", setup=copy)
    database.check(with_times("UTC"), table="unlisted", setup="SET time_zone = '+00:00'")


def test_times_in_each_type_of_column(database):
    at = pd.Timestamp("2024-02-29 12:00") + pd.to_timedelta(np.arange(6), "s")
    example = grown(pd.DataFrame({"at": at}), np.arange(6.0))
    types = {
        "duckdb": ["TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS"],
        "postgresql": ["TIMESTAMP(0)"],
        "spark": ["TIMESTAMP"],
    }
    for example.rows.attrs["at"] in types.get(database.name, ["DATETIME"]):
        database.check(example)


TEXT_READERS = "sqlite", "sqlite standard", "duckdb", "postgresql", "mysql", "spark"


@only(*TEXT_READERS)
@pytest.mark.parametrize("name", ["boston", "typed_levels", "dates"])
def test_a_table_of_text_with_words_for_its_gaps(database, name):
    example = finite(case(name))
    database.check(example, as_text(example.rows, gaps=GAP_TEXTS))


@only(*TEXT_READERS[:-1])
@pytest.mark.parametrize(
    ("name", "column"),
    [("boston", "RM"), ("typed_levels", "code"), ("dates", "day"), ("dates", "at")],
)
def test_other_text_stops_the_query_and_its_column_is_named(database, name, column):
    example = finite(case(name))
    for text in UNREAD_TEXTS + ["86400"] * (name == "dates"):
        with stops(column, "holds text that is not"):
            database.check(example, example.rows[:9].assign(**{column: text}))


@only(*TEXT_READERS)
def test_text_as_the_training_file_wrote_it(database):
    example = with_notations()
    database.check(example)
    database.check(example, example.rows.assign(pay=["1250.5", "8.1250", "#WERT!"]))
    with stops("pay", "holds text with a point for thousands"):
        database.check(example, example.rows.assign(pay="8.125"))


@only("spark")
def test_spark_needs_no_ansi_mode_to_stop(database):
    example, lenient = case("boston"), "SET spark.sql.ansi.enabled = false"
    with stops("RM", "holds text that is not"):
        database.check(example, example.rows.assign(RM="13.5%"), setup=lenient)
    database.check(with_times("UTC"), setup=lenient)


@only("mysql")
def test_mysql_s_own_ways_to_hold_booleans_and_gaps(database):
    flags = by_level([False, True])
    flags.rows.attrs["x"] = "BIT(1)"
    database.check(flags)
    dates = case("dates")
    stored = as_text(dates.rows, gaps=["0000-00-00"])
    stored.attrs = {"day": "DATE", "at": "DATETIME(6)"}
    database.check(dates, stored)


@only(*SHARED, *(f"{name} standard" for name in SHARED), "mysql")
def test_the_deepest_nesting_parses(database, monkeypatch):
    """As in a tree of a billion leaves, of which the outer levels must be merged."""
    monkeypatch.setattr(walk, "READABLE_NESTING", 30)
    x = np.arange(40.0)
    X = pd.DataFrame({"x": x * 1e-300, "shop": [f"s{i}" for i in range(40)]})
    X = X.assign(code=np.arange(40), at=pd.to_datetime(x, unit="s"))
    example = finite(grown(X, 5**x, categorical_features=["code"]))
    words = re.findall("CASE|END", example.code("sql"))
    assert np.cumsum([1 if word == "CASE" else -1 for word in words]).max() == 11
    database.check(example, around="SELECT * FROM ({}) AS s")


def test_results_follow_the_table_s_columns_and_never_share_a_name(database):
    X = pd.DataFrame({"NODE": [0.0, 1], "prediction": [0.0, 1], "node_": [0.0, 0]})
    example = finite(grown(X, [0, 1]))
    names, _ = database.run(example.rows, example.code("sql", dialect=database.dialect))
    cleaned = ["node__2"] if database.dialect in ("standard", "sqlite", "mysql") else []
    assert names == [*cleaned, *example.rows, "PREDICTION_2", "NODE_2"]


@only("mysql")
def test_a_table_with_the_first_step_s_name(database):
    copy = {"setup": "CREATE TEMPORARY TABLE cleaned AS SELECT * FROM data"}
    database.check(finite(case("boston")), table="cleaned", **copy)


@only("sqlite", "duckdb", "duckdb standard")
def test_cleaned_columns_of_an_earlier_result_are_not_read(database):
    example = case("boston")
    database.check(example, example.rows.assign(rm_=0.0, last=0))


@only("duckdb", "duckdb standard")
def test_duckdb_keeps_the_order_of_many_rows(database):
    """Its users set the result beside their frame. A join on several threads would shuffle it."""
    example = grown(pd.DataFrame({"x": [0.0, 1]}), [0, 1])
    query = example.code("sql", dialect=database.dialect, table="many")
    setup = "SET threads = 4; CREATE OR REPLACE TABLE many AS FROM range(300000) AS r(x)"
    names, rows = database.run(example.rows, query, setup=setup)
    assert [row[names.index("x")] for row in rows] == list(range(300_000))


@only(*SHARED, "mysql")
def test_only_postgresql_takes_names_that_differ_in_case(database):
    example = grown(pd.DataFrame({"x": [0.0, 0, 1, 1], "X": [0.0, 1, 0, 1]}), [1, 2, 4, 8])
    refused = pytest.raises(InputError, match="cannot tell the columns 'x' and 'X' apart")
    with nullcontext() if database.name == "postgresql" else refused:
        database.check(finite(example))
