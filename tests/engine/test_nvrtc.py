"""NVIDIA's compiler accepts every kernel, and emits nothing that would change a bit."""

import json
import subprocess
import sys

import pytest

from gpucart.engine.cuda import sources
from gpucart.engine.cuda.launch import STATIC_SHARED_BYTES
from gpucart.engine.cuda.subtrees import WARPS
from tests.support.tables import ROOT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="NVRTC is installed on Linux only")


@pytest.fixture(scope="module")
def report():
    command = [sys.executable, "-m", "tests.nvrtc_build"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("architecture", ["75", "80", "90", "120"])
def test_every_kernel_builds_within_its_limits(report, architecture):
    kernels = report["kernels"][architecture]
    assert kernels.keys() == sources.signatures().keys()
    assert not [name for name, used in kernels.items() if used["spilled"]]
    for name in ("build_histograms", "grow_subtrees"):  # these add dynamic shared memory
        assert kernels[name]["shared"] <= STATIC_SHARED_BYTES


def test_no_warnings(report):
    assert report["warnings"] == []


def test_no_fused_flushed_or_approximate_arithmetic(report):
    assert "div.rn.f64" in report["ptx"]["scan.cu"]
    for file, instructions in report["ptx"].items():
        forbidden = [i for i in instructions if {"fma", "ftz", "approx", "f32"} & {*i.split(".")}]
        assert not forbidden, file


def test_the_subtree_kernel_is_lean(report):
    code, used = report["sm_90"]["subtrees.cu"], report["kernels"]["90"]["grow_subtrees"]
    assert (
        len(code["scans"]) == 8
    )  # squared error and two-class Gini; weighted or not; directed or not
    assert code["scans"][1] < 60
    assert code["generic accesses"] == 0
    assert WARPS * 32 * -(-used["registers"] // 8) * 8 <= 65_536


def test_histograms_read_their_codes_in_vectors(report):
    assert report["sm_90"]["histograms.cu"]["vector loads"] >= 2 * 3  # a row, for 1, 2 and 3 fields
