"""What a single tree's interpretability costs: its held-out error beside the ensembles'."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from gpucart.cart.assessment.predictions import fold_probabilities, held_out_stops
from gpucart.cart.held_out import TestedFold
from gpucart.cart.model import TreeModel
from gpucart.cart.steering import resolve_penalties
from gpucart.ensemble.fitting import ensemble_loop, held_out_estimates
from gpucart.ensemble.growth import EnsembleGrowth, ensemble_engine
from gpucart.errors import InputError
from gpucart.progress import Progress
from gpucart.settings import SETTINGS
from gpucart.settings.declaration import declarations
from gpucart.settings.ensembles import EnsembleSettings
from gpucart.settings.tree import TreeSettings
from gpucart.table.sample import Sample
from gpucart.targets.reading import Schema
from gpucart.text import counted
from gpucart.tree.results import ResultTable
from gpucart.validation.metrics import HeldOutTargets
from gpucart.validation.study import Study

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

    def table(self) -> ResultTable:
        """In the users' units, with the tree first."""
        names, *figures = zip(*map(astuple, (self.tree, *self.rivals)), strict=True)
        error, gain, gain_se = self.schema.units.mean_loss(np.array(figures))
        return ResultTable(model=np.array(names, object), error=error, gain=gain, gain_se=gain_se)


def default_rivals(tree: TreeSettings, **chosen: Any) -> list[Any]:
    """A forest and boosting, each with those `chosen` settings that it takes."""
    if ("forest", tree._target.task) not in SETTINGS:
        raise InputError(f"there are no ensembles for {tree._target.task} to compare a tree with")
    shared = "device", "n_jobs", "random_state", "monotonic_cst"
    chosen |= {name: getattr(tree, name) for name in shared}
    if tree._target.task == "regression":
        chosen |= dict.fromkeys(("criterion", "loss"), tree.criterion)
    kinds = (SETTINGS[model, tree._target.task] for model in ("forest", "boosting"))
    return [kind(**{n: v for n, v in chosen.items() if n in declarations(kind)}) for kind in kinds]


def compare(
    model: TreeModel,
    study: Study[Sample],
    tree_settings: TreeSettings,
    rivals: Sequence[EnsembleSettings],
) -> Comparison:
    """`study` and `tree_settings` must be those that `model` was fitted with."""
    _check_comparable(model)
    for settings in rivals:
        settings._check()
        if settings._target.name != model.schema.target.name:
            what = settings._target.task
            what = settings._target.words.loss if what == model.schema.target.task else what
            raise InputError(f"an ensemble for {what} cannot rival this tree")
    if model.choice.collapsed and study.folds:
        raise InputError("a tree collapsed by hand can only be compared on a test sample")
    target = model.schema.target
    by_brier = target.classes is not None and model.classification.by_impurity
    planned, by_trial, by_tree, n_rows = study.trials(), [], [], 0
    for fold, stops in held_out_stops(model):
        if not ((trial := next(planned, None)) and np.array_equal(trial[1], fold.rows)):
            raise InputError("the tree was tested on other rows; fit it with a fixed random_state")
        by_trial.append(fold.rows)
        by_tree.append(_tree_estimates(model, fold, stops, by_brier))
        n_rows += len(fold.rows)
        if n_rows >= min(ENOUGH_ROWS, model.sequence.largest.nodes["n"][0]):
            break  # which also skips any repeats, whose rows would count twice

    held_out, n_trials = np.concatenate(by_trial), len(by_trial)
    truth, groups = HeldOutTargets.of(target, study.tested, held_out), None
    if study.groups is not None and study.tested is study.train:
        groups = study.groups[held_out]
    losses_of = partial(truth.losses, squared=by_brier)
    tree_losses = losses_of(np.hstack(by_tree))

    def judged(name: str, losses: np.ndarray) -> Rival:
        gains = tree_losses - losses
        se = truth.standard_error(gains, groups)
        return Rival(name, truth.mean(losses), truth.mean(gains), se)

    found, usable = [], resolve_penalties(tree_settings.penalties, study.schema.columns) > 0
    for settings in rivals:
        losses = losses_of(_estimates(settings, study, usable, n_trials))
        found.append(judged(_name_of(settings), losses))

    source = counted(n_rows, "held-out row")
    if study.folds:
        some = f"{counted(n_trials, 'fold')} of " if n_trials < study.folds.count else ""
        source += f", from {some}{study.folds.method}"
    tree = judged(f"This tree, {counted(model.tree.shape.n_leaves, 'terminal node')}", tree_losses)
    variance = None
    if target.is_least_squares:
        variance = truth.mean(losses_of(model.tree.nodes["value"][None, :1]))
    return Comparison(model.schema, source, by_brier, variance, tree, found)


def _name_of(settings: EnsembleSettings) -> str:
    if settings.n_estimators is None:
        return "Boosting, stopped early"
    if settings._model_name == "boosting":
        return f"Boosting, {counted(settings.n_estimators, 'round')}"
    return f"Forest of {counted(settings.n_estimators, 'tree')}"


def _check_comparable(model: TreeModel) -> None:
    if not model.schema.target.grows_forests:
        raise InputError("forests lack its criterion, so this tree cannot be compared")
    if not model.objective.is_plain:
        raise InputError("ensembles take no priors or costs, so this tree cannot be compared")


def _tree_estimates(
    model: TreeModel, fold: TestedFold, stops: np.ndarray, by_brier: bool
) -> np.ndarray:
    """As an ensemble's. To count the tree's own mistakes, its class gets all the probability."""
    if model.schema.classes is None:
        return fold.values[None, stops]
    if by_brier:
        return fold_probabilities(fold, stops).T
    return fold.values[stops] == np.arange(len(model.schema.classes))[:, None]


def _estimates(
    settings: EnsembleSettings, study: Study[Sample], usable: np.ndarray, n_trials: int
) -> np.ndarray:
    engine = ensemble_engine(settings, study)
    with engine.running(), Progress() as progress:
        study = study.placed(engine)
        loop = ensemble_loop(EnsembleGrowth(engine, study, settings, usable), study, progress)
        return np.hstack([found for _, found in islice(held_out_estimates(loop), n_trials)])
