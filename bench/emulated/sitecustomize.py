"""With this folder on PYTHONPATH, every Python process has an emulated H100 in place of CuPy."""

from importlib import import_module

import_module("tests.support.engines")  # which turns the self-check off
emulator = import_module("tests.emulator")  # by name, which keeps mypy out of the tests
emulator.settings.gpu = emulator.H100
emulator.install()
