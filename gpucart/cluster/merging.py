"""From the partitions' surveys, the schema that one machine would have read from the table."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpucart.cluster.blocks import LABEL_ROLES, Survey
from gpucart.errors import InputError, RowError
from gpucart.table.cells import from_numpy, is_text
from gpucart.table.columns import Columns, TimeUnit
from gpucart.table.levels import as_labels, encode
from gpucart.table.predictors import MAX_ROWS
from gpucart.table.sample import Sample
from gpucart.table.vectors import read_groups
from gpucart.targets import Target
from gpucart.targets.reading import Schema, read_held_out, read_training


@dataclass(frozen=True)
class Merged:
    schema: Schema
    outline: Sample  # one row that stands for the table: it has the same types and columns
    codes: list[dict[str, np.ndarray]]  # by survey and role: the table's codes of its labels
    label_counts: dict[str, np.ndarray]  # rows by group, and by fold


def check_surveys(surveys: list[Survey]) -> None:
    first = 0
    for survey in surveys:
        if isinstance(survey.error, RowError) and not survey.is_placed:
            raise RowError(survey.error.problem, first + survey.error.row)
        if survey.error:
            raise survey.error
        first += survey.n_given
    if first == 0:
        raise InputError("the data has no rows")
    if first > MAX_ROWS:
        raise InputError(f"the data has {first:,} rows; the limit is {MAX_ROWS:,}")


def merge(surveys: list[Survey], target: Target, fitted: Schema | None) -> Merged:
    """For partitions that have rows. `fitted` is the training schema, for a test sample."""
    columns = fitted.columns if fitted else _merged_columns(surveys)
    witness, schema = _read_witnesses(surveys, target, fitted)
    by_role, label_counts = {"y": witness.y} if "y" in surveys[0].labels else {}, {}
    for role in surveys[0].label_counts:
        labels = np.concatenate([survey.labels[role] for survey in surveys])
        labels = read_groups(labels, len(labels), LABEL_ROLES[role])
        by_role[role] = np.unique(labels, return_inverse=True)[1]
        counts = np.concatenate([survey.label_counts[role] for survey in surveys])
        label_counts[role] = np.bincount(by_role[role], counts).astype(np.int64)
    codes: list[dict[str, np.ndarray]] = [{} for _ in surveys]
    for role, rest in by_role.items():
        for own, survey in zip(codes, surveys, strict=True):
            own[role], rest = np.split(rest, [len(survey.labels[role])])

    kind = np.float64 if any(survey.is_double for survey in surveys) else np.float32
    outline = replace(
        witness.moved(lambda array: array[:1].copy()),
        X=np.zeros((1, columns.count), kind),
        n_levels=columns.n_levels,
        incomplete=np.any([survey.incomplete for survey in surveys], axis=0),  # type: ignore[arg-type]
    )
    if not fitted:
        gaps = np.array([survey.gaps for survey in surveys]).sum(axis=0)
        schema = replace(schema, gaps=gaps / sum(survey.n_given for survey in surveys))
    return Merged(replace(schema, columns=columns), outline, codes, label_counts)


def _read_witnesses(
    surveys: list[Survey], target: Target, fitted: Schema | None
) -> tuple[Sample, Schema]:
    """Classes, units and limits depend only on a few rows, which the usual readers can judge."""
    roles = surveys[0].roles
    y = np.array([max(survey.largest for survey in surveys)])
    if "y" in surveys[0].labels:
        y = np.concatenate([survey.labels["y"] for survey in surveys])
        # Repeated, if the table is long enough, or they would look like an ID.
        y = np.resize(y, min(2 * len(y), sum(survey.n_given for survey in surveys)))
    w = np.full(len(y), max(survey.heaviest for survey in surveys)) if "w" in roles else None
    rows = np.zeros((len(y), 1)), y, w, np.ones(len(y)) if "exposure" in roles else None
    if fitted:
        return read_held_out(replace(fitted, columns=Columns.numeric(1)), *rows), fitted
    return read_training(*rows, target)


def _merged_columns(surveys: list[Survey]) -> Columns:
    read: list[Any] = [survey.columns for survey in surveys]
    if len({(columns.count, columns.names) for columns in read}) > 1:
        raise InputError("the partitions of X differ in their columns")
    has_values = np.array([survey.gaps != survey.n_given for survey in surveys])
    levels, ordered, time_units, zoned = [], [], dict[int, TimeUnit](), set()
    for j in range(read[0].count):
        name, telling = read[0].name(j), [read[i] for i in np.flatnonzero(has_values[:, j])]
        kinds = {_kind(columns, j) for columns in telling}
        if len(kinds) > 1:
            raise InputError(
                f"column {name!r} holds {' in one partition and '.join(sorted(kinds)[:2])} "
                "in another; give it one type"
            )
        ordered.append(kinds == {"ordered levels"})
        own = [columns.levels[j] for columns in telling if columns.levels[j] is not None]
        levels.append(_merged_levels(own, ordered[-1], name) if own else None)
        if kinds == {"dates"}:
            time_units[j] = "D" if {columns.time_units[j] for columns in telling} == {"D"} else "us"
        if kinds == {"zoned times"}:
            time_units[j] = "us"
            zoned.add(j)
    return Columns(
        read[0].count, read[0].names, tuple(levels), tuple(ordered), time_units, frozenset(zoned)
    )


def _kind(columns: Columns, j: int) -> str:
    if (levels := columns.levels[j]) is None:
        if j in columns.zoned:
            return "zoned times"
        return "dates" if j in columns.time_units else "numbers"
    return "ordered levels" if columns.ordered[j] else "text" if is_text(levels) else "levels"


def _merged_levels(levels: list[np.ndarray], ordered: bool, name: str) -> np.ndarray | None:
    if not ordered:
        return encode(as_labels(from_numpy(np.concatenate(levels), name)), name)[1]
    if any(own.tolist() != levels[0].tolist() for own in levels):
        raise InputError(f"the ordered column {name!r} must declare its levels in every partition")
    return levels[0]
