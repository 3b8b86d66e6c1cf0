"""Java 8 and later: one class that needs only the standard library.

A class holds at most 65,535 constants, so the parts of a large tree and long lists of levels
go into nested classes.
"""

import json
import math
import re
from collections.abc import Iterator

from gpucart.errors import InputError
from gpucart.export.braces import INDENT, INLINE_LEVELS, Braces
from gpucart.export.columns import Column, Cut, Label
from gpucart.export.exported import ExportedTree
from gpucart.export.walk import Jump, Leaf

# Each keeps a method within 65,535 bytes, or a class within as many constants.
_MAX_FIELDS, _MAX_CLASSES, _MAX_NESTED, _MAX_TEXT = 5000, 500, 15_000, 10_000
_LEVELS_PER_LIST = 2000

_OWN_NAMES = r"Row|Leaf|Part\d+|Levels\d+|String|Double|Boolean|java|var|record|yield"
_PREDICTION_TYPES = {"text": "String", "float": "double", "boolean": "boolean", "integer": "long"}
_FIELD_TYPES = {"date": "java.time.LocalDate", "time": "java.time.Instant", "boolean": "Boolean"}
_SEARCHES = {
    True: """
    private static boolean in(double value, double... levels) {
        for (double level : levels) {
            if (value == level) return true;
        }
        return false;
    }""",
    False: """
    private static boolean in(String value, String... levels) {
        for (String level : levels) {
            if (level.equals(value)) return true;
        }
        return false;
    }""",
}
_TRIMMED = """
    private static String trimmed(String value) {
        return value == null ? null : value.trim();
    }"""


def write(exported: ExportedTree, name: str = "Tree") -> Iterator[str]:
    if re.fullmatch(_OWN_NAMES, name):
        raise InputError(f"the class cannot be named {name!r}, as the code uses that name")
    return _Java(exported, name).lines()


