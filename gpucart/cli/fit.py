"""`gpucart fit`."""

from pathlib import Path
from typing import Any

import click

from gpucart.analysis.comparison import compare, default_rivals
from gpucart.analysis.stability import stability
from gpucart.cart.fitting import fit_tree
from gpucart.cart.model import TreeModel
from gpucart.checks import check_count
from gpucart.cli import spelling
from gpucart.cli.file_options import DATA
from gpucart.cli.fit_checks import check_combination, check_fits_task
from gpucart.cli.fit_options import FitOptions, fit_options
from gpucart.cli.labelled import rows_as_in_files
from gpucart.cli.options import SectionedCommand, chosen, given, note
from gpucart.cli.outputs import check_outputs, write_held_out
from gpucart.cli.training import TrainingRows, read_training_files
from gpucart.ensemble.fitting import fit_ensemble
from gpucart.ensemble.model import Ensemble
from gpucart.errors import InputError
from gpucart.files.output import check_format
from gpucart.report.judging import comparison_lines, stability_lines
from gpucart.report.models import summarise
from gpucart.settings import SETTINGS
from gpucart.settings.declaration import declarations
from gpucart.storage.files import save_model
from gpucart.text import counted
from gpucart.tree.paths import split_at
from gpucart.validation.study import read_study
from gpucart.validation.time_folds import time_folds


@click.command(cls=SectionedCommand, context_settings={"show_default": True})
@click.argument("data", type=DATA)
@fit_options
def fit(data: Path, **values: Any) -> None:
    """Grow, prune and test a tree on DATA, a CSV, TSV, Parquet or Excel file, or - for a pipe."""
    options = FitOptions.of(values)
    check_combination(options)
    if options.test and data.exists() and options.test.samefile(data):
        raise InputError("--test names the training file, so it would not measure a test error")
    paths = [spelling.parse_path(path) for path in options.collapse]
    if options.held_out_predictions:
        check_format(options.held_out_predictions)
    check_outputs([options.out, options.held_out_predictions], [data, options.test])
    if given("scheduler", "workers"):
        found = _fit_on_cluster(data, options)
        _conclude(found if isinstance(found, Ensemble) else _chosen(found, options, paths), options)
        return

    training = read_training_files(data, options)
    with rows_as_in_files(training.train, training.test):
        settings = _settings(training, options)
        study = read_study(settings, *training.arguments())
        if options.model != "tree":
            _conclude(fit_ensemble(settings, study), options)
            return
        model = _chosen(fit_tree(settings, study), options, paths)
    _conclude(model, options)
    if options.held_out_predictions:
        write_held_out(model, (training.test or training.train).rows, options.held_out_predictions)
    if options.stability:
        table = stability(model, study, settings, options.stability_samples)
        click.echo("\n".join(["", *stability_lines(model, table, options.stability_samples)]))
    if options.compare:
        rivals = default_rivals(settings, **options.rival_settings)
        click.echo("\n".join(["", *comparison_lines(compare(model, study, settings, rivals))]))


def _fit_on_cluster(data: Path, options: FitOptions) -> TreeModel | Ensemble:
    from gpucart.cli.cluster import SpreadFiles, connected

    with connected(options) as options:
        files = SpreadFiles(data, options)
        return files.fit(_settings(files.training, options))


def _chosen(model: TreeModel, options: FitOptions, paths: list[str]) -> TreeModel:
    model = chosen(model, options.leaves, options.depth)
    return model.collapsed([split_at(model.tree.shape, path) for path in paths]) if paths else model


def _conclude(model: TreeModel | Ensemble, options: FitOptions) -> None:
    if options.out:
        save_model(model.of_file(options.outcome_names, options.reading.missing), options.out)
    click.echo(summarise(model, options.target, options.full))


def _settings(training: TrainingRows, options: FitOptions) -> Any:
    check_fits_task(options, training.task)
    X = training.train.table.select(training.predictors)
    values: dict[str, Any] = options.settings | {
        "criterion": options.criterion,
        "loss": options.loss or options.criterion,
        "categorical_features": training.categorical or None,
        "forced_splits": spelling.parse_forced(options.force, X, training.categorical) or None,
        "penalties": spelling.parse_penalties(options.penalty, training.predictors),
        "monotonic_cst": spelling.parse_directions(
            options.increasing, options.decreasing, training.predictors
        ),
        "cv": _folds(training, options),
    }
    if training.task == "classification":
        classes = training.targets.unique().to_pylist()
        values["priors"] = spelling.parse_priors(options.priors, classes)
        values["costs"] = spelling.parse_costs(options.costs, classes)
        values["class_weight"] = spelling.parse_class_weight(options.class_weight, classes)
    # Rows out of the bag would be predicted from others of their fold, or from later ones.
    is_related = given("group_column", "fold_column", "time_column")
    if options.model == "forest" and values.get("bootstrap", True) and not is_related:
        values["oob_score"] = True
        if not given("cv", "cv_repeats"):
            del values["cv"]
    kind = SETTINGS[options.model, training.task]
    return kind(**{n: values[n] for n in declarations(kind) if values.get(n) is not None})


def _folds(training: TrainingRows, options: FitOptions) -> Any:
    if options.fold_column is not None:
        return training.train.column("fold")
    if options.time_column is None:
        return options.cv
    check_count("--cv", options.cv, 1)
    folds = time_folds(training.train.column("time"), options.cv, options.time_column)
    stretches = counted(len(folds), "stretch", "stretches")
    note(f"Testing on {stretches} of {options.time_column!r}, each from all earlier rows.")
    return folds
