"""Save and load a model. docs/model-file.md defines the format."""

import json
import os
from dataclasses import asdict, replace
from types import NoneType
from typing import Any

import numpy as np

from gpucart.cart.held_out import Curve, HeldOutErrors
from gpucart.cart.model import Choice, Model
from gpucart.cart.pruning import Sequence, Steps
from gpucart.errors import InputError
from gpucart.settings.tree import RegressionSettings
from gpucart.storage.archive import (
    Archive,
    FilePath,
    Inconsistent,
    read_archive,
    require,
    write_archive,
)
from gpucart.storage.nodes import read_tree, tree_arrays
from gpucart.table.columns import Columns, TimeUnit
from gpucart.table.sample import Schema, Units
from gpucart.table.text.notation import Notation
from gpucart.targets.classification import Classification
from gpucart.targets.objective import Objective
from gpucart.targets.regression import Regression
from gpucart.tree.tree import Tree

_CRITERIA = {target: criterion for criterion, target in RegressionSettings.criteria.values()}
_LABEL_TYPES = str, int, float, bool  # in an array of objects
_LABEL_KINDS = "biufSUMm"  # of any other array
_WIDEST_SHIFT = 2000
_TIME_UNITS: dict[str, TimeUnit] = {"date": "D", "time": "us", "zoned time": "us"}  # by type
_READING_FLAGS = "has_other_labels", "any_precision"
_MARKS = "missing"  # among the roles


def save_model(model: Model, path: FilePath, roles: dict[str, str]) -> None:
    """`roles` names the columns that held the target, the weights and so on."""
    archive = Archive({}, tree_arrays(model.sequence.largest))
    archive.header.update(
        engine=model.engine_name, notes=model.notes, roles=roles, settings=model.settings
    )
    put_schema(archive, model.schema)
    _put_objective(archive, model.objective)
    _put_sequence(archive, model.sequence, model.choice)
    _put_errors(archive, model.errors)
    write_archive(archive, path)


def load_model(path: FilePath) -> tuple[Model, dict[str, str]]:
    archive = read_archive(path)
    if (kind := archive.header.get("ensemble")) in ("forest", "boosting"):
        raise InputError(
            f"{os.fspath(path)} holds a {kind} model, but this needs a single tree; "
            "only show, score and translate take an ensemble"
        )
    try:
        schema = read_schema(archive)
        n_classes = 0 if schema.classes is None else len(schema.classes)
        sequence = _read_sequence(archive, read_tree(archive, schema.columns, n_classes))
        model = Model(
            schema,
            _read_objective(archive, schema),
            sequence,
            archive.entry("engine", str),
            _read_errors(archive, sequence),
            choice=_read_choice(archive, sequence),
            notes=tuple(archive.entries("notes", str)),
            settings=archive.entry("settings", dict),
        )
        roles = archive.entry("roles", dict)
        require([isinstance(name, str) for name in roles.values()], "roles")
    except Inconsistent as part:
        raise InputError(f"{os.fspath(path)} is damaged: {part} is absent or invalid") from None
    return model, roles


def put_schema(archive: Archive, schema: Schema) -> None:
    columns, units = schema.columns, schema.units
    types = [
        "number" if levels is None else "ordered" if ordered else "category"
        for levels, ordered in zip(columns.levels, columns.ordered, strict=True)
    ]
    for j, unit in columns.time_units.items():
        types[j] = "date" if unit == "D" else "zoned time" if j in columns.zoned else "time"
    archive.header["roles"] = marks_role(columns.marks) | archive.header["roles"]
    archive.header.update(
        target=schema.target,
        has_exposure=schema.has_exposure,
        target_shift=units.target_shift,
        weight_shift=units.weight_shift,
        column_names=columns.names,
        column_types=types,
        reading={
            "notations": [[j, asdict(notation)] for j, notation in columns.notations.items()],
            **{name: getattr(columns, name) for name in _READING_FLAGS},
        },
    )
    for j, levels in enumerate(columns.levels):
        if levels is not None:
            _put_labels(archive, f"levels_{j}", levels)
    if schema.classes is not None:
        _put_labels(archive, "classes", schema.classes)


def read_schema(archive: Archive) -> Schema:
    types = archive.entries("column_types", str)
    labelled = {"ordered", "category"}
    require(bool(types) and set(types) <= {"number", *labelled, *_TIME_UNITS}, "column_types")
    names = None
    if archive.entry("column_names", list, NoneType) is not None:
        names = tuple(archive.entries("column_names", str))
        require(len(names) == len(set(names)) == len(types), "column_names")
    levels = tuple(
        _read_labels(archive, f"levels_{j}") if kind in labelled else None
        for j, kind in enumerate(types)
    )
    ordered = tuple(kind == "ordered" for kind in types)
    time_units = {j: _TIME_UNITS[kind] for j, kind in enumerate(types) if kind in _TIME_UNITS}
    zoned = frozenset(j for j, kind in enumerate(types) if kind == "zoned time")
    columns = Columns(len(types), names, levels, ordered, time_units, zoned, _read_marks(archive))
    columns = _with_reading(archive, columns)

    target = archive.entry("target", str)
    require(target in (*_CRITERIA, "classes"), "target")
    shifts = {name: archive.entry(name, int) for name in ("target_shift", "weight_shift")}
    for name, shift in shifts.items():
        require(abs(shift) < _WIDEST_SHIFT, name)
    units = Units(**shifts, risk_power=1 if target == "absolute" else 2)
    classes = _read_labels(archive, "classes") if target == "classes" else None
    has_exposure = archive.entry("has_exposure", bool)
    require(target == "counts" or not has_exposure, "has_exposure")
    return Schema(columns, target, classes, units, has_exposure)


