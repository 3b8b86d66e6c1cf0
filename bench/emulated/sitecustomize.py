"""With this folder on PYTHONPATH, every Python process has the emulator in place of CuPy."""

from importlib import import_module

import_module("tests.engines").emulate()  # by name, which keeps mypy out of the tests
