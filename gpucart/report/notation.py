"""Numbers as the navigator and the plots write them. Each is rounded once, from its exact value."""

import math
from dataclasses import dataclass

import numpy as np

from gpucart.cart.model import TreeModel
from gpucart.report.segments import class_index
from gpucart.text import literal

_PREFIXES = "", "k", "M", "B", "T"
_PLAIN_POWERS = range(-5, 15)  # of ten; beyond them, numbers take an exponent
_LARGE_POWER = 4


@dataclass(frozen=True)
class Notation:
    """One way to write numbers that stand together, so that the eye can compare them."""

    power: int  # of ten, in a typical one

    @classmethod
    def of(cls, values: np.ndarray) -> "Notation":
        sizes = np.sort(np.abs(values[np.isfinite(values) & (values != 0)]))
        return cls(math.floor(math.log10(sizes[len(sizes) // 2])) if len(sizes) else 0)

    @property
    def decimals(self) -> int | None:
        """None with an exponent."""
        if self.power not in _PLAIN_POWERS:
            return None
        return max(0, 3 - self.power + (self.power > 0))

    def text(self, value: float) -> str:
        if self.decimals is None or abs(value) >= 1e21:
            return f"{value:.4e}"
        return f"{value:z,.{self.decimals}f}"

    def drawn(self, value: float) -> str:
        return compact(value) if self.power >= _LARGE_POWER else self.text(value)


def compact(value: float) -> str:
    """Three digits, as in 1.50M and 307k."""
    if not math.isfinite(value):
        return str(value)
    digits, _, exponent = f"{value:.2e}".partition("e")
    thousands, places = divmod(int(exponent), 3)
    if 0 <= thousands < len(_PREFIXES):
        return f"{float(digits) * 10**places:.{2 - places}f}{_PREFIXES[thousands]}"
    return f"{value:#.3g}"


def drawn_rates(model: TreeModel) -> list[str]:
    """By node, the observed rate: of the rarer of two classes, or else of the class predicted."""
    classes, weights = model.schema.classes, model.tree.class_weight
    assert classes is not None
    shown, name = model.tree.nodes["value"].astype(np.intp), "correct"
    if len(classes) == 2:
        shown[:] = class_index(model)
        name = literal(classes[shown[0]])
    rates = weights[np.arange(len(weights)), shown] / weights.sum(axis=1)
    return [f"{rate:.1%} {name}" for rate in rates.tolist()]
