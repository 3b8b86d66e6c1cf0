"""The Kaplan-Meier curves of a survival tree's leaves."""

from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes

from gpucart.cart.survival import curves
from gpucart.checks import check_count
from gpucart.plots.common import LITERAL, add_legend, axes_or_new, model_of
from gpucart.report.colours import class_colour
from gpucart.report.survival_text import time_text
from gpucart.text import counted

_MAX_MARKS = 100  # of censored times, on one curve
_MAX_BANDS = 4  # more would hide each other


def plot_survival(model: Any, *, max_curves: int = 8, ax: Axes | None = None) -> Axes:
    """A curve for each leaf, or for the `max_curves` with the most rows.

    Ticks mark censored times. Up to four curves have a 95% band.
    """
    model = model_of(model)
    check_count("max_curves", max_curves, 1)
    leaves = np.flatnonzero(model.tree.shape.size == 1)
    nodes = model.tree.nodes[leaves]
    shown = np.argsort(-nodes["n"], kind="stable")[:max_curves]
    shown = shown[np.argsort(nodes["value"][shown], kind="stable")]  # the highest curve first
    drawn, entries = list(curves(model, leaves[shown])), []
    ax = axes_or_new(ax, 8, 4)
    for place, (i, curve) in enumerate(zip(shown, drawn, strict=True)):
        colour, steps = (
            class_colour(place),
            (np.append(0, curve.time), np.append(1, curve.survival)),
        )
        (line,) = ax.step(*steps, where="post", color=colour)
        if (is_censored := curve.censored > 0).sum() <= _MAX_MARKS:
            ax.plot(curve.time[is_censored], curve.survival[is_censored], "|", color=colour, ms=5)
        if len(shown) <= _MAX_BANDS:
            band = curve.interval(model.schema.units.scaled_weight(1))
            ax.fill_between(curve.time, *band, step="post", color=colour, alpha=0.14, linewidth=0)
        figures = f"hazard ratio {nodes['value'][i]:#.3g}, median {time_text(curve.median)}"
        entries.append((line, f"NODE {i + 1}, {counted(nodes['n'][i], 'row')}\n{figures}"))
    ax.set(xlim=(0, None), ylim=(0, 1.02), ylabel="Share without the event")
    ax.set_xlabel(model.outcome_names.target or "Time", **LITERAL)
    if len(shown) < len(leaves):
        ax.set_title(f"The {len(shown)} largest of {len(leaves):,} leaves", fontsize="medium")
    ax.yaxis.set_major_formatter(ticker.PercentFormatter(1))
    ax.spines[["top", "right"]].set_visible(False)
    add_legend(ax, entries, loc="upper left", bbox_to_anchor=(1, 1))
    return ax
