"""Why this row? Each predictor's exact Shapley value, for one tree or many."""

from typing import Any

import numpy as np

from gpucart.engine.choice import EXPLAINING, choose_engine
from gpucart.engine.staged.stages import batches
from gpucart.errors import InputError
from gpucart.model.fitted import FittedModel
from gpucart.model.scoring import PREDICTION, Scorer
from gpucart.table.arrays import Array, namespace, to_host
from gpucart.text import literal
from gpucart.tree.tour import tour_of

_TOURED_BYTES = 4 << 20  # of trees at once; their tour takes about ten times as much


class Explainer(Scorer):
    def __init__(self, model: FittedModel, *how: Any) -> None:
        super().__init__(model, *how)
        self._sums, self._explaining_work = model.sums_of_leaves(), 0.0
        if not len(self._sums[0].trees.weights):
            raise InputError(
                "contributions need the training weight of each leaf, which an ensemble's file of "
                "format version 1 lacks; fit the model again"
            )

    def contributions(self, matrix: Array) -> np.ndarray:
        """(rows, sums, columns + 1), the last being the base."""
        n_rows, n_columns = matrix.shape
        n_leaves = sum(len(one.trees.amounts) for one in self._sums)
        has_begun = self._explaining_work > 0
        self._explaining_work += n_leaves * (80e-6 + 150e-9 * n_rows)  # batches add up
        engine = choose_engine(
            self._device,
            self._n_jobs,
            matrix,
            self._explaining_work,
            may_copy=True,
            kernels=(EXPLAINING,),
            has_begun=has_begun,
        )

        found = np.empty((n_rows, len(self._sums), n_columns + 1))
        with engine.running():
            placed = engine.place(matrix)
            for index, (trees, output, base) in enumerate(self._sums):
                out = namespace(placed).zeros((n_columns, n_rows))
                for run in batches(trees.tree_bytes, _TOURED_BYTES):
                    tour = tour_of(trees.part(run.start, run.stop), output)
                    engine.loops.add_contributions(tour, placed, out)
                    base += tour.base
                found[:, index, :-1], found[:, index, -1] = to_host(out).T, base
        return found


class ReasonScorer(Explainer):
    """Adds to the scored columns the predictors that moved each row most, either way."""

    def __init__(self, model: FittedModel, count: int, *how: Any) -> None:
        super().__init__(model, *how)
        columns = model.schema.columns
        self._count = min(count, columns.count)
        self._names = np.array([*map(columns.name, range(columns.count))], object)

    @property
    def explained(self) -> str:
        """What the effects are on, in words."""
        classes = self.model.schema.classes
        is_linked = self.model.link in ("softmax", "exponential")
        if classes is None:
            return "the logarithm of the prediction" if is_linked else "the prediction"
        if len(classes) > 2:
            return f"the {'score' if is_linked else 'probability'} of the predicted class"
        return f"the {'log odds' if is_linked else 'probability'} of {literal(classes[1])}"

    def __call__(self, X: Any) -> dict[str, np.ndarray]:
        matrix = self.read(X)
        added, found = self.model.scored_columns(self, matrix), self.contributions(matrix)
        explained, classes = np.zeros(len(found), int), self.model.schema.classes
        if classes is not None and len(classes) > 2:  # the predicted one
            codes = {label: code for code, label in enumerate(classes.tolist())}
            explained[:] = [codes[label] for label in added[PREDICTION].tolist()]
        effects = found[np.arange(len(found)), explained, :-1]
        order = np.argsort(-np.abs(effects), axis=1, kind="stable")[:, : self._count]
        for rank, columns in enumerate(order.T, 1):
            effect = effects[np.arange(len(effects)), columns]
            added[f"REASON_{rank}"] = np.where(effect != 0, self._names[columns], "")
            added[f"REASON_{rank}_EFFECT"] = effect
        return added
