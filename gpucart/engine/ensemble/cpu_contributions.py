"""Shapley values in Numba. Every row makes the same tour, so the loops over rows run on vectors."""

import numpy as np

from gpucart.compiling import inlined, kernel, make_callable
from gpucart.engine.cpu.common import Matrix, side_by, value_at
from gpucart.engine.cpu.machine import pointer
from gpucart.engine.cpu.threads import claim
from gpucart.engine.ensemble.shapley import KEEPS, STRAYS, descent_factors, return_factors
from gpucart.tree.records import BELOW, UNDECIDED
from gpucart.tree.tour import Tour

make_callable(descent_factors)
make_callable(return_factors)

BLOCK_ROWS = 64


@inlined
def _side(tour: Tour, at: int, X: Matrix, row: int) -> int | np.int64:
    """By the split at this step, or else by the surrogates that follow it."""
    step = tour.steps[at]
    value = value_at(X, row, step["feature"])
    if (step["kind"] == BELOW) & (value == value):
        return np.int64(value > step["cut"])
    while True:
        step = tour.steps[at]
        side = side_by(step, tour.levels, value_at(X, row, step["feature"]))
        if side == UNDECIDED:
            side = np.int64(step["fallback"])
        if side != UNDECIDED:
            return side
        at += 1


@kernel
def add_contributions(queue: np.ndarray, tour: Tour, X: Matrix, out: np.ndarray) -> None:
    n_rows, n_points = out.shape[1], len(tour.points)
    paths = np.empty((tour.n_depths, n_points, BLOCK_ROWS))  # the weight of the path so far
    below = np.empty((tour.n_depths, n_points, BLOCK_ROWS))  # the weighted leaves below it
    standings = np.full((tour.n_depths, BLOCK_ROWS), KEEPS)
    sides = np.empty((tour.n_depths, BLOCK_ROWS), np.int64)
    for point in range(n_points):
        for i in range(BLOCK_ROWS):
            paths[0, point, i], below[0, point, i] = tour.point_weights[point], 0.0
    layer = n_points * BLOCK_ROWS
    for block in claim(queue, -(-n_rows // BLOCK_ROWS)):
        first = block * BLOCK_ROWS
        count = min(BLOCK_ROWS, n_rows - first)
        for move in tour.moves:
            depth, reach, earlier_reach = move["depth"], move["reach"], move["earlier_reach"]
            standing = pointer(standings, depth * BLOCK_ROWS)
            if move["is_return"]:
                total = pointer(out, move["feature"] * n_rows + first)
                for point in range(n_points):
                    strays, keeps = return_factors(reach, earlier_reach, tour.points[point])
                    leaves = pointer(below, depth * layer + point * BLOCK_ROWS)
                    above = pointer(leaves, -layer)
                    for i in range(count):
                        factor = strays if standing[i] == STRAYS else 0.0
                        total[i] += leaves[i] * (keeps if standing[i] == KEEPS else factor)
                        above[i] += leaves[i]
                continue
            if depth:
                earlier = pointer(standings, move["earlier"] * BLOCK_ROWS)
                went, side = pointer(sides, (depth - 1) * BLOCK_ROWS), np.int64(move["side"])
                for i in range(count):
                    standing[i] = (earlier[i] == KEEPS) * (STRAYS + (went[i] == side))
                share, value = move["share"], move["value"]
                for point in range(n_points):
                    strays, keeps = descent_factors(reach, earlier_reach, tour.points[point])
                    path = pointer(paths, depth * layer + point * BLOCK_ROWS)
                    leaves = pointer(below, depth * layer + point * BLOCK_ROWS)
                    before = pointer(path, -layer)
                    for i in range(count):
                        factor = strays if standing[i] == STRAYS else share
                        path[i] = before[i] * (keeps if standing[i] == KEEPS else factor)
                        leaves[i] = path[i] * value
            if move["step"] >= 0:
                goes = pointer(sides, depth * BLOCK_ROWS)
                for i in range(count):
                    goes[i] = _side(tour, move["first_step"] + move["step"], X, first + i)
