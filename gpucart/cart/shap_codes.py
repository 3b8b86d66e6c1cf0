"""Codes for a missing value, such as -999, in a tree for shap, which takes only NaN for one.

A split that would send a code the wrong way becomes a chain of cuts that singles it out, with a
copy of the right child under each stretch. The copies share that child's weight equally, so that
expectations, and with them SHAP values, are those of the tree itself.
"""

import math
from typing import NamedTuple

import numpy as np

from gpucart.errors import InputError
from gpucart.table.columns import Columns
from gpucart.table.marks import marks_of

_MOST_COPIES = 1_000_000  # nodes


class _Stretch(NamedTuple):
    """The values above the stretch before it, up to and with `end`."""

    end: float
    child: int
    share: float  # of the child's weight


def with_codes_as_gaps(tree: dict[str, np.ndarray], columns: Columns) -> dict[str, np.ndarray]:
    """`tree` has the arrays that shap takes. So has the result, in preorder."""
    left, right, default = (tree[f"children_{side}"] for side in ("left", "right", "default"))
    features, weights = tree["features"], tree["node_sample_weight"]
    codes = {(j, c) for j in set(features[left >= 0].tolist()) for c in _codes(columns, j)}
    if not codes:
        return tree
    # By new node: its original, weight, threshold, whether gaps go left, and right child.
    made: list[list] = []
    # Each has the node whose right child it is, and the codes that can get there.
    pending = [(-1, 0, [_Stretch(math.inf, 0, 1.0)], codes)]
    while pending:
        parent, node, chain, live = pending.pop()
        if parent >= 0:
            made[parent][4] = len(made)
        if len(chain) == 1:
            _, node, share = chain[0]
            if left[node] < 0:
                made.append([node, share * weights[node], 0.0, True, -1])
                continue
            own = [code for j, code in live if j == features[node]]
            sides = left[node], right[node], default[node]
            chain = _stretches(tree["thresholds"][node], own, *sides, share)
        first, *rest = chain
        weight = sum(stretch.share * weights[stretch.child] for stretch in chain)
        below = {(j, code) for j, code in live if j != features[node] or code <= first.end}
        above = {(j, code) for j, code in live if j != features[node] or code > first.end}
        pending += [(len(made), node, rest, above), (-1, node, [first], below)]
        made.append([node, weight, first.end, first.child == default[node], -1])
        if len(made) > len(left) + _MOST_COPIES:
            raise InputError(
                "shap's trees know no codes for missing values, and this one is too large to "
                "spell them out; prune it, or fit it on data that has gaps in their place"
            )
    original, weight, threshold, gaps_go_left, right = map(np.array, zip(*made, strict=True))
    left = np.where(right >= 0, np.arange(len(made)) + 1, -1)
    return {
        "children_left": left,
        "children_right": right,
        "children_default": np.where(gaps_go_left, left, right),
        "features": features[original],
        "thresholds": threshold,
        "values": tree["values"][original],
        "node_sample_weight": weight,
    }


def _codes(columns: Columns, j: int) -> set[float]:
    """Also as float32 holds them, since shap widens such a table."""
    if columns.levels[j] is not None:
        return set()
    codes = np.array(marks_of(columns.name(j), columns.marks).numbers)
    with np.errstate(over="ignore"):
        narrow = codes.astype(np.float32)
    return {*codes[~np.isnan(codes)].tolist(), *narrow[np.isfinite(narrow)].tolist()}


def _stretches(
    cut: float, codes: list[float], left: int, right: int, default: int, share: float
) -> list[_Stretch]:
    ends = sorted({cut, math.inf, *codes, *(math.nextafter(code, -math.inf) for code in codes)})
    children = [default if end in codes else left if end <= cut else right for end in ends]
    last = [i for i, child in enumerate(children) if children[i + 1 : i + 2] != [child]]
    kept = [children[i] for i in last]
    chain = [_Stretch(ends[i], children[i], share / kept.count(children[i])) for i in last]
    return chain if default in kept else [*chain, _Stretch(math.inf, default, share)]
