"""`gpucart fit`."""

import inspect
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import click

from gpucart.cart.fitting import analyse
from gpucart.cart.model import Model
from gpucart.checks import check_count
from gpucart.cli import spelling
from gpucart.cli.cluster_options import wants_cluster
from gpucart.cli.ensembles import fit_and_report, judgements
from gpucart.cli.file_options import DATA, saved_reading, take_reading
from gpucart.cli.fit_options import (
    TASKS,
    check_combination,
    check_fits_task,
    fit_options,
    stated_task,
)
from gpucart.cli.labelled import rows_as_in_files
from gpucart.cli.new_rows import SAVED_ROLES
from gpucart.cli.options import SectionedCommand, chosen, note
from gpucart.cli.outputs import check_outputs, write_held_out
from gpucart.cli.training import TrainingRows, read_training_files, role_columns_of
from gpucart.errors import InputError
from gpucart.files.base import FileOptions
from gpucart.files.output import check_format
from gpucart.report.paths import split_at
from gpucart.report.summary import summarise
from gpucart.settings.tree import Settings
from gpucart.storage.tree import save_model
from gpucart.text import counted
from gpucart.validation.time_folds import time_folds


@click.command(cls=SectionedCommand, context_settings={"show_default": True})
@click.argument("data", type=DATA)
@fit_options
def fit(data: Path, **values: Any) -> None:
    """Grow, prune and test a tree on DATA, a CSV, TSV, Parquet or Excel file, or - for a pipe."""
    reading = take_reading(values)
    options = SimpleNamespace(**values)
    check_combination(options)
    if options.test and data.exists() and options.test.samefile(data):
        raise InputError("--test names the training file, so it would not measure a test error")
    paths = [spelling.parse_path(path) for path in options.collapse]
    if options.held_out_predictions:
        check_format(options.held_out_predictions)
    check_outputs([options.out, options.held_out_predictions], [data, options.test])
    named = role_columns_of(options)
    saved = {role: named[role] for role in SAVED_ROLES if role in named} | saved_reading(reading)
    if wants_cluster(options):
        model = _final(_fit_on_cluster(data, reading, options), options, paths, saved)
        click.echo(summarise(model, options.target, options.full))
        return

    training = read_training_files(data, reading, options, stated_task(options))
    check_fits_task(training.task)
    arguments = _arguments(training)
    with rows_as_in_files(training.train, training.test):
        settings = _settings(training, options)
        if options.model != "tree":
            fit_and_report(settings, arguments, options, saved)
            return
        model = _final(analyse(settings, *arguments), options, paths, saved)
    if options.held_out_predictions:
        write_held_out(model, (training.test or training.train).rows, options.held_out_predictions)
    click.echo(summarise(model, options.target, options.full))
    for paragraph in judgements(model, settings, arguments, options):
        click.echo(f"\n{paragraph}")


def _fit_on_cluster(data: Path, reading: FileOptions, options: SimpleNamespace) -> Model:
    from gpucart.cli.cluster import SpreadFiles, connected

    task = stated_task(options)
    with connected(options):
        files = SpreadFiles(data, reading, options, task)
        check_fits_task(files.training.task)
        return files.analyse(_settings(files.training, options))


def _final(
    model: Model, options: SimpleNamespace, paths: list[str], saved: dict[str, str]
) -> Model:
    """With the tree that the options choose. It is saved if they say so."""
    model = chosen(model, options.leaves, options.depth)
    if paths:
        model = model.collapsed([split_at(model.tree.shape, path) for path in paths])
    if options.out:
        save_model(model, options.out, saved)
    return model


def _arguments(training: TrainingRows) -> tuple[Any, ...]:
    """Those of `analyse`, after the settings."""
    train, test = training.train, training.test
    X, y, weights, exposure = train.arguments(training.predictors)
    test_sample = test.arguments(training.predictors) if test else None
    return X, y, weights, train.column("group"), exposure, test_sample


def _settings(training: TrainingRows, options: SimpleNamespace) -> Settings:
    train, kind = training.train, TASKS[training.task]
    X = train.table.select(training.predictors)
    values: dict[str, Any] = vars(options) | {
        "categorical_features": training.categorical or None,
        "forced_splits": spelling.parse_forced(options.force, X, training.categorical) or None,
        "penalties": spelling.parse_penalties(options.penalty, training.predictors),
    }
    if training.task == "classification":
        classes = training.targets.unique().to_pylist()
        values["priors"] = spelling.parse_priors(options.priors, classes)
        values["costs"] = spelling.parse_costs(options.costs, classes)
    if options.fold_column is not None:
        values["cv"] = train.column("fold")
    elif options.time_column is not None:
        check_count("--cv", options.cv, 1)
        values["cv"] = time_folds(train.column("time"), options.time_column, options.cv)
        stretches = counted(len(values["cv"]), "stretch", "stretches")
        note(f"Testing on {stretches} of {options.time_column!r}, each from all earlier rows.")
    names = inspect.signature(kind).parameters
    return kind(**{name: values[name] for name in names if values.get(name) is not None})
