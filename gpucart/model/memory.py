"""Refuse at once a model that plainly cannot fit in the host's memory."""

import os

import numpy as np

from gpucart.engine.base import Recipe
from gpucart.errors import InputError
from gpucart.table.sample import Sample

LIVE_CLASS_TABLES = 10  # the peak of a cross-validated fit of 2,000 classes, as measured


def check_memory(needed: float, what: str, remedy: str) -> None:
    if needed > (memory := physical_memory()):
        raise InputError(
            f"{what} need about {needed / 1e9:,.1f} GB, but the machine has "
            f"{memory / 1e9:,.1f} GB; {remedy}"
        )


def check_class_tables(sample: Sample, recipe: Recipe) -> None:
    if sample.n_classes:
        counted = sample.counted_rows()
        check_tree_size(len(sample.X if counted is None else counted), sample.n_classes, recipe)


def check_tree_size(rows: int, n_classes: int, recipe: Recipe) -> None:
    """Every node holds a weight per class."""
    nodes = min(2 * rows, 4 * rows // recipe.min_split, 2 ** min(recipe.max_depth + 1, 32))
    check_memory(
        nodes * n_classes * 8 * LIVE_CLASS_TABLES,
        f"about {nodes:,} nodes with {n_classes:,} classes",
        "set max_depth or raise min_samples_split",
    )


def physical_memory() -> float:
    try:
        pages = os.sysconf("SC_PHYS_PAGES")
        return pages * os.sysconf("SC_PAGE_SIZE") if pages > 0 else np.inf
    except (AttributeError, ValueError, OSError):  # Windows has no sysconf
        return np.inf