class _Java(Braces):
    booleans = "false", "true"

    def __init__(self, exported: ExportedTree, name: str) -> None:
        super().__init__(exported, name)
        self._lists: dict[tuple[str, str], int] = {}  # numbers, by the type and the items
        _check_limit(len(self.fields), _MAX_FIELDS, "columns")
        _check_limit(len(exported.probability_of), _MAX_CLASSES, "probabilities in a leaf")
        _check_limit(len(self.parts), _MAX_NESTED, "nested classes")

    def lines(self) -> Iterator[str]:
        yield from (f"// {line}" for line in self.exported.heading)
        yield f"public final class {self.name} {{"
        yield from self._row_class()
        yield from self._leaf_class()
        yield f"\n{INDENT}public static Leaf predict(Row row) {{"
        yield from self.body(self.parts[0], 2)
        yield f"{INDENT}}}"
        for part, branches in enumerate(self.parts[1:], 1):
            yield f"\n{INDENT}private static final class Part{part} {{"
            yield f"{INDENT * 2}static Leaf predict(Row row) {{"
            yield from self.body(branches, 3)
            yield f"{INDENT * 2}}}\n{INDENT}}}"
        _check_limit(len(self.parts) + len(self._lists), _MAX_NESTED, "nested classes")
        for (kind, items), number in self._lists.items():
            yield f"\n{INDENT}private static final class Levels{number} {{"
            yield f"{INDENT * 2}static final {kind}[] SORTED = {{{items}}};\n{INDENT}}}"
        searched = {c.fits_double for c in self.exported.used if c.levels and c.kind != "boolean"}
        yield from (_SEARCHES[doubles] for doubles in sorted(searched))
        if any(column.trimmed for column in self.exported.used):
            yield _TRIMMED
        yield "}"

    def _row_class(self) -> Iterator[str]:
        yield f"{INDENT}/** A field that is left as NaN or null is missing. */"
        yield f"{INDENT}public static final class Row {{"
        for column, field in self.fields.items():
            kind = _FIELD_TYPES.get(column.kind, "double" if column.fits_double else "String")
            start = " = Double.NaN" * (kind == "double")
            yield f"{INDENT * 2}public {kind} {field}{start};  // {_text(column.name)}"
        yield f"{INDENT}}}"

    def _leaf_class(self) -> Iterator[str]:
        kind = _PREDICTION_TYPES[self.exported.prediction_type]
        members = {"prediction": kind, "node": "int"}
        if classes := self.exported.probability_of:
            members["probabilities"] = "double..."
            yield f"\n{INDENT}/** In the order of the probabilities. */"
            listed = ", ".join(map(self._label, classes))
            yield f"{INDENT}public static final {kind}[] CLASSES = {{{listed}}};"
        yield f"\n{INDENT}public static final class Leaf {{"
        for member, kind in members.items():
            yield f"{INDENT * 2}public final {kind.replace('...', '[]')} {member};"
        yield f"\n{INDENT * 2}Leaf({', '.join(f'{k} {m}' for m, k in members.items())}) {{"
        yield from (f"{INDENT * 3}this.{member} = {member};" for member in members)
        yield f"{INDENT * 2}}}\n{INDENT}}}"

    def is_present(self, column: Column) -> str:
        value = f"row.{self.fields[column]}"
        return f"!Double.isNaN({value})" if column.kind == "number" else f"{value} != null"

    def compare(self, cut: Cut) -> str:
        value = f"row.{self.fields[cut.column]}"
        if cut.column.kind == "number":
            return f"{value} {cut.operator} {_double(cut.value)}"
        if cut.column.kind == "date":
            ticks, bound = f"{value}.toEpochDay()", f"{cut.operator} {int(cut.value)}"
        else:
            ticks = f"{value}.getEpochSecond() * 1000000 + {value}.getNano() / 1000"
            bound = f"{cut.operator} {int(cut.value)}L"
        return f"{ticks} {bound} /* {cut.moment} */"

    def is_in(self, column: Column, levels: tuple[Label, ...]) -> str:
        value = f"row.{self.fields[column]}"
        if column.kind == "boolean":
            return " || ".join(f"Boolean.{str(level).upper()}.equals({value})" for level in levels)
        levels = column.spellings(levels)
        if column.trimmed:
            value = f"trimmed({value})"
        if column.fits_double:
            kind, items = "double", [_double(level) for level in sorted(map(float, levels))]
        else:  # Java sorts by UTF-16 units
            texts = sorted(map(str, levels), key=lambda t: t.encode("utf-16-be"))
            kind, items = "String", list(map(_text, texts))
        if len(items) <= INLINE_LEVELS:
            return f"in({value}, {', '.join(items)})"
        key = f"{value} + 0.0" if column.fits_double else value  # to the search, -0.0 is not 0.0
        searches = []
        for start in range(0, len(items), _LEVELS_PER_LIST):
            listed = kind, ", ".join(items[start : start + _LEVELS_PER_LIST])
            number = self._lists.setdefault(listed, len(self._lists) + 1)
            searches.append(f"java.util.Arrays.binarySearch(Levels{number}.SORTED, {key}) >= 0")
        found = " || ".join(searches)
        return found if column.fits_double else f"{value} != null && ({found})"

    def result(self, outcome: Leaf | Jump) -> str:
        if isinstance(outcome, Jump):
            return f"Part{outcome.part}.predict(row)"
        leaf = self.exported.leaf(outcome.node)
        values = self._label(leaf.prediction), leaf.number, *leaf.probabilities
        return f"new Leaf({', '.join(map(str, values))})"

    def _label(self, label: Label) -> str:
        if self.exported.prediction_type == "float":
            return _double(float(label))
        if isinstance(label, str):
            return _text(label)
        return self.booleans[label] if isinstance(label, bool) else f"{label}L"


def _double(value: float) -> str:
    if math.isinf(value):
        return f"Double.{'NEGATIVE' if value < 0 else 'POSITIVE'}_INFINITY"
    return repr(value)


def _text(text: str) -> str:
    """JSON's strings are Java's. With backslashes doubled, no escape can end a comment."""
    _check_limit(len(text), _MAX_TEXT, "characters in a name or level")
    return json.dumps(text)


def _check_limit(count: int, most: int, what: str) -> None:
    if count > most:
        raise InputError(f"in Java this tree needs {count:,} {what}; the limit is {most:,}")
