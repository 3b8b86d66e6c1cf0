"""The predictors' shares of the gain."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from gpucart.checks import check_count
from gpucart.plots.common import BLUE, LITERAL, axes_or_new, clipped, model_of
from gpucart.report.importance import ranked_importances


def plot_importance(model: Any, *, max_variables: int = 20, ax: Axes | None = None) -> Axes:
    """Each predictor's importance in the chosen tree, earned as a splitter and as a surrogate."""
    check_count("max_variables", max_variables, 1)
    ranked, n_used = ranked_importances(model_of(model), max_variables)
    ax = axes_or_new(ax, 6, 1.3 + 0.24 * len(ranked))
    if not ranked:
        ax.text(0.5, 0.5, "The tree has no split with a gain.", ha="center", va="center")
        ax.set_axis_off()
        return ax
    names, shares, as_splitter = zip(*ranked, strict=True)
    places, as_surrogate = np.arange(len(names)), np.subtract(shares, as_splitter)
    ax.barh(places, as_splitter, color=BLUE, label="As a splitter")
    ax.barh(places, as_surrogate, left=as_splitter, color="#a6cae0", label="As a surrogate")
    ax.set_yticks(places, [clipped(name, 40) for name in names], **LITERAL)
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.set_xlim(0, 1.03 * shares[0])
    ax.xaxis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")
    left_out = f" (the top {len(names)} of {n_used:,} variables)" if len(names) < n_used else ""
    ax.set_xlabel(f"Share of the gain{left_out}")
    ax.spines[["top", "right"]].set_visible(False)
    if (as_surrogate > 1e-12).any():
        ax.legend(frameon=False, fontsize="small", ncols=2, loc="lower left", bbox_to_anchor=(0, 1))
    return ax
