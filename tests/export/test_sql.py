"""Exported SQL, run in real databases."""

import re
import sqlite3
from contextlib import closing, nullcontext

import duckdb
import numpy as np
import pandas as pd
import psycopg
import pytest

from gpucart import InputError
from gpucart.export import walk
from gpucart.export.decimals import safe_decimal
from gpucart.export.sql.dialects import DIALECTS
from tests.export import databases
from tests.export.cases import CASES, MOMENTS, Case, by_level, case, grown


@pytest.fixture(scope="module", params=["sqlite", "duckdb", "postgresql"])
def database(request):
    """Its dialect, and a function that runs a query on a frame."""
    if request.param == "postgresql":
        with databases.postgresql() as run:
            yield request.param, run
    else:
        yield request.param, getattr(databases, f"in_{request.param}")


def check(example, run, dialect, *column_types):
    found = run(example.rows, example.code("sql", dialect=dialect), *column_types)
    example.check([row[example.rows.shape[1] :] for row in found])


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("own", [False, True])
def test_equals_predict(database, name, own):
    dialect, run = database
    check(case(name), run, dialect if own else None)


def test_a_column_that_ignores_case_does_not_sway_levels(database):
    own, run = database
    check(case("near_levels"), run, own, "TEXT COLLATE nocase")
    refused = pytest.raises((duckdb.Error, psycopg.Error), match="escape string")
    with nullcontext() if own == "sqlite" else refused:
        check(case("near_levels"), run, None, "TEXT COLLATE nocase")


@pytest.mark.parametrize("kind", [int, float])
def test_codes_that_a_table_holds_as_numbers(database, kind):
    own, run = database
    example = case("codes")
    for dialect in (None, own):
        check(Case(example.model, example.rows.dropna().astype(float).astype(kind)), run, dialect)


@pytest.mark.parametrize("setting", ["nocase", "noaccent"])
def test_duckdb_s_default_collation_does_not_sway_levels(setting):
    def run(rows, query):
        return databases.in_duckdb(rows, f"SET default_collation = {setting}; {query}")

    check(case("near_levels"), run, "duckdb")
    with pytest.raises(duckdb.Error, match="escape string"):
        check(case("near_levels"), run, None)


@pytest.mark.parametrize("times", [MOMENTS, MOMENTS.normalize()])
def test_times_as_a_category(database, times):
    own, run = database
    for dialect in (None, own):
        check(by_level(times), run, dialect)
    with pytest.raises(InputError, match="times in a zone"):
        by_level(times.tz_localize("Europe/Paris")).code("sql")


def test_times_in_each_type_of_column(database):
    own, run = database
    at = pd.Timestamp("2024-02-29 12:00") + pd.to_timedelta(np.arange(6), "s")
    example = grown(pd.DataFrame({"at": at}), np.arange(6.0))
    types = {
        "duckdb": ["TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS"],
        "postgresql": ["TIMESTAMP(0)"],
    }
    for example.rows.attrs["at"] in types.get(own, ["DATETIME"]):
        for dialect in (None, own):
            check(example, run, dialect)


def test_the_deepest_nesting_parses(database, monkeypatch):
    """As in a tree of a billion leaves, of which the outer levels must be merged."""
    monkeypatch.setattr(walk, "_READABLE_NESTING", 30)
    x = np.arange(40.0)
    X = pd.DataFrame({"x": x * 1e-300, "shop": [f"s{i}" for i in range(40)]})
    X = X.assign(code=np.arange(40), at=pd.to_datetime(x, unit="s"))
    example = grown(X, 5**x, categorical_features=["code"])
    assert nesting(example.code("sql")) == 12
    own, run = database
    for dialect in (None, own):
        check(example, lambda rows, query: run(rows, f"SELECT * FROM ({query}) AS s"), dialect)


def nesting(code):
    return np.cumsum([1 if word == "CASE" else -1 for word in re.findall("CASE|END", code)]).max()


@pytest.mark.parametrize("name", ["bushy", "deep_chain", "boston", "root_only"])
@pytest.mark.parametrize("dialect", ["sqlserver", "mysql"])
def test_other_dialects_agree_where_sqlite_can_read_them(name, dialect):
    check(case(name), databases.in_sqlite, dialect)


@pytest.mark.parametrize(
    ("dialect", "name", "texts"),
    [
        ("sqlserver", '[a]]`"\\]', ["N'it''s'", "N'é\\'", "CAST(0x5c000a00 AS NVARCHAR(MAX))"]),
        ("mysql", '`a]``"\\`', ["'it''s'", "_utf8mb4 X'c3a95c'", "_utf8mb4 X'5c0a'"]),
        ("bigquery", '`a]\\`"\\\\`', ["'it\\'s'", "'é\\\\'", "'\\\\\\U0000000a'"]),
    ],
)
def test_quoting(dialect, name, texts):
    sql = DIALECTS[dialect](())
    assert sql.name('a]`"\\') == name
    assert list(map(sql.literal, ["it's", "é\\", "\\\n"])) == texts


def test_sql_server_nests_no_more_than_it_allows():
    assert nesting(case("bushy").code("sql", dialect="sqlserver")) == 10


def test_mysql_rounds_long_integers_as_predict_does():
    check(case("narrow_types"), databases.in_sqlite, "mysql")


