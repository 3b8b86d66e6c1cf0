"""A single tree, with its sequence and its errors, as the entries of a model file."""

from dataclasses import replace
from types import NoneType
from typing import Any

import numpy as np

from gpucart.cart.held_out import ErrorCurve, HeldOutCosts, HeldOutErrors
from gpucart.cart.model import Choice, TreeModel
from gpucart.cart.pruning import PruningSteps, Sequence
from gpucart.engine.arithmetic import SQUARED_ERROR
from gpucart.storage.archive import (
    Archive,
    require,
)
from gpucart.storage.common import put_common, read_common
from gpucart.storage.held_out import put_held_out, read_held_out
from gpucart.storage.nodes import read_tree, tree_arrays
from gpucart.storage.survival import put_survival, with_survival
from gpucart.targets.classification import Classification
from gpucart.targets.objective import Objective
from gpucart.targets.reading import Schema
from gpucart.targets.regression import ShrunkRegression
from gpucart.tree.monotone import Constraints
from gpucart.tree.tree import Tree

_COST_ARRAYS = "tree_test_cost", "depth_test_cost", "root_test_cost"


def tree_archive(model: TreeModel) -> Archive:
    archive = Archive({}, tree_arrays(model.sequence.largest))
    put_common(archive, model)
    archive.header["is_textbook"] = model.is_textbook
    if (free := model.sequence.largest.free) is not None:
        archive.arrays["node_free"] = free.astype("<f8")
    if model.effective_rows is not None:
        archive.arrays["node_effective_rows"] = model.effective_rows.astype("<f8")
    _put_objective(archive, model.objective)
    _put_sequence(archive, model.sequence, model.choice)
    _put_errors(archive, model.errors)
    put_held_out(archive, model)
    put_survival(archive, model)
    return archive


def read_tree_model(archive: Archive) -> TreeModel:
    if archive.header["version"] == 1:
        _upgrade(archive)
    common = read_common(archive) | {"is_textbook": archive.entry("is_textbook", bool)}
    schema = common["schema"]
    largest = read_tree(archive, schema.columns, schema.target.n_classes)
    sequence = _read_sequence(archive, _with_constraints(archive, largest, common["constraints"]))
    errors, choice = _read_errors(archive, sequence), _read_choice(archive, sequence)
    model = TreeModel(_read_objective(archive, schema), sequence, errors, choice=choice, **common)
    if "node_effective_rows" in archive.arrays:
        rows = archive.array("node_effective_rows", "<f8", len(largest.nodes))
        require((rows >= 1) & (rows <= largest.nodes["n"]), "node_effective_rows")
        model = replace(model, effective_rows=rows)
    return with_survival(archive, replace(model, held_out=read_held_out(archive, model)))


def _upgrade(archive: Archive) -> None:
    """Version 1 knew only Breiman's method. Its settings now say so, for a refit."""
    archive.entry("settings", dict)["textbook"] = True
    archive.header.update(is_textbook=True, smoothing=0.0)
    for name in ("split_learnt", "rule_learnt", "rule_default"):
        kinds = archive.array(f"{name.partition('_')[0]}_kind", "u1", None)
        archive.arrays[name] = np.zeros_like(kinds)


def _with_constraints(archive: Archive, tree: Tree, constraints: Constraints) -> Tree:
    free = None
    if constraints and not tree.class_weight.shape[1]:
        free = archive.array("node_free", "<f8", len(tree.nodes), 2)
        require(np.isfinite(free).all() and (free[:, 1] >= 0).all(), "node_free")
    return replace(tree, constraints=constraints, free=free)


def _put_objective(archive: Archive, objective: Objective) -> None:
    archive.header["smoothing"] = getattr(objective, "smoothing", 0.0)
    if isinstance(objective, Classification):
        archive.header["by_impurity"] = objective.by_impurity
        for name, values in (("priors", objective.priors), ("costs", objective.costs)):
            archive.header[f"has_{name}"] = values is not None
            if values is not None:
                archive.arrays[name] = values.astype("<f8")


def _read_objective(archive: Archive, schema: Schema) -> Objective:
    smoothing = archive.entry("smoothing", float)
    require(0 <= smoothing < 1e6, "smoothing")
    if schema.classes is None:
        if smoothing:
            require(schema.target.is_least_squares, "smoothing")
            return ShrunkRegression(SQUARED_ERROR, smoothing)
        return schema.target.objectives({}, schema.units)[0]
    k = len(schema.classes)
    priors = costs = None
    if archive.entry("has_priors", bool):
        priors = archive.array("priors", "<f8", k)
        require((priors > 0) & (priors <= 1), "priors")
    if archive.entry("has_costs", bool):
        costs = archive.array("costs", "<f8", k, k)
        require(np.isfinite(costs) & (costs >= 0), "costs")
    return Classification(priors, costs, archive.entry("by_impurity", bool), smoothing)


