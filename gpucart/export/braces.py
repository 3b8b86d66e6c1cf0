"""What C and Java share: a record for the row, and functions of nested `if` statements."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator

from gpucart.errors import InputError
from gpucart.export.columns import Column, Cut, Label
from gpucart.export.decisions import Among, Decision
from gpucart.export.exported import ExportedTree
from gpucart.export.names import identifiers
from gpucart.export.walk import Branch, Jump, Leaf, Walk

INDENT = "    "
INLINE_LEVELS = 32  # longer lists are declared apart

# Java compiles a method to machine code only up to 8,000 bytes, and refuses one of 65,536.
# C compilers slow down on long functions.
_PART_SIZE = 300
_WIDE = 1000  # up to this, unused columns have fields too, so that a refit breaks no caller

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


class Braces(ABC):
    booleans: tuple[str, str]

    def __init__(self, exported: ExportedTree, name: str) -> None:
        if not re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name) or name in _KEYWORDS.split():
            raise InputError(
                f"the name {name!r} must be a letter followed by letters, digits and underscores, "
                "and not a keyword"
            )
        if exported.prediction_type == "integer":
            for label in exported.classes:
                if not -(2**63) <= int(label) < 2**63:
                    raise InputError(f"the class {label} does not fit in a signed 64-bit integer")
        self.exported, self.name = exported, name
        count = exported.schema.columns.count
        columns = exported.used if count > _WIDE else map(exported.column, range(count))
        self.fields = identifiers(columns, _KEYWORDS.split())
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
