"""The text of exported SQL. sqlglot parses the dialects whose databases are not to be had."""

import re
from functools import cache

import numpy as np
import pandas as pd
import pytest

from gpucart import BoostingClassifier, CARTClassifier, InputError
from gpucart.export.sql import DIALECTS
from tests.export.cases import GAP_TEXTS, HOSTILE, Case, case, grown, with_notations, with_times
from tests.export.databases import Database, as_text, duckdb, finite
from tests.support.programs import package
from tests.support.tables import boston

PARSERS = {"sqlserver": "tsql", "bigquery": "bigquery", "snowflake": "snowflake"}
# What sqlglot makes of SQL Server's FLOAT, CROSS APPLY and patterns, and what they mean in DuckDB.
MISTRANSLATED = {
    "AS REAL": "AS DOUBLE",
    "INNER JOIN": "CROSS JOIN",
    "LIKE '%[0-9]%'": "~ '.*[0-9].*'",
}


def parsed(example, dialect):
    return package("sqlglot").parse_one(example.code("sql", dialect=dialect), PARSERS[dialect])


@cache
def _boosted():
    X, y = boston()
    model = BoostingClassifier(n_estimators=2, max_depth=1, device="numpy").fit(X, y // 20)
    return Case(model, X)


def found(tree, kind):
    return list(tree.find_all(getattr(package("sqlglot").exp, kind)))


@pytest.mark.parametrize("dialect", PARSERS)
@pytest.mark.parametrize(
    "name", ["typed_levels", "marks", "costs", "root_only", "zoned", "notations"]
)
def test_it_parses_and_calls_only_known_functions(dialect, name):
    others = {"zoned": with_times("UTC"), "notations": with_notations()}
    tree = parsed(others.get(name) or case(name), dialect)
    assert tree.named_selects[1:3] == ["PREDICTION", "NODE"]
    assert {call.name for call in found(tree, "Anonymous")} <= {"ERROR", "SYSTEM$TYPEOF"}


@pytest.mark.parametrize("dialect", PARSERS)
def test_names_stay_names(dialect):
    names = [name for name in HOSTILE if name.isprintable()]  # sqlglot leaves \u as it is
    X = pd.DataFrame(dict.fromkeys(names, np.arange(4.0)))
    columns = found(parsed(grown(X, X.index, max_surrogates=99), dialect), "Column")
    assert {column.name for column in columns if column.table == "t"} == {*names, "*"}


@pytest.mark.parametrize("dialect", PARSERS)
def test_it_agrees_with_predict_when_sqlglot_rewrites_it_for_duckdb(dialect):
    with duckdb() as run:

        def rewritten(rows, query):
            query = package("sqlglot").transpile(query, PARSERS[dialect], "duckdb")[0]
            for left, meant in MISTRANSLATED.items() if dialect == "sqlserver" else ():
                query = query.replace(left, meant)
            return run(rows, query)

        database, example = Database("duckdb", dialect, rewritten), finite(case("boston"))
        database.check(example, as_text(example.rows, gaps=GAP_TEXTS))
        database.check(_boosted())
        if dialect == "sqlserver":  # which is too deep for it, so that levels are merged
            database.check(finite(case("bushy")))


@pytest.mark.parametrize(
    ("dialect", "name", "texts"),
    [
        ("sqlserver", '[a]]`"\\]', ["N'it''s'", "N'é\\'", "CAST(0x5c000a00 AS NVARCHAR(MAX))"]),
        ("bigquery", '`a]\\`"\\\\`', ["'it\\'s'", "'é\\\\'", "'\\\\\\u000a'"]),
        ("snowflake", '"a]`""\\"', ["'it\\'s'", "'é\\\\'", "'\\\\\\u000a'"]),
    ],
)
def test_quoting(dialect, name, texts):
    sql = DIALECTS[dialect](["data"], ())
    assert sql.name('a]`"\\') == name
    assert list(map(sql.literal, ["it's", "é\\", "\\\n"])) == texts


def test_sql_server_nests_no_more_than_it_allows():
    words = re.findall("CASE|END", case("bushy").code("sql", dialect="sqlserver"))
    assert np.cumsum([1 if word == "CASE" else -1 for word in words]).max() == 10


def test_sql_server_keeps_trailing_spaces():
    code = case("near_levels").code("sql", dialect="sqlserver")
    assert all(part in code for part in ("N'a|'", "N'a |'", "+ N'|') COLLATE Latin1_General_BIN2"))


def test_bigquery_s_results_have_names_that_it_takes():
    classes = ["0.5", "0,5", "<=50K", "é (x)", "y" * 400, "y" * 401]
    example = grown(pd.DataFrame({"x": np.arange(6.0)}), classes, CARTClassifier)
    wanted = ["0_5", "0_5_2", "<=50K", "y" * 282, "y" * 282 + "_2", "é _x_"]
    assert parsed(example, "bigquery").named_selects[3:] == [f"PROBABILITY_{x}" for x in wanted]


def test_bigquery_refuses_a_query_that_is_too_long():
    example = grown(pd.DataFrame({"x": ["a" * 300_000, "b" * 300_000]}), [0, 1])
    with pytest.raises(InputError, match="1,048,576 characters that BigQuery takes"):
        example.code("sql", dialect="bigquery")


@pytest.mark.parametrize("dialect", DIALECTS)
def test_each_column_is_cleaned_once_and_the_tree_is_short(dialect):
    code = case("boston").code("sql", dialect=dialect)
    assert sum("RM" in line for line in code.splitlines()) == 2  # in the first step and the guard
    assert dialect == "sqlserver" or len(code.splitlines()) < 90


@pytest.mark.parametrize(
    ("table", "quoted"),
    [("a.b", '"a"."b"'), ('"a.b".c', '"a.b"."c"'), ('x"; --', '"x""; --"')],
)
def test_table_names(table, quoted):
    assert case("root_only").code("sql", table=table).endswith(f"FROM {quoted} AS t\n")
