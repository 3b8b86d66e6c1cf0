"""What reports call a target's predictions and losses."""

import math
from dataclasses import dataclass

from gpucart.text import number

MISTAKES, BRIER = "misclassification rate", "Brier score"


def brier_scale(n_classes: int) -> float:
    """From squared errors summed over the classes. Of two, the usual score counts only one."""
    return 0.5 if n_classes == 2 else 1.0


@dataclass(frozen=True)
class Wording:
    title: str  # comes before "tree"
    value: str  # what a node predicts
    loss: str  # the risk per unit of weight
    root_loss: str  # the same with no split
    fit: str  # the figure that judges a tree
    meaning: str  # of a prediction, for exported code; it may hold "{per}", a row or an exposure
    observed: str = "mean"  # of the targets in a leaf
    measure: str = "mean"  # by which segments are ranked
    varying: str = "target"  # what must differ between rows for there to be a split
    scale: float = 1.0  # from the risk per unit of weight to the loss as it is named
    is_proper_name: bool = False  # so the title keeps its capital within a sentence
    states_root_value: bool = True  # whether a report opens with what the root predicts

    @property
    def title_within(self) -> str:
        return self.title if self.is_proper_name else self.title.lower()

    def loss_text(self, mean_loss: float) -> str:
        if math.isnan(mean_loss):
            return "-"
        mean_loss *= self.scale
        if self.loss == MISTAKES:
            return f"{mean_loss:.2%}"
        return f"{mean_loss:.4f}" if 0.01 <= mean_loss < 1 else number(mean_loss)
