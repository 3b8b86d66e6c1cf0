"""One survival tree beside scikit-survival's SurvivalTree: `python -m bench.survival`.

Both grow to the same limits with no test, and work out each leaf's curve. SurvivalTree splits by
the log-rank test, whose cost grows with the number of distinct times, so these are whole days.
"""

import time
from collections.abc import Callable
from typing import Any

import click
import numpy as np

from bench.tables import make_table

TARGET_RATIO = 20


def make_patients(rows: int, columns: int, days: int) -> tuple[np.ndarray, np.ndarray]:
    """Friedman #1 sets the log of the hazard. Follow-up ends at random, by the last day."""
    table, rng = make_table("friedman", rows, columns), np.random.default_rng(1)
    hazard = np.exp((table.y - table.y.mean()) / table.y.std())
    happens, ends = rng.exponential(days / 2 / hazard), rng.uniform(0, days, rows)
    outcomes = [happens <= ends, np.ceil(np.minimum(happens, ends))]
    return table.X, np.rec.fromarrays(outcomes, dtype=[("event", "?"), ("days", "f8")])


def timed(fit: Callable[..., Any], *arguments: Any) -> tuple[float, float, Any]:
    """Seconds on the clock and of CPU, and the model."""
    start, cpu = time.perf_counter(), time.process_time()
    model = fit(*arguments)
    return time.perf_counter() - start, time.process_time() - cpu, model


@click.command(context_settings={"show_default": True})
@click.option("--rows", default=30_000)
@click.option("--columns", default=20, type=click.IntRange(5))
@click.option("--days", default=1825, help="The longest follow-up.")
@click.option("--depth", default=8)
@click.option("--threads", default=2, help="Of gpucart; SurvivalTree has one.")
@click.option("--repeats", default=2, help="The fastest counts.")
def main(rows: int, columns: int, days: int, depth: int, threads: int, repeats: int) -> None:
    """Time the fits, and judge them by Harrell's concordance on 20,000 other rows."""
    from sksurv.tree import SurvivalTree

    from gpucart import CARTSurvival
    from gpucart.targets.concordance import concordance

    limits: dict[str, Any] = {"max_depth": depth, "min_samples_leaf": 15, "min_samples_split": 30}

    def ours(X: np.ndarray, y: np.ndarray) -> Any:
        bare: dict[str, Any] = {"cv": None, "max_surrogates": 0, "max_competitors": 0}
        model = CARTSurvival(**limits, **bare, device="cpu", n_jobs=threads).fit(X, y)
        model.curves()
        return model

    fits = {"gpucart": ours, "scikit-survival": SurvivalTree(**limits, random_state=0).fit}
    X, y = make_patients(rows + 20_000, columns, days)
    ours(X[:rows], y[:rows])  # so that no compiling is timed
    runs = [[timed(fit, X[:rows], y[:rows]) for fit in fits.values()] for _ in range(repeats)]
    best = [min(repeated, key=lambda run: run[0]) for repeated in zip(*runs, strict=True)]
    click.echo("| Library | Seconds | CPU seconds | Ratio | Concordance |\n" + "| --- " * 5 + "|")
    for name, (seconds, cpu, model) in zip(fits, best, strict=True):
        risk, new = model.predict(X[rows:]), y[rows:]
        score = concordance(new["days"], new["event"], risk, np.ones(len(risk)))
        click.echo(
            f"| {name} | {seconds:.2f} | {cpu:.2f} | {seconds / best[0][0]:.1f} | {score:.3f} |"
        )
    click.echo(f"\nThe aim on two cores is a ratio of at least {TARGET_RATIO}.")


if __name__ == "__main__":
    main()
