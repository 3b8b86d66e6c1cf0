"""Columns that only label the rows. They leak the target of a table that was once sorted by it."""

import re
from collections.abc import Callable, Mapping

import numpy as np
import pyarrow as pa

from gpucart.table.cells import holds_text, is_arrow_number
from gpucart.table.columns import Columns
from gpucart.table.profile import Profile

ROWS_PER_REPEAT = 20  # names may repeat this seldom, and still only label the rows
_PROBE_ROWS = 200
_SHUFFLED_ROWS = 50  # in fewer, a measurement or a rank may fill its range too
_MEASURED = (2, 120), (1500, 2200)  # a table may have one row for each age, or each year

_INDEX_NAME = re.compile(r"Unnamed: \d+(\.\d+)?|__index_level_\d+__|\.\.\.\d+")  # pandas' and R's
_ID_NAME = re.compile(r"(?i:(.*[ _.])?(id|rowid|uid)|id(\d+|[ _.].*))|.*[a-z\d]I[dD]")
_COUNTER_NAME = re.compile(
    r"(.*[ _.])?(index|idx|row|rownames|no|nr|obs|#|key|case|record|serial|seq|num|number)\.?"
    r"|(row|record|case|line|serial|sl?)[ _.]?(no|num|number)\.?"
    r"|level_\d+|sample|observation|instance|subject|patient"
    r"|(?!.*(paid|acid|lipid|grid|liquid)$)[a-z]{2,}id",  # customerid
    re.IGNORECASE,
)


def is_index(name: str) -> bool:
    return bool(_INDEX_NAME.fullmatch(name))


def row_labels(
    columns: Mapping[str, pa.ChunkedArray], profile_of: Callable[[str], Profile]
) -> list[str]:
    """The `columns` may be a sample of the rows. A profile is of them all, and costs a pass."""
    found, shuffled = set(), set()
    for name, column in columns.items():
        if is_index(name) or (holds_text(column.type) and differs_in_every_row(profile_of(name))):
            found.add(name)
        elif profile := _distinct_whole_numbers(name, column, profile_of):
            n, (low, high) = profile.n_present, profile.extremes
            rises = profile.least_step >= 0
            # A price index may differ in every row too, but it neither rises nor fills a range.
            if _ID_NAME.fullmatch(name) or (
                _COUNTER_NAME.fullmatch(name) and (rises or high - low < 2 * n)
            ):
                found.add(name)
            elif n < ROWS_PER_REPEAT or any(a <= low <= high <= b for a, b in _MEASURED):
                continue
            elif rises and 2 * profile.unit_steps >= n:  # some rows may have been dropped
                found.add(name)
            elif n >= _SHUFFLED_ROWS and high - low < 1.25 * n:
                shuffled.add(name)
    found |= shuffled if len(shuffled) == 1 else set()  # several are rather ranks
    return [name for name in columns if name in found]


def counters_in(matrix: np.ndarray, columns: Columns) -> list[str]:
    """The names of the numeric columns that label the rows."""
    first, n_rows = matrix[:_PROBE_ROWS], len(matrix)
    places = np.flatnonzero(_may_count(first))
    # A profile takes long beside a fit, so the first rows must also be in order or span the count.
    with np.errstate(invalid="ignore", over="ignore"):
        steps, spans = np.sign(np.diff(first[:, places], axis=0)), np.ptp(first[:, places], axis=0)
    is_likely = (2 * abs(steps.sum(axis=0)) > len(first)) | (
        (n_rows / 2 < spans) & (spans < 2 * n_rows)
    )
    numbers = {
        columns.name(j): pa.chunked_array([pa.array(matrix[:, j], from_pandas=True)])
        for j in places[is_likely].tolist()
        if columns.levels[j] is None and j not in columns.time_units and not _repeats(matrix[:, j])
    }
    return row_labels(numbers, lambda name: Profile.of(numbers[name]))


def _repeats(column: np.ndarray) -> bool:
    """Whether the first rows alone repeat too often for a label."""
    most = len(column) // ROWS_PER_REPEAT
    ascending = np.sort(column[: 2 * most])
    return int(np.count_nonzero(ascending[1:] == ascending[:-1])) > most


def differs_in_every_row(column: Profile) -> bool:
    present, repeats = column.n_present, column.n_present - column.n_distinct
    return present >= 3 and 2 * present > column.n_rows and repeats <= present // ROWS_PER_REPEAT


def _may_count(first_rows: np.ndarray) -> np.ndarray:
    """By column: whether these values are whole, and few of them repeat."""
    may = ((first_rows == np.rint(first_rows)) | np.isnan(first_rows)).all(axis=0)
    ascending = np.sort(first_rows[:, may], axis=0)
    may[may] = 2 * (ascending[1:] > ascending[:-1]).sum(axis=0) >= len(first_rows)
    return may & (len(first_rows) >= ROWS_PER_REPEAT)


def _distinct_whole_numbers(
    name: str, column: pa.ChunkedArray, profile_of: Callable[[str], Profile]
) -> Profile | None:
    """The column's profile, if it holds a different whole number in each row."""
    if not is_arrow_number(column.type):
        return None
    first = column[:_PROBE_ROWS].cast(pa.float64(), safe=False).to_numpy()
    if not (
        _ID_NAME.fullmatch(name) or _COUNTER_NAME.fullmatch(name) or _may_count(first[:, None])[0]
    ):
        return None
    profile = profile_of(name)
    return profile if differs_in_every_row(profile) and profile.is_whole else None
