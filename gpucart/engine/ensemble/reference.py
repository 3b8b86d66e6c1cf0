"""The loops in NumPy. They define the bits, and serve small jobs."""

from typing import Any

import numpy as np

from gpucart.engine.arithmetic import fixed_amount, fixed_scale, log
from gpucart.engine.draws import luck_of, seed_key, wins_toss
from gpucart.engine.ensemble.exponential import exp
from gpucart.engine.ensemble.shapley import KEEPS, STRAYS, descent_factors, return_factors
from gpucart.engine.reference.routing import sides_by
from gpucart.tree.packed import Packed
from gpucart.tree.records import LEFT, UNDECIDED
from gpucart.tree.tour import Tour

_WALKS_AT_ONCE = 1 << 16  # pairs of a tree and a row
_PATH_CELLS = 1 << 21


class NumpyLoops:
    def add_trees(
        self, trees: Packed, X: np.ndarray, rows: np.ndarray | None, scores: np.ndarray
    ) -> None:
        rows = np.arange(len(X)) if rows is None else rows
        n_walks = len(trees) * len(rows)
        for first in range(0, n_walks, _WALKS_AT_ONCE):
            tree, i = np.divmod(np.arange(first, min(first + _WALKS_AT_ONCE, n_walks)), len(rows))
            walk, entry = _entries(trees, _leaves(trees, tree, X, rows[i]))
            output = trees.outputs[entry]
            np.add.at(scores, (np.maximum(output, ~output), rows[i[walk]]), trees.amounts[entry])

    def add_contributions(self, tour: Tour, X: np.ndarray, out: np.ndarray) -> None:
        step = max(1, _PATH_CELLS // (tour.n_depths * len(tour.points)))
        for first in range(0, len(X), step):
            _make_tour(tour, X[first : first + step], out[:, first : first + step])

    def add_leaves(self, values: np.ndarray, leaves: np.ndarray, scores: np.ndarray) -> None:
        scores += values[leaves]

    def toss(self, seed: int, numbers: np.ndarray, bar: int) -> np.ndarray:
        return wins_toss(seed_key(seed), numbers.astype(np.uint64), bar) & (numbers >= 0)

    def climb(self, seed: int, numbers: np.ndarray, ladder: np.ndarray) -> np.ndarray:
        return np.searchsorted(ladder, luck_of(seed_key(seed), numbers)).astype(np.float64)

    def group_sums(
        self, groups: np.ndarray, n_groups: int, terms: np.ndarray, n_terms: int
    ) -> np.ndarray:
        largest, sums = np.zeros(n_groups), np.zeros(n_groups, np.int64)
        np.maximum.at(largest, groups, np.abs(terms))
        scales = fixed_scale(largest, n_terms)
        np.add.at(sums, groups, fixed_amount(terms, scales[groups]))
        return sums / scales

    def softmax(self, scores: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        top = scores.max(axis=0)
        powers = exp(scores - top)
        total = powers.cumsum(axis=0)[-1]  # in class order
        own = scores[labels.astype(np.intp), np.arange(len(labels))]
        return powers / total, log(total) + (top - own)


def _leaves(trees: Packed, tree: np.ndarray, X: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The first entry of the leaf that each row reaches in its tree."""
    first_step, first_entry = trees.starts[tree].T
    at = np.where(trees.starts[tree + 1, 0] > first_step, 0, ~0)
    walking = np.arange(len(at))
    while len(walking := walking[at[walking] >= 0]):
        steps = trees.steps.take(first_step[walking] + at[walking])
        sides = sides_by(steps, trees.levels, X, rows[walking])
        sides = np.where(sides == UNDECIDED, steps["fallback"], sides)
        onward = np.where(sides == LEFT, steps["left"], steps["right"])
        at[walking] = np.where(sides == UNDECIDED, at[walking] + 1, onward)
    return first_entry + ~at


def _entries(trees: Packed, first: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """All entries of these leaves in order, and the leaf of each."""
    counts, open_ended = np.ones(len(first), np.int64), np.arange(len(first))
    while len(open_ended):
        open_ended = open_ended[trees.outputs[first[open_ended] + counts[open_ended] - 1] < 0]
        counts[open_ended] += 1
    leaf = np.repeat(np.arange(len(first)), counts)
    return leaf, (first - (np.cumsum(counts) - counts))[leaf] + np.arange(len(leaf))


def _make_tour(tour: Tour, X: np.ndarray, out: np.ndarray) -> None:
    t: Any = tour.points[:, None]
    paths, below = np.zeros((2, tour.n_depths, len(t), len(X)))
    paths[0] = tour.point_weights[:, None]
    standings, sides = np.full((2, tour.n_depths, len(X)), KEEPS)
    for move in tour.moves:
        depth, reaches = move["depth"], (move["reach"], move["earlier_reach"], t)
        if move["is_return"]:
            for terms in below[depth] * np.choose(standings[depth], (0, *return_factors(*reaches))):
                out[move["feature"]] += terms  # one point after another
            below[depth - 1] += below[depth]
            continue
        if depth:
            kept = standings[move["earlier"]] == KEEPS
            standings[depth] = kept * (STRAYS + (sides[depth - 1] == move["side"]))
            factors = np.choose(standings[depth], (move["share"], *descent_factors(*reaches)))
            paths[depth] = paths[depth - 1] * factors
            below[depth] = paths[depth] * move["value"]
        if move["step"] >= 0:
            sides[depth] = _sides(tour, move["first_step"] + move["step"], X)


def _sides(tour: Tour, at: int, X: np.ndarray) -> np.ndarray:
    """By the split at this step, or else by the surrogates that follow it."""
    sides = np.full(len(X), UNDECIDED)
    while len(asked := np.flatnonzero(sides == UNDECIDED)):
        found = sides_by(tour.steps.take(np.full(len(asked), at)), tour.levels, X, asked)
        sides[asked] = np.where(found == UNDECIDED, tour.steps["fallback"][at], found)
        at += 1
    return sides
