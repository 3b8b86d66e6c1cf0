"""The tree as a CASE over the cleaned columns."""

from collections.abc import Iterable, Iterator

from gpucart.export.lines import filled
from gpucart.export.source import Among, Column, Cut, Leaf, Question, Source
from gpucart.export.sql.base import Dialect
from gpucart.export.walk import Step, Walk

INDENT = "  "


class Tree:
    def __init__(self, source: Source, sql: Dialect, names: dict[Column, str]) -> None:
        self._source, self._sql, self._names = source, sql, names
        self._pieces = list(self._layout(Walk(source)))

    def case(self, result: int) -> str:
        """For the prediction (0), NODE (1) or a probability."""

        def value(leaf: Leaf) -> str:
            return self._sql.literal([leaf.prediction, leaf.number, *leaf.probabilities][result])

        text = "".join(p if isinstance(p, str) else value(p) for p in self._pieces)
        is_double = result > 1 or (result == 0 and self._source.prediction_kind == "float")
        return self._sql.as_result.replace("@", text) if is_double else text

    def _layout(self, walk: Walk) -> Iterator[str | Leaf]:
        """The text of the CASE, with each leaf in the place of its result."""
        excess = walk.levels - self._sql.nesting
        for level, first, questions, outcome in _merged(walk.steps(), excess):
            indent = "\n" + INDENT * (level + 2)
            if first and questions:
                yield "CASE"
            if questions:
                asked = " AND ".join(self._condition(q, indent + INDENT * 2) for q in questions)
                yield f"{indent}WHEN {asked} THEN "
            elif not first:
                yield f"{indent}ELSE "
            if isinstance(outcome, Leaf):
                yield outcome
            if not (questions or first):
                yield " END"

    def _condition(self, question: Question, indent: str) -> str:
        """The split's own rule has a line to itself, and its surrogates follow."""
        if rule := question.plain:
            return self._test(rule, True)
        default = self._sql.literal(question.default)
        if not self._sql.has_booleans:
            branches = indent.join(map(self._branches, question.rules))
            return f"CASE {branches}{indent}ELSE {default} END = 1"
        own, *surrogates = map(self._answer, question.rules)
        rest = indent.join(filled([*(f"{answer}," for answer in surrogates), default], len(indent)))
        return f"COALESCE({own},{indent if surrogates else ' '}{rest})"

    def _answer(self, rule: Cut | Among) -> str:
        """True, false or NULL."""
        return (
            self._test(rule, True) if isinstance(rule, Cut) else f"CASE {self._branches(rule)} END"
        )

    def _branches(self, rule: Cut | Among) -> str:
        return " ".join(
            f"WHEN {self._test(rule, yes)} THEN {self._sql.literal(yes)}" for yes in (True, False)
        )

    def _test(self, rule: Cut | Among, answer: bool) -> str:
        name = self._names[rule.column]
        if isinstance(rule, Among):
            levels = self._sql.levels(rule.column, rule.yes if answer else rule.no)
            return f"{name} IN ({', '.join(levels)})"
        return f"{'NOT ' * (not answer)}{name} {rule.operator} {self._sql.bound(rule)}"


def _merged(
    steps: Iterable[Step], excess: int
) -> Iterator[tuple[int, bool, list[Question], object]]:
    """The steps, with `excess` levels of chains joined to the outermost one by AND."""
    excess, enclosing, started = max(excess, 0), list[Question](), False
    for step in steps:
        asked = [step.question] if step.question else []
        if step.level > excess:
            yield step.level - excess, step.first, asked, step.outcome
            continue
        enclosing = enclosing[: step.level] + asked
        if step.outcome or step.level == excess:
            yield 0, not started, enclosing, step.outcome
            started = True
