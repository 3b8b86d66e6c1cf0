"""Python. The tables are text, which is read far faster than literals are compiled."""

from collections.abc import Iterable, Iterator

from gpucart.export import python
from gpucart.export.columns import Column
from gpucart.export.ensemble.links import indexed, spelled
from gpucart.export.ensemble.steps import LEGEND, step_tables
from gpucart.export.exported import ExportedEnsemble
from gpucart.export.lines import filled

_IMPORTS = """\
from bisect import bisect_left
from functools import reduce
from math import floor, ldexp
from operator import add"""
_WALKER = """

def _scores(values):
    score = list(_FIRST_SCORES)
    for at in _ROOTS:
        while at >= 0:
            cut, column, subset, low, high, at = _STEPS[at]
            if (value := values[column]) is None:
                continue
            if subset < 0:
                at = low if value <= cut else high
                continue
            stop = subset + 1 + _SUBSETS[subset]
            place = bisect_left(_SUBSETS, 2 * value, subset + 1, stop)
            if place < stop and _SUBSETS[place] // 2 == value:
                at = high if _SUBSETS[place] % 2 else low
        entry, output = ~at, -1
        while output < 0:
            amount, output = _ENTRIES[entry]
            score[max(output, ~output)] += amount
            entry += 1
    return score


def _rows(text):
    lines = map(str.split, text.splitlines())
    return [(float(first), *map(int, rest)) for first, *rest in lines]"""
_TICKS = '''

def _ticks(moment):
    """Days since 1970 for a date, and microseconds for a time."""
    if isinstance(moment, datetime):
        return float((moment - datetime(1970, 1, 1)) // datetime.resolution)
    return moment and moment.toordinal() - 719163'''
_CALLS = {"max": "max(", "floor": "floor(", "two_to": "ldexp(1.0, "}
_FOLDS = {"largest": "max(", "sum": "reduce(add, "}  # since Python 3.12, `sum` has other bits


def write(exported: ExportedEnsemble) -> Iterator[str]:
    exported.check_table_size("Python")
    variables = python.variables_of(exported)
    yield from python.opening(exported, variables, _IMPORTS)
    yield "    return _result(_scores(["
    yield from (f"        {_value(column, name)}," for column, name in variables.items())
    yield "    ]))"
    yield from _result(exported)
    yield _WALKER
    if any(column.kind in ("date", "time") for column in variables):
        yield _TICKS
    yield from python.helpers(variables)
    yield "\n"
    for column, name in variables.items():
        if column.levels:
            codes = (
                f"{python.literal(key)}: {code},"
                for code, level in enumerate(column.levels)
                for key in python.members(column, (level,))
            )
            yield from (f"_CODES_{name} = {{", *(f"    {line}" for line in filled(codes, 4)), "}")
    tables = step_tables(exported.trees, exported.used)
    yield from (f"# {line}" for line in LEGEND)
    yield f"_FIRST_SCORES = {exported.first_scores}"
    yield from _integers("_ROOTS", tables.roots.tolist())
    yield from _integers("_SUBSETS", tables.subsets.tolist())
    yield from ('_STEPS = _rows("""\\', *tables.step_rows(" "), '""")')
    yield from ('_ENTRIES = _rows("""\\', *tables.entry_rows(" "), '""")')


def _value(column: Column, variable: str) -> str:
    if column.levels:
        return f"_CODES_{variable}.get({variable})"
    return variable if column.kind == "number" else f"_ticks({variable})"


def _result(exported: ExportedEnsemble) -> Iterator[str]:
    yield "\n\ndef _result(score):"
    names = indexed(exported.stages)
    for name, formula, fold in exported.stages:
        if fold:
            yield f"    {name} = {_FOLDS[fold]}{formula})"
        else:
            yield f"    {name} = [{spelled(formula, names, _CALLS)} for k in range(len(score))]"
    best = "CLASSES[estimate.index(max(estimate))]" if exported.classes else "estimate[0]"
    fields = f"{best}, tuple(estimate)" if exported.probability_of else best
    yield f"    return Result({fields})"


def _integers(name: str, values: Iterable[int]) -> Iterable[str]:
    return f'{name} = list(map(int, """', *filled(map(str, values), 0), '""".split()))'
