"""Stream a file through any model."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpucart.cli.labelled import rows_as_in_files
from gpucart.cli.new_rows import NewRows
from gpucart.cli.options import note
from gpucart.errors import InputError, RowError
from gpucart.files.data_file import FileRows
from gpucart.files.output import TextStyle, is_parquet, write_rows
from gpucart.files.streams import STANDARD_STREAM
from gpucart.model.contributions import ReasonScorer
from gpucart.model.scoring import PREDICTION, Scorer, probability_names
from gpucart.progress import Progress
from gpucart.report.scoring import accuracy_lines
from gpucart.table.file_columns import count_blank
from gpucart.table.text.base import without
from gpucart.targets.reading import read_outcomes
from gpucart.text import counted, literal


class ScoredFile:
    def __init__(self, new: NewRows, scorer: Scorer, prefix: str = "") -> None:
        schema = scorer.model.schema
        self._new, self._schema, self._scorer, self._prefix = new, schema, scorer, prefix
        self._accuracy = schema.target.accuracy(schema.units) if new.role_columns else None
        self._unmeasured: InputError | None = None
        self._n_rows = self._n_blank = 0

    def write(self, out: Path) -> None:
        file = self._new.file
        with Progress() as progress:
            batches = self._scored(is_parquet(out), progress)
            first = next(batches)  # it shows how the file writes its numbers
            dialect = TextStyle(
                file.layout.delimiter,
                "," if file.has_decimal_commas else ".",
                byte_order_mark=not file.layout.plain_utf8,
                verbatim=0 if file.layout.stores_types else len(file.names),
            )
            write_rows(out, itertools.chain([first], batches), dialect)
        self._report(out)

    def _scored(self, to_parquet: bool, progress: Progress) -> Iterator[pa.Table]:
        file = self._new.file
        for batch in self._new.batches():
            X = self._new.X(batch)
            try:
                added = self._scorer(X)
            except RowError as error:
                raise RowError(error.problem, batch.start + error.row) from None
            self._measure(batch, added)
            kept = batch.cells
            if not file.layout.stores_types:
                kept = (
                    self._with_types(batch, X)
                    if to_parquet
                    else kept.rename_columns(file.layout.header)
                )
            yield self._joined(kept, added)
            self._n_rows, self._n_blank = batch.end, self._n_blank + count_blank(X)
            progress.announce(f"Scored {batch.end:,} rows")

    def _with_types(self, batch: FileRows, X: pa.Table) -> pa.Table:
        """Only the model can vouch for a type, since later rows are yet to be read."""
        names, columns = self._new.file.names, batch.cells.columns
        numeric = self._new.numeric_predictors
        for j, name in enumerate(names):
            if name not in numeric:
                columns[j] = without(columns[j], pc.equal(columns[j], ""))
                continue
            try:
                columns[j] = X[name].cast(pa.float64())
            except pa.ArrowInvalid:
                raise InputError(f"float64 would round column {name!r}; write CSV") from None
        return pa.table(columns, names=names)

    def _joined(self, kept: pa.Table, added: Mapping[str, np.ndarray]) -> pa.Table:
        names = [self._prefix + name for name in added]
        if taken := sorted(set(names).intersection(self._new.file.names)):
            raise InputError(
                f"{self._new.file.label} has a column {taken[0]!r} already; "
                "give the new columns other names with --prefix"
            )
        columns = [*kept.columns, *map(pa.array, added.values())]
        fields = [pa.field(n, c.type) for n, c in zip(names, columns[-len(names) :], strict=True)]
        schema = pa.schema([*kept.schema, *fields], kept.schema.metadata)
        return pa.Table.from_arrays(columns, schema=schema)

    def _measure(self, batch: FileRows, added: Mapping[str, np.ndarray]) -> None:
        if self._accuracy is None:
            return
        try:
            if len((rows := self._new.labelled(batch)).rows):
                with rows_as_in_files(rows):
                    outcomes = read_outcomes(self._schema, *rows.outcomes())
                outcomes = replace(outcomes, rows=(rows.rows - batch.start)[outcomes.rows])
                shares = [added[name] for name in probability_names(self._schema.classes)]
                self._accuracy.add(added[PREDICTION], outcomes, shares)
        except InputError as error:  # the scores do not depend on the target
            self._accuracy, self._unmeasured = None, error

    def _report(self, out: Path) -> None:
        self._new.note_reading()
        if self._n_blank:
            note(f"Scored with no predictor at all: {counted(self._n_blank, 'row')}.")
        if self._unmeasured:
            note(f"The error is not reported, because {self._unmeasured}.")
        piped = out == STANDARD_STREAM or out.is_relative_to("/dev")
        place = "" if piped else f" into {literal(out)}"
        lines = [f"Scored {counted(self._n_rows, 'row')}{place}."]
        if isinstance(self._scorer, ReasonScorer):
            lines.append(f"The reasons' effects are on {self._scorer.explained}.")
        if self._accuracy and self._accuracy.n_rows:
            roles = self._new.role_columns
            lines += ["", *accuracy_lines(self._accuracy, roles["target"], roles.get("weight"))]
        click.echo("\n".join(lines), err=piped)
