"""An ensemble's errors on new labelled data."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpucart.ensemble.model import Ensemble
from gpucart.model.scoring import Scorer
from gpucart.text import counted
from gpucart.validation.metrics import ClassReport, HeldOutTargets, pooled_class_report, relative
from gpucart.validation.study import read_labelled


@dataclass(frozen=True)
class EnsembleEvaluation:
    error: float  # relative to that of the training mean, or of the largest class
    mean_loss: float  # the mean squared error, or the misclassification rate
    classes: ClassReport | None
    tested: Ensemble  # with this data as its only test


def evaluate_ensemble(
    model: Ensemble, X: Any, y: Any, weights: Any, exposure: Any, device: str, n_jobs: int | None
) -> EnsembleEvaluation:
    schema = model.schema
    sample = read_labelled(schema, model.outcome_names, X, y, weights, exposure)
    rows = sample.all_if_none(sample.counted_rows())
    estimates = model.estimates(Scorer(model, device, n_jobs), sample.X)[:, rows]
    truth = HeldOutTargets.of(schema.target, sample, rows)
    test = truth.errors(counted(len(rows), "held-out row"), estimates, model.root.observed)
    report = None
    if schema.classes is not None:
        by_class = truth.w[:, None] * (truth.y[:, None] == np.arange(len(schema.classes) + 1))
        fold = schema.target.predicted(estimates), estimates.T, by_class
        report = pooled_class_report(schema.classes, [fold], schema.units)
    error, mean_loss = relative(test.error, test.root_error), float(model.in_units(test.error))
    return EnsembleEvaluation(error, mean_loss, report, replace(model, tests=(test,)))
