"""Penalties and forced splits, which name columns and levels, checked against the data."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from gpucart.checks import check_number
from gpucart.engine.forced import ForcedSplit
from gpucart.errors import InputError
from gpucart.table.columns import Columns, TimeUnit
from gpucart.table.times import TIME_TYPES, Times, parse_time
from gpucart.tree.records import LEFT, RIGHT, encode_subset


def resolve_penalties(penalties: Any, columns: Columns) -> np.ndarray:
    """Each column's factor on its gains."""
    factors = np.ones(columns.count)
    if not isinstance(penalties, Mapping | None):
        raise InputError("penalties must map columns to numbers from 0 to 1")
    for key, penalty in (penalties or {}).items():
        check_number(f"in penalties, the value for {key!r}", penalty, 0, 1)
        factors[columns.index(key, "penalties")] = 1 - penalty
    return factors


def resolve_forced(forced: Any, columns: Columns) -> dict[str, ForcedSplit]:
    """By path from the root. Anything but a mapping is the root's split."""
    if forced is None:
        return {}
    by_path = forced if isinstance(forced, Mapping) else {"": forced}
    for path in by_path:
        if not isinstance(path, str) or path.strip("LR"):
            raise InputError(
                f"the keys of forced_splits are paths such as '' (the root) or 'RL', not {path!r}"
            )
        if path and path[:-1] not in by_path:
            raise InputError(f"forced_splits has {path!r} but not its parent {path[:-1]!r}")
    return {path: _forced_split(split, columns) for path, split in by_path.items()}


def _forced_split(split: Any, columns: Columns) -> ForcedSplit:
    key, *cut = split if isinstance(split, tuple | list) and split else (split,)
    if len(cut) > 1:
        raise InputError(f"in forced_splits, a split is a column or (column, cut), not {split!r}")
    column = columns.index(key, "forced_splits")
    name, levels = columns.name(column), columns.levels[column]
    if not cut or cut[0] is None:
        return ForcedSplit(column, name, None)
    if column in columns.time_units:
        return ForcedSplit(column, name, _date_cut(cut[0], columns.time_units[column], name))
    if levels is None:
        if not isinstance(cut[0], Real) or np.isnan(float(cut[0])):
            raise InputError(f"in forced_splits, the cut on {name!r} must be a number")
        return ForcedSplit(column, name, float(cut[0]) + 0.0)

    code_of = {label: code for code, label in enumerate(levels.tolist())}
    chosen = list(cut[0]) if np.iterable(cut[0]) and not np.isscalar(cut[0]) else [cut[0]]
    if unknown := [label for label in chosen if not np.isscalar(label) or label not in code_of]:
        raise InputError(f"in forced_splits, {name!r} has no level {unknown[0]!r}")
    codes = sorted({code_of[label] for label in chosen})
    if columns.ordered[column]:  # the last level that goes left, or all of them
        if len(codes) != 1 and (not codes or codes != list(range(len(codes)))):
            raise InputError(f"in forced_splits, the cut on {name!r} must follow its order")
        return ForcedSplit(column, name, codes[-1] + 0.5)
    sides = np.full(len(levels), RIGHT)
    sides[codes] = LEFT
    return ForcedSplit(column, name, encode_subset(np.arange(len(levels)), sides))


def _date_cut(cut: Any, unit: TimeUnit, name: str) -> float:
    moment = parse_time(cut) if isinstance(cut, str) else cut
    if not isinstance(moment, TIME_TYPES) or moment != moment:
        raise InputError(
            f"in forced_splits, the cut on {name!r} must be a date such as '2020-12-31', "
            f"not {cut!r}"
        )
    return float(Times.from_objects([moment], name).ticks(unit, name)[0])
