"""Tally a table in memory, or a stream of them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from gpucart.cart.model import TreeModel
from gpucart.ensemble.model import Ensemble
from gpucart.errors import InputError, RowError
from gpucart.model.fitted import FittedModel
from gpucart.monitoring.tally import Tally
from gpucart.table.alignment import check_row_order, index_of
from gpucart.table.arrays import device_of, to_host
from gpucart.table.predictors import read_predictors
from gpucart.table.vectors import read_with_gaps
from gpucart.targets.accuracy import Outcomes
from gpucart.targets.marked import is_marked
from gpucart.targets.reading import read_batch_weights, read_outcomes

Batch = tuple[Any, ...]  # X, then any y, weights and exposure


def tallied(
    model: TreeModel | Ensemble, given: Batch, label: Any, device: str, n_jobs: int | None
) -> Tally:
    """The first of `given` may instead be an iterator, of tables or of batches."""
    tally, batches = Tally(model, label, device, n_jobs), iter([given])
    if isinstance(given[0], Iterator):
        if any(vector is not None for vector in given[1:]):
            raise InputError("with a stream, y and the weights come in each batch, as (X, y)")
        batches = (batch if isinstance(batch, tuple) else (batch,) for batch in given[0])
    for batch in batches:
        n_before = tally.n_rows
        try:
            _add(tally, *batch)
        except RowError as error:
            raise RowError(error.problem, n_before + error.row) from None
    return tally


def _add(tally: Tally, X: Any, y: Any = None, weights: Any = None, exposure: Any = None) -> None:
    schema = tally.model.schema
    check_row_order(index_of(X), y=y, w=weights, exposure=exposure)
    with device_of(X):
        matrix, _ = read_predictors(X, schema.columns, on_unseen=tally.note_unseen)
        if not (n := len(matrix)):
            return
        w = None if weights is None else read_batch_weights(to_host(weights), n, schema.units)
        outcomes = None if y is None else _outcomes(tally.model, n, y, weights, exposure)
        tally.add(matrix, w, outcomes)


def _outcomes(model: FittedModel, n: int, y: Any, weights: Any, exposure: Any) -> Outcomes | None:
    """A row whose target is missing has no outcome yet."""
    schema = model.schema
    if schema.has_exposure and exposure is None:
        raise InputError("an exposure is required, because the model was fitted with one")
    y, missing = read_with_gaps(y, n, "the target")
    rows = np.flatnonzero(~missing)
    if marks := schema.columns.marks:
        rows = rows[~is_marked(y[rows], model.outcome_names.target or "", marks)]
    if not len(rows):
        return None
    others = {"the weight": weights, f"the {schema.target.companion}": exposure}.items()
    vectors = [v if v is None else read_with_gaps(v, n, what)[0][rows] for what, v in others]
    try:
        outcomes = read_outcomes(schema, y[rows], *vectors)
    except RowError as error:
        raise RowError(error.problem, int(rows[error.row])) from None
    return replace(outcomes, rows=rows[outcomes.rows])
