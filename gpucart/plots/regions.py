"""Where each leaf lies in the plane of two predictors."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from gpucart.cart.model import TreeModel
from gpucart.table.times import YEARS_1_TO_9999
from gpucart.tree.conditions import Condition, side_of

_MICROSECONDS_A_DAY = 86_400e6
_FIRST_DAY, _LAST_DAY = YEARS_1_TO_9999.astype(float) - [0, 1e-3]  # that matplotlib can label
Span = tuple[float, float]
Found = list[tuple[int, list[tuple[Span, Span]]]]  # leaves, each with its rectangles


@dataclass(frozen=True)
class Axis:
    """A predictor's values as positions: numbers as they are, dates as days, levels by code."""

    feature: int
    unit: float  # of the predictor's own values
    limits: Span

    @classmethod
    def of(cls, model: TreeModel, feature: int, values: np.ndarray) -> "Axis":
        columns = model.schema.columns
        if (labels := columns.levels[feature]) is not None:
            return cls(feature, 1, (-0.5, len(labels) - 0.5))
        unit = _MICROSECONDS_A_DAY if columns.time_units.get(feature) == "us" else 1
        finite = values[np.isfinite(values)] / unit
        low, high = float(finite.min()), float(finite.max())
        margin = 0.04 * (high - low) or (1 if feature in columns.time_units else abs(low) / 20 or 1)
        low, high = low - margin, high + margin
        if feature in columns.time_units:  # 9999-12-31 is a common way to say "never"
            low, high = max(low, _FIRST_DAY), min(high, _LAST_DAY)
        return cls(feature, unit, (low, high))

    def spans(self, condition: Condition | None) -> list[Span]:
        low, high = self.limits
        if condition is not None and (codes := condition.codes) is not None:
            runs = np.split(codes, np.flatnonzero(np.diff(codes) > 1) + 1)
            return [(run[0] - 0.5, run[-1] + 0.5) for run in runs if len(run)]
        if condition is not None and condition.above is not None:
            low = max(low, condition.above / self.unit)
        if condition is not None and condition.at_most is not None:
            high = min(high, condition.at_most / self.unit)
        return [(low, high)] if low < high else []


def typical_value(model: TreeModel, feature: int, values: np.ndarray) -> float:
    """The median, or the commonest level; NaN if every row lacks it."""
    if not len(present := values[~np.isnan(values)]):
        return np.nan
    if model.schema.columns.n_levels[feature]:
        return float(np.bincount(present.astype(np.int64)).argmax())
    return float(np.quantile(present, 0.5, method="lower"))


def regions(
    model: TreeModel, x: Axis, y: Axis, held: dict[int, float]
) -> Iterator[tuple[int, list[tuple[Span, Span]]]]:
    """Each leaf that shows when the other predictors are `held` fixed, and its rectangles."""
    nodes, size = model.tree.nodes, model.tree.shape.size
    pending: list[tuple[int, dict[int, Condition]]] = [(0, {})]
    while pending:
        node, rule = pending.pop()
        if size[node] == 1:
            if boxes := list(product(x.spans(rule.get(x.feature)), y.spans(rule.get(y.feature)))):
                yield node, boxes
            continue
        for right, child in ((True, node + 1 + size[node + 1]), (False, node + 1)):
            condition = side_of(model, nodes[node], right)
            if (feature := condition.feature) not in held:
                pending.append((child, rule | {feature: condition.within(rule.get(feature))}))
            elif condition.holds(held[feature]):
                pending.append((child, rule))
