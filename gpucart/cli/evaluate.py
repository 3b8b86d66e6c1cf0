"""`gpucart evaluate`."""

from pathlib import Path

import click

from gpucart.cli.labelled import (
    note_unseen,
    read_file,
    read_like_training,
    rows_as_in_files,
)
from gpucart.cli.options import (
    INPUT,
    SectionedCommand,
    check_choice_options,
    choice_options,
    chosen,
    engine_section,
    note,
    section,
)
from gpucart.errors import InputError
from gpucart.model import assessment
from gpucart.model.storage import load_model
from gpucart.report.evaluation import summarise_evaluation
from gpucart.table.sample import Schema


@click.command(cls=SectionedCommand, context_settings={"show_default": True})
@click.argument("model_file", metavar="MODEL", type=INPUT)
@click.argument("data", type=INPUT)
@section(
    "Columns (by default, those that `gpucart fit` was given)",
    click.option("--target", metavar="COLUMN", help="The true values."),
    click.option("--weight", metavar="COLUMN", help="Case weights; '' for none."),
    click.option("--exposure", metavar="COLUMN", help="For a Poisson tree."),
)
@section("Choosing the tree (by default, the saved one)", *choice_options(None))
@section("Output", click.option("--full", is_flag=True, help="Abridge nothing."))
@engine_section
def evaluate(
    model_file: Path,
    data: Path,
    select: str | None,
    leaves: int | None,
    depth: int | None,
    full: bool,
    device: str,
    n_jobs: int,
    **named: str | None,
) -> None:
    """Test every tree of MODEL, and each leaf of the chosen one, on the labelled rows of DATA.

    --select goes by the tests made when fitting, so that DATA stays a fair test.
    """
    check_choice_options(leaves, depth)
    model, saved = load_model(model_file)
    model = chosen(model, leaves, depth, select)
    role_columns = saved | {role: name for role, name in named.items() if name is not None}
    role_columns = {role: name for role, name in role_columns.items() if name}
    if "target" not in role_columns:
        raise InputError(f"{model_file} does not name its target column; add --target")
    schema, target = model.schema, role_columns["target"]
    if schema.has_exposure and "exposure" not in role_columns:
        raise InputError(f"{model_file} was fitted with an exposure; name its column in --exposure")

    predictors = _predictors(schema, data, set(role_columns.values()))
    if target in predictors:
        raise InputError(f"{target!r} is a predictor of the model, so it cannot be the target")
    known = {**dict(zip(predictors, schema.columns.levels, strict=True)), target: schema.classes}
    numbers = [name for name, labels in known.items() if labels is None]
    is_text = {n: isinstance(labels[0], str) for n, labels in known.items() if labels is not None}
    text, rest = ([name for name in is_text if is_text[name] == wanted] for wanted in (True, False))
    rows = read_like_training(data, role_columns, text, numbers, rest)
    with rows_as_in_files(rows):
        evaluation = assessment.evaluate(model, *rows.arguments(predictors), device, n_jobs)
    note_unseen(rows, known)
    click.echo(summarise_evaluation(evaluation, target, full))


def _predictors(schema: Schema, data: Path, taken: set[str]) -> list[str]:
    if schema.columns.names is not None:
        return list(schema.columns.names)
    names = [name for name in read_file(data).column_names if name not in taken]
    if len(names) != schema.columns.count:
        raise InputError(
            f"the model has no column names, so {data} must hold just its "
            f"{schema.columns.count} predictors, in order, beside the target; it has {len(names)}"
        )
    note("The model has no column names, so the predictors are taken in the file's order.")
    return names
