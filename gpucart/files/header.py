"""Which row names the columns, and what they are called."""

import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence

from gpucart.errors import InputError
from gpucart.files.base import FileOptions
from gpucart.table.predictors import MAX_COLUMNS
from gpucart.table.text.base import PADDED_QUOTES
from gpucart.table.text.reader import GAPS

SEARCHED_ROWS = 50
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")

Rows = Sequence[list[str]]


def find_header(
    rows: Rows, wanted: Collection[str], options: FileOptions, file: str
) -> tuple[list[str], int]:
    """The header, and the place of the first row of data.

    It is the first row that names most of the `wanted` columns and is at least half full. Titles
    and notes above a table do neither. Below skipped lines, it is the first row.
    """
    is_stated = options.skip_rows is not None
    at = _likeliest(rows, () if options.no_header else wanted, is_stated)
    if options.no_header:
        return [f"V{j + 1}" for j in range(len(rows[at]))], at
    if not is_stated and _is_data(rows[at], rows[at + 1 :]):  # a value was taken for a name
        at = _likeliest(rows, (), is_stated)
        if len(set(wanted).intersection(rows[at])) < 2 and _is_data(rows[at], rows[at + 1 :]):
            raise InputError(
                f"{file} seems to have no header, since it starts with {rows[at][:5]}; add "
                f"--no-header to name its columns V1 to V{len(rows[at])}, or else "
                f"--skip-rows {at} if those are their names"
            )
    return rows[at], at + 1


def table_merit(rows: Rows, wanted: Collection[str]) -> tuple[int, bool, int, int]:
    """How well a delimiter has cut these rows: into the names wanted, and into equal numbers."""
    header = rows[at := _likeliest(rows, wanted, is_first=False)]
    named = set(map(_key, wanted)).intersection(map(_key, header))
    return (
        len(named),
        len(header) > 1,
        sum(len(row) == len(header) for row in rows[at:]),
        len(header),
    )


def _likeliest(rows: Rows, wanted: Collection[str], is_first: bool) -> int:
    filled = [list(filter(str.strip, row)) for row in rows[:SEARCHED_ROWS]]
    if is_first:
        return next((index for index, cells in enumerate(filled) if cells), 0)
    fullest, keys = max(map(len, filled)), set(map(_key, wanted))
    named = [keys.intersection(map(_key, cells) if keys else ()) for cells in filled]
    repeats = Counter(key for found in named for key in found)
    values = {key for key, count in repeats.items() if count > 2}  # such as a class, by mistake

    def merit(index: int) -> tuple[int, bool]:
        cells = filled[index]
        full = 2 * len(cells) >= fullest and len(cells) >= min(fullest, 2)
        return len(named[index] - values), full

    return max(range(len(filled)), key=merit)


def _is_data(row: list[str], below: Rows) -> bool:
    """Whether it is like the rows below, and no series of labels such as years or wavelengths."""
    below = [other for other in below if len(other) >= len(row) and other != row]
    numbers, recurs = [], []
    for cell, column in zip(map(_trimmed, row), zip(*below, strict=False), strict=False):
        values = set(map(_trimmed, column))
        if _NUMBER.fullmatch(cell):
            numbers.append(float(cell.replace(",", ".")))
        elif cell not in GAPS and (values := values - GAPS):
            if all(map(_NUMBER.fullmatch, values)):
                return False  # a word above numbers names them
            recurs.append(cell in values)
    if 2 * sum(recurs) > len(recurs) and len(recurs) + len(numbers) > 1:
        return True
    steps = {b - a for a, b in itertools.pairwise(numbers)}
    is_ordered = all(step > 0 for step in steps) or all(step < 0 for step in steps)
    are_years = all(1800 <= number <= 2200 for number in numbers)
    return not (
        is_ordered and (len(numbers) > 4 or are_years or (steps <= {1} and numbers[0] in (0, 1)))
    )


def column_names(
    header: Sequence[str], wanted: Collection[str], trim: bool, file: str
) -> list[str]:
    """A name for each column. One that is `wanted` but for its case takes the wanted spelling."""
    if len(header) > MAX_COLUMNS:
        raise InputError(f"{file} has {len(header):,} columns; the limit is {MAX_COLUMNS:,}")
    wanted = set(wanted)
    names = [
        name if name in wanted else (_trimmed(name) if trim else name) or f"Unnamed: {j}"
        for j, name in enumerate(header)
    ]
    for name, count in Counter(names).most_common(1):
        if count > 1:
            raise InputError(f"{file} has two columns named {name!r}")
    if absent := {_key(name): name for name in sorted(wanted.difference(names))}:
        spare = Counter(_key(name) for name in names if name not in wanted)
        return [
            absent.get(_key(name), name) if name not in wanted and spare[_key(name)] == 1 else name
            for name in names
        ]
    return names


def _trimmed(name: str) -> str:
    return (re.sub(PADDED_QUOTES, r"\1", name) if '"' in name else name).strip()


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", _trimmed(name)).casefold()
