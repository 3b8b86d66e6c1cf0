"""A tree's conditions, in the values that exported code compares."""

import math
import sys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gpucart.export.columns import Column, Cut, Label
from gpucart.targets.reading import Schema
from gpucart.tree.conditions import deciding_rules, levels_of, side_of
from gpucart.tree.tree import Tree

# The last day and second of the year 9999, which stand for infinity.
_LAST = {"date": 2_932_896, "time": 253_402_300_799e6}


class Among(NamedTuple):
    """Has no answer for a level that is in neither list."""

    column: Column
    yes: tuple[Label, ...]
    no: tuple[Label, ...]

    @property
    def answers(self) -> list[tuple[tuple[Label, ...], bool]]:
        """Each list and its answer. One is empty if only missing values go that way."""
        return [(levels, yes) for levels, yes in ((self.yes, True), (self.no, False)) if levels]


class Decision(NamedTuple):
    """Does a row go to a certain child? The first rule that has an answer decides."""

    rules: list[Cut | Among]
    default: bool

    @property
    def plain(self) -> Cut | Among | None:
        """The only rule, if having no answer is as good as no."""
        return self.rules[0] if len(self.rules) == 1 and not self.default else None

    @property
    def size(self) -> int:
        return sum(1 if isinstance(r, Cut) else len(r.yes) + len(r.no) for r in self.rules)


class TreeDecisions(NamedTuple):
    """Of a model's chosen tree, or of one of an ensemble's."""

    tree: Tree
    schema: Schema
    column: Callable[[int], Column]

    def at(self, node: int, side: int) -> Decision:
        split = self.tree.nodes[node]
        rules = [self._rule(rule, bool(side)) for rule in deciding_rules(self, split)]
        return Decision(rules, int(split["default_side"]) == side)

    def _rule(self, rule: np.void, right: bool) -> Cut | Among:
        column = self.column(int(rule["feature"]))
        if column.levels:
            return Among(column, levels_of(self, rule, right), levels_of(self, rule, not right))
        above, cut = side_of(self, rule, right).above is not None, float(rule["cut"])
        if cut == -math.inf:  # which most of the languages cannot spell
            return Cut(column, ">=" if above else "<", -sys.float_info.max)
        cut = cut if column.kind == "number" else float(np.floor(min(cut, _LAST[column.kind])))
        return Cut(column, ">" if above else "<=", cut)
