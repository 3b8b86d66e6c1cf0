"""Selecting engines, forcing their rare paths, and comparing their results."""

import os
from contextlib import contextmanager

from bench.same_bits import assert_same_bits, assert_same_table
from bench.tuning import tuned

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
    "refined_rows": 1,
}
ENGINES = ["numpy", "cpu", "cpu-forced", "cuda", "cuda-forced"]


@contextmanager
def using(name):
    device, _, forced = name.partition("-")
    if forced:
        with tuned(device, **FORCED):
            yield {"device": device, "n_jobs": 2}
    else:
        yield {"device": device, "n_jobs": 2}
