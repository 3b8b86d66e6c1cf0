"""`gpucart fit`."""

from pathlib import Path
from typing import Any

import click
import numpy as np
import pyarrow as pa

from gpucart.errors import InputError, RowError
from gpucart.model.analysis import analyse
from gpucart.model.settings import SELECTIONS, Settings, check_count
from gpucart.progress import Progress
from gpucart.report.summary import summarise
from gpucart.report.text import counted
from gpucart.table import roles
from gpucart.table.files import read_table

_FILE = click.Path(exists=True, path_type=Path)
_SLOW_TO_READ = 50 << 20  # bytes


@click.command(context_settings={"show_default": True})
@click.argument("data", type=_FILE)
@click.option("--target", required=True, help="The column to predict.")
@click.option(
    "--task",
    type=click.Choice(["regression", "classification"]),
    help="By default, inferred from the target.",
)
@click.option("--features", multiple=True, metavar="A,B", help="Use only these predictors.")
@click.option("--exclude", multiple=True, metavar="A,B", help="Leave these columns out.")
@click.option("--weight", metavar="COLUMN", help="The column of case weights.")
@click.option("--criterion", help="squared_error for regression, gini for classes.")
@click.option("--max-depth", type=int, help="The root has depth 0. By default, no limit.")
@click.option("--min-samples-split", default=10, help="Smaller nodes are not split.")
@click.option("--min-samples-leaf", default=1, help="The fewest rows in a leaf.")
@click.option("--cv", default=10, help="Folds of cross-validation; 0 for none.")
@click.option("--test", type=_FILE, help="A test sample, in place of cross-validation.")
@click.option("--select", type=click.Choice(SELECTIONS), default="optimal", help="Tree to choose.")
@click.option("--leaves", type=int, help="Choose the largest tree with at most this many leaves.")
@click.option("--device", default="auto", help="auto, numpy, cpu, cuda or cuda:N.")
@click.option("--n-jobs", default=-1, help="CPU threads; -1 for all cores.")
@click.option("--random-state", default=0, help="Shuffles the rows into folds.")
@click.option("--full", is_flag=True, help="Print the whole sequence and tree, however long.")
def fit(
    data: Path,
    target: str,
    task: str | None,
    features: tuple[str, ...],
    exclude: tuple[str, ...],
    weight: str | None,
    criterion: str | None,
    test: Path | None,
    leaves: int | None,
    full: bool,
    **parameters: Any,
) -> None:
    """Grow, prune and test a tree on DATA, a CSV or Parquet file."""
    if leaves is not None:
        check_count("leaves", leaves, 1)
    table, kept = _read_labelled(data, target, weight)
    predictors = _choose_predictors(table, str(data), {target, weight}, features, exclude)
    if task is None:
        task, reason = roles.infer_task(table[target], target)
        _note(f"The task is {task}, because {target!r} {reason}; --task overrides that.")
    classify = task == "classification"
    settings = Settings(
        classify, criterion or ("gini" if classify else "squared_error"), **parameters
    )

    def arguments(source: pa.Table) -> tuple[Any, Any, Any]:
        return source.select(predictors), source[target], source[weight] if weight else None

    test_sample = None
    if test:
        test_table, test_kept = _read_labelled(test, target, weight)
        roles.require_columns(test_table, predictors, str(test))
        test_sample = arguments(test_table)
    try:
        model = analyse(settings, *arguments(table), test=test_sample)
    except RowError as error:
        row = np.flatnonzero(test_kept if error.in_test else kept)[error.row]
        raise RowError(error.problem, int(row), error.in_test) from None
    if leaves is not None:
        model = model.pruned(leaves=leaves)
    click.echo(summarise(model, target, full))


def _read_labelled(path: Path, target: str, weight: str | None) -> tuple[pa.Table, np.ndarray]:
    """The rows that have a target, and a mask of which those were."""
    with Progress() as progress:
        if path.stat().st_size > _SLOW_TO_READ:
            progress.announce("Reading the data")
        table = read_table(path)
    roles.require_columns(table, [target] if weight is None else [target, weight], str(path))
    labelled = roles.rows_with_target(table, target)
    if not labelled.any():
        raise InputError(f"the target {target!r} is missing in every row of {path}")
    if not labelled.all():
        _note(f"Dropped {counted(int((~labelled).sum()), 'row')} of {path} with no {target!r}.")
        table = table.filter(labelled)
    return table, labelled


def _choose_predictors(
    table: pa.Table,
    source: str,
    taken: set[str | None],
    features: tuple[str, ...],
    exclude: tuple[str, ...],
) -> list[str]:
    def names(values: tuple[str, ...]) -> set[str]:
        """A value is a list with commas, unless it is itself a column's name."""
        split = [[v] if v in table.column_names else v.split(",") for v in values]
        listed = [name for part in split for name in part]
        roles.require_columns(table, listed, source)
        return set(listed)

    wanted, unwanted = names(features), names(exclude) | taken
    if clash := wanted & taken:
        raise InputError(
            f"{clash.pop()!r} is the target or the weight, so it cannot be a predictor"
        )
    predictors = []
    for name in table.column_names:
        if name in unwanted or (wanted and name not in wanted):
            continue
        if not wanted and roles.numbers_rows(table, name):
            _note(f"Left out {name!r}, which only labels the rows; --features restores it.")
        else:
            predictors.append(name)
    if not predictors:
        raise InputError(f"{source} has no predictor columns")
    return predictors


def _note(message: str) -> None:
    click.echo(message, err=True)
