"""Whatever befalls the cache of compiled code costs one more compile, and nothing else."""

import errno
import os

import numba
import pytest
from numba.core.caching import IndexDataCacheFile

from gpucart import compile_cache
from gpucart.compiling import kernel


def double(x):
    return 2 * x


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    compile_cache._warn_once.cache_clear()


def is_compiled_again(x=21):
    """A new kernel knows only what is on disk, as in a new process."""
    doubled = kernel(double)
    assert doubled(x) == 2 * x
    return bool(doubled.stats.cache_misses)


def zeroed_code(content):
    """The pickle around it stays sound."""
    start = content.index(b"\x7fELF") + 64 if b"\x7fELF" in content else len(content) // 2
    return content[:start] + bytes(200) + content[start + 200 :]


@pytest.mark.parametrize("files", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize(
    "damage", [lambda _: b"", lambda content: content[:-40], lambda _: b"junk" * 99, zeroed_code]
)
def test_a_damaged_cache_heals(tmp_path, files, damage):
    assert is_compiled_again()
    (file,) = tmp_path.rglob(files)
    file.write_bytes(damage(file.read_bytes()))
    assert [is_compiled_again(), is_compiled_again()] == [True, False]


def test_a_full_disk_is_mentioned_once_and_leaves_no_trap(tmp_path, monkeypatch, caplog):
    def fail(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    assert is_compiled_again(21)
    next(tmp_path.rglob("*.nbi")).write_bytes(b"")
    with monkeypatch.context() as full:  # the new index names the file of the code for integers
        full.setattr(IndexDataCacheFile, "_save_data", fail)
        assert [is_compiled_again(0.25), is_compiled_again(0.25)] == [True, True]
    assert caplog.text.count("no space left on device") == 1
    assert [is_compiled_again(0.25), is_compiled_again(0.25)] == [True, False]
