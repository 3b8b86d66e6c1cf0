"""Give a model its test errors."""

from dataclasses import replace

import numpy as np

from gpucart.engine.base import Engine
from gpucart.model.model import Model, Testing
from gpucart.sequence.held_out import Tester
from gpucart.sequence.objective import HeldOutRows
from gpucart.table.arrays import Array
from gpucart.table.sample import Sample


def with_errors(model: Model, tester: Tester, method: str, sample: Sample) -> Model:
    testing = Testing(tester.folds, sample.labels if sample.n_classes else None)
    return replace(model, errors=tester.errors(method), testing=testing)


def with_test_sample(
    model: Model, engine: Engine, sample: Sample, rows: np.ndarray
) -> tuple[Model, Array, np.ndarray]:
    """Also, in the largest tree, each row's leaf and each node's total loss."""
    tester = Tester(engine, model.objective, model.sequence, model.schema.units)
    leaves = engine.route(model.sequence.largest, sample.X, rows)
    assessed, losses = tester.assess_test_sample(HeldOutRows(sample, rows, leaves, rows))
    tester.add(assessed)
    tester.end_repeat()
    method = f"{len(rows):,} held-out row{'s' * (len(rows) > 1)}"
    return with_errors(model, tester, method, sample), leaves, losses[:, 0]
