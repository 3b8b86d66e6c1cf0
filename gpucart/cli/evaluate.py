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
    choice_section,
    engine_section,
    load_chosen,
    section,
)
from gpucart.ensemble.evaluation import evaluate_ensemble
from gpucart.ensemble.model import Ensemble
from gpucart.report.evaluation import summarise_evaluation


@click.command(cls=SectionedCommand, context_settings={"show_default": True})
@click.argument("model_file", metavar="MODEL", type=INPUT)
@click.argument("data", type=DATA)
@role_section(*SAVED_ROLES)
@choice_section
@section("Output", click.option("--full", is_flag=True, help="Abridge nothing."))
@reading_section
@engine_section
def evaluate(
    model_file: Path, data: Path, full: bool, device: str, n_jobs: int, **values: Any
) -> None:
    """Test MODEL on the labelled rows of DATA: an ensemble, or every tree and each chosen leaf.

    --select goes by the tests made when fitting, so that DATA stays a fair test.
    """
    model = load_chosen(model_file, values)
    with open_new_rows(data, model, values) as new:
        table = new.everything(read_whole(new.file))
    new.note_reading("test row")
    rows = LabelledRows.of_file(new.file.label, table, new.role_columns)
    judge: Any = evaluate_ensemble if isinstance(model, Ensemble) else assessment.evaluate
    with rows_as_in_files(rows):
        evaluation = judge(model, *rows.arguments(new.predictors), device, n_jobs)
    click.echo(summarise_evaluation(evaluation, new.role_columns["target"], full))
