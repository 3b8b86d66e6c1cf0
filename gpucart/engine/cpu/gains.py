"""The gain of one division of a node. Sums are pointers to a count, a weight and statistics."""

from typing import Any, NamedTuple

import numpy as np

from gpucart.compiling import inlined
from gpucart.engine.arithmetic import (
    AGREEMENT,
    ENTROPY,
    GINI,
    POISSON,
    agreements,
    gain_term,
    split_gain,
)
from gpucart.engine.base import Recipe
from gpucart.engine.cpu.common import Search
from gpucart.engine.cpu.machine import pointer
from gpucart.tree.records import ABOVE, BELOW


class Judge(NamedTuple):
    criterion: int
    n_sums: int
    min_leaf: int
    min_weight: float  # in the node's fixed point
    has_units: bool
    units: Any  # points to each statistic's class_unit


@inlined
def make_judge(recipe: Recipe, node: np.void, n_sums: int, units: np.ndarray) -> Judge:
    min_weight = recipe.min_weight * node["weight_scale"]
    return Judge(
        recipe.criterion, n_sums, recipe.min_leaf, min_weight, len(units) > 0, pointer(units, 0)
    )


@inlined
def judge_of(search: Search, node: np.void) -> Judge:
    return make_judge(search.recipe, node, max(1, search.rows.n_classes), search.units)


@inlined
def gain_of(judge: Judge, left: Any, totals: Any, at_least: float) -> float:
    """-1 if the limits bar the division. It may also be -1 if it is below `at_least`."""
    if left[0] < judge.min_leaf or totals[0] - left[0] < judge.min_leaf:
        return -1.0
    on_left, on_right = np.float64(left[1]), np.float64(totals[1] - left[1])
    if judge.min_weight and not _heavy_enough(judge, left, totals, on_left, on_right):
        return -1.0
    if judge.criterion == AGREEMENT:
        straight, turned = agreements(left[2], left[1], totals[2], totals[1])
        return max(straight, turned)
    needs_logs = judge.criterion == POISSON or judge.criterion == ENTROPY
    if needs_logs and _chi_square(judge, left, totals, on_left, on_right) < at_least:
        return -1.0
    terms = 0.0
    for k in range(2, 2 + judge.n_sums):
        sums = np.float64(left[k]), np.float64(totals[k] - left[k])
        terms += gain_term(judge.criterion, sums[0], sums[1], on_left, on_right)
    return split_gain(judge.criterion, terms, on_left, on_right)


@inlined
def kind_of(judge: Judge, left: Any, totals: Any) -> int:
    if judge.criterion != AGREEMENT:
        return BELOW
    straight, turned = agreements(left[2], left[1], totals[2], totals[1])
    return ABOVE if straight < turned else BELOW


@inlined
def _heavy_enough(judge: Judge, left: Any, totals: Any, on_left: float, on_right: float) -> bool:
    if judge.has_units:
        on_left = on_right = 0.0
        for k in range(judge.n_sums):
            on_left += left[2 + k] * judge.units[k]
            on_right += (totals[2 + k] - left[2 + k]) * judge.units[k]
    return on_left >= judge.min_weight and on_right >= judge.min_weight


@inlined
def _chi_square(judge: Judge, left: Any, totals: Any, on_left: float, on_right: float) -> float:
    """Pearson's statistic, which no divergence exceeds, with room for the rounding of both."""
    terms = padding = 0.0
    for k in range(2, 2 + judge.n_sums):
        sums = np.float64(left[k]), np.float64(totals[k] - left[k])
        terms += gain_term(GINI, sums[0], sums[1], on_left, on_right) / max(totals[k], 1)
        padding += 2.0**-40 * totals[k]
    return terms / (on_left * on_right) * (1 + 2.0**-40) + padding
