"""The settings of forests and boosting."""

import math
from dataclasses import dataclass, replace
from typing import Any

from gpucart.checks import FLAG, Allowed, count_or_share, is_whole, one_of, positive, real, whole
from gpucart.engine.arithmetic import SQUARED_ERROR
from gpucart.engine.base import MAX_RULES
from gpucart.errors import InputError
from gpucart.settings.common import GROWING, Settings
from gpucart.settings.declaration import setting
from gpucart.settings.tree import criteria_for
from gpucart.targets import BY_CRITERION, BY_LOSS, Target

ENSEMBLES, FORESTS, BOOSTING = "Forests and boosting", "Forests", "Boosting"  # topics
_TREES = whole(1, 1_000_000)
_SHARE = Allowed("a number between 0 and 1", lambda a: positive(1).accepts(a) and a < 1, float)
_STRENGTH = Allowed(
    "'oob', or a number from 0 to 1e15",
    lambda value: one_of("oob").accepts(value) or real(0, 1e15).accepts(value),
    count_or_share().from_text,
)
_BY_CLASS = Allowed(
    "'balanced', or a dict of weights by class",
    lambda value: hasattr(value, "items") or (isinstance(value, str) and value == "balanced"),
)


def _losses_for(task: str) -> list[str]:
    return [name for name, target in BY_LOSS.items() if target.task == task]


@dataclass(kw_only=True, eq=False, repr=False)
class EnsembleSettings(Settings):
    min_samples_split: int = 2
    cv: Any = None

    n_estimators: int | None = setting(100, _TREES, ENSEMBLES)
    """How many trees a forest grows, or rounds boosting grows if it is not to stop early."""

    max_features: Any = setting(0.5, count_or_share("sqrt", "log2").or_none(), ENSEMBLES)
    """Columns that each node draws: a count, a share such as 0.5, sqrt or log2.

    `None` is all of them. If none that it drew can split a node, it draws as many more."""

    max_surrogates: int | None = setting(None, whole(0, MAX_RULES), GROWING)  # type: ignore[assignment]
    """Stand-in splits to keep in each node, for rows that lack its variable.

    By default there are none, since a split learns a side for such rows. With `surrogates` or
    `textbook` there are 5."""

    surrogates: str = setting("auto", one_of("auto", "needed", "all"), ENSEMBLES)
    """Find surrogates for all splits, or where training needs them; auto goes by max_surrogates.

    They are needed for categories, and for columns with missing training values."""

    textbook: bool = setting(False, FLAG, GROWING)
    """Follow Breiman's method in each tree's splits, as a single tree does with this setting."""

    @property
    def _wants_bins(self) -> bool:
        return False

    @property
    def _most_surrogates(self) -> int:
        if self.max_surrogates is not None:
            return self.max_surrogates
        return Settings.max_surrogates if self.textbook or self.surrogates != "auto" else 0


@dataclass(kw_only=True, eq=False, repr=False)
class ClassEnsembleSettings:
    class_weight: Any = setting(None, _BY_CLASS)
    """Multiplies the weights of each class's training rows. balanced makes their totals equal.

    Test errors take no account of it."""


@dataclass(kw_only=True, eq=False, repr=False)
class ForestSettings(EnsembleSettings):
    _model_name = "forest"

    criterion: str
    n_estimators: int = 100
    min_samples_leaf: int = 2

    bootstrap: bool = setting(True, FLAG, FORESTS)
    """Whether each tree gets its own draw of the rows, with replacement, or else every row."""

    max_samples: Any = setting(None, count_or_share(), FORESTS)
    """The expected size of a tree's draw, as a count or a share. By default, the table's size."""

    leaf_shrink: Any = setting("oob", _STRENGTH, FORESTS)
    """How strongly leaves are pulled towards their ancestors: in rows, or oob to choose that.

    oob is 0 with no bootstrap, or with over 8 classes. `leaf_shrink_` says what was used."""

    oob_score: bool = setting(False, FLAG)
    """Whether to score each row with the trees that did not draw it.

    That gives `oob_score_`, and `oob_prediction_` or `oob_decision_function_`."""

    @property
    def _target(self) -> Target:
        return BY_CRITERION[self.criterion]

    def _check(self) -> None:
        super()._check()
        if not self.bootstrap and (self.oob_score or self.max_samples is not None):
            name = "oob_score" if self.oob_score else "max_samples"
            raise InputError(f"{name} needs the bootstrap, without which no row is left out")


