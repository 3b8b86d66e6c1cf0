"""What a single tree's interpretability costs: its held-out error beside the ensembles'."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpucart.engine.base import Engine
from gpucart.ensemble.fitting import Study, grow
from gpucart.ensemble.growth import Growth
from gpucart.ensemble.model import Test
from gpucart.ensemble.scoring import estimates_on
from gpucart.ensemble.settings import EnsembleSettings
from gpucart.ensemble.summary import error_name, error_text, r_squared
from gpucart.ensemble.testing import Truth
from gpucart.errors import InputError
from gpucart.model.assessment.predictions import held_out_stops
from gpucart.model.model import Model
from gpucart.progress import Progress
from gpucart.report.text import aligned, counted, wrapped
from gpucart.table.sample import Schema

ENOUGH_ROWS = 20_000  # held out. Each further fold would cost two more ensembles.


@dataclass(frozen=True)
class Rival:
    test: Test  # its method names the model
    gain: float  # the tree's error less this one
    gain_se: float  # from the differences row by row


@dataclass(frozen=True)
class Comparison:
    schema: Schema
    source: str  # the held-out rows, in words
    tree: Test
    rivals: list[Rival]


def compare(model: Model, study: Study, rivals: Sequence[EnsembleSettings]) -> Comparison:
    """`study` must come from the arguments that `model` was fitted with."""
    _check_comparable(model)
    for settings in rivals:
        settings._check()
    trials, by_tree, n_rows = [], [], 0
    for trial, (fold, stops) in zip(study.trials(), held_out_stops(model), strict=True):
        if not np.array_equal(trial[1], fold.rows):
            raise InputError("the tree was tested on other rows; fit it with a fixed random_state")
        trials.append(trial)
        by_tree.append(fold.values[stops])
        n_rows += len(fold.rows)
        if n_rows >= min(ENOUGH_ROWS, model.sequence.largest.nodes["n"][0]):
            break  # which also skips any repeats, whose rows would count twice

    truth = Truth.of(study.tested, np.concatenate([rows for _, rows in trials]))
    tree_losses = truth.losses(np.concatenate(by_tree))
    root_error = truth.mean(truth.losses(model.tree.nodes["value"][:1]))
    found = []
    for settings in rivals:
        engine = study.engine_for(settings)
        with engine.running():
            losses = truth.losses(
                _predictions(engine, study.moved(engine), settings, trials, truth)
            )
        name = f"Forest of {counted(settings.n_estimators, 'tree')}"
        if settings._kind == "boosting":
            name = f"Boosting, {counted(settings.n_estimators, 'round')}"
        gains = tree_losses - losses
        test = Test(name, truth.mean(losses), root_error)
        found.append(Rival(test, truth.mean(gains), truth.standard_error(gains)))

    source = counted(n_rows, "held-out row")
    if study.folds:
        some = f"{counted(len(trials), 'fold')} of " * (len(trials) < study.folds.count)
        source += f", from {some}{study.folds.method}"
    name = f"This tree, {counted(model.tree.shape.n_leaves, 'terminal node')}"
    return Comparison(model.schema, source, Test(name, truth.mean(tree_losses), root_error), found)


def comparison_lines(comparison: Comparison) -> list[str]:
    schema, tree = comparison.schema, comparison.tree

    def figures(test: Test) -> list[str]:
        fit = [f"{r_squared(test):.3f}"] * (schema.classes is None)
        return [test.method, error_text(schema, test.error), *fit]

    names = ["Model", error_name(schema).capitalize(), *["R²"] * (schema.classes is None)]
    rows = [[*names, "Change in error"], [*figures(tree), ""]]
    for rival in comparison.rivals:
        change = "-"
        if tree.error:
            change = f"{-rival.gain / tree.error:+z.0%} ± {rival.gain_se / tree.error:.0%}"
        rows.append([*figures(rival.test), change])
    verdict = "Neither ensemble beats the tree by more than two standard errors."
    if winners := [rival for rival in comparison.rivals if rival.gain > 2 * rival.gain_se]:
        best = max(winners, key=lambda rival: rival.gain)
        verdict = f"An ensemble would remove {best.gain / tree.error:.0%} of the tree's error."
    return [
        *wrapped(f"One tree beside ensembles, on the same {comparison.source}"),
        *aligned(rows, "<" + ">" * len(names)),
        *wrapped(f"{verdict} The ensembles are not tuned, and the tree was chosen on these rows."),
    ]


def _check_comparable(model: Model) -> None:
    if model.schema.target not in ("squared", "classes"):
        raise InputError("ensembles fit squared error only, so this tree cannot be compared")
    if model.schema.classes is not None and not model.classification.is_plain:
        raise InputError("ensembles take no priors or costs, so this tree cannot be compared")


def _predictions(
    engine: Engine,
    study: Study,
    settings: EnsembleSettings,
    trials: list[tuple[np.ndarray | None, np.ndarray]],
    truth: Truth,
) -> np.ndarray:
    growth, found = Growth(engine, study.sample, study.schema, settings), []
    with Progress() as progress:

        def report(number: int, done: float) -> None:
            progress.update(f"Comparing with {settings._kind}", (number + done) / len(trials))

        for number, (train_rows, rows) in enumerate(trials):
            ensemble = grow(growth, train_rows, functools.partial(report, number), study.groups)
            found.append(truth.predictions(estimates_on(ensemble, engine, study.tested.X, rows)))
            del ensemble  # or it would last while the next one grows
    return np.concatenate(found)
