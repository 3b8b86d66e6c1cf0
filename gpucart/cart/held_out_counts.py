"""Held-out rows summed by leaf and class, which is what a model file keeps of them."""

from dataclasses import replace

import numpy as np

from gpucart.cart.held_out import TestedFold
from gpucart.cart.model import HeldOutFolds, TreeModel
from gpucart.table.sample import ClassCodes
from gpucart.targets.classification import weigh_cells
from gpucart.tree.shape import Shape

# The folds' splits, in all: this many for each split of the largest tree, and some to spare.
_SPLITS_PER_SPLIT, _SPARE_SPLITS = 10, 10_000


def counted_folds(model: TreeModel) -> HeldOutFolds | None:
    """The same folds, in which one weighted row stands for all of a class in a leaf.

    A fold keeps only the splits that a held-out row passes. If even those are too many, as with
    many repeats, the largest trees of the sequence go without counts.
    """
    held = model.held_out
    if held is None or (labels := held.labels) is None:
        return None
    if not held.is_by_row:
        return held
    folds, first_tree, deepest = held.folds, 0, None
    if not folds[0].is_test_sample:
        passed = list(map(_passed_splits, folds))
        first_tree, deepest = _extent(model, folds, passed)
        folds = [
            _cut_back(fold, own & (fold.collapses_at > first_tree))
            for fold, own in zip(folds, passed, strict=True)
        ]
    cells = [
        _summed(fold.leaves, labels.y[fold.rows], None if labels.w is None else labels.w[fold.rows])
        for fold in folds
    ]
    ends = np.cumsum([len(leaves) for leaves, _, _ in cells])
    _, y, w = map(np.concatenate, zip(*cells, strict=True))
    folds = [
        replace(fold, rows=np.arange(end - len(leaves), end), leaves=leaves)
        for fold, end, (leaves, _, _) in zip(folds, ends, cells, strict=True)
    ]
    codes = ClassCodes(y, w, labels.n_classes)
    return HeldOutFolds(folds, codes, held.repeats, False, first_tree, deepest)


def _passed_splits(fold: TestedFold) -> np.ndarray:
    shape = fold.shape
    before = np.append(0, np.bincount(fold.leaves, minlength=len(shape.size)).cumsum())
    is_passed = before[shape.inner + shape.size[shape.inner]] > before[shape.inner]
    return is_passed & (fold.collapses_at > 0)


def _extent(
    model: TreeModel, folds: list[TestedFold], passed: list[np.ndarray]
) -> tuple[int, int | None]:
    """The first tree of the sequence, and the greatest depth, that there is room for."""
    pairs = list(zip(folds, passed, strict=True))
    steps = np.concatenate([fold.collapses_at[own] for fold, own in pairs])
    room = _SPLITS_PER_SPLIT * len(model.sequence.collapses_at) + _SPARE_SPLITS
    if len(steps) <= room:
        return 0, None
    first_tree = int(np.sort(steps)[-room - 1])
    depths = np.concatenate([fold.shape.depth[fold.shape.inner[own]] for fold, own in pairs])
    return first_tree, int(depths[steps <= first_tree].min())


def _cut_back(fold: TestedFold, kept: np.ndarray) -> TestedFold:
    assert fold.classes is not None
    present = fold.shape.of_parent(kept, True)
    is_split = np.zeros(len(present), bool)
    is_split[fold.shape.inner[kept]] = True
    place = present.cumsum(dtype=np.int32) - 1  # of a node, or else of the leaf that it lay under
    trained = fold.classes
    node, label, weight = _summed(place[trained.node], trained.label, trained.weight)
    if trained.constrained is not None:
        trained = replace(trained, constrained=trained.constrained[present])
    return replace(
        fold,
        shape=Shape.of_splits(is_split[present]),
        collapses_at=fold.collapses_at[kept],
        values=fold.values[present],
        classes=replace(trained, node=node, label=label, weight=weight, rows=trained.rows[present]),
        leaves=place[fold.leaves],
    )


def _summed(node: np.ndarray, label: np.ndarray, w: np.ndarray | None) -> tuple[np.ndarray, ...]:
    """The distinct pairs of a node and a class, and their weights."""
    width = int(label.max(initial=0)) + 1
    cells, cell = np.unique(node.astype(np.int64) * width + label, return_inverse=True)
    weight = np.bincount(cell).astype(float) if w is None else weigh_cells(cell, w, len(cells))
    return (cells // width).astype(np.int32), (cells % width).astype(np.uint16), weight
