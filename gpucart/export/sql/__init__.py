"""SQL: one query, which cleans each column in a first step and then has a CASE for each result.

The tree is repeated for each result. Looking the others up from NODE would take time in the number
of leaves, a join would shuffle the rows, and planners copy a subquery's CASE anyway.
"""

from collections.abc import Iterator

from gpucart.checks import check_choice
from gpucart.errors import InputError
from gpucart.export.exported import ExportedTree
from gpucart.export.names import Namer, refuse_case_twins, result_names, table_parts
from gpucart.export.sql.base import SqlDialect
from gpucart.export.sql.case import INDENT, TreeCase
from gpucart.export.sql.cleaning import Cleaning
from gpucart.export.sql.databases import DuckDB, MySQL, PostgreSQL, SQLServer
from gpucart.export.sql.sqlite import SQLite, Standard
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


def write(exported: ExportedTree, table: str = "data", dialect: str = "standard") -> Iterator[str]:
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
                "choose fewer leaves, leave out probabilities, or fit with fewer surrogates"
            )
        yield line


def _query(exported: ExportedTree, sql: SqlDialect) -> Iterator[str]:
    cleaning = Cleaning(exported, sql)
    first_step = _listed([f"{value} AS {name}" for name, value in cleaning.values()])
    origin, kept = ".".join(map(sql.name, sql.table)), "t.*"
    guards_early = sql.shadows_booleans and not sql.lateral  # while those columns have their names
    yield from (f"-- {line}" for line in [*exported.heading, f"For {sql.title}.", *sql.remarks])
    if first_step and not sql.lateral:
        step = Namer(sql.table).fresh("cleaned")
        # Of two columns with one name, SQLite and DuckDB take the first. So these come first, in
        # case the table is an earlier result that has them too.
        yield f"WITH {step} AS (SELECT\n{first_step},\n{INDENT}t.*\nFROM {origin} AS t"
        yield from cleaning.guard(inside=True) if guards_early else ()
        yield ")"
        origin = step
        if sql.without:
            kept += f" {sql.without} ({', '.join(cleaning.names.values())})"
    yield f"SELECT\n{INDENT}{kept},"
    tree = TreeCase(exported.decisions, sql, cleaning.names)
    names = result_names(exported, sql.alias)
    for result, name in enumerate(names):
        case = tree.giving(exported.results[result])
        if result > 1 or (result == 0 and exported.prediction_type == "float"):
            case = sql.as_result.replace("@", case)
        yield f"{INDENT}{case} AS {sql.name(name)}{',' * (result < len(names) - 1)}"
    yield f"FROM {origin} AS t"
    if first_step and sql.lateral:
        yield f"{sql.lateral[0]}\n{first_step}\n{sql.lateral[1]} cleaned"
    yield from () if guards_early else cleaning.guard(inside=False)


def _listed(items: list[str]) -> str:
    return ",\n".join(INDENT + item for item in items)
