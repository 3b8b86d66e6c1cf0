"""C99: one file that needs only the standard library."""

import math
from collections.abc import Iterable, Iterator

from gpucart.errors import InputError
from gpucart.export.braces import INDENT, INLINE_LEVELS, Braces, fields_of
from gpucart.export.columns import Column, Cut, Label
from gpucart.export.exported import Exported, ExportedTree
from gpucart.export.walk import Jump, Leaf

_PRELUDE = """
#include <math.h>
#include <stdlib.h>
#include <string.h>

#if defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
#error "-ffast-math would hide missing values"
#endif
"""
ORDERS = {
    "text": """
static int {name}_text_order(const void *a, const void *b) {{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}}""",
    "padded": """
static int {name}_padded_order(const void *value, const void *level) {{
    const char *a = (const char *)value, *b = *(const char *const *)level;
    size_t length = strlen(a += strspn(a, " \\t"));
    while (length && strchr(" \\t\\r\\n", a[length - 1])) length--;
    int order = strncmp(a, b, length);
    return order ? order : -(b[length] != 0);
}}""",
    "code": """
static int {name}_code_order(const void *a, const void *b) {{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}}""",
}
_SEARCHES = {
    "text": """
static int {name}_has_text(const char *value, const char *const *sorted, size_t bytes) {{
    return value && bsearch(&value, sorted, bytes / sizeof value, sizeof value, {name}_text_order);
}}

#define TEXT_IN(value, ...) {name}_has_text( \\
    value, (const char *const[]){{__VA_ARGS__}}, sizeof (const char *const[]){{__VA_ARGS__}})""",
    "padded": """
static int {name}_has_padded(const char *value, const char *const *sorted, size_t bytes) {{
    return value && bsearch(value, sorted, bytes / sizeof value, sizeof value, {name}_padded_order);
}}

#define PADDED_IN(value, ...) {name}_has_padded( \\
    value, (const char *const[]){{__VA_ARGS__}}, sizeof (const char *const[]){{__VA_ARGS__}})""",
    "code": """
static int {name}_has_code(double value, const double *sorted, size_t bytes) {{
    return !isnan(value)
        && bsearch(&value, sorted, bytes / sizeof value, sizeof value, {name}_code_order);
}}

#define CODE_IN(value, ...) {name}_has_code( \\
    value, (const double[]){{__VA_ARGS__}}, sizeof (const double[]){{__VA_ARGS__}})""",
}
_UNITS = {
    "date": ", in days since 1970",
    "time": ", in microseconds since 1970, UTC",
    "boolean": ", as 0 or 1",
}
# A question mark could start a trigraph.
_ESCAPES = {ord(c): f"\\{c}" for c in '\\"?'}


def write(exported: ExportedTree, name: str = "tree") -> Iterator[str]:
    return _C(exported, name).lines()


def declarations(exported: Exported, name: str, fields: dict[Column, str]) -> Iterator[str]:
    """The top of the file, with the records of a row and of its results."""
    yield from (f"// {line}" for line in exported.heading)
    yield _PRELUDE
    yield "// Set every field. Text is in UTF-8. NAN and NULL are missing."
    yield f"struct {name}_row {{"
    for column, field in fields.items():
        kind = "double " if column.fits_double else "const char *"
        yield f"{INDENT}{kind}{field};  // {_text(column.name)}{_UNITS.get(column.kind, '')}"
    if not fields:
        yield f"{INDENT}char unused;"
    yield f"}};\n\nstruct {name}_{exported.record.lower()} {{"
    yield f"{INDENT}{type_of_prediction(exported)}prediction;"
    if isinstance(exported, ExportedTree):
        yield f"{INDENT}int node;"
    if classes := exported.probability_of:
        listed = ", ".join(_text(str(label)) for label in classes)
        yield f"{INDENT}double probabilities[{len(classes)}];  // of {listed}"
    yield "};"


