"""What boosting lowers. A loss says where scores start, how they move, and what they mean."""

from typing import Protocol

import numpy as np

from gpucart.engine.arithmetic import log
from gpucart.engine.ensemble.base import Loops
from gpucart.table.arrays import Array, namespace
from gpucart.tree.records import Grown

_LEAST_SHARE = 1e-15  # for a class that no training row has
# Where a class is all but ruled out, Newton's step for the log odds has no bound. This one already
# takes even odds to a probability that rounds to 1.
_LONGEST_STEP = 40.0


class BoostingLoss(Protocol):
    """Scores are (outputs, rows), and lie with the engine."""

    title: str
    link: str  # the name of `estimates`, for exported code

    def first_scores(self, root_estimate: np.ndarray) -> np.ndarray: ...

    def estimates(self, loops: Loops, scores: Array) -> Array: ...

    def measure(self, loops: Loops, scores: Array, y: Array) -> tuple[Array, Array]:
        """What `residuals` needs, and each row's loss."""

    def residuals(self, measured: Array, y: Array, output: int) -> Array: ...

    def steps(
        self,
        loops: Loops,
        tree: Grown,
        leaves: Array,
        residuals: Array,
        weight: Array,
        n_outputs: int,
    ) -> np.ndarray:
        """By node of a tree that was grown on the residuals: how far its rows' scores move."""


class SquaredLoss:
    title, link = "Mean squared error", "identity"

    def first_scores(self, root_estimate: np.ndarray) -> np.ndarray:
        return root_estimate

    def estimates(self, loops: Loops, scores: Array) -> Array:
        return scores.copy()

    def measure(self, loops: Loops, scores: Array, y: Array) -> tuple[Array, Array]:
        residuals = y - scores[0]
        return residuals, residuals * residuals

    def residuals(self, measured: Array, y: Array, output: int) -> Array:
        return measured

    def steps(
        self,
        loops: Loops,
        tree: Grown,
        leaves: Array,
        residuals: Array,
        weight: Array,
        n_outputs: int,
    ) -> np.ndarray:
        return tree.nodes["value"]


class LogLoss:
    title, link = "Log loss", "softmax"

    def first_scores(self, root_estimate: np.ndarray) -> np.ndarray:
        """Log odds against the first of two classes; of more, against their geometric mean."""
        logs = log(np.maximum(root_estimate, _LEAST_SHARE))
        return logs - (logs[0] if len(logs) == 2 else logs.cumsum()[-1] / len(logs))

    def estimates(self, loops: Loops, scores: Array) -> Array:
        any_labels = namespace(scores).zeros(scores.shape[1])
        return loops.softmax(scores, any_labels)[0]

    def measure(self, loops: Loops, scores: Array, y: Array) -> tuple[Array, Array]:
        return loops.softmax(scores, y)

    def residuals(self, measured: Array, y: Array, output: int) -> Array:
        return (y == output) - measured[output]

    def steps(
        self,
        loops: Loops,
        tree: Grown,
        leaves: Array,
        residuals: Array,
        weight: Array,
        n_outputs: int,
    ) -> np.ndarray:
        """Newton's: for each leaf, the sum of w·(y − p) over the sum of w·p·(1 − p)."""
        size = namespace(residuals).abs(residuals)
        curvature = 1 - size
        curvature *= size
        slope, curvature = (
            loops.group_sums(
                leaves,
                len(tree.nodes),
                t if weight is None else t * weight,
                int(tree.nodes["n"][0]),
            )
            for t in (residuals, curvature)
        )
        curvature = np.maximum(curvature, np.abs(slope) / _LONGEST_STEP)
        damping = 1.0 if n_outputs == 2 else (n_outputs - 1) / n_outputs
        return damping * slope / np.where(curvature > 0, curvature, 1.0)


LOSSES: dict[str, BoostingLoss] = {"squared_error": SquaredLoss(), "log_loss": LogLoss()}
