"""Fit an ensemble on a study's training rows, and test it as the study says."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from gpucart.engine.base import Engine, Report
from gpucart.ensemble.boosting import grow_boosted
from gpucart.ensemble.forest import grow_forest
from gpucart.ensemble.growth import EnsembleGrowth, ensemble_engine
from gpucart.ensemble.model import Ensemble
from gpucart.errors import InputError
from gpucart.progress import Progress
from gpucart.settings.ensembles import EnsembleSettings
from gpucart.table.arrays import to_host
from gpucart.table.sample import Sample
from gpucart.targets.accuracy import TestErrors
from gpucart.targets.marked import OutcomeNames
from gpucart.targets.reading import Schema
from gpucart.text import counted
from gpucart.tree.sweep import FEWEST_TREES
from gpucart.validation.fold_loop import FoldLoop
from gpucart.validation.metrics import HeldOutTargets
from gpucart.validation.study import Study, read_labelled


def fit_ensemble(
    settings: EnsembleSettings, study: Study[Sample], validation: Any = None
) -> Ensemble:
    """Early stopping may watch `validation`. The study's test never steers the fit."""
    watched = None if validation is None else _read_validation(study.schema, validation)
    engine = ensemble_engine(settings, study)
    with engine.running(), Progress() as progress:
        study = study.placed(engine)
        growth = EnsembleGrowth(engine, study, settings)
        loop = ensemble_loop(growth, study, progress, watched and watched.moved(engine.place))
        ensemble = loop.fit_all_rows()
        ensemble = replace(ensemble, notes=study.notes + ensemble.notes)
        if engine.name == "cpu":
            _compile_scoring(ensemble, engine, study.train.X)
        if not (trials := list(held_out_estimates(loop, ensemble))):
            return ensemble
        method = study.folds.method if study.folds else None
        test = held_out_errors(ensemble, study.tested, method, trials)
    return replace(ensemble, tests=(*ensemble.tests, test))


def held_out_errors(
    ensemble: Ensemble,
    tested: Sample,
    folds: str | None,
    trials: list[tuple[np.ndarray, np.ndarray]],
) -> TestErrors:
    """From each trial's rows and their estimates. `folds` names the method, if there were any."""
    by_trial, estimates = zip(*trials, strict=True)
    truth = HeldOutTargets.of(ensemble.schema.target, tested, np.concatenate(by_trial))
    method = folds or counted(len(truth.y), "held-out row")
    return truth.errors(method, np.hstack(estimates), ensemble.root.observed)


def _compile_scoring(ensemble: Ensemble, engine: Engine, X: np.ndarray) -> None:
    """A fit is the time to wait for that. Small requests never do, so they would stay slow."""
    trees = ensemble.trees
    few = trees.part(0, min(len(trees), FEWEST_TREES))
    engine.loops.add_trees(few, X[:1], None, np.zeros((len(ensemble.root.estimate), 1)))


def ensemble_loop(
    growth: EnsembleGrowth, study: Study[Sample], progress: Progress, watched: Sample | None = None
) -> FoldLoop[Ensemble]:
    is_forest = growth.settings._model_name == "forest"

    def fit(rows: np.ndarray | None, for_fold: bool, report: Report) -> Ensemble:
        if is_forest:
            return grow_forest(growth.for_rows(rows), rows, report)
        return grow_boosted(growth.for_rows(rows), rows, report, watched)

    label = "Growing forest" if is_forest else "Boosting model"
    return FoldLoop(study, growth.engine, fit, progress, label)


def held_out_estimates(
    loop: FoldLoop[Ensemble], on_all_rows: Ensemble | None = None
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each trial's held-out rows, and their estimates."""
    engine, X = loop.engine, loop.study.tested.X
    return loop.held_out(lambda fit, rows: (rows, fit.estimates_on(engine, X, rows)), on_all_rows)


def check_validation_form(validation: Any) -> None:
    if not isinstance(validation, tuple | list) or len(validation) not in (2, 3, 4):
        raise InputError("validation must be (X, y), followed by any sample_weight and exposure")


@contextmanager
def in_validation_sample() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"in the validation sample, {error}") from None


def _read_validation(schema: Schema, validation: Any) -> Sample:
    check_validation_form(validation)
    with in_validation_sample():
        sample = read_labelled(schema, OutcomeNames(), *validation)
    return of_known_classes(sample)


def of_known_classes(sample: Sample) -> Sample:
    """A class that training lacks has no score, so its rows cannot tell one round from another."""
    if not sample.n_classes:
        return sample
    y = to_host(sample.y)
    known = y < sample.n_classes
    w = known * (1.0 if sample.w is None else to_host(sample.w))
    if not w.any():
        raise InputError("in the validation sample, only classes that training lacks have weight")
    return sample if known.all() else replace(sample, y=y * known, w=w)
