"""Python: a module that needs only the standard library."""

import keyword
import math
from collections.abc import Iterator

from gpucart.export.names import identifiers
from gpucart.export.source import Among, Column, Cut, Label, Leaf, Question, Source
from gpucart.export.walk import Walk

_INDENT = "    "
_RESERVED = [*keyword.kwlist, "row", "date", "datetime", "float"]
_READ = {"number": "_number({})", "date": "_date({})", "time": "_time({})", "code": "_code({})"}
_READ |= {"text": "_text({})", "zoned": "_time({}, zoned=True)"}

# Each reads text too, as the csv module gives it.
_NUMBER = """
def _number(value):
    try:
        number = float(value)
    except (TypeError, ValueError):
        if str(value).strip() in ("", "NA", "None", "<NA>"):
            return None
        raise
    return number if number == number else None
"""
_CODE = """
def _code(value):
    if not isinstance(value, str):
        return value
    text = value.strip().lower()
    for read in (int, float):
        try:
            return read(text)
        except ValueError:
            pass
    return {"false": False, "true": True}.get(text)
"""
_TEXT = """
def _text(value):
    if isinstance(value, (str, Real)):
        return value
    if type(value).__name__ in ("NoneType", "NAType", "NaTType"):
        return None
    if getattr(value, "tzinfo", None):
        return f"{value.replace(tzinfo=None) - value.utcoffset()}+00:00"
    return value.decode() if isinstance(value, bytes) else str(value)
"""
_MOMENT = """
def _moment(value):
    text = str(value).strip()
    missing = text in ("", "NA", "None", "<NA>", "nan", "NaT")
    return None if missing else datetime.fromisoformat(text)


def _date(value):
    moment = _moment(value)
    return moment and moment.date()


def _time(value, zoned=False):
    moment = _moment(value)
    if moment and bool(moment.tzinfo) != zoned:
        raise ValueError(f"{value} must have {'a' if zoned else 'no'} time zone, as in training")
    return moment and moment.replace(tzinfo=None) - (moment.utcoffset() or timedelta())
"""


def write(source: Source) -> Iterator[str]:
    variables = identifiers(source.used, _RESERVED)
    kinds = set(map(_kind, variables))
    has_dates, named = kinds & {"date", "time"}, source.model.schema.columns.names is not None
    yield '"""' + "\n".join(source.heading) + '\n"""\n'
    yield "from collections import namedtuple"
    if has_dates:
        yield f"from datetime import {'date, ' * ('date' in kinds)}datetime, timedelta"
    if "text" in kinds:
        yield "from numbers import Real"
    fields = "prediction node" + " probabilities" * bool(source.probability_of)
    yield f'\nLeaf = namedtuple("Leaf", "{fields}")'
    if source.probability_of:
        yield f"CLASSES = {_tuple(source.classes)}  # in the order of the probabilities"
    yield "\n\ndef predict(row):"
    holds = "maps column names to values" if named else "lists the columns' values in order"
    yield f'{_INDENT}"""`row` {holds}. None and NaN are missing."""'
    for column, variable in variables.items():
        kind = "zoned" if column.position in source.model.schema.columns.zoned else _kind(column)
        value = f"row[{column.name if named else column.position!r}]"
        yield f"{_INDENT}{variable} = {_READ[kind].format(value)}"
        if marks := ", ".join(map(_cut, column.marked("=="))):
            yield f"{_INDENT}{variable} = None if {variable} in {{{marks}}} else {variable}"
    # Every branch returns, so there is no `elif`, of which a long chain overflows the compiler.
    for step in Walk(source).steps():
        indent = _INDENT * (step.level + 1)
        if step.question:
            yield f"{indent}if {_condition(step.question, variables, indent)}:"
            indent += _INDENT
        if isinstance(leaf := step.outcome, Leaf):
            shares = f", {_tuple(leaf.probabilities)}" if leaf.probabilities else ""
            yield f"{indent}return Leaf({_literal(leaf.prediction)}, {leaf.number}{shares})"
    helpers = {"number": _NUMBER, "code": _CODE, "text": _TEXT, "date": _MOMENT, "time": _MOMENT}
    needed = dict.fromkeys(helper for kind, helper in helpers.items() if kind in kinds)
    yield from ("\n" + helper.rstrip() for helper in needed)


def _kind(column: Column) -> str:
    is_code = column.holds_codes or column.kind in ("boolean", "integer", "float")
    return "code" if is_code else column.kind


def _condition(question: Question, variables: dict[Column, str], indent: str) -> str:
    if isinstance(rule := question.plain, Among):
        return f"{variables[rule.column]} in {_set(rule.column, rule.yes)}"
    lines = []
    for rule in question.rules:
        variable = variables[rule.column]
        if isinstance(rule, Cut):
            lines.append(f"{variable} {rule.operator} {_cut(rule)} if {variable} is not None else")
        else:
            yes, no = (
                f"{variable} in {_set(rule.column, levels)}" for levels in (rule.yes, rule.no)
            )
            lines.append(f"True if {yes} else False if {no} else")
    if len(lines) == 1:
        return f"({lines[0]} {question.default})"
    return "(" + f"\n{indent}{_INDENT}".join([*lines, str(question.default)]) + ")"


def _cut(cut: Cut) -> str:
    value = cut.value if cut.column.kind == "number" else cut.moment.item()
    return repr(value).removeprefix("datetime.")


def _literal(value: Label) -> str:
    return f'float("{value}")' if value in (math.inf, -math.inf) else repr(value)


def _set(column: Column, levels: tuple[Label, ...]) -> str:
    numbers = [column.numbers[text] for text in map(str, levels) if text in column.numbers]
    members = numbers if column.holds_codes else [*column.spellings(levels), *numbers]
    return "{" + ", ".join(map(_literal, members)) + "}"


def _tuple(values: list[Label] | list[float]) -> str:
    return f"({', '.join(map(_literal, values))}{',' * (len(values) == 1)})"
