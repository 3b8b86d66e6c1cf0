"""Send new rows through any model: one table, or the batches of one file."""

from typing import Any

import numpy as np

from gpucart.engine.base import Engine
from gpucart.engine.choice import Kernels, check_device, choose_engine
from gpucart.model.fitted import FittedModel
from gpucart.table.arrays import Array, device_of
from gpucart.table.levels import OnUnseen
from gpucart.table.predictors import read_predictors

PREDICTION, NODE = "PREDICTION", "NODE"
_ROWS_FOR_ONE_THREAD = 256  # counting the cores would take longer than scoring them


def probability_names(classes: np.ndarray | None) -> list[str]:
    return [] if classes is None else [f"PROBABILITY_{label}" for label in classes.tolist()]


class Scorer:
    def __init__(
        self, model: FittedModel, device: str, n_jobs: int | None, on_unseen: OnUnseen | None = None
    ) -> None:
        self.model, self._device, self._n_jobs = model, check_device(device), n_jobs
        self._on_unseen, self._work, self._has_scored = on_unseen, 0.0, False

    def __call__(self, X: Any) -> dict[str, np.ndarray]:
        """The new columns by name, among which is PREDICTION."""
        return self.model.scored_columns(self, self.read(X))

    def read(self, X: Any) -> Array:
        with device_of(X):
            return read_predictors(X, self.model.schema.columns, on_unseen=self._on_unseen)[0]

    def engine_for(
        self, matrix: Array, like: Engine | None = None, kernels: Kernels = ()
    ) -> Engine:
        """`like` has begun on the same rows, so the new one must compute in the same place.

        `kernels` are all that the job will call, if they are not the model's usual ones.
        """
        model, has_begun, self._has_scored = self.model, self._has_scored, True
        if like is None:
            # No batch alone may be worth starting the compiled engine for, but a long file is.
            self._work += model.scoring_work(matrix)
        return choose_engine(
            like.name if like else self._device,
            self._n_jobs if len(matrix) > _ROWS_FOR_ONE_THREAD else 1,
            matrix,
            self._work,
            may_copy=model.is_worth_copying_to_gpu,
            kernels=kernels or model.scoring_kernels,
            has_begun=has_begun,
        )
