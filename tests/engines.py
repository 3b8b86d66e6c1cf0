"""Selecting engines, forcing their rare paths, and comparing their results."""

import os
from contextlib import contextmanager
from dataclasses import replace
from types import SimpleNamespace
from unittest import mock

import numpy as np

from tests import emulator

# Only its own tests pay for it. Worker processes inherit this.
os.environ["GPUCART_SELF_CHECK"] = "off"

# Sends even a small table through histograms, shared nodes and several batches.
FORCED = {
    "subtree_rows": lambda rows: rows // 6 + 1,
    "tile_rows": lambda rows: rows // 5 + 1,
    "histogram_bytes": 120_000,
    "gather_cells": 64,
    "subtree_batch_rows": lambda rows: rows // 3,
    "forest_rows": lambda rows: 3 * rows,
}
ENGINES = ["numpy", "cpu", "cpu-forced", "cuda", "cuda-forced"]


def emulate():
    """Install the emulator, with the versions that the self-check asks for."""
    cupy = emulator.install()
    cupy.__version__ = "emulated"
    cupy.cuda.runtime.driverGetVersion = lambda: 13000
    cupy.cuda.nvrtc = SimpleNamespace(getVersion=lambda: (13, 0))


@contextmanager
def tuned(device, **sizes):
    """Override some of an engine's `Tuning`, with numbers or with functions of the rows."""
    module = __import__(f"gpucart.engine.{device}.engine", fromlist=["default_tuning"])
    default = module.default_tuning

    def tuning(sample, *more):
        chosen = {k: v(len(sample.X)) if callable(v) else v for k, v in sizes.items()}
        return replace(default(sample, *more), **chosen)

    with mock.patch.object(module, "default_tuning", tuning):
        yield


@contextmanager
def using(name):
    device, _, forced = name.partition("-")
    if forced:
        with tuned(device, **FORCED):
            yield {"device": device, "n_jobs": 2}
    else:
        yield {"device": device, "n_jobs": 2}


def assert_same_table(found, expected):
    assert found.keys() == expected.keys()
    for name, column in expected.items():
        if column.dtype == object:
            assert found[name].tolist() == column.tolist(), name
        else:
            np.testing.assert_array_equal(found[name], column, err_msg=name, strict=True)
            assert found[name].tobytes() == column.tobytes(), name  # tells 0.0 from -0.0


def assert_same_bits(found, expected):
    assert_same_table(found.sequence_, expected.sequence_)
    assert_same_table(found.nodes(), expected.nodes())
    assert_same_table(found.depth_table_, expected.depth_table_)
    largest = found.prune(select="largest"), expected.prune(select="largest")
    for table in ("nodes", "competitors", "surrogates"):
        assert_same_table(*(getattr(model, table)() for model in largest))
