"""Checks of the values that users pass. Each error names the value and what it must be."""

from numbers import Integral, Real
from typing import Any

import numpy as np

from gpucart.errors import InputError


def check_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    if not (isinstance(value, str) and value in choices):
        raise InputError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}")


def check_count(name: str, value: Any, least: int, most: float = np.inf) -> None:
    if not (is_whole(value) and least <= value <= most):
        raise InputError(f"{name} must be a whole number {_range(least, most)}, not {value!r}")


def check_number(name: str, value: Any, least: float, most: float = np.inf) -> None:
    if isinstance(value, bool) or not (isinstance(value, Real) and least <= float(value) <= most):
        raise InputError(f"{name} must be a number {_range(least, most)}, not {value!r}")


def is_whole(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def _range(least: float, most: float) -> str:
    return f"of at least {least}" if most == np.inf else f"from {least} to {most}"
