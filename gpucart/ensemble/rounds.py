"""How a round of boosting gets its trees: from bins where they serve, and otherwise exactly."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gpucart.engine.binned import cutting_edges, suits_bins
from gpucart.ensemble.growth import EnsembleGrowth
from gpucart.ensemble.rare_levels import CommonLevels
from gpucart.ensemble.sampling import tree_seed
from gpucart.table.arrays import Array, namespace
from gpucart.tree.records import Grown


class RoundGrower:
    def __init__(self, growth: EnsembleGrowth, rows: np.ndarray | None) -> None:
        """The edges of bins come from these rows alone, so that a test never changes the model."""
        self._growth, self._binned = growth, None
        sample, job = replace(growth.sample, n_classes=0), growth.job(0, rows)
        if not (growth.settings._wants_bins and suits_bins(sample, job)):
            return
        if common := CommonLevels.of(sample, job):
            self._common, sample = common, common.applied(sample, growth.engine.place)
            self._binned = growth.engine.binned_grower(sample, cutting_edges(sample, rows), job)

    def grow(
        self, first: int, targets: list[Array], drawn: Array | None
    ) -> Iterator[tuple[Grown, Array]]:
        """Trees numbered from `first` on the rows where `drawn` is true, and all rows' leaves."""
        growth, numbered = self._growth, enumerate(targets, first)
        if self._binned:
            return (self._from_bins(y, drawn, tree_seed(growth.seed, i)) for i, y in numbered)
        rows = None if drawn is None else namespace(drawn).flatnonzero(drawn).astype(np.int32)
        trees = growth.grower.grow_all([growth.job(i, rows, target=y) for i, y in numbered])
        return ((tree, growth.engine.route(tree, growth.sample.X)) for tree in trees)

    def _from_bins(self, target: Array, drawn: Array | None, seed: int) -> tuple[Grown, Array]:
        assert self._binned
        tree, leaves = self._binned.grow(target, drawn, seed)
        self._common.restore(tree)
        return tree, leaves
