"""The columns that a tree adds to new rows, which come in batches."""

from typing import Any

import numpy as np

from gpucart.cart.model import Model
from gpucart.engine.choice import ROUTING, check_device, choose_engine, routing_work
from gpucart.table.arrays import to_host
from gpucart.table.predictors import read_predictors

PREDICTION, NODE = "PREDICTION", "NODE"


def probability_names(classes: np.ndarray | None) -> list[str]:
    return [] if classes is None else [f"PROBABILITY_{label}" for label in classes.tolist()]


class TreeScorer:
    def __init__(self, model: Model, device: str, n_jobs: int | None) -> None:
        self._model, self._device, self._n_jobs = model, check_device(device), n_jobs
        self._work = 0.0
        tree = model.tree
        self.by_node = {
            PREDICTION: model.labelled(tree.nodes["value"]),
            NODE: tree.shape.leaf_numbers.astype(np.int32),
        }
        if names := probability_names(model.schema.classes):
            shares = np.ascontiguousarray(model.classification.probabilities(tree).T)
            self.by_node |= zip(names, shares, strict=True)

    def leaves(self, X: Any) -> np.ndarray:
        """Each row's leaf, by its place in the tree's preorder."""
        tree = self._model.tree
        matrix, _ = read_predictors(X, self._model.schema.columns)
        # No batch alone may be worth starting the compiled engine for, but a long file is.
        has_begun = self._work > 0
        self._work += routing_work(matrix, tree.shape.max_depth)
        engine = choose_engine(
            self._device,
            self._n_jobs,
            matrix,
            self._work,
            may_copy=False,
            kernel=ROUTING,
            has_begun=has_begun,
        )
        with engine.running():
            return to_host(engine.route(tree, engine.place(matrix)))

    def __call__(self, X: Any) -> dict[str, np.ndarray]:
        leaves = self.leaves(X).astype(np.intp)
        return {name: values.take(leaves) for name, values in self.by_node.items()}
