"""Whatever befalls the cache of compiled code costs one more compile, and nothing else."""

import errno
import gc
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numba
import numpy as np
import pytest

from gpucart.compiling import cache, helper, is_cached, kernel
from gpucart.compiling.locks import locked


def double(x):
    return 2 * x


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    cache._warn_once.cache_clear()


def is_compiled_again(x=21):
    """A new kernel knows only what is on disk, as in a new process."""
    doubled = kernel(double)
    assert doubled(x) == 2 * x
    return bool(doubled.stats.cache_misses)


def zeroed_code(content):
    """The pickle around it stays sound."""
    start = content.index(b"\x7fELF") + 64 if b"\x7fELF" in content else len(content) // 2
    return content[:start] + bytes(200) + content[start + 200 :]


@pytest.mark.parametrize(
    "damage", [lambda _: b"", lambda content: content[:-40], lambda _: b"junk" * 99, zeroed_code]
)
def test_a_damaged_cache_heals(tmp_path, damage):
    assert is_compiled_again()
    (file,) = tmp_path.rglob("*.nbc")
    file.write_bytes(damage(file.read_bytes()))
    assert [is_compiled_again(), is_compiled_again()] == [True, False]


def fail_with(number):
    def fail(*_):
        raise OSError(number, os.strerror(number))

    return fail


def test_a_full_disk_is_mentioned_once_and_leaves_no_trap(tmp_path, monkeypatch, caplog):
    with monkeypatch.context() as full:
        full.setattr(Path, "replace", fail_with(errno.ENOSPC))
        assert [is_compiled_again(), is_compiled_again()] == [True, True]
    assert caplog.text.count("no space left on device") == 1
    assert not list(tmp_path.rglob("*.tmp"))
    assert [is_compiled_again(), is_compiled_again()] == [True, False]


def test_a_cache_that_cannot_be_written_is_still_read(monkeypatch, caplog):
    assert is_compiled_again(21)
    cache._folders.cache_clear()
    monkeypatch.setattr(Path, "touch", fail_with(errno.EROFS))
    assert [is_compiled_again(x) for x in (21, 0.5, 0.5)] == [False, True, True]
    assert caplog.text.count("no folder for it can be written") == 1


def test_code_for_another_processor_does_not_count(monkeypatch):
    assert is_compiled_again()
    assert is_cached(kernel(double))
    monkeypatch.setattr(numba.config, "CPU_NAME", "another")
    assert not is_cached(kernel(double))


def test_code_is_dropped_when_any_module_that_it_draws_on_changes():
    package, drawn_on = Path(cache.__file__).parents[1], set()
    for path in package.rglob("*.py"):
        if re.search(r"^@(kernel|lean_kernel|helper|inlined)$", source := path.read_text(), re.M):
            drawn_on.update(re.findall(r"^from gpucart\.(\w+\.[\w.]+) import", source, re.M))
    covered = {".".join(p.relative_to(package).with_suffix("").parts) for p in cache._SOURCES}
    covered |= {name.removesuffix(".__init__") for name in covered}
    assert "tree.sweep" in drawn_on
    assert drawn_on - covered <= {"table.sample"}  # no kernel takes a Sample


class Pair(NamedTuple):
    values: np.ndarray
    index: int


def test_read_only_arrays_need_no_code_of_their_own():
    pick, values = kernel(lambda pair, more: pair.values[pair.index] + more[0]), np.arange(3.0)
    assert pick(Pair(values, 1), values) == 1
    values.flags.writeable = False
    assert [pick(Pair(values, index), values) for index in (1, 2)] == [1, 2]
    assert len(pick.signatures) == 1
    assert gc.isenabled()


doubled_inside = helper(double)


def test_a_part_is_compiled_again_only_for_a_count_and_gets_no_machine_code():
    assert kernel(lambda x: doubled_inside(0) + doubled_inside(8) + doubled_inside(x))(4) == 24
    assert set(doubled_inside.overloads) == {(numba.int64,), (numba.types.literal(8),)}
    for part in doubled_inside.overloads.values():
        assert not part.library.get_pointer_to_function(part.fndesc.mangled_name)


def test_a_lock_is_waited_for_only_so_long_and_dies_with_its_process(tmp_path):
    hold = (
        "import runpy, sys\n"
        "with runpy.run_path(sys.argv[1])['locked'](sys.argv[2], 0): print(flush=True), input()"
    )
    lock, source = tmp_path / "lock", sys.modules[locked.__module__].__file__
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-I", "-c", hold, source, lock], **pipes) as other:
        other.stdout.readline()
        with locked(lock, 0.1) as is_free:
            assert not is_free
        other.kill()
        with locked(lock, 60) as is_free:
            assert is_free
    with locked(tmp_path / "absent" / "lock", 60) as is_free:
        assert is_free
