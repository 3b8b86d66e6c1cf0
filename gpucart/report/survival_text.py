"""What reports add for a survival tree."""

import math

import numpy as np

from gpucart.cart.follow_up import SurvivalCurve
from gpucart.cart.model import TreeModel
from gpucart.cart.survival import curve_table, curves
from gpucart.text import aligned, amount, wrapped

_MAX_LEAVES = 40
_ROUND_STEPS = np.array([1, 2, 2.5, 5, 10])


def time_text(time: float) -> str:
    return "not reached" if math.isnan(time) else amount(time)


def survival_facts(model: TreeModel, curve: SurvivalCurve) -> list[tuple[str, str]]:
    events = amount(float(model.schema.units.weight(curve.events.sum())))
    return [("Events", events), ("Median time", time_text(curve.median))]


def root_curve(model: TreeModel) -> SurvivalCurve:
    return next(curves(model, np.array([0])))


def root_lines(model: TreeModel) -> list[str]:
    curve = root_curve(model)
    (_, events), (_, median) = survival_facts(model, curve)
    lines = [f"Events: {events}; median time: {median}; longest: {time_text(curve.time[-1])}"]
    if model.follow_up and not model.follow_up.is_exact:
        lines.append("To keep its file small, the curves' times were rounded when it was saved.")
    return lines


def landmarks(model: TreeModel) -> np.ndarray:
    """Up to five round times, by the last of which a tenth of the rows are still at risk."""
    curve = root_curve(model)
    late = curve.time[curve.at_risk >= curve.at_risk[0] / 10][-1] or curve.time[-1]
    steps = _ROUND_STEPS * 10.0 ** math.floor(math.log10(late / 5))
    step = steps[np.argmax(steps * 6 > late)]
    return step * np.arange(1, late // step + 1)


def survival_lines(model: TreeModel, full: bool) -> list[str]:
    leaves, times = np.flatnonzero(model.tree.shape.size == 1), landmarks(model)
    nodes = model.tree.nodes[leaves]
    shown = np.sort(np.argsort(-nodes["n"], kind="stable")[: None if full else _MAX_LEAVES])
    rows = [["NODE", "Rows", "Hazard ratio", "Events", "Median time"]]
    rows[0] += [f"At {time:,.12g}" for time in times]
    for i, curve in zip(shown, curves(model, leaves[shown]), strict=True):
        is_known = (times <= curve.time[-1]) | (curve.survival[-1] == 0)
        shares = zip(curve.at(times), is_known, strict=True)
        rows.append(
            [str(i + 1), f"{nodes['n'][i]:,}", model.schema.target.value_text(nodes["value"][i])]
        )
        rows[-1] += [text for _, text in survival_facts(model, curve)]
        rows[-1] += [f"{share:.1%}" if known else "-" for share, known in shares]
    lines = ["Each leaf, with the share still without the event (Kaplan-Meier)"]
    lines += aligned(rows, ">" * len(rows[0]))
    if len(shown) < len(leaves):
        lines += wrapped(f"Shown: the {len(shown)} of {len(leaves):,} leaves with the most rows.")
    return lines


def curve_lines(model: TreeModel) -> list[str]:
    rows = [["NODE", "Time", "At risk", "Events", "Censored", "Survival", "Low", "High"]]
    columns = (column.tolist() for column in curve_table(model).values())
    for leaf, time, *figures in zip(*columns, strict=True):
        shares = ("-" if math.isnan(share) else f"{share:.1%}" for share in figures[3:])
        rows.append([str(leaf), f"{time:,.12g}", *map(amount, figures[:3]), *shares])
    return ["Kaplan-Meier curves, with a 95% interval", *aligned(rows, ">" * len(rows[0]))]
