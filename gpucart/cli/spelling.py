"""Options that name classes, columns, levels and nodes, turned into the Python settings.

Names may hold the very marks that separate them, as the class `<=50K` does, so text is matched
against the names in the data rather than just split.
"""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa

from gpucart.errors import InputError
from gpucart.table.cells import is_arrow_text
from gpucart.table.columns import name_hint
from gpucart.text import literal
from gpucart.tree.paths import ROOT

_PRIOR = re.compile(r"(.+?)=\s*([-+.\deE]+)\s*(?:,|$)", re.DOTALL)
_PATH = re.compile(rf"({ROOT}|[LR]*):")


def column_list(values: Iterable[str], present: Sequence[str]) -> list[str]:
    """A value is a list with commas, unless it is itself a column's name."""
    parts = (
        part for value in values for part in ([value] if value in present else value.split(","))
    )
    return [part if part in present else part.strip() for part in parts]


def parse_path(text: str) -> str:
    if text != ROOT and text.strip("LR"):
        raise InputError(f"a node's path is {ROOT} or letters L and R, such as RL, not {text!r}")
    return text.removeprefix(ROOT)


def parse_ordered(values: Iterable[str], present: Sequence[str]) -> dict[str, list[str]]:
    orders = []
    for text in values:
        name, mark, levels = _split_after_column(text, present, "--ordered")
        if mark != "=" or not levels:
            raise InputError(f"--ordered takes COLUMN=LOW,MID,HIGH, not {text!r}")
        orders.append((name, [level.strip() for level in levels.split(",")]))
    return _once_each(orders, "--ordered")


def parse_priors(text: str, classes: Sequence[Any]) -> str | dict[Any, float]:
    if text in ("data", "equal"):
        return text
    return _by_class(text, classes, "--priors", "data, equal or CLASS=P,CLASS=P,...")


def parse_class_weight(text: str | None, classes: Sequence[Any]) -> str | dict[Any, float] | None:
    if text in (None, "balanced"):
        return text
    return _by_class(text or "", classes, "--class-weight", "balanced or CLASS=WEIGHT,...")


def _by_class(text: str, classes: Sequence[Any], option: str, form: str) -> dict[Any, float]:
    if not text or _PRIOR.sub("", text):
        raise InputError(f"{option} takes {form}, not {text!r}")
    pairs = [(_label(name, classes), _number(p, option)) for name, p in _PRIOR.findall(text)]
    return _once_each(pairs, option)


def parse_costs(values: Iterable[str], classes: Sequence[Any]) -> dict[Any, Any] | None:
    entries = []
    for text in values:
        names, _, cost = text.rpartition("=")
        pairs = [
            (_label(names[: colon.start()], classes), _label(names[colon.end() :], classes))
            for colon in re.finditer(":", names)
        ]
        if not pairs:
            raise InputError(f"--costs takes TRUE:PREDICTED=COST, not {text!r}")
        best = max(pairs, key=lambda pair: sum(label in classes for label in pair))
        entries.append((best, _number(cost, "--costs")))
    costs: dict[Any, Any] = {}
    for (true, predicted), value in _once_each(entries, "--costs").items():
        costs.setdefault(true, {})[predicted] = value
    return costs or None


def parse_penalties(values: Iterable[str], predictors: Sequence[str]) -> dict[str, float]:
    penalties = []
    for text in values:
        name, mark, share = _split_after_column(text, predictors, "--penalty")
        if mark != "=":
            raise InputError(f"--penalty takes COLUMN=P, not {text!r}")
        penalties.append((name, _number(share, "--penalty")))
    return _once_each(penalties, "--penalty")


def parse_directions(
    increasing: Iterable[str], decreasing: Iterable[str], predictors: Sequence[str]
) -> dict[str, int] | None:
    directions: dict[str, int] = {}
    for option, values, sign in (("--increasing", increasing, 1), ("--decreasing", decreasing, -1)):
        for text in column_list(values, predictors):
            name, mark, _ = _split_after_column(text, predictors, option)
            if mark:
                raise InputError(f"{option} takes names of columns, not {text!r}")
            if directions.setdefault(name, sign) != sign:
                raise InputError(f"{name!r} cannot be both --increasing and --decreasing")
    return directions or None


def parse_forced(values: Iterable[str], X: pa.Table, categorical: Sequence[str]) -> dict[str, Any]:
    splits = []
    for text in values:
        path = ROOT
        if (prefix := _PATH.match(text)) and not _column_at_start(text, X.column_names):
            path, text = prefix[1] or ROOT, text[prefix.end() :].lstrip()
        name, mark, cut = _split_after_column(text, X.column_names, "--force")
        splits.append((path, (name, _cut(name, X[name], name in categorical, mark, cut))))
    return {parse_path(path): split for path, split in _once_each(splits, "--force").items()}


def is_category(kind: pa.DataType) -> bool:
    return is_arrow_text(kind) or pa.types.is_boolean(kind) or pa.types.is_dictionary(kind)


def _cut(name: str, column: pa.ChunkedArray, declared: bool, mark: str, text: str) -> Any:
    if not mark:
        return None
    if not (declared or is_category(column.type)):
        if mark != "<=":
            raise InputError(f"{name!r} is numeric, so --force takes {name + '<=CUT'!r}")
        return _number(text, "--force")
    ordered = pa.types.is_dictionary(column.type) and column.type.ordered
    levels = (column.unique().dictionary if ordered else column.unique().drop_null()).to_pylist()
    if mark == "<=":
        if not ordered:
            raise InputError(f"{name!r} has no order, so --force takes {name + '=A,B'!r}")
        return _label(text, levels)
    left = [_label(part, levels) for part in ([text] if text in levels else text.split(","))]
    if ordered and set(left) <= set(levels) and set(left) != set(levels[: len(set(left))]):
        raise InputError(f"{name!r} is ordered, so --force takes {name + '<=LEVEL'!r}")
    return left


def _column_at_start(text: str, names: Sequence[str]) -> tuple[str, str, str] | None:
    for name in sorted(filter(text.startswith, names), key=len, reverse=True):
        if rest := re.fullmatch(r"\s*(?:(<=|=)\s*(.*))?", text[len(name) :], re.DOTALL):
            return name, rest[1] or "", rest[2] or ""
    return None


def _split_after_column(text: str, names: Sequence[str], option: str) -> tuple[str, str, str]:
    """The column that the text starts with, then any `=` or `<=`, then the rest."""
    if parts := _column_at_start(text, names):
        return parts
    name = re.split("[<>=]", text)[0].strip()
    if name in names:
        raise InputError(f"{option} cannot read {text!r}; see --help for its form")
    hint = name_hint(name, names).replace("its columns", "the choices")
    raise InputError(f"{option} names {name!r}, which is not a predictor; {hint}")


def _label(text: str, labels: Sequence[Any]) -> Any:
    """The label that prints as this text. Failing that the text, for the model to refuse."""
    for label in labels:
        if str(label) == text:
            return label
    text = text.strip()
    for label in labels:
        if text == literal(label) or (not isinstance(label, str) and _value(text) == label):
            return label
    return text


def _value(text: str) -> float | None:
    for convert in (int, float):
        try:
            return convert(text)
        except ValueError:
            continue
    return {"true": True, "false": False}.get(text.lower())


def _number(text: str, option: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{option} needs a number where it has {text!r}") from None


def _once_each(pairs: Iterable[tuple[Any, Any]], option: str) -> dict[Any, Any]:
    found = {}
    for key, value in pairs:
        if key in found:
            raise InputError(f"{option} gives {key!r} twice")
        found[key] = value
    return found
