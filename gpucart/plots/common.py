"""What the plots share."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from gpucart.cart.model import TreeModel
from gpucart.errors import InputError

BLUE, ORANGE, GREY = "#0067a5", "#c25400", "#5a6575"
# For any text that holds a user's words, where a dollar sign is only a dollar sign.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}


def model_of(fitted: Any) -> TreeModel:
    model = fitted if isinstance(fitted, TreeModel) else None
    if hasattr(type(fitted), "_fitted"):
        model = fitted._fitted
    if not isinstance(model, TreeModel):
        raise InputError(
            f"a plot takes a CARTRegressor or a CARTClassifier, not {type(fitted).__name__}"
        )
    return model


def axes_or_new(ax: Axes | None, width: float, height: float) -> Axes:
    """The size is in inches."""
    if ax is None:
        _, ax = plt.subplots(figsize=(width, height), layout="constrained")
    return ax


def inches_of(ax: Axes) -> np.ndarray:
    return np.array([ax.bbox.width, ax.bbox.height]) / ax.figure.dpi


def add_legend(ax: Axes, entries: Sequence[tuple[Artist, str]], **placing: Any) -> None:
    # Labels go in afterwards, since matplotlib may hide those that begin with an underscore.
    handles = [handle for handle, _ in entries]
    legend = ax.legend(handles, ["x"] * len(handles), frameon=False, fontsize="small", **placing)
    for text, (_, label) in zip(legend.get_texts(), entries, strict=True):
        text.set(text=label, **LITERAL)


def clipped(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"
