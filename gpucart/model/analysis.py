"""Grow the largest tree, prune it to a sequence, test the sequence, and choose a tree."""

from numbers import Integral
from typing import Any

import numpy as np

from gpucart.engine.base import Engine
from gpucart.engine.choice import choose_engine, fitting_work
from gpucart.engine.timing import timed
from gpucart.model.model import Model
from gpucart.model.settings import Settings
from gpucart.progress import Progress
from gpucart.sequence.folds import Folds, dealt_folds, given_folds
from gpucart.sequence.held_out import HeldOutErrors, HeldOutLosses
from gpucart.sequence.pruning import Sequence
from gpucart.table.arrays import device_of, on_device
from gpucart.table.sample import Dataset, read_dataset
from gpucart.table.vectors import read_groups
from gpucart.tree.tree import Tree


def analyse(
    settings: Settings, X: Any, y: Any, weights: Any = None, groups: Any = None, test: Any = None
) -> Model:
    with device_of(X), timed("checking input"):
        data = read_dataset(X, y, weights, test, settings.classify)
        folds = None if data.test else _plan_folds(settings, data, X, groups)
    limits, n_trees = settings.limits, 1 + (folds.count if folds else 0)
    work = fitting_work(data.train.X, n_trees, limits.min_split, limits.max_depth)
    engine = choose_engine(settings.device, settings.n_jobs, data.train.X, work, may_copy=True)

    with engine.running(), Progress() as progress:
        sample = data.train.moved(engine.place)
        grower = engine.grower(sample)

        def grow(rows: np.ndarray | None, number: int) -> Tree:
            label = f"Growing tree {number + 1} of {n_trees}"
            return Tree.from_grown(
                grower.grow(
                    rows, limits, lambda done: progress.update(label, (number + done) / n_trees)
                )
            )

        tree = grow(sample.counted_rows(), 0)
        with timed("pruning"):
            sequence = Sequence.of(tree)
        del tree
        errors = None
        if data.test:
            errors = _test_sample_errors(engine, sequence, data)
        elif folds:
            losses = HeldOutLosses(engine, sequence, sample)
            for number, (train, held_out) in enumerate(folds.each, 1):
                losses.add_fold(grow(train, number), held_out)
            errors = losses.errors(folds.method, data.units)

    model = Model(data.columns, data.classes, data.units, sequence, errors, engine.name)
    return model.pruned(select=settings.select) if errors else model


def _plan_folds(settings: Settings, data: Dataset, X: Any, groups: Any) -> Folds | None:
    cv, n_rows = settings.cv, len(data.train.X)
    if cv is None or (isinstance(cv, Integral) and cv == 0):
        return None
    if groups is not None:
        groups = read_groups(groups, n_rows)
    if isinstance(cv, Integral):
        return dealt_folds(data.train, int(cv), settings.draw_seed(), groups)
    return given_folds(data.train, cv, np.empty((n_rows, 0)) if on_device(X) else X, groups)


def _test_sample_errors(engine: Engine, sequence: Sequence, data: Dataset) -> HeldOutErrors:
    assert data.test is not None
    sample = data.test.moved(engine.place)
    rows = sample.counted_rows()
    if rows is None:
        rows = np.arange(len(sample.X), dtype=np.int32)
    losses = HeldOutLosses(engine, sequence, sample)
    losses.add_test_sample(rows)
    return losses.errors(f"a test sample of {len(rows):,} rows", data.units)
