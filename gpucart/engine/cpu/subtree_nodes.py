"""Measure a node inside a subtree, and say what each of its members adds to a search."""

from typing import Any

import numpy as np

from gpucart.compiling import helper, inlined
from gpucart.engine.arithmetic import (
    AGREEMENT,
    SQUARED_ERROR,
    fixed_amount,
    fixed_scale,
    fixed_weight,
    is_centred,
    node_mean,
    noise_per_degree,
    scatter_scale,
)
from gpucart.engine.cpu.common import Rows, statistic
from gpucart.engine.cpu.facts import extremes_of, largest_of, scatter_of, sum_of, weigh
from gpucart.engine.cpu.gains import Judge
from gpucart.engine.cpu.machine import pointer
from gpucart.engine.cpu.subtree_space import Space
from gpucart.tree.records import LEFT, RIGHT, UNDECIDED


@helper
def measure(
    rows: Rows,
    criterion: int,
    needs_risk: bool,
    facts: np.void,
    totals: np.ndarray,
    node: np.void,
    class_weight: np.ndarray,
) -> bool:
    """Fill in a node's scales, totals and statistics. Returns whether it is impure."""
    begin, n = facts["begin"], facts["n"]
    end = begin + n
    heaviest, centre, low, high = extremes_of(rows, begin, end)
    weight_scale = fixed_scale(heaviest, n) if rows.weighted else 1.0
    for k in range(len(totals)):
        totals[k] = 0
    weight = weigh(rows, begin, end, weight_scale, totals)
    node["weight"] = weight / weight_scale
    amount_scale, value, risk = weight_scale, 0.0, 0.0
    if rows.n_classes:
        for k in range(len(totals)):
            class_weight[k] = totals[k] / weight_scale
    else:
        centre = centre if is_centred(criterion) else 0.0
        reach = max(high - centre, centre - low)
        amount_scale = fixed_scale(
            largest_of(rows, begin, end, centre, 1) if rows.weighted else reach, n
        )
        totals[0] = sum_of(rows, begin, end, centre, 1, amount_scale)
        value = node_mean(centre, totals[0], weight, weight_scale, amount_scale)
        # Twice the steepest slope, since rounding can at most double an amount.
        facts["rise"] = 2 * reach * (amount_scale / weight_scale)
        if criterion == SQUARED_ERROR and needs_risk:
            reach = max(high - value, value - low)
            largest = largest_of(rows, begin, end, value, 2) if rows.weighted else reach * reach
            square_scale = fixed_scale(largest, n)
            risk = sum_of(rows, begin, end, value, 2, square_scale) / square_scale
    node["value"], node["risk"] = value, risk
    facts["weight"], facts["centre"] = weight, centre
    facts["weight_scale"], facts["amount_scale"] = weight_scale, amount_scale
    return low < high


@helper
def label_by_target(space: Space, class_unit: np.ndarray) -> int:
    """Number the classes that are present, and total them. Returns the number of statistics."""
    facts, rows, totals = space.facts[0], space.local, pointer(space.sums, 0)
    totals[0], totals[1], n_labels = facts["n"], facts["weight"], 0
    for k in range(len(space.class_totals)):
        if space.class_totals[k] or not rows.n_classes:  # an absent class adds 0 to any gain
            space.labels[k], totals[2 + n_labels] = n_labels, space.class_totals[k]
            if len(class_unit):
                space.units[n_labels] = class_unit[k]
            n_labels += 1
    return n_labels


@inlined
def prepare_search(
    space: Space, judge: Judge, for_tallies: bool, for_lists: bool, is_charged: bool
) -> None:
    """What only some columns need. `label_by_side` has done it all for surrogates."""
    if judge.criterion != AGREEMENT:
        if for_tallies:
            _write_terms(space, judge.n_sums)
        if for_lists:
            _write_members(space)
        if is_charged:
            _measure_noise(space, judge.n_sums)


