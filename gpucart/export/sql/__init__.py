"""SQL: one query, which cleans each column in a first step and then has a CASE for each result.

An ensemble has further steps, from `sums`.

A tree is repeated for each result. Looking the others up from NODE would take time in the number
of leaves, a join would shuffle the rows, and planners copy a subquery's CASE anyway.
"""

from collections.abc import Iterable, Iterator

from gpucart.checks import check_choice
from gpucart.errors import InputError
from gpucart.export.columns import Column
from gpucart.export.exported import Exported, ExportedEnsemble, ExportedTree
from gpucart.export.names import Namer, refuse_case_twins, result_names, table_parts
from gpucart.export.sql.base import SqlDialect
from gpucart.export.sql.case import INDENT, TreeCase
from gpucart.export.sql.cleaning import Cleaning
from gpucart.export.sql.databases import DuckDB, MySQL, PostgreSQL, SQLServer
from gpucart.export.sql.sqlite import SQLite, Standard
from gpucart.export.sql.sums import SumsOfTrees
from gpucart.export.sql.warehouses import BigQuery, Snowflake, Spark

DIALECTS: dict[str, type[SqlDialect]] = {
    "standard": Standard,
    "sqlite": SQLite,
    "postgresql": PostgreSQL,
    "duckdb": DuckDB,
    "mysql": MySQL,
    "sqlserver": SQLServer,
    "bigquery": BigQuery,
    "snowflake": Snowflake,
    "spark": Spark,
}


def write(exported: Exported, table: str = "data", dialect: str = "standard") -> Iterator[str]:
    check_choice("dialect", dialect, tuple(DIALECTS))
    sql = DIALECTS[dialect](table_parts(table), exported.names)
    if not sql.names_have_case:
        refuse_case_twins(exported, sql.title)
    size = 0
    for line in _query(exported, sql):
        size += len(line.encode(errors="surrogatepass")) + 1
        if size > sql.longest_query:
            raise InputError(
                f"this query passes the {sql.longest_query:,} characters that {sql.title} takes; "
                "choose fewer leaves or trees, leave out probabilities, or fit fewer surrogates"
            )
        yield line


def _query(exported: Exported, sql: SqlDialect) -> Iterator[str]:
    namer = Namer(exported.names)
    cleaning = Cleaning(exported, sql, namer)
    steps, barrier = [dict(cleaning.values())] if cleaning.names else [], ""
    if isinstance(exported, ExportedEnsemble):
        sums = SumsOfTrees(exported, sql, cleaning.names, namer)
        steps, barrier = steps + sums.steps, sql.barrier
        results: Iterable[str] = sums.results
    else:
        assert isinstance(exported, ExportedTree)
        results = _tree_results(exported, sql, cleaning.names)
    names, tables = result_names(exported, sql.alias), Namer(sql.table)
    if (
        width := exported.schema.columns.count + sum(map(len, steps)) + len(names)
    ) > sql.most_columns:
        raise InputError(
            f"this query's result has {width:,} columns, and the limit for {sql.title} is "
            f"{sql.most_columns:,}; the dialects postgresql and duckdb add none but the results"
        )
    named = {tables.fresh("step" if i else "cleaned"): step for i, step in enumerate(steps)}
    origin, kept = ".".join(map(sql.name, sql.table)), "t.*"
    guards_early = sql.shadows_booleans and not sql.lateral  # while those columns have their names
    yield from (f"-- {line}" for line in [*exported.heading, f"For {sql.title}.", *sql.remarks])
    if steps and not sql.lateral:
        for i, (name, step) in enumerate(named.items()):
            # Of two columns with one name, SQLite and DuckDB take the first. So these come first,
            # in case the table is an earlier result that has them too.
            yield f"{'),' if i else 'WITH'} {name} AS (SELECT\n{_listed(step)},\n{INDENT}t.*"
            yield f"FROM {origin} AS t"
            yield from cleaning.guard(inside=True) if guards_early and not i else ()
            yield from [barrier] if barrier else ()
            origin = name
        yield ")"
        if sql.without:
            kept += f" {sql.without} ({', '.join(name for step in steps for name in step)})"
    yield f"SELECT\n{INDENT}{kept},"
    for name, result in zip(names, results, strict=True):
        yield f"{INDENT}{result} AS {sql.name(name)}{'' if name == names[-1] else ','}"
    yield f"FROM {origin} AS t"
    if sql.lateral:
        for i, (name, step) in enumerate(named.items()):
            closing = sql.lateral[1].replace("@", next(iter(named)) if i else "t")
            yield f"{sql.lateral[0]}\n{_listed(step)}\n{closing} {name}"
    yield from () if guards_early else cleaning.guard(inside=False)


def _tree_results(
    exported: ExportedTree, sql: SqlDialect, names: dict[Column, str]
) -> Iterator[str]:
    tree = TreeCase(exported.decisions, sql, names)
    for result, by_node in enumerate(exported.results):
        is_double = result > 1 or (result == 0 and exported.prediction_type == "float")
        yield (sql.as_result if is_double else "@").replace("@", tree.giving(by_node))


def _listed(step: dict[str, str]) -> str:
    return ",\n".join(f"{INDENT}{value} AS {name}" for name, value in step.items())
