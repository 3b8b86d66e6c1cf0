"""How the stages' results for parts of a node make those of the whole.

A worker merges its tiles, and the client then merges the workers in the same way.
"""

import numpy as np


def merge_tiles(stage: str, values: np.ndarray, node: np.ndarray, n_nodes: int) -> np.ndarray:
    """A node with no part gets values that change nothing when merged again."""

    def reduced(operation: np.ufunc, parts: np.ndarray, nothing: float) -> np.ndarray:
        out = np.full((n_nodes, *parts.shape[1:]), nothing, parts.dtype)
        operation.at(out, node, parts)
        return out

    def lowest(parts: np.ndarray) -> np.ndarray:
        return reduced(np.minimum, parts, np.inf)

    def highest(parts: np.ndarray) -> np.ndarray:
        return reduced(np.maximum, parts, -np.inf)

    match stage:
        case "sums" | "scatter" | "side_weights":
            return reduced(np.add, values, 0)
        case "largest":
            return highest(values)
        case "mark_sides":
            return np.column_stack([reduced(np.add, values[:, :2], 0), highest(values[:, 2])])
        case "neighbours":
            return np.stack([highest(values[..., 0]), lowest(values[..., 1])], axis=-1)
    assert stage == "extremes"
    top, centre, low, high = values.T
    heaviest = highest(top)
    centre = np.where(top == heaviest[node], centre, np.inf)
    return np.column_stack([heaviest, lowest(centre), lowest(low), highest(high)])
