"""The values that a setting or an argument may take. Each error names it and what it must be."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import inf
from numbers import Integral, Real
from typing import Any

import numpy as np

from gpucart.errors import InputError


@dataclass(frozen=True)
class Allowed:
    phrase: str  # completes "... must be"
    accepts: Callable[[Any], bool] = lambda value: True  # by default, judged when it is used
    from_text: Callable[[str], Any] | None = None  # None if the command line has its own spelling
    choices: tuple[str, ...] = ()

    def check(self, name: str, value: object) -> None:
        if not self.accepts(value):
            raise InputError(f"{name} must be {self.phrase}, not {value!r}")

    def or_none(self) -> "Allowed":
        return replace(self, accepts=lambda value: value is None or self.accepts(value))


FLAG = Allowed("True or False", lambda value: isinstance(value, bool | np.bool_), bool)


def one_of(*choices: str) -> Allowed:
    phrase = " or ".join(map(repr, choices))
    return Allowed(phrase, lambda value: isinstance(value, str) and value in choices, str, choices)


def whole(least: int, most: float = inf) -> Allowed:
    phrase = f"a whole number {_range(least, most)}"
    return Allowed(phrase, lambda value: is_whole(value) and least <= value <= most, int)


def real(least: float, most: float = inf) -> Allowed:
    phrase = f"a number {_range(least, most)}"
    return Allowed(phrase, lambda value: _is_real(value) and least <= float(value) <= most, float)


def positive(most: float) -> Allowed:
    phrase = f"a number above 0 and at most {most}"
    return Allowed(phrase, lambda value: _is_real(value) and 0 < float(value) <= most, float)


def count_or_share(*words: str) -> Allowed:
    """As in scikit-learn, 1 is a count and 1.0 a share."""
    kinds = one_of(*words), whole(1), positive(1)
    phrase = ", ".join([*map(repr, words), "a count, or a share above 0 and at most 1.0"])
    return Allowed(phrase, lambda value: any(k.accepts(value) for k in kinds), _number_or_word)


def check_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    one_of(*choices).check(name, value)


def check_count(name: str, value: Any, least: int, most: float = inf) -> None:
    whole(least, most).check(name, value)


def check_number(name: str, value: Any, least: float, most: float = inf) -> None:
    real(least, most).check(name, value)


def is_whole(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def _is_real(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _range(least: float, most: float) -> str:
    return f"of at least {least}" if most == inf else f"from {least} to {most}"


def _number_or_word(text: str) -> int | float | str:
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            continue
    return text
