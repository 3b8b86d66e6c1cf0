"""The tree: leaves in NODE order, each parent midway above its children."""

import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from gpucart.cart.model import TreeModel
from gpucart.checks import check_count
from gpucart.errors import InputError
from gpucart.plots.common import GREY, LITERAL, axes_or_new, clipped, inches_of, model_of
from gpucart.report.colours import ink_on, node_colours
from gpucart.report.notation import drawn_outcomes
from gpucart.report.outline import leaves_below, outline, splits_by_merit
from gpucart.report.rule_text import drawn_phrasing
from gpucart.text import counted
from gpucart.tree.conditions import side_of
from gpucart.tree.shape import Shape

_MOST_LEAVES = 300  # past this, no page could hold the figure
_LEAST_FIGURE, _LONGEST_SIDE = (3.4, 2.4), 80  # inches
# In points.
_FONT, _LINE, _GUTTER, _LEAST_BRANCH, _MARGIN = 9, 11.5, 14, 22, 12
# In characters.
_LEVELS_WIDTH, _SPLIT_WIDTH, _LEAF_WIDTH, _MAX_NAME = 60, 26, 15, 52


def plot_tree(model: Any, *, max_leaves: int = 30, ax: Axes | None = None) -> Axes:
    """The chosen tree. Rows that meet a split's condition go left.

    A tree with more than `max_leaves` shows the splits that are pruned last, and a count of leaves
    in place of each other branch. A new figure is sized to the tree; on given axes, the text
    shrinks to fit.
    """
    model = model_of(model)
    check_count("max_leaves", max_leaves, 1)
    if (n_drawn := min(max_leaves, model.tree.shape.n_leaves)) > _MOST_LEAVES:
        raise InputError(f"a figure holds at most {_MOST_LEAVES} leaves; the navigator holds more")
    order = splits_by_merit(model)
    top, places = outline(model, order[model.kept[order]][: n_drawn - 1])
    shape, below = top.tree.shape, leaves_below(model, places)
    labels, colours = _labels(top, below), node_colours(top)
    widths = np.array([max(map(_width, lines)) for lines in labels]) + _GUTTER
    heights = np.array(list(map(len, labels))) * _LINE
    x, y = _across(shape, widths), _down(shape, heights)
    left, right = (x - widths / 2).min(), (x + widths / 2).max()
    above, under = (y - heights / 2).min() - _MARGIN, (y + heights / 2).max() + _MARGIN

    size = np.array([right - left, under - above]) / 72
    scale = min(1, *((_LONGEST_SIDE if ax is None else inches_of(ax)) / size))
    ax = axes_or_new(ax, *np.maximum(size * scale + 0.1, _LEAST_FIGURE))
    ax.set(xlim=(left, right), ylim=(under, above))
    ax.set_axis_off()
    ax.add_collection(_branches(top, x, y, scale))
    common: dict[str, Any] = {
        "ha": "center",
        "fontsize": _FONT * scale,
        "in_layout": False,
        **LITERAL,
    }
    for i, lines in enumerate(labels):
        box = {"boxstyle": "round,pad=0.35", "facecolor": "white", "linewidth": 0.7 * scale}
        ink = "black"
        if shape.size[i] == 1 and below[i] == 1:
            box |= {"facecolor": colours[i], "edgecolor": colours[i]}
            ink = ink_on(colours[i])
        else:
            box |= {"edgecolor": GREY, "linestyle": "--" if shape.size[i] == 1 else "-"}
        ax.text(x[i], y[i], "\n".join(lines), va="center", color=ink, bbox=box, **common)
    if len(labels) > 1:
        small: dict[str, Any] = {
            **common,
            "fontsize": 0.9 * _FONT * scale,
            "style": "italic",
            "color": GREY,
        }
        for answer, side in (("yes", -1), ("no", 1)):
            shift = (side * (widths[0] / 2 + 9) * scale, 4 * scale)
            ax.annotate(answer, (x[0], 0), shift, textcoords="offset points", va="bottom", **small)
    return ax


