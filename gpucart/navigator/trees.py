"""The trees that the page offers, each with its errors, importances and SQL."""

import shlex
from dataclasses import replace
from typing import Any

import numpy as np

from gpucart.cart.model import Choice, Model
from gpucart.errors import InputError
from gpucart.export import translate
from gpucart.navigator.classes import class_record
from gpucart.report.measures import fit_rows, training_error, tree_number
from gpucart.report.outline import leaves_below
from gpucart.report.summary import choice_name, ranked_importances

_LARGER_TREES = 16  # of those that need more nodes than the page holds
_CLASS_REPORTS = 4000  # trees times classes, since each has its curves
_HELD_OUT_WORK = 5_000_000  # trees times held-out rows; past it, only notable trees are scored
_MAX_VARIABLES = 25
_MAX_SQL_LEAVES, _MAX_SQL_LENGTH = 500, 300_000


def tree_records(
    model: Model, top: Model, places: np.ndarray, model_file: str | None
) -> list[dict[str, Any]]:
    """Smallest first. `top` and `places` are the model's outline."""
    curve = model.errors.by_tree if model.errors else None
    marks = {"optimal": Choice(curve.optimal), "oneSe": Choice(curve.one_se)} if curve else {}
    marks["chosen"] = model.choice
    # Trees from this one on need no split that the outline lacks.
    left_out = np.bincount(model.sequence.collapses_at, minlength=1)
    left_out -= np.bincount(top.sequence.collapses_at, minlength=len(left_out))
    first_whole = int(np.flatnonzero(left_out).max(initial=0))
    choices = dict.fromkeys([*map(Choice, _listed(model, first_whole)), *marks.values()])
    held_out_rows = sum(len(fold.rows) for fold in model.held_out.folds) if model.held_out else 0
    score_all = held_out_rows * len(choices) <= _HELD_OUT_WORK

    records = []
    for choice in choices:
        is_whole = choice == Choice(choice.index) and choice.index >= first_whole
        tree = replace(top if is_whole else model, choice=choice)
        record = _figures(tree)
        record["marks"] = [name for name, marked in marks.items() if marked == choice]
        record["command"] = _command(tree, model_file)
        if not is_whole:
            record["leavesBelow"] = leaves_below(tree, places).tolist()
        if record["marks"]:
            record["sql"] = _sql(tree)
        if model.schema.classes is not None:
            record["classes"] = class_record(tree, score_all or bool(record["marks"]))
        records.append(record)
    return sorted(records, key=lambda record: record["leaves"])


def _listed(model: Model, first_whole: int) -> list[int]:
    leaves, classes = model.sequence.leaves, model.schema.classes
    most = len(leaves) if classes is None else max(_LARGER_TREES, _CLASS_REPORTS // len(classes))
    whole = first_whole + _spread(leaves[first_whole:], most)
    return [*_spread(leaves[:first_whole], _LARGER_TREES).tolist(), *whole.tolist()]


def _spread(leaves: np.ndarray, most: int) -> np.ndarray:
    """Places in these falling sizes, evenly spaced on a log scale."""
    if len(leaves) <= most:
        return np.arange(len(leaves))
    return np.unique(np.searchsorted(-leaves, -np.geomspace(leaves[0], leaves[-1], most).round()))


def _figures(tree: Model) -> dict[str, Any]:
    test_error, se = tree.test_error() or (None, None)
    importance, n_used = ranked_importances(tree, _MAX_VARIABLES)
    return {
        "number": tree_number(tree),
        "name": choice_name(tree),
        "leaves": tree.tree.shape.n_leaves,
        "train": round(training_error(tree), 6),
        "test": _finite(test_error),
        "se": _finite(se),
        "fit": fit_rows(tree, test_error),
        "importance": [[name, round(a, 5), round(b, 5)] for name, a, b in importance],
        "variables": n_used,
    }


def _finite(value: float | None) -> float | None:
    return None if value is None or not np.isfinite(value) else round(value, 6)


def _command(tree: Model, model_file: str | None) -> str:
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


def _sql(tree: Model) -> str | None:
    if tree.tree.shape.n_leaves > _MAX_SQL_LEAVES:
        return None
    try:
        sql = translate(tree, "sql")
    except InputError:  # the command on the page gives the reason
        return None
    return sql if len(sql) <= _MAX_SQL_LENGTH else None