@helper
def _write_terms(space: Space, n_labels: int) -> None:
    """The first two loops do what `statistic` does, on vectors."""
    facts, rows, terms = space.facts[0], space.local, pointer(space.terms, 0)
    y, w = pointer(rows.target, facts["begin"]), pointer(rows.weight, facts["begin"])
    weight_scale = facts["weight_scale"]
    if not rows.n_classes:
        centre, amount_scale = facts["centre"], facts["amount_scale"]
        for i in range(facts["n"]):
            own = w[i] if rows.weighted else 1.0
            weight = fixed_weight(own, weight_scale)
            _write_term(terms, i, 1, weight, fixed_amount(own * (y[i] - centre), amount_scale), 0)
    elif n_labels == 2:
        lowest = 0
        while not space.class_totals[lowest]:
            lowest += 1
        for i in range(facts["n"]):
            weight = fixed_weight(w[i] if rows.weighted else 1.0, weight_scale)
            second = weight * (y[i] > lowest)
            _write_term(terms, i, 1, weight, weight - second, second)
    else:
        for i in range(facts["n"]):
            k, amount, weight = statistic(rows, facts["begin"] + i, facts)
            _write_term(terms, i, 1, weight, amount, pointer(space.labels, k)[0])


@inlined
def _write_term(terms: Any, i: int, count: int, weight: int, first: int, second: int) -> None:
    term = pointer(terms, 4 * i)
    term[0], term[1], term[2], term[3] = count, weight, first, second


@helper
def _write_members(space: Space) -> None:
    facts, rows, totals = space.facts[0], space.local, pointer(space.sums, 0)
    mean = totals[2] / totals[1]
    for position in range(facts["begin"], facts["begin"] + facts["n"]):
        k, amount, weight = statistic(rows, position, facts)
        index, label = np.uint32(pointer(rows.row, position)[0]), pointer(space.labels, k)[0]
        member = space.members[index]
        member["label"], member["count"] = label, 1
        member["amount"], member["weight"] = amount, weight
        space.excess[index] = amount * (label == 0) - mean * weight


@helper
def _measure_noise(space: Space, n_labels: int) -> None:
    facts, rows, totals, leading = space.facts[0], space.local, space.class_totals, 0
    for k in range(1, len(totals)):
        leading = k if totals[k] > totals[leading] else leading
    begin, n, total, weight = facts["begin"], facts["n"], totals[leading], facts["weight"]
    scale = scatter_scale(total / weight, n, rows.weighted, rows.n_classes > 0)
    facts["leading"], facts["mean_slope"], facts["scatter_scale"] = leading, total / weight, scale
    scatter = scatter_of(rows, begin, begin + n, facts) / scale
    facts["noise"] = noise_per_degree(space.recipe.criterion, scatter, total, weight, n_labels)


@helper
def label_by_side(space: Space, own: Rows, first: int) -> None:
    """Prepare the search for surrogates. `own` is the large nodes' view by side."""
    facts, totals = space.facts[0], pointer(space.sums, 0)
    members, row = pointer(space.local.row, facts["begin"]), pointer(own.row, first)
    heaviest = 0.0
    for i in range(facts["n"] if own.weighted else 0):
        heaviest = max(heaviest, pointer(own.weight, row[members[i]])[0])
    scale = fixed_scale(heaviest, facts["n"])
    count = left = right = 0
    for i in range(facts["n"]):
        index = np.uint32(members[i])
        side, member = space.side[index], space.members[index]
        weight = fixed_weight(pointer(own.weight, row[index])[0], scale) if own.weighted else 1
        member["count"], member["label"] = side != UNDECIDED, side == RIGHT
        member["amount"] = member["weight"] = weight * (side != UNDECIDED)
        space.excess[index] = weight * (side == LEFT) - weight * (side == RIGHT)
        went = weight * (side == LEFT), weight * (side == RIGHT)
        _write_term(pointer(space.terms, 0), i, member["count"], member["weight"], *went)
        count, left, right = count + (side != UNDECIDED), left + went[0], right + went[1]
    totals[0], totals[1], totals[2], totals[3] = count, left + right, left, right
