"""Nodes' predictions, pulled towards their ancestors'. Pruning leaves the others' as they are."""

import numpy as np

from gpucart.tree.shape import Shape

_LEAST_PROBABILITY = 1e-12  # or a long chain of nodes could round one to 0, and another to 1


def smoothed(shares: np.ndarray, shape: Shape, rows: np.ndarray, strength: float) -> np.ndarray:
    """In place: each node's class shares, as if `strength` more rows had its parent's."""
    borrowed = strength / (rows[:, None] + strength)
    for parents, *children in shape.families():
        own = shares.take(nodes := np.array(children), axis=0)
        shares[nodes] = own + borrowed.take(nodes, axis=0) * (shares.take(parents, axis=0) - own)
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
