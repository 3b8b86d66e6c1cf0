"""Which rows each fold trains on and holds out."""

from collections.abc import Iterable, Iterator, Sized
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpucart.engine.draws import hashed, seed_key
from gpucart.errors import InputError
from gpucart.table.arrays import to_host
from gpucart.table.sample import Sample
from gpucart.table.vectors import read_groups

Fold = tuple[np.ndarray, np.ndarray]  # int32 rows to train on, and to hold out


@dataclass(frozen=True)
class Folds:
    count: int
    repeats: list[Iterable[Fold]]  # made one at a time, since each fold is as long as the table
    method: str


def dealt_folds(
    sample: Sample, n_folds: int, n_repeats: int, seed: int, groups: np.ndarray | None
) -> Folds | None:
    """With fewer rows than folds, each is held out alone. A single row cannot be, hence None."""
    deck = _Deck(sample, groups)
    n_folds = min(n_folds, deck.size)
    if n_folds < 2:
        return None

    def folds(repeat: int) -> Iterator[Fold]:
        fold_of = deck.shuffled(seed, repeat) % n_folds
        for fold in range(n_folds):
            yield deck.rows[fold_of != fold], deck.rows[fold_of == fold]

    method = f"{n_folds}-fold cross-validation" + f", {n_repeats} times over" * (n_repeats > 1)
    return Folds(n_folds * n_repeats, list(map(folds, range(n_repeats))), method)


def dealt_test_rows(sample: Sample, fraction: float, seed: int, groups: np.ndarray | None) -> Fold:
    deck = _Deck(sample, groups)
    place = deck.shuffled(seed, 0)
    if groups is None:
        held_out = np.floor((place + 1) * fraction + 0.5) > np.floor(place * fraction + 0.5)
    else:
        held_out = _groups_to_fill(np.bincount(place), fraction * len(place))[place]
    if held_out.all() or not held_out.any():
        side = "train" if held_out.all() else "test"
        raise InputError(f"a test_fraction of {fraction:g} leaves no rows to {side} on")
    return deck.rows[~held_out], deck.rows[held_out]


def _groups_to_fill(sizes: np.ndarray, room: float) -> np.ndarray:
    """In order, each group that still fits; then the smallest left, if that comes closer."""
    taken = np.zeros(len(sizes), bool)
    for group, size in enumerate(sizes.tolist()):
        if size <= room:
            taken[group], room = True, room - size
    smallest = np.where(taken, np.inf, sizes).argmin()
    taken[smallest] |= sizes[smallest] <= 2 * room
    return taken


class _Deck:
    """What is dealt out: the rows that count, or whole groups of them."""

    def __init__(self, sample: Sample, groups: np.ndarray | None) -> None:
        self.rows = sample.all_if_none(sample.counted_rows())
        self.size = len(self.rows)
        self._group_of = self._classes = None
        if groups is not None:
            names, self._group_of = np.unique(groups[self.rows], return_inverse=True)
            self.size = len(names)
            if self.size < 2:
                raise InputError("testing needs at least two groups, but there is only one")
        elif sample.n_classes:
            self._classes = sample.labels.y[self.rows]

    def shuffled(self, seed: int, repeat: int) -> np.ndarray:
        """Each row's place. Classes come one after another, so dealing in turn stratifies."""
        numbers = np.arange(self.size, dtype=np.uint64) + (repeat << 32)
        order = np.argsort(hashed(seed_key(seed), numbers))
        if self._classes is not None:
            order = order[np.argsort(self._classes[order], kind="stable")]
        place = np.empty(self.size, np.int32)
        place[order] = np.arange(self.size, dtype=np.int32)
        return place if self._group_of is None else place[self._group_of]


def given_folds(sample: Sample, cv: Any, X: Any, y: Any, groups: np.ndarray | None) -> Folds:
    """The folds of a scikit-learn splitter, of (train, test) row numbers, or of row labels."""
    if hasattr(cv, "split"):
        arguments = (X, to_host(y)) + (() if groups is None else (groups,))
        count, pairs = cv.get_n_splits(*arguments), cv.split(*arguments)
    elif _holds_labels(cv):
        labels = read_groups(cv, len(sample.X), "the fold in cv")
        names, fold_of = np.unique(labels, return_inverse=True)
        count, pairs = len(names), ((fold_of != k, fold_of == k) for k in range(len(names)))
    else:
        pairs = list(cv)
        count = len(pairs)
        if not all(isinstance(pair, Sized) and len(pair) == 2 for pair in pairs):
            raise InputError("each fold in cv must be a pair: the rows to train on, and to test")
    counted = None if sample.w is None else to_host(sample.w > 0)

    def checked() -> Iterator[Fold]:
        any_held_out = False
        for number, (train, test) in enumerate(pairs, 1):
            train, test = (_rows(part, len(sample.X), counted, number) for part in (train, test))
            if len(train) == 0:
                raise InputError(f"fold {number} of cv has no rows to train on")
            trains = np.zeros(len(sample.X), bool)
            trains[train] = True
            if len(both := test[trains[test]]):
                raise InputError(
                    f"fold {number} of cv both trains and tests on row number {both[0]}, "
                    "so it would not measure a test error"
                )
            if len(test):
                any_held_out = True
                yield train, test
        if not any_held_out:
            raise InputError("cv holds out no rows")

    return Folds(count, [checked()], f"cross-validation on {count} given splits")


def _holds_labels(cv: Any) -> bool:
    if isinstance(cv, list | tuple):
        return len(cv) > 0 and np.isscalar(cv[0])
    return hasattr(cv, "__len__") and getattr(cv, "ndim", 1) == 1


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
