"""The arithmetic of Shapley values along a tour. docs/contributions.md derives it.

At a point t, a column weighs a path by reach·(1 − t) + t if the row took every one of the path's
branches on that column, and otherwise by reach·(1 − t). Twins: kernels/contributions.cu.
"""

# How a row stands to a move: it left the path at an earlier split on the move's column, it leaves
# the path here, or it has kept to it.
STRAYED, STRAYS, KEEPS = 0, 1, 2


def descent_factors(reach: float, earlier_reach: float, t: float) -> tuple[float, float]:
    """What a move multiplies the path's weight by, for a row that STRAYS and one that KEEPS."""
    before, away = earlier_reach * (1 - t) + t, reach * (1 - t)
    return away / before, (away + t) / before


def return_factors(reach: float, earlier_reach: float, t: float) -> tuple[float, float]:
    """The column's part in the weighted leaves below a move, less what the earlier move gives."""
    given = (1 - earlier_reach) / (earlier_reach * (1 - t) + t)
    return -1 / (1 - t) - given, (1 - reach) / (reach * (1 - t) + t) - given
