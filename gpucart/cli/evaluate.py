"""`gpucart evaluate`."""

from pathlib import Path
from typing import Any

import click

from gpucart.cart import assessment
from gpucart.cli.file_notes import read_whole
from gpucart.cli.file_options import DATA, reading_section
from gpucart.cli.labelled import LabelledRows, rows_as_in_files
from gpucart.cli.new_rows import SAVED_ROLES, open_new_rows, role_section
from gpucart.cli.options import (
    INPUT,
    SectionedCommand,
    choice_options,
    engine_section,
    load_chosen,
    section,
)
from gpucart.report.evaluation import summarise_evaluation


@click.command(cls=SectionedCommand, context_settings={"show_default": True})
@click.argument("model_file", metavar="MODEL", type=INPUT)
@click.argument("data", type=DATA)
@role_section(*SAVED_ROLES)
@section("Choosing the tree (by default, the saved one)", *choice_options(None))
@section("Output", click.option("--full", is_flag=True, help="Abridge nothing."))
@reading_section
@engine_section
def evaluate(
    model_file: Path, data: Path, full: bool, device: str, n_jobs: int, **values: Any
) -> None:
    """Test every tree of MODEL, and each leaf of the chosen one, on the labelled rows of DATA.

    --select goes by the tests made when fitting, so that DATA stays a fair test.
    """
    model, saved = load_chosen(model_file, values)
    with open_new_rows(data, model.schema, saved, values) as new:
        table = new.everything(read_whole(new.file))
    new.note_reading("test row")
    rows = LabelledRows.of_file(new.file.label, table, new.role_columns)
    with rows_as_in_files(rows):
        evaluation = assessment.evaluate(model, *rows.arguments(new.predictors), device, n_jobs)
    click.echo(summarise_evaluation(evaluation, new.role_columns["target"], full))