def _with_reading(archive: Archive, columns: Columns) -> Columns:
    if "reading" not in archive.header:  # the model then matches levels exactly
        return replace(columns, any_precision=False)
    reading = archive.entry("reading", dict)
    try:
        flags = {name: reading[name] for name in _READING_FLAGS}
        notations = {j: Notation(**fields) for j, fields in reading["notations"]}
    except (KeyError, TypeError, ValueError):
        raise Inconsistent("reading") from None
    require([type(flag) is bool for flag in flags.values()], "reading")
    types = list(map(type, asdict(Notation("text")).values()))
    for j, notation in notations.items():
        require(j in range(columns.count) and notation.decimal in ("", ".", ","), "reading")
        require(list(map(type, asdict(notation).values())) == types, "reading")
    return replace(columns, notations=notations, **flags)


def marks_role(marks: tuple[str, ...]) -> dict[str, str]:
    """The values that mean missing, to be saved with the roles."""
    return {_MARKS: json.dumps(marks)} if marks else {}


def _read_marks(archive: Archive) -> tuple[str, ...]:
    try:
        marks = json.loads(archive.entry("roles", dict).get(_MARKS, "[]"))
    except (ValueError, TypeError):
        raise Inconsistent("roles") from None
    require(isinstance(marks, list) and all(isinstance(mark, str) for mark in marks), "roles")
    return tuple(marks)


def _put_labels(archive: Archive, name: str, labels: np.ndarray) -> None:
    """NumPy can store objects only by pickling, so text and huge integers go in the header."""
    if labels.dtype.kind in _LABEL_KINDS:
        archive.arrays[name] = labels
        return
    values = [v.item() if isinstance(v, np.generic) else v for v in labels.tolist()]
    for value in values:
        if not isinstance(value, _LABEL_TYPES) or value in (np.inf, -np.inf):
            raise InputError(f"a model file cannot hold the label {value!r}; use text or numbers")
    archive.header[name] = values


def _read_labels(archive: Archive, name: str) -> np.ndarray:
    if name in archive.arrays:
        labels = archive.arrays[name]
        require(labels.ndim == 1 and labels.dtype.kind in _LABEL_KINDS, name)
    else:
        labels = np.array(archive.entries(name, *_LABEL_TYPES), object)
        require(len({isinstance(label, str) for label in labels}) == 1, name)
    require(len(labels) > 0, name)
    return labels


def _put_objective(archive: Archive, objective: Objective) -> None:
    if isinstance(objective, Classification):
        archive.header["by_impurity"] = objective.by_impurity
        for name, values in (("priors", objective.priors), ("costs", objective.costs)):
            archive.header[f"has_{name}"] = values is not None
            if values is not None:
                archive.arrays[name] = values.astype("<f8")


def _read_objective(archive: Archive, schema: Schema) -> Objective:
    if schema.classes is None:
        return Regression(_CRITERIA[schema.target])
    k = len(schema.classes)
    priors = costs = None
    if archive.entry("has_priors", bool):
        priors = archive.array("priors", "<f8", k)
        require((priors > 0) & (priors <= 1), "priors")
    if archive.entry("has_costs", bool):
        costs = archive.array("costs", "<f8", k, k)
        require(np.isfinite(costs) & (costs >= 0), "costs")
    return Classification(priors, costs, archive.entry("by_impurity", bool))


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
    return Sequence(largest, Steps(steps, alpha, shape.n_leaves - np.cumsum(removed), train_error))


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


def _read_errors(archive: Archive, sequence: Sequence) -> HeldOutErrors | None:
    method = archive.entry("test_method", str, NoneType)
    if method is None:
        return None

    def losses(name: str, count: int) -> Any:
        values = archive.array(name, "<f8", count)
        require(values >= 0, name)
        return values

    n_trees, n_depths = len(sequence.alpha), sequence.largest.shape.max_depth + 1
    by_tree = Curve(losses("tree_test_error", n_trees), losses("tree_test_se", n_trees))
    by_depth = Curve(losses("depth_test_error", n_depths), losses("depth_test_se", n_depths))
    choices = archive.array("repeat_choices", "<i8", None, 2)
    require(len(choices) > 0, "repeat_choices")
    require((choices >= 0) & (choices < n_trees), "repeat_choices")
    root_loss, is_sample = (
        float(losses("root_test_loss", 1)[0]),
        archive.entry("is_test_sample", bool),
    )
    return HeldOutErrors(method, by_tree, by_depth, root_loss, choices, is_sample)
