"""The one walk over a tree, which lays it out as chains of `if`, `else if` and `else`.

At a split, one child is nested under a decision and the other continues the chain. Nesting the
child that needs less of it keeps any tree within log2(leaves) levels, however deep it is.
"""

from collections.abc import Iterator
from typing import NamedTuple

from gpucart.export.decisions import Decision, TreeDecisions
from gpucart.tree.records import LEFT, RIGHT

READABLE_NESTING = 8  # within this the left child comes first, so that NODE counts upwards


class Leaf(NamedTuple):
    node: int


class Jump(NamedTuple):
    """To a subtree that is written as a function of its own."""

    part: int


class Branch(NamedTuple):
    """One branch of a chain."""

    level: int  # how many chains enclose this one
    first: bool  # of its chain
    decision: Decision | None  # None for the `else` that ends every chain
    outcome: Leaf | Jump | None  # None if a nested chain follows
    split: int  # the node that asks; in an `else`, the last that did
    child: int  # the node that the branch leads to


class Walk:
    def __init__(self, decisions: TreeDecisions, left_first: bool = False) -> None:
        """With `left_first` the branches come in preorder, at any cost in nesting."""
        self._decisions = decisions
        self._size: list[int] = decisions.tree.shape.size.tolist()
        self._needs = [0] * len(self._size)  # by node, the fewest levels of chains
        for node, left, right in self._splits_upwards():
            needs = self._needs[left], self._needs[right]
            self._needs[node] = max(min(needs) + 1, *needs)
        self.levels = len(self._size) if left_first else max(self._needs[0], READABLE_NESTING)

    def branches(self) -> Iterator[Branch]:
        return self._branches(0, {})

    def parts(self, most: int, leaf_size: int) -> list[Iterator[Branch]]:
        """The branches of each part, from the root's. Jumps lead only to later parts.

        A part holds one split, or else at most about `most` cuts, levels and probabilities.
        """
        sizes = [leaf_size] * len(self._size)
        roots = [0]
        for node, *children in self._splits_upwards():
            own = self._decisions.at(node, LEFT).size
            for child in sorted(children, key=sizes.__getitem__, reverse=True):
                if own + sum(sizes[c] for c in children) > most and self._size[child] > 1:
                    roots.append(child)
                    sizes[child] = 1
            sizes[node] = own + sum(sizes[c] for c in children)
        jumps = {root: Jump(part) for part, root in enumerate(sorted(roots))}
        return [self._branches(root, jumps) for root in jumps]

    def _branches(self, root: int, jumps: dict[int, Jump]) -> Iterator[Branch]:
        def outcome_at(node: int) -> Leaf | Jump | None:
            if self._size[node] == 1:
                return Leaf(node)
            return None if node == root else jumps.get(node)

        pending = [(root, root, 0, True)]
        while pending:
            parent, node, level, first = pending.pop()
            if outcome := outcome_at(node):
                yield Branch(level, first, None, outcome, parent, node)
                continue
            children = self._children(node)
            side = LEFT if level + self._needs[children[LEFT]] < self.levels else RIGHT
            nested = children[side]
            outcome = outcome_at(nested)
            yield Branch(level, first, self._decisions.at(node, side), outcome, node, nested)
            pending.append((node, children[1 - side], level, False))
            if outcome is None:
                pending.append((node, nested, level + 1, True))

    def _children(self, node: int) -> tuple[int, int]:
        return node + 1, node + 1 + self._size[node + 1]

    def _splits_upwards(self) -> Iterator[tuple[int, int, int]]:
        for node in self._decisions.tree.shape.inner[::-1].tolist():
            yield node, *self._children(node)
