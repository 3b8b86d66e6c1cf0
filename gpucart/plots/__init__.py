"""Figures for a paper. Each takes a fitted estimator, and returns its matplotlib axes."""

from importlib.util import find_spec

if find_spec("matplotlib") is None:
    raise ImportError("plots need matplotlib: run `pip install matplotlib`", name="matplotlib")

from gpucart.plots.curves import plot_depths, plot_errors
from gpucart.plots.importance import plot_importance
from gpucart.plots.partition import plot_partition
from gpucart.plots.survival import plot_survival
from gpucart.plots.tree import plot_tree

__all__ = [
    "plot_depths",
    "plot_errors",
    "plot_importance",
    "plot_partition",
    "plot_survival",
    "plot_tree",
]
