"""Send new rows through any model: one table, or the batches of one file."""

import logging
from typing import Any

import numpy as np

from gpucart.engine.base import Engine
from gpucart.engine.choice import check_device, choose_engine
from gpucart.model.fitted import FittedModel
from gpucart.table.arrays import Array, device_of
from gpucart.table.levels import OnUnseen
from gpucart.table.predictors import incomplete_columns, read_predictors
from gpucart.text import listed

PREDICTION, NODE = "PREDICTION", "NODE"
_MAX_NAMES = 5


def probability_names(classes: np.ndarray | None) -> list[str]:
    return [] if classes is None else [f"PROBABILITY_{label}" for label in classes.tolist()]


class Scorer:
    def __init__(
        self, model: FittedModel, device: str, n_jobs: int | None, on_unseen: OnUnseen | None = None
    ) -> None:
        self.model, self._device, self._n_jobs = model, check_device(device), n_jobs
        self._on_unseen, self._work = on_unseen, 0.0
        self._unnoted = model.columns_spared_surrogates()

    def __call__(self, X: Any) -> dict[str, np.ndarray]:
        """The new columns by name, among which is PREDICTION."""
        return self.model.scored_columns(self, self.read(X))

    def read(self, X: Any) -> Array:
        with device_of(X):
            return read_predictors(X, self.model.schema.columns, on_unseen=self._on_unseen)[0]

    def engine_for(self, matrix: Array, like: Engine | None = None) -> Engine:
        """`like` has begun on the same rows, so the new one must compute in the same place."""
        model, has_begun = self.model, self._work > 0
        if like is None:
            self._note_gaps(matrix)
            # No batch alone may be worth starting the compiled engine for, but a long file is.
            self._work += model.scoring_work(matrix)
        return choose_engine(
            like.name if like else self._device,
            self._n_jobs,
            matrix,
            self._work,
            may_copy=model.is_worth_copying_to_gpu,
            kernel=model.scoring_kernel,
            has_begun=has_begun,
        )

    def _note_gaps(self, matrix: Array) -> None:
        if self._unnoted is None or not self._unnoted.any():
            return
        with device_of(matrix):
            lacking = incomplete_columns(matrix) & self._unnoted
        self._unnoted = self._unnoted & ~lacking
        if names := list(map(self.model.schema.columns.name, np.flatnonzero(lacking).tolist())):
            logging.getLogger("gpucart").warning(
                "Values are missing in %s, but none were in training, so these rows take the "
                "heavier side. Fit with surrogates set to 'all' to use surrogates instead.",
                listed(names, _MAX_NAMES),
            )
