"""Which rows each fold trains on and holds out."""

import copy
from collections.abc import Callable, Iterable, Iterator, Sized
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol

import numpy as np

from gpucart.engine.draws import hashed, seed_key
from gpucart.errors import InputError
from gpucart.table.arrays import Array, namespace, to_host
from gpucart.table.sample import Sample
from gpucart.table.vectors import read_groups
from gpucart.targets.rows import Selection

Fold = tuple[Selection, Selection]  # rows to train on, and to hold out
Place = Callable[[np.ndarray], Array]
PileOf = Callable[
    [np.ndarray], np.ndarray
]  # from places in the shuffled order to folds, or other piles


@dataclass(frozen=True)
class Folds:
    count: int
    repeats: list[Iterable[Fold]]  # made one at a time, since each fold is as long as the table
    method: str
    # For rows that can be dealt on a GPU: the same folds, dealt where `Engine.place` puts arrays.
    dealt_at: Callable[[Place], "Folds"] | None = None


@dataclass(frozen=True)
class _Repeat:
    """Folds that are made afresh each time they are asked for, so that a study can be reused."""

    folds: Callable[[], Iterator[Fold]]

    def __iter__(self) -> Iterator[Fold]:
        return self.folds()


class Shuffler(Protocol):
    """Deals out the rows that count, or whole groups of them."""

    @property
    def size(self) -> int: ...

    @property
    def group_sizes(self) -> np.ndarray | None:
        """Rows by group, in the order of the groups' labels; None if single rows are dealt."""

    def deal(self, seed: int, repeat: int, pile_of: PileOf, n_piles: int) -> Iterator[Fold]:
        """Shuffle, put each row on the pile of its place, and hold out each pile in turn."""


def deal_folds(shuffler: Shuffler, n_folds: int, n_repeats: int, seed: int) -> Folds | None:
    """With fewer rows than folds, each is held out alone. A single row cannot be, hence None."""
    _check_groups(shuffler)
    n_folds = min(n_folds, shuffler.size)
    if n_folds < 2:
        return None
    method = f"{n_folds}-fold cross-validation"
    if n_repeats > 1:
        method += f", {n_repeats} times over"

    def dealt(shuffler: Shuffler) -> Folds:
        pile_of = partial(_in_turn, n_folds)
        repeats = (
            _Repeat(partial(shuffler.deal, seed, i, pile_of, n_folds)) for i in range(n_repeats)
        )
        return Folds(n_folds * n_repeats, list(repeats), method)

    if isinstance(shuffler, LocalShuffler):
        return replace(dealt(shuffler), dealt_at=lambda place: dealt(shuffler.moved(place)))
    return dealt(shuffler)


def deal_test_rows(shuffler: Shuffler, fraction: float, seed: int) -> Fold:
    _check_groups(shuffler)
    pile_of: PileOf = partial(_passed_over, fraction)
    if (sizes := shuffler.group_sizes) is not None:
        by_place = sizes[np.argsort(group_places(shuffler.size, seed, 0))]
        pile_of = partial(np.take, ~_groups_to_fill(by_place, fraction * int(sizes.sum())))
    train, test = next(shuffler.deal(seed, 0, pile_of, 2))
    if not (len(train) and len(test)):
        side = "test" if len(train) else "train"
        raise InputError(f"a test_fraction of {fraction:g} leaves no rows to {side} on")
    return train, test


def _check_groups(shuffler: Shuffler) -> None:
    if shuffler.group_sizes is not None and shuffler.size < 2:
        raise InputError("testing needs at least two groups, but there is only one")


def _in_turn(n_folds: int, place: np.ndarray) -> np.ndarray:
    return place % n_folds


def _passed_over(fraction: float, place: np.ndarray) -> np.ndarray:
    """False at evenly spaced places, which make up the fraction."""
    return np.floor((place + 1) * fraction + 0.5) <= np.floor(place * fraction + 0.5)


def _groups_to_fill(sizes: np.ndarray, room: float) -> np.ndarray:
    """In order, each group that still fits; then the smallest left, if that comes closer."""
    taken = np.zeros(len(sizes), bool)
    for group, size in enumerate(sizes.tolist()):
        if size <= room:
            taken[group], room = True, room - size
    smallest = np.where(taken, np.inf, sizes).argmin()
    taken[smallest] |= sizes[smallest] <= 2 * room
    return taken


