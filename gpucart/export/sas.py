"""SAS: a DATA step. User text stands only in single quotes, where macros are not expanded."""

import math
from collections.abc import Iterable, Iterator
from datetime import datetime

from gpucart.errors import InputError
from gpucart.export.columns import Column, Cut, Label
from gpucart.export.decimals import safe_decimal
from gpucart.export.decisions import Among, Decision
from gpucart.export.exported import ExportedTree
from gpucart.export.lines import filled
from gpucart.export.names import Namer, refuse_case_twins, result_names, table_parts
from gpucart.export.walk import Walk

_INDENT = "  "
_MAX_NAME, _MAX_LINE = 32, 6000  # bytes
_MONTHS = "JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"


def write(exported: ExportedTree, table: str = "data") -> Iterator[str]:
    for line in "\n".join(_step(exported, table)).split("\n"):
        if len(line.encode()) > _MAX_LINE:  # lines are broken everywhere but inside a text
            raise InputError(
                f"SAS takes lines of {_MAX_LINE:,} bytes, too few for {line.strip()[:40]}..."
            )
        yield line


def _step(exported: ExportedTree, table: str) -> Iterator[str]:
    refuse_case_twins(exported, "SAS")
    for column in exported.used:
        _check_levels(column)
    results = list(map(_name, result_names(exported)))
    # Classes that a double would round are written as text.
    as_text = any(isinstance(label, str) or float(label) != label for label in exported.classes)
    yield "/* " + "\n   ".join(exported.heading) + " */"
    origin = table_parts(table)
    yield f"options validvarname=any;\n\ndata {Namer(origin).fresh('scored')};"
    yield f"{_INDENT}set {'.'.join(map(_name, origin))};"
    if as_text:
        longest = max(len(str(label).encode()) for label in exported.classes)
        yield f"{_INDENT}length {results[0]} $ {max(longest, 1)};"
    yield from _type_checks(exported)
    for branch in Walk(exported.decisions).branches():
        indent = _INDENT * (2 * branch.level + 1)
        inner, action = indent + _INDENT * 3, ""
        if branch.outcome:
            leaf = exported.leaf(branch.child)
            prediction = str(leaf.prediction) if as_text else leaf.prediction
            values = map(_literal, [prediction, leaf.number, *leaf.probabilities])
            action = _wrapped((f"{n} = {v};" for n, v in zip(results, values, strict=True)), inner)
        if branch.decision:
            if branch.first:
                yield f"{indent}select;"
            condition = _condition(branch.decision, inner)
            yield f"{indent}{_INDENT}when ({condition}){action and f' do; {action} end;'}"
        elif branch.first:
            yield indent + action
        else:
            yield f"{indent}{_INDENT}otherwise do; {action} end;\n{indent}end;"
    yield "run;"


def _type_checks(exported: ExportedTree) -> Iterator[str]:
    """With only a note in its log, SAS would take text such as 13.5% for the lowest of numbers."""
    for column in exported.used:
        if column.fits_double:
            message = _literal(f"ERROR: Column {column.name} must be numeric, but holds text.")
            yield f"{_INDENT}if _n_ = 1 and vtype({_name(column.name)}) = 'C' then do;"
            yield f"{_INDENT * 2}put {message}; abort; end;"


def _wrapped(pieces: Iterable[str], indent: str) -> str:
    return f"\n{indent}".join(filled(pieces, len(indent)))


def _condition(decision: Decision, indent: str) -> str:
    answers = [_answer(rule, indent + _INDENT) for rule in decision.rules]
    return (
        f"coalesce(\n{indent}" + f",\n{indent}".join([*answers, str(int(decision.default))]) + ")"
    )


def _answer(rule: Cut | Among, indent: str) -> str:
    """1, 0 or missing. By itself, SAS would take a missing value for the lowest of numbers."""
    name = _name(rule.column.name)
    if isinstance(rule, Among):
        spell = _literal if rule.column.fits_double else lambda level: _literal(str(level))
        name, tests = f"strip({name})" if rule.column.trimmed else name, []
        for levels, yes in rule.answers:
            listed = _wrapped((f"{spell(x)}," for x in rule.column.spellings(levels)), indent)[:-1]
            tests.append(f"ifn({name} in ({listed}), {int(yes)},")
        return f"\n{indent}".join(tests) + " ." + ")" * len(tests)
    marked = [f"or {name} = {_bound(mark)}" for mark in rule.column.marked("=")]
    absent = _wrapped([f"missing({name})", *marked], indent)
    return f"ifn({absent}, ., {name} {rule.operator} {_bound(rule)})"


def _bound(cut: Cut) -> str:
    if cut.column.kind == "number":
        return _name(cut.column.name) if cut.value == math.inf else _literal(cut.value)
    moment = datetime.fromisoformat(str(cut.moment))
    day = f"{moment.day:02}{_MONTHS[moment.month - 1]}{moment.year:04}"
    return f"'{day}'d" if cut.column.kind == "date" else f"'{day}:{moment:%H:%M:%S.%f}'dt"


def _check_levels(column: Column) -> None:
    """SAS pads text with spaces, and takes text of nothing else for missing."""
    padded = {"": "a missing value"}
    for level in column.levels if column.kind == "text" else ():
        if (twin := padded.setdefault(str(level).rstrip(" "), repr(level))) != repr(level):
            raise InputError(f"SAS cannot tell {level!r} from {twin} in column {column.name!r}")


def _name(name: str) -> str:
    if not 0 < len(name.encode()) <= _MAX_NAME or not name.isprintable() or name.endswith(" "):
        raise InputError(
            f"{name!r} cannot be a name in SAS, which takes 1 to {_MAX_NAME} bytes, "
            "with no control characters and no space at the end"
        )
    return name if name in ("PREDICTION", "NODE", "data") else f"{_literal(name)}n"


def _literal(value: Label) -> str:
    if isinstance(value, str):
        quoted = "'" + value.replace("'", "''") + "'"
        return quoted if value.isprintable() else f"'{value.encode().hex()}'x"
    if isinstance(value, int):
        return str(int(value))
    if math.isinf(value):
        raise InputError(f"the level {value} cannot be written in SAS")
    return safe_decimal(value)
