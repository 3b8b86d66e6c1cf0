"""Runs the CUDA engine on a real GPU where there is one, and in the emulator otherwise."""

import os
import subprocess
import sys

import pytest

from tests import emulator
from tests.engines import ENGINES, using


def _has_gpu():
    probe = "import cupy; assert int(cupy.arange(3).sum()) == 3"
    return subprocess.run([sys.executable, "-c", probe], capture_output=True).returncode == 0


REAL_GPU = _has_gpu()
if os.environ.get("GPUCART_REQUIRE_GPU") and not REAL_GPU:
    pytest.exit("GPUCART_REQUIRE_GPU is set, but CuPy finds no usable GPU", 1)
if not REAL_GPU:
    emulator.install()


def pytest_report_header():
    return f"CUDA engine: {'on a real GPU' if REAL_GPU else 'emulated'}"


@pytest.fixture(autouse=True)
def _check_races():
    with emulator.configure(check_races=True):
        yield


@pytest.fixture(autouse=True)
def _forget_earlier_fits(monkeypatch):
    monkeypatch.setattr("gpucart.engine.choice._small_work", 0.0)


@pytest.fixture
def emulated():
    if REAL_GPU:
        pytest.skip("needs the emulator's counters or memory limit")
    emulator.counters.reset()
    return emulator


@pytest.fixture(params=ENGINES)
def engine(request):
    """The estimator parameters that select each engine in turn."""
    with using(request.param) as parameters:
        yield parameters
