"""Monotone constraints as users give them, checked against the columns and the target."""

from numbers import Real
from typing import Any

import numpy as np

from gpucart.engine.arithmetic import ABSOLUTE_ERROR
from gpucart.errors import InputError
from gpucart.settings.common import Settings
from gpucart.table.columns import Columns
from gpucart.targets.reading import Schema
from gpucart.tree.monotone import Constraints


def resolve_constraints(settings: Settings, schema: Schema) -> Constraints:
    columns = schema.columns
    directions = _by_column(settings.monotonic_cst, columns)
    if not directions.any() or schema.target.n_classes == 1:
        return ()
    if len(unordered := np.flatnonzero(directions * columns.n_levels)):
        raise InputError(
            f"{columns.name(int(unordered[0]))!r} cannot have a monotone constraint, since its "
            "levels have no order; make it a number or an ordered category"
        )
    if (n_classes := schema.target.n_classes) > 2:
        raise InputError(
            f"monotone constraints need a numeric target or two classes, not {n_classes:,} classes"
        )
    if settings._engine_criterion == ABSOLUTE_ERROR:
        raise InputError(
            "a tree grown by absolute error takes no monotone constraints; boosting with that "
            "loss does"
        )
    return tuple(directions.tolist())


def _by_column(given: Any, columns: Columns) -> np.ndarray:
    directions = np.zeros(columns.count, np.int64)
    if given is None:
        return directions
    if not hasattr(given, "items"):
        is_listed = isinstance(given, list | tuple) or getattr(given, "ndim", 0) == 1
        if not is_listed or len(given) != columns.count:
            raise InputError(
                "monotonic_cst must be a dict by column, or have one entry for each of the "
                f"{columns.count:,} columns"
            )
        given = dict(enumerate(given))
    for key, direction in given.items():
        column = columns.index(key, "monotonic_cst")
        if not isinstance(direction, Real) or direction not in (-1, 0, 1):
            raise InputError(
                f"in monotonic_cst, the value for {columns.name(column)!r} must be 1 (increasing), "
                f"-1 (decreasing) or 0, not {direction!r}"
            )
        directions[column] = float(direction)
    return directions
