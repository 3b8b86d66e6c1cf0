"""The last step of a monotone tree: its values, put in order. docs/monotone.md explains."""

from typing import NamedTuple

import numpy as np

from gpucart.compile_late import compiled_when_due

Constraints = tuple[int, ...]  # by column: 1 to rise with it, -1 to fall, or 0; empty if all are 0

_COMPILE_FROM = 30_000  # nodes; interpreting this many takes about as long as loading Numba
_MOST_TRIES = 60  # for a dividing value, which usually takes three or four


class Order(NamedTuple):
    """What constraints ask of one tree, by node."""

    size: np.ndarray
    direction: np.ndarray  # 1 if nothing on a split's left may exceed anything on its right; or -1

    @classmethod
    def of(cls, nodes: np.ndarray, constraints: Constraints) -> "Order":
        has_order = nodes["cut"] < np.inf  # or else it parts present values from missing ones
        direction = np.array(constraints, np.int8)[nodes["feature"]] * has_order
        return cls(nodes["size"].copy(), direction)

    def values(self, given: np.ndarray) -> np.ndarray:
        """The nodes' values, changed where they must be.

        A node's result depends only on its ancestors and their children, so it suits any pruning.
        """
        values, bounds = np.array(given, np.float64), np.empty((len(given), 2))
        bounds[0] = -np.inf, np.inf
        compiled_when_due(_clip_nodes, len(given) / _COMPILE_FROM)(*self, values, bounds)
        return values

    def shares(self, given: np.ndarray) -> np.ndarray:
        """The same for nodes × classes. The constraints are on the second of two classes."""
        second = self.values(given[:, 1])
        return np.column_stack([1 - second, second])

    def leaf_values(self, given: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """By leaf: the values in order that are nearest to these, by weighted least squares."""
        values, weights = np.array(given, np.float64), np.array(weights, np.float64)
        leaves_before = np.append(0, np.cumsum(self.size == 1))
        pool = compiled_when_due(_pool_leaves, len(self.size) / _COMPILE_FROM)
        pool(*self, leaves_before, values, weights)
        return values


def _clip_nodes(
    size: np.ndarray, direction: np.ndarray, values: np.ndarray, bounds: np.ndarray
) -> None:
    """From the root down, the midpoint of a constrained split's children divides all below them."""
    for node in range(len(size)):
        if size[node] == 1:
            continue
        left = node + 1
        right = left + size[left]
        low, high = bounds[node, 0], bounds[node, 1]
        for child in (left, right):
            values[child] = min(max(values[child], low), high)
            bounds[child, 0], bounds[child, 1] = low, high
        if direction[node]:
            lower, upper = (left, right) if direction[node] > 0 else (right, left)
            if values[lower] > values[upper]:  # by smoothing, or by rows that the search left out
                values[lower] = values[upper] = values[node]
            bounds[lower, 1] = bounds[upper, 0] = (values[lower] + values[upper]) / 2


def _pool_leaves(
    size: np.ndarray,
    direction: np.ndarray,
    leaves_before: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
) -> None:
    """From the bottom up, the leaves that are out of order across a split get their joint mean.

    That mean divides the sides. Newton's method finds it, and any other would keep the order too.
    """
    for node in range(len(size) - 1, -1, -1):
        if size[node] == 1 or direction[node] == 0:
            continue
        first, end = leaves_before[node], leaves_before[node + size[node]]
        middle = leaves_before[node + 1 + size[node + 1]]
        lower, upper = (first, middle), (middle, end)
        if direction[node] < 0:
            lower, upper = upper, lower
        low, high = values[upper[0] : upper[1]].min(), values[lower[0] : lower[1]].max()
        if low >= high:
            continue
        divide, close = (low + high) / 2, 1e-12 * (high - low)
        for _ in range(_MOST_TRIES):
            excess = weight = 0.0
            for leaf in range(first, end):
                if (values[leaf] > divide) == (lower[0] <= leaf < lower[1]):
                    excess += weights[leaf] * (values[leaf] - divide)
                    weight += weights[leaf]
            low, high = (divide, high) if excess > 0 else (low, divide)
            if abs(excess) <= close * weight or high - low <= close:
                break
            divide += excess / weight
            divide = divide if low < divide < high else (low + high) / 2
        for leaf in range(first, end):
            if (values[leaf] > divide) == (lower[0] <= leaf < lower[1]):
                values[leaf] = divide
