"""An ensemble as the entries of a model file, which docs/ensembles.md defines.

Nothing that compiled code follows is taken from a file unchecked.
"""

import numpy as np

from gpucart.ensemble.losses import loss_for
from gpucart.ensemble.model import Ensemble, History, Root
from gpucart.storage.archive import (
    Archive,
    require,
)
from gpucart.storage.common import put_common, read_common
from gpucart.storage.nodes import check_rules, read_records, read_subsets, subset_arrays
from gpucart.table.columns import Columns
from gpucart.targets.accuracy import TestErrors
from gpucart.tree.packed import STEP, Packed
from gpucart.tree.records import RIGHT, SUBSET, UNDECIDED

_KINDS = "forest", "boosting"
# Settings that came later, with the values that fit such a model again.
_IMPLIED_BY_VERSION_1: dict[str, dict[str, object]] = {
    "forest": {"textbook": True, "leaf_shrink": 0},
    "boosting": {"textbook": True, "l2_regularization": 0, "refit": False},
}
_OPTIONAL = ("are_gains_unseen", bool), ("shrink", float)  # version 1 lacks them
_STEP_ARRAYS = [
    ("step_feature", "<i4", "feature"),
    ("step_kind", "u1", "kind"),
    ("step_cut", "<f8", "cut"),
    ("step_left", "<i4", "left"),
    ("step_right", "<i4", "right"),
    ("step_fallback", "i1", "fallback"),
]


def ensemble_archive(ensemble: Ensemble) -> Archive:
    trees, root, history, tests = ensemble.trees, ensemble.root, ensemble.history, ensemble.tests
    is_subset = trees.steps["kind"] == SUBSET
    first = trees.steps["cut"][is_subset].astype(np.int64)
    arrays = {name: trees.steps[field] for name, _, field in _STEP_ARRAYS} | {
        "step_cut": np.where(is_subset, 0.0, trees.steps["cut"]),
        **subset_arrays(trees.levels, first),
        "entry_amount": trees.amounts,
        "entry_output": trees.outputs,
        "entry_weight": trees.weights,
        "tree_sizes": np.diff(trees.starts, axis=0),
        "root_estimate": root.estimate,
        "root_error": np.array([root.error]),
        "column_gain": ensemble.gains,
        "history_rounds": history.rounds.astype("<i8"),
        "history_train": history.train,
        "history_held_out": history.held_out,
        "test_errors": np.array([test[1:] for test in tests], float).reshape(-1, 4),
    }
    if root.unweighted is not None:
        arrays["root_unweighted"] = root.unweighted
    archive = Archive({"ensemble": ensemble.kind}, arrays)
    put_common(archive, ensemble)
    archive.header.update(root_rows=root.n_rows, test_methods=[test.method for test in tests])
    archive.header.update(are_gains_unseen=ensemble.are_gains_unseen, shrink=ensemble.shrink)
    return archive


def read_ensemble(archive: Archive) -> Ensemble:
    def finite(name: str, *shape: int, least: float = 0.0) -> np.ndarray:
        values = archive.array(name, "<f8", *shape)
        require(np.isfinite(values) & (values >= least), name)
        return values

    common, kind = read_common(archive), archive.entry("ensemble", str)
    schema = common["schema"]
    require(kind in _KINDS, "ensemble")
    require(
        schema.target.grows_forests if kind == "forest" else bool(schema.target.boosting_losses),
        "target",
    )
    n_columns, n_outputs = schema.columns.count, schema.target.n_classes or 1
    estimate = finite("root_estimate", n_outputs, least=-np.inf if schema.classes is None else 0)
    rounds = archive.array("history_rounds", "<i8", None)
    losses = (archive.array(f"history_{name}", "<f8", len(rounds)) for name in History._fields[1:])
    methods = archive.entries("test_methods", str)
    common |= {
        name: archive.entry(name, form) for name, form in _OPTIONAL if name in archive.header
    }
    if archive.header["version"] == 1:
        common["settings"] = _IMPLIED_BY_VERSION_1[kind] | common["settings"]
    shares = finite("root_unweighted", n_outputs) if "root_unweighted" in archive.arrays else None
    ensemble = Ensemble(
        _read_trees(archive, schema.columns, n_outputs),
        Root(archive.entry("root_rows", int), estimate, float(finite("root_error", 1)[0]), shares),
        finite("column_gain", n_columns),
        History(rounds, *losses),
        tuple(map(TestErrors, methods, *finite("test_errors", len(methods), 4).T.tolist())),
        loss_for(schema.target) if kind == "boosting" else None,
        kind=kind,
        **common,
    )
    require(len(ensemble.trees) % ensemble.trees_per_round == 0, "tree_sizes")
    return ensemble


def _read_trees(archive: Archive, columns: Columns, n_outputs: int) -> Packed:
    sizes = archive.array("tree_sizes", "<i8", None, 2)
    require(len(sizes) > 0, "tree_sizes")
    require((sizes >= [0, 1]) & (sizes < 2**31), "tree_sizes")
    starts = np.cumsum(np.vstack([[0, 0], sizes]), axis=0)
    n_steps, n_entries = starts[-1].tolist()
    archive.array("step_kind", "u1", n_steps)  # before any room is made for so many
    steps = read_records(archive, _STEP_ARRAYS, STEP, n_steps)
    for name, _, _ in _STEP_ARRAYS:
        del archive.arrays[name]  # they are most of a forest's size
    check_rules(steps, columns, "step")
    require((steps["fallback"] >= UNDECIDED) & (steps["fallback"] <= RIGHT), "step_fallback")
    amounts = archive.array("entry_amount", "<f8", n_entries)
    outputs = archive.array("entry_output", "<i4", n_entries)
    require(np.isfinite(amounts), "entry_amount")
    require((outputs >= -n_outputs) & (outputs < n_outputs), "entry_output")
    weights = np.empty(0)
    if len(archive.arrays.get("entry_weight", ())):
        weights = archive.array("entry_weight", "<f8", n_entries)
        require(np.isfinite(weights) & (weights >= 0), "entry_weight")
    levels = read_subsets(archive, steps, steps[:0], columns)
    trees = Packed(starts, steps, amounts, outputs, levels, weights)
    for number in range(len(trees)):
        _check_walks(trees.part(number, number + 1))
    return trees


def _check_walks(tree: Packed) -> None:
    """Every walk goes forward and ends within its tree, and only one leads to each split."""
    here = np.arange(len(tree.steps))
    for side in ("left", "right"):
        onward = tree.steps[side]
        to_step = (onward > here) & (onward < len(here))
        require(np.where(onward < 0, ~onward < len(tree.amounts), to_step), f"step_{side}")
    require(tree.steps["fallback"][-1:] != UNDECIDED, "step_fallback")
    require(tree.outputs[-1] >= 0, "entry_output")
    is_split = np.concatenate([[True], tree.steps["fallback"] != UNDECIDED])[:-1]
    onward = np.concatenate([tree.steps[side][is_split] for side in ("left", "right")])
    require(np.bincount(onward[onward >= 0], minlength=len(here)) <= is_split, "step_left")