def _labels(top: TreeModel, below: np.ndarray) -> list[list[str]]:
    phrasing, labels, next_leaf = drawn_phrasing(top, _LEVELS_WIDTH), [], 1
    for node, outcome, n_leaves in zip(
        top.tree.nodes, drawn_outcomes(top), below.tolist(), strict=True
    ):
        if node["size"] > 1:
            name = clipped(phrasing.name(node["feature"]), _MAX_NAME)
            test = clipped(phrasing.test(side_of(top, node, False)), 2 * _LEVELS_WIDTH)
            parts = [name, test] if len(name + test) >= _SPLIT_WIDTH else [f"{name} {test}"]
            width = _SPLIT_WIDTH if test.startswith("in ") else max(_SPLIT_WIDTH, len(test))
            labels.append([line for part in parts for line in textwrap.wrap(part, width)])
            continue
        heading = f"NODE {next_leaf}" if n_leaves == 1 else counted(n_leaves, "leaf", "leaves")
        lines = [
            line
            for text in outcome
            for line in textwrap.wrap(
                clipped(text, 3 * _LEAF_WIDTH), _LEAF_WIDTH, break_long_words=False
            )
        ]
        labels.append([heading, *lines, counted(node["n"], "row")])
        next_leaf += n_leaves
    return labels


def _width(line: str) -> float:
    font = FontProperties(size=_FONT)
    return text_to_path.get_text_width_height_descent(line, font, ismath=False)[0]


def _across(shape: Shape, widths: np.ndarray) -> np.ndarray:
    """Set each pair of subtrees as close as their labels allow, with the leaves kept in order."""
    offset = np.zeros(len(widths))  # from the parent
    # For a subtree, about its root: its left and right edge at each level, and its end leaves.
    edges = {i: np.array([[-w / 2, w / 2]]) for i, w in enumerate(widths)}
    ends = np.zeros((len(widths), 2))
    for node, right in zip(shape.inner[::-1], shape.right[::-1], strict=True):
        left = node + 1
        a, b = edges.pop(left), edges.pop(right)
        shared = min(len(a), len(b))
        apart = max((a[:shared, 1] - b[:shared, 0]).max(), ends[left, 1] - ends[right, 0] + _GUTTER)
        half = max(apart, widths[node] + _GUTTER) / 2
        offset[[left, right]] = -half, half
        a, b = a - half, b + half
        both = np.column_stack([a[:shared, 0], b[:shared, 1]])
        # A split's own level is as wide as the branches that leave it.
        edges[node] = np.vstack(
            [[-half - _GUTTER / 2, half + _GUTTER / 2], both, a[shared:], b[shared:]]
        )
        ends[node] = ends[left, 0] - half, ends[right, 1] + half
    for node, right in zip(shape.inner, shape.right, strict=True):
        offset[[node + 1, right]] += offset[node]
    return offset


def _down(shape: Shape, label_heights: np.ndarray) -> np.ndarray:
    heights = np.zeros(shape.max_depth + 1)
    np.maximum.at(heights, shape.depth, label_heights)
    steps = (heights[:-1] + heights[1:]) / 2 + _LEAST_BRANCH
    return np.append(0, steps.cumsum())[shape.depth]


def _branches(top: TreeModel, x: np.ndarray, y: np.ndarray, scale: float) -> LineCollection:
    """Square, as in the textbooks, and wider with more rows."""
    shape, rows = top.tree.shape, top.tree.nodes["n"]
    parents = shape.of_parent(shape.inner, 0)
    elbows = [[(x[p], y[p]), (x[i], y[p]), (x[i], y[i])] for i, p in enumerate(parents) if i]
    return LineCollection(
        elbows, linewidths=(0.6 + 5 * rows[1:] / rows[0]) * scale, colors="#9aa3b0", zorder=1
    )
