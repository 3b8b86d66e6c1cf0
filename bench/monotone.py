"""What monotone constraints cost: in held-out accuracy beside peers, and in the time of a fit."""

import logging
import time
from collections.abc import Callable
from typing import Any

import click
import lightgbm
import numpy as np
import pandas as pd
from sklearn import ensemble, tree

import gpucart
from bench import machine
from bench.accuracy.tables import Split, read_table, split_table
from bench.tables import make_table

# What the subject's own experts would ask for. In credit_data, the second class is "good".
_REAL = {
    "HMDA": {"pirat": 1, "lvrat": 1, "chist": 1, "mhist": 1},
    "credit_data": {"Seniority": 1, "Income": 1, "Assets": 1, "Debt": -1, "Amount": -1},
    "concrete": {"cement": 1, "water": -1, "age": 1},
}
_KINDS = {"tree": "CART", "forest": "Forest", "boosting": "Boosting"}
_LEAF = 20  # for scikit-learn's tree, which does not prune itself


def _predictions(model: Any, split: Split, X: Any, new_X: Any) -> np.ndarray:
    model.fit(X, split.y)
    return model.predict_proba(new_X) if split.classes else model.predict(new_X)


def _ours(kind: str, split: Split, directions: dict[str, int]) -> np.ndarray:
    make = getattr(gpucart, _KINDS[kind] + ("Classifier" if split.classes else "Regressor"))
    return _predictions(make(monotonic_cst=directions, device="cpu"), split, split.X, split.new_X)


def _peer(kind: str, split: Split, directions: dict[str, int]) -> np.ndarray:
    """scikit-learn's tree and forest; and LightGBM, stopped early as gpucart is, then refitted."""
    task, X, new_X = "Classifier" if split.classes else "Regressor", split.X, split.new_X
    if kind != "boosting":  # its constraints take no gaps
        X, new_X = (pd.get_dummies(own).fillna(X.median(numeric_only=True)) for own in (X, new_X))
    listed = [directions.get(name, 0) for name in X]
    if kind == "tree":
        model = getattr(tree, "DecisionTree" + task)(min_samples_leaf=_LEAF, random_state=0)
    elif kind == "forest":
        model = getattr(ensemble, "RandomForest" + task)(random_state=0)
    else:
        model = getattr(lightgbm, "LGBM" + task)(n_estimators=2000, learning_rate=0.05, n_jobs=1)
        model.set_params(monotone_constraints=listed, verbose=-1)
        n, stop = len(X) * 4 // 5, [lightgbm.early_stopping(50, verbose=False)]
        model.fit(X[:n], split.y[:n], eval_X=X[n:], eval_y=split.y[n:], callbacks=stop)
        return _predictions(model.set_params(n_estimators=model.best_iteration_), split, X, new_X)
    return _predictions(model.set_params(monotonic_cst=listed), split, X, new_X)


@click.group(help=__doc__)
def main() -> None:
    logging.getLogger("gpucart").setLevel(logging.ERROR)


_kinds = click.option(
    "--model", "kinds", multiple=True, default=list(_KINDS), type=click.Choice([*_KINDS])
)


@main.command(help="Held-out R², of the probabilities for classes, as a mean over splits.")
@click.option("--table", "names", multiple=True, default=list(_REAL), type=click.Choice([*_REAL]))
@click.option("--splits", default=5, show_default=True)
@_kinds
def accuracy(names: list[str], splits: int, kinds: list[str]) -> None:
    click.echo(f"{'':21}  gpucart: free  monotone    peer: free  monotone")
    for name in names:
        table = read_table(name)
        parts = [split_table(*table, seed) for seed in range(splits)]
        for kind in kinds:
            scores = [
                sum(part.r_squared(fit(kind, part, directions)) for part in parts) / splits
                for fit in (_ours, _peer)
                for directions in ({}, _REAL[name])
            ]
            click.echo("{:12} {:8} {:14.4f} {:9.4f} {:13.4f} {:9.4f}".format(name, kind, *scores))


@main.command(name="time", help="The best of some fits, taken in turn with and without.")
@click.option("--rows", default=200_000, show_default=True)
@click.option("--repeats", default=3, show_default=True)
@click.option("--device", default="cpu", show_default=True)
@click.option("--cpu-time", is_flag=True, help="Use one thread, and count only its time.")
@_kinds
def timing(rows: int, repeats: int, device: str, cpu_time: bool, kinds: list[str]) -> None:
    table = make_table("friedman", rows, 20)
    clock: Callable[[], float] = time.process_time if cpu_time else time.perf_counter
    # In Friedman's function, columns 3 and 4 rise, 0 and 1 mostly do, and from 5 on all is noise.
    cases = {"none": [0] * 20, "4 true": [1, 1, 0, 1, 1] + [0] * 15}
    cases |= {"4 false": [-d for d in cases["4 true"]], "all 20": [1] * 20}
    for kind in kinds:
        model = getattr(gpucart, _KINDS[kind] + "Regressor")(device=device)
        model.set_params(n_jobs=1 if cpu_time else machine.cores())
        if kind != "tree":
            model.set_params(n_estimators=10 if kind == "forest" else 100)
        best = dict.fromkeys(cases, np.inf)
        for name in [*cases] * repeats:
            started = clock()
            model.set_params(monotonic_cst=cases[name]).fit(table.X, table.y)
            best[name] = min(best[name], clock() - started)
        free = best.pop("none")
        added = ", ".join(f"{name} {seconds / free - 1:+.0%}" for name, seconds in best.items())
        click.echo(f"{kind}: {free:.2f} s unconstrained; with constraints: {added}")


if __name__ == "__main__":
    main()
