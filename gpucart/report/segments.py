"""Segments: what was observed in each leaf, how sure that is, and how the leaves rank.

Rates are those of the rows, whatever the priors or the shrinkage.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy  # which loads `special` only when it is used

from gpucart.cart.assessment.predictions import held_out_stops
from gpucart.cart.held_out import TestedFold
from gpucart.cart.model import TreeModel
from gpucart.cart.survival import events_and_expected, medians
from gpucart.ensemble.model import Ensemble
from gpucart.errors import InputError
from gpucart.report.leaf_rules import leaf_rules
from gpucart.table.cells import is_text
from gpucart.table.levels import value_of
from gpucart.targets.smoothing import smoothed
from gpucart.text import listed, literal
from gpucart.tree.results import ResultTable

_TAIL = 0.025  # on each side of an interval


@dataclass(frozen=True)
class Observed:
    """By node of the chosen tree. NaN is for what cannot be said."""

    value: np.ndarray  # the rate, mean or median
    low: np.ndarray
    high: np.ndarray
    size: np.ndarray  # what the value is per: weight, or exposure

    @property
    def lift(self) -> np.ndarray:
        """A multiple of a mean says nothing unless that mean is clearly above zero."""
        if self.value[0] <= 0 or self.low[0] < 0:
            return np.full(len(self.value), np.nan)
        return self.value / self.value[0]

    @property
    def share(self) -> np.ndarray:
        return self.size / self.size[0]


def segments(model: TreeModel, label: Any = None) -> ResultTable:
    """The chosen tree's leaves, from the highest rate, mean or median down.

    `label` is the class whose rate is wanted, by default the rarest. docs/viewing.md describes the
    columns.
    """
    k = class_index(model, label)
    leaves = np.flatnonzero(model.tree.shape.size == 1)
    rules, found, weight = leaf_rules(model), observed(model, k), model.tree.nodes["weight"]
    table = ResultTable({name: rules[name] for name in ("leaf", "rule", "n", "weight")})
    table["share"] = weight[leaves] / weight[0]
    if model.schema.has_exposure:
        table["exposure"] = model.schema.units.weight(found.size[leaves])
    if model.follow_up:
        events, expected = (
            model.schema.units.weight(own[leaves]) for own in events_and_expected(model)
        )
        table.update(events=events, expected=expected, median_time=medians(model))
    table[measure_column(model)] = found.value[leaves]
    table.update(low=found.low[leaves], high=found.high[leaves], lift=found.lift[leaves])
    order = np.argsort(-found.value[leaves], kind="stable")
    ranked = ResultTable({name: column[order] for name, column in table.items()})
    ranked["cumulative_share"] = ranked["share"].cumsum()
    ranked["cumulative_gain"] = gains(model, found)[leaves][order].cumsum()
    if k is not None and model.has_held_out_classes:
        rate, held = (by_leaf[order, 0] for by_leaf in held_out_rates(model, [k]))
        ranked.update(held_out_rate=rate, held_out_weight=held)
    ranked["missing"] = rules["missing"][order]
    return ranked


def measure(model: TreeModel) -> str:
    return model.schema.target.words.measure


def measure_column(model: TreeModel) -> str:
    return measure(model).replace(" ", "_")


def class_index(model: TreeModel | Ensemble, label: Any = None) -> int | None:
    """None in regression. Of equally rare classes the last is taken, as 1 of 0 and 1."""
    classes = model.schema.classes
    if classes is None:
        if label is not None:
            raise InputError("only a classifier has a class to choose")
        return None
    if label is None:
        totals = model.root.observed if isinstance(model, Ensemble) else model.tree.class_weight[0]
        return len(totals) - 1 - int(np.where(totals > 0, totals, np.inf)[::-1].argmin())
    labels = classes.tolist()
    spelled: Any = label if is_text(classes) else value_of(str(label))  # as typed: "1" or "true"
    for known, wanted in ((labels, label), (list(map(str, labels)), str(label)), (labels, spelled)):
        if wanted in known:
            return known.index(wanted)
    raise InputError(f"there is no class {label!r}; the classes are {listed(labels, 12)}")


def class_label(model: TreeModel | Ensemble, label: Any = None) -> Any:
    """That class, as the model spells it."""
    k, classes = class_index(model, label), model.schema.classes
    return None if classes is None else classes.tolist()[k]


def shown_rates(model: TreeModel, label: Any = None) -> tuple[str, np.ndarray]:
    """By node, the observed rate of one class, and its name.

    Of more than two classes none stands out unless it is named, so it is the share of rows that
    are predicted right.
    """
    weights = model.tree.class_weight
    shown, name = model.tree.nodes["value"].astype(np.intp), "correct"
    if label is not None or weights.shape[1] == 2:
        shown = np.full_like(shown, class_index(model, label))
        name = literal(class_label(model, label))
    return name, weights[np.arange(len(weights)), shown] / weights.sum(axis=1)


def observed(model: TreeModel, k: int | None) -> Observed:
    """`k` is the place of a class, or None in regression."""
    nodes, units = model.tree.free_nodes, model.schema.units
    effective = model.effective_rows
    rows = units.weight(nodes["weight"]) if effective is None else effective[model.places]
    with np.errstate(all="ignore"):  # extreme weights give infinite or unknown intervals
        if k is not None:
            weight = model.tree.class_weight.sum(axis=1)
            rate = model.tree.class_weight[:, k] / weight
            return Observed(rate, *wilson_interval(rate, rows), weight)
        if model.schema.target.takes_exposure:
            totals = events_and_expected if model.follow_up else _events_and_exposure
            events, exposure = totals(model)
            ends = garwood_interval(units.weight(events), units.weight(exposure))
            rate = np.append(nodes["value"][0], (events / exposure)[1:])  # the root's is not shrunk
            return Observed(rate, *ends, exposure)
        margin = np.full(len(nodes), np.nan)  # a median's interval would need the rows
        if model.schema.target.is_least_squares:
            variance = nodes["risk"] / nodes["weight"]
            margin = student_margin(variance, rows, nodes["n"])
        value = model.objective.observed_values(model.tree)
        value, low, high = map(units.value, (value, value - margin, value + margin))
        return Observed(value, low, high, nodes["weight"])


def gains(model: TreeModel, found: Observed) -> np.ndarray:
    """Each node's share of the class, the events or the target's total. Medians do not add up."""
    return found.share * (np.nan if measure(model) == "median" else found.lift)


def held_out_rates(model: TreeModel, classes: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """By leaf and class: the rate among held-out rows, and the weight of those rows.

    A test sample goes down this very tree. A fold's tree has other leaves, so each of them stands
    for the leaves here whose training rate is nearest to its own. Those rates are smoothed as
    probabilities are, or a pure leaf of two rows would pass for one of two hundred.
    """
    assert model.held_out is not None
    tree, counts = model.tree, model.tree.class_weight
    rates = counts / counts.sum(axis=1, keepdims=True)
    if smoothing := model.classification.smoothing:
        rates = smoothed(rates, tree.shape, tree.nodes["n"], smoothing)
    rates = rates[tree.shape.size == 1][:, classes]
    found, held = np.zeros((2, *rates.shape))
    for fold, at in held_out_stops(model):
        stops, weights = _weights_by_stop(model, fold, at)
        totals = weights.sum(axis=1)
        if fold.is_test_sample:
            is_stop = fold.shape.of_parent(model.kept, True)
            is_stop[fold.shape.inner[model.kept]] = False
            leaves = is_stop.cumsum()[stops] - 1
            found[leaves], held[leaves] = weights[:, classes], totals[:, None]
            continue
        assert fold.classes is not None
        as_observed = replace(fold.classes, emphasis=np.ones(counts.shape[1]), constrained=None)
        trained = as_observed.probabilities(fold.shape, stops)
        for j, k in enumerate(classes):
            distinct, place = np.unique(rates[:, j], return_inverse=True)
            nearest = np.searchsorted((distinct[:-1] + distinct[1:]) / 2, trained[:, k])
            found[:, j] += np.bincount(nearest, weights[:, k], len(distinct))[place]
            held[:, j] += np.bincount(nearest, totals, len(distinct))[place]
    weight = model.schema.units.weight(held / model.held_out.repeats)
    return found / np.where(held > 0, held, np.nan), weight


def _weights_by_stop(model: TreeModel, fold: TestedFold, at: np.ndarray) -> tuple[np.ndarray, ...]:
    """The nodes that held-out rows stop at, and their weights by class, an unknown one last."""
    assert model.held_out is not None
    labels = model.held_out.labels
    assert labels is not None
    is_reached, width = np.bincount(at, minlength=1) > 0, labels.n_classes + 1
    cell = (is_reached.cumsum() - 1)[at] * width + labels.y[fold.rows]
    w = None if labels.w is None else labels.w[fold.rows]
    weights = np.bincount(cell, w, is_reached.sum() * width).reshape(-1, width)
    return np.flatnonzero(is_reached), weights


def student_margin(variance: np.ndarray, weight: np.ndarray, n_rows: np.ndarray) -> np.ndarray:
    freedom = weight - 1
    margin = scipy.special.stdtrit(freedom, 1 - _TAIL) * np.sqrt(variance / freedom)
    return np.where(n_rows > 1, margin, np.nan)


def wilson_interval(rate: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    pull = 1 / (1 + rows / scipy.special.ndtri(_TAIL) ** 2)  # towards a half
    centre = rate + (0.5 - rate) * pull
    margin = np.sqrt(pull * (1 - pull) * rate * (1 - rate) + pull * pull / 4)
    low, high = np.clip(centre - margin, 0, rate), np.clip(centre + margin, rate, 1)
    return np.where(rate > 0, low, 0.0), np.where(rate < 1, high, 1.0)


def garwood_interval(events: np.ndarray, exposure: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    low = np.where(events > 0, scipy.special.gammaincinv(events, _TAIL), 0)
    return low / exposure, scipy.special.gammaincinv(events + 1, 1 - _TAIL) / exposure


def _events_and_exposure(model: TreeModel) -> tuple[np.ndarray, np.ndarray]:
    """A node keeps only its shrunken rate, (events + a) / (exposure + a / the root's rate)."""
    largest, shrink = model.sequence.largest, model.settings.get("poisson_shrink", 1.0)
    rate, exposure = largest.free_nodes["value"], largest.nodes["weight"]
    prior = model.schema.units.scaled_weight(shrink**-2) if shrink and rate[0] > 0 else 0.0
    surplus = prior * (rate / (rate[0] or 1) - 1)  # events, less rate × exposure
    if model.schema.has_exposure:
        exposure = _exposure(model, surplus)
    events = rate * exposure + surplus
    events[events < 1e-7 * rate * exposure] = 0  # only rounding is left
    present = largest.shape.of_parent(model.kept, True)
    return events[present], exposure[present]


def _exposure(model: TreeModel, surplus: np.ndarray) -> np.ndarray:
    """At each split, two linear equations give the children's exposures.

    One says that their events add up to the parent's, and the other by how much deviance falls.
    """
    nodes, shape = model.sequence.largest.free_nodes, model.sequence.largest.shape
    rate, parents = nodes["value"], shape.inner
    children = np.array([parents + 1, shape.right])
    step = rate[children] - rate[parents]
    log_ratio = np.where(rate[children] > 0, np.log1p(step / rate[parents]), 0)
    bend = rate[children] * log_ratio - step
    balance = surplus[parents] - surplus[children].sum(axis=0)
    fall = (nodes["risk"][parents] - nodes["risk"][children].sum(axis=0)) / 2
    fall -= (surplus[children] * log_ratio).sum(axis=0)
    solved = (balance * bend - fall * step)[::-1] / (step * bend[::-1] - step[::-1] * bend)
    exposure = np.full(len(nodes), np.nan)
    exposure[children] = np.where(solved > 0, solved, np.nan)
    if len(parents):
        exposure[0] = exposure[children[:, 0]].sum()
    return exposure
