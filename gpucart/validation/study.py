"""A study: a table that was read once, and which of its rows train and test. Any model takes it."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from gpucart.checks import is_whole
from gpucart.engine.base import Engine
from gpucart.engine.timing import timed
from gpucart.errors import InputError
from gpucart.settings.common import Settings, draw_seed
from gpucart.table.alignment import check_row_order, index_of
from gpucart.table.arrays import adopted, device_of, on_device
from gpucart.table.marks import as_marks
from gpucart.table.sample import Sample
from gpucart.table.vectors import read_groups
from gpucart.targets.marked import OutcomeNames, without_marked_targets
from gpucart.targets.reading import (
    Schema,
    check_test_form,
    in_test_sample,
    read_held_out,
    read_training,
)
from gpucart.targets.rows import Selection
from gpucart.validation.copies import Copies, find_copies
from gpucart.validation.folds import (
    Fold,
    Folds,
    LocalShuffler,
    Shuffler,
    deal_folds,
    deal_test_rows,
    given_folds,
)

Table = TypeVar("Table")  # a `Sample`, or a cluster's table


@dataclass(frozen=True)
class Study(Generic[Table]):
    """It is tested by `folds`, or on the `test_rows` of `test`, or not at all."""

    schema: Schema
    train: Table
    train_rows: Selection
    groups: np.ndarray | None  # by row, if they lie on this machine
    folds: Folds | None = None
    test: Table | None = None  # which may be `train` itself
    test_rows: Selection = None
    copies: Copies | None = None  # if there are any, they make up the groups

    @property
    def notes(self) -> tuple[str, ...]:
        return (self.copies.note(),) if self.copies else ()

    @property
    def tested(self) -> Table:
        return self.test or self.train

    @property
    def n_fits(self) -> int:
        return 1 + (self.folds.count if self.folds else 0)

    def trials(self) -> Iterator[Fold]:
        """The rows to train on, and the rows of `tested` to hold out."""
        if self.folds:
            yield from itertools.chain(*self.folds.repeats)
        elif self.test:
            yield self.train_rows, self.test_rows

    def placed(self: "Study[Sample]", engine: Engine) -> "Study[Sample]":
        """With its tables where the running engine computes."""
        return self.changed(lambda sample: sample.moved(engine.place))

    def changed(self, change: Callable[[Table], Table]) -> "Study[Table]":
        train = change(self.train)
        test = train if self.test is self.train else self.test and change(self.test)
        return replace(self, train=train, test=test)


class TrainingData(Protocol[Table]):
    """What planning a test needs of the training table, wherever that lies."""

    schema: Schema
    train: Table
    groups: np.ndarray | None

    def counted_rows(self, table: Table) -> Selection: ...

    def read_test(self, test: Any) -> Table: ...

    def find_copies(self) -> Copies | None:
        """None if groups were given. Otherwise any that are found become the groups."""

    def shuffler(self, copies: Copies | None) -> Shuffler: ...

    def given_folds(self, cv: Any) -> Folds: ...


def plan_study(settings: Settings, data: TrainingData[Table], test: Any) -> Study[Table]:
    cv = settings.cv
    deals = test is None and bool(settings.test_fraction or (is_whole(cv) and cv))
    draws = settings._model_name != "tree"  # an ensemble holds out rows of its own
    looks = settings.group_copies and not settings._is_textbook and (deals or draws)
    copies = data.find_copies() if looks else None
    rows = data.counted_rows(data.train)
    study = Study(data.schema, data.train, rows, data.groups, copies=copies)
    if test is not None:
        if settings.test_fraction or settings.cv_repeats > 1:
            raise InputError("a test sample cannot be combined with test_fraction or cv_repeats")
        table = data.read_test(test)
        return replace(study, test=table, test_rows=data.counted_rows(table))
    seed = draw_seed(settings.random_state)
    if settings.test_fraction:
        train_rows, test_rows = deal_test_rows(data.shuffler(copies), settings.test_fraction, seed)
        return replace(study, train_rows=train_rows, test=data.train, test_rows=test_rows)
    if cv is None or (is_whole(cv) and cv == 0):
        return study
    if is_whole(cv):
        folds = deal_folds(data.shuffler(copies), int(cv), settings.cv_repeats, seed)
        return replace(study, folds=folds)
    return replace(study, folds=data.given_folds(cv))


def read_study(
    settings: Settings,
    X: Any,
    y: Any,
    weights: Any = None,
    groups: Any = None,
    exposure: Any = None,
    test: Any = None,
) -> Study[Sample]:
    """From the arguments of `fit`, for a table on this machine."""
    settings._check()
    X = adopted(X)
    with device_of(X), timed("checking input"):
        study = plan_study(settings, _LocalData(settings, X, y, weights, groups, exposure), test)
        study = _with_fitted_target(study)
    if study.test:
        return replace(study, test_rows=study.test.all_if_none(study.test_rows))
    return study


def _with_fitted_target(study: Study[Sample]) -> Study[Sample]:
    target = study.schema.target.fitted_to(study.train, study.train_rows)
    return replace(study.changed(target.prepared), schema=replace(study.schema, target=target))


def read_labelled(
    schema: Schema, names: OutcomeNames, X: Any, y: Any, weights: Any = None, exposure: Any = None
) -> Sample:
    """New rows in a model's codes and units. One whose target means missing weighs nothing."""
    check_row_order(index_of(X), y=y, w=weights, exposure=exposure)
    marks = schema.columns.marks
    with device_of(X):
        outcomes = without_marked_targets(marks, schema.target, names, y, weights, exposure)
        return read_held_out(schema, X, *outcomes)


class _LocalData:
    def __init__(
        self, settings: Settings, X: Any, y: Any, weights: Any, groups: Any, exposure: Any
    ) -> None:
        check_row_order(index_of(X), y=y, w=weights, exposure=exposure, group=groups)
        target, marks = settings._target, as_marks(settings.missing_values)
        outcomes = without_marked_targets(marks, target, OutcomeNames(), y, weights, exposure)
        self.train, self.schema = read_training(
            X, *outcomes, target, settings.categorical_features, marks
        )
        if isinstance(settings.missing_values, Mapping):
            for name in settings.missing_values:
                self.schema.columns.index(str(name), "missing_values")
        self.groups = None if groups is None else read_groups(groups, len(self.train.X))
        self._X, self._y, self._given_groups = X, y, self.groups  # as a splitter wants them

    def counted_rows(self, table: Sample) -> np.ndarray | None:
        return table.counted_rows()

    def read_test(self, test: Any) -> Sample:
        check_test_form(test)
        with in_test_sample():
            return read_labelled(self.schema, OutcomeNames(), *test)

    def find_copies(self) -> Copies | None:
        if self.groups is not None or not (copies := find_copies(self.train)):
            return None
        rows = self.train.all_if_none(self.train.counted_rows())
        self.groups = copies.as_groups(rows, len(self.train.X))
        return copies

    def shuffler(self, copies: Copies | None) -> Shuffler:
        return LocalShuffler(self.train, self.groups, are_copies=copies is not None)

    def given_folds(self, cv: Any) -> Folds:
        check_row_order(index_of(self._X), fold=cv)
        X = np.empty((len(self.train.X), 0)) if on_device(self._X) else self._X
        return given_folds(self.train, cv, X, self._y, self._given_groups)
