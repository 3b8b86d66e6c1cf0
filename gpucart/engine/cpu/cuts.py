"""The best cut of a number, from its sums by value or by bin. Its twin is `best_subset`."""

from typing import Any, NamedTuple

import numpy as np

from gpucart.compiling import inlined
from gpucart.engine.arithmetic import (
    GAPS_LEFT,
    GAPS_LEFT_OUT,
    GAPS_RIGHT,
    placements_to_try,
    split_score,
)
from gpucart.engine.base import Recipe
from gpucart.engine.cpu.gains import Judge, best_prefix, directed
from gpucart.engine.cpu.machine import pointer
from gpucart.engine.cpu.subsets import LevelSpace
from gpucart.tree.records import BELOW, LEFT, RIGHT, UNDECIDED


class Cut(NamedTuple):
    gain: float  # -1 if there is none
    score: float
    place: int  # the values on its left
    kind: int
    gap_side: int


@inlined
def best_cut(
    judge: Judge,
    direction: int,
    recipe: Recipe,
    node: np.void,
    totals: Any,
    space: LevelSpace,
    n_values: int,
    has_gaps: bool,
    bar: float,
) -> Cut:
    """Exact if its score reaches the bar. The missing's sums follow the values' in the table."""
    width, table, best = 2 + judge.n_sums, pointer(space.table, 0), Cut(-1.0, -1.0, 0, BELOW, 0)
    gaps, left = pointer(table, n_values * width), pointer(space.sums, width)
    for placement in range(*placements_to_try(judge.criterion, recipe.gap_rule, has_gaps)):
        order, own_totals, n_cuts = pointer(space.in_order, 1), totals, n_values
        if placement == GAPS_LEFT:
            order = pointer(space.in_order, 0)
            order[0] = n_values
        elif placement == GAPS_LEFT_OUT:
            n_cuts -= 1
            own_totals = pointer(space.sums, 0) if has_gaps else totals
            for field in range(width if has_gaps else 0):
                own_totals[field] = totals[field] - gaps[field]
        own = directed(judge, direction, totals[0] - gaps[0] if placement == GAPS_RIGHT else 0)
        gain, place, kind = best_prefix(own, table, order, n_cuts, own_totals, left, bar)
        score, side = gain, UNDECIDED
        if placement != GAPS_LEFT_OUT:
            score = split_score(recipe, gain, node["noise"], 0, node["n"], placement)
            side = RIGHT if placement == GAPS_RIGHT else LEFT
        place -= placement == GAPS_LEFT
        if score > best.score and place > 0:  # only GAPS_RIGHT may part missing from present
            best = Cut(gain, score, place, kind, side)
    return best
