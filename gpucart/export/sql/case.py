"""The tree as a CASE over the cleaned columns."""

import math
from collections.abc import Iterable, Iterator, Sequence

from gpucart.export.columns import Column, Cut, Label
from gpucart.export.decisions import Among, Decision, TreeDecisions
from gpucart.export.lines import filled
from gpucart.export.sql.base import SqlDialect
from gpucart.export.walk import Branch, Leaf, Walk

INDENT = "  "


class TreeCase:
    def __init__(self, decisions: TreeDecisions, sql: SqlDialect, names: dict[Column, str]) -> None:
        self._sql, self._names = sql, names
        self._pieces = list(self._layout(Walk(decisions)))

    def giving(self, by_node: Sequence[Label]) -> str:
        literal = self._sql.literal
        return "".join(p if isinstance(p, str) else literal(by_node[p.node]) for p in self._pieces)

    def _layout(self, walk: Walk) -> Iterator[str | Leaf]:
        """The text of the CASE, with each leaf in the place of its result."""
        excess = walk.levels - self._sql.nesting
        for level, first, decisions, outcome in _merged(walk.branches(), excess):
            indent = "\n" + INDENT * (level + 2)
            if first and decisions:
                yield "CASE"
            if decisions:
                asked = " AND ".join(self.condition(q, indent + INDENT * 2) for q in decisions)
                yield f"{indent}WHEN {asked} THEN "
            elif not first:
                yield f"{indent}ELSE "
            if isinstance(outcome, Leaf):
                yield outcome
            if not (decisions or first):
                yield " END"

    def condition(self, decision: Decision, indent: str) -> str:
        """The split's own rule has a line to itself, and its surrogates follow."""
        if rule := decision.plain:
            return self._test(rule, True)
        default = self._sql.literal(decision.default)
        if not self._sql.has_booleans:
            branches = indent.join(map(self._branches, decision.rules))
            return f"CASE {branches}{indent}ELSE {default} END = 1"
        own, *surrogates = map(self._answer, decision.rules)
        rest = indent.join(filled([*(f"{answer}," for answer in surrogates), default], len(indent)))
        return f"COALESCE({own},{indent if surrogates else ' '}{rest})"

    def _answer(self, rule: Cut | Among) -> str:
        """True, false or NULL."""
        return (
            self._test(rule, True) if isinstance(rule, Cut) else f"CASE {self._branches(rule)} END"
        )

    def _branches(self, rule: Cut | Among) -> str:
        answers = (True, False) if isinstance(rule, Cut) else (yes for _, yes in rule.answers)
        return " ".join(
            f"WHEN {self._test(rule, yes)} THEN {self._sql.literal(yes)}" for yes in answers
        )

    def _test(self, rule: Cut | Among, answer: bool) -> str:
        name = self._names[rule.column]
        if isinstance(rule, Among):
            levels = self._sql.levels(rule.column, rule.yes if answer else rule.no)
            return f"{name} IN ({', '.join(levels)})"
        # SQL cannot spell infinity, but comparing a value with itself gives the same answers.
        bound = name if rule.value == math.inf else self._sql.bound(rule)
        return f"{'' if answer else 'NOT '}{name} {rule.operator} {bound}"


def _merged(
    branches: Iterable[Branch], excess: int
) -> Iterator[tuple[int, bool, list[Decision], object]]:
    """The branches, with `excess` levels of chains joined to the outermost one by AND."""
    excess, enclosing, started = max(excess, 0), list[Decision](), False
    for branch in branches:
        asked = [branch.decision] if branch.decision else []
        if branch.level > excess:
            yield branch.level - excess, branch.first, asked, branch.outcome
            continue
        enclosing = enclosing[: branch.level] + asked
        if branch.outcome or branch.level == excess:
            yield 0, not started, enclosing, branch.outcome
            started = True
