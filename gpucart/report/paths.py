"""Nodes named by the way to them from the root, in the letters L and R, as forced splits are."""

from collections.abc import Iterator

from gpucart.errors import InputError
from gpucart.tree.shape import Shape

ROOT = "root"


def walk(shape: Shape, max_depth: int) -> Iterator[tuple[int, int, str]]:
    """Each node down to a depth, in preorder, with its parent and its path."""
    pending = [(0, 0, "")]
    while pending:
        node, _, path = entry = pending.pop()
        yield entry
        if shape.size[node] > 1 and len(path) < max_depth:
            pending += [(_child(shape, node, side), node, path + side) for side in "RL"]


def split_at(shape: Shape, path: str) -> int:
    """The node at this path, which must split."""
    node = 0
    for steps in range(len(path) + 1):
        if shape.size[node] == 1:
            leaf = path[:steps] or "the root"
            raise InputError(f"the chosen tree has no split at {path or ROOT}: {leaf} is a leaf")
        if steps < len(path):
            node = _child(shape, node, path[steps])
    return node


def _child(shape: Shape, node: int, side: str) -> int:
    return node + 1 + int(shape.size[node + 1]) * (side == "R")
