"""The words on a partition: in its regions, along its axes, and beneath it."""

from itertools import product

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes

from gpucart.cart.model import TreeModel
from gpucart.plots.common import (
    LITERAL,
    clipped,
    inches_of,
)
from gpucart.plots.regions import Axis, Found
from gpucart.report.notation import drawn_outcomes
from gpucart.report.rule_text import drawn_phrasing
from gpucart.text import counted, listed, literal, wrapped

_MAX_CUT_LABELS = 4


def label_regions(
    ax: Axes, model: TreeModel, found: Found, axes: list[Axis], places: np.ndarray
) -> None:
    """Each in its largest rectangle, if the words fit there."""
    points_per_unit = inches_of(ax) * 72 / [np.ptp(axis.limits) for axis in axes]
    outcomes = drawn_outcomes(model)
    for node, boxes in found:
        box = np.array(max(boxes, key=lambda box: np.ptp(box, axis=1).prod()))
        room = np.ptp(box, axis=1) * points_per_unit
        leaf = model.tree.shape.leaf_numbers[node]
        name = f"NODE {leaf}"
        for lines in ([name, *outcomes[node]], [name, outcomes[node][0]], [str(leaf)]):
            needed = np.array([6 * max(map(len, lines)) + 6, 12 * len(lines) + 2])
            if (room > needed).all():
                x, y = _clearest_spot(box, needed / points_per_unit, places)
                backing = {"boxstyle": "round,pad=0.2", "fc": "white", "alpha": 0.75, "lw": 0}
                style = {"ha": "center", "va": "center", "fontsize": 9, "bbox": backing, **LITERAL}
                ax.text(x, y, "\n".join(lines), **style)
                break


def _clearest_spot(box: np.ndarray, size: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Where a label of this size hides the fewest points, and else lies nearest the middle."""
    steps = np.array(sorted(product(np.linspace(-1, 1, 7), repeat=2), key=lambda s: np.hypot(*s)))
    spots = box.mean(axis=1) + 0.45 * steps * (np.ptp(box, axis=1) - size)
    inside = places[((places >= box[:, 0]) & (places <= box[:, 1])).all(axis=1)]
    return spots[(np.abs(inside - spots[:, None]) < 0.6 * size).all(axis=2).sum(axis=1).argmin()]


def label_axis(ax: Axes, name: str, model: TreeModel, axis: Axis, found: Found) -> None:
    columns, phrasing, drawn = (
        model.schema.columns,
        drawn_phrasing(model, 0),
        getattr(ax, f"{name}axis"),
    )
    drawn.set_label_text(clipped(phrasing.name(axis.feature), 60), **LITERAL)
    if (labels := columns.levels[axis.feature]) is not None:
        texts = [clipped(literal(label), 24) for label in labels]
        crowded = name == "x" and len(texts) * max(map(len, texts)) > 55
        size = min(10, 280 / len(texts))
        drawn.set_ticks(range(len(texts)), texts, rotation=90 * crowded, size=size, **LITERAL)
    elif axis.feature in columns.time_units:
        drawn.set_major_locator(locator := dates.AutoDateLocator())
        drawn.set_major_formatter(dates.ConciseDateFormatter(locator))
    ax.set(**{f"{name}lim": axis.limits})
    edges = {edge for _, boxes in found for box in boxes for edge in box[name == "y"]}
    cuts = sorted(edges - set(axis.limits))
    apart = (np.diff(cuts) > np.ptp(axis.limits) * (0.16 if name == "x" else 0.05)).all()
    is_number = labels is None and axis.feature not in columns.time_units
    if is_number and 0 < len(cuts) <= _MAX_CUT_LABELS and apart:
        opposite = ax.secondary_xaxis("top") if name == "x" else ax.secondary_yaxis("right")
        opposite.set_ticks(cuts, [phrasing.cut(axis.feature, cut) for cut in cuts])
        opposite.tick_params(labelsize="small")


def caption_of(
    model: TreeModel, held: dict[int, float], shown: int, drawable: int, total: int
) -> str:
    sentences, phrasing = [], drawn_phrasing(model, 0)

    def value_text(feature: int, value: float) -> str:
        if np.isnan(value):
            return "missing"
        labels = model.schema.columns.levels[feature]
        return phrasing.cut(feature, value) if labels is None else literal(labels[int(value)])

    if held:
        values = [clipped(f"{phrasing.name(j)} = {value_text(j, v)}", 60) for j, v in held.items()]
        sentences.append(
            f"The regions are for {listed(values, 6)}, each the median or commonest value. "
            "A point with other values can belong to another leaf."
        )
    if drawable < total:
        sentences.append(f"Not drawn: {counted(total - drawable, 'row')} with no finite value.")
    if shown < drawable:
        sentences.append(f"The points are a random {shown:,} of {drawable:,} rows.")
    return "\n".join(wrapped(" ".join(sentences)))
