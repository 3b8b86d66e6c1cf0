"""A file of new rows for a saved model: what `evaluate`, `score` and `verify` share."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import pyarrow as pa

from gpucart.cli.file_notes import note_layout, note_unseen
from gpucart.cli.file_options import take_reading
from gpucart.cli.labelled import LabelledRows
from gpucart.cli.options import note, section
from gpucart.cli.setting_options import Decorator
from gpucart.errors import InputError
from gpucart.files.data_file import DataFile, FileRows, open_data
from gpucart.files.matching import Known, Matcher, known_from_model
from gpucart.model.fitted import FittedModel
from gpucart.table.marks import marked_columns
from gpucart.table.row_labels import is_index
from gpucart.table.text.notation import Notation
from gpucart.targets.reading import Schema

_PROBABILITIES_PER_BATCH = 4 << 20
_ROLE_HELP = {
    "target": "The true values.",
    "weight": "Case weights; '' for none.",
    "exposure": "For a tree of rates.",
    "event": "For a survival tree.",
}
SAVED_ROLES = tuple(_ROLE_HELP)


def role_section(*names: str) -> Decorator:
    options = (click.option(f"--{n}", metavar="COLUMN", help=_ROLE_HELP[n]) for n in names)
    return section("Columns (by default, those that `gpucart fit` was given)", *options)


@contextmanager
def open_new_rows(
    path: Path,
    model: FittedModel,
    values: dict[str, Any],
    needs_target: bool = True,
    weighs_all: bool = False,
) -> Iterator["NewRows"]:
    """`values` are of `role_section` and `reading_section`.

    If it `weighs_all`, a weight is read wherever the file has one, even with no target.
    """
    schema, saved = model.schema, model.outcome_names.by_role()
    typed = take_reading(values)
    reading = replace(typed, missing=(*schema.columns.marks, *typed.missing))
    stated = {role: values[role] for role in SAVED_ROLES if values.get(role) is not None}
    role_columns = {r: name for r in SAVED_ROLES if (name := stated.get(r, saved.get(r)))}
    if needs_target and "target" not in role_columns:
        raise InputError("the model does not name its target column; add --target")
    is_survival = schema.target.companion == "event"
    if "event" in role_columns and not is_survival:
        raise InputError("--event is for a survival tree")
    if "exposure" in role_columns and (is_survival or not schema.target.takes_exposure):
        raise InputError("--exposure is for a model of rates, as from --criterion poisson")
    with open_data(path, reading, [*(schema.columns.names or ()), *role_columns.values()]) as file:
        predictors = _predictors(schema, file, set(role_columns.values()))
        file.require([*predictors, *filter(None, stated.values()), *marked_columns(typed.missing)])
        weight = role_columns.get("weight")
        if not needs_target and role_columns.get("target") not in file.names:
            role_columns = {"weight": weight} if weight and weighs_all else {}
        if weighs_all and weight not in file.names:
            role_columns.pop("weight", None)
        if "target" in role_columns and schema.has_exposure and "exposure" not in role_columns:
            raise InputError("the model was fitted with an exposure; name its column in --exposure")
        if "target" in role_columns and is_survival and "event" not in role_columns:
            raise InputError("a survival tree needs the column of events; name it in --event")
        if needs_target:
            _require_roles(file, role_columns)
        yield NewRows(file, schema, predictors, role_columns)


class NewRows:
    def __init__(
        self, file: DataFile, schema: Schema, predictors: list[str], role_columns: dict[str, str]
    ) -> None:
        self.file, self.predictors, self.role_columns = file, predictors, role_columns
        target = role_columns.get("target")
        if target in predictors:
            raise InputError(f"{target!r} is a predictor of the model, so it cannot be the target")
        known: dict[str, Known] = dict.fromkeys(role_columns.values(), "numbers")
        known |= zip(predictors, known_from_model(schema.columns), strict=True)
        if target and schema.classes is not None:
            known[target] = schema.classes
        columns, plain = schema.columns, Notation("numbers")
        notations = {name: columns.notations.get(j, plain) for j, name in enumerate(predictors)}
        self.matcher = Matcher(known, target, notations, columns.any_precision)
        self._most_rows = _PROBABILITIES_PER_BATCH // (schema.target.n_classes or 1)
        self.numeric_predictors = {
            n for n in predictors if isinstance(k := known[n], str) and k == "numbers"
        }

    def batches(self) -> Iterator[FileRows]:
        return self.file.batches(self._most_rows)

    def X(self, batch: FileRows) -> pa.Table:
        return self.matcher.read(batch, self.predictors)

    def everything(self, batch: FileRows) -> pa.Table:
        return self.matcher.read(batch, list(self.matcher.known))

    def labelled(self, batch: FileRows) -> LabelledRows:
        """The role columns, in the rows that have a target."""
        _require_roles(self.file, self.role_columns)
        table = self.matcher.read(batch, list(self.role_columns.values()))
        return LabelledRows.of(self.file.label, table, self.role_columns, batch.start)

    def note_reading(self, rows: str = "row") -> None:
        note_layout(self.file)
        note_unseen(self.matcher, rows)


def _require_roles(file: DataFile, role_columns: Mapping[str, str]) -> None:
    file.require(name for role, name in role_columns.items() if role != "weight")
    if (weight := role_columns.get("weight")) and weight not in file.names:
        raise InputError(
            f"{file.label} has no column {weight!r}, which weighted the training rows; "
            "name another with --weight, or add --weight '' to count all rows alike"
        )


def _predictors(schema: Schema, file: DataFile, taken: set[str]) -> list[str]:
    if schema.columns.names is not None:
        return list(schema.columns.names)
    names = [name for name in file.names if name not in taken and not is_index(name)]
    if len(names) != schema.columns.count:
        raise InputError(
            f"the model has no column names, so {file.label} must hold just its "
            f"{schema.columns.count} predictors, in order, beside the target; it has {len(names)}"
        )
    note("The model has no column names, so the predictors are taken in the file's order.")
    return names