def test_sql_server_keeps_trailing_spaces():
    code = case("near_levels").code("sql", dialect="sqlserver")
    assert all(part in code for part in ("N'a|'", "N'a |'", "+ N'|') COLLATE Latin1_General_BIN2"))


def test_sqlite_reads_every_number_exactly():
    rng = np.random.default_rng(0)
    values = (rng.normal(size=30_000) * 10.0 ** rng.integers(-325, 308, 30_000)).tolist()
    rows = ", ".join(f"({safe_decimal(value)})" for value in values)
    with closing(sqlite3.connect(":memory:")) as database:
        assert [row[0] for row in database.execute(f"VALUES {rows}")] == values
    assert list(map(safe_decimal, [6.3, 0.0, -117.5, 1e22])) == ["6.3", "0.0", "-117.5", "1e+22"]


def check_as_text(example, dialect, spell=str, missing="", declared="TEXT"):
    rows = example.rows[~example.rows.isin([np.inf, -np.inf]).any(axis=1)]
    text = rows.astype(object).map(lambda v: missing if pd.isna(v) else spell(v))
    found = databases.in_sqlite(text, example.code("sql", dialect=dialect), declared)
    Case(example.model, rows).check([row[text.shape[1] :] for row in found])


@pytest.mark.parametrize("name", ["mixed", "typed_levels", "dates", "narrow_types"])
@pytest.mark.parametrize("dialect", [None, "sqlite"])
@pytest.mark.parametrize(("missing", "declared"), [("", "TEXT"), ("", "NUMERIC"), ("NA", "")])
def test_sqlite_scores_a_csv_file_imported_as_text(name, dialect, missing, declared):
    example = case(name)
    gaps = example.rows.select_dtypes("number").isna().any(axis=1)
    if dialect is None and gaps.any():
        with pytest.raises(sqlite3.OperationalError, match="ESCAPE"):
            check_as_text(example, dialect, str, missing, declared)
        example = Case(example.model, example.rows[~gaps])
    check_as_text(example, dialect, str, missing, declared)


@pytest.mark.parametrize("dialect", [None, "sqlite"])
def test_sqlite_reads_integer_levels_with_decimals(dialect):
    example = grown(pd.DataFrame({"code": [0, 1, 2]}), [5, 1, 9], categorical_features=["code"])
    check_as_text(example, dialect, lambda code: f"{code:.1f}")


@pytest.mark.parametrize("zone", ["", "+00:00"])
@pytest.mark.parametrize("dialect", [None, "sqlite"])
def test_sqlite_reads_times_with_a_t(dialect, zone):
    check_as_text(case("dates"), dialect, lambda time: time.isoformat() + zone)


@pytest.mark.parametrize(("zone", "hours"), [("Z", 0), ("-05:30", -5.5)])
def test_times_in_a_zone_are_read_by_sqlite_s_dialect_and_stop_the_standard_one(zone, hours):
    def spell(time):
        return (time + pd.Timedelta(hours=hours)).isoformat() + zone

    times = case("dates").rows[["at"]].dropna()
    example = grown(times, times["at"].rank())
    check_as_text(example, "sqlite", spell)
    with pytest.raises(sqlite3.OperationalError, match="ESCAPE"):
        check_as_text(example, None, spell)


@pytest.mark.parametrize("dialect", [None, "sqlite"])
@pytest.mark.parametrize(
    ("name", "column", "text"),
    [
        *(("boston", "RM", text) for text in ("6,9", "inf", "$7")),
        *(("dates", column, text) for column in ("day", "at") for text in ("1/2/1970", "86400")),
    ],
)
def test_sqlite_stops_at_text_that_it_would_misread(dialect, name, column, text):
    example = case(name)
    message = f"column {column} holds text that is not" if dialect else "ESCAPE"
    with pytest.raises(sqlite3.OperationalError, match=message):
        databases.in_sqlite(
            example.rows.assign(**{column: text}), example.code("sql", dialect=dialect)
        )


def test_a_column_that_the_table_lacks_is_an_error():
    example = case("mixed")
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        databases.in_sqlite(example.rows.drop(columns="age"), example.code("sql"))


def test_results_follow_the_table_s_columns_and_never_share_a_name():
    data = case("clashing_names").rows
    columns = duckdb.from_df(data).query("data", case("clashing_names").code("sql")).columns
    assert columns == [*data, "PREDICTION_2", "NODE_2"]


@pytest.mark.parametrize(
    ("table", "quoted"),
    [("a.b", '"a"."b"'), ('"a.b".c', '"a.b"."c"'), ('x"; --', '"x""; --"')],
)
def test_table_names(table, quoted):
    assert case("root_only").code("sql", table=table).endswith(f"FROM {quoted} AS t\n")


def test_only_postgresql_takes_names_that_differ_in_case(database):
    dialect, run = database
    example = grown(pd.DataFrame({"x": [0.0, 0, 1, 1], "X": [0.0, 1, 0, 1]}), [1, 2, 4, 8])
    if dialect == "postgresql":
        check(example, run, dialect)
    else:
        with pytest.raises(InputError, match="cannot tell the columns 'x' and 'X' apart"):
            example.code("sql", dialect=dialect)
