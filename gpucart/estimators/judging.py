"""Ways to judge a fitted tree. Each takes the arguments that the tree was fitted with."""

from collections.abc import Sequence
from typing import Any

from gpucart.analysis.comparison import compare, default_rivals
from gpucart.analysis.stability import stability
from gpucart.analysis.verification import LeastSquares, least_squares
from gpucart.estimators.ensembles import EnsembleEstimator
from gpucart.estimators.tree import TreeEstimator
from gpucart.tree.results import ResultTable
from gpucart.validation.study import read_study


def compare_with_ensembles(
    tree: TreeEstimator,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    groups: Any = None,
    *,
    test: Any = None,
    ensembles: Sequence[EnsembleEstimator] | None = None,
) -> ResultTable:
    """The held-out error of `tree`, and of ensembles that train and test on the very same rows.

    Parameters
    ----------
    ensembles : list of estimators, optional
        They need not be fitted, and are not changed. By default, a forest and boosting.

    Returns
    -------
    ResultTable
        For each `model` its `error`, its `gain` over the tree, and that gain's `gain_se`.
    """
    model, study = tree._fitted, read_study(tree, X, y, sample_weight, groups, test=test)
    rivals = default_rivals(tree) if ensembles is None else ensembles
    return compare(model, study, tree, rivals).table()


def split_stability(
    tree: TreeEstimator,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    groups: Any = None,
    *,
    exposure: Any = None,
    n_samples: int = 100,
) -> ResultTable:
    """How often bootstrap samples choose each top split of `tree`."""
    model, study = tree._fitted, read_study(tree, X, y, sample_weight, groups, exposure)
    return stability(model, study, tree, n_samples)


def verify(tree: TreeEstimator, X: Any, y: Any, sample_weight: Any = None) -> LeastSquares:
    """Least squares of `y` on one dummy for each leaf of a regression tree.

    Returns
    -------
    LeastSquares
        With the table `nodes`, its `r2`, and whether that `agrees` with the tree's own `tree_r2`,
        as it must on the training rows.
    """
    return least_squares(tree._fitted, X, y, sample_weight, tree.device, tree.n_jobs)
