"""Least squares of the target on one dummy for each terminal node, with no constant.

No row has two dummies, so X'WX is diagonal: a node's estimate is its rows' weighted mean. Nothing
is taken from the tree but each row's NODE.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpucart.cart.model import TreeModel
from gpucart.errors import InputError
from gpucart.model.scoring import NODE, Scorer
from gpucart.targets.accuracy import Outcomes
from gpucart.targets.moments import RunningMoments
from gpucart.tree.results import ResultTable
from gpucart.validation.metrics import HeldOutTargets
from gpucart.validation.study import read_labelled

_SAME_R2 = 1e-9


@dataclass(frozen=True)
class LeastSquares:
    n_rows: int
    mean: float
    nodes: ResultTable  # leaf, n, estimate, se, t and p; NaN in a node that no row reached
    residual_df: int
    residual_se: float
    r2: float  # about the mean, as with a constant
    adjusted_r2: float
    uncentred_r2: float
    tree_r2: float  # 1 − the tree's training relative error

    @property
    def agrees(self) -> bool:
        both_undefined = np.isnan(self.r2) and np.isnan(self.tree_r2)
        return bool(both_undefined or abs(self.r2 - self.tree_r2) <= _SAME_R2)


def least_squares(
    model: TreeModel, X: Any, y: Any, weights: Any, device: str, n_jobs: int | None
) -> LeastSquares:
    regression, scorer = NodeRegression(model), Scorer(model, device, n_jobs)
    sample = read_labelled(model.schema, model.outcome_names, X, y, weights)
    rows = sample.all_if_none(sample.counted_rows())
    truth = HeldOutTargets.of(model.schema.target, sample, rows)
    node = model.scored_columns(scorer, sample.X)[NODE]
    regression.add(node, Outcomes(rows, truth.y, truth.w, None))
    return regression.solve()


class NodeRegression:
    """Takes the rows in batches."""

    def __init__(self, model: TreeModel) -> None:
        if not model.schema.target.is_least_squares:
            raise InputError(
                "least squares can only verify a regression tree grown by squared error; "
                "use `gpucart evaluate`"
            )
        self._model, self._moments = model, RunningMoments(model.tree.shape.n_leaves)

    def add(self, node: np.ndarray, outcomes: Outcomes) -> None:
        self._moments.add(node[outcomes.rows] - 1, outcomes.y, outcomes.w)

    def solve(self) -> LeastSquares:
        from scipy.special import stdtr

        sums, units, tree = self._moments, self._model.schema.units, self._model.tree
        n_rows, reached = int(sums.n.sum()), sums.n > 0
        if not n_rows:
            raise InputError("no row has both a target and a positive weight")
        mean, total = sums.pooled()
        df, residual = n_rows - int(reached.sum()), sums.squares.sum()
        with np.errstate(divide="ignore", invalid="ignore"):  # an exact fit has no finite t
            variance = residual / df if df else np.float64("nan")
            estimate = np.where(reached, sums.mean, np.nan)
            se = np.where(reached, np.sqrt(variance / sums.weight), np.nan)
            t = estimate / se
            risk = tree.nodes["risk"]
            return LeastSquares(
                n_rows,
                float(units.value(mean)),
                ResultTable(
                    leaf=np.arange(1, len(t) + 1),
                    n=sums.n.copy(),
                    estimate=units.value(estimate),
                    se=units.value(se),
                    t=t,
                    p=2 * stdtr(df, -np.abs(t)),
                ),
                df,
                float(units.value(np.sqrt(units.weight(variance)))),
                float(1 - residual / total),
                float(1 - variance * (n_rows - 1) / total),
                float(1 - residual / (total + sums.weight.sum() * mean**2)),
                float(1 - risk[tree.shape.size == 1].sum() / risk[0]),
            )
