"""Remarks on a fit that its figures alone would not prompt."""

from collections.abc import Callable

import numpy as np

from gpucart.cart.model import TreeModel
from gpucart.table.arrays import to_host
from gpucart.table.columns import Columns
from gpucart.table.sample import Sample, Units
from gpucart.targets.classification import RARE

_FEW_ROWS = 20
_MAX_NAMED = 3


def fallback_note(model: TreeModel) -> str:
    objective = model.classification
    better = "made fewer mistakes" if objective.costs is None else "cost less"
    note = f"No tree {better} than the root, so the tree was pruned by impurity."
    if not model.pruned(select="optimal" if model.errors else "largest").kept.any():
        return note
    if objective.costs is not None:
        note += " With these costs, its classes may cost more than one class for every row."
    elif objective.probabilities(model.tree, slice(1)).max() >= 1 - RARE:
        note += " That happens with a rare class, for which equal priors may help."
    return f"{note} Use its probabilities rather than its classes."


def level_notes(sample: Sample, rows: np.ndarray | None, columns: Columns) -> list[str]:
    def count(column: int) -> int:
        codes = to_host(sample.X[:, column])[sample.all_if_none(rows)]
        return len(np.unique(codes[~np.isnan(codes)]))

    return crowded_level_notes(len(sample.X if rows is None else rows), columns, count)


def crowded_level_notes(n_rows: int, columns: Columns, count: Callable[[int], int]) -> list[str]:
    """A category with a level for nearly every row can fit any target.

    `count` gives a column's levels in the training rows.
    """
    found = []
    for j in np.flatnonzero(2 * columns.n_levels > n_rows).tolist():
        if 2 * (n_levels := count(j)) > n_rows >= _FEW_ROWS:
            found.append(f"{columns.name(j)!r} has {n_levels:,} levels")
    if not found:
        return []
    named = ", ".join(found[:_MAX_NAMED])
    if len(found) > _MAX_NAMED:
        named += " and so on"
    return [
        f"In {n_rows:,} rows, {named}. Such a category can fit noise and crowd out the other "
        "predictors: leave it out, or set level_penalty."
    ]


def weight_notes(held_out: Sample, units: Units) -> list[str]:
    if held_out.w is None:
        return []
    scaled = to_host(held_out.w)
    scaled = scaled[scaled > 0]
    are_whole = not np.modf(units.weight(scaled))[0].any()
    return mean_weight_notes(float(units.weight(scaled.mean())), are_whole)


def mean_weight_notes(mean: float, are_whole: bool) -> list[str]:
    """Weights that are only relative make a standard error too wide, or too narrow."""
    if mean >= 0.5 and (mean <= 2 or are_whole):
        return []
    return [
        f"The mean weight is {mean:.3g}. Standard errors and the 1-SE tree treat weights as "
        "repeated rows, so if yours are only relative, scale them to a mean of 1."
    ]