def shuffle_keys(numbers: Array, seed: int, repeat: int) -> Array:
    """For the rows or groups with these numbers. No two keys are equal."""
    return hashed(seed_key(seed)[0], numbers.astype(np.uint64) + (repeat << 32))


def places(keys: Array, classes: Array | None) -> Array:
    """Each key's place once shuffled. Classes follow one another, so dealing in turn stratifies."""
    xp = namespace(keys)
    order = xp.argsort(keys)
    if classes is not None:
        order = order[xp.argsort(classes[order], kind="stable")]
    place = xp.empty(len(keys), np.int32)
    place[order] = xp.arange(len(keys), dtype=np.int32)
    return place


def group_places(n_groups: int, seed: int, repeat: int) -> np.ndarray:
    return places(shuffle_keys(np.arange(n_groups), seed, repeat), None)


class LocalShuffler:
    """If the groups `are_copies`, their first rows are dealt as usual, and the rest follow."""

    def __init__(self, sample: Sample, groups: np.ndarray | None, are_copies: bool = False) -> None:
        self._rows, self._place = sample.counted_rows(), np.asarray
        self.size = len(sample.X if self._rows is None else self._rows)
        self.group_sizes = self._group_of = self._classes = self._firsts = None
        counted = slice(None) if self._rows is None else self._rows
        if groups is not None and are_copies:
            _, self._firsts, self._group_of = np.unique(
                groups[counted], return_index=True, return_inverse=True
            )
            self.size = len(self._firsts)
            if sample.n_classes:
                self._classes = sample.labels.y[counted][self._firsts]
        elif groups is not None:
            _, self._group_of, self.group_sizes = np.unique(
                groups[counted], return_inverse=True, return_counts=True
            )
            self.size = len(self.group_sizes)
        elif sample.n_classes:
            self._classes = sample.labels.y[counted]

    def moved(self, place: Place) -> "LocalShuffler":
        moved = copy.copy(self)
        moved._place = place  # type: ignore[assignment]
        return moved

    def deal(self, seed: int, repeat: int, pile_of: PileOf, n_piles: int) -> Iterator[Fold]:
        rows, classes, group_of, firsts = (
            None if array is None else self._place(array)
            for array in (self._rows, self._classes, self._group_of, self._firsts)
        )
        xp = namespace(self._place(np.empty(0)))
        numbers = xp.arange(self.size) if firsts is None else firsts
        piles = pile_of(places(shuffle_keys(numbers, seed, repeat), classes))
        piles = piles if group_of is None else piles[group_of]
        rows = xp.arange(len(piles), dtype=np.int32) if rows is None else rows
        for pile in range(n_piles):
            yield rows[piles != pile], rows[piles == pile]


def given_method(count: int) -> str:
    return f"cross-validation on {count} given splits"


def given_folds(sample: Sample, cv: Any, X: Any, y: Any, groups: np.ndarray | None) -> Folds:
    """The folds of a scikit-learn splitter, of (train, test) row numbers, or of row labels."""
    pairs: Callable[[], Iterable[Any]]
    if hasattr(cv, "split"):
        arguments = (X, to_host(y)) + (() if groups is None else (groups,))
        count, pairs = cv.get_n_splits(*arguments), partial(cv.split, *arguments)
    elif holds_labels(cv):
        labels = read_groups(cv, len(sample.X), "the fold in cv")
        names, fold_of = np.unique(labels, return_inverse=True)
        count, pairs = len(names), lambda: ((fold_of != k, fold_of == k) for k in range(count))
    else:
        listed = list(cv)
        count, pairs = len(listed), listed.copy
        if not all(isinstance(pair, Sized) and len(pair) == 2 for pair in listed):
            raise InputError("each fold in cv must be a pair: the rows to train on, and to test")
    counted = None if sample.w is None else to_host(sample.w > 0)

    def checked() -> Iterator[Fold]:
        any_held_out = False
        for number, (train, test) in enumerate(pairs(), 1):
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

    return Folds(count, [_Repeat(checked)], given_method(count))


def holds_labels(cv: Any) -> bool:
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
