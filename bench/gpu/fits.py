"""Timed fits within this process."""

import time
from typing import Any

import click

from bench import learners, machine
from bench.jobs import Job
from bench.tables import CLASSES, LEVELS, Table

COLUMNS = 28
rows_option = click.option("--rows", type=click.IntRange(min=100), default=10_000_000)


def timed_fit(table: Table, workload: str, device: str, kind: str = "") -> tuple[Any, float]:
    """`kind` is the table's name. A fit ends by fetching its tree, so the GPU is then idle."""
    shape = CLASSES.get(kind, 0), len(LEVELS.get(kind, ()))
    learner = learners.gpucart(Job("gpucart", workload, "", *shape, machine.cores()), device)
    start = time.perf_counter()
    model = learner.fit(table)
    return model, time.perf_counter() - start
