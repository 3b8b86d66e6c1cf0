"""Small jobs that between them run every CPU kernel, and so fill the cache of compiled code.

`python -m gpucart.rehearsals NAME...` runs some. A kernel that none of them reaches fails a test.
"""

import gc
import importlib.util
import os
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from gpucart.cart.fitting import fit_tree
from gpucart.compiling import cache
from gpucart.compiling.ahead import end_with_parent
from gpucart.engine.base import no_report
from gpucart.engine.cpu.engine import CpuEngine
from gpucart.ensemble.fitting import fit_ensemble
from gpucart.model.contributions import Explainer
from gpucart.model.fitted import FittedModel
from gpucart.settings import ensembles
from gpucart.settings.tree import RegressionSettings
from gpucart.tree.sweep import FEWEST_TREES
from gpucart.validation.study import read_study

_HOW: dict[str, Any] = {"device": "cpu", "n_jobs": 1}


def _table(n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Its target is noise, which leaves the histogram filter many bins to look into."""
    rng = np.random.default_rng(0)
    return rng.random((n_rows, 3)), rng.random(n_rows)


def _tree(X: np.ndarray, y: np.ndarray, weights: Any = None, **more: Any) -> FittedModel:
    settings = RegressionSettings(**_HOW, cv=2, **more)
    return fit_tree(settings, read_study(settings, X, y, weights))


def _ensemble(kind: Any, X: np.ndarray, y: np.ndarray, **more: Any) -> FittedModel:
    settings = kind(**_HOW, n_estimators=FEWEST_TREES, **more)
    return fit_ensemble(settings, read_study(settings, X, y))


def small_tree() -> None:
    """What a large tree needs last, so that a helper and the fit itself share the work."""
    _tree(*_table(200))


def large_tree() -> None:
    CpuEngine(1).compile_testing()  # first, since fits move over as soon as subtrees are cached
    X, y = _table(100_000)
    _tree(X, y, max_depth=2)
    X = X * [20, 6, 20] // 1  # with ties, the best cuts lie between bins
    X[::5, 0] = np.nan
    _tree(X, y + (X[:, 2] < 9), 1 + y, max_depth=2, categorical_features=[1])


def boosting() -> None:
    X, y = _table(200)
    _ensemble(ensembles.BoostingRegressionSettings, X, y)
    _ensemble(ensembles.BoostingClassificationSettings, X, y * 3 // 1)


def monotone() -> None:
    X, y = _table(200)
    _tree(X, y, monotonic_cst=[1, 0, -1])
    for kind in (ensembles.ForestRegressionSettings, ensembles.BoostingRegressionSettings):
        _ensemble(kind, X, y, monotonic_cst=[1, 0, -1])


def scoring() -> None:
    X, y = _table(1000)
    X[:, 1] = X[:, 1] * 6 // 1
    for model in (
        _ensemble(ensembles.BoostingRegressionSettings, X, y, max_depth=2),
        _ensemble(ensembles.ForestRegressionSettings, X, y, categorical_features=[1]),
    ):
        explainer = Explainer(model, "cpu", 1)
        explainer(X)
        explainer.contributions(X)


def absolute_error() -> None:
    X, y = _table(200)
    for weights in (None, 1 + y):
        _tree(X, y, weights, criterion="absolute_error", max_depth=2)


def cluster() -> None:
    """Two workers in this process split a table together, as if it were too large for either."""
    import dask.array
    from distributed import Client

    from gpucart.cart.growing import make_plan
    from gpucart.cluster import blocks, growth, local, partitions, reading, sums, workers

    (X, y), settings = _table(100_000), RegressionSettings(**_HOW, max_depth=1)
    parts = partitions.partitions_of(dask.array.from_array(X, (len(X) // 2, -1)), y=y)
    with local.local_cluster(2, 1, processes=False, protocol="tcp") as ours, Client(ours) as client:
        pool = workers.WorkerPool(client, "cpu", 1)
        spread = reading.read_table(pool, parts, blocks.Reader(settings._target, None))
        spread = replace(spread, budget=replace(spread.budget, subtree_rows=1, few_cells=1))
        plan, threads = make_plan(settings, spread.schema), CpuEngine(1).threads
        shared = growth.SharedGrowth(sums.SpreadRows(spread), plan, threads)
        shared.grow(spread.everything, False, no_report)


def rehearsals() -> dict[str, Callable[[], None]]:
    """Those that can run here, the longest first."""
    jobs = [small_tree, large_tree, boosting, absolute_error, scoring, monotone]
    if importlib.util.find_spec("distributed"):
        jobs.append(cluster)
    return {job.__name__: job for job in jobs}


def _give_up(reason: str) -> None:
    """Code that cannot be cached is of no use to another process, which may be waiting for it."""
    sys.exit(f"the cache cannot take the code ({reason}); NUMBA_CACHE_DIR moves the cache")


if __name__ == "__main__":
    end_with_parent()
    gc.disable()
    cache.on_failure = _give_up
    for name in sys.argv[1:]:
        rehearsals()[name]()
    os._exit(0)  # freeing the compiler's objects would take a core from the fit
