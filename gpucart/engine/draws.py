"""Random draws that are the same on every engine, since they hash a place and keep no state.

A node's place is its depth, and the number of rows in the leaves to its left. The CUDA twins are
in kernels/draws.cuh. NumPy runs these functions on uint64 arrays, and Numba on scalars.
"""

from typing import Any

import numpy as np

from gpucart.engine.arithmetic import as_int

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def mix(z: Any) -> Any:
    """SplitMix64 (Steele, Lea and Flood 2014). It has no collisions and no library to change."""
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


def hashed(key: Any, counter: Any) -> Any:
    return mix(key + (counter + np.uint64(1)) * _GOLDEN)


def seed_key(seed: int) -> np.ndarray:
    return mix(np.array([seed % 2**64], np.uint64))


def wins_toss(key: Any, number: Any, bar: Any) -> Any:
    return luck_of(key, number) > bar


def luck_of(key: Any, number: Any) -> Any:
    """A row's, from 0 to 2^53."""
    return hashed(key, number) >> np.uint64(11)


def node_key(start_key: Any, depth: int) -> Any:
    """`start_key` is the tree's `seed_key` plus the rows to the node's left."""
    return mix(start_key + (np.uint64(depth) << np.uint64(32)))


def shuffle_partner(key: Any, turn: int, n_columns: int) -> Any:
    """The place, from `turn` on, whose column comes next in a Fisher-Yates shuffle."""
    fraction = hashed(key, np.uint64(turn)) >> np.uint64(32)
    return turn + as_int((fraction * np.uint64(n_columns - turn)) >> np.uint64(32))


def drawn_columns(keys: np.ndarray, n_columns: int, first: int, count: int) -> np.ndarray:
    """For each node's key, the `count` columns drawn after the `first` ones, in order."""
    nodes = np.arange(len(keys))
    order = np.tile(np.arange(n_columns, dtype=np.int32), (len(keys), 1))
    with np.errstate(over="ignore"):
        for turn in range(min(first + count, n_columns)):
            partner = shuffle_partner(keys, turn, n_columns)
            order[nodes, turn], order[nodes, partner] = order[nodes, partner], order[nodes, turn]
    return order[:, first : first + count]
