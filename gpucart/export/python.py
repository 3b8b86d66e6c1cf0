"""Python: a module that needs only the standard library."""

import keyword
import math
from collections.abc import Iterable, Iterator, Sequence

from gpucart.export.columns import GAPS, Column, Cut, Label
from gpucart.export.decisions import Among, Decision
from gpucart.export.exported import Exported, ExportedTree
from gpucart.export.names import identifiers
from gpucart.export.walk import Walk

_INDENT = "    "
_RESERVED = [*keyword.kwlist, "row", "date", "datetime", "float", "hasattr", "str", "zip"]
# Each reads text too, as the csv module gives it.
_CHECKED = """
def _read(row, column, parse, *gaps):
    value = row[column]
    try:
        return parse(value)
    except (TypeError, ValueError) as error:
        if str(value).strip().upper() in (*gaps, *_GAPS):
            return None
        raise ValueError(f"cannot read {value!r} in column {column!r}: {error}") from None
"""
_NUMBER = """
def _number(value):
    number = float(value)
    return number if number == number else None
"""
_COMMA = """
def _comma_number(value):
    if isinstance(value, str) and value.strip()[-4:-3] == ".":
        raise ValueError("its point may stand for thousands, as in training")
    return _number(value)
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
_TRIMMED = """
def _trimmed(value):
    value = _text(value)
    return value.strip() if isinstance(value, str) else value
"""
_MOMENT = """
def _moment(value):
    return datetime.fromisoformat(str(value).strip())


def _date(value):
    return _moment(value).date()


def _time(value):
    if (moment := _moment(value)).tzinfo:
        raise ValueError("it must have no time zone, as in training")
    return moment


def _zoned(value):
    if not (moment := _moment(value)).tzinfo:
        raise ValueError("it must have a time zone, as in training")
    return moment.replace(tzinfo=None) - moment.utcoffset()
"""
_PARSED = {"number", "comma_number", "date", "time", "zoned"}


def write(exported: ExportedTree) -> Iterator[str]:
    variables = variables_of(exported)
    yield from opening(exported, variables)
    # Every branch returns, so there is no `elif`, of which a long chain overflows the compiler.
    for branch in Walk(exported.decisions).branches():
        indent = _INDENT * (branch.level + 1)
        if branch.decision:
            yield f"{indent}if {_condition(branch.decision, variables, indent)}:"
            indent += _INDENT
        if branch.outcome:
            leaf = exported.leaf(branch.child)
            shares = f", {_tuple(leaf.probabilities)}" if leaf.probabilities else ""
            yield f"{indent}return Leaf({literal(leaf.prediction)}, {leaf.number}{shares})"
    yield from helpers(variables)


def variables_of(exported: Exported) -> dict[Column, str]:
    return identifiers(exported.used, _RESERVED)


def opening(exported: Exported, variables: dict[Column, str], *imports: str) -> Iterator[str]:
    """The module, up to where `predict` has read each column into its variable."""
    kinds, named = set(map(_kind, variables)), exported.schema.columns.names is not None
    yield '"""' + "\n".join(exported.heading) + '\n"""\n'
    yield from imports
    yield "from collections import namedtuple"
    if kinds & {"date", "time", "zoned"}:
        yield f"from datetime import {'date, ' if 'date' in kinds else ''}datetime"
    if kinds & {"text", "trimmed"}:
        yield "from numbers import Real"
    fields = " ".join(exported.results_wanted).lower()
    if exported.probability_of:
        fields += " probabilities"
    yield f'\n{exported.record} = namedtuple("{exported.record}", "{fields}")'
    if exported.listed_classes:
        yield f"CLASSES = {_tuple(exported.classes)}  # in the order of the probabilities"
    if kinds & _PARSED:
        yield f"_GAPS = {_tuple([*GAPS, 'NONE', '<NA>'])}"
    yield "\n\ndef predict(row):"
    holds = "maps column names to values" if named else "lists the columns' values in order"
    yield f'{_INDENT}"""`row` {holds}. None and NaN are missing."""'
    if named and exported.schema.columns.has_other_labels:  # such as years; or pass a sequence
        pairs = f'row.items() if hasattr(row, "items") else zip({list(exported.names)!r}, row)'
        yield f"{_INDENT}row = {{str(label): value for label, value in ({pairs})}}"
    for column, variable in variables.items():
        kind, key = _kind(column), repr(column.name if named else column.position)
        if kind in _PARSED:
            own = [repr(word) for word in column.gaps if word not in GAPS]
            yield f"{_INDENT}{variable} = _read({', '.join(['row', key, f'_{kind}', *own])})"
        else:
            yield f"{_INDENT}{variable} = _{kind}(row[{key}])"
        if marks := ", ".join(map(_cut, column.marked("=="))):
            yield f"{_INDENT}{variable} = None if {variable} in {{{marks}}} else {variable}"


def helpers(columns: Iterable[Column]) -> Iterator[str]:
    """The functions that read these columns."""
    kinds = set(map(_kind, columns))
    users_of = {
        _CHECKED: _PARSED,
        _NUMBER: {"number", "comma_number"},
        _COMMA: {"comma_number"},
        _CODE: {"code"},
        _TEXT: {"text", "trimmed"},
        _TRIMMED: {"trimmed"},
        _MOMENT: {"date", "time", "zoned"},
    }
    return ("\n" + helper.rstrip() for helper, users in users_of.items() if users & kinds)


def _kind(column: Column) -> str:
    if column.holds_codes or column.kind in ("boolean", "integer", "float"):
        return "code"
    if column.has_decimal_commas:
        return "comma_number"
    if column.trimmed:
        return "trimmed"
    return "zoned" if column.kind == "time" and column.zoned else column.kind


def _condition(decision: Decision, variables: dict[Column, str], indent: str) -> str:
    if isinstance(rule := decision.plain, Among):
        return f"{variables[rule.column]} in {_set(rule.column, rule.yes)}"
    lines = []
    for rule in decision.rules:
        variable = variables[rule.column]
        if isinstance(rule, Cut):
            lines.append(f"{variable} {rule.operator} {_cut(rule)} if {variable} is not None else")
        else:
            sets = ((_set(rule.column, levels), yes) for levels, yes in rule.answers)
            lines.append(" ".join(f"{yes} if {variable} in {levels} else" for levels, yes in sets))
    if len(lines) == 1:
        return f"({lines[0]} {decision.default})"
    return "(" + f"\n{indent}{_INDENT}".join([*lines, str(decision.default)]) + ")"


def _cut(cut: Cut) -> str:
    if cut.column.kind == "number":
        return literal(cut.value)
    return repr(cut.moment.item()).removeprefix("datetime.")


def literal(value: Label) -> str:
    return f'float("{value}")' if value in (math.inf, -math.inf) else repr(value)


def members(column: Column, levels: tuple[Label, ...]) -> Sequence[Label]:
    """The values that a variable holds for these levels."""
    numbers = [column.numbers[text] for text in map(str, levels) if text in column.numbers]
    return numbers if column.holds_codes else [*column.spellings(levels), *numbers]


def _set(column: Column, levels: tuple[Label, ...]) -> str:
    return "{" + ", ".join(map(literal, members(column, levels))) + "}"


def _tuple(values: Sequence[Label]) -> str:
    return f"({', '.join(map(literal, values))}{',' if len(values) == 1 else ''})"
