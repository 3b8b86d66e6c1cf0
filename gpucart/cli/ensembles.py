"""What `fit`, `show` and `score` do for a forest or boosting, and how `fit` judges one tree."""

import inspect
import json
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import click

from gpucart.analysis.comparison import compare, comparison_lines
from gpucart.analysis.stability import stability, stability_lines
from gpucart.cart.model import Model
from gpucart.cli.ensemble_options import OWN_OPTIONS, own_settings
from gpucart.cli.options import given
from gpucart.ensemble.fitting import Study, fit_ensemble
from gpucart.ensemble.model import Ensemble
from gpucart.errors import InputError
from gpucart.report.data import write_csv
from gpucart.report.ensemble import ensemble_data, importance_lines, summarise_ensemble
from gpucart.settings.ensembles import KINDS, EnsembleSettings
from gpucart.settings.tree import ClassificationSettings, Settings
from gpucart.storage.ensemble import load_ensemble, save_ensemble

_ROWS_ARE_RELATED = "group_column", "fold_column", "time_column"


def fit_and_report(
    tree: Settings, arguments: tuple[Any, ...], options: SimpleNamespace, roles: dict[str, str]
) -> None:
    """`tree` and `arguments` are what `analyse` would take for a single tree."""
    X, y, weights, groups, _, test = arguments
    testing = {name: getattr(tree, name) for name in ("cv", "cv_repeats", "test_fraction")}
    more = {}
    # Rows out of the bag would be predicted from others of their group, or from later ones.
    if options.model == "forest" and not (options.no_bootstrap or given(*_ROWS_ARE_RELATED)):
        more["oob_score"] = True
        if not given("cv", "cv_repeats"):
            testing["cv"] = None
    settings = _settings(options.model, tree, options, **more)
    ensemble = fit_ensemble(settings, X, y, weights, groups, test, **testing)
    if options.out:
        save_ensemble(ensemble, options.out, roles)
    click.echo(summarise_ensemble(ensemble, options.target, options.full))


def judgements(
    model: Model, tree: Settings, arguments: tuple[Any, ...], options: SimpleNamespace
) -> Iterator[str]:
    """The paragraphs that --stability and --compare add to a tree's report."""
    if not (options.stability or options.compare):
        return
    study = Study.of(tree, *arguments)
    if options.stability:
        table = stability(model, study, tree, options.stability_samples)
        yield "\n".join(stability_lines(model, table, options.stability_samples))
    if options.compare:
        rivals = [_settings(kind, tree, options) for kind in OWN_OPTIONS]
        yield "\n".join(comparison_lines(compare(model, study, rivals)))


def _settings(kind: str, tree: Settings, options: SimpleNamespace, **more: Any) -> EnsembleSettings:
    """Only typed options apply, since a tree's defaults are not an ensemble's."""
    chosen = KINDS[kind, isinstance(tree, ClassificationSettings)]
    values = own_settings(kind, options)
    if not options.compare:  # or else the limits are the tree's own
        shared = (
            inspect.signature(chosen).parameters.keys() & inspect.signature(type(tree)).parameters
        )
        values |= {name: getattr(options, name) for name in shared if given(name)}
    for name in ("categorical_features", "device", "n_jobs", "random_state"):
        values[name] = getattr(tree, name)
    return chosen(**values | more)


def open_ensemble(path: Path, *of_one_tree: str) -> tuple[Ensemble, dict[str, str]]:
    """Refuses the options that choose a tree, and these others."""
    if typed := given("select", "leaves", "depth", *of_one_tree):
        raise InputError(f"{typed[0]} is for a single tree, but {path} holds an ensemble")
    return load_ensemble(path)


def show_ensemble(path: Path, flags: Mapping[str, bool]) -> None:
    ensemble, roles = open_ensemble(path, "sequence", "tree", "node", "rules")
    if flags["csv"]:
        write_csv(ensemble.importances(), sys.stdout)
    elif flags["json"]:
        click.echo(json.dumps(ensemble_data(ensemble, roles.get("target"))))
    elif flags["importance"]:
        click.echo("\n".join(importance_lines(ensemble, True)))
    else:
        click.echo(summarise_ensemble(ensemble, roles.get("target"), flags["full"]))
