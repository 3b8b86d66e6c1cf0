"""The true values of a batch of scored rows, checked and in the model's units."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpucart.errors import RowError
from gpucart.table.arrays import first_true
from gpucart.table.sample import Schema, keeping_positive
from gpucart.table.vectors import read_counts, read_numbers


@dataclass(frozen=True)
class Outcomes:
    """Of the rows that count, which are those of positive weight."""

    rows: np.ndarray | slice
    y: np.ndarray
    w: np.ndarray
    exposure: np.ndarray | None


def read_outcomes(schema: Schema, y: Any, weights: Any, exposure: Any) -> Outcomes:
    """Unlike a whole sample, a batch may have no known class, or no weight at all."""
    n_rows, units = len(y), schema.units
    if schema.target == "classes":
        y = np.asarray(y)
    elif schema.target == "counts":
        y, exposure = read_counts(y, exposure, n_rows)
    else:
        y = np.ldexp(read_numbers(y, n_rows, "the target"), units.target_shift)
    if weights is None:
        return Outcomes(slice(None), y, np.full(n_rows, units.scaled_weight(1)), exposure)
    w = read_numbers(weights, n_rows, "the weight")
    if (w < 0).any():
        raise RowError("the weight is negative", first_true(w < 0))
    rows = np.flatnonzero(w)
    w = keeping_positive(np.ldexp(w, units.weight_shift), w)
    return Outcomes(rows, y[rows], w[rows], None if exposure is None else exposure[rows])
