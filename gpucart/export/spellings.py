"""The other forms in which a text level arrives, and which `predict` knows it by."""

import re
from collections import Counter
from collections.abc import Sequence

from gpucart.table.levels import value_of
from gpucart.table.times import parse_time

# How `time_labels` writes a category of dates or times.
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d(T\d\d:\d\d(:\d\d(\.\d{3}|\.\d{6})?)?Z?)?", re.ASCII)


def numbers_of(levels: Sequence[str]) -> dict[str, float]:
    """The levels that are alone in spelling a number, as "007" spells 7."""
    values = {level: value_of(level) for level in levels}
    uses = Counter(values.values())
    return {level: v for level, v in values.items() if v is not None and uses[v] == 1}


def other_spellings(levels: Sequence[str]) -> dict[str, list[str]]:
    """If all levels are numbers, or all are moments: what a table of that type makes of each."""
    if len(numbers := numbers_of(levels)) == len(levels):
        return {level: _number_texts(value) for level, value in numbers.items()}
    if all(map(_MOMENT.fullmatch, levels)):
        moments = set(map(parse_time, levels))
        if None not in moments and len(moments) == len(levels):
            return {level: _moment_texts(level) for level in levels}
    return {}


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
