"""The Kaplan-Meier curves, medians and events of a survival tree's nodes."""

from collections.abc import Iterator

import numpy as np

from gpucart.cart.follow_up import SurvivalCurve
from gpucart.cart.model import TreeModel
from gpucart.errors import InputError
from gpucart.targets.concordance import concordance
from gpucart.targets.survival import Survival
from gpucart.tree.results import ResultTable


def curves(model: TreeModel, nodes: np.ndarray | None = None) -> Iterator[SurvivalCurve]:
    """Of these nodes of the chosen tree, or else of its leaves."""
    if model.follow_up is None:
        raise InputError("only a survival tree has survival curves")
    size = model.sequence.largest.shape.size
    for node in model.places[model.tree.shape.size == 1 if nodes is None else nodes].tolist():
        yield model.follow_up.curve(node, size[node])


def medians(model: TreeModel, nodes: np.ndarray | None = None) -> np.ndarray:
    return np.array([curve.median for curve in curves(model, nodes)])


def curve_table(model: TreeModel) -> ResultTable:
    units, by_leaf = model.schema.units, list(curves(model))
    joined = SurvivalCurve(*map(np.concatenate, zip(*by_leaf, strict=True)))
    intervals = (curve.interval(units.scaled_weight(1)) for curve in by_leaf)
    low, high = map(np.concatenate, zip(*intervals, strict=True))
    return ResultTable(
        leaf=np.repeat(np.arange(1, len(by_leaf) + 1), [len(curve.time) for curve in by_leaf]),
        time=joined.time,
        at_risk=units.weight(joined.at_risk),
        events=units.weight(joined.events),
        censored=units.weight(joined.censored),
        survival=joined.survival,
        low=low,
        high=high,
    )


def events_and_expected(model: TreeModel) -> tuple[np.ndarray, np.ndarray]:
    """By node of the chosen tree, in the model's units. The pooled hazard gives the latter."""
    ended, target, shape = model.follow_up, model.schema.target, model.tree.shape
    assert ended is not None
    assert isinstance(target, Survival)
    assert target.baseline is not None
    leaf = ended.under(model.places)
    events, expected = (
        shape.add_up(np.bincount(leaf, ended.weight * term, len(shape.size)))
        for term in (ended.is_event, target.baseline.cumulative(ended.time))
    )
    return events, expected


def training_concordance(model: TreeModel) -> float:
    ended = model.follow_up
    assert ended is not None
    risk = model.tree.nodes["value"][ended.under(model.places)]
    return concordance(ended.time, ended.is_event, risk, ended.weight)
