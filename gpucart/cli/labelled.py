"""The rows of a file that have a target, and where in the file they were."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpucart.cli.options import note
from gpucart.errors import InputError, RowError
from gpucart.progress import Progress
from gpucart.report.text import counted
from gpucart.table import misreads, roles
from gpucart.table.files import read_table
from gpucart.table.levels import is_word

_SLOW_TO_READ = 50 << 20  # bytes


@dataclass(frozen=True)
class Labelled:
    path: Path
    table: pa.Table
    rows: np.ndarray  # each row's place in the file
    role_columns: Mapping[str, str]

    @classmethod
    def of(cls, path: Path, table: pa.Table, role_columns: Mapping[str, str]) -> "Labelled":
        target = role_columns["target"]
        labelled = roles.rows_with_target(table, target)
        if not labelled.any():
            raise InputError(f"the target {target!r} is missing in every row of {path}")
        everything = cls(path, table, np.arange(len(table)), role_columns)
        if labelled.all():
            return everything
        note(f"Dropped {counted(int((~labelled).sum()), 'row')} of {path} with no {target!r}.")
        return everything.where(labelled)

    def where(self, mask: np.ndarray) -> "Labelled":
        return Labelled(self.path, self.table.filter(mask), self.rows[mask], self.role_columns)

    def column(self, role: str) -> Any:
        return self.table[self.role_columns[role]] if role in self.role_columns else None

    def arguments(self, predictors: list[str]) -> tuple[Any, Any, Any, Any]:
        """X, y, the weights and the exposure."""
        y, weights, exposure = map(self.column, ("target", "weight", "exposure"))
        return self.table.select(predictors), y, weights, exposure


def read_file(path: Path, text: Collection[str] = (), numbers: Collection[str] = ()) -> pa.Table:
    with Progress() as progress:
        if path.stat().st_size > _SLOW_TO_READ:
            progress.announce("Reading the data")
        return read_table(path, text, numbers)


def read_like_training(
    path: Path,
    role_columns: Mapping[str, str],
    text: list[str],
    numbers: list[str],
    rest: list[str],
) -> Labelled:
    """New rows, with the training data's `text` and `numbers`; the `rest` may be of any type."""
    numbers = [*numbers, *(role_columns[r] for r in ("weight", "exposure") if r in role_columns)]
    table = read_file(path, text, [*numbers, *rest])
    roles.require_columns(table, [role_columns["target"], *text, *numbers, *rest], str(path))
    try:
        misreads.check_numbers(table, numbers)
    except InputError as error:
        raise InputError(f"in {path}, {error}") from None
    return Labelled.of(path, table, role_columns)


def note_unseen(data: Labelled, known: Mapping[str, np.ndarray | None]) -> None:
    """Labels that training never saw are often misspelt, and would only show as a worse error."""
    for name, labels in known.items():
        column, is_target = data.table[name], name == data.role_columns["target"]
        seen = set() if labels is None else set(labels.tolist())
        is_text = any(isinstance(label, str) for label in seen)
        respelt = is_text and not is_target and not any(map(is_word, seen))
        if not seen or respelt or is_text != roles.holds_text(column.type):
            continue  # the model matches numerals by value
        values, counts = column.drop_null().value_counts().flatten()
        new = pa.array(
            [label not in seen and label == label for label in values.to_pylist()], "bool"
        )
        if new.true_count:
            rows = counted(pc.sum(counts.filter(new)).as_py(), "test row")
            note(
                f"In {rows}, {name!r} has a value unseen in training, such as "
                f"{values.filter(new)[0].as_py()!r}; it counts as "
                f"{'a mistake' if is_target else 'missing'}."
            )


@contextmanager
def rows_as_in_files(train: Labelled, test: Labelled | None = None) -> Iterator[None]:
    """Renumber a faulty row, since rows were dropped before the model saw them."""
    try:
        yield
    except RowError as error:
        source = test if test and error.in_test else train
        row = int(source.rows[error.row])
        raise RowError(error.problem, row, source.path != train.path) from None
