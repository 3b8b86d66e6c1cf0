"""The settings of an analysis, checked before any work starts."""

import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from gpucart.engine.base import Limits
from gpucart.engine.choice import check_device
from gpucart.errors import InputError
from gpucart.table.predictors import MAX_ROWS

SELECTIONS = ("optimal", "1se", "largest")
REGRESSION_CRITERIA = ("squared_error",)
CLASSIFICATION_CRITERIA = ("gini",)


@dataclass(frozen=True)
class Settings:
    """The estimators' parameters; `CARTRegressor` documents them."""

    classify: bool
    criterion: str
    max_depth: int | None
    min_samples_split: int
    min_samples_leaf: int
    cv: Any
    select: str
    device: str
    n_jobs: int | None
    random_state: Any

    def __post_init__(self) -> None:
        criteria = CLASSIFICATION_CRITERIA if self.classify else REGRESSION_CRITERIA
        check_choice("criterion", self.criterion, criteria)
        check_choice("select", self.select, SELECTIONS)
        check_device(self.device)
        if self.max_depth is not None:
            check_count("max_depth", self.max_depth, 0)
        check_count("min_samples_split", self.min_samples_split, 2)
        check_count("min_samples_leaf", self.min_samples_leaf, 1)
        if _is_whole(self.cv):
            if self.cv < 0 or self.cv == 1:
                raise InputError(f"cv must be at least 2 folds, or 0 for none, not {self.cv}")
        elif isinstance(self.cv, str) or not (
            self.cv is None or hasattr(self.cv, "split") or isinstance(self.cv, Iterable)
        ):
            raise InputError(f"cv must be a number of folds, a splitter or None, not {self.cv!r}")
        if not (self.n_jobs is None or (_is_whole(self.n_jobs) and self.n_jobs != 0)):
            raise InputError(f"n_jobs must be a number of threads, or -1, not {self.n_jobs!r}")
        seed = self.random_state
        if not (seed is None or _is_whole(seed) or isinstance(seed, np.random.RandomState)):
            raise InputError(f"random_state must be a whole number or None, not {seed!r}")

    @property
    def limits(self) -> Limits:
        depth = MAX_ROWS if self.max_depth is None else self.max_depth
        sizes = depth, self.min_samples_split, self.min_samples_leaf
        return Limits(*(min(int(size), MAX_ROWS) for size in sizes))

    def draw_seed(self) -> int:
        if isinstance(self.random_state, np.random.RandomState):
            return int(self.random_state.randint(2**31 - 1))
        return secrets.randbits(64) if self.random_state is None else int(self.random_state)


def check_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    if not (isinstance(value, str) and value in choices):
        raise InputError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}")


def check_count(name: str, value: Any, least: int) -> None:
    if not (_is_whole(value) and value >= least):
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")


def _is_whole(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)
