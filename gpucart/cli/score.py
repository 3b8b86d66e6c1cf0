"""`gpucart score`."""

from pathlib import Path
from typing import Any

import click

from gpucart.cli.file_options import DATA, reading_section
from gpucart.cli.new_rows import SAVED_ROLES, open_new_rows, role_section
from gpucart.cli.options import (
    INPUT,
    OUTPUT,
    SectionedCommand,
    choice_section,
    engine_section,
    load_chosen,
    section,
)
from gpucart.cli.outputs import check_outputs
from gpucart.cli.scored_file import ScoredFile
from gpucart.files.output import check_format
from gpucart.files.streams import STANDARD_STREAM
from gpucart.model.contributions import ReasonScorer
from gpucart.model.scoring import Scorer


@click.command(cls=SectionedCommand, context_settings={"show_default": True})
@click.argument("model_file", metavar="MODEL", type=INPUT)
@click.argument("data", type=DATA)
@section(
    "Output",
    click.option(
        "--out",
        type=OUTPUT,
        metavar="FILE",
        help="A .csv, .tsv, .csv.gz or .parquet file; by default, CSV on standard output.",
    ),
    click.option("--prefix", default="", help="Put this before the new columns' names."),
    click.option(
        "--reasons",
        type=click.IntRange(min=1),
        metavar="N",
        help="Add the N predictors that moved each row's prediction most, and by how much.",
    ),
)
@role_section(*SAVED_ROLES)
@choice_section
@reading_section
@engine_section
def score(
    model_file: Path, data: Path, out: Path | None, prefix: str, reasons: int | None, **values: Any
) -> None:
    """Copy the rows of DATA, with the PREDICTION, NODE and class probabilities of MODEL.

    If DATA has the target, the error is reported too. An ensemble has no NODE.
    """
    if (out := out or STANDARD_STREAM) != STANDARD_STREAM:
        check_format(out)
        check_outputs([out], [model_file, data])
    model = load_chosen(model_file, values)
    engine = values["device"], values["n_jobs"]
    scorer = ReasonScorer(model, reasons, *engine) if reasons else Scorer(model, *engine)
    with open_new_rows(data, model, values, needs_target=False) as new:
        ScoredFile(new, scorer, prefix).write(out)
