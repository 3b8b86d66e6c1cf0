"""A GPU is trusted only after it has given the NumPy engine's bits on a small table."""

import shutil
from unittest import mock

import cupy
import numpy as np
import pytest

from gpucart import CARTRegressor, DeviceError, ForestRegressor
from gpucart.engine import choice
from gpucart.engine.cuda import launch, sources
from gpucart.engine.cuda.engine import CudaEngine
from gpucart.engine.ensemble.cuda import CudaLoops
from gpucart.engine.self_check import trial, verdicts
from tests.support.engines import assert_same_bits
from tests.support.tables import friedman

pytestmark = pytest.mark.gpu
X, Y = friedman(60)


def fit(device, place=np.asarray):
    return CARTRegressor(device=device, cv=None, max_depth=2).fit(place(X), place(Y))


@pytest.fixture
def tried(self_check, monkeypatch):
    """Stands in for the trial, which passes unless told otherwise."""
    monkeypatch.setattr(trial, "find_difference", stand_in := mock.Mock(return_value=None))
    return stand_in


@pytest.fixture
def worth_a_gpu(monkeypatch):
    monkeypatch.setattr(choice, "_GPU_FROM", 0)
    monkeypatch.setattr(choice, "_gpu_is_usable", lambda turn: True)


def test_the_trial_launches_every_kernel(emulated):
    assert trial.find_difference(0) is None
    assert emulated.counters.launches.keys() == sources.signatures().keys()


def test_a_sound_gpu_passes(self_check):
    assert fit("cuda").device_ == "cuda"


def test_a_miscompiled_kernel_is_caught(self_check, monkeypatch):
    """The kernels lose precision on the way to fixed point, as under a wrong compiler."""
    lossy, module = "#define __double2ll_rn(x) __double2ll_rn((double)(float)(x))\n", cupy.RawModule

    def forget_kernels():
        for function in vars(launch).values():
            getattr(function, "cache_clear", lambda: None)()

    with monkeypatch.context() as patch:
        patch.setattr(cupy, "RawModule", lambda code, **more: module(code=lossy + code, **more))
        forget_kernels()
        try:
            with pytest.raises(DeviceError, match=r"NumPy engine at case 1, nodes\[0\]"):
                fit("cuda")
        finally:
            forget_kernels()


@pytest.mark.parametrize(
    ("owner", "method", "what"),
    [
        (CudaEngine, "route", "case 1, leaves"),
        (CudaEngine, "node_losses", "case 1, losses"),
        (CudaLoops, "group_sums", "case 4, group sums"),
    ],
)
def test_one_wrong_bit_is_a_difference(owner, method, what, self_check, monkeypatch):
    sound = getattr(owner, method)

    def faulty(*arguments, **options):
        result = sound(*arguments, **options)
        last = result.view(np.int32)[-1:]
        last[:] = last ^ 1
        return result

    monkeypatch.setattr(owner, method, faulty)
    assert trial.find_difference(0).startswith(what)


def test_cuda_stops_with_a_bug_report(tried, tmp_path):
    tried.return_value = "node 5"
    with pytest.raises(DeviceError) as raised:
        fit("cuda")
    [path] = tmp_path.rglob("*.json")
    gpu = cupy.cuda.runtime.getDeviceProperties(0)["name"].decode()
    for part in ("node 5", "Please report", gpu, f"CuPy {cupy.__version__}", f"delete {path}"):
        assert part in str(raised.value)


@pytest.mark.parametrize("place", [np.asarray, cupy.asarray], ids=["host", "device"])
def test_auto_uses_the_cpu_and_says_why_once(place, tried, worth_a_gpu, caplog):
    tried.return_value = "node 5"
    model, expected = fit("auto", place), fit("numpy")
    assert model.device_ == "numpy"
    assert_same_bits(model, expected)
    predictions = model.predict(place(X))
    assert (type(predictions), predictions.shape) == (type(place(X)), Y.shape)
    assert ForestRegressor(n_estimators=2).fit(place(X), place(Y)).device_ == "numpy"
    [reason] = [message for message in caplog.messages if message.startswith("Using the CPU")]
    assert "node 5" in reason


