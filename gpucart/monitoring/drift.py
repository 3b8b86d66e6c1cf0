"""From tallies to tables: shares then and now, gaps, and expected against actual."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from gpucart.cart.model import TreeModel
from gpucart.errors import InputError
from gpucart.monitoring.tally import Sums, Tally
from gpucart.report.leaf_rules import leaf_rules
from gpucart.report.segments import garwood_interval, student_margin, wilson_interval
from gpucart.targets.amounts import Medians
from gpucart.tree.results import ResultTable

_BANDS = 10
_CHANCE = 0.05  # that rows of an unchanged population exceed `psi_by_chance`


@dataclass(frozen=True)
class Drift:
    """New rows beside earlier ones. A figure that cannot be told is NaN."""

    n_rows: int
    n_labelled: int
    label: object  # the class that `expected` and `actual` are rates of, or None
    psi: float  # over the leaves, or for an ensemble over the bands
    psi_by_chance: float
    predicted: float  # the mean over all rows
    overall: dict[str, float]  # expected, actual, low and high, over the labelled rows
    figures: dict[str, float]  # those of `gpucart score`, by name
    leaves: ResultTable | None  # None for an ensemble
    bands: ResultTable  # of similar predictions, lowest first
    columns: ResultTable
    notes: tuple[str, ...]

    @property
    def auc(self) -> float:
        return self.figures.get("ROC AUC", math.nan)

    @property
    def brier(self) -> float:
        return self.figures.get("Brier score", math.nan)


def drift(now: Tally, then: Tally | None) -> Drift:
    """`then` is of a baseline, which takes the place of the training rows."""
    for tally, name in ((now, "data"), (then, "baseline")):
        if tally and not Sums(*tally.bins.sums).n.any():
            raise InputError(f"the {name} has no rows{' of any weight' if tally.n_rows else ''}")
    total, n_labelled = Sums(*now.bins.sums.sum(axis=1, keepdims=True)), now.accuracy.n_rows
    if n_labelled and now.n_unknown_classes == n_labelled:
        known = now.model.schema.labelled(np.zeros(1)).tolist()[0]
        raise InputError(f"none of the labels is a class of the model, such as {known!r}")
    bands, stability = _bands(now, then)
    leaves = None
    if isinstance(now.model, TreeModel):
        leaves, stability = _leaves(now.model, now, then)
    return Drift(
        now.n_rows,
        n_labelled,
        now.label,
        *stability,
        float(now.model.schema.units.value(total.predicted[0] / total.weight[0])),
        {name: float(column[0]) for name, column in _outcomes(now, total).items()},
        {k: float(v) for k, v in now.accuracy.figures().items()} if n_labelled else {},
        leaves,
        bands,
        _columns(now, then),
        tuple(_notes(now, then)),
    )


Stability = tuple[float, float]  # the index, and what chance alone seldom exceeds


def _leaves(model: TreeModel, now: Tally, then: Tally | None) -> tuple[ResultTable, Stability]:
    assert now.by_leaf is not None
    sums, trained = Sums(*now.by_leaf), model.tree.nodes[model.tree.shape.size == 1]
    before = trained["n"], trained["weight" if now.is_weighted else "n"]
    if then and then.by_leaf is not None:
        before = Sums(*then.by_leaf)[:2]
    shares, stability = _shares(before, sums[:2])
    rules = leaf_rules(model)
    table = ResultTable(leaf=rules["leaf"], rule=rules["rule"], **shares)
    table["predicted"] = model.schema.units.value(now.expected)
    table.update(_outcomes(now, sums))
    return table, stability


def _bands(now: Tally, then: Tally | None) -> tuple[ResultTable, Stability]:
    """Tenths of the baseline, or else of the new rows. Equal predictions stay together."""
    cut_by = then or now
    dropped = max(now.bins.dropped_bits, cut_by.bins.dropped_bits)
    for tally in (now, cut_by):
        tally.bins.drop(dropped - tally.bins.dropped_bits)
    weight = Sums(*cut_by.bins.sums).weight
    keys, weight = cut_by.bins.keys[weight > 0], weight[weight > 0]
    tenth = ((weight.cumsum() - weight / 2) / weight.sum() * _BANDS).astype(int)
    starts = keys[1:][np.diff(np.minimum(tenth, _BANDS - 1)) > 0]

    def by_band(tally: Tally) -> Sums:
        band = np.searchsorted(starts, tally.bins.keys, side="right")
        return Sums(*(np.bincount(band, own, len(starts) + 1) for own in tally.bins.sums))

    sums, table = by_band(now), ResultTable(band=np.arange(1, len(starts) + 2))
    stability = math.nan, math.nan
    if then:
        shares, stability = _shares(by_band(then)[:2], sums[:2])
        table.update(shares)
    else:
        table.update(n=sums.n.astype(np.int64), share=sums.weight / sums.weight.sum())
    table["predicted"] = now.model.schema.units.value(_per(sums.predicted, sums.weight))
    table.update(_outcomes(now, sums))
    return table, stability


def _shares(
    then: tuple[np.ndarray, ...], now: tuple[np.ndarray, ...]
) -> tuple[dict[str, np.ndarray], Stability]:
    """Each is rows and weights by group. In the index, an empty group counts as half a row."""
    n_then, n_now = then[0].sum(), now[0].sum()
    before, after = then[1] / then[1].sum(), now[1] / now[1].sum()
    p, q = np.where(before > 0, before, 0.5 / n_then), np.where(after > 0, after, 0.5 / n_now)
    # Half a row of a small table must not count as more than the group ever held.
    p, q = np.where(before > 0, p, np.minimum(p, q)), np.where(after > 0, q, np.minimum(p, q))
    terms = (q - p) * (np.log(q) - np.log(p))
    freedom = np.count_nonzero(before + after) - 1
    by_chance = special.chdtri(freedom, _CHANCE) * (1 / n_then + 1 / n_now) if freedom else 0
    columns = {"n_then": then[0].astype(np.int64), "share_then": before}
    columns |= {"n": now[0].astype(np.int64), "share": after, "psi": terms}
    return columns, (float(terms.sum()), float(by_chance))


def _outcomes(now: Tally, sums: Sums) -> dict[str, np.ndarray]:
    """Expected against actual, with a 95% interval about the latter. Nothing with no labels."""
    if not now.accuracy.n_rows:
        return {}
    schema, units = now.model.schema, now.model.schema.units
    expected, actual = _per(sums.expected, sums.size), _per(sums.actual, sums.size)
    size = units.weight(np.where(sums.size > 0, sums.size, np.nan))
    with np.errstate(all="ignore"):
        rows = sums.size * sums.size / sums.squared_size  # of equal weight, to be as sure
        if schema.classes is not None:
            low, high = wilson_interval(actual, rows)
        elif schema.target.words.observed in ("rate", "hazard ratio"):
            low, high = garwood_interval(units.weight(sums.actual), size)
        else:
            variance = np.maximum(_per(sums.squares, sums.size) - (actual - expected) ** 2, 0)
            margin = student_margin(variance, rows, sums.n_labelled)
            low, high = actual - margin, actual + margin
    figures = {"expected": expected, "actual": actual, "low": low, "high": high}
    known = {name: np.where(sums.size > 0, units.value(v), np.nan) for name, v in figures.items()}
    return {"n_labelled": sums.n_labelled.astype(np.int64), **known}


def _per(total: np.ndarray, size: np.ndarray) -> np.ndarray:
    return total / np.where(size > 0, size, np.nan)


def _columns(now: Tally, then: Tally | None) -> ResultTable:
    schema = now.model.schema
    names = [*map(schema.columns.name, range(schema.columns.count))]

    def shares(tally: Tally) -> tuple[np.ndarray, np.ndarray]:
        unseen = np.array([tally.unseen[name] for name in names])
        return (tally.lacking - unseen) / tally.n_rows, unseen / tally.n_rows

    trained = np.full(len(names), np.nan) if schema.gaps is None else schema.gaps
    gaps_then, unseen_then = shares(then) if then else (trained.copy(), np.zeros(len(names)))
    gaps, unseen = shares(now)
    examples = np.empty(len(names), object)
    for j, name in enumerate(names):
        examples[j] = now.examples.get(name, [])
    return ResultTable(
        feature_name=np.array(names, object),
        gaps_then=gaps_then,
        gaps=gaps,
        unseen_then=unseen_then,
        unseen=unseen,
        unseen_examples=examples,
    )


def _notes(now: Tally, then: Tally | None) -> list[str]:
    model, notes = now.model, []
    if not then and model.schema.gaps is None:
        notes.append(
            "This model's file is too old to say how many gaps its training table had. "
            "Fit it again, or give that table as the baseline."
        )
    if now.accuracy.n_rows and isinstance(model.schema.target, Medians):
        predicted = model.schema.target.words.meaning
        notes.append(f"The model predicts {predicted}, but the actual values are means.")
    if model.settings.get("class_weight") is not None:
        notes.append(
            "The model has class weights, so its probabilities are those of a reweighted table. "
            "Expected rates will differ from actual ones even if nothing has changed."
        )
    if not isinstance(model, TreeModel):
        advice = "An ensemble has no one set of leaves, so its stability index needs a baseline."
        return notes if then else [*notes, advice]
    nodes = model.tree.nodes
    was_weighted = bool(np.any(model.schema.units.weight(nodes["weight"]) != nodes["n"]))
    if was_weighted and not (then or now.is_weighted):
        notes.append("The new rows have no weights, so the shares then and now are both of rows.")
    if now.followed is not None and model.classification.priors is not None:
        notes.append(
            "The tree has priors. Predicted and expected rates are those observed in training, "
            "but the AUC and the Brier score judge its probabilities, which the priors reweight."
        )
    return notes
