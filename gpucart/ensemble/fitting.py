"""Fit an ensemble to a table, and test it in the ways that a tree is tested."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpucart.cart.fitting import local_design
from gpucart.cart.steering import resolve_penalties
from gpucart.engine.base import Engine, Report
from gpucart.engine.choice import choose_engine
from gpucart.ensemble.boosting import grow_boosted
from gpucart.ensemble.forest import grow_forest
from gpucart.ensemble.growth import EnsembleGrowth, ensemble_work
from gpucart.ensemble.model import Ensemble
from gpucart.ensemble.scoring import estimates_on
from gpucart.errors import InputError
from gpucart.progress import Progress
from gpucart.settings.ensembles import EnsembleSettings
from gpucart.settings.tree import ClassificationSettings, RegressionSettings, Settings
from gpucart.table.arrays import device_of, to_host
from gpucart.table.sample import Sample, Schema, read_held_out, read_training
from gpucart.table.vectors import read_groups
from gpucart.validation.folds import Folds
from gpucart.validation.metrics import HeldOutTargets


@dataclass(frozen=True)
class Study:
    """A table, and which of its rows train and test; the same rows as for a single tree."""

    sample: Sample
    schema: Schema
    usable: np.ndarray  # by column: False if a full penalty bars it
    groups: np.ndarray | None  # by row, numbered from 0
    train_rows: np.ndarray | None
    folds: Folds | None
    test: Sample | None
    test_rows: np.ndarray | None

    @classmethod
    def of(
        cls, tree: Settings, X: Any, y: Any, weights: Any, groups: Any, exposure: Any, test: Any
    ) -> "Study":
        """The arguments are those of `analyse`."""
        tree._check()
        with device_of(X):
            _, target = tree.criteria[tree.criterion]
            sample, schema = read_training(
                X, y, weights, exposure, target, tree.categorical_features
            )
            design = local_design(tree, sample, schema, X, y, groups, test)
            if groups is not None:
                _, groups = np.unique(read_groups(groups, len(sample.X)), return_inverse=True)
        usable = resolve_penalties(tree.penalties, schema.columns) > 0
        rows = design.train_rows, design.folds, design.test, design.test_rows
        return cls(sample, schema, usable, groups, *rows)

    def moved(self, engine: Engine) -> "Study":
        sample = self.sample.moved(engine.place)
        test = sample if self.test is self.sample else self.test and self.test.moved(engine.place)
        return replace(self, sample=sample, test=test)

    @property
    def tested(self) -> Sample:
        return self.test or self.sample

    def trials(self) -> Iterator[tuple[np.ndarray | None, np.ndarray]]:
        """The rows to train on, and the rows of `tested` to hold out. It runs only once."""
        if self.folds:
            yield from itertools.chain(*self.folds.repeats)
        elif self.test:
            yield self.train_rows, self.test.all_if_none(self.test_rows)

    def engine_for(self, settings: EnsembleSettings) -> Engine:
        n_fits = 1 + (self.folds.count if self.folds else 0)
        work = n_fits * ensemble_work(settings, self.sample, self.schema)
        return choose_engine(settings.device, settings.n_jobs, self.sample.X, work, may_copy=True)


def fit_ensemble(
    settings: EnsembleSettings,
    X: Any,
    y: Any,
    weights: Any = None,
    groups: Any = None,
    test: Any = None,
    validation: Any = None,
    **testing: Any,
) -> Ensemble:
    """`testing` holds a tree's `cv`, `cv_repeats` or `test_fraction`. No test steers the fit."""
    settings._check()
    kind = ClassificationSettings if settings._target == "classes" else RegressionSettings
    shared: Any = {
        name: getattr(settings, name) for name in ("categorical_features", "random_state")
    }
    study = Study.of(kind(**{"cv": None} | shared | testing), X, y, weights, groups, None, test)
    if validation is not None:
        validation = _read_validation(study.schema, validation)
    engine, n_fits = study.engine_for(settings), 1 + (study.folds.count if study.folds else 0)

    with engine.running(), Progress() as progress:
        study, validation = study.moved(engine), validation and validation.moved(engine.place)
        growth = EnsembleGrowth(engine, study.sample, study.schema, settings, study.usable)

        def fitted(rows: np.ndarray | None, number: int) -> Ensemble:
            def report(done: float) -> None:
                label = f"Testing on fold {number}" if number else "Growing trees"
                progress.update(label, (number + done) / n_fits)

            return grow(growth, rows, report, study.groups, validation)

        ensemble, held_out, estimates = fitted(study.train_rows, 0), [], []
        for number, (train_rows, rows) in enumerate(study.trials(), 1):
            held_out.append(rows)
            judged = fitted(train_rows, number) if study.folds else ensemble
            estimates.append(estimates_on(judged, engine, study.tested.X, rows))
            del judged  # or it would last while the next one grows
        if not held_out:
            return ensemble
        truth = HeldOutTargets.of(study.tested, np.concatenate(held_out))
    method = study.folds.method if study.folds else f"{len(truth.y):,} held-out rows"
    test = truth.test(method, np.hstack(estimates), ensemble.root)
    return replace(ensemble, tests=(*ensemble.tests, test))


def grow(
    growth: EnsembleGrowth,
    rows: np.ndarray | None,
    report: Report,
    groups: np.ndarray | None,
    validation: Sample | None = None,
) -> Ensemble:
    if growth.settings._kind == "forest":
        return grow_forest(growth, rows, report)
    return grow_boosted(growth, rows, report, groups, validation)


def _read_validation(schema: Schema, validation: Any) -> Sample:
    if not isinstance(validation, tuple | list) or len(validation) not in (2, 3):
        raise InputError("validation must be (X, y), or (X, y, sample_weight)")
    try:
        with device_of(validation[0]):
            sample = read_held_out(schema, *validation)
    except InputError as error:
        raise InputError(f"in the validation sample, {error}") from None
    if schema.classes is None:
        return sample
    # A class that training lacks has no score, so its rows cannot tell one round from another.
    y = to_host(sample.y)
    known = y < sample.n_classes
    w = known * (1.0 if sample.w is None else to_host(sample.w))
    if not w.any():
        raise InputError("in the validation sample, only classes that training lacks have weight")
    return sample if known.all() else replace(sample, y=y * known, w=w)
