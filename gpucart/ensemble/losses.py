"""What boosting lowers. A loss says where scores start, how they move, and what they mean."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from gpucart.engine.arithmetic import log
from gpucart.engine.base import Engine
from gpucart.engine.ensemble.base import Loops
from gpucart.engine.ensemble.exponential import exp
from gpucart.ensemble.quantiles import group_quantiles
from gpucart.table.arrays import Array, namespace, to_host
from gpucart.targets import Target
from gpucart.targets.amounts import Medians
from gpucart.targets.rates import Rates
from gpucart.targets.tweedie import deviance_of_target, deviance_of_terms
from gpucart.tree.records import Grown

_LEAST_SHARE = 1e-15  # for a class that no training row has
# Where a class is all but ruled out, Newton's step for the log odds has no bound. This one already
# takes even odds to a probability that rounds to 1.
_LONGEST_STEP = 40.0
_LONGEST_LOG_STEP = 4.0  # the step for the log of a mean is linear in a ratio, so it overshoots
_WIDEST_LOG = 200.0  # of a mean in training, so that its products with targets stay finite
HIGHEST_EXPONENT = 700.0


class FittedTree(NamedTuple):
    """A tree that was grown on residuals. The arrays run along the whole table."""

    loops: Loops
    grown: Grown
    leaves: Array
    residuals: Array
    weight: Array | None
    drawn: Array | None  # whether it was grown on each row
    is_textbook: bool

    @property
    def drawn_weight(self) -> Array | None:
        if self.drawn is None:
            return self.weight
        return self.drawn.astype(np.float64) if self.weight is None else self.weight * self.drawn

    @property
    def slope(self) -> np.ndarray:
        """The weighted sum of the residuals, by leaf."""
        if self.is_textbook:  # one more pass, for the last bit of the models of version 1
            return self.sums(self.residuals)
        nodes = self.grown.nodes
        return nodes["value"] * nodes["weight"] * (nodes["size"] == 1)

    def sums(self, terms: Array) -> np.ndarray:
        """Weighted, by leaf."""
        nodes, weight = self.grown.nodes, self.drawn if self.weight is None else self.drawn_weight
        weighted = terms if weight is None else terms * weight
        return self.loops.group_sums(self.leaves, len(nodes), weighted, int(nodes["n"][0]))

    def credibility(self, penalty: float) -> np.ndarray:
        """The share of a node's own step that is left by so much weight with a step of 0."""
        weight = self.grown.nodes["weight"]
        return weight / (weight + penalty) if penalty else np.ones(len(weight))


class Steps(NamedTuple):
    """By node, but only the leaves' count."""

    length: np.ndarray  # how far its rows' scores move
    curvature: np.ndarray  # how dearly the loss pays for any other step


class BoostingLoss(Protocol):
    """Scores are (outputs, rows), and lie with the engine."""

    link: str = "identity"  # the name of `estimates`, for exported code

    @property
    def title(self) -> str: ...

    def first_scores(self, root_estimate: np.ndarray) -> np.ndarray:
        return root_estimate

    def estimates(self, loops: Loops, scores: Array) -> Array:
        return scores.copy()

    def truth(self, engine: Engine, y: Array) -> Any:
        """What `measure` needs of the targets."""
        return y

    def measure(self, loops: Loops, scores: Array, truth: Any) -> tuple[Any, Array]:
        """What `residuals` and `steps` need, and each row's loss."""

    def residuals(self, measured: Any, y: Array, output: int) -> Array: ...

    def steps(self, tree: FittedTree, measured: Any, penalty: float) -> Steps:
        """The penalty is in the units of the weights."""


class SquaredLoss(BoostingLoss):
    title = "Mean squared error"

    def measure(self, loops: Loops, scores: Array, truth: Array) -> tuple[Array, Array]:
        residuals = truth - scores[0]
        return residuals, residuals * residuals

    def residuals(self, measured: Array, y: Array, output: int) -> Array:
        return measured

    def steps(self, tree: FittedTree, measured: Array, penalty: float) -> Steps:
        nodes = tree.grown.nodes
        return Steps(nodes["value"] * tree.credibility(penalty), nodes["weight"] + penalty)


