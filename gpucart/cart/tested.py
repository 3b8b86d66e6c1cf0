"""Give a model its test errors."""

from dataclasses import replace

import numpy as np

from gpucart.cart.held_out import Tester
from gpucart.cart.model import HeldOutFolds, Model
from gpucart.targets.objective import HeldOutRows
from gpucart.targets.rows import RoutedRows, RowSource, Selection


def with_errors(model: Model, tester: Tester, method: str, source: RowSource) -> Model:
    held_out = HeldOutFolds(tester.folds, source.labels) if tester.folds else None
    return replace(model, errors=tester.errors(method), held_out=held_out)


def with_test_rows(
    model: Model, source: RowSource, rows: Selection, routed: RoutedRows
) -> tuple[Model, np.ndarray]:
    """For rows that were sent down the largest tree. Also its nodes' total losses."""
    tester = Tester(model.objective, model.sequence, model.schema.units)
    assessed, losses = tester.assess_test_sample(HeldOutRows(routed, source, rows))
    tester.add(assessed)
    tester.end_repeat()
    method = f"{len(rows):,} held-out row{'s' * (len(rows) > 1)}"
    return with_errors(model, tester, method, source), losses[:, 0]
