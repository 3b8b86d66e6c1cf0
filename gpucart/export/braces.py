"""What C and Java share: a record for the row, nested `if` statements, and a link's loops."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator

from gpucart.errors import InputError
from gpucart.export.columns import Column, Cut, Label
from gpucart.export.decisions import Among, Decision
from gpucart.export.ensemble.links import indexed, spelled
from gpucart.export.exported import Exported, ExportedEnsemble, ExportedTree
from gpucart.export.names import identifiers
from gpucart.export.walk import Branch, Jump, Leaf, Walk

INDENT = "    "
INLINE_LEVELS = 32  # longer lists are declared apart

# Java compiles a method to machine code only up to 8,000 bytes, and refuses one of 65,536.
# C compilers slow down on long functions.
_PART_SIZE = 300

# With macros of C's library. One list serves both languages,
# so that a column has the same field in each.
_KEYWORDS = """
abstract alignas alignof asm assert auto bool boolean break byte case catch char class const
constexpr continue default do double else enum errno extends extern false final finally float for
goto i386 if implements import inline instanceof int interface linux long math_errhandling native
new null nullptr package private protected public register restrict return short signed sizeof
static static_assert strictfp struct super switch synchronized this thread_local throw throws
transient true try typedef typeof typeof_unqual union unix unsigned void volatile while
stderr stdin stdout
"""


def fields_of(exported: Exported, name: str) -> dict[Column, str]:
    """The fields of a row. It first checks what both languages need of the model and its name."""
    if not re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name) or name in _KEYWORDS.split():
        raise InputError(
            f"the name {name!r} must be a letter followed by letters, digits and underscores, "
            "and not a keyword"
        )
    exported.check_integer_classes()
    return identifiers(exported.passed, _KEYWORDS.split())


def link_statements(exported: ExportedEnsemble, array: str, calls: dict[str, str]) -> Iterator[str]:
    """From `score` to `estimate` and, for classes, `best`. `array` declares a name and a length."""
    names, count = indexed(exported.stages), len(exported.first_scores)
    from_0, from_1 = (f"for (int k = {first}; k < {count}; k++)" for first in (0, 1))
    for name, formula, fold in exported.stages:
        if fold:
            folded = f"{name} + {formula}" if fold == "sum" else f"max({name}, {formula})"
            yield f"double {name} = {formula}[0];"
            yield f"{from_1} {name} = {spelled(folded, names, calls)};"
        else:
            yield array.format(name, count)
            yield f"{from_0} {name}[k] = {spelled(formula, names, calls)};"
    if exported.classes:
        yield "int best = 0;"
        yield f"{from_1} best = estimate[k] > estimate[best] ? k : best;"


class Braces(ABC):
    booleans: tuple[str, str]

    def __init__(self, exported: ExportedTree, name: str, fields: dict[Column, str]) -> None:
        self.exported, self.name, self.fields = exported, name, fields
        self.parts = Walk(exported.decisions).parts(_PART_SIZE, 1 + len(exported.probability_of))

    @abstractmethod
    def is_present(self, column: Column) -> str: ...

    @abstractmethod
    def compare(self, cut: Cut) -> str: ...

    @abstractmethod
    def is_in(self, column: Column, levels: tuple[Label, ...]) -> str: ...

    @abstractmethod
    def result(self, outcome: Leaf | Jump) -> str: ...

    def body(self, branches: Iterable[Branch], depth: int) -> Iterator[str]:
        for branch in branches:
            indent = INDENT * (depth + branch.level)
            if branch.decision:
                opening = "if (" if branch.first else "} else if ("
                condition = self._condition(branch.decision, indent + " " * len(opening))
                yield f"{indent}{opening}{condition}) {{"
            elif not branch.first:
                yield f"{indent}}} else {{"
            in_block = bool(branch.decision) or not branch.first
            if branch.outcome:
                yield f"{indent}{INDENT * in_block}return {self.result(branch.outcome)};"
            if in_block and not branch.decision:
                yield f"{indent}}}"

    def _condition(self, decision: Decision, indent: str) -> str:
        if isinstance(rule := decision.plain, Among):
            return self.is_in(rule.column, rule.yes)
        if rule and rule.column.kind == "number":  # any comparison with NaN is false
            return " && ".join(map(self.compare, [rule, *rule.column.marked("!=")]))
        lines = []
        for rule in decision.rules:
            if isinstance(rule, Cut):
                unmarked = map(self.compare, rule.column.marked("!="))
                present = " && ".join([self.is_present(rule.column), *unmarked])
                lines.append(f"{present} ? {self.compare(rule)} :")
            else:
                for levels, yes in rule.answers:
                    lines.append(f"{self.is_in(rule.column, levels)} ? {self.booleans[yes]} :")
        gap = f"\n{indent}" if len(lines) > 1 else " "
        return gap.join([*lines, self.booleans[decision.default]])
