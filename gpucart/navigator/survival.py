"""What the page adds for a survival tree."""

from typing import Any

import numpy as np

from gpucart.cart.model import TreeModel
from gpucart.cart.survival import curves
from gpucart.report.colours import class_colour
from gpucart.report.survival_text import landmarks, root_curve, time_text

_STEPS = 100  # a curve keeps its last point within each such part of its height
_CURVES = 8  # in one chart


def survival_records(top: TreeModel) -> list[dict[str, Any]]:
    """By node: its events and median, and its curve's times and percentages."""
    records = []
    for curve in curves(top, np.arange(len(top.tree.nodes))):
        part = np.floor(curve.survival * _STEPS)
        drops = np.flatnonzero(curve.events > 0)
        kept = np.union1d(drops[np.diff(part[drops], append=-1) != 0], [len(part) - 1])
        points = zip(curve.time[kept].tolist(), curve.survival[kept].tolist(), strict=True)
        records.append(
            {
                "events": float(top.schema.units.weight(curve.events.sum())),
                "median": None if np.isnan(median := curve.median) else median,
                "medianText": time_text(median),
                "curve": [[float(f"{time:.5g}"), round(100 * share, 1)] for time, share in points],
            }
        )
    return records


def survival_axis(top: TreeModel) -> dict[str, Any]:
    longest, step = float(root_curve(top).time[-1]), float(landmarks(top)[0])
    step *= np.ceil(longest / step / 7)
    return {
        "longest": longest,
        "ticks": [[time, f"{time:,.12g}"] for time in np.arange(0, longest, step).tolist()],
        "colours": list(map(class_colour, range(_CURVES))),
    }
