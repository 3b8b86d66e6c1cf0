"""Columns that only label the rows. They leak the target of a table that was once sorted by it."""

import re
from collections.abc import Callable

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


def labels_rows(name: str, column: pa.ChunkedArray, profile_of: Callable[[str], Profile]) -> bool:
    """`column` may be a sample of the rows. A profile is of them all, and costs a pass."""
    if is_index(name) or holds_text(column.type):
        return is_index(name) or differs_in_every_row(profile_of(name))
    if not is_arrow_number(column.type):
        return False
    is_id, is_counter = _ID_NAME.fullmatch(name), _COUNTER_NAME.fullmatch(name)
    first = column[:_PROBE_ROWS].cast(pa.float64(), safe=False).to_numpy()
    if not (is_id or is_counter or _may_count(first[:, None])[0]):
        return False
    profile = profile_of(name)
    if not (differs_in_every_row(profile) and profile.is_whole):
        return False
    # A price index may differ in every row too, but it neither only rises nor fills a range.
    counts = profile.least_step >= 0 or np.ptp(profile.extremes) < 2 * profile.n_present
    return bool(is_id or (is_counter and counts) or _counts_rows(profile))


def counters_in(matrix: np.ndarray, columns: Columns) -> list[str]:
    """The names of the numeric columns that label the rows."""
    found = []
    for j in np.flatnonzero(_may_count(matrix[:_PROBE_ROWS])).tolist():
        if columns.levels[j] is None and j not in columns.time_units:
            column = pa.chunked_array([pa.array(matrix[:, j], from_pandas=True)])
            if labels_rows(columns.name(j), column, lambda _: Profile.of(column)):  # noqa: B023
                found.append(columns.name(j))
    return found


def differs_in_every_row(column: Profile) -> bool:
    present, repeats = column.n_present, column.n_present - column.n_distinct
    return present >= 3 and 2 * present > column.n_rows and repeats <= present // ROWS_PER_REPEAT


def _may_count(first_rows: np.ndarray) -> np.ndarray:
    """By column: whether these values are whole, and few of them repeat."""
    may = ((first_rows == np.rint(first_rows)) | np.isnan(first_rows)).all(axis=0)
    ascending = np.sort(first_rows[:, may], axis=0)
    may[may] = 2 * (ascending[1:] > ascending[:-1]).sum(axis=0) >= len(first_rows)
    return may & (len(first_rows) >= ROWS_PER_REPEAT)


def _counts_rows(column: Profile) -> bool:
    """By ones, but for rows that were dropped; or in any order, if it nearly fills its range.

    For whole numbers that differ in every row.
    """
    low, high = column.extremes
    if column.n_present < ROWS_PER_REPEAT or any(a <= low <= high <= b for a, b in _MEASURED):
        return False
    if column.least_step >= 0 and 2 * column.unit_steps >= column.n_present:
        return True
    return column.n_present >= _SHUFFLED_ROWS and high - low < 1.25 * column.n_present
