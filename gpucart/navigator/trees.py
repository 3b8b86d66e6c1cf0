"""The trees that the page offers, each with its errors and importances."""

import shlex
from dataclasses import replace
from typing import Any

import numpy as np

from gpucart.cart.model import Choice, TreeModel
from gpucart.navigator.classes import class_record, shown_classes
from gpucart.navigator.sql import SqlParts
from gpucart.report.importance import ranked_importances
from gpucart.report.measures import fit_rows, training_error, tree_number
from gpucart.report.outline import leaves_below
from gpucart.report.segments import held_out_rates
from gpucart.report.summary import choice_name

_LARGER_TREES = 16  # of those that need more nodes than the page holds
_CLASS_REPORTS = 4000  # trees times classes, since each has its curves
# The smallest trees get held-out figures while these last, and the marked trees always.
_HELD_OUT_WORK = 6_000_000  # trees times held-out rows
_HELD_OUT_RATES = 20_000  # leaves times classes
_MAX_VARIABLES = 25

# Class records so far, by tree and by whether they have held-out figures.
KnownClasses = dict[tuple[Choice, bool], dict[str, Any]]


def tree_records(
    model: TreeModel,
    top: TreeModel,
    places: np.ndarray,
    model_file: str | None,
    sql: SqlParts,
    known: KnownClasses,
) -> list[dict[str, Any]]:
    """Smallest first. `top` and `places` are the model's outline."""
    curve = model.errors.by_tree if model.errors else None
    marks = {"optimal": Choice(curve.optimal), "oneSe": Choice(curve.one_se)} if curve else {}
    marks["chosen"] = model.choice
    # Trees from this one on need no split that the outline lacks.
    left_out = np.bincount(model.sequence.collapses_at, minlength=1)
    left_out -= np.bincount(top.sequence.collapses_at, minlength=len(left_out))
    first_whole = int(np.flatnonzero(left_out).max(initial=0))
    smallest_first = reversed(_listed(model, first_whole))
    choices = dict.fromkeys([*map(Choice, smallest_first), *marks.values()])
    held_out_rows = sum(len(fold.rows) for fold in model.held_out.folds) if model.held_out else 0

    records, n_rates = [], 0
    for count, choice in enumerate(choices):
        is_whole = choice == Choice(choice.index) and choice.index >= first_whole
        tree = replace(top if is_whole else model, choice=choice)
        record = _figures(tree)
        record["marks"] = [name for name, marked in marks.items() if marked == choice]
        record["command"] = _command(tree, model_file)
        record["sqlFrame"] = sql.frame_of(tree)
        if not is_whole:
            record["leavesBelow"] = leaves_below(tree, places).tolist()
        if model.schema.classes is not None:
            is_scored = count * held_out_rows < _HELD_OUT_WORK or bool(record["marks"])
            if (choice, is_scored) not in known:
                known[choice, is_scored] = class_record(tree, is_scored)
            record["classes"] = known[choice, is_scored]
            shown = shown_classes(tree).tolist()
            n_rates += record["leaves"] * len(shown)
            is_held = record["leaves"] <= top.tree.shape.n_leaves
            if is_scored and is_held and (n_rates < _HELD_OUT_RATES or record["marks"]):
                record["heldOut"] = _held_out(tree, shown)
        records.append(record)
    return sorted(records, key=lambda record: record["leaves"])


def _listed(model: TreeModel, first_whole: int) -> list[int]:
    leaves, classes = model.sequence.leaves, model.schema.classes
    most = len(leaves) if classes is None else max(_LARGER_TREES, _CLASS_REPORTS // len(classes))
    whole = first_whole + _spread(leaves[first_whole:], most)
    return [*_spread(leaves[:first_whole], _LARGER_TREES).tolist(), *whole.tolist()]


def _spread(leaves: np.ndarray, most: int) -> np.ndarray:
    """Places in these falling sizes, evenly spaced on a log scale."""
    if len(leaves) <= most:
        return np.arange(len(leaves))
    return np.unique(np.searchsorted(-leaves, -np.geomspace(leaves[0], leaves[-1], most).round()))


def _figures(tree: TreeModel) -> dict[str, Any]:
    test_error, se = tree.test_error() or (None, None)
    train_error = training_error(tree)
    importance, n_used = ranked_importances(tree, _MAX_VARIABLES)
    return {
        "number": tree_number(tree),
        "name": choice_name(tree),
        "leaves": tree.tree.shape.n_leaves,
        "train": train_error,
        "test": _finite(test_error),
        "se": _finite(se),
        "errors": f"training {train_error:.3f}{_tested(test_error, se)}",
        "fit": fit_rows(tree, test_error),
        "importance": [[name, round(100 * a, 1), round(100 * b, 1)] for name, a, b in importance],
        "variables": n_used,
    }


def _finite(value: float | None) -> float | None:
    return None if value is None or not np.isfinite(value) else value


def _tested(error: float | None, se: float | None) -> str:
    if error is None:
        return ""
    return f", test {error:.3f} ± {se:.3f}" if np.isfinite(error) else ", test infinite"


def _held_out(tree: TreeModel, classes: list[int]) -> dict[int, list[float | None]] | None:
    """By class, each leaf's held-out rate."""
    if not tree.has_held_out_classes:
        return None
    rates, _ = held_out_rates(tree, classes)
    return {
        k: [_finite(float(f"{rate:.9g}")) for rate in column]
        for k, column in zip(classes, rates.T.tolist(), strict=True)
    }


def _command(tree: TreeModel, model_file: str | None) -> str:
    """A tree collapsed by hand is the model's own choice, so it takes no argument."""
    name, size = "leaves", tree.tree.shape.n_leaves
    if tree.choice.depth is not None:
        name, size = "depth", tree.choice.depth
    by_hand = bool(tree.choice.collapsed)
    if model_file is None:
        return "model" + ("" if by_hand else f".prune({name}={size})") + '.translate("sql")'
    path = f"./{model_file}" if model_file.startswith("-") else model_file
    options = [] if by_hand else [f"--{name}", str(size)]
    return shlex.join(["gpucart", "translate", path, "--to", "sql", *options])
