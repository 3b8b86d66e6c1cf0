"""Outside programs that tests run. A missing one skips the test for a user, and fails it in CI."""

import os
import shutil

import pytest


def program(name, folders=()):
    """The program's path, from PATH or else from these folders."""
    found = shutil.which(name) or shutil.which(name, path=os.pathsep.join(map(str, folders)))
    if found is None:
        give_up = pytest.fail if os.environ.get("GPUCART_REQUIRE_PROGRAMS") else pytest.skip
        give_up(f"{name} is not installed")
    return found
