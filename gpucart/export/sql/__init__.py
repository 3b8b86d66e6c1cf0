"""SQL: one SELECT, with a CASE for each result.

The tree is repeated for each result. Looking the others up from NODE would take time in the
number of leaves, a join would shuffle the rows, and planners copy a subquery's CASE anyway.
"""

from collections.abc import Iterable, Iterator

from gpucart.export.names import refuse_case_twins, result_names, table_parts
from gpucart.export.source import Among, Cut, Leaf, Question, Source
from gpucart.export.sql.base import Dialect
from gpucart.export.sql.dialects import DIALECTS
from gpucart.export.walk import Step, Walk
from gpucart.model.settings import check_choice

_INDENT = "  "


def write(source: Source, table: str = "data", dialect: str = "standard") -> Iterator[str]:
    check_choice("dialect", dialect, tuple(DIALECTS))
    sql = DIALECTS[dialect](source.names)
    if not sql.names_have_case:
        refuse_case_twins(source, sql.title)
    origin = ".".join(map(sql.name, table_parts(table)))
    pieces = list(_case(Walk(source), sql))
    yield from (f"-- {line}" for line in [*source.heading, f"For {sql.title}."])
    yield "SELECT"
    yield f"{_INDENT}t.*,"
    names = result_names(source)
    for result, name in enumerate(names):
        text = "".join(p if isinstance(p, str) else _result(p, result, sql) for p in pieces)
        if result > 1 or (result == 0 and source.prediction_kind == "float"):
            text = sql.as_result.format(text)
        yield f"{_INDENT}{text} AS {sql.name(name)}{',' * (result < len(names) - 1)}"
    yield f"FROM {origin} AS t"
    yield from sql.guard(source.used)


def _result(leaf: Leaf, result: int, sql: Dialect) -> str:
    return sql.literal([leaf.prediction, leaf.number, *leaf.probabilities][result])


def _case(walk: Walk, sql: Dialect) -> Iterator[str | Leaf]:
    """The text of the CASE, with each leaf in the place of its result."""
    for level, first, questions, outcome in _merged(walk.steps(), walk.levels - sql.nesting):
        indent = "\n" + _INDENT * (level + 2)
        if first and questions:
            yield "CASE"
        if questions:
            asked = " AND ".join(_condition(question, sql, indent) for question in questions)
            yield f"{indent}WHEN {asked} THEN "
        elif not first:
            yield f"{indent}ELSE "
        if isinstance(outcome, Leaf):
            yield outcome
        if not (questions or first):
            yield f"{indent.removesuffix(_INDENT)}END"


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


def _condition(question: Question, sql: Dialect, indent: str) -> str:
    if rule := question.plain:
        return _test(rule, True, sql)
    inner = indent + _INDENT * 2
    if sql.has_booleans:
        answers = [
            *(_answer(rule, sql, inner) for rule in question.rules),
            sql.literal(question.default),
        ]
        if len(question.rules) == 1 and isinstance(question.rules[0], Cut):
            return f"COALESCE({', '.join(answers)})"
        return f"COALESCE({inner}{f',{inner}'.join(answers)})"
    branches = "".join(inner + _branches(rule, sql, inner) for rule in question.rules)
    return f"CASE{branches}{inner}ELSE {sql.literal(question.default)} END = 1"


def _answer(rule: Cut | Among, sql: Dialect, indent: str) -> str:
    """True, false or NULL."""
    if isinstance(rule, Cut):
        return sql.answer(rule)
    return f"CASE {_branches(rule, sql, indent + ' ' * len('CASE '))} END"


def _branches(rule: Cut | Among, sql: Dialect, indent: str) -> str:
    return indent.join(
        f"WHEN {_test(rule, yes, sql)} THEN {sql.literal(yes)}" for yes in (True, False)
    )


def _test(rule: Cut | Among, answer: bool, sql: Dialect) -> str:
    if isinstance(rule, Cut):
        return sql.answer(rule) if answer else f"NOT ({sql.answer(rule)})"
    return sql.is_in(rule.column, rule.yes if answer else rule.no)
