"""What C and Java share: a record for the row, and functions of nested `if` statements."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator

from gpucart.errors import InputError
from gpucart.export.names import identifiers
from gpucart.export.source import Among, Column, Cut, Label, Leaf, Question, Source
from gpucart.export.walk import Jump, Step, Walk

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

    def __init__(self, source: Source, name: str) -> None:
        if not re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name) or name in _KEYWORDS.split():
            raise InputError(
                f"the name {name!r} must be a letter followed by letters, digits and underscores, "
                "and not a keyword"
            )
        if source.prediction_kind == "integer":
            for label in source.classes:
                if not -(2**63) <= int(label) < 2**63:
                    raise InputError(f"the class {label} does not fit in a signed 64-bit integer")
        self.source, self.name = source, name
        count = source.model.schema.columns.count
        columns = source.used if count > _WIDE else map(source.column, range(count))
        self.fields = identifiers(columns, _KEYWORDS.split())
        self.parts = Walk(source).parts(_PART_SIZE)

    @abstractmethod
    def is_present(self, column: Column) -> str: ...

    @abstractmethod
    def compare(self, cut: Cut) -> str: ...

    @abstractmethod
    def is_in(self, column: Column, levels: tuple[Label, ...]) -> str: ...

    @abstractmethod
    def result(self, outcome: Leaf | Jump) -> str: ...

    def body(self, steps: Iterable[Step], depth: int) -> Iterator[str]:
        for step in steps:
            indent = INDENT * (depth + step.level)
            if step.question:
                opening = "if (" if step.first else "} else if ("
                condition = self._condition(step.question, indent + " " * len(opening))
                yield f"{indent}{opening}{condition}) {{"
            elif not step.first:
                yield f"{indent}}} else {{"
            in_block = bool(step.question) or not step.first
            if step.outcome:
                yield f"{indent}{INDENT * in_block}return {self.result(step.outcome)};"
            if in_block and not step.question:
                yield f"{indent}}}"

    def _condition(self, question: Question, indent: str) -> str:
        if isinstance(rule := question.plain, Among):
            return self.is_in(rule.column, rule.yes)
        if rule and rule.column.kind == "number":  # any comparison with NaN is false
            return " && ".join(map(self.compare, [rule, *rule.column.marked("!=")]))
        lines = []
        for rule in question.rules:
            if isinstance(rule, Cut):
                unmarked = map(self.compare, rule.column.marked("!="))
                present = " && ".join([self.is_present(rule.column), *unmarked])
                lines.append(f"{present} ? {self.compare(rule)} :")
            else:
                lines.append(f"{self.is_in(rule.column, rule.yes)} ? {self.booleans[True]} :")
                lines.append(f"{self.is_in(rule.column, rule.no)} ? {self.booleans[False]} :")
        gap = f"\n{indent}" if len(lines) > 1 else " "
        return gap.join([*lines, self.booleans[question.default]])
