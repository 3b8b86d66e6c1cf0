"""bench/gpu-check.sh fails when anything in it does. CI rehearses the whole of it."""

import os
import select
import signal
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

if sys.platform != "linux":
    pytest.skip("the benchmark reads /proc", allow_module_level=True)

from bench.gpu.__main__ import main
from bench.gpu.sizes import wins_from
from gpucart.engine.cuda import engine as cuda
from gpucart.engine.staged.growth import StagedGrower
from tests.support.tables import ROOT


@pytest.fixture
def start(tmp_path):
    def started(*arguments, **variables):
        given = os.environ | {"OUT": str(tmp_path / "out"), "PYTHON": sys.executable} | variables
        command = [ROOT / "bench" / "gpu-check.sh", *arguments]
        return subprocess.Popen(
            command, env=given, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )

    return started


@pytest.fixture
def program(tmp_path):
    """Writes a shell script that stands in for a program."""

    def write(name, body):
        (path := tmp_path / name).write_text(f"#!/bin/bash\n{body}\n")
        path.chmod(0o755)
        return str(path)

    return write


def archived(tmp_path):
    [path] = (tmp_path / "out").iterdir()
    with tarfile.open(path) as archive:
        files = (member for member in archive if member.isfile())
        return {Path(m.name).name: archive.extractfile(m).read().decode() for m in files}


def finish(process):
    output = process.communicate(timeout=120)[0]
    return process.returncode, output


def test_a_crashed_benchmark_child_fails_the_check(start, tmp_path):
    (tmp_path / "sklearn.py").write_text("import os; os.kill(os.getpid(), 9)")  # only they load it
    status, output = finish(start("--rehearse", "ensembles", "cpu", PYTHONPATH=str(tmp_path)))
    files = archived(tmp_path)
    assert status == 1
    assert files["summary.txt"].count("FAILED") == 2
    assert files["summary.txt"] in output
    for name in ("ensembles.log", "forest.json", "cpu.log", "cpu.json"):
        assert "failed with status -9" in files[name]


@pytest.mark.parametrize(
    ("body", "outcomes", "status"),
    [
        ("", ["passed", "passed"], 0),
        ("[[ $* != *scale* ]] || exit 77", ["skipped", "passed"], 0),
        ("[[ $* != *scale* ]] || exit 3", ["FAILED", "passed"], 1),
        ("[[ $* != *forest* ]] || exit 3", ["passed", "FAILED"], 1),  # the first of two commands
        ("[[ $* != *scale* ]] || sleep 100", ["FAILED:", "passed"], 1),
    ],
)
def test_each_steps_outcome(body, outcomes, status, start, program, tmp_path):
    process = start("scale", "ensembles", PYTHON=program("python", body), STEP_SECONDS="2")
    assert finish(process)[0] == status
    assert [line.split()[3] for line in archived(tmp_path)["summary.txt"].splitlines()] == outcomes


def test_output_streams_and_a_stopped_run_keeps_it(start, program, tmp_path):
    python = program("python", "[ $1 = -c ] || { echo working $$; sleep 100; }")
    process = start("scale", PYTHON=python)
    worker = os.pidfd_open(int(next(s for s in process.stdout if s.startswith("working"))[8:]))
    process.send_signal(signal.SIGTERM)
    assert finish(process)[0] == 130
    assert "working" in archived(tmp_path)["scale.log"]
    assert select.select([worker], [], [], 10)[0], "the step was left running"
    os.close(worker)


@pytest.mark.parametrize("tool", ["memcheck", "racecheck"])
def test_a_sanitizers_finding_fails_the_check(tool, start, program, tmp_path):
    program("compute-sanitizer", "exit 1")
    path = f"{tmp_path}:{os.environ['PATH']}"
    status, output = finish(start(tool, PYTHON=program("python", ""), PATH=path))
    assert status == 1
    assert all(part in output for part in (f"--tool {tool}", "--error-exitcode 1", "--no-pool"))


def test_it_refuses_to_start_with_no_gpu_or_an_unknown_step(start, program):
    assert finish(start("cpu", PYTHON=program("python", "exit 1")))[0] == 1
    assert finish(start("--rehearse", "everything"))[0] == 2


@pytest.mark.gpu
@pytest.mark.parametrize("command", ["scale --rows 100", "sweep --rows 100 tile_rows=50"])
def test_a_race_that_shows_in_a_later_fit_is_caught(command, monkeypatch):
    grow, trees = StagedGrower.grow, []

    def racing(self, job, report):
        tree = grow(self, job, report)
        if isinstance(self.stages, cuda.CudaStages):
            trees.append(tree)
            tree.nodes["cut"][0] += len(trees) == 2
        return tree

    monkeypatch.setattr(StagedGrower, "grow", racing)
    assert isinstance(CliRunner().invoke(main, command.split()).exception, AssertionError)
    assert len(trees) == 2


def test_the_crossover_is_where_the_gpu_stays_ahead():
    assert wins_from([1, 2, 3, 4], np.array([1, -1, 1, 1])) == 3
    assert wins_from([1, 2], np.array([1, -1])) is None
