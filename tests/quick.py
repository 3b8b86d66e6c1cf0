"""The plugin behind `make test-quick`. It leaves out whatever compiles or starts a program."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

_TESTS = Path(__file__).parent
# Nearly all of these need a compiler, a cluster, a browser or a database.
_LEFT_OUT = ("bench", "cluster", "compiling", "emulator", "export", "navigator", "test_docs.py")
_ON_THE_CPU = re.compile(r"cpu(-forced)?")
_SEEDS = 2  # of a test that is repeated on seeded tables


def pytest_ignore_collect(collection_path):
    return any(collection_path == _TESTS / name for name in _LEFT_OUT) or None


def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=[item for item in items if not _is_quick(item)])
    items[:] = filter(_is_quick, items)


def _is_quick(item):
    given = item.callspec.params if hasattr(item, "callspec") else {}
    return not (
        item.get_closest_marker("gpu")
        or given.get("seed", 0) >= _SEEDS
        or any(_ON_THE_CPU.fullmatch(value) for value in given.values() if isinstance(value, str))
    )


class _WithoutNumba:
    """An import hook. It catches the tests whose parameters do not show that they compile."""

    def find_spec(self, name, path, target=None):
        if name == "numba":
            pytest.skip("needs compiled code", allow_module_level=True)


def pytest_sessionstart():
    sys.meta_path.insert(0, _WithoutNumba())


@pytest.fixture(scope="session", autouse=True)
def _interpret_loops_and_start_nothing():
    def skip(*arguments, **options):
        pytest.skip("needs another program")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("gpucart.compile_late._compiled", lambda loop: loop)
        patch.setattr(subprocess.Popen, "_execute_child", skip)
        yield
