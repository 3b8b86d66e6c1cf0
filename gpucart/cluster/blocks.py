"""On a worker: one partition is read by itself, and later put in the whole table's codes."""

import zlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gpucart.errors import InputError, RowError
from gpucart.table.arrays import count_gaps, to_host
from gpucart.table.cells import Labels
from gpucart.table.columns import Columns
from gpucart.table.levels import KnownLevels
from gpucart.table.predictors import incomplete_columns, read_predictors
from gpucart.table.vectors import read_groups, read_numbers, read_weights
from gpucart.targets import Target

_DAY = 86_400_000_000  # microseconds
LABEL_ROLES = {"group": "the group", "fold": "the fold in cv"}


@dataclass(frozen=True)
class Reader:
    target: Target
    categorical: Any = None
    fitted: Columns | None = None  # for a test sample


@dataclass
class Survey:
    """What the client learns of a partition. Figures are of the rows of positive weight."""

    n_given: int
    error: InputError | None = None
    is_placed: bool = False  # whether the error's row is its place in a file
    roles: frozenset[str] = frozenset()
    n_rows: int = 0
    n_bytes: int = 0
    checksum: tuple[int, ...] = ()
    columns: Columns | None = None
    is_double: bool = False
    incomplete: np.ndarray | None = None  # by column
    gaps: np.ndarray | None = None  # how many of the given rows lack each column
    rounded: frozenset[int] = frozenset()  # columns with values that float64 may round
    largest: float = 0.0  # target, by size
    heaviest: float = 0.0
    labels: dict[str, np.ndarray] = field(default_factory=dict)  # distinct ones, by role
    label_counts: dict[str, np.ndarray] = field(default_factory=dict)


@dataclass(frozen=True)
class Block:
    survey: Survey
    # By role: X, y, w, exposure, group and fold. Labels are places among the survey's.
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    unrounded: dict[int, np.ndarray] = field(default_factory=dict)  # by column, distinct

    def __sizeof__(self) -> int:
        return self.survey.n_bytes + sum(values.nbytes for values in self.unrounded.values())


def read_block(reader: Reader, given: dict[str, Any]) -> Block:
    """`given` has the partition's parts by role, and may have each row's "place" in a file.

    An error is kept for the client, which alone knows where in the table the rows lie.
    """
    survey = Survey(len(given["X"]), roles=frozenset(given))
    try:
        return _read(reader, given, survey) if survey.n_given else Block(survey)
    except InputError as error:
        if isinstance(error, RowError) and "place" in given:
            placed = RowError(error.problem, int(given["place"][error.row]))
            return Block(Survey(survey.n_given, placed, is_placed=True))
        return Block(Survey(survey.n_given, error))


def survey_of(block: Block) -> Survey:
    return block.survey


def unrounded_of(block: Block, column: int) -> np.ndarray:
    return block.unrounded[column]


def _read(reader: Reader, given: dict[str, Any], survey: Survey) -> Block:
    n, unrounded = survey.n_given, dict[int, np.ndarray]()
    X, survey.columns = read_predictors(
        given["X"], reader.fitted, reader.categorical, on_rounded=unrounded.__setitem__
    )
    survey.rounded = frozenset(unrounded)
    arrays = {"X": to_host(X)}
    arrays["y"], exposure, target = reader.target.read(given.get("y"), given.get("exposure"), n)
    if exposure is not None:
        arrays["exposure"] = exposure
    if target.classes is not None:
        survey.labels["y"] = target.classes
    if "w" in given:
        arrays["w"] = w = to_host(read_numbers(given["w"], n, "the weight"))
        if w.any():  # only in the whole table must some weight be positive
            read_weights(w, n)
        survey.heaviest = float(w.max())
    for role in LABEL_ROLES.keys() & given.keys():
        labels = read_groups(given[role], n, LABEL_ROLES[role])
        survey.labels[role], arrays[role] = np.unique(labels, return_inverse=True)

    X = arrays["X"]
    survey.is_double, survey.incomplete = X.dtype == np.float64, incomplete_columns(X)
    survey.gaps = count_gaps(X, survey.incomplete)
    counted = arrays["w"] > 0 if "w" in arrays and not arrays["w"].all() else slice(None)
    arrays = {role: to_host(array)[counted] for role, array in sorted(arrays.items())}
    survey.n_rows, survey.n_bytes = len(arrays["X"]), sum(a.nbytes for a in arrays.values())
    survey.largest = float(np.abs(arrays["y"]).max(initial=0))
    for role in LABEL_ROLES.keys() & given.keys():
        survey.label_counts[role] = np.bincount(arrays[role], minlength=len(survey.labels[role]))
    survey.checksum = tuple(map(_checksum, arrays.values()))
    return Block(survey, arrays, unrounded)


def _checksum(array: np.ndarray) -> int:
    if array.ndim == 1:
        return zlib.crc32(np.ascontiguousarray(array).data)
    # Far faster. A change in the rows' order shows in the other arrays.
    return int(array.view(f"u{array.itemsize}").sum(dtype=f"u{array.itemsize}"))


def recode_columns(X: np.ndarray, own: Columns, merged: Columns) -> None:
    """In place, from a partition's own codes and units to the whole table's."""
    for j, (levels, all_levels) in enumerate(zip(own.levels, merged.levels, strict=True)):
        if levels is not None and all_levels is not None and len(levels) < len(all_levels):
            index = np.nan_to_num(X[:, j], nan=-1).astype(np.int32)
            X[:, j], _ = KnownLevels(all_levels).encode(Labels(levels, index), own.name(j))
    for j, unit in own.time_units.items():
        if unit != merged.time_units[j]:
            X[:, j] *= _DAY
