"""The settings of forests and boosting. The estimators inherit them, and document them."""

import inspect
import math
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar, Literal

import numpy as np

from gpucart.checks import check_choice, check_count, is_whole
from gpucart.errors import InputError
from gpucart.settings.tree import ClassificationSettings, RegressionSettings, Settings
from gpucart.table.sample import TargetKind

Kind = Literal["forest", "boosting"]

SURROGATES = ("auto", "needed", "all")
_MAX_ROUNDS = 1_000_000


@dataclass(kw_only=True, eq=False, repr=False)  # scikit-learn supplies the rest
class EnsembleSettings:
    _kind: ClassVar[Kind]
    _target: ClassVar[TargetKind]
    _tree_kind: ClassVar[type[Settings]] = RegressionSettings

    n_estimators: int = 100
    max_depth: int | None = None
    min_samples_split: int = 2
    min_samples_leaf: int = 1
    min_weight_leaf: float = 0.0
    max_features: Any = None
    max_surrogates: int = 5
    surrogates: str = "auto"
    categorical_features: Any = None
    level_penalty: float = 0.0
    device: str = "auto"
    n_jobs: int | None = -1
    random_state: Any = 0

    def _of_trees(self) -> Settings:
        """The settings that each tree is grown with."""
        names = inspect.signature(self._tree_kind).parameters
        shared: Any = {name: getattr(self, name) for name in names if hasattr(self, name)}
        return self._tree_kind(**shared | {"cv": None, "max_competitors": 0})

    def _check(self) -> None:
        """Refuse, before any work starts, what can be judged without the data."""
        self._of_trees()._check()
        check_count("n_estimators", self.n_estimators, 1, _MAX_ROUNDS)
        check_choice("surrogates", self.surrogates, SURROGATES)
        if not (isinstance(self.max_features, str) and self.max_features in ("sqrt", "log2")):
            _check_amount("max_features", self.max_features, "'sqrt', 'log2', ")


@dataclass(kw_only=True, eq=False, repr=False)
class ForestSettings(EnsembleSettings):
    _kind: ClassVar = "forest"

    bootstrap: bool = True
    max_samples: Any = None
    oob_score: bool = False

    def _check(self) -> None:
        super()._check()
        _check_amount("max_samples", self.max_samples)
        for name in ("bootstrap", "oob_score"):
            if not isinstance(value := getattr(self, name), bool | np.bool_):
                raise InputError(f"{name} must be True or False, not {value!r}")
        if not self.bootstrap and (self.oob_score or self.max_samples is not None):
            name = "oob_score" if self.oob_score else "max_samples"
            raise InputError(f"{name} needs the bootstrap, without which no row is left out")


@dataclass(kw_only=True, eq=False, repr=False)
class ForestRegressionSettings(ForestSettings):
    _target: ClassVar = "squared"

    criterion: str = "squared_error"
    max_features: Any = 1.0

    def _check(self) -> None:
        check_choice("in a forest, criterion", self.criterion, ("squared_error",))
        super()._check()


@dataclass(kw_only=True, eq=False, repr=False)
class ForestClassificationSettings(ForestSettings):
    _target: ClassVar = "classes"
    _tree_kind: ClassVar = ClassificationSettings

    criterion: str = "gini"
    max_features: Any = "sqrt"


@dataclass(kw_only=True, eq=False, repr=False)
class BoostingSettings(EnsembleSettings):
    _kind: ClassVar = "boosting"

    loss: str
    learning_rate: float = 0.1
    max_depth: int | None = 3
    # Without it, each round fits more of the noise in a category of many levels. With it, a real
    # effect only waits for later rounds, which a forest's trees do not have.
    level_penalty: float = 1.0
    subsample: float = 1.0
    n_iter_no_change: int | None = None
    validation_fraction: float = 0.1
    tol: float = 1e-4

    def _check(self) -> None:
        super()._check()
        check_choice(
            "loss", self.loss, ("log_loss" if self._target == "classes" else "squared_error",)
        )
        _check_positive("learning_rate", self.learning_rate, 2)  # past 2, each round does harm
        _check_positive("subsample", self.subsample, 1)
        _check_positive("validation_fraction", self.validation_fraction, 1)
        if self.n_iter_no_change is not None:
            check_count("n_iter_no_change", self.n_iter_no_change, 1)
        if not _is_between(self.tol, 0, 1):
            raise InputError(f"tol is a share of the initial loss, from 0 to 1, not {self.tol!r}")


@dataclass(kw_only=True, eq=False, repr=False)
class BoostingRegressionSettings(BoostingSettings):
    _target: ClassVar = "squared"

    loss: str = "squared_error"


@dataclass(kw_only=True, eq=False, repr=False)
class BoostingClassificationSettings(BoostingSettings):
    _target: ClassVar = "classes"

    loss: str = "log_loss"


# By kind, and whether the target is a class.
KINDS: dict[tuple[str, bool], type[EnsembleSettings]] = {
    ("forest", False): ForestRegressionSettings,
    ("forest", True): ForestClassificationSettings,
    ("boosting", False): BoostingRegressionSettings,
    ("boosting", True): BoostingClassificationSettings,
}


def columns_drawn(max_features: Any, n_columns: int) -> int:
    if isinstance(max_features, str):
        return max(
            1, math.isqrt(n_columns) if max_features == "sqrt" else int(math.log2(n_columns))
        )
    return max(1, int(amount_of("max_features", max_features, n_columns, "predictors")))


def amount_of(name: str, value: Any, total: int, what: str) -> float:
    """As in scikit-learn: a whole number is a count, a float is a share, and None is all."""
    if not is_whole(value):
        return total * (1.0 if value is None else float(value))
    if value > total:
        raise InputError(f"{name} is {value:,}, but the number of {what} is {total:,}")
    return int(value)


def _check_amount(name: str, value: Any, words: str = "") -> None:
    if not (value is None or ((is_whole(value) or _is_between(value, 0, 1)) and value > 0)):
        raise InputError(
            f"{name} must be {words}a count, or a share above 0 and at most 1.0, not {value!r}"
        )


def _check_positive(name: str, value: Any, most: float) -> None:
    if not (_is_between(value, 0, most) and value > 0):
        raise InputError(f"{name} must be a number above 0 and at most {most}, not {value!r}")


def _is_between(value: Any, least: float, most: float) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and least <= float(value) <= most