class _C(Braces):
    booleans = "0", "1"

    def __init__(self, exported: ExportedTree, name: str) -> None:
        super().__init__(exported, name, fields_of(exported, name))
        self._lists: dict[str, str] = {}  # the name of each long list of levels, by its items
        self._declarations: list[str] = []

    def lines(self) -> Iterator[str]:
        name, exported = self.name, self.exported
        yield from declarations(exported, name, self.fields)
        for kind in sorted({search_for(column) for column in exported.used if column.levels}):
            yield (ORDERS[kind] + "\n" + _SEARCHES[kind]).format(name=name)
        for part, branches in reversed(list(enumerate(self.parts))):  # callees first
            body = list(self.body(branches, 1))
            yield from self._declarations
            self._declarations.clear()
            function = f"part_{part}" if part else "predict"
            signature = f"struct {name}_leaf {name}_{function}(const struct {name}_row *row)"
            yield f"\n{'static ' if part else ''}{signature} {{"
            if not exported.used:
                yield f"{INDENT}(void)row;"
            yield from body
            yield "}"

    def is_present(self, column: Column) -> str:
        return f"!isnan(row->{self.fields[column]})"

    def compare(self, cut: Cut) -> str:
        value = f"row->{self.fields[cut.column]}"
        if cut.column.kind == "number":
            return f"{value} {cut.operator} {_double(cut.value)}"
        return f"{value} {cut.operator} {int(cut.value)} /* {cut.moment} */"

    def is_in(self, column: Column, levels: tuple[Label, ...]) -> str:
        value, kind = f"row->{self.fields[column]}", search_for(column)
        levels = column.spellings(levels)
        items = ", ".join(sorted_items(column, levels))
        if len(levels) <= INLINE_LEVELS:
            return f"{kind.upper()}_IN({value}, {items})"
        if items not in self._lists:
            self._lists[items] = f"{self.name}_levels_{len(self._lists) + 1}"
            item = "double" if kind == "code" else "char *const"
            self._declarations.append(
                f"\nstatic const {item} {self._lists[items]}[] = {{{items}}};"
            )
        return f"{self.name}_has_{kind}({value}, {self._lists[items]}, sizeof {self._lists[items]})"

    def result(self, outcome: Leaf | Jump) -> str:
        if isinstance(outcome, Jump):
            return f"{self.name}_part_{outcome.part}(row)"
        leaf = self.exported.leaf(outcome.node)
        value = label(self.exported, leaf.prediction)
        shares = ", ".join(map(repr, leaf.probabilities))
        return f"(struct {self.name}_leaf){{{value}, {leaf.number}{shares and f', {{{shares}}}'}}}"


def label(exported: Exported, value: Label) -> str:
    if exported.prediction_type == "text":
        return _whole_text(str(value))
    return _double(float(value)) if exported.prediction_type == "float" else _integer(int(value))


def sorted_items(column: Column, levels: Iterable[Label]) -> Iterator[str]:
    if column.fits_double:
        return map(_double, sorted(map(float, levels)))
    return map(_whole_text, sorted(map(str, levels)))  # code points sort as strcmp sorts UTF-8


def type_of_prediction(exported: Exported) -> str:
    types = {"text": "const char *", "float": "double ", "boolean": "int ", "integer": "long long "}
    return types[exported.prediction_type]


def search_for(column: Column) -> str:
    return "code" if column.fits_double else "padded" if column.trimmed else "text"


def _double(value: float) -> str:
    return f"{'-' if value < 0 else ''}INFINITY" if math.isinf(value) else repr(value)


def _integer(value: int) -> str:
    return str(value) if value > -(2**63) else f"{value + 1} - 1"


def _whole_text(text: str) -> str:
    if "\0" in text:
        raise InputError(f"{text!r} cannot be a string in C: it holds a NUL")
    return _text(text)


def _text(text: str) -> str:
    """A literal in ASCII, which is safe in a line comment too."""
    data = text.encode(errors="surrogatepass")
    return (
        '"'
        + "".join(_ESCAPES.get(b, chr(b) if 32 <= b < 127 else f"\\{b:03o}") for b in data)
        + '"'
    )
