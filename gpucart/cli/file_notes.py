"""What the commands say about how they read a file."""

import unicodedata
from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc

from gpucart.cli.options import note
from gpucart.files.data_file import DataFile, FileRows
from gpucart.files.matching import Matcher
from gpucart.progress import Progress
from gpucart.table.cells import holds_text
from gpucart.table.text.notation import notation_of
from gpucart.text import counted, literal, remarked, wrapped

_MAX_NAMES = 30
_MAX_COMPARED = 1000  # levels
_SLOW_TO_READ = 50 << 20  # bytes


def read_whole(file: DataFile) -> FileRows:
    with Progress() as progress:
        if file.size > _SLOW_TO_READ:
            progress.announce("Reading the data")
        return file.whole()


def note_layout(file: DataFile) -> None:
    if remarks := [*file.layout.remarks, *(["decimal commas"] if file.has_decimal_commas else [])]:
        note(literal(f"Read {file.label} with: {', '.join(remarks)}."))
    if file.totals_row is not None:
        note(f"Row {file.totals_row + 1:,} holds totals, so it is read as an empty row.")


def note_columns(predictors: pa.Table, categories: Collection[str], full: bool) -> None:
    kinds: dict[str, list[str]] = {"Numbers": [], "Categories": [], "Dates": []}
    for name, column in zip(predictors.column_names, predictors.columns, strict=True):
        is_date = pa.types.is_temporal(column.type)
        kinds["Categories" if name in categories else "Dates" if is_date else "Numbers"].append(
            name
        )
    for kind, names in kinds.items():
        shown = names if full else names[:_MAX_NAMES]
        described = [_described(predictors, name, name in categories) for name in shown]
        rest = f" and {len(names) - len(shown):,} more" if shown != names else ""
        if shown:
            note("\n  ".join(wrapped(f"{kind}: {', '.join(described)}{rest}.")))


def _described(table: pa.Table, name: str, is_category: bool) -> str:
    column, notation = table[name], notation_of(table.field(name))
    facts = [counted(len(column.unique().drop_null()), "level")] if is_category else []
    if missing := pc.sum(pc.is_null(column, nan_is_null=True)).as_py():
        facts.append(f"{missing:,} missing")
    facts += map(literal, notation.remarks() if notation else [])
    return remarked(literal(name), facts)


def note_target(table: pa.Table, name: str) -> None:
    if (notation := notation_of(table.field(name))) and (remarks := notation.remarks()):
        note(literal(f"Target: {name} ({', '.join(remarks)})."))


def note_twins(table: pa.Table) -> None:
    for name, column in zip(table.column_names, table.columns, strict=True):
        if holds_text(column.type) and (twins := _near_twins(column)):
            note(f"In {name!r}, {twins[0]!r} and {twins[1]!r} are two levels; is one misspelt?")


def _near_twins(text: pa.ChunkedArray) -> tuple[str, str] | None:
    """Two levels that differ only in case, in width or by a full stop, as typing slips do."""
    seen: dict[str, str] = {}
    for level in text.unique().drop_null()[:_MAX_COMPARED].to_pylist():
        key = unicodedata.normalize("NFKC", level).casefold().strip(". ")
        if len(key) > 1 and seen.setdefault(key, level) != level:
            return seen[key], level
    return None


def note_unseen(matcher: Matcher, rows: str) -> None:
    """Labels that training never saw are often misspelt, and would only show as a worse error."""
    for name in filter(matcher.unseen_rows.get, matcher.known):
        note(
            f"In {counted(matcher.unseen_rows[name], rows)}, {name!r} has a value unseen in "
            f"training, such as {matcher.unseen_examples[name][0]!r}; it counts as "
            f"{'a mistake' if name == matcher.target else 'missing'}."
        )
