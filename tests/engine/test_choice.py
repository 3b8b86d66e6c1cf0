"""Which engine `device="auto"` takes for a job."""

import numpy as np
import pytest

from gpucart import CARTRegressor
from gpucart.engine import choice
from gpucart.engine.choice import ROUTING, _is_cached, _is_loaded, choose_engine

X = np.arange(40.0).reshape(20, 2)


@pytest.mark.parametrize(
    ("code", "has_begun", "by_work"),
    [
        ("uncompiled", False, ["numpy", "numpy", "numpy", "cpu"]),
        ("uncompiled", True, ["numpy", "numpy", "numpy", "numpy"]),
        ("cached", True, ["numpy", "numpy", "cpu", "cpu"]),
        ("loaded", True, ["numpy", "cpu", "cpu", "cpu"]),
    ],
)
def test_the_nearer_its_code_the_sooner_the_cpu_pays(code, has_begun, by_work, monkeypatch):
    monkeypatch.setattr(choice, "_is_loaded", lambda *kernel: code == "loaded")
    monkeypatch.setattr(choice, "_is_cached", lambda *kernel: code != "uncompiled")
    for _ in range(10):  # earlier jobs do not add up
        engines = [
            choose_engine("auto", 1, X, work, False, has_begun=has_begun)
            for work in (0.001, 1, 2, 50)
        ]
        assert [engine.name for engine in engines] == by_work


def test_a_kernel_that_has_run_is_loaded_and_cached():
    CARTRegressor(cv=None, device="cpu").fit(X, X[:, 0]).predict(X)
    assert _is_loaded(*ROUTING)
    assert _is_cached(*ROUTING)
    assert _is_loaded(*choice.GROWING)
    assert not _is_loaded("gpucart.never_imported", "kernel")
