"""The definition of a binned tree: the exact method on bin numbers, in one scale."""

from dataclasses import dataclass, replace

import numpy as np

from gpucart.engine.arithmetic import fixed_amount, fixed_weight, node_mean
from gpucart.engine.base import Engine, Job, no_report
from gpucart.engine.binned import tree_scale, tree_scatter_scale
from gpucart.engine.reference.growth import Measured, NumpyGrower
from gpucart.engine.reference.problem import Problem
from gpucart.engine.staged.stages import MISSING_BIN
from gpucart.table.sample import Sample
from gpucart.tree.records import BELOW, Grown


class NumpyBinnedGrower:
    def __init__(self, engine: Engine, sample: Sample, edges: np.ndarray, job: Job) -> None:
        self._engine, self._X, self._edges, self._job = engine, sample.X, edges, job
        bins = np.column_stack(list(map(np.searchsorted, edges, sample.X.T)))
        self._binned = replace(sample, X=np.where(np.isnan(sample.X), np.nan, bins))

    def grow(
        self, target: np.ndarray, drawn: np.ndarray | None, seed: int
    ) -> tuple[Grown, np.ndarray]:
        rows = self._binned.all_if_none(None if drawn is None else np.flatnonzero(drawn))
        job = replace(self._job, rows=rows, target=target, seed=seed)
        w = 1.0 if job.weight is None else job.weight[rows]
        weight_scale = 1.0 if job.weight is None else tree_scale(np.max(w))
        amount_scale = tree_scale(np.abs(w * target[rows]).max())
        tree = _InOneScale(self._binned, weight_scale, amount_scale).grow(job, no_report)
        cuts = np.flatnonzero((tree.nodes["feature"] >= 0) & (tree.nodes["kind"] == BELOW))
        last_bins = np.minimum(tree.nodes["cut"][cuts], MISSING_BIN).astype(np.int64)
        tree.nodes["cut"][cuts] = self._edges[tree.nodes["feature"][cuts], last_bins]
        return tree, self._engine.route(tree, self._X)


@dataclass(frozen=True)
class _InOneScale(NumpyGrower):
    """Targets are not centred, since residuals lie about 0. No risk is measured."""

    weight_scale: float
    amount_scale: float

    def measure(self, job: Job, y: np.ndarray, w: np.ndarray) -> Measured:
        recipe, scales = job.recipe, (self.weight_scale, self.amount_scale)
        weights, amounts = fixed_weight(w, scales[0]), fixed_amount(w * y, scales[1])
        total, weight = amounts.sum(), weights.sum()
        problem = Problem(
            recipe.criterion,
            np.vstack([np.ones(len(y), np.int64), weights, amounts]),
            recipe.min_leaf,
            recipe.min_weight * float(self.weight_scale),
            job.class_unit,
            n_classes=0,
            scatter_scale=tree_scatter_scale(total / weight, len(y), job.weight is not None),
        )
        return Measured(problem, *scales, node_mean(0.0, total, weight, *scales), 0.0, np.zeros(0))

    def own_weight_scale(self, w: np.ndarray) -> float:
        return self.weight_scale
