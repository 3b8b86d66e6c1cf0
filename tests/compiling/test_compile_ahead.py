"""Compiling before the code is needed: in a helper process, or by `gpucart compile`."""

import atexit
import os
import subprocess
import sys
from contextlib import ExitStack, nullcontext
from pathlib import Path

import numba
import pytest
from click.testing import CliRunner

from gpucart import rehearsals
from gpucart.cli import commands
from gpucart.compiling import ahead, cache
from gpucart.engine import choice
from gpucart.engine.cuda import sources

ROOT = Path(__file__).parents[2]


def test_the_rehearsals_compile_all_that_any_job_needs():
    """If this fails, let a job in gpucart/rehearsals.py reach the kernel that it names."""
    command = [sys.executable, "-m", "tests.support.later_jobs"]
    *missed, count = subprocess.check_output(command, cwd=ROOT, text=True).splitlines()
    assert not missed
    assert int(count.split()[0]) > 30
    assert {name for names in choice._REHEARSALS.values() for name in names} <= set(
        rehearsals.rehearsals()
    )


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    return cache.writable_folder()


@pytest.fixture
def helpers(empty_cache, monkeypatch):
    """Those that get started. They end as they would when the process does."""
    started, start = [], ahead.start_helper
    monkeypatch.setattr(ahead, "_started", set())
    monkeypatch.setattr(ahead, "start_helper", lambda *a: started.append(start(*a)) or started[-1])
    with ExitStack() as at_exit:
        monkeypatch.setattr(atexit, "register", at_exit.callback)
        yield started
    assert all(helper.returncode is not None for helper in started)


def test_one_helper_starts_apart_from_the_terminal_and_ends_with_its_parent(helpers, empty_cache):
    for _ in range(3):
        ahead.compile_ahead(["small_tree"])
    (helper,) = helpers
    assert os.getpgid(helper.pid) != os.getpgid(0)
    helper.stdin.close()  # as the system does for a parent that is killed
    assert helper.wait(120) == 1
    assert not list(empty_cache.glob("grow_subtree*.nbc"))


@pytest.mark.parametrize(
    ("owner", "name", "value"),
    [
        (sys, "executable", "/usr/bin/uwsgi"),
        (sys, "executable", "/absent/python"),
        (sys, "executable", None),
        (sys, "frozen", True),
        (cache, "writable_folder", lambda: None),
        (ahead, "locked", lambda *_: nullcontext(False)),
    ],
)
def test_where_no_helper_can_help_none_starts(helpers, monkeypatch, owner, name, value):
    monkeypatch.setattr(owner, name, value, raising=False)
    ahead.compile_ahead(["small_tree"])
    assert not helpers


def compile_only(names, monkeypatch):
    monkeypatch.setattr(rehearsals, "rehearsals", lambda: dict.fromkeys(names))
    return CliRunner().invoke(commands, ["compile"])


def test_the_command_says_what_is_ready_and_where(monkeypatch):
    monkeypatch.setattr(choice, "_gpu_is_usable", lambda: False)
    done = compile_only(["small_tree"], monkeypatch)
    assert done.exit_code == 0
    for said in ("small tree: ready", str(cache.writable_folder()), "cuda: skipped"):
        assert said in done.output


def test_the_command_fails_if_the_cache_cannot_take_the_code(empty_cache, monkeypatch, tmp_path):
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))"
    (tmp_path / "sitecustomize.py").write_text(full)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    done = compile_only(["small_tree"], monkeypatch)
    assert done.exit_code == 1
    assert "the cache cannot take the code (file too large)" in done.output


@pytest.mark.gpu
def test_the_command_builds_every_cuda_kernel(monkeypatch):
    from gpucart.engine.cuda import launch

    monkeypatch.setattr(choice, "_gpu_is_usable", lambda: True)
    launch._function.cache_clear()
    assert "cuda:0: ready" in compile_only([], monkeypatch).output
    assert launch._function.cache_info().currsize >= len(sources.signatures())
