"""The regions into which the tree cuts the plane of two predictors, with the data on top."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize, to_rgba_array

from gpucart.cart.model import TreeModel
from gpucart.errors import InputError
from gpucart.plots.common import (
    GREY,
    LITERAL,
    add_legend,
    axes_or_new,
    clipped,
    model_of,
)
from gpucart.plots.partition_labels import caption_of, label_axis, label_regions
from gpucart.plots.regions import Axis, Found, regions, typical_value
from gpucart.report.colours import RAMP, class_colour, node_colours
from gpucart.table.arrays import device_of, to_host
from gpucart.table.predictors import read_predictors
from gpucart.table.vectors import read_known_classes, read_numbers
from gpucart.text import literal

_MAX_POINTS = 5000
_MAX_LEVELS = 100
_MAX_REGIONS = 20_000
_MAX_LEGEND = 20
_LARGEST = 1e300  # matplotlib's own arithmetic overflows past this
_MARKERS = "o^sDvPX"


def plot_partition(
    model: Any,
    X: Any,
    y: Any = None,
    features: Sequence[str | int] | None = None,
    *,
    target: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The chosen tree's regions in the plane of two `features`, with the rows of `X` as points.

    By default the features are the tree's two strongest splitters. Any others that it splits on are
    held at their median or commonest level in `X`, and a caption says so. `y` colours the points,
    and `target` names it.
    """
    model = model_of(model)
    columns, pair = model.schema.columns, _pair(model, features)
    with device_of(X):
        matrix = to_host(read_predictors(X, columns)[0])
    points = matrix[:, pair].astype(float)
    if not len(drawable := np.flatnonzero(np.isfinite(points).all(axis=1))):
        raise InputError(f"no row has both {' and '.join(repr(columns.name(j)) for j in pair)}")
    if np.abs(points[np.isfinite(points)]).max() > _LARGEST:
        raise InputError(f"values beyond {_LARGEST:g} cannot be drawn")
    axes = [Axis.of(model, j, values) for j, values in zip(pair, points.T, strict=True)]
    others = np.setdiff1d(model.tree.nodes["feature"], [-1, *pair]).tolist()
    held = {j: typical_value(model, j, matrix[:, j]) for j in others}
    found = list(regions(model, axes[0], axes[1], held))
    if sum(len(boxes) for _, boxes in found) > _MAX_REGIONS:
        raise InputError(f"the plane has over {_MAX_REGIONS:,} regions; choose a smaller tree")
    target = literal(target or getattr(y, "name", None) or "Target")
    truth = None if y is None else _truth(model, y, len(matrix))

    rng = np.random.default_rng(0)
    rows = np.sort(rng.permutation(drawable)[:_MAX_POINTS])
    is_category = [columns.levels[j] is not None for j in pair]
    places = points[rows] / [axis.unit for axis in axes]
    places += rng.uniform(-0.3, 0.3, places.shape) * is_category
    ax = axes_or_new(ax, 6.6, 5)
    colours = _draw_points(ax, model, places, None if truth is None else truth[rows], target)
    _draw_regions(ax, model, found, colours)
    for name, axis in zip("xy", axes, strict=True):
        label_axis(ax, name, model, axis, found)
    label_regions(ax, model, found, axes, places)
    if caption := caption_of(model, held, len(rows), len(drawable), len(matrix)):
        below: dict[str, Any] = {"xycoords": ax.xaxis.label, "textcoords": "offset points"}
        style = {"ha": "center", "va": "top", "fontsize": "x-small", "color": GREY, **LITERAL}
        ax.annotate(caption, (0.5, 0), (0, -6), **below, **style)
    return ax


def _pair(model: TreeModel, features: Sequence[str | int] | None) -> list[int]:
    columns = model.schema.columns
    if columns.count < 2:
        raise InputError("a partition needs two predictors, and the model has only one")
    if features is None:
        is_too_wide = [
            labels is not None and len(labels) > _MAX_LEVELS for labels in columns.levels
        ]
        strength = np.where(is_too_wide, -1, model.importances()["as_primary"])
        pair = sorted(np.argsort(-strength, kind="stable")[:2].tolist())
        if model.tree.nodes["feature"][0] == pair[1]:  # the first cut stands upright
            pair.reverse()
    else:
        named = [features] if isinstance(features, str | int) else features
        pair = [columns.index(feature, "features") for feature in named]
        if len(pair) != 2 or pair[0] == pair[1]:
            raise InputError("features must name two different predictors")
    for j in pair:
        if (labels := columns.levels[j]) is not None and len(labels) > _MAX_LEVELS:
            raise InputError(
                f"{columns.name(j)!r} has {len(labels):,} levels, and an axis holds "
                f"{_MAX_LEVELS}; name two other features"
            )
    return pair


def _truth(model: TreeModel, y: Any, n_rows: int) -> np.ndarray | None:
    if model.schema.classes is not None:
        return to_host(read_known_classes(y, n_rows, model.schema.classes))
    # Counts over unknown exposures, and times, are not on the scale of the leaves' rates.
    return (
        None
        if model.schema.has_exposure or model.follow_up
        else to_host(read_numbers(y, n_rows, "y"))
    )


def _draw_points(
    ax: Axes, model: TreeModel, places: np.ndarray, truth: np.ndarray | None, target: str
) -> Any:
    """Returns the nodes' colours, on the points' own scale."""
    classes = model.schema.classes
    size = float(np.clip(6000 / len(places), 4, 22))
    style: dict[str, Any] = {"s": size, "edgecolors": "#333333", "linewidths": size / 60}
    if truth is None:
        ax.scatter(*places.T, color="#e69f00", **style)
    elif classes is None:
        ramp = LinearSegmentedColormap.from_list("predictions", RAMP)
        values = model.labelled(model.tree.nodes["value"])
        ends = [*np.quantile(truth, [0.01, 0.99]), *values[model.tree.shape.size == 1]]
        scale = ScalarMappable(Normalize(min(ends), max(ends)), ramp)
        ax.figure.colorbar(scale, ax=ax, shrink=0.8, aspect=30).set_label(target, **LITERAL)
        ax.scatter(*places.T, color=scale.to_rgba(truth), **style)
        return scale.to_rgba(values)
    else:
        names, entries = [*map(literal, classes), "(unknown)"], []
        for k in np.unique(truth).astype(int).tolist():
            look = {"color": class_colour(k), "marker": _MARKERS[k % len(_MARKERS)], **style}
            entries.append((ax.scatter(*places[truth == k].T, **look), clipped(names[k], 30)))
        if len(entries) <= _MAX_LEGEND:
            beside = {"loc": "upper left", "bbox_to_anchor": (1.08, 1), "handletextpad": 0}
            add_legend(ax, entries, markerscale=(30 / size) ** 0.5, **beside)
    return node_colours(model)


def _draw_regions(ax: Axes, model: TreeModel, found: Found, colours: Any) -> None:
    corners = [
        [(x0, y0), (x1, y0), (x1, y1), (x0, y1)]
        for _, boxes in found
        for (x0, x1), (y0, y1) in boxes
    ]
    faces = to_rgba_array([colours[node] for node, boxes in found for _ in boxes], alpha=0.3)
    width = 1.2 if len(corners) < 50 else 0.3
    ax.add_collection(
        PolyCollection(corners, facecolors=faces, edgecolors="black", linewidths=width, zorder=0)
    )
