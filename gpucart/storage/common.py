"""The entries of a model file that trees and ensembles share."""

import json
from dataclasses import asdict, fields, replace
from types import NoneType
from typing import Any

import numpy as np

from gpucart.errors import InputError
from gpucart.model.fitted import FittedModel
from gpucart.storage.archive import Archive, Inconsistent, require
from gpucart.table.columns import Columns, TimeUnit
from gpucart.table.sample import Units
from gpucart.table.text.notation import Notation
from gpucart.targets import TARGETS
from gpucart.targets.marked import OutcomeNames
from gpucart.targets.reading import Schema
from gpucart.tree.monotone import Constraints

_LABEL_TYPES = str, int, float, bool  # in an array of objects
_LABEL_KINDS = "biufSUMm"  # of any other array
_WIDEST_SHIFT = 2000
_TIME_UNITS: dict[str, TimeUnit] = {"date": "D", "time": "us", "zoned time": "us"}  # by type
_READING_FLAGS = "has_other_labels", "any_precision"
_MARKS = "missing"  # among the roles


def put_common(archive: Archive, model: FittedModel) -> None:
    marks = model.schema.columns.marks
    roles = ({_MARKS: json.dumps(marks)} if marks else {}) | model.outcome_names.by_role()
    archive.header.update(
        engine=model.engine_name, notes=model.notes, roles=roles, settings=model.settings
    )
    if model.constraints:
        archive.header["constraints"] = model.constraints
    _put_schema(archive, model.schema)


def read_common(archive: Archive) -> dict[str, Any]:
    """The fields of a `FittedModel`."""
    roles = archive.entry("roles", dict)
    require([isinstance(name, str) for name in roles.values()], "roles")
    schema = _read_schema(archive)
    return {
        "schema": schema,
        "constraints": _read_constraints(archive, schema),
        "engine_name": archive.entry("engine", str),
        "notes": tuple(archive.entries("notes", str)),
        "settings": archive.entry("settings", dict),
        "outcome_names": OutcomeNames(*(roles.get(role.name) for role in fields(OutcomeNames))),
    }


def _read_constraints(archive: Archive, schema: Schema) -> Constraints:
    if "constraints" not in archive.header:
        return ()
    directions, n_levels = archive.entries("constraints", int), schema.columns.n_levels
    require(len(directions) == len(n_levels) and set(directions) <= {-1, 0, 1}, "constraints")
    require(
        not np.dot(np.abs(directions), n_levels) and schema.target.n_classes in (0, 2),
        "constraints",
    )
    return tuple(directions)


def _put_schema(archive: Archive, schema: Schema) -> None:
    columns, units = schema.columns, schema.units
    types = [
        "number" if levels is None else "ordered" if ordered else "category"
        for levels, ordered in zip(columns.levels, columns.ordered, strict=True)
    ]
    for j, unit in columns.time_units.items():
        types[j] = "date" if unit == "D" else "zoned time" if j in columns.zoned else "time"
    archive.header.update(
        target=schema.target.name,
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
    archive.header.update({name: getattr(schema.target, name) for name in schema.target.parameters})
    if schema.gaps is not None:
        archive.arrays["column_gaps"] = schema.gaps
    for j, levels in enumerate(columns.levels):
        if levels is not None:
            _put_labels(archive, f"levels_{j}", levels)
    if schema.classes is not None:
        _put_labels(archive, "classes", schema.classes)


def _read_schema(archive: Archive) -> Schema:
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

    require(archive.entry("target", str) in TARGETS, "target")
    target = TARGETS[archive.header["target"]]
    for name, (least, most) in target.parameters.items():
        require(least <= archive.entry(name, float) <= most, name)
        target = replace(target, **{name: archive.header[name]})
    shifts = {name: archive.entry(name, int) for name in ("target_shift", "weight_shift")}
    for name, shift in shifts.items():
        require(abs(shift) < _WIDEST_SHIFT, name)
    if target.task == "classification":
        target = replace(target, classes=_read_labels(archive, "classes"))
    has_exposure = archive.entry("has_exposure", bool)
    require(target.takes_exposure or not has_exposure, "has_exposure")
    gaps = None
    if "column_gaps" in archive.arrays:
        gaps = archive.array("column_gaps", "<f8", columns.count)
        require((gaps >= 0) & (gaps <= 1), "column_gaps")
    units = Units(**shifts, risk_power=target.risk_power)
    return Schema(columns, target, units, has_exposure, gaps)


def _with_reading(archive: Archive, columns: Columns) -> Columns:
    if "reading" not in archive.header:  # the model then matches levels exactly
        return replace(columns, any_precision=False)
    reading = archive.entry("reading", dict)
    try:
        flags = {name: reading[name] for name in _READING_FLAGS}
        notations = {j: Notation(**parts) for j, parts in reading["notations"]}
    except (KeyError, TypeError, ValueError):
        raise Inconsistent("reading") from None
    require([type(flag) is bool for flag in flags.values()], "reading")
    types = list(map(type, asdict(Notation("text")).values()))
    for j, notation in notations.items():
        require(j in range(columns.count) and notation.decimal in ("", ".", ","), "reading")
        require(list(map(type, asdict(notation).values())) == types, "reading")
    return replace(columns, notations=notations, **flags)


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
