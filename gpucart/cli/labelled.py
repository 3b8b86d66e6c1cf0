"""The rows of a file that have a target, and where in the file they were."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from gpucart.cli.options import note
from gpucart.errors import InputError, RowError
from gpucart.table import file_columns
from gpucart.text import counted


@dataclass(frozen=True)
class LabelledRows:
    label: str  # of the file
    table: pa.Table
    rows: np.ndarray  # each row's place in the file
    role_columns: Mapping[str, str]

    @classmethod
    def of(
        cls, label: str, table: pa.Table, role_columns: Mapping[str, str], start: int = 0
    ) -> "LabelledRows":
        everything = cls(label, table, np.arange(start, start + len(table)), role_columns)
        labelled = file_columns.rows_with_target(table, role_columns["target"])
        return everything if labelled.all() else everything.where(labelled)

    @classmethod
    def of_file(
        cls, label: str, table: pa.Table, role_columns: Mapping[str, str]
    ) -> "LabelledRows":
        """Says how many rows it drops, apart from empty ones."""
        kept, target = cls.of(label, table, role_columns), role_columns["target"]
        if not len(kept.rows):
            raise InputError(f"the target {target!r} is missing in every row of {label}")
        if dropped := len(table) - len(kept.rows) - file_columns.count_blank(table):
            note(f"Dropped {counted(dropped, 'row')} of {label} with no {target!r}.")
        return kept

    def where(self, mask: np.ndarray) -> "LabelledRows":
        return replace(self, table=self.table.filter(mask), rows=self.rows[mask])

    def column(self, role: str) -> Any:
        return self.table[self.role_columns[role]] if role in self.role_columns else None

    def outcomes(self) -> tuple[Any, Any, Any]:
        """y, the weights and the exposure or the event."""
        companion = "event" if "event" in self.role_columns else "exposure"
        return self.column("target"), self.column("weight"), self.column(companion)

    def arguments(self, predictors: list[str]) -> tuple[Any, Any, Any, Any]:
        return self.table.select(predictors), *self.outcomes()


@contextmanager
def rows_as_in_files(train: LabelledRows, test: LabelledRows | None = None) -> Iterator[None]:
    """Renumber a faulty row, since rows were dropped before the model saw them."""
    try:
        yield
    except RowError as error:
        source = test if test and error.in_test else train
        row = int(source.rows[error.row])
        raise RowError(error.problem, row, source.label != train.label) from None
