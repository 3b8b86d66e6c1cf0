"""Which engine `device="auto"` takes for a job."""

import numpy as np
import pytest

from gpucart import CARTRegressor
from gpucart.engine import choice
from gpucart.engine.choice import ROUTING, _expects_more_jobs, _is_cached, _is_loaded, choose_engine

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


@pytest.fixture
def helpers(monkeypatch):
    started = []
    monkeypatch.setattr(choice, "_compile_ahead", lambda *names: started.append(names) or True)
    return started


def test_small_fits_beside_scikit_learn_move_to_the_cpu_without_waiting(helpers, monkeypatch):
    monkeypatch.setattr(choice, "_expects_more_jobs", _expects_more_jobs)
    monkeypatch.setattr(choice, "_is_cached", lambda *kernel: bool(helpers))
    assert choose_engine("auto", 1, X, 0.001, False).name == "numpy"
    assert choose_engine("auto", 1, X, 0.1, False, kernels=(ROUTING,)).name == "numpy"
    assert not helpers
    assert [choose_engine("auto", 1, X, 0.1, False).name for _ in range(2)] == ["numpy", "cpu"]
    assert helpers == [("large_tree", "small_tree")]


@pytest.mark.parametrize(("n_jobs", "is_cached", "count"), [(2, 0, 1), (1, 0, 0), (2, 1, 0)])
def test_a_first_fit_with_a_core_to_spare_gets_help(helpers, monkeypatch, n_jobs, is_cached, count):
    monkeypatch.setattr(choice, "_is_cached", lambda *kernel: is_cached)
    assert choose_engine("auto", n_jobs, X, 50, False).name == "cpu"
    assert len(helpers) == count


def test_a_kernel_that_has_run_is_loaded_and_cached():
    CARTRegressor(cv=None, device="cpu").fit(X, X[:, 0]).predict(X)
    assert _is_loaded(*ROUTING)
    assert _is_cached(*ROUTING)
    assert _is_loaded(*choice.GROWING)
    assert not _is_loaded("gpucart.never_imported", "kernel")
