"""Labels become codes 0..L-1, with NaN for a label that is missing or unknown to the model."""

import re
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpucart.errors import InputError
from gpucart.table.arrays import Array, namespace, to_float64, to_host
from gpucart.table.cells import ColumnValues, Labels, is_text, time_labels
from gpucart.table.text.base import tidied
from gpucart.table.times import Times

MAX_LEVELS = 10_000_000  # below 2^24, so every code is exact in float32

OnUnseen = Callable[[str, list[Any]], None]  # is told a column, and its levels that a model lacks

_INTEGER = re.compile(r"[+-]?[0-9]{1,100}")
_DECIMAL = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?")


def as_labels(cells: ColumnValues) -> Labels:
    if isinstance(cells, Labels):
        return cells
    if isinstance(cells, Times):
        return time_labels(cells)
    values, xp = cells.values, namespace(cells.values)
    if values.dtype.kind == "f":
        values = to_float64(values) + 0.0  # -0.0 becomes 0.0
    elif values.dtype.kind == "b":
        values = values.astype(np.int8)
    present = values == values  # NaNs stay out of the sort, where CuPy misplaces them
    if cells.missing is not None:
        present &= ~cells.missing
    distinct = xp.unique(values[present])
    index = xp.where(present, xp.searchsorted(distinct, values), -1)
    return Labels(
        to_host(distinct).astype(bool if cells.values.dtype == bool else values.dtype), index
    )


def encode(labels: Labels, name: str) -> tuple[Array, np.ndarray | None]:
    """The codes as float32, and the levels by code, or None if every row is missing."""
    distinct, kept = labels.distinct, np.flatnonzero(occurs(labels))
    if labels.ordered and len(kept):
        kept = np.arange(len(distinct))
    if len(kept) > MAX_LEVELS:
        raise InputError(f"column {name!r} has {len(kept):,} levels; the limit is {MAX_LEVELS:,}")
    if not labels.ordered:
        kept = kept[_sorting_order(distinct[kept])]
    codes = np.full(len(distinct), np.nan, np.float32)
    codes[kept] = np.arange(len(kept))
    return per_row(labels, codes), _plain(distinct[kept]) if len(kept) else None


def encode_as(
    labels: Labels,
    levels: np.ndarray,
    name: str,
    any_padding: bool = False,
    any_precision: bool = False,
) -> tuple[Array, list[Any]]:
    """The codes, as float32, that labels have among a model's `levels`; and those with none.

    One that has no exact match may differ from its level by spaces around it, or as 1.1 in float32
    differs from 1.1 in float64.
    """
    known, found = levels.tolist(), labels.distinct.tolist()
    if is_text(levels) != is_text(labels.distinct) and bool((labels.index >= 0).any()):
        known, found = _as_values(known, found, name)
    elif is_text(levels):
        found = _respelled(known, repadded(known, found) if any_padding else found)
    elif any_precision and levels.dtype.kind == "f":
        found = _rerounded(known, found)
    code_of = {label: code for code, label in enumerate(known) if label is not None}
    codes = np.array([code_of.get(label, np.nan) for label in found], np.float32)
    if (unseen := np.isnan(codes)).any():
        unseen &= occurs(labels)
    return per_row(labels, codes), labels.distinct[unseen].tolist()


def occurs(labels: Labels) -> np.ndarray:
    """Which of the distinct labels some row has."""
    if not isinstance(labels.index, np.ndarray):  # labels on a device were found among its rows
        return np.ones(len(labels.distinct), bool)
    found = np.zeros(len(labels.distinct) + 1, bool)
    found[labels.index] = True
    return found[:-1]


def per_row(labels: Labels, per_label: np.ndarray) -> Array:
    """Spread one float for each distinct label over the rows, with NaN for the missing."""
    table = np.concatenate([np.full(1, np.nan, per_label.dtype), per_label])
    return namespace(labels.index).asarray(table)[labels.index.astype(np.int32, copy=False) + 1]


def is_word(text: str) -> bool:
    return value_of(text) is None


def _sorting_order(labels: np.ndarray) -> np.ndarray:
    if is_text(labels):  # UTF-8 bytes sort as code points do
        return pc.sort_indices(pa.array(labels, pa.large_string())).to_numpy()
    return np.argsort(labels)


def _plain(levels: np.ndarray) -> np.ndarray:
    """Numeric levels in a type that does not depend on the container: int64 where they fit."""
    if levels.dtype == bool or is_text(levels):
        return levels
    if all(-(2**63) <= level < 2**63 and level % 1 == 0 for level in levels.tolist()):
        return levels.astype(np.int64)
    return levels.astype(np.float64 if levels.dtype.kind == "f" else object)


def _as_values(known: list[Any], found: list[Any], name: str) -> tuple[list[Any], list[Any]]:
    """Read the side that is text as values, since file readers turn "007" into 7 and back."""
    fitted_on_text = isinstance(known[0], str)
    texts = known if fitted_on_text else found
    values = [value_of(text) for text in texts]
    if all(value is None for value in values):
        raise InputError(
            f"column {name!r} holds values such as {found[0]!r}, "
            f"but the model was fitted on levels such as {known[0]!r}"
        )
    if not fitted_on_text:
        return known, values
    arrived, spelling = set(found), dict[Any, str]()
    for text, value in zip(texts, values, strict=True):
        if value in arrived and spelling.setdefault(value, text) != text:
            raise InputError(
                f"column {name!r} holds {value!r}, which may be the level {spelling[value]!r} "
                f"or {text!r}; pass the column as text"
            )
    return values, found


def repadded(known: list[str], found: list[str]) -> list[str]:
    """The labels as `known` spells them, if they differ only as `tidied` would put right."""
    if (exact := set(known)).issuperset(found):
        return found
    tidy_known, tidy_found = (
        tidied(pa.chunked_array([texts], pa.large_string())).to_pylist() for texts in (known, found)
    )
    spelling = dict(zip(tidy_known, known, strict=True)) | dict(zip(known, known, strict=True))
    pairs = zip(found, tidy_found, strict=True)
    return [text if text in exact else spelling.get(tidy, tidy) for text, tidy in pairs]


def _rerounded(known: list[float], found: list[Any]) -> list[Any]:
    """A fraction and a level are one if float32 rounds either to the other, and to no other."""
    if set(known).issuperset(found):
        return found
    with np.errstate(over="ignore", invalid="ignore"):
        narrow_known, narrow_found = (np.array(v).astype("f4").tolist() for v in (known, found))
    counts = Counter(narrow_known)
    level_of = {n: level for n, level in zip(narrow_known, known, strict=True) if counts[n] == 1}
    triples = zip(found, narrow_found, map(level_of.get, narrow_found), strict=True)
    return [
        level if level is not None and value % 1 and narrow in (value, level) else value
        for value, narrow, level in triples
    ]


def _respelled(known: list[str], found: list[str]) -> list[str]:
    """Where every level is a different number, "7" and "7.0" are the level "007".

    Spreadsheets and data frames respell such codes when they save a file.
    """
    unseen = set(found).difference(known)
    if not unseen or any(map(is_word, known)):
        return found
    spelling = {value_of(text): text for text in known}
    if len(spelling) < len(known):
        return found
    return [spelling.get(value_of(text), text) if text in unseen else text for text in found]


def value_of(text: str) -> float | None:
    text = text.strip().lower()
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _DECIMAL.fullmatch(text) else {"false": False, "true": True}.get(text)