@dataclass(kw_only=True, eq=False, repr=False)
class ForestRegressionSettings(ForestSettings):
    criterion: str = setting("squared_error", criteria_for("regression", in_forests=True))
    """The impurity or error that a split lowers. It settles what a leaf predicts."""


@dataclass(kw_only=True, eq=False, repr=False)
class ForestClassificationSettings(ClassEnsembleSettings, ForestSettings):
    criterion: str = setting("gini", criteria_for("classification", in_forests=True))
    """The impurity or error that a split lowers. It settles what a leaf predicts."""


@dataclass(kw_only=True, eq=False, repr=False)
class BoostingSettings(EnsembleSettings):
    _model_name = "boosting"

    loss: str
    max_depth: int | None = 5
    min_samples_leaf: int = 5

    n_estimators: int | None = setting(None, _TREES, ENSEMBLES)
    """How many trees to grow, a round each, or with `n_iter_no_change` the most.

    By default, early stopping chooses among 1,000 rounds. With more than two classes, a round
    grows a tree for each."""

    learning_rate: float = setting(0.07, positive(2), BOOSTING)  # past 2, each round does harm
    """The share of each round's step that is taken.

    A fit whose residuals explode is refused."""

    l2_regularization: float = setting(5.0, real(0, 10**9), BOOSTING)
    """Shortens a leaf's step, the more the less its rows tell: G / (H + this), in Newton's terms.

    It is in units of the mean weight."""

    subsample: float = setting(0.8, positive(1), BOOSTING)
    """Each row's chance of taking part in a round."""

    exact: bool = setting(False, FLAG, BOOSTING)
    """Try every cut, as one tree does, and not just the edges of 255 bins. It is much slower."""

    n_iter_no_change: int | None = setting(None, whole(1), BOOSTING)
    """Stop after this many rounds with no progress on held-out rows, and keep the best round.

    By default that is 40, or if `n_estimators` is given, there is no early stopping."""

    validation_fraction: float = setting(0.2, positive(1), BOOSTING)
    """The share of the training rows that early stopping holds out and watches.

    `fit` also takes `validation=(X, y)` in its place."""

    tol: float = setting(1e-4, real(0, 1), BOOSTING)
    """The least fall in their loss that counts as progress, as a share of the initial loss."""

    refit: bool = setting(True, FLAG, BOOSTING)
    """Whether to start again on all training rows, once early stopping has chosen the rounds."""

    @property
    def _wants_bins(self) -> bool:
        return not (self.exact or self.textbook)

    @property
    def _stops_early(self) -> bool:
        return self.n_estimators is None or self.n_iter_no_change is not None

    @property
    def _target(self) -> Target:
        target = BY_LOSS[self.loss]
        given: dict[str, Any] = {name: float(getattr(self, name)) for name in target.parameters}
        return replace(target, **given)

    @property
    def _engine_criterion(self) -> int:
        return SQUARED_ERROR  # its trees fit residuals, whatever the target


@dataclass(kw_only=True, eq=False, repr=False)
class BoostingRegressionSettings(BoostingSettings):
    loss: str = setting("squared_error", one_of(*_losses_for("regression")))
    """What each round lowers. It settles whether the model predicts means, rates or quantiles."""

    power: float = setting(1.5, real(1, 2), BOOSTING, criterion="tweedie")
    """For the tweedie loss: the power of the mean that the variance grows with, from 1 to 2."""

    alpha: float = setting(0.9, _SHARE, BOOSTING, criterion="quantile")
    """For the quantile loss: the share of rows that should lie below the prediction."""


@dataclass(kw_only=True, eq=False, repr=False)
class BoostingClassificationSettings(ClassEnsembleSettings, BoostingSettings):
    loss: str = setting("log_loss", one_of(*_losses_for("classification")))
    """What each round lowers."""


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
