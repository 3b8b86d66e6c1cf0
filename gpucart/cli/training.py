"""From the files that `gpucart fit` names to checked training and test rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from gpucart.cli import file_notes, spelling
from gpucart.cli.fit_options import FitOptions
from gpucart.cli.labelled import LabelledRows
from gpucart.cli.options import note
from gpucart.errors import InputError
from gpucart.files.base import FileOptions
from gpucart.files.data_file import DataFile, FileRows, open_data
from gpucart.files.fields import ReadAs
from gpucart.files.matching import Known, Matcher, known_from_rows
from gpucart.table import file_columns
from gpucart.table.cells import holds_text
from gpucart.table.marks import marked_columns
from gpucart.table.profile import Profile
from gpucart.table.row_labels import is_index, row_labels
from gpucart.table.text.notation import Notation, notation_of

_KIND_OF_ROLE: dict[str, ReadAs] = {
    **dict.fromkeys(("weight", "exposure", "event"), "numbers"),
    **dict.fromkeys(("fold", "test", "group"), "labels"),
    "time": "times",
}
_KIND_OF_TARGET: dict[str | None, ReadAs] = {
    "regression": "numbers",
    "classification": "labels",
    "survival": "numbers",
    None: "any",
}


@dataclass(frozen=True)
class TrainingRows:
    train: LabelledRows
    test: LabelledRows | None
    predictors: list[str]
    categorical: list[str]  # as declared; text is categorical without that
    task: str
    targets: pa.ChunkedArray  # every class is among them

    def arguments(self) -> tuple[Any, ...]:
        """Those of `read_study`, after the settings."""
        X, y, weights, exposure = self.train.arguments(self.predictors)
        test = self.test.arguments(self.predictors) if self.test else None
        return X, y, weights, self.train.column("group"), exposure, test


@dataclass(frozen=True)
class WantedColumns:
    """The columns of a file that the options ask for, and as what."""

    role_columns: dict[str, str]
    candidates: list[str]  # those that may predict
    categorical: set[str]
    orders: dict[str, list[str]]
    kinds: dict[str, ReadAs]
    ways_out: dict[str, str]

    @classmethod
    def of(cls, file: DataFile, options: FitOptions) -> "WantedColumns":
        role_columns, task = options.role_columns, options.stated_task
        file.require(marked_columns(options.reading.missing))
        candidates, categorical, orders = _named_columns(file, options, role_columns)
        declared = {*categorical, *orders}
        kinds: dict[str, ReadAs] = {n: "labels" if n in declared else "any" for n in candidates}
        ways_out = dict.fromkeys(candidates, "--categorical or --exclude also settles it")
        for role, name in role_columns.items():
            kinds[name] = _KIND_OF_TARGET[task] if role == "target" else _KIND_OF_ROLE[role]
        if task is None:
            ways_out[options.target] = "--task classification also settles it"
        indexes = [n for n in candidates if is_index(n) and not options.features]
        kinds |= dict.fromkeys(indexes, "labels")
        return cls(role_columns, candidates, categorical, orders, kinds, ways_out)

    def only(self, names: list[str]) -> "WantedColumns":
        return replace(self, kinds={name: self.kinds[name] for name in names})

    def typed(self, batch: FileRows) -> pa.Table:
        table = batch.typed(self.kinds, self.ways_out)
        for name in self.orders.keys() & self.kinds.keys():
            column = file_columns.in_order(table[name], name, self.orders[name])
            field = table.field(name).with_type(column.type)
            table = table.set_column(table.schema.get_field_index(name), field, column)
        return table

    def predictors(
        self, train: LabelledRows, options: FitOptions, profile_of: Callable[[str], Profile]
    ) -> tuple[list[str], set[str]]:
        """Also which of them are categories. It tells the user of both."""
        table, names, declared = train.table, self.candidates, {*self.categorical, *self.orders}
        if not options.features:
            names = _without_row_labels(table, names, declared, profile_of)
        if not names:
            raise InputError(f"{train.label} has no predictor columns")
        categories = {n for n in names if n in declared or spelling.is_category(table[n].type)}
        file_notes.note_columns(table.select(names), categories, options.full)
        file_notes.note_target(table, options.target)
        file_notes.note_twins(table.select([*names, options.target]))
        return names, categories


def inferred_task(targets: pa.ChunkedArray, name: str) -> str:
    task, reason = file_columns.infer_task(targets, name)
    note(f"The task is {task}, because {name!r} {reason}; --task overrides that.")
    return task


def read_training_files(path: Path, options: FitOptions) -> TrainingRows:
    role_columns, target = options.role_columns, options.target
    reading, task = options.reading, options.stated_task
    with open_data(path, reading, role_columns.values()) as file:
        wanted = WantedColumns.of(file, options)
        table = wanted.typed(file_notes.read_whole(file))
    pa.default_memory_pool().release_unused()  # the cells' text, before the fit needs the room
    file_notes.note_layout(file)
    train, test = LabelledRows.of_file(file.label, table, role_columns), None
    predictors, categories = wanted.predictors(
        train, options, lambda name: Profile.of(train.table[name])
    )
    task = task or inferred_task(train.column("target"), target)

    if options.test:
        labels = {*categories, target} if task == "classification" else categories
        known = {n: known_from_rows(train.table[n], n in labels) for n in [*predictors, target]}
        notations = {n: notation_of(table.field(n)) or Notation("numbers") for n in known}
        test = _read_test_file(options.test, reading, known, notations, role_columns)
    elif options.test_column is not None:
        marked = file_columns.marked_rows(table[options.test_column], options.test_column)[
            train.rows
        ]
        if marked.all() or not marked.any():
            side = "train" if marked.all() else "test"
            raise InputError(f"the column {options.test_column!r} leaves no rows to {side} on")
        train, test = train.where(~marked), train.where(marked)
    categorical = [name for name in predictors if name in wanted.categorical]
    return TrainingRows(train, test, predictors, categorical, task, train.column("target"))


def _named_columns(
    file: DataFile, options: FitOptions, role_columns: dict[str, str]
) -> tuple[list[str], set[str], dict[str, list[str]]]:
    """The columns that may predict, those declared categorical, and the declared orders."""
    features, exclude, categorical = (
        spelling.column_list(values, file.names)
        for values in (options.features, options.exclude, options.categorical)
    )
    file.require([*role_columns.values(), *features, *exclude, *categorical])
    orders = spelling.parse_ordered(options.ordered, file.names)
    for role, name in role_columns.items():
        if name in (*features, *categorical, *orders):
            raise InputError(f"{name!r} is the {role} column, so it cannot be a predictor")
    wanted = set(features or file.names).difference(exclude, role_columns.values())
    return [name for name in file.names if name in wanted], set(categorical), orders


def _without_row_labels(
    table: pa.Table, names: list[str], declared: set[str], profile_of: Callable[[str], Profile]
) -> list[str]:
    # Spreadsheets save empty columns beyond the data.
    names = [n for n in names if not (is_index(n) and table[n].null_count == len(table))]
    labels = row_labels({name: table[name] for name in names if name not in declared}, profile_of)
    others = (name for name in names if name not in labels)
    if labels and not any(len(table[name].unique().drop_null()) > 1 for name in others):
        # Something must predict, and text is likelier meant to than a counter.
        texts = [name for name in labels if holds_text(table[name].type)]
        labels = [name for name in labels if texts and name not in texts]
    for name in labels:
        note(f"Left out {name!r}, which only labels the rows; --features restores it.")
    return [name for name in names if name not in labels]


def _read_test_file(
    path: Path,
    reading: FileOptions,
    known: dict[str, Known],
    notations: dict[str, Notation],
    role_columns: dict[str, str],
) -> LabelledRows:
    amounts = [
        role_columns[role] for role in ("weight", "exposure", "event") if role in role_columns
    ]
    matcher = Matcher(known | dict.fromkeys(amounts, "numbers"), role_columns["target"], notations)
    with open_data(path, replace(reading, sheet=None), matcher.known) as file:
        file.require(matcher.known)
        table = matcher.read(file_notes.read_whole(file), list(matcher.known))
    file_notes.note_layout(file)
    file_notes.note_unseen(matcher, "test row")
    return LabelledRows.of_file(file.label, table, role_columns)
