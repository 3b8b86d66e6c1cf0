"""Outside programs that tests run. A missing one skips the test for a user, and fails it in CI."""

import importlib
import os
import shutil

import pytest


def program(name, folders=()):
    """The program's path, from PATH or else from these folders."""
    found = shutil.which(name) or shutil.which(name, path=os.pathsep.join(map(str, folders)))
    return found or _give_up(name)


def package(name):
    """A program that comes as a Python package. Called on import, this skips the whole module."""
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError:
        _give_up(name)


def _give_up(name):
    if os.environ.get("GPUCART_REQUIRE_PROGRAMS"):
        pytest.fail(f"{name} is not installed")
    pytest.skip(f"{name} is not installed", allow_module_level=True)
