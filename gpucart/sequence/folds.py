"""Which rows each fold trains on and holds out."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpucart.errors import InputError
from gpucart.table.arrays import to_host
from gpucart.table.sample import Sample

Fold = tuple[np.ndarray, np.ndarray]  # int32 rows to train on, and to hold out


@dataclass(frozen=True)
class Folds:
    count: int
    each: Iterable[Fold]  # one at a time, since a fold's rows are as long as the table
    method: str


def dealt_folds(sample: Sample, n_folds: int, seed: int, groups: np.ndarray | None) -> Folds | None:
    """Shuffle the rows and deal them out: class by class, or whole groups at a time.

    With fewer rows than folds, each is held out alone. A single row cannot be, hence None.
    """
    rows = sample.counted_rows()
    if rows is None:
        rows = np.arange(len(sample.X), dtype=np.int32)
    n_units = len(rows)
    if groups is not None:
        names, group_of_row = np.unique(groups[rows], return_inverse=True)
        n_units = len(names)
        if n_units < 2:
            raise InputError("cross-validation needs at least two groups, but there is only one")
    if n_units < 2:
        return None

    order = np.argsort(_hash(np.arange(n_units, dtype=np.uint64), seed))
    if groups is None and sample.n_classes:
        classes = to_host(sample.y)[rows].astype(np.uint16)
        order = order[np.argsort(classes[order], kind="stable")]
    n_folds = min(n_folds, n_units)
    fold_of = np.empty(n_units, np.int32)
    fold_of[order] = np.arange(n_units, dtype=np.int32) % n_folds
    if groups is not None:
        fold_of = fold_of[group_of_row]
    each = ((rows[fold_of != fold], rows[fold_of == fold]) for fold in range(n_folds))
    return Folds(n_folds, each, f"{n_folds}-fold cross-validation")


def _hash(numbers: np.ndarray, seed: int) -> np.ndarray:
    """SplitMix64 (Steele, Lea and Flood 2014). It has no collisions and no library to change."""

    def mix(z: np.ndarray) -> np.ndarray:
        z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9
        z = (z ^ (z >> 27)) * 0x94D049BB133111EB
        return z ^ (z >> 31)

    return mix(mix(np.array([seed % 2**64], np.uint64)) + (numbers + 1) * 0x9E3779B97F4A7C15)


def given_folds(sample: Sample, cv: Any, X: Any, groups: np.ndarray | None) -> Folds:
    """The folds of a scikit-learn splitter, or of a list of (train, test) row indices."""
    if hasattr(cv, "split"):
        arguments = (X, to_host(sample.y)) + (() if groups is None else (groups,))
        count, pairs = cv.get_n_splits(*arguments), cv.split(*arguments)
    else:
        pairs = list(cv)
        count = len(pairs)
    counted = None if sample.w is None else to_host(sample.w > 0)

    def checked() -> Iterator[Fold]:
        any_held_out = False
        for number, (train, test) in enumerate(pairs, 1):
            train, test = (_rows(part, len(sample.X), counted, number) for part in (train, test))
            if len(train) == 0:
                raise InputError(f"fold {number} of cv has no rows to train on")
            if len(test):
                any_held_out = True
                yield train, test
        if not any_held_out:
            raise InputError("cv holds out no rows")

    return Folds(count, checked(), f"cross-validation on {count} given splits")


def _rows(indices: Any, n_rows: int, counted: np.ndarray | None, fold: int) -> np.ndarray:
    rows = np.asarray(to_host(indices))
    if rows.dtype == bool and rows.shape == (n_rows,):
        rows = np.flatnonzero(rows)
    if rows.ndim != 1 or len(rows) > n_rows:
        raise InputError(f"fold {fold} of cv must list at most {n_rows:,} row numbers")
    if len(rows) and (rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= n_rows):
        raise InputError(f"fold {fold} of cv must list row numbers from 0 to {n_rows - 1:,}")
    rows = rows.astype(np.int32)
    return rows if counted is None else rows[counted[rows]]
