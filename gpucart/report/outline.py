"""The top of a tree that is too large to draw whole."""

from dataclasses import replace

import numpy as np

from gpucart.cart.model import Choice, TreeModel
from gpucart.cart.pruning import Sequence


def splits_by_merit(model: TreeModel) -> np.ndarray:
    """Places along the largest tree's `inner`: those pruned last come first, parents foremost."""
    largest = model.sequence.largest
    rows = largest.nodes["n"][largest.shape.inner]
    return np.lexsort((-rows, -model.sequence.collapses_at))


def outline(model: TreeModel, splits: np.ndarray) -> tuple[TreeModel, np.ndarray]:
    """A model whose largest tree makes only these splits, and where its nodes lie in the real one.

    `splits` are places along `inner`, and include each one's parent. The trees of the sequence that
    need no other split keep their numbers.
    """
    sequence = model.sequence
    kept = np.zeros(len(sequence.collapses_at), bool)
    kept[splits] = True
    steps = replace(sequence.steps, collapses_at=sequence.collapses_at[kept])
    top = Sequence(sequence.largest.with_splits(kept), steps)
    places = np.flatnonzero(sequence.largest.shape.of_parent(kept, True))
    if ended := model.follow_up:
        model = replace(model, follow_up=replace(ended, leaf=ended.under(places)))
    if model.effective_rows is not None:
        model = replace(model, effective_rows=model.effective_rows[places])
    return replace(model, sequence=top, choice=Choice()), places


def leaves_below(model: TreeModel, places: np.ndarray) -> np.ndarray:
    """The chosen tree's leaves under these nodes of the largest tree; 1 where it does not split."""
    shape = model.sequence.largest.shape
    splits_before = np.zeros(len(shape.size) + 1, np.int64)
    splits_before[shape.inner[model.kept] + 1] = 1
    splits_before = splits_before.cumsum()
    return 1 + splits_before[places + shape.size[places]] - splits_before[places]
