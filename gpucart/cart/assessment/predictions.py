"""What the chosen tree's counterparts predict for the rows that were held out."""

from collections.abc import Iterator

import numpy as np

from gpucart.cart.held_out import TestedFold
from gpucart.cart.model import TreeModel
from gpucart.errors import InputError
from gpucart.tree.results import ResultTable

_NO_ROWS = (
    "the model has no held-out rows: it was not tested, or was saved and loaded, "
    "or was fitted on a cluster"
)


def held_out_predictions(model: TreeModel) -> ResultTable:
    """One line for each time that a row was held out, by row and then by fold."""
    if model.held_out and not model.held_out.is_by_row:
        raise InputError(_NO_ROWS)
    stops = list(held_out_stops(model))
    row = np.concatenate([fold.rows for fold, _ in stops]).astype(np.int64)
    number = np.repeat(np.arange(1, len(stops) + 1), [len(fold.rows) for fold, _ in stops])
    order = np.argsort(row, kind="stable")
    values = np.concatenate([fold.values[at] for fold, at in stops])[order]
    table = ResultTable(row=row[order], fold=number[order], prediction=model.labelled(values))
    if model.schema.classes is not None:
        shares = np.concatenate([fold_probabilities(fold, at) for fold, at in stops])
        for label, column in zip(model.schema.classes.tolist(), shares.T, strict=True):
            table[f"probability_{label}"] = column[order]
    return table


def fold_probabilities(fold: TestedFold, at: np.ndarray) -> np.ndarray:
    reached, place = np.unique(at, return_inverse=True)
    return fold.probabilities(reached)[place]


def held_out_stops(model: TreeModel) -> Iterator[tuple[TestedFold, np.ndarray]]:
    """Each fold, and the node at which its stand-in for the chosen tree leaves each row."""
    if model.held_out is None:
        raise InputError(_NO_ROWS)
    if not model.held_out.stand_in_for(model.choice):
        raise InputError(
            "a tree collapsed by hand has no counterpart in the folds; use evaluate"
            if model.choice.collapsed
            else "the model file had no room for the held-out counts of so large a tree"
        )
    for fold in model.held_out.folds:
        kept = model.choice.kept(fold.shape, fold.collapses_at)
        yield fold, fold.shape.leaves_under(kept, fold.leaves)
