"""Which row names the columns, and what they are called."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence

from gpucart.errors import InputError
from gpucart.table.files.base import PADDED_QUOTES
from gpucart.table.predictors import MAX_COLUMNS

SEARCHED_ROWS = 50


def find_header(rows: Sequence[Sequence[str]], wanted: Collection[str], is_first: bool) -> int:
    """The first row that names most of the `wanted` columns and is at least half full.

    Titles and notes above a table do neither. If the user has skipped them, it `is_first`.
    """
    filled = [[cell for cell in row if cell.strip()] for row in rows]
    if is_first:
        return next((index for index, cells in enumerate(filled) if cells), 0)
    fullest, keys = max(map(len, filled)), set(map(_key, wanted))
    named = [keys.intersection(map(_key, cells)) for cells in filled]
    repeats = Counter(key for found in named for key in found)
    values = {key for key, count in repeats.items() if count > 2}  # such as a class, by mistake

    def merit(index: int) -> tuple[int, bool]:
        cells = filled[index]
        full = 2 * len(cells) >= fullest and len(cells) >= min(fullest, 2)
        return len(named[index] - values), full

    return max(range(len(rows)), key=merit)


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
