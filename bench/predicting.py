"""Time predictions beside scikit-learn, LightGBM and XGBoost: `python -m bench.predicting`.

Every library fits its own model with the same settings, and is given the frame that it was fitted
on. scikit-learn's trees and forests take no categories, so they get a ready float32 array of codes,
whose making is not timed. XGBoost and LightGBM join the forests too, with `--all-forests`.
"""

import logging
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import click
import numpy as np
import pandas as pd

from bench import machine
from bench.accuracy.tables import TABLES, read_table
from bench.options import COUNT, names_option
from bench.tables import make_table

GENERATED = "friedman"
TARGETS = {"forest": 2, "boosting": 2, "one row of a frame": 5, "one row of an array": 2}
DEPTH, LEAF, TREE_DEPTH = 5, 5, 12
_TRAINING_SHARE = 0.6
_SECONDS = 0.15  # spent on repeats of one timing, of which there are at least three

Predictors = dict[str, Callable[[], object]]


@click.command(context_settings={"show_default": True})
@names_option("--tables", [GENERATED, *TABLES], f"{GENERATED},diamonds,TV16,flights")
@click.option("--rows", type=COUNT, default=50_000, help="At most; 40% are predicted.")
@click.option("--trees", type=COUNT, default=100, help="In a forest.")
@click.option("--rounds", type=COUNT, default=300, help="Of boosting.")
@click.option("--threads", type=COUNT, default=machine.cores())
@click.option("--all-forests", is_flag=True, help="Their fits take minutes.")
@click.option("--cpu-time", is_flag=True, help="For a busy machine, with --threads 1.")
def main(tables: list[str], rows: int, cpu_time: bool, **settings: Any) -> None:
    """Print each library's median time, and the fastest peer's over gpucart's."""
    warnings.simplefilter("ignore")
    logging.getLogger("gpucart").setLevel(logging.ERROR)
    clock = time.process_time if cpu_time else time.perf_counter
    click.echo(f"Hardware: {machine.hardware()}\nSettings: {settings}\n")
    click.echo("| Table | Job | gpucart | Peers | Ratio | Target |\n" + "| --- " * 6 + "|")
    for name in tables:
        X, y = _table(name, rows)
        for job, predictors in _jobs(X, y, **settings):
            times = {who: _median_time(predict, clock) for who, predict in predictors.items()}
            ours, target = times.pop("gpucart"), TARGETS[job.partition(":")[0]]
            peers = ", ".join(f"{who} {_spelled(seconds)}" for who, seconds in times.items())
            figures = f"{_spelled(ours)} | {peers} | {min(times.values()) / ours:.1f} | {target}"
            click.echo(f"| {name}, {len(X):,} × {X.shape[1]} | {job} | {figures} |")


def _table(name: str, rows: int) -> tuple[pd.DataFrame, np.ndarray]:
    if name == GENERATED:
        table = make_table(name, rows, 20)
        return pd.DataFrame(table.X).add_prefix("x"), table.y.astype(float)
    X, y = read_table(name)
    chosen = np.random.default_rng(0).permutation(len(y))[:rows]
    target = y.to_numpy(float) if pd.api.types.is_numeric_dtype(y) else pd.factorize(y)[0]
    return X.iloc[chosen], target[chosen]


def _jobs(
    X: pd.DataFrame, y: np.ndarray, trees: int, rounds: int, threads: int, all_forests: bool
) -> Iterator[tuple[str, Predictors]]:
    import lightgbm
    import sklearn.ensemble
    import sklearn.tree
    import xgboost

    import gpucart

    kind, n = "Classifier" if y.dtype.kind == "i" else "Regressor", int(len(y) * _TRAINING_SHARE)
    codes = X.apply(lambda c: c.cat.codes if c.dtype == "category" else c).to_numpy(np.float32)
    codes = np.ascontiguousarray(codes)

    def fitted(library: Any, family: str, table: Any = X, **settings: Any) -> Any:
        if library is not sklearn.tree:
            settings["n_jobs"] = threads
        return getattr(library, family + kind)(**settings).fit(table[:n], y[:n])

    def calls(rows: slice, **models: Any) -> Predictors:
        tables = {who: (codes if who == "sklearn" else X)[rows] for who in models}
        return {who: partial(model.predict, tables[who]) for who, model in models.items()}

    light = partial(fitted, lightgbm, "LGBM", verbosity=-1)
    extreme = partial(fitted, xgboost, enable_categorical=True)
    new, one, drawn = slice(n, None), slice(n, n + 1), 1 / 3

    alike: dict[str, Any] = {"n_estimators": trees, "min_samples_leaf": LEAF, "max_features": drawn}
    forests = {
        "gpucart": fitted(gpucart, "Forest", **alike),
        "sklearn": fitted(sklearn.ensemble, "RandomForest", codes, **alike),
    }
    if all_forests:
        alike = {"n_estimators": trees, "subsample": 0.632, "colsample_bynode": drawn}
        forests["lightgbm"] = light(
            boosting_type="rf",
            num_leaves=n // LEAF,
            min_child_samples=LEAF,
            subsample_freq=1,
            **alike,
        )
        forests["xgboost"] = extreme("XGBRF", max_depth=30, min_child_weight=LEAF, **alike)
    yield "forest", calls(new, **forests)

    alike = {"n_estimators": rounds, "max_depth": DEPTH, "learning_rate": 0.05}
    boosters = {
        "gpucart": fitted(gpucart, "Boosting", n_iter_no_change=None, **alike),
        "lightgbm": light(num_leaves=2**DEPTH, **alike),
    }
    yield "boosting", calls(new, xgboost=extreme("XGB", **alike), **boosters)

    # The smallest LightGBM model stands in for a forest, whose own would be no quicker.
    tree = fitted(gpucart, "CART", cv=None, max_depth=TREE_DEPTH)
    single = light(n_estimators=1, max_depth=TREE_DEPTH, num_leaves=2**TREE_DEPTH)
    forest = forests.get("lightgbm", single)
    yield "one row of a frame: tree", calls(one, gpucart=tree, lightgbm=single)
    yield "one row of a frame: forest", calls(one, gpucart=forests["gpucart"], lightgbm=forest)
    yield "one row of a frame: boosting", calls(one, **boosters)

    on_arrays = {
        "gpucart": fitted(gpucart, "CART", codes, cv=None, max_depth=TREE_DEPTH),
        "sklearn": fitted(sklearn.tree, "DecisionTree", codes, max_depth=TREE_DEPTH),
    }
    yield (
        "one row of an array: tree",
        {who: partial(model.predict, codes[one]) for who, model in on_arrays.items()},
    )


def _median_time(predict: Callable[[], object], clock: Callable[[], float]) -> float:
    times: list[float] = []
    while len(times) < 3 or sum(times[1:]) < _SECONDS:
        start = clock()
        predict()
        times.append(clock() - start)
    return float(np.median(times[1:]))


def _spelled(seconds: float) -> str:
    return f"{seconds * 1e3:.1f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.0f} µs"


if __name__ == "__main__":
    main()