def _put_sequence(archive: Archive, sequence: Sequence, choice: Choice) -> None:
    archive.arrays.update(
        split_collapses_at=sequence.collapses_at.astype("<i4"),
        tree_alpha=sequence.alpha.astype("<f8"),
        tree_train_error=sequence.train_error.astype("<f8"),
    )
    archive.header.update(
        chosen_tree=choice.index, chosen_depth=choice.depth, collapsed_nodes=choice.collapsed
    )


def _read_sequence(archive: Archive, largest: Tree) -> Sequence:
    shape = largest.shape
    alpha = archive.array("tree_alpha", "<f8", None)
    require(len(alpha) > 0 and alpha[0] == 0 and (alpha[1:] > alpha[:-1]).all(), "tree_alpha")
    steps = archive.array("split_collapses_at", "<i4", len(shape.inner))
    latest = shape.of_parent(steps, len(alpha) - 1)[shape.inner]  # no split outlasts its parent
    require((steps > 0) & (steps <= latest), "split_collapses_at")
    removed = np.bincount(steps, minlength=len(alpha))
    require(removed[1:] > 0, "split_collapses_at")
    train_error = archive.array("tree_train_error", "<f8", len(alpha))
    require(np.isfinite(train_error), "tree_train_error")
    return Sequence(
        largest, PruningSteps(steps, alpha, shape.n_leaves - np.cumsum(removed), train_error)
    )


def _read_choice(archive: Archive, sequence: Sequence) -> Choice:
    shape = sequence.largest.shape
    index, depth = archive.entry("chosen_tree", int), archive.entry("chosen_depth", int, NoneType)
    collapsed = archive.entries("collapsed_nodes", int)
    require(0 <= index < len(sequence.alpha), "chosen_tree")
    require(depth is None or 0 <= depth <= shape.max_depth, "chosen_depth")
    require([0 <= node < len(shape.size) for node in collapsed], "collapsed_nodes")
    return Choice(index, depth, tuple(collapsed))


def _put_errors(archive: Archive, errors: HeldOutErrors | None) -> None:
    archive.header["test_method"] = errors and errors.method
    if errors:
        archive.header["is_test_sample"] = errors.is_test_sample
        archive.arrays.update(
            tree_test_error=errors.by_tree.error.astype("<f8"),
            tree_test_se=errors.by_tree.se.astype("<f8"),
            depth_test_error=errors.by_depth.error.astype("<f8"),
            depth_test_se=errors.by_depth.se.astype("<f8"),
            root_test_loss=np.array([errors.root_loss], "<f8"),
            repeat_choices=errors.choices.astype("<i8"),
        )
        for name, costs in zip(_COST_ARRAYS, errors.costs or (), strict=False):
            archive.arrays[name] = np.array(costs, "<f8", ndmin=1)


def _read_errors(archive: Archive, sequence: Sequence) -> HeldOutErrors | None:
    method = archive.entry("test_method", str, NoneType)
    if method is None:
        return None

    def losses(name: str, count: int) -> Any:
        values = archive.array(name, "<f8", count)
        require(values >= 0, name)
        return values

    n_trees, n_depths = len(sequence.alpha), sequence.largest.shape.max_depth + 1
    by_tree = ErrorCurve(losses("tree_test_error", n_trees), losses("tree_test_se", n_trees))
    by_depth = ErrorCurve(losses("depth_test_error", n_depths), losses("depth_test_se", n_depths))
    choices = archive.array("repeat_choices", "<i8", None, 2)
    require(len(choices) > 0, "repeat_choices")
    require((choices >= 0) & (choices < n_trees), "repeat_choices")
    root_loss, is_sample = (
        float(losses("root_test_loss", 1)[0]),
        archive.entry("is_test_sample", bool),
    )
    costs = None
    if _COST_ARRAYS[0] in archive.arrays:
        of_trees, of_depths, of_root = map(losses, _COST_ARRAYS, (n_trees, n_depths, 1))
        costs = HeldOutCosts(of_trees, of_depths, float(of_root[0]))
    return HeldOutErrors(method, by_tree, by_depth, root_loss, choices, is_sample, costs)
