"""Numbers as the navigator and the plots write them. Each is rounded once, from its exact value."""

import math
from dataclasses import dataclass

import numpy as np

from gpucart.cart.model import TreeModel
from gpucart.cart.survival import medians
from gpucart.report.segments import shown_rates
from gpucart.report.survival_text import time_text
from gpucart.text import literal

_PREFIXES = "", "k", "M", "B", "T"
_PLAIN_POWERS = range(-5, 15)  # of ten; beyond them, numbers take an exponent
_LARGE_POWER = 4


@dataclass(frozen=True)
class NumberStyle:
    """One way to write numbers that stand together, so that the eye can compare them."""

    decimals: int | None  # None with an exponent
    is_large: bool = False  # so that a drawing writes 1.50M

    @classmethod
    def of(cls, values: np.ndarray) -> "NumberStyle":
        """A typical one of them gets four or five digits."""
        sizes = np.sort(np.abs(values[np.isfinite(values) & (values != 0)]))
        power = _power(sizes[len(sizes) // 2]) if len(sizes) else 0
        if power not in _PLAIN_POWERS:
            return cls(None)
        return cls(max(0, 3 - power + (power > 0)), power >= _LARGE_POWER)

    @classmethod
    def of_predictions(cls, model: TreeModel) -> "NumberStyle":
        """With more digits where they lie close together, as years or altitudes do."""
        values = model.schema.units.value(model.tree.nodes["value"])
        usual = cls.of(values)
        low, high = float(values.min()), float(values.max())
        if usual.decimals is None or not 1e-12 * abs(high) < high - low < 0.1 * abs(high):
            return usual
        return cls(max(usual.decimals, 2 - _power(high - low)))

    def text(self, value: float) -> str:
        if self.decimals is None or abs(value) >= 1e21:
            return f"{value:.4e}"
        return f"{value:z,.{self.decimals}f}"

    def drawn(self, value: float) -> str:
        return compact(value) if self.is_large else self.text(value)


def _power(size: float) -> int:
    return math.floor(math.log10(size))


def compact(value: float) -> str:
    """Three digits, as in 1.50M and 307k."""
    if not math.isfinite(value):
        return str(value)
    digits, _, exponent = f"{value:.2e}".partition("e")
    thousands, places = divmod(int(exponent), 3)
    if 0 <= thousands < len(_PREFIXES):
        return f"{float(digits) * 10**places:.{2 - places}f}{_PREFIXES[thousands]}"
    return f"{value:#.3g}"


def drawn_outcomes(model: TreeModel) -> list[tuple[str, ...]]:
    """By node: the prediction, and for classes the observed rate, or for survival the median."""
    values = model.labelled(model.tree.nodes["value"])
    if model.schema.classes is not None:
        name, rates = shown_rates(model)
        return [(literal(v), f"{rate:.1%} {name}") for v, rate in zip(values, rates, strict=True)]
    notation = NumberStyle.of_predictions(model)
    if model.follow_up:
        times = map(time_text, medians(model, np.arange(len(values))))
        return [(notation.drawn(v), f"median {t}") for v, t in zip(values, times, strict=True)]
    return [(notation.drawn(value),) for value in values.tolist()]
