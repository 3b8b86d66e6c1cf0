"""Time the first default fit after installing, beside scikit-learn's tree with ten folds.

Each fit runs in a new process. The clock starts after the estimator is imported, so it counts
loading Numba, compiling and fitting.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time

import click

from bench import machine
from bench.jobs import FOLDS, MIN_SAMPLES_SPLIT
from bench.tables import make_table


def _fit(library: str, rows: int) -> None:
    from sklearn.model_selection import cross_val_score
    from sklearn.tree import DecisionTreeRegressor

    from gpucart import CARTRegressor

    table, started = make_table("friedman", rows, 20), time.perf_counter()
    if library == "gpucart":
        CARTRegressor().fit(table.X, table.y)
    else:  # on threads, which need no start-up. It tests one tree, and not a pruning sequence.
        from joblib import parallel_config

        tree = DecisionTreeRegressor(min_samples_split=MIN_SAMPLES_SPLIT)
        with parallel_config("threading"):
            cross_val_score(
                tree, table.X, table.y, cv=FOLDS, n_jobs=1 if library == "serial" else -1
            )
    click.echo(time.perf_counter() - started)


def _report(label: str, library: str, rows: int, cache: str) -> None:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    command = [sys.executable, "-m", "bench.first_run", "--rows", str(rows), "--child", library]
    seconds = float(subprocess.check_output(command, env=os.environ | {"NUMBA_CACHE_DIR": cache}))
    used = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    click.echo(f"{label}: {seconds:.1f} s ({used:.1f} s of CPU in all, with imports)")


@click.command(help=__doc__)
@click.option("--rows", default=100_000, show_default=True)
@click.option("--child", hidden=True)
def main(rows: int, child: str | None) -> None:
    if child:
        return _fit(child, rows)
    click.echo(f"Friedman, {rows:,} x 20, on {machine.cores()} cores")
    with tempfile.TemporaryDirectory() as cache:
        _report("gpucart, empty cache", "gpucart", rows, cache)
        _report("gpucart, next process", "gpucart", rows, cache)
        _report("scikit-learn, one fold at a time (its default)", "serial", rows, cache)
        _report("scikit-learn, folds on all cores", "parallel", rows, cache)


if __name__ == "__main__":
    main()
