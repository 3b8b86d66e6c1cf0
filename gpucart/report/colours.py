"""Colours for predictions that stay apart with colour blindness. Labels always repeat them."""

from dataclasses import dataclass

import numpy as np

from gpucart.cart.model import TreeModel

# Okabe and Ito's palette, then colours from Paul Tol's. Further classes start again.
_CLASS_COLOURS = (
    *("#56b4e9", "#e69f00", "#009e73", "#cc79a7", "#f0e442", "#0072b2", "#d55e00", "#bbbbbb"),
    *("#332288", "#882255", "#99ddff", "#999933", "#ffaabb", "#117733", "#aa4499", "#44bb99"),
    *("#eedd88", "#663333", "#ccddaa", "#555555"),
)
# Steps along viridis, by van der Walt and Smith. It grows steadily lighter.
RAMP = "#46327e", "#365c8d", "#277f8e", "#1fa187", "#4ac16d", "#a0da39", "#fde725"
_OUTLYING = 0.01  # of the weight at each end, so that a few odd leaves do not use up the ramp


@dataclass(frozen=True)
class Ramp:
    low: float
    high: float

    @classmethod
    def of(cls, model: TreeModel) -> "Ramp":
        leaves = model.tree.nodes[model.tree.shape.size == 1]
        ends = _OUTLYING, 1 - _OUTLYING
        values = np.quantile(leaves["value"], ends, weights=leaves["weight"], method="inverted_cdf")
        if values[0] == values[1]:
            values = np.array([leaves["value"].min(), leaves["value"].max()])
        return cls(*model.labelled(values).tolist())

    def colours(self, values: np.ndarray) -> list[str]:
        # Halves, because the span of two huge values can overflow.
        along = np.clip(values, self.low, self.high) / 2 - self.low / 2
        along = along / span if (span := self.high / 2 - self.low / 2) else along + 0.5
        steps = np.linspace(0, 1, len(RAMP))
        mixed = [np.interp(along, steps, channel) for channel in np.array([*map(_rgb, RAMP)]).T]
        return [f"#{bytes(row).hex()}" for row in np.column_stack(mixed).round().astype(np.uint8)]


def class_colour(index: int) -> str:
    return _CLASS_COLOURS[index % len(_CLASS_COLOURS)]


def node_colours(model: TreeModel) -> list[str]:
    values = model.tree.nodes["value"]
    if model.schema.classes is not None:
        return [class_colour(int(value)) for value in values]
    return Ramp.of(model).colours(model.labelled(values))


def ink_on(colour: str) -> str:
    """Black or white, whichever reads better."""
    luminance = (np.array(_rgb(colour)) / 255) ** 2.2 @ [0.2126, 0.7152, 0.0722]
    return "#000000" if luminance > 0.2 else "#ffffff"


def _rgb(colour: str) -> list[int]:
    return list(bytes.fromhex(colour[1:]))
