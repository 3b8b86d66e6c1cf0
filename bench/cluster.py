"""A cluster against one process: python -m bench.cluster {overhead,traffic,memory}"""

import math
import os
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click
import dask
import dask.array as da
import numpy as np
from distributed import Client, wait

from bench.child import reset_peak_memory
from bench.machine import cores, hardware, proc_bytes
from gpucart import CARTRegressor
from gpucart.cluster import traffic as wire
from gpucart.cluster.local import local_cluster

_WARM_UP_ROWS = 600_000  # enough for shared nodes, so that every process loads all its code
_KINDS = "histograms", "finer histograms", "cells", "requests", "other", "rows", "trees"
_TABLES = "friedman", "noise"


def _sizes(columns: int, workers: int) -> Any:
    def decorate(command: Any) -> Any:
        for name, default in {"workers": workers, "depth": 10, "columns": columns}.items():
            command = click.option(f"--{name}", default=default)(command)
        return command

    return decorate


@click.group(context_settings={"show_default": True})
def main() -> None:
    """Each fits one regression tree with its surrogates and competitors, and no folds."""
    click.echo(hardware())


@contextmanager
def _client(workers: int, **options: Any) -> Iterator[Client]:
    threads = max(1, cores() // workers)
    with local_cluster(workers, threads, **options) as cluster, Client(cluster) as client:
        _fit(_made("noise", _WARM_UP_ROWS, 20, _WARM_UP_ROWS // workers // 2), depth=8)
        yield client


def _fit(table: Any, depth: int) -> CARTRegressor:
    return CARTRegressor(max_depth=depth, cv=None, device="cpu").fit(*table)


def _part(name: str, rows: int, columns: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(seed)
    X, y = rng.random((rows, columns), np.float32), rng.standard_normal(rows)
    if name == "friedman":
        a, b, c, d, e = X[:, :5].T
        y += 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e
    return X, y


def _made(name: str, rows: int, columns: int, part_rows: int) -> tuple[da.Array, da.Array]:
    """A table that each worker makes its own parts of."""
    X, y = [], []
    for seed, first in enumerate(range(0, rows, part_rows)):
        n = min(part_rows, rows - first)
        part = dask.delayed(_part)(name, n, columns, seed)
        X.append(da.from_delayed(part[0], (n, columns), np.float32))
        y.append(da.from_delayed(part[1], (n,), np.float64))
    return da.concatenate(X), da.concatenate(y)


def _cpu_seconds() -> float:
    return sum(os.times()[:2])


@main.command()
@click.option("--rows", default=10_000_000)
@_sizes(20, cores())
@click.option("--table", type=click.Choice(_TABLES), default="friedman")
@click.option("--repeats", default=3)
def overhead(rows: int, columns: int, depth: int, workers: int, table: str, repeats: int) -> None:
    """The best times of one process and of the workers, on the same cores and from memory."""
    with _client(workers, memory_limit=proc_bytes("meminfo", "MemTotal") // workers) as client:
        spread = dask.persist(*_made(table, rows, columns, -(-rows // (8 * workers))))
        wait(spread)
        tables = {"one process": dask.compute(*spread), f"{workers} workers": spread}
        _fit([array[:_WARM_UP_ROWS] for array in tables["one process"]], depth)

        def clocks() -> np.ndarray:
            workers_cpu = sum(client.run(_cpu_seconds).values())
            return np.array([time.perf_counter(), _cpu_seconds() + workers_cpu])

        best, models = dict.fromkeys(tables, np.full(2, np.inf)), {}
        for name in list(tables) * repeats:
            start = clocks()
            models[name] = _fit(tables[name], depth)
            best[name] = np.minimum(best[name], clocks() - start)
    one, many = (model.nodes() for model in models.values())
    if any(one[name].tobytes() != many[name].tobytes() for name in ("n", "threshold", "value")):
        raise click.ClickException("the trees differ")
    click.echo(f"{table}, {rows:,} × {columns}, depth {depth}: the same {len(one['n']):,} nodes")
    for name, (wall, cpu) in best.items():
        click.echo(f"{name:12} {wall:7.2f} s, {cpu:7.2f} s of CPU")
    alone, together = best.values()
    click.echo("overhead: {:.2f}x in time, {:.2f}x in CPU time".format(*together / alone))


@main.command()
@click.option("--rows", default=10_000_000)
@_sizes(20, 8)
@click.option("--table", "tables", type=click.Choice(_TABLES), multiple=True, default=_TABLES)
def traffic(rows: int, columns: int, depth: int, workers: int, tables: list[str]) -> None:
    """Megabytes sent in each step, and what they come to for a billion rows on as many workers."""
    with _client(workers):
        for name in tables:
            with wire.recorded() as steps:
                _fit(_made(name, rows, columns, -(-rows // (4 * workers))), depth)
            merged: dict[str, Counter[str]] = {}
            for step, counts in steps:
                merged.setdefault(step, Counter()).update(counts)
            merged["all"] = total = sum(merged.values(), Counter())
            click.echo(f"\n{name}, {rows:,} × {columns}, depth {depth}, {workers} workers, in MB\n")
            click.echo(f"| step | nodes | round trips | {' | '.join(_KINDS)} |")
            click.echo("| --- |" + " ---: |" * (2 + len(_KINDS)))
            for step, counts in merged.items():
                if counts.total():
                    sizes = " | ".join(f"{counts[kind] / 1e6:.2f}" for kind in _KINDS)
                    click.echo(
                        f"| {step} | {counts['nodes']} | {counts['round trips']} | {sizes} |"
                    )
            _project(total, merged["subtrees"]["rows"] if "subtrees" in merged else 0, rows)


def _project(total: Counter[str], moved: int, rows: int) -> None:
    """Nodes move at a fixed share of the table, so the shared levels stay the same."""
    growth = 1e9 / rows
    search = total["finer histograms"] + total["cells"]
    click.echo(
        f"\nProjection for 1,000,000,000 rows, if memory allows the same {total['round trips']} "
        f"round trips: {total['histograms'] / 1e6:,.0f} MB of histograms, which do not grow; "
        f"{moved * growth / 1e9:.0f} GB of rows between workers, which grow in proportion; and "
        f"about {search * math.sqrt(growth) / 1e9:.1f} GB of finer histograms and cells, if they "
        "grow as the square root."
    )


def _peak_bytes() -> int:
    return proc_bytes("self/status", "VmHWM")


@main.command()
@_sizes(50, 10)
@click.option("--limit", default=1500, help="Of each worker's memory, in MB.")
@click.option("--times", default=2.0, help="The size of the predictors, in such limits.")
def memory(columns: int, depth: int, workers: int, limit: int, times: float) -> None:
    """Each process's peak memory, on a table that is larger than one worker's limit."""
    rows = math.ceil(times * limit * 1e6 / (4 * columns))
    with _client(workers, memory_limit=limit * 10**6) as client:
        before = {"client and scheduler": reset_peak_memory(), **client.run(reset_peak_memory)}
        model = _fit(_made("friedman", rows, columns, rows // (16 * workers) + 1), depth)
        peaks = {"client and scheduler": _peak_bytes(), **client.run(_peak_bytes)}
    if peaks.keys() != before.keys():
        raise click.ClickException("a worker was restarted, so its peak is unknown")
    click.echo(
        f"friedman, {rows:,} × {columns} ({rows * columns * 4 / 1e6:,.0f} MB), depth {depth}: "
        f"{model.get_n_leaves():,} leaves on {workers} workers with a limit of {limit:,} MB each"
    )
    for number, (name, peak) in enumerate(peaks.items()):
        label = f"worker {number}" if number else name
        click.echo(f"{label:20} {peak / 1e6:6,.0f} MB at its peak, from {before[name] / 1e6:,.0f}")


if __name__ == "__main__":
    main()
