"""Runs the CUDA engine on a real GPU where there is one, and in the emulator otherwise."""

import os
import re
import subprocess
import sys

import pytest

from gpucart.engine.cuda import sources
from tests import emulator
from tests.support.engines import ENGINES, using


def _has_gpu():
    probe = "import cupy; assert int(cupy.arange(3).sum()) == 3"
    return subprocess.run([sys.executable, "-c", probe], capture_output=True).returncode == 0


ON_THE_GPU = re.compile(r"cuda(-forced|:\d+)?|cupy")
REAL_GPU = _has_gpu()
if os.environ.get("GPUCART_REQUIRE_GPU") and not REAL_GPU:
    pytest.exit("GPUCART_REQUIRE_GPU is set, but CuPy finds no usable GPU", 1)
if not REAL_GPU:
    emulator.install()


def pytest_itemcollected(item):
    """Mark `gpu` what asks for the CUDA engine by a parameter, such as `engine`, or a fixture."""
    given = item.callspec.params.values() if hasattr(item, "callspec") else ()
    names = [value for value in given if isinstance(value, str)]
    if "emulated" in getattr(item, "fixturenames", ()) or any(map(ON_THE_GPU.fullmatch, names)):
        item.add_marker("gpu")


def pytest_report_header():
    return f"CUDA engine: {'on a real GPU' if REAL_GPU else 'emulated'}"


@pytest.fixture(autouse=True)
def _check_races():
    with emulator.configure(check_races=True):
        yield


@pytest.fixture(autouse=True)
def _demand_the_gpu_marker(request):
    """Without the marker, a test of the kernels would never reach a real GPU."""
    emulator.counters.reset()
    yield
    is_marked = request.node.get_closest_marker("gpu")
    if not is_marked and emulator.counters.launches.keys() & sources.signatures().keys():
        pytest.fail("this test runs the CUDA engine, so it needs @pytest.mark.gpu")


@pytest.fixture(autouse=True)
def _forget_earlier_fits(monkeypatch):
    monkeypatch.setattr("gpucart.engine.choice._is_loaded", lambda module, name: False)
    monkeypatch.setattr("gpucart.engine.choice._expects_more_jobs", lambda: False)


@pytest.fixture
def emulated():
    if REAL_GPU:
        pytest.skip("needs the emulator's counters or memory limit")
    return emulator


@pytest.fixture
def self_check(monkeypatch, tmp_path):
    """Turns the self-check on, with nothing remembered. Calling it is like starting a process."""
    from gpucart.engine import choice
    from gpucart.engine.self_check import verdicts

    def restart():
        verdicts.find_fault.cache_clear()
        choice._explain_once.cache_clear()
        emulator.counters.reset()

    monkeypatch.delenv("GPUCART_SELF_CHECK")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    restart()
    with emulator.configure(check_races=False):
        yield restart
    verdicts.find_fault.cache_clear()


@pytest.fixture(params=ENGINES)
def engine(request):
    """The estimator parameters that select each engine in turn."""
    with using(request.param) as parameters:
        yield parameters
