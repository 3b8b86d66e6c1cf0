"""What a split asks of a row, and what all the splits above a node ask together.

This is the one reading of a rule's record in users' terms. Reports, plots, tables and exported code
all start from `side_of`, and learn from `deciding_rules` where a row goes that lacks the value.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from gpucart.table.columns import Columns
from gpucart.tree.records import ABOVE, SUBSET
from gpucart.tree.tree import Tree


class _HasColumns(Protocol):
    @property
    def columns(self) -> Columns: ...


class NamedTree(Protocol):
    """A model's chosen tree, or one of an ensemble's, and the names and levels of its columns."""

    @property
    def tree(self) -> Tree: ...

    @property
    def schema(self) -> _HasColumns: ...


@dataclass(frozen=True, eq=False)
class Condition:
    """`above < x <= at_most` for a number or a date; for a category, x is one of `codes`."""

    feature: int
    above: float | None = None
    at_most: float | None = None
    codes: np.ndarray | None = None  # ascending
    or_missing: bool = False  # whether a row that lacks x meets it too, by a side that was learnt

    @property
    def has_values(self) -> bool:
        """False for the side of a split that takes only the missing."""
        return self.above != math.inf if self.codes is None else len(self.codes) > 0

    def within(self, outer: "Condition | None") -> "Condition":
        """This and an earlier condition on the same variable, as one."""
        if outer is None:
            return self
        merged = replace(self, or_missing=self.or_missing and outer.or_missing)
        if self.codes is not None and outer.codes is not None:
            return replace(merged, codes=np.intersect1d(self.codes, outer.codes, True))
        lows = [cut for cut in (self.above, outer.above) if cut is not None]
        highs = [cut for cut in (self.at_most, outer.at_most) if cut is not None]
        return replace(merged, above=max(lows, default=None), at_most=min(highs, default=None))

    def holds(self, value: float) -> bool:
        if math.isnan(value):
            return self.or_missing
        if self.codes is not None:
            return value in self.codes
        return (self.above is None or value > self.above) and (
            self.at_most is None or value <= self.at_most
        )


# One condition for each variable, in the order in which the way down first meets them.
Rule = dict[int, Condition]


def side_of(model: NamedTree, split: np.void, right: bool) -> Condition:
    """What sends a row to one side of a node's split, a competitor or a surrogate."""
    feature, cut, kind = int(split["feature"]), float(split["cut"]), int(split["kind"])
    labels, above = model.schema.columns.levels[feature], right ^ (kind == ABOVE)
    side = Condition(
        feature, or_missing=bool(split["is_learnt"] and split["default_side"] == right)
    )
    if labels is None:
        return replace(side, above=cut) if above else replace(side, at_most=cut)
    if kind == SUBSET:
        codes, sides = model.tree.subset(cut)
        return replace(side, codes=codes[sides == right])
    return replace(side, codes=np.flatnonzero((np.arange(len(labels)) > cut) == above))


def levels_of(model: NamedTree, split: np.void, right: bool) -> tuple[Any, ...]:
    """The labels that a rule on a category sends to one side."""
    labels = model.schema.columns.levels[split["feature"]]
    assert labels is not None
    return tuple(labels[side_of(model, split, right).codes].tolist())


def deciding_rules(model: NamedTree, node: np.void) -> list[np.void]:
    """Its split, then its surrogates. A row that none can place takes the node's default side."""
    first = node["first_rule"] + node["n_competitors"]
    return [node, *model.tree.rules[first : first + node["n_surrogates"]]]


def narrowed(model: NamedTree, rule: Rule, split: np.void, right: bool) -> Rule:
    """A child's rule, from its parent's."""
    condition = side_of(model, split, right)
    return {**rule, condition.feature: condition.within(rule.get(condition.feature))}


def node_rules(model: NamedTree) -> Iterator[tuple[int, Rule, frozenset[int]]]:
    """Each node in preorder, its rule, and the variables whose gaps it does not account for."""
    nodes = model.tree.nodes
    pending: list[tuple[Rule, frozenset[int]]] = [({}, frozenset())]
    for index, size in enumerate(nodes["size"].tolist()):
        rule, lacked = pending.pop()
        yield index, rule, lacked
        if size > 1:
            split = nodes[index]
            if split["n_missing"] and not split["is_learnt"]:
                lacked |= {int(split["feature"])}
            pending += [(narrowed(model, rule, split, right), lacked) for right in (True, False)]
