"""`gpucart devices`, against a stand-in for the driver's library."""

import ctypes
import subprocess
import sys
from importlib import metadata
from unittest import mock

import pytest
from click.testing import CliRunner

from gpucart.cli import commands
from tests.support.programs import program

DRIVER = """
#include <string.h>
int version, major, minor, status;
int cuInit(unsigned flags) { return status; }
int cuDriverGetVersion(int* v) { *v = version; return 0; }
int cuDeviceGetCount(int* n) { *n = 1; return 0; }
int cuDeviceGet(int* device, int index) { *device = index; return 0; }
int cuDeviceGetName(char* name, int n, int device) { strncpy(name, "Card", n); return 0; }
int cuDeviceTotalMem_v2(size_t* bytes, int device) { *bytes = 80ull << 30; return 0; }
int cuDeviceGetAttribute(int* v, int a, int device) { *v = a == 75 ? major : minor; return 0; }
"""


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    path = tmp_path_factory.mktemp("driver") / "driver.so"
    build = [program("gcc"), "-shared", "-fPIC", "-x", "c", "-", "-o", path]
    subprocess.run(build, input=DRIVER, text=True, check=True)
    return ctypes.CDLL(str(path))


@pytest.fixture
def devices(driver, monkeypatch):
    def run(version=13020, major=9, minor=0, status=0, installed=(), absent=False):
        for name, value in zip(
            ("version", "major", "minor", "status"), (version, major, minor, status), strict=True
        ):
            ctypes.c_int.in_dll(driver, name).value = value
        loader = mock.Mock(return_value=driver, side_effect=OSError if absent else None)
        monkeypatch.setattr("gpucart.cli.devices.ctypes", mock.Mock(wraps=ctypes, CDLL=loader))
        monkeypatch.setattr(metadata, "packages_distributions", lambda: {"cupy": installed})
        monkeypatch.setattr(metadata, "version", lambda name: "14.0")
        result = CliRunner().invoke(commands, ["devices"], catch_exceptions=False)
        assert result.exit_code == 0
        assert "cpu: ready" in result.output
        return result.output

    return run


def test_no_driver_or_no_gpu(devices):
    assert "no NVIDIA driver was found" in devices(absent=True)
    assert "finds no GPU (CUDA status 100)" in devices(status=100)


@pytest.mark.gpu
def test_a_gpu_that_works(devices, self_check):
    assert devices(installed=["cupy-cuda13x"]).splitlines()[2:] == [
        "NVIDIA driver: for CUDA up to 13.2",
        "CuPy: cupy-cuda13x 14.0",
        "cuda:0 (Card, 80 GiB, compute capability 9.0): ready; it passed the self-check",
    ]


@pytest.mark.gpu
def test_a_gpu_that_fails_the_self_check(devices, self_check, monkeypatch):
    monkeypatch.setattr("gpucart.engine.self_check.trial.find_difference", lambda _: "node 5")
    output = devices(installed=["cupy-cuda13x"])
    assert "9.0): not usable: the GPU failed gpucart's self-check" in output
    assert "node 5" in output
    assert "pip install" not in output
    monkeypatch.setenv("GPUCART_SELF_CHECK", "off")
    assert "ready; self-check off" in devices(installed=["cupy-cuda13x"])


@pytest.mark.parametrize(
    ("machine", "advice"),
    [
        ({}, 'run:\n  pip install "gpucart[cuda13]"'),
        ({"version": 12080}, 'run:\n  pip install "gpucart[cuda12]"'),
        ({"major": 7}, 'run:\n  pip install "gpucart[cuda12]"'),
        ({"version": 11080}, "update the driver"),
        ({"installed": ["cupy-cuda13x"]}, 'run:\n  pip install "gpucart[cuda13]"'),
        (
            {"version": 12080, "installed": ["cupy-cuda13x"]},
            'pip uninstall cupy-cuda13x\n  pip install "gpucart[cuda12]"',
        ),
    ],
)
def test_what_to_install(machine, advice, devices, monkeypatch):
    monkeypatch.setitem(sys.modules, "gpucart.engine.cuda.engine", None)
    assert advice in devices(**machine)
