"""The other forms in which a level arrives, and which `predict` knows it by."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from gpucart.table.levels import value_of
from gpucart.table.times import parse_time

# How `time_labels` writes a category of dates or times.
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d(T\d\d:\d\d(:\d\d(\.\d{3}|\.\d{6})?)?Z?)?", re.ASCII)


def numbers_of(levels: Sequence[str]) -> dict[str, float]:
    """The levels that are alone in spelling a number, as "007" spells 7."""
    values = {level: value_of(level) for level in levels}
    uses = Counter(values.values())
    return {level: v for level, v in values.items() if v is not None and uses[v] == 1}


def moments_of(levels: Sequence[str]) -> dict[str, np.datetime64]:
    """If each level is a moment of its own: those, in UTC where they have a zone."""
    if not all(_MOMENT.fullmatch(level) and parse_time(level) for level in levels):
        return {}
    moments: dict[str, np.datetime64]
    moments = {level: np.datetime64(level.removesuffix("Z"), "us") for level in levels}
    return moments if len(set(moments.values())) == len(levels) else {}


def had_zone(moments: Iterable[str]) -> bool | None:
    """None if all are bare dates, as midnights are written with or without a zone."""
    return next((level.endswith("Z") for level in moments if "T" in level), None)


def other_spellings(levels: Sequence[str]) -> dict[str, list[str]]:
    """If all levels are numbers, or all are moments: what a table of that type makes of each."""
    if len(numbers := numbers_of(levels)) == len(levels):
        return {level: _number_texts(value) for level, value in numbers.items()}
    return {level: _moment_texts(level) for level in moments_of(levels)}


def decomposed(levels: Sequence[str]) -> dict[str, list[str]]:
    """With each accent stored after its letter, as some programs save it."""
    known = set(levels)
    others = {level: unicodedata.normalize("NFD", level) for level in levels}
    return {level: [other] for level, other in others.items() if other not in known}


def other_precisions(levels: Sequence[float]) -> dict[float, list[float]]:
    """A fraction as float32 holds it or, if it came from there, as it was first written."""
    with np.errstate(over="ignore"):
        narrow = np.array(levels).astype(np.float32)
    uses, others = Counter(narrow.tolist()), {}
    for level, single in zip(levels, narrow, strict=True):
        other = float(str(single)) if float(single) == level else float(single)
        if uses[float(single)] == 1 and math.isfinite(other) and other % 1:
            others[level] = [other]
    return others


def _number_texts(value: float) -> list[str]:
    texts = [str(value), str(value).lower()] if isinstance(value, bool) else []
    texts += [f"{value:.0f}" if isinstance(value, float) else f"{value:d}", str(float(value))]
    return [text for text in texts if value_of(text) == value]


def _moment_texts(level: str) -> list[str]:
    text = str(parse_time(level))
    texts = [text, text.replace(" ", "T")]
    if "." in text and not level.endswith("Z"):  # databases end a fraction at its last digit
        texts.append(text.rstrip("0"))
    if "T" not in level:  # midnight in UTC is written as a bare date
        texts += [f"{text}+00:00", f"{text}+00"]
    return texts
