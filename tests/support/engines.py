"""Selecting engines, forcing their rare paths, and comparing their results."""

import os
from contextlib import contextmanager

import numpy as np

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


def random_sizes(seed):
    rng = np.random.default_rng(seed)
    return {
        "subtree_rows": int(rng.choice([1, 16, 60])),
        "tile_rows": int(rng.choice([17, 100, 1000])),
        "histogram_bytes": int(rng.choice([1, 100_000, 10**7])),
        "gather_cells": int(rng.choice([20, 10**6])),
        "subtree_batch_rows": int(rng.choice([1, 10**6])),
        "refined_rows": int(rng.choice([1, 64])),
    }


def tally_all_columns(monkeypatch):
    """Small subtrees would keep most numbers in sorted lists."""
    for name in ("ROWS_PER_VALUE", "ROWS_PER_DRAWN_VALUE"):
        monkeypatch.setattr(f"gpucart.engine.cpu.subtree_space.{name}", 1)
