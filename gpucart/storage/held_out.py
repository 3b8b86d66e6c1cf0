"""A classification tree's held-out counts, as the entries of a model file."""

from collections.abc import Iterator
from types import NoneType
from typing import Any

import numpy as np

from gpucart.cart.held_out import TestedFold
from gpucart.cart.held_out_counts import counted_folds
from gpucart.cart.model import HeldOutFolds, TreeModel
from gpucart.storage.archive import Archive, require
from gpucart.table.sample import ClassCodes
from gpucart.targets.objective import LeafClasses
from gpucart.tree.shape import Shape

_CELL_TYPES = {"leaf": "<i4", "class": "<u2", "weight": "<f8"}
Cells = tuple[np.ndarray, ...]  # those three


def put_held_out(archive: Archive, model: TreeModel) -> None:
    if (held := counted_folds(model)) is None:
        return
    assert held.labels is not None
    y, w, _ = held.labels
    assert w is not None
    archive.header.update(held_first_tree=held.first_tree, held_deepest=held.deepest)
    archive.arrays["held_repeats"] = np.array([held.repeats], "<f8")
    _put_cells(archive, "held", [(fold.leaves, y[fold.rows], w[fold.rows]) for fold in held.folds])
    if held.folds[0].is_test_sample:
        return
    steps = [np.zeros(len(fold.values), "<i4") for fold in held.folds]
    for by_node, fold in zip(steps, held.folds, strict=True):
        by_node[fold.shape.inner] = fold.collapses_at
    archive.arrays.update(
        fold_nodes=np.array([*map(len, steps)], "<i8"),
        fold_collapses_at=np.concatenate(steps),
        fold_value=np.concatenate([fold.values for fold in held.folds]).astype("<u2"),
    )
    trained = list(filter(None, (fold.classes for fold in held.folds)))
    archive.arrays["fold_rows"] = np.concatenate([own.rows for own in trained]).astype("<i4")
    if seconds := [own.constrained for own in trained if own.constrained is not None]:
        archive.arrays["fold_probability"] = np.concatenate(seconds).astype("<f8")
    _put_cells(archive, "trained", [(own.node, own.label, own.weight) for own in trained])


def _put_cells(archive: Archive, name: str, by_fold: list[Cells]) -> None:
    archive.arrays[f"{name}_cells"] = np.array([len(cells[0]) for cells in by_fold], "<i8")
    for (part, dtype), arrays in zip(_CELL_TYPES.items(), zip(*by_fold, strict=True), strict=True):
        archive.arrays[f"{name}_{part}"] = np.concatenate(arrays).astype(dtype)


def read_held_out(archive: Archive, model: TreeModel) -> HeldOutFolds | None:
    if "held_cells" not in archive.arrays:
        return None
    n_classes, errors = model.schema.target.n_classes, model.errors
    require(n_classes > 0 and errors is not None, "held_cells")
    if is_sample := bool(errors and errors.is_test_sample):
        largest = model.sequence.largest
        predictions = largest.nodes["value"], model.classification.leaf_classes(largest)
        trees = [(largest.shape, model.sequence.collapses_at, *predictions)]
    else:
        trees = list(_read_fold_trees(archive, model))
    cells = _read_cells(archive, "held", [tree[0] for tree in trees], n_classes + 1)
    ends = np.cumsum([len(leaves) for leaves, _, _ in cells])
    folds = [
        TestedFold(*tree, np.arange(end - len(leaves), end), leaves, is_sample)
        for tree, end, (leaves, _, _) in zip(trees, ends, cells, strict=True)
    ]
    labels = ClassCodes(archive.arrays["held_class"], archive.arrays["held_weight"], n_classes)
    repeats = float(archive.array("held_repeats", "<f8", 1)[0])
    require(1 <= repeats < np.inf, "held_repeats")
    extent = archive.entry("held_first_tree", int), archive.entry("held_deepest", int, NoneType)
    return HeldOutFolds(folds, labels, repeats, False, *extent)


def _read_fold_trees(
    archive: Archive, model: TreeModel
) -> Iterator[tuple[Shape, np.ndarray, np.ndarray, LeafClasses]]:
    n_classes = model.schema.target.n_classes
    steps = _by_fold(archive, "fold_collapses_at", "<i4", "fold_nodes")
    values = _by_fold(archive, "fold_value", "<u2", "fold_nodes")
    require(archive.arrays["fold_value"] < n_classes, "fold_value")
    rows = _by_fold(archive, "fold_rows", "<i4", "fold_nodes")
    require(archive.arrays["fold_rows"] > 0, "fold_rows")
    for by_node in steps:
        open_branches = 1 + np.cumsum(np.where(by_node > 0, 1, -1))
        require(open_branches[-1] == 0 and open_branches[:-1].all(), "fold_collapses_at")
    shapes = [Shape.of_splits(by_node > 0) for by_node in steps]
    trained = _read_cells(archive, "trained", shapes, n_classes)
    constrained: list[Any] = [None] * len(shapes)
    if model.constraints:
        constrained = _by_fold(archive, "fold_probability", "<f8", "fold_nodes")
        require([((own >= 0) & (own <= 1)).all() for own in constrained], "fold_probability")
    by_fold = zip(shapes, steps, values, rows, constrained, trained, strict=True)
    for shape, by_node, own, n, second, (node, label, w) in by_fold:
        collapses_at = by_node[shape.inner]
        latest = shape.of_parent(collapses_at, len(model.sequence.alpha))
        require(by_node <= latest, "fold_collapses_at")
        require(len(np.unique(node)) == shape.n_leaves, "trained_leaf")
        emphasis = model.classification.emphasis(np.bincount(label, w, n_classes))
        classes = LeafClasses(node, label, w, emphasis, n, model.classification.smoothing, second)
        yield shape, collapses_at, own.astype(float), classes


def _read_cells(archive: Archive, name: str, shapes: list[Shape], n_labels: int) -> list[Cells]:
    archive.array(f"{name}_cells", "<i8", len(shapes))
    parts = [_by_fold(archive, f"{name}_{p}", t, f"{name}_cells") for p, t in _CELL_TYPES.items()]
    by_fold = list(zip(*parts, strict=True))
    for shape, (leaf, label, weight) in zip(shapes, by_fold, strict=True):
        require((leaf >= 0) & (leaf < len(shape.size)), f"{name}_leaf")
        require(shape.size[leaf] == 1, f"{name}_leaf")
        require(label < n_labels, f"{name}_class")
        require(np.isfinite(weight) & (weight > 0), f"{name}_weight")
    return by_fold


def _by_fold(archive: Archive, name: str, dtype: str, lengths_name: str) -> list[np.ndarray]:
    lengths = archive.array(lengths_name, "<i8", None)
    require(len(lengths) > 0 and lengths.min() > 0, lengths_name)
    return np.split(archive.array(name, dtype, sum(lengths.tolist())), lengths.cumsum()[:-1])
