"""Java 8 and later: one class that needs only the standard library.

A class holds at most 65,535 constants, so the parts of a large tree and long lists of levels
go into nested classes.
"""

import json
import math
import re
from collections.abc import Iterator

from gpucart.errors import InputError
from gpucart.export.braces import INDENT, INLINE_LEVELS, Braces, fields_of
from gpucart.export.columns import Column, Cut, Label
from gpucart.export.exported import Exported, ExportedTree
from gpucart.export.walk import Jump, Leaf

# Each keeps a method within 65,535 bytes, or a class within as many constants.
_MAX_FIELDS, _MAX_CLASSES, _MAX_NESTED, _MAX_TEXT = 5000, 500, 15_000, 10_000
_LEVELS_PER_LIST = 2000

_TAKEN = "Row|String|Double|Boolean|java|var|record|yield"
_OWN_NAMES = {  # by the record of the results
    "Leaf": rf"{_TAKEN}|Leaf|Part\d+|Levels\d+",
    "Result": f"{_TAKEN}|Result|Tables|Integer|Math|Object",
}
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
TRIMMED = """
    private static String trimmed(String value) {
        return value == null ? null : value.trim();
    }"""


def write(exported: ExportedTree, name: str = "Tree") -> Iterator[str]:
    return _Java(exported, name).lines()


def checked_fields(exported: Exported, name: str) -> dict[Column, str]:
    if re.fullmatch(_OWN_NAMES[exported.record], name):
        raise InputError(f"the class cannot be named {name!r}, as the code uses that name")
    fields = fields_of(exported, name)
    _check_limit(len(fields), _MAX_FIELDS, "columns")
    _check_limit(len(exported.listed_classes), _MAX_CLASSES, "classes")
    return fields


def declarations(exported: Exported, name: str, fields: dict[Column, str]) -> Iterator[str]:
    """The top of the class, with the records of a row and of its results."""
    yield from (f"// {line}" for line in exported.heading)
    yield f"public final class {name} {{"
    yield f"{INDENT}/** A field that is left as NaN or null is missing. */"
    yield f"{INDENT}public static final class Row {{"
    for column, field in fields.items():
        kind = _FIELD_TYPES.get(column.kind, "double" if column.fits_double else "String")
        start = " = Double.NaN" if kind == "double" else ""
        yield f"{INDENT * 2}public {kind} {field}{start};  // {_text(column.name)}"
    yield f"{INDENT}}}"
    kind, record = _PREDICTION_TYPES[exported.prediction_type], exported.record
    if classes := exported.listed_classes:
        yield f"\n{INDENT}/** In the order of the probabilities. */"
        listed = ", ".join(_label(exported, label) for label in classes)
        yield f"{INDENT}public static final {kind}[] CLASSES = {{{listed}}};"
    members = {"prediction": kind} | ({"node": "int"} if isinstance(exported, ExportedTree) else {})
    if exported.probability_of:
        members["probabilities"] = "double..."
    yield f"\n{INDENT}public static final class {record} {{"
    for member, kind in members.items():
        yield f"{INDENT * 2}public final {kind.replace('...', '[]')} {member};"
    yield f"\n{INDENT * 2}{record}({', '.join(f'{k} {m}' for m, k in members.items())}) {{"
    yield from (f"{INDENT * 3}this.{member} = {member};" for member in members)
    yield f"{INDENT * 2}}}\n{INDENT}}}"


def ticks(column: Column, value: str) -> str:
    if column.kind == "date":
        return f"{value}.toEpochDay()"
    return f"{value}.getEpochSecond() * 1000000 + {value}.getNano() / 1000"


class _Java(Braces):
    booleans = "false", "true"

    def __init__(self, exported: ExportedTree, name: str) -> None:
        super().__init__(exported, name, checked_fields(exported, name))
        self._lists: dict[tuple[str, str], int] = {}  # numbers, by the type and the items
        _check_limit(len(self.parts), _MAX_NESTED, "nested classes")

    def lines(self) -> Iterator[str]:
        yield from declarations(self.exported, self.name, self.fields)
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
            yield TRIMMED
        yield "}"

    def is_present(self, column: Column) -> str:
        value = f"row.{self.fields[column]}"
        return f"!Double.isNaN({value})" if column.kind == "number" else f"{value} != null"

    def compare(self, cut: Cut) -> str:
        value = f"row.{self.fields[cut.column]}"
        if cut.column.kind == "number":
            return f"{value} {cut.operator} {_double(cut.value)}"
        bound = f"{int(cut.value)}{'L' if cut.column.kind == 'time' else ''}"
        return f"{ticks(cut.column, value)} {cut.operator} {bound} /* {cut.moment} */"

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
        values = _label(self.exported, leaf.prediction), leaf.number, *leaf.probabilities
        return f"new Leaf({', '.join(map(str, values))})"


def _label(exported: Exported, label: Label) -> str:
    if exported.prediction_type == "float":
        return _double(float(label))
    if isinstance(label, str):
        return _text(label)
    return str(label).lower() if isinstance(label, bool) else f"{label}L"


def _double(value: float) -> str:
    if math.isinf(value):
        return f"Double.{'NEGATIVE' if value < 0 else 'POSITIVE'}_INFINITY"
    return repr(value)


def _text(text: str) -> str:
    check_text(text)
    return quoted(text)


def quoted(text: str) -> str:
    """JSON's strings are Java's. With backslashes doubled, no escape can end a comment."""
    return json.dumps(text)


def check_text(text: str) -> None:
    _check_limit(len(text), _MAX_TEXT, "characters in a name or level")


def _check_limit(count: int, most: int, what: str) -> None:
    if count > most:
        raise InputError(f"in Java this model needs {count:,} {what}; the limit is {most:,}")
