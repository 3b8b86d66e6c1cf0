"""Time `contributions` beside LightGBM's `pred_contrib`, on models of the same size."""

import time
from collections.abc import Callable
from typing import Any

import click
import lightgbm
import pandas as pd

from bench import machine
from bench.tables import flights_file, make_table
from gpucart import BoostingRegressor

_ROUNDS, _DEPTH = 100, 6


def _best_seconds(work: Callable[..., object], *args: Any, **named: Any) -> float:
    times = []
    for _ in range(3):
        started = time.perf_counter()
        work(*args, **named)
        times.append(time.perf_counter() - started)
    return min(times)


def _flights() -> tuple[Any, Any]:
    flights = pd.read_csv(flights_file()).dropna(subset="arr_delay").sample(100_000, random_state=0)
    categories = flights[["carrier", "origin", "dest"]].astype("category")
    numbers = flights[["month", "day", "sched_dep_time", "dep_delay", "distance", "air_time"]]
    return numbers.join(categories), flights["arr_delay"]


@click.command(help=__doc__)
@click.option("--rows", default=10_000, show_default=True, help="How many are explained.")
def main(rows: int) -> None:
    friedman, cores = make_table("friedman", 100_000, 20), machine.cores()
    for name, (X, y) in {"Friedman": (friedman.X, friedman.y), "flights": _flights()}.items():
        size: dict[str, Any] = {"n_estimators": _ROUNDS, "max_depth": _DEPTH, "n_jobs": cores}
        ours = BoostingRegressor(device="cpu", n_iter_no_change=None, **size).fit(X, y)
        peer = lightgbm.LGBMRegressor(num_leaves=2**_DEPTH, verbose=-1, **size).fit(X, y)
        peer_leaves = sum(tree["num_leaves"] for tree in peer.booster_.dump_model()["tree_info"])
        own = _best_seconds(ours.contributions, X[:rows])
        other = _best_seconds(peer.predict, X[:rows], pred_contrib=True)
        click.echo(
            f"{name}: gpucart {own:.3f} s with {ours.get_n_leaves():,} leaves, "
            f"LightGBM {other:.3f} s with {peer_leaves:,}: {other / own:.1f}x"
        )


if __name__ == "__main__":
    main()
