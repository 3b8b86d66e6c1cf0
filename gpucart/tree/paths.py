"""Nodes named by the way to them from the root, in the letters L and R, as forced splits are."""

import re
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


def node_named(shape: Shape, name: str) -> int:
    """The node that a leaf's number, a path or "root" stands for."""
    if re.fullmatch("[0-9]{1,18}", name):
        if not 1 <= int(name) <= shape.n_leaves:
            raise InputError(f"there is no NODE {name}: the leaves are 1 to {shape.n_leaves:,}")
        return int((shape.leaf_numbers == int(name)).argmax())
    if name.lower() == ROOT:
        return 0
    if not re.fullmatch("[LR]+", path := name.upper()):
        raise InputError(f"{name!r} is not a leaf's number, a path such as LR, or {ROOT}")
    return _child(shape, split_at(shape, path[:-1]), path[-1])


def way_to(shape: Shape, target: int) -> list[tuple[int, bool]]:
    """The splits above a node, each with whether the way goes right."""
    node, way = 0, []
    while node != target:
        right = target >= _child(shape, node, "R")
        way.append((node, right))
        node = _child(shape, node, "LR"[right])
    return way


def _child(shape: Shape, node: int, side: str) -> int:
    return node + 1 + int(shape.size[node + 1]) * (side == "R")