@pytest.mark.parametrize("difference", [None, "node 5"])
def test_the_verdict_outlives_the_process(difference, tried, self_check):
    tried.return_value = difference
    first = verdicts.find_fault(0)
    self_check()
    assert verdicts.find_fault(0) == first
    assert (first is None, tried.call_count) == (difference is None, 1)


def test_any_change_of_set_up_is_checked_again(tried, self_check, monkeypatch, tmp_path):
    runtime, kernels = cupy.cuda.runtime, shutil.copytree(sources.FOLDER, tmp_path / "kernels")
    other_gpu = runtime.getDeviceProperties(0) | {"name": b"Another"}
    with next(kernels.glob("*.cuh")).open("a") as header:
        header.write("\n")
    verdicts.find_fault(0)
    changes = [
        (runtime, "getDeviceProperties", lambda _: other_gpu),
        (runtime, "driverGetVersion", lambda: 99000),
        (cupy, "__version__", "99"),
        (cupy.cuda.nvrtc, "getVersion", lambda: (99, 0)),
        (verdicts.metadata, "version", lambda _: "99"),
        (sources, "FOLDER", kernels),
    ]
    for count, change in enumerate(changes, 2):
        monkeypatch.setattr(*change)
        self_check()
        verdicts.find_fault(0)
        assert tried.call_count == count, change


@pytest.mark.parametrize("damage", [b"", b'{"gpucart', b"\xff\xfe\x00", b"[]", b"null", b"{}"])
def test_a_damaged_verdict_is_replaced(damage, tried, self_check, tmp_path):
    verdicts.find_fault(0)
    [path] = tmp_path.rglob("*.json")
    sound = path.read_bytes()
    path.write_bytes(damage)
    self_check()
    assert verdicts.find_fault(0) is None
    assert (tried.call_count, path.read_bytes()) == (2, sound)


def test_with_no_cache_each_process_checks_once(tried, tmp_path):
    (tmp_path / "gpucart").write_text("a file where the folder should be")
    assert [fit("cuda").device_ for _ in range(2)] == ["cuda", "cuda"]
    assert tried.call_count == 1


def test_a_crashed_kernel_is_never_run_again(tried, self_check, monkeypatch, caplog):
    def dead(*arguments):
        raise cupy.cuda.runtime.CUDARuntimeError(700)

    def crash(index):
        patch.setattr(CudaEngine, "route", dead)  # as every later call of the process does
        dead()

    tried.side_effect = crash
    with monkeypatch.context() as patch, pytest.raises(DeviceError, match="cannot run gpucart"):
        fit("auto", cupy.asarray)
    assert "a kernel crashed" in caplog.text
    self_check()
    assert fit("auto", cupy.asarray).device_ == "numpy"
    assert tried.call_count == 1


def test_another_error_bars_the_gpu_for_this_process_only(tried, self_check):
    tried.side_effect = [OSError("disk full"), None]
    assert fit("auto", cupy.asarray).device_ == "numpy"
    with pytest.raises(DeviceError, match="OSError: disk full"):
        fit("cuda")
    self_check()
    assert fit("cuda").device_ == "cuda"


def test_a_full_gpu_is_no_verdict(self_check, emulated, tmp_path):
    with emulated.configure(free_memory=1 << 20), pytest.raises(DeviceError, match="MB free"):
        fit("cuda")
    assert not list(tmp_path.rglob("*.json"))
    assert fit("cuda").device_ == "cuda"


@pytest.mark.parametrize("shortage", [MemoryError(), cupy.cuda.runtime.CUDARuntimeError(2)])
def test_nor_is_any_other_shortage(shortage, tried, worth_a_gpu):
    tried.side_effect = [shortage, None]
    assert [fit("auto").device_ for _ in range(2)] == ["numpy", "cuda"]
