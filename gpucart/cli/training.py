"""From the files that `gpucart fit` names to checked training and test rows."""

from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import pyarrow as pa

from gpucart.cli import spelling
from gpucart.cli.labelled import Labelled, read_file, read_like_training
from gpucart.cli.options import note
from gpucart.errors import InputError
from gpucart.report.text import listed
from gpucart.table import misreads, roles
from gpucart.table.cells import is_arrow_text

_MAX_NAMES = 8


@dataclass(frozen=True)
class Training:
    train: Labelled
    test: Labelled | None
    predictors: list[str]
    categorical: list[str]  # as declared; text is categorical without that
    task: str


def read_training_files(path: Path, options: SimpleNamespace, task: str | None) -> Training:
    role_columns, target = _role_columns(options), options.target
    amounts = [role_columns[role] for role in ("weight", "exposure") if role in role_columns]
    numbers = [*amounts, *[target] * (task == "regression")]
    table = read_file(path, numbers=[*numbers, *filter(None, [options.time_column])])

    present = table.column_names
    features, exclude, categorical = (
        spelling.column_list(values, present)
        for values in (options.features, options.exclude, options.categorical)
    )
    roles.require_columns(
        table, [*role_columns.values(), *features, *exclude, *categorical], str(path)
    )
    orders = spelling.parse_ordered(options.ordered, present)
    declared = [*categorical, *orders]
    for role, name in role_columns.items():
        if name in (*features, *declared):
            raise InputError(f"{name!r} is the {role} column, so it cannot be a predictor")
    unwanted = {*exclude, *role_columns.values()}
    candidates = [name for name in present if name not in unwanted]
    if features:
        predictors = [name for name in candidates if name in features]
    else:
        predictors = _without_row_labels(table, candidates, declared)
    if not predictors:
        raise InputError(f"{path} has no predictor columns")
    misreads.check_predictors(table, [name for name in predictors if name not in declared])
    if task is None:
        task, reason = roles.infer_task(table[target], target)
        note(f"The task is {task}, because {target!r} {reason}; --task overrides that.")
    misreads.check_numbers(table, numbers)

    for name in set(declared) & set(predictors):
        column = roles.as_category(table[name], name, orders.get(name))
        table = table.set_column(present.index(name), name, column)
    train, test = Labelled.of(path, table, role_columns), None
    categorical = [name for name in predictors if name in categorical]
    categories = [n for n in predictors if n in declared or spelling.is_category(table[n].type)]
    _note_types(train.table, predictors, categories)

    if options.test:
        labels = [*categories, *[target] * (task == "classification")]
        test = _read_test_file(options.test, train, [*predictors, target], labels)
    elif options.test_column is not None:
        marked = roles.marked_rows(table[options.test_column], options.test_column)[train.rows]
        if marked.all() or not marked.any():
            side = "train" if marked.all() else "test"
            raise InputError(f"the column {options.test_column!r} leaves no rows to {side} on")
        train, test = train.where(~marked), train.where(marked)
    return Training(train, test, predictors, categorical, task)


def _role_columns(options: SimpleNamespace) -> dict[str, str]:
    named = {role: getattr(options, role) for role in ("target", "weight", "exposure")}
    named |= {r: getattr(options, f"{r}_column") for r in ("fold", "test", "group", "time")}
    role_of: dict[str, str] = {}
    for role, name in named.items():
        if name is not None and role_of.setdefault(name, role) != role:
            raise InputError(f"{name!r} cannot be both the {role_of[name]} and the {role} column")
    return {role: name for name, role in role_of.items()}


def _without_row_labels(table: pa.Table, names: list[str], declared: list[str]) -> list[str]:
    labels = [name for name in names if name not in declared and roles.numbers_rows(table, name)]
    if labels == names:  # something must predict, and text is likelier meant to than a counter
        texts = [name for name in names if is_arrow_text(table[name].type)]
        labels = [name for name in names if texts and name not in texts]
    for name in labels:
        note(f"Left out {name!r}, which only labels the rows; --features restores it.")
    return [name for name in names if name not in labels]


def _note_types(table: pa.Table, predictors: list[str], categories: list[str]) -> None:
    incomplete = [name for name in predictors if roles.has_missing(table[name])]
    found = {"Read as categories": categories, "With missing values": incomplete}
    if parts := [f"{what}: {listed(names, _MAX_NAMES)}." for what, names in found.items() if names]:
        note(" ".join(parts))


def _read_test_file(path: Path, train: Labelled, used: list[str], labels: list[str]) -> Labelled:
    text = [name for name in labels if roles.holds_text(train.table[name].type)]
    numbers = [name for name in used if name not in labels]
    rest = [name for name in labels if name not in text]
    return read_like_training(path, train.role_columns, text, numbers, rest)
