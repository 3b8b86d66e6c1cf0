"""`gpucart verify`."""

from pathlib import Path
from typing import Any

import click

from gpucart.analysis.verification import NodeRegression
from gpucart.cli.file_options import DATA, reading_section
from gpucart.cli.labelled import rows_as_in_files
from gpucart.cli.new_rows import open_new_rows, role_section
from gpucart.cli.options import (
    INPUT,
    SectionedCommand,
    choice_section,
    engine_section,
    load_tree,
    section,
)
from gpucart.model.scoring import NODE, Scorer
from gpucart.progress import Progress
from gpucart.report.scoring import summarise_least_squares
from gpucart.targets.reading import read_outcomes


@click.command(cls=SectionedCommand, context_settings={"show_default": True})
@click.argument("model_file", metavar="MODEL", type=INPUT)
@click.argument("data", type=DATA)
@role_section("target", "weight")
@choice_section
@section("Output", click.option("--full", is_flag=True, help="Abridge nothing."))
@reading_section
@engine_section
def verify(model_file: Path, data: Path, **values: Any) -> None:
    """Check MODEL by least squares of the target on its node dummies, in DATA.

    On the training rows, that R² must equal 1 − the tree's relative error.
    """
    model = load_tree(model_file, values)
    regression = NodeRegression(model)
    scorer = Scorer(model, values["device"], values["n_jobs"])
    with open_new_rows(data, model, values) as new, Progress() as progress:
        for batch in new.file.batches():
            rows, node = new.labelled(batch), scorer(new.X(batch))[NODE]
            if len(rows.rows):
                with rows_as_in_files(rows):
                    outcomes = read_outcomes(model.schema, *rows.outcomes())
                regression.add(node[rows.rows - batch.start], outcomes)
            progress.announce(f"Read {batch.end:,} rows")
    new.note_reading()
    target, weight = new.role_columns["target"], new.role_columns.get("weight")
    n_trained = int(model.tree.nodes["n"][0])
    fit = regression.solve()
    click.echo(summarise_least_squares(fit, target, weight, batch.end, n_trained, values["full"]))
