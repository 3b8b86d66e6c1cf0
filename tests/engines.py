"""Selecting engines, forcing their rare paths, and comparing their results."""

import os
from contextlib import contextmanager
from types import SimpleNamespace

from bench.same_bits import assert_same_bits, assert_same_table
from bench.tuning import tuned
from tests import emulator

__all__ = ["assert_same_bits", "assert_same_table", "tuned"]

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
def using(name):
    device, _, forced = name.partition("-")
    if forced:
        with tuned(device, **FORCED):
            yield {"device": device, "n_jobs": 2}
    else:
        yield {"device": device, "n_jobs": 2}
