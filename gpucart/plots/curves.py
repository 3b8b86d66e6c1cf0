"""Relative error against the number of leaves, and against depth."""

from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes

from gpucart.cart import tables
from gpucart.plots.common import BLUE, GREY, ORANGE, axes_or_new, model_of
from gpucart.report.measures import wording
from gpucart.text import counted
from gpucart.tree.results import ResultTable

_MAX_DOTS = 40
_MAX_ERROR = 3  # a wild tree must not flatten the rest of the curve


def plot_errors(model: Any, *, ax: Axes | None = None) -> Axes:
    """Training and test error for each tree of the sequence, with the optimal and 1-SE trees."""
    model = model_of(model)
    table, marks = tables.sequence_table(model), {}
    leaves = table["leaves"]
    if model.errors:
        curve = model.errors.by_tree
        for name, index in (("Optimal", curve.optimal), ("1-SE", curve.one_se)):
            marks[f"{name}: {counted(leaves[index], 'leaf', 'leaves')}"] = index
    ax = _draw(ax, leaves, table, marks, wording(model).loss)
    ax.set_xlabel("Leaves")
    if leaves[0] > 12:
        ax.set_xscale("log")
        ax.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if leaves[0] < 1000 else (1,)))
        ax.xaxis.set_major_formatter("{x:,.0f}")
        ax.xaxis.set_minor_formatter(ticker.NullFormatter())
    return ax


def plot_depths(model: Any, *, ax: Axes | None = None) -> Axes:
    """Training and test error of the largest tree, when cut at each depth."""
    model = model_of(model)
    table, marks = tables.depth_table(model), {}
    if model.errors:
        curve, deepest = model.errors.by_depth, len(table["depth"]) - 1
        for name, index in (("Optimal", curve.optimal), ("1-SE", curve.one_se)):
            marks[f"{name}: depth {deepest - index:,}"] = deepest - index
    ax = _draw(ax, table["depth"], table, marks, wording(model).loss)
    ax.set_xlabel("Depth")
    return ax


def _draw(
    ax: Axes | None, x: np.ndarray, table: ResultTable, marks: dict[str, int], loss: str
) -> Axes:
    """`marks` has the rows of the optimal and the 1-SE tree, by label; it is empty with no test."""
    ax = axes_or_new(ax, 6, 3.8)
    dots: dict[str, Any] = {"marker": "o", "markersize": 3} if len(x) <= _MAX_DOTS else {}
    ax.plot(x, table["train_error"], "--", color=ORANGE, label="Training", **dots)
    highest = 1.0
    if marks:
        error, se = (
            np.where(np.isinf(table[c]), np.nan, table[c]) for c in ("test_error", "test_se")
        )
        ax.plot(x, error, color=BLUE, label="Test ± 1 standard error", **dots)
        ax.fill_between(x, error - se, error + se, color=BLUE, alpha=0.16, linewidth=0)
        for (label, row), marker, size in zip(marks.items(), "Ds", (8, 6), strict=True):
            ax.plot(x[row], error[row], marker, ms=size, color="black", mfc="white", label=label)
        optimal = next(iter(marks.values()))
        ax.axhline(error[optimal] + se[optimal], color=GREY, linestyle=":", linewidth=1, zorder=1)
        highest = min(np.nanmax(error + se, initial=1), _MAX_ERROR)
        if (is_cut_off := table["test_error"] > 1.05 * highest).any():
            tops = np.full(is_cut_off.sum(), 1.05 * highest)
            ax.plot(x[is_cut_off], tops, "^", color=BLUE, clip_on=False, label="Off the scale")
    ax.set(ylim=(0, 1.05 * highest), ylabel=f"Relative {loss.removeprefix('mean ')}")
    ax.xaxis.set_major_locator(ticker.MaxNLocator(integer=True, min_n_ticks=1))
    ax.spines[["top", "right"]].set_visible(False)
    # Finding the best place looks at every point.
    ax.legend(frameon=False, fontsize="small", loc="best" if len(x) < 2000 else "upper right")
    return ax
