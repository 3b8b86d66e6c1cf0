"""`gpucart translate`."""

import sys
from pathlib import Path
from typing import Any

import click

from gpucart import export
from gpucart.cli.options import (
    INPUT,
    OUTPUT,
    SectionedCommand,
    choice_section,
    load_chosen,
    section,
)
from gpucart.cli.outputs import check_outputs
from gpucart.errors import InputError
from gpucart.export.sql import DIALECTS
from gpucart.table.writing import atomic_path


@click.command(cls=SectionedCommand)
@click.argument("model_file", metavar="MODEL", type=INPUT)
@section(
    "Output",
    click.option(
        "--to",
        required=True,
        type=click.Choice(list(export.LANGUAGES), case_sensitive=False),
        help="The language. sas, pmml and dot take only a single tree.",
    ),
    click.option("--out", type=OUTPUT, help="A file to write, in place of standard output."),
    click.option("--table", help="For SQL and SAS: the table to score; by default, data."),
    click.option(
        "--dialect",
        type=click.Choice(list(DIALECTS), case_sensitive=False),
        help="For SQL. The default, standard, runs in SQLite, PostgreSQL and DuckDB.",
    ),
    click.option(
        "--name",
        help="The prefix of names in C (tree or model), or the class in Java (Tree or Model, "
        "or as in --out).",
    ),
    click.option(
        "--probabilities/--no-probabilities",
        default=None,
        help="Give each class's probability. On by default, except in SAS, and in SQL "
        "for over two classes.",
    ),
)
@choice_section
def translate(
    model_file: Path,
    to: str,
    out: Path | None,
    table: str | None,
    dialect: str | None,
    name: str | None,
    probabilities: bool | None,
    **choice: Any,
) -> None:
    """Write MODEL as code that gives each row's prediction, and for a tree its NODE."""
    check_outputs([out], [model_file])
    if to == "onnx" and out is None and sys.stdout.isatty():
        raise InputError("ONNX is not text; name a file with --out")
    model = load_chosen(model_file, choice)
    if to == "java" and name is None and out and out.suffix == ".java":
        name = out.stem  # javac requires that they agree
    code = export.translate(
        model, to, table=table, dialect=dialect, name=name, probabilities=probabilities
    )
    # As bytes, so that neither the locale nor line endings change a level.
    data = code if isinstance(code, bytes) else code.encode()
    if out is None:
        click.echo(data, nl=False)
        return
    with atomic_path(out) as temporary:
        temporary.write_bytes(data)
