"""Codes for a missing value, where they stand in targets and weights."""

import logging
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from gpucart.errors import InputError, RowError
from gpucart.table.arrays import first_true, to_host
from gpucart.table.marks import is_among, marks_of
from gpucart.table.vectors import read_weights
from gpucart.targets import Target


@dataclass(frozen=True)
class OutcomeNames:
    """The columns of the training file that were not predictors. A fit in Python names none."""

    target: str | None = None
    weight: str | None = None
    exposure: str | None = None
    event: str | None = None

    def by_role(self) -> dict[str, str]:
        return {role: name for role, name in asdict(self).items() if name is not None}


def without_marked_targets(
    marks: tuple[str, ...], target: Target, names: OutcomeNames, y: Any, weights: Any, exposure: Any
) -> tuple[Any, Any, Any]:
    """The three vectors, such that a row whose target is a code weighs nothing.

    The command line drops such rows, and likewise refuses a code for a weight or an exposure.
    """
    given = {"target": y, "weight": weights, target.companion: exposure}
    if not marks or y is None:
        return y, weights, exposure
    vectors = {role: np.ravel(to_host(v)) for role, v in given.items() if v is not None}
    if len(set(map(len, vectors.values()))) > 1:  # reading them will say so
        return y, weights, exposure
    marked = {r: is_marked(v, getattr(names, r) or "", marks) for r, v in vectors.items()}
    labelled = ~marked["target"]
    for role, coded in marked.items():
        if (coded & labelled).any():
            raise RowError(f"the {role} is missing", first_true(coded & labelled))
    if labelled.all():
        return y, weights, exposure
    if not labelled.any():
        raise InputError("the target is a code for a missing value in every row")
    logging.getLogger("gpucart").warning(
        f"Left out {(~labelled).sum():,} of {len(labelled):,} rows, "
        "whose target is a code for a missing value."
    )
    # Such a row borrows another's values, so that it passes every check.
    source = np.where(labelled, np.arange(len(labelled)), first_true(labelled))
    has_words = target.task == "classification" and (
        target.classes is None or target.classes.dtype.kind not in "iuf"
    )
    for role, vector in vectors.items():
        vectors[role] = vector = vector[source]
        if vector.dtype.kind in "OU" and not (role == "target" and has_words):
            with suppress(ValueError, TypeError):  # a code such as "?" has made text of numbers
                vectors[role] = vector.astype(np.float64)
    weights = 1.0 if weights is None else read_weights(vectors["weight"], len(source))
    return vectors["target"], weights * labelled, vectors.get(target.companion)


def is_marked(values: np.ndarray, name: str, declared: tuple[str, ...]) -> np.ndarray:
    marks = marks_of(name, declared)
    if values.dtype.kind in "iuf":
        return is_among(values, marks.numbers)
    codes = {*marks.texts, *marks.numbers}
    cells = (v.strip() if isinstance(v, str) else v for v in values.tolist())
    return np.array([not isinstance(cell, bool) and cell in codes for cell in cells], bool)
