"""Measure the sizes that the CUDA engine and `device="auto"` should use."""

import click
import numpy as np

from bench.gpu.fits import COLUMNS, rows_option, timed_fit
from bench.jobs import MIN_SAMPLES_SPLIT, WORKLOADS, Job
from bench.options import COUNT, names_option
from bench.same_bits import assert_same_table
from bench.tables import Table, make_table
from bench.tuning import gpu_tuning, tuned
from gpucart.targets import TARGETS

_DEVICES = "cpu", "cuda"
_CLEAR_LEAD = 3.0  # seconds; larger tables would only take time


def _numbers(listed: str) -> list[int]:
    return [int(number) for number in listed.split(",")]


def _best_seconds(table: Table, workload: str, device: str, repeats: int) -> float:
    return min(timed_fit(table, workload, device)[1] for _ in range(repeats))


@click.command()
@rows_option
@names_option("--workloads", [name for name in WORKLOADS if name != "predict"], "depth-8,unlimited")
@click.option("--repeats", type=COUNT, default=3, help="Timed fits; the best counts.")
@click.argument("settings", nargs=-1, required=True, metavar="FIELD=A,B,C...")
def sweep(rows: int, workloads: list[str], repeats: int, settings: tuple[str, ...]) -> None:
    """Time the GPU with other values for fields of `Tuning`, one field at a time."""
    table = make_table("friedman", rows, COLUMNS).on_gpu()
    click.echo(f"friedman, {rows:,} × {COLUMNS}. By default: {gpu_tuning(table, 0)}")
    trials: list[dict[str, int]] = [{}]
    for field, _, values in (setting.partition("=") for setting in settings):
        trials += [{field: value} for value in _numbers(values)]
    for workload in workloads:
        click.echo(f"\n{WORKLOADS[workload]}")
        expected = timed_fit(table, workload, "cuda")[0].nodes()
        for sizes in trials:
            with tuned("cuda", **sizes):
                assert_same_table(timed_fit(table, workload, "cuda")[0].nodes(), expected)
                seconds = _best_seconds(table, workload, "cuda", repeats)
            label = "".join(f"{field}={value}" for field, value in sizes.items()) or "default"
            click.echo(f"  {label:<28}{seconds:>10.4f} s")


@click.command()
@click.option("--rows", type=_numbers, default="10000,30000,100000,300000,1000000,3000000,10000000")
@click.option("--repeats", type=COUNT, default=2, help="Timed fits; the best counts.")
def crossover(rows: list[int], repeats: int) -> None:
    """Find the work from which the GPU beats all cores, for a table in host memory.

    Starting an engine is counted too, so run this after the code has been compiled and cached.
    """
    from gpucart.engine.choice import _GPU_FROM

    tables, start = [make_table("friedman", count, COLUMNS) for count in sorted(rows)], {}
    for device in _DEVICES:
        first, second = (timed_fit(tables[0], "surrogates", device)[1] for _ in range(2))
        start[device] = max(first - second, 0)
        click.echo(f"Starting the {device} engine takes {start[device]:.2f} s.")
    delay = start["cuda"] - start["cpu"]
    for workload in ("depth-8", "surrogates", "analysis"):
        click.echo(f"\n{WORKLOADS[workload]}\n{'rows':>12}{'work':>10}{'cpu s':>10}{'cuda s':>10}")
        works, leads = [], []
        for table in tables:
            cpu, cuda = (_best_seconds(table, workload, device, repeats) for device in _DEVICES)
            works.append(_work(table, workload))
            leads.append(cpu - cuda)
            click.echo(f"{len(table.X):>12,}{works[-1]:>10.1f}{cpu:>10.3f}{cuda:>10.3f}")
            if leads[-1] > max(delay, 0) + _CLEAR_LEAD:
                break
        for when, lag in (("Once started", 0), ("In a new process", delay)):
            least = wins_from(works, np.array(leads) - lag)
            verdict = "at no size tried" if least is None else f"from a work of {least:.1f}"
            click.echo(f"  {when}, the GPU wins {verdict}.")
    click.echo(f"\nDevice auto takes it from a work of {_GPU_FROM:g} (engine/choice.py).")


def wins_from(works: list[float], leads: np.ndarray) -> float | None:
    """The least of the ascending works from which every lead is positive."""
    return next((work for first, work in enumerate(works) if (leads[first:] > 0).all()), None)


def _work(table: Table, workload: str) -> float:
    """As `device="auto"` reckons it."""
    from gpucart.engine.arithmetic import SQUARED_ERROR
    from gpucart.engine.base import Recipe
    from gpucart.engine.choice import fitting_work
    from gpucart.targets.reading import read_training

    job = Job("gpucart", workload, "", 0)
    sample, _ = read_training(table.X, table.y, None, None, TARGETS["squared"])
    recipe = Recipe(SQUARED_ERROR, job.depth or len(table.X), MIN_SAMPLES_SPLIT, 1)
    return fitting_work(sample, 1 + (job.folds or 0), recipe)
