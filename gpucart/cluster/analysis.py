"""The fit of any model on a table that lies on a cluster, and `cart.fitting` for such a table."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpucart.cart.fitting import TreeFit, concluded
from gpucart.cart.growing import GrowthPlan, TreeGrowth, make_plan
from gpucart.cart.model import TreeModel
from gpucart.checks import is_whole
from gpucart.cluster.blocks import Reader
from gpucart.cluster.copies import find_spread_copies
from gpucart.cluster.dealing import SpreadShuffler, labelled_folds
from gpucart.cluster.ensembles import fit_spread_ensemble
from gpucart.cluster.growth import SharedGrowth, WholeGrowth, fits_every_worker
from gpucart.cluster.partitions import partitions_of
from gpucart.cluster.reading import read_table
from gpucart.cluster.sums import SpreadRows
from gpucart.cluster.table import Picked, SpreadTable
from gpucart.cluster.workers import ClientEngine, WorkerPool, current_client
from gpucart.engine.choice import count_threads
from gpucart.ensemble.fitting import check_validation_form, in_validation_sample
from gpucart.ensemble.model import Ensemble
from gpucart.errors import InputError
from gpucart.model.memory import check_tree_size
from gpucart.progress import Progress
from gpucart.settings.common import Settings
from gpucart.settings.ensembles import EnsembleSettings
from gpucart.settings.tree import TreeSettings
from gpucart.targets import TARGETS
from gpucart.targets.amounts import Medians
from gpucart.targets.reading import Schema, check_test_form, in_test_sample
from gpucart.validation.copies import Copies
from gpucart.validation.folds import Folds, holds_labels
from gpucart.validation.study import Study, plan_study

Partitions = list[Any]  # each is what `read_block` is given, or a lazy value of that


def fit_on_cluster(
    settings: Settings,
    X: Any,
    y: Any,
    weights: Any = None,
    groups: Any = None,
    exposure: Any = None,
    test: Any = None,
    validation: Any = None,
) -> Any:
    """For Dask arrays and data frames, on the current client. The settings say which model."""
    settings._check()
    check_distributable(settings)
    current_client()  # before anything is computed without one
    fold = None if settings.cv is None or is_whole(settings.cv) else settings.cv
    train = partitions_of(X, y=y, w=weights, exposure=exposure, group=groups, fold=fold)
    if test is not None:
        check_test_form(test)
        with in_test_sample():
            test = _labelled_partitions(*test)
    if validation is not None:
        check_validation_form(validation)
        with in_validation_sample():
            validation = _labelled_partitions(*validation)
    return fit_partitions(settings, train, test, validation)


def _labelled_partitions(X: Any, y: Any, weights: Any = None, exposure: Any = None) -> Partitions:
    return partitions_of(X, y=y, w=weights, exposure=exposure)


def check_distributable(settings: Settings) -> None:
    cv, what = settings.cv, settings._target.refused_by_clusters_as
    if isinstance(settings, EnsembleSettings) and isinstance(settings._target, Medians):
        what = None  # a worker has all the rows
    if settings.missing_values is not None:
        what = "missing_values"
    elif getattr(settings, "forced_splits", None) is not None:
        what = "forced_splits"
    elif settings.device == "numpy":
        what = "the numpy engine"
    elif not (cv is None or is_whole(cv) or holds_labels(cv)):
        what = "a splitter or a list of splits as cv, unlike a number or a fold for each row,"
    if what:
        raise InputError(f"{what} cannot be used on a cluster")


def fit_partitions(
    settings: Settings,
    train: Partitions,
    test: Partitions | None,
    validation: Partitions | None = None,
) -> TreeModel | Ensemble:
    """For settings that were checked."""
    engine = ClientEngine(count_threads(settings.n_jobs))
    with warnings.catch_warnings(), engine.running(), Progress() as progress:
        warnings.filterwarnings("ignore", "Sending large graph")  # trees, which cannot be smaller
        pool = WorkerPool(current_client(), settings.device, settings.n_jobs)
        table = read_table(pool, train, Reader(settings._target, settings.categorical_features))
        data = _ClusterData(table.schema, table)
        if isinstance(settings, EnsembleSettings):
            with in_validation_sample():
                watched = data.read_labelled(validation) if validation else None
            progress.announce("Fitting on the cluster")
            return fit_spread_ensemble(settings, plan_study(settings, data, test), watched)
        assert isinstance(settings, TreeSettings)
        plan, source = make_plan(settings, table.schema), SpreadRows(table)
        check_tree_size(len(table.everything), table.outline.n_classes, plan.recipe)
        study = plan_study(settings, data, test)
        growth: TreeGrowth
        if (study.folds or len(pool.workers) == 1) and fits_every_worker(table):
            growth, study = _started_whole(table, plan, study)
        else:
            growth = SharedGrowth(source, plan, engine.threads)
        tested = study.tested
        model = TreeFit(study, plan, engine, growth, source, SpreadRows(tested), progress).model()
    return concluded(model, settings, study)


@dataclass
class _ClusterData:
    schema: Schema
    train: SpreadTable
    groups: np.ndarray | None = None  # they lie with the workers

    def counted_rows(self, table: SpreadTable) -> Picked:
        return table.everything

    def read_labelled(self, partitions: Partitions) -> SpreadTable:
        reader = Reader(TARGETS[self.schema.target.name], None, self.schema.columns)
        return read_table(self.train.pool, partitions, reader, self.schema)

    def read_test(self, test: Partitions) -> SpreadTable:
        with in_test_sample():
            return self.read_labelled(test)

    def find_copies(self) -> Copies | None:
        return None if "group" in self.train.label_counts else find_spread_copies(self.train)

    def shuffler(self, copies: Copies | None) -> SpreadShuffler:
        return SpreadShuffler(self.train, copies)

    def given_folds(self, cv: Any) -> Folds:
        return labelled_folds(self.train)


def _started_whole(
    table: SpreadTable, plan: GrowthPlan, study: Study[SpreadTable]
) -> tuple[TreeGrowth, Study[SpreadTable]]:
    """The full data's tree grows beside those of the first repeat's folds."""
    growth = WholeGrowth(table, plan)
    if not study.folds:
        growth.start(study.train_rows, for_fold=False)
        return growth, study
    first, *others = study.folds.repeats
    first = list(first)  # dealing needs all the workers, so it must not wait behind a tree
    growth.start(study.train_rows, for_fold=False)
    repeats = [list(growth.started(first)), *map(growth.started, others)]
    return growth, replace(study, folds=replace(study.folds, repeats=repeats))
