"""`gpucart monitor`."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import numpy as np

from gpucart.cart.model import TreeModel
from gpucart.cli.file_options import DATA, reading_section
from gpucart.cli.labelled import rows_as_in_files
from gpucart.cli.new_rows import SAVED_ROLES, NewRows, open_new_rows, role_section
from gpucart.cli.options import (
    INPUT,
    SectionedCommand,
    at_most_one,
    choice_section,
    class_option,
    engine_section,
    load_chosen,
    note,
    section,
)
from gpucart.ensemble.model import Ensemble
from gpucart.errors import InputError, RowError
from gpucart.files.data_file import FileRows
from gpucart.monitoring.drift import drift
from gpucart.monitoring.tally import Tally
from gpucart.monitoring.text import drift_data, summarise_drift
from gpucart.progress import Progress
from gpucart.report.data import write_csv, write_json
from gpucart.table.file_columns import count_blank, empty_rows
from gpucart.targets.reading import read_batch_weights, read_outcomes
from gpucart.text import counted, literal


@click.command(cls=SectionedCommand, context_settings={"show_default": True})
@click.argument("model_file", metavar="MODEL", type=INPUT)
@click.argument("data", type=DATA)
@section(
    "What to compare",
    click.option(
        "--baseline",
        type=INPUT,
        metavar="FILE",
        help="Earlier rows, in place of the training rows. An ensemble's index needs them.",
    ),
    class_option,
)
@role_section(*SAVED_ROLES)
@choice_section
@section(
    "Output",
    click.option("--full", is_flag=True, help="Abridge nothing."),
    click.option("--json", is_flag=True, help="For programs: every figure and table."),
    click.option("--csv", is_flag=True, help="The table of leaves, or an ensemble's of bands."),
)
@reading_section
@engine_section
def monitor(model_file: Path, data: Path, baseline: Path | None, **values: Any) -> None:
    """Check whether the rows of DATA are like those that MODEL was fitted on.

    It needs no target. If DATA has one, it also sets what was expected beside what happened.
    """
    at_most_one("json", "csv", because="each is a format")
    model = load_chosen(model_file, values)
    now = _tallied(model, data, values)
    then = _tallied(model, baseline, values | {"target": ""}) if baseline else None
    found = drift(now, then)
    if values["json"]:
        write_json(drift_data(found), sys.stdout)
    elif values["csv"]:
        write_csv(found.leaves or found.bands, sys.stdout)
    else:
        trained = model.tree.nodes["n"][0] if isinstance(model, TreeModel) else model.root.n_rows
        earlier = counted(trained, "training row")
        if then:
            earlier = f"{counted(then.n_rows, 'row')} of {literal(baseline)}"
        click.echo(summarise_drift(found, model, earlier, values["full"]))


def _tallied(model: TreeModel | Ensemble, path: Path, values: dict[str, Any]) -> Tally:
    tally = Tally(model, values["label"], values["device"], values["n_jobs"])
    n_empty = 0
    with open_new_rows(path, model, dict(values), False, weighs_all=True) as new, Progress() as bar:
        for batch in new.batches():
            n_empty += _add(tally, new, batch)
            bar.announce(f"Read {batch.end:,} rows")
    new.note_reading()
    for column, name in enumerate(new.predictors):
        if count := new.matcher.unseen_rows[name]:
            examples = new.matcher.unseen_examples[name]
            tally.note_unseen(model.schema.columns.name(column), examples, count)
    if n_empty:
        note(f"Left out {counted(n_empty, 'empty row')} of {new.file.label}.")
    if not tally.n_rows:
        raise InputError(f"{new.file.label} has no rows")
    return tally


def _add(tally: Tally, new: NewRows, batch: FileRows) -> int:
    """Returns how many rows were empty. As in a fit, those are no rows of the table."""
    schema, X, roles = tally.model.schema, new.X(batch), new.role_columns
    kept = np.flatnonzero(~empty_rows(batch.data)) if count_blank(X) else np.arange(len(X))
    if not len(kept):
        return len(X)
    outcomes = w = None
    if "target" in roles and len((labelled := new.labelled(batch)).rows):
        with rows_as_in_files(labelled):
            outcomes = read_outcomes(schema, *labelled.outcomes())
        places = np.searchsorted(kept, labelled.rows - batch.start)
        outcomes = replace(outcomes, rows=places[outcomes.rows])
    weights = new.matcher.read(batch, [roles["weight"]])[0] if "weight" in roles else None
    try:
        if weights is not None:
            w = read_batch_weights(weights.take(kept), len(kept), schema.units)
        matrix = tally.scorer.read(X.take(kept) if len(kept) < len(X) else X)
    except RowError as error:
        raise RowError(error.problem, batch.start + int(kept[error.row])) from None
    tally.add(matrix, w, outcomes)
    return len(X) - len(kept)
