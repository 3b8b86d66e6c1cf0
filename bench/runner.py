"""Run a job in its own process, under a memory cap and a time limit."""

import json
import os
import subprocess
import sys
import time
from dataclasses import asdict
from pathlib import Path

import click
import numpy as np

from bench.contenders import CONTENDERS
from bench.jobs import MIN_SAMPLES_SPLIT, Job, Result
from bench.machine import proc_bytes
from bench.tables import Table

HERE = Path(__file__).resolve().parent
# A child can fault in only some tens of megabytes between two looks.
POLL_SECONDS = 0.02
_LAST_LINES = 60


def run_job(job: Job, table: Table, memory_cap: float, time_limit: float) -> Result:
    """Return the job's measurements or its failure. The cap is in bytes, the limit in seconds."""
    folder = Path(job.folder)
    threads = dict.fromkeys(("OMP_NUM_THREADS", "NUMBA_NUM_THREADS"), str(job.threads))
    failure = run_child(_command(job), folder / "log.txt", memory_cap, time_limit, threads)
    if failure:
        return Result(job.contender, failure)
    loss = table.loss(np.fromfile(folder / "predictions.f64"))
    return Result(job.contender, loss=loss, **json.loads((folder / "result.json").read_text()))


def _command(job: Job) -> list[str]:
    contender = CONTENDERS[job.contender]
    if contender.learner:
        return [sys.executable, "-m", "bench.child", json.dumps(asdict(job))]
    depth = job.depth or contender.depth_cap
    numbers = (job.classes, depth, MIN_SAMPLES_SPLIT, job.folds or 0, job.repeats)
    more = (job.categories, *job.surrogates_and_competitors)
    return ["Rscript", str(HERE / "rpart.R"), job.folder, *map(str, numbers + more)]


def run_child(
    command: list[str], log: Path, memory_cap: float, time_limit: float, variables: dict[str, str]
) -> str | None:
    """Return how it failed, if it did. A crash's last words go to standard error."""
    with log.open("w") as file:
        child = subprocess.Popen(
            command, cwd=HERE.parent, env=os.environ | variables, stdout=file, stderr=file
        )
    try:
        failure = _watch(child, memory_cap, time_limit)
    finally:
        child.kill()
        child.wait()
    if failure is None and child.returncode:
        lines = log.read_text(errors="replace").strip().splitlines()
        click.echo("\n".join(lines[-_LAST_LINES:]), err=True)
        # Both Python and R may print more after the line that names the error.
        errors = [line for line in lines if "Error" in line] or lines
        failure = f"failed with status {child.returncode}: {''.join(errors[-1:]).strip()}"
    return failure


def fail_if_any(failures: int) -> None:
    if failures:
        raise click.ClickException(f"{failures} of the runs crashed or passed a limit.")


def _watch(child: subprocess.Popen, memory_cap: float, time_limit: float) -> str | None:
    """Wait until the child ends, or return the limit that it has passed.

    Resident memory is polled because an address-space rlimit breaks CUDA and thread pools.
    """
    deadline = time.monotonic() + time_limit
    while child.poll() is None:
        if proc_bytes(f"{child.pid}/status", "VmRSS") > memory_cap:
            return f"stopped at the memory cap of {memory_cap / 1e9:.3g} GB"
        if time.monotonic() > deadline:
            return f"stopped at the time limit of {time_limit:g} s"
        time.sleep(POLL_SECONDS)
    return None
