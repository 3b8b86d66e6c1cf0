"""The NumPy engine's face."""

from contextlib import AbstractContextManager, nullcontext

import numpy as np

from gpucart.engine.arithmetic import fixed_amount, fixed_scale, loss
from gpucart.engine.base import BinnedGrower, Job
from gpucart.engine.ensemble.reference import NumpyLoops
from gpucart.engine.reference.binned import NumpyBinnedGrower
from gpucart.engine.reference.growth import NumpyGrower
from gpucart.engine.reference.routing import FEW_WALKS, leaf_of, sides_at
from gpucart.engine.threads import Threads
from gpucart.table.arrays import Array, to_host
from gpucart.table.sample import Sample
from gpucart.tree.records import Grown


class NumpyEngine:
    name = "numpy"
    threads = Threads(1)
    loops = NumpyLoops()

    def running(self) -> AbstractContextManager[object]:
        return nullcontext()

    on_this_thread = on_own_stream = running

    def has_room_for(self, X: Array) -> bool:
        return True

    def place(self, array: Array) -> np.ndarray:
        return to_host(array)

    def grower(self, sample: Sample) -> NumpyGrower:
        return NumpyGrower(sample)

    def binned_grower(self, sample: Sample, edges: np.ndarray, job: Job) -> BinnedGrower:
        return NumpyBinnedGrower(self, sample, edges, job)

    def route(self, tree: Grown, X: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        rows = np.arange(len(X)) if rows is None else rows
        if len(rows) <= FEW_WALKS:
            return np.array([leaf_of(tree, X[row].tolist()) for row in rows.tolist()], np.int32)
        at, walking = np.zeros(len(rows), np.int32), np.arange(len(rows))
        while len(walking := walking[tree.routes["feature"][at[walking]] >= 0]):
            here = at[walking]
            goes_right = sides_at(tree, here, X, rows[walking])
            at[walking] = np.where(goes_right, tree.routes["right"][here], here + 1)
        return at

    def node_losses(
        self,
        tree: Grown,
        leaves: np.ndarray,
        sample: Sample,
        rows: np.ndarray,
        root: float,
        kind: int,
    ) -> np.ndarray:
        largest = np.zeros((len(tree.nodes), 3))
        sums = np.zeros((len(tree.nodes), 3), np.int64)
        n_rows, at = len(rows), np.zeros(len(rows), np.int32)
        while len(rows):  # one depth at a time, so a node sees all its rows at once
            y = sample.y[rows]
            exposure = 1.0 if sample.exposure is None else sample.exposure[rows]
            error = loss(kind, y, exposure, tree.nodes["value"][at])
            cost = error if sample.w is None else sample.w[rows] * error
            terms = np.column_stack([cost, cost * error, cost * loss(kind, y, exposure, root)])
            np.maximum.at(largest, at, terms)
            np.add.at(sums, at, fixed_amount(terms, fixed_scale(largest[at], n_rows)))
            rows, leaves, at = (array[at != leaves] for array in (rows, leaves, at))
            right = tree.routes["right"][at]
            at = np.where(leaves < right, at + 1, right)
        return sums / fixed_scale(largest, n_rows)
