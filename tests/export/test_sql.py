"""Exported SQL, run in real databases."""

import re
import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import pytest

from gpucart import InputError
from gpucart.export import walk
from gpucart.export.decimals import safe_decimal
from gpucart.export.sql.dialects import DIALECTS
from tests.export import databases
from tests.export.cases import CASES, Case, case, grown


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
    for dialect in [own, "standard"] if own == "sqlite" else [own]:
        check(case("near_levels"), run, dialect, "TEXT COLLATE nocase")


def test_the_deepest_nesting_parses(database, monkeypatch):
    """As in a tree of a billion leaves, of which the outer levels must be merged."""
    monkeypatch.setattr(walk, "_READABLE_NESTING", 30)
    x = np.arange(40.0)
    X = pd.DataFrame({"x": x * 1e-300, "shop": [f"s{i}" for i in range(40)]})
    example = grown(X, 5**x)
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


@pytest.mark.parametrize("name", ["mixed", "dates"])
def test_sqlite_scores_a_csv_file_imported_as_text(name):
    example = case(name)
    text = example.rows.map(lambda v: "" if pd.isna(v) else getattr(v, "isoformat", v.__str__)())
    kept = ~text.isin(["inf", "-inf"]).any(axis=1)
    found = databases.in_sqlite(text[kept], example.code("sql", dialect="sqlite"))
    Case(example.model, example.rows[kept]).check([row[text.shape[1] :] for row in found])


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