class LogLoss(BoostingLoss):
    title, link = "Log loss", "softmax"

    def first_scores(self, root_estimate: np.ndarray) -> np.ndarray:
        """Log odds against the first of two classes; of more, against their geometric mean."""
        logs = log(np.maximum(root_estimate, _LEAST_SHARE))
        return logs - (logs[0] if len(logs) == 2 else logs.cumsum()[-1] / len(logs))

    def estimates(self, loops: Loops, scores: Array) -> Array:
        any_labels = namespace(scores).zeros(scores.shape[1])
        return loops.softmax(scores, any_labels)[0]

    def measure(self, loops: Loops, scores: Array, truth: Array) -> tuple[Array, Array]:
        return loops.softmax(scores, truth)

    def residuals(self, measured: Array, y: Array, output: int) -> Array:
        return (y if len(measured) == 2 else y == output) - measured[output]  # of two, the second

    def steps(self, tree: FittedTree, measured: Array, penalty: float) -> Steps:
        """Newton's: for each leaf, the sum of w·(y − p) over the sum of w·p·(1 − p)."""
        size = namespace(measured).abs(tree.residuals)
        curvature = 1 - size
        curvature *= size
        slope = tree.slope
        curvature = np.maximum(tree.sums(curvature) + penalty, np.abs(slope) / _LONGEST_STEP)
        damping = 1.0 if len(measured) == 2 else (len(measured) - 1) / len(measured)
        return Steps(damping * slope / np.where(curvature > 0, curvature, 1.0), curvature)


@dataclass(frozen=True)
class TweedieLoss(BoostingLoss):
    """Scores are the logarithms of means, whose variance is in proportion to mean^power."""

    power: float  # 1 for Poisson, 2 for gamma
    title, link = "Mean deviance", "exponential"

    def first_scores(self, root_estimate: np.ndarray) -> np.ndarray:
        return np.maximum(log(root_estimate), -_WIDEST_LOG)

    def estimates(self, loops: Loops, scores: Array) -> np.ndarray:
        return exp(np.minimum(to_host(scores), HIGHEST_EXPONENT))

    def truth(self, engine: Engine, y: Array) -> tuple[Array, Array]:
        return y, engine.place(deviance_of_target(to_host(y), self.power))

    def measure(self, loops: Loops, scores: Array, truth: Any) -> tuple[Any, Array]:
        (y, own_part), xp = truth, namespace(scores)
        logs = xp.minimum(xp.maximum(scores[0], -_WIDEST_LOG), _WIDEST_LOG)
        observed = y * _powers(loops, logs, 1 - self.power)
        expected = _powers(loops, logs, 2 - self.power)
        deviance = own_part + deviance_of_terms(observed, expected, logs, self.power)
        return (observed - expected, expected), xp.maximum(deviance, 0.0)

    def residuals(self, measured: Any, y: Array, output: int) -> Array:
        return measured[0]

    def steps(self, tree: FittedTree, measured: Any, penalty: float) -> Steps:
        """Fisher's scoring. The penalty grows with the dispersion, so units do not matter."""
        curvature = tree.sums(measured[1])
        deviations = tree.residuals - float(tree.grown.nodes["value"][0])
        dispersion = tree.sums(deviations * deviations).cumsum()[-1] / curvature.cumsum()[-1]
        curvature = curvature + penalty * dispersion
        length = tree.slope / np.where(curvature > 0, curvature, 1.0)
        return Steps(np.minimum(length, _LONGEST_LOG_STEP), curvature)


def _powers(loops: Loops, logs: Array, exponent: float) -> Array:
    """exp(exponent · logs), as the odds of two classes, which every engine has a loop for."""
    xp = namespace(logs)
    if exponent == 0:
        return xp.ones(len(logs))
    scores = xp.zeros((2, len(logs)))
    scores[1] = logs * exponent
    shares, _ = loops.softmax(scores, scores[0])
    return shares[1] / shares[0]


@dataclass(frozen=True)
class QuantileLoss(BoostingLoss):
    """A tree is grown on the residuals' signs, and a leaf steps to their quantile."""

    target: Medians

    @property
    def title(self) -> str:
        return self.target.words.loss.capitalize()

    def measure(self, loops: Loops, scores: Array, truth: Array) -> tuple[Array, Array]:
        residuals = truth - scores[0]
        return residuals, self.target.loss_of(residuals)

    def residuals(self, measured: Array, y: Array, output: int) -> Array:
        return (measured > 0) * self.target.alpha - (measured < 0) * (1 - self.target.alpha)

    def steps(self, tree: FittedTree, measured: Array, penalty: float) -> Steps:
        n_nodes, alpha = len(tree.grown.nodes), self.target.alpha
        found = group_quantiles(tree.leaves, n_nodes, measured, tree.drawn_weight, alpha)
        return Steps(found * tree.credibility(penalty), tree.grown.nodes["weight"] + penalty)


def loss_for(target: Target) -> BoostingLoss:
    if isinstance(target, Rates):
        return TweedieLoss(target.power)
    if isinstance(target, Medians):
        return QuantileLoss(target)
    return LogLoss() if target.task == "classification" else SquaredLoss()
