"""Nodes' predictions, pulled towards their ancestors'. Pruning leaves the others' as they are."""

import numpy as np

from gpucart.tree.shape import Shape

_LEAST_PROBABILITY = 1e-12  # or a long chain of nodes could round one to 0, and another to 1


def smoothed(shares: np.ndarray, shape: Shape, rows: np.ndarray, strength: float) -> np.ndarray:
    """In place: each node's class shares, as if `strength` more rows had its parent's."""
    borrowed = strength / (rows + strength)
    for parents, *children in shape.families():
        above = shares[parents]
        for nodes in children:
            own = shares[nodes]
            shares[nodes] = own + borrowed[nodes, None] * (above - own)
    below_root = shares[1:]
    np.maximum(below_root, _LEAST_PROBABILITY * (shares[0] > 0), out=below_root)
    below_root /= below_root.sum(axis=1, keepdims=True)
    return shares


def with_steps_scaled(values: np.ndarray, shape: Shape, factors: np.ndarray) -> np.ndarray:
    """The step from each node's value to its children's is multiplied by the node's factor."""
    scaled = values.copy()
    for parents, *children in shape.families():
        for nodes in children:
            scaled[nodes] = scaled[parents] + (values[nodes] - values[parents]) * factors[parents]
    return scaled
