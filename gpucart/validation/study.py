"""Which rows train, and how the sequence is tested: by folds, by a sample, or not at all."""

from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from gpucart.checks import is_whole
from gpucart.errors import InputError
from gpucart.settings.tree import Settings, draw_seed
from gpucart.table.alignment import check_row_order, index_of
from gpucart.table.arrays import on_device
from gpucart.table.sample import Sample, Schema, read_test_sample
from gpucart.table.vectors import read_groups
from gpucart.targets.rows import Selection
from gpucart.validation.folds import (
    Folds,
    LocalShuffler,
    Shuffler,
    deal_folds,
    deal_test_rows,
    given_folds,
)

Table = TypeVar("Table")


@dataclass(frozen=True)
class Design(Generic[Table]):
    train_rows: Selection
    folds: Folds | None = None
    test: Table | None = None
    test_rows: Selection = None


class Dealer(Protocol[Table]):
    """What a design needs of the training table, wherever that lies."""

    train: Table

    def counted_rows(self, table: Table) -> Selection: ...

    def read_test(self, test: Any) -> Table: ...

    def deck(self) -> Shuffler: ...

    def given_folds(self, cv: Any) -> Folds: ...


def make_design(settings: Settings, dealer: Dealer[Table], test: Any) -> Design[Table]:
    cv, rows = settings.cv, dealer.counted_rows(dealer.train)
    if test is not None:
        if settings.test_fraction or settings.cv_repeats > 1:
            raise InputError("a test sample cannot be combined with test_fraction or cv_repeats")
        table = dealer.read_test(test)
        return Design(rows, test=table, test_rows=dealer.counted_rows(table))
    seed = draw_seed(settings.random_state)
    if settings.test_fraction:
        train_rows, test_rows = deal_test_rows(dealer.deck(), settings.test_fraction, seed)
        return Design(train_rows, test=dealer.train, test_rows=test_rows)
    if cv is None or (is_whole(cv) and cv == 0):
        return Design(rows)
    if is_whole(cv):
        return Design(rows, deal_folds(dealer.deck(), int(cv), settings.cv_repeats, seed))
    return Design(rows, dealer.given_folds(cv))


class LocalDealer:
    """`X` and `y` are the arguments of `fit`, which a splitter is handed."""

    def __init__(self, train: Sample, schema: Schema, X: Any, y: Any, groups: Any) -> None:
        check_row_order(index_of(X), group=groups)
        self.train, self._schema, self._X, self._y = train, schema, X, y
        self._groups = None if groups is None else read_groups(groups, len(train.X))

    def counted_rows(self, table: Sample) -> np.ndarray | None:
        return table.counted_rows()

    def read_test(self, test: Any) -> Sample:
        return read_test_sample(self._schema, test)

    def deck(self) -> Shuffler:
        return LocalShuffler(self.train, self._groups)

    def given_folds(self, cv: Any) -> Folds:
        check_row_order(index_of(self._X), fold=cv)
        X = np.empty((len(self.train.X), 0)) if on_device(self._X) else self._X
        return given_folds(self.train, cv, X, self._y, self._groups)
