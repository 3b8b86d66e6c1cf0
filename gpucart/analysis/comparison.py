"""What a single tree's interpretability costs: its held-out error beside the ensembles'."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpucart.cart.assessment.predictions import fold_probabilities, held_out_stops
from gpucart.cart.held_out import TestedFold
from gpucart.cart.model import Model
from gpucart.engine.base import Engine
from gpucart.ensemble.fitting import Study, grow
from gpucart.ensemble.growth import EnsembleGrowth
from gpucart.ensemble.scoring import estimates_on
from gpucart.errors import InputError
from gpucart.progress import Progress
from gpucart.report.ensemble import error_name, error_text, r_squared
from gpucart.settings.ensembles import EnsembleSettings
from gpucart.table.sample import Schema
from gpucart.text import aligned, counted, wrapped
from gpucart.validation.metrics import HeldOutTargets

ENOUGH_ROWS = 20_000  # held out. Each further fold would cost two more ensembles.


@dataclass(frozen=True)
class Rival:
    name: str
    error: float
    gain: float  # the tree's error less this one
    gain_se: float  # from the differences row by row, or group by group


@dataclass(frozen=True)
class Comparison:
    schema: Schema
    source: str  # the held-out rows, in words
    by_brier: bool  # whether errors are Brier scores, as for a tree that was pruned by impurity
    root_error: float | None  # in regression, for R²
    tree: Rival  # which gains nothing
    rivals: list[Rival]


def compare(model: Model, study: Study, rivals: Sequence[EnsembleSettings]) -> Comparison:
    """`study` must come from the arguments that `model` was fitted with."""
    _check_comparable(model)
    for settings in rivals:
        settings._check()
    by_brier = model.schema.classes is not None and model.classification.by_impurity
    trials, by_tree, n_rows = [], [], 0
    for trial, (fold, stops) in zip(study.trials(), held_out_stops(model), strict=True):
        if not np.array_equal(trial[1], fold.rows):
            raise InputError("the tree was tested on other rows; fit it with a fixed random_state")
        trials.append(trial)
        by_tree.append(_tree_estimates(model, fold, stops, by_brier))
        n_rows += len(fold.rows)
        if n_rows >= min(ENOUGH_ROWS, model.sequence.largest.nodes["n"][0]):
            break  # which also skips any repeats, whose rows would count twice

    held_out = np.concatenate([rows for _, rows in trials])
    truth, groups = HeldOutTargets.of(study.tested, held_out), None
    if study.groups is not None and study.tested is study.sample:
        groups = study.groups[held_out]
    losses_of = truth.squares if by_brier else truth.losses
    tree_losses = losses_of(np.hstack(by_tree))

    def judged(name: str, losses: np.ndarray) -> Rival:
        gains = tree_losses - losses
        se = truth.standard_error(gains, groups)
        return Rival(name, truth.mean(losses), truth.mean(gains), se)

    found = []
    for settings in rivals:
        engine = study.engine_for(settings)
        with engine.running():
            losses = losses_of(_estimates(engine, study.moved(engine), settings, trials))
        name = f"Forest of {counted(settings.n_estimators, 'tree')}"
        if settings._kind == "boosting":
            name = f"Boosting, {counted(settings.n_estimators, 'round')}"
        found.append(judged(name, losses))

    source = counted(n_rows, "held-out row")
    if study.folds:
        some = f"{counted(len(trials), 'fold')} of " * (len(trials) < study.folds.count)
        source += f", from {some}{study.folds.method}"
    tree = judged(f"This tree, {counted(model.tree.shape.n_leaves, 'terminal node')}", tree_losses)
    variance = None
    if model.schema.classes is None:
        variance = truth.mean(truth.losses(model.tree.nodes["value"][None, :1]))
    return Comparison(model.schema, source, by_brier, variance, tree, found)


def comparison_lines(comparison: Comparison) -> list[str]:
    schema, tree = comparison.schema, comparison.tree

    def figures(rival: Rival) -> list[str]:
        error = f"{rival.error:.4f}" if comparison.by_brier else error_text(schema, rival.error)
        if comparison.root_error is None:
            return [rival.name, error]
        return [rival.name, error, f"{r_squared(rival.error, comparison.root_error):.3f}"]

    measure = "Brier score" if comparison.by_brier else error_name(schema).capitalize()
    names = ["Model", measure, *["R²"] * (schema.classes is None)]
    rows = [[*names, "Change in error"], [*figures(tree), ""]]
    for rival in comparison.rivals:
        change = "-"
        if tree.error:
            change = f"{-rival.gain / tree.error:+z.0%} ± {rival.gain_se / tree.error:.0%}"
        rows.append([*figures(rival), change])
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


def _tree_estimates(
    model: Model, fold: TestedFold, stops: np.ndarray, by_brier: bool
) -> np.ndarray:
    """As an ensemble's. To count the tree's own mistakes, its class gets all the probability."""
    if model.schema.classes is None:
        return fold.values[None, stops]
    if by_brier:
        return fold_probabilities(fold, stops).T
    return fold.values[stops] == np.arange(len(model.schema.classes))[:, None]


def _estimates(
    engine: Engine,
    study: Study,
    settings: EnsembleSettings,
    trials: list[tuple[np.ndarray | None, np.ndarray]],
) -> np.ndarray:
    growth, found = EnsembleGrowth(engine, study.sample, study.schema, settings, study.usable), []
    with Progress() as progress:

        def report(number: int, done: float) -> None:
            progress.update(f"Comparing with {settings._kind}", (number + done) / len(trials))

        for number, (train_rows, rows) in enumerate(trials):
            ensemble = grow(growth, train_rows, functools.partial(report, number), study.groups)
            found.append(estimates_on(ensemble, engine, study.tested.X, rows))
            del ensemble  # or it would last while the next one grows
    return np.hstack(found)
