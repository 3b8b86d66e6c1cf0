"""Labels become codes 0..L-1, with NaN for a label that is missing or unknown to the model."""

import re
from collections import Counter
from collections.abc import Callable
from functools import cached_property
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
MAX_EXAMPLES = 5  # of a column's unseen levels, to show

# It is told a column, its levels that a model lacks, and how many rows have those.
OnUnseen = Callable[[str, list[Any], int], None]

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


class KnownLevels:
    """A model's levels of one column. Once they are indexed, their number costs no time."""

    def __init__(self, levels: np.ndarray) -> None:
        self.levels = levels

    def __reduce__(self) -> tuple[Any, ...]:
        return KnownLevels, (self.levels,)  # without the indexes

    @cached_property
    def code_of(self) -> dict[Any, int]:
        return {level: code for code, level in enumerate(self.levels.tolist())}

    def encode(
        self, labels: Labels, name: str, any_padding: bool = False, any_precision: bool = False
    ) -> tuple[Array, list[Any]]:
        """The labels' codes, as float32; and the labels that have none.

        One that has no exact match may differ from its level by spaces around it, or as 1.1 in
        float32 differs from 1.1 in float64.
        """
        found = labels.distinct.tolist()
        if is_text(self.levels) != is_text(labels.distinct) and bool((labels.index >= 0).any()):
            found = self._retyped(found, name)
        elif is_text(self.levels) and is_text(labels.distinct):
            found = self._respelled(self.repadded(found) if any_padding else found)
        elif any_precision and self.levels.dtype.kind == "f" and not is_text(labels.distinct):
            found = self._rerounded(found)
        codes = np.array([self.code_of.get(label, np.nan) for label in found], np.float32)
        if (unseen := np.isnan(codes)).any():
            unseen &= occurs(labels)
        return per_row(labels, codes), labels.distinct[unseen].tolist()

    def repadded(self, found: list[str]) -> list[str]:
        """The labels as the levels are spelled, if they differ only as `tidied` would put right."""
        if self._has_all(found):
            return found
        pairs = zip(found, _tidied(found), strict=True)
        return [text if text in self.code_of else self._by_tidy.get(t, t) for text, t in pairs]

    def _has_all(self, found: list[Any]) -> bool:
        return all(map(self.code_of.__contains__, found))

    def _retyped(self, found: list[Any], name: str) -> list[Any]:
        """Read the side that is text as values, since file readers turn "007" into 7 and back."""
        if not is_text(self.levels):
            values = list(map(value_of, found))
            if any(value is not None for value in values):
                return values
        elif len(self._by_value) > (None in self._by_value):
            spellings = [self._by_value.get(value, [None]) for value in found]
            for value, texts in zip(found, spellings, strict=True):
                if len(texts) > 1:
                    raise InputError(
                        f"column {name!r} holds {value!r}, which may be the level {texts[0]!r} "
                        f"or {texts[1]!r}; pass the column as text"
                    )
            return [texts[0] for texts in spellings]
        raise InputError(
            f"column {name!r} holds values such as {found[0]!r}, "
            f"but the model was fitted on levels such as {self.levels[:1].tolist()[0]!r}"
        )

    def _respelled(self, found: list[str]) -> list[Any]:
        """Where every level is a different number, "7" and "7.0" are the level "007".

        Spreadsheets and data frames respell such codes when they save a file.
        """
        if self._has_all(found) or value_of(self.levels[0]) is None:
            return found
        if None in self._by_value or len(self._by_value) < len(self.levels):
            return found
        return [self._by_value.get(value_of(text), [text])[0] for text in found]

    def _rerounded(self, found: list[Any]) -> list[Any]:
        """A fraction and a level are one if float32 rounds either to the other, and to no other."""
        if self._has_all(found):
            return found
        narrow_found = _narrowed(found)
        triples = zip(found, narrow_found, map(self._by_narrow.get, narrow_found), strict=True)
        return [
            level if level is not None and value % 1 and narrow in (value, level) else value
            for value, narrow, level in triples
        ]

    @cached_property
    def _by_tidy(self) -> dict[str, str]:
        levels = self.levels.tolist()
        return dict(zip(_tidied(levels) + levels, levels * 2, strict=True))

    @cached_property
    def _by_value(self) -> dict[float | None, list[Any]]:
        """The levels that spell each number, and under None the words."""
        spellings: dict[float | None, list[Any]] = {}
        for text in self.levels.tolist():
            spellings.setdefault(value_of(text), []).append(text)
        return spellings

    @cached_property
    def _by_narrow(self) -> dict[float, float]:
        counts = Counter(narrow := _narrowed(self.levels))
        pairs = zip(narrow, self.levels.tolist(), strict=True)
        return {rounded: level for rounded, level in pairs if counts[rounded] == 1}


def occurs(labels: Labels) -> np.ndarray:
    """Which of the distinct labels some row has."""
    if not isinstance(labels.index, np.ndarray):  # labels on a device were found among its rows
        return np.ones(len(labels.distinct), bool)
    found = np.zeros(len(labels.distinct) + 1, bool)
    found[labels.index] = True
    return found[:-1]


def count_rows(labels: Labels, wanted: list[Any]) -> int:
    is_wanted = np.array([*map(set(wanted).__contains__, labels.distinct.tolist()), False])
    return int(is_wanted[to_host(labels.index)].sum())


def per_row(labels: Labels, per_label: np.ndarray) -> Array:
    """Spread one float for each distinct label over the rows, with NaN for the missing."""
    table = np.concatenate([np.full(1, np.nan, per_label.dtype), per_label])
    return namespace(labels.index).asarray(table)[labels.index.astype(np.int32, copy=False) + 1]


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


def _tidied(texts: list[str]) -> list[str]:
    return tidied(pa.chunked_array([texts], pa.large_string())).to_pylist()


def _narrowed(numbers: Any) -> list[float]:
    with np.errstate(over="ignore", invalid="ignore"):
        return np.array(numbers).astype("f4").tolist()


def value_of(text: str) -> float | None:
    text = text.strip().lower()
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _DECIMAL.fullmatch(text) else {"false": False, "true": True}.get(text)
