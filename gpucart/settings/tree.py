"""The settings of an analysis. The estimators inherit them, and `CARTRegressor` documents them."""

import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from gpucart.checks import check_choice, check_count, check_number, is_whole
from gpucart.engine import arithmetic
from gpucart.engine.base import MAX_RULES
from gpucart.engine.choice import check_device
from gpucart.errors import InputError
from gpucart.table.sample import TargetKind

SELECTIONS = ("optimal", "1se", "largest", "depth")
PRUNINGS = ("auto", "error", "impurity")
_MAX_REPEATS = 1000


@dataclass(kw_only=True, eq=False, repr=False)  # scikit-learn supplies the rest
class Settings:
    # By name: the engines' constant, and the kind of target.
    criteria: ClassVar[dict[str, tuple[int, TargetKind]]]

    criterion: str
    max_depth: int | None = None
    min_samples_split: int = 10
    min_samples_leaf: int = 1
    min_weight_leaf: float = 0.0
    cv: Any = 10
    cv_repeats: int = 1
    test_fraction: float | None = None
    select: str = "optimal"
    max_surrogates: int = 5
    max_competitors: int = 4
    categorical_features: Any = None
    forced_splits: Any = None
    penalties: Any = None
    level_penalty: float = 0.0
    device: str = "auto"
    n_jobs: int | None = -1
    random_state: Any = 0

    def _check(self) -> None:
        """Refuse, before any work starts, what can be judged without the data."""
        check_choice("criterion", self.criterion, tuple(self.criteria))
        check_choice("select", self.select, SELECTIONS)
        check_device(self.device)
        if self.max_depth is not None:
            check_count("max_depth", self.max_depth, 0)
        check_count("min_samples_split", self.min_samples_split, 2)
        check_count("min_samples_leaf", self.min_samples_leaf, 1)
        check_count("max_surrogates", self.max_surrogates, 0, MAX_RULES)
        check_count("max_competitors", self.max_competitors, 0, MAX_RULES)
        check_count("cv_repeats", self.cv_repeats, 1, _MAX_REPEATS)
        check_number("min_weight_leaf", self.min_weight_leaf, 0)
        check_number("level_penalty", self.level_penalty, 0, 1)
        if self.test_fraction is not None:
            check_number("test_fraction", self.test_fraction, 0, 1)
        if is_whole(self.cv):
            if self.cv < 0 or self.cv == 1:
                raise InputError(f"cv must be at least 2 folds, or 0 for none, not {self.cv}")
        elif isinstance(self.cv, type):
            name = self.cv.__name__
            raise InputError(f"cv must be a splitter such as {name}(), not the class {name} itself")
        elif isinstance(self.cv, str) or not (
            self.cv is None or hasattr(self.cv, "split") or isinstance(self.cv, Iterable)
        ):
            raise InputError(f"cv must be a number of folds, a splitter or None, not {self.cv!r}")
        if self.test_fraction and not (self.cv is None or is_whole(self.cv)):
            raise InputError("test_fraction cannot be combined with a splitter or folds as cv")
        if self.cv_repeats > 1 and not (is_whole(self.cv) and self.cv and not self.test_fraction):
            raise InputError("cv_repeats needs cv to be a number of folds, and no test_fraction")
        if not (self.n_jobs is None or (is_whole(self.n_jobs) and self.n_jobs != 0)):
            raise InputError(f"n_jobs must be a number of threads, or -1, not {self.n_jobs!r}")
        seed = self.random_state
        if not (seed is None or is_whole(seed) or isinstance(seed, np.random.RandomState)):
            raise InputError(f"random_state must be a whole number or None, not {seed!r}")


@dataclass(kw_only=True, eq=False, repr=False)
class RegressionSettings(Settings):
    criteria: ClassVar = {
        "squared_error": (arithmetic.SQUARED_ERROR, "squared"),
        "absolute_error": (arithmetic.ABSOLUTE_ERROR, "absolute"),
        "poisson": (arithmetic.POISSON, "counts"),
    }

    criterion: str = "squared_error"
    poisson_shrink: float = 1.0

    def _check(self) -> None:
        super()._check()
        check_number("poisson_shrink", self.poisson_shrink, 0)
        if 0 < self.poisson_shrink < 1e-30:
            raise InputError("poisson_shrink must be 0, for none, or at least 1e-30")


@dataclass(kw_only=True, eq=False, repr=False)
class ClassificationSettings(Settings):
    criteria: ClassVar = {
        "gini": (arithmetic.GINI, "classes"),
        "entropy": (arithmetic.ENTROPY, "classes"),
        "twoing": (arithmetic.TWOING, "classes"),
    }

    criterion: str = "gini"
    priors: Any = "data"
    costs: Any = None
    prune_by: str = "auto"

    def _check(self) -> None:
        super()._check()
        check_choice("prune_by", self.prune_by, PRUNINGS)


def draw_seed(random_state: Any) -> int:
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31 - 1))
    return secrets.randbits(64) if random_state is None else int(random_state)
