"""The arguments of a fit or a test, checked and brought into the engines' form."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gpucart.errors import InputError, RowError
from gpucart.table.arrays import Array, count_gaps, first_true, namespace, on_device, to_host
from gpucart.table.predictors import Columns, incomplete_columns, read_predictors
from gpucart.table.row_labels import counters_in
from gpucart.table.sample import Sample, Units, in_units, keeping_positive
from gpucart.table.vectors import read_numbers, read_weights
from gpucart.targets import Target
from gpucart.targets.accuracy import Outcomes

# Targets are scaled to just under 2^190. Standard errors need their fourth powers, which then
# cannot overflow even for held-out targets and weights 2^40 times larger. That leaves the most
# room for small differences before their squares vanish.
_TARGET_EXPONENT = 190
_HEADROOM = 40
_MANY_CLASSES = 2000


@dataclass(frozen=True)
class Schema:
    """How a model's training data was read, so that new data can be read alike."""

    columns: Columns
    target: Target
    units: Units
    has_exposure: bool
    # By column, the share of the table's rows that lacked it. Older files do not say.
    gaps: np.ndarray | None = field(default=None, compare=False)

    @property
    def classes(self) -> np.ndarray | None:
        return self.target.classes

    def labelled(self, values: np.ndarray) -> np.ndarray:
        """Nodes' values as users see them: in their units, or as class labels."""
        return self.target.labelled(values, self.units)


def read_training(
    X: Any,
    y: Any,
    weights: Any,
    exposure: Any,
    target: Target,
    categorical: Any = None,
    marks: tuple[str, ...] = (),
) -> tuple[Sample, Schema]:
    matrix, columns = read_predictors(X, categorical=categorical, marks=marks)
    sample, target = _read_sample(matrix, columns, y, weights, exposure, target)
    if sample.n_classes > max(_MANY_CLASSES, len(matrix) / 2):
        raise InputError(
            f"the target has {sample.n_classes:,} classes in {len(matrix):,} rows, "
            "so it looks like an ID; choose another target, or merge its classes"
        )
    _warn_of_counters(matrix, columns)
    weight_shift = 0 if sample.w is None else 1 - math.frexp(float(sample.w.max()))[1]
    target_shift = 0
    if target.is_rescaled:
        target_shift = _TARGET_EXPONENT - math.frexp(_largest(sample.y))[1]
    units = Units(target_shift, weight_shift, target.risk_power)
    gaps = count_gaps(matrix, sample.incomplete) / len(matrix)
    has_exposure = exposure is not None and target.companion == "exposure"
    return in_units(sample, units), Schema(columns, target, units, has_exposure, gaps)


def read_held_out(
    schema: Schema, X: Any, y: Any, weights: Any = None, exposure: Any = None
) -> Sample:
    """New labelled rows, in a model's codes and units."""
    # The reverse is sound: rates fitted with no exposure are per row, which is an exposure of 1.
    if schema.has_exposure and exposure is None:
        raise InputError("an exposure is required, because the model was fitted with one")
    matrix, _ = read_predictors(X, schema.columns)
    sample, _ = _read_sample(matrix, schema.columns, y, weights, exposure, schema.target)
    units = schema.units
    if _largest(sample.y) > units.value(2.0 ** (_TARGET_EXPONENT + _HEADROOM)):
        raise InputError("a target is over 1e12 times the largest in the training data")
    heaviest = 1.0 if sample.w is None else float(sample.w.max())
    if not 2.0**-200 < units.scaled_weight(heaviest) < 2.0**_HEADROOM:
        raise InputError("the weights are on another scale than those of the training data")
    return schema.target.prepared(in_units(sample, units))


def read_outcomes(schema: Schema, y: Any, weights: Any, exposure: Any) -> Outcomes:
    """Unlike a whole sample, a batch may have no known class, or no weight at all."""
    return schema.target.prepared(_read_outcomes(schema, y, weights, exposure))


def _read_outcomes(schema: Schema, y: Any, weights: Any, exposure: Any) -> Outcomes:
    n_rows, units = len(y), schema.units
    y, exposure = schema.target.read_scored(y, exposure, units)
    if weights is None:
        return Outcomes(slice(None), y, np.full(n_rows, units.scaled_weight(1)), exposure)
    w = read_batch_weights(weights, n_rows, units)
    rows = np.flatnonzero(w)
    return Outcomes(rows, y[rows], w[rows], None if exposure is None else exposure[rows])


def read_batch_weights(weights: Any, n_rows: int, units: Units) -> np.ndarray:
    w = read_numbers(weights, n_rows, "the weight")
    if (w < 0).any():
        raise RowError("the weight is negative", first_true(w < 0))
    return keeping_positive(np.ldexp(w, units.weight_shift), w)


def check_test_form(test: Any) -> None:
    if not isinstance(test, tuple | list) or len(test) not in (2, 3, 4):
        raise InputError("test must be (X, y), followed by any sample_weight and exposure")


@contextmanager
def in_test_sample() -> Iterator[None]:
    """Says of an error that the test sample has it."""
    try:
        yield
    except RowError as error:
        raise RowError(error.problem, error.row, in_test=True) from None
    except InputError as error:
        raise InputError(f"in the test sample, {error}") from None


def _read_sample(
    X: Array, columns: Columns, y: Any, weights: Any, exposure: Any, target: Target
) -> tuple[Sample, Target]:
    n_rows = len(X)
    if n_rows == 0:
        raise InputError("the data has no rows")
    if exposure is not None and not target.takes_exposure:
        raise InputError(
            "an exposure goes with the criterion 'poisson' only, or in boosting with the loss "
            "'poisson', 'gamma' or 'tweedie'"
        )
    y, exposure, target = target.read(y, exposure, n_rows)
    w = None if weights is None else read_weights(weights, n_rows)
    if w is not None:  # absent rows must not sway the units
        xp = namespace(y)
        y = xp.where(to_host(w == 0) if xp is np else xp.asarray(w == 0), 0.0, y)
    incomplete = incomplete_columns(X)
    return Sample(X, y, w, exposure, target.n_classes, columns.n_levels, incomplete), target


def _warn_of_counters(matrix: Array, columns: Columns) -> None:
    if columns.count > 1 and not on_device(matrix) and (names := counters_in(matrix, columns)):
        verb = "numbers" if len(names) == 1 else "number"
        logging.getLogger("gpucart").warning(
            f"{', '.join(map(repr, names[:3]))} only {verb} the rows. If "
            "they are or once were sorted by the target, that leaks it and the test error is too "
            "low; leave such a column out, unless it is a measurement."
        )


def _largest(values: Array) -> float:
    return max(float(values.max()), -float(values.min()))
