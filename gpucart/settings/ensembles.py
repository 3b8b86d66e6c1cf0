"""The settings of forests and boosting."""

import math
from dataclasses import dataclass
from typing import Any

from gpucart.checks import FLAG, count_or_share, is_whole, one_of, positive, real, whole
from gpucart.engine.arithmetic import SQUARED_ERROR
from gpucart.errors import InputError
from gpucart.settings.common import Settings
from gpucart.settings.declaration import setting
from gpucart.settings.tree import criteria_for
from gpucart.targets import BY_CRITERION, BY_LOSS, Target

ENSEMBLES, FORESTS, BOOSTING = "Forests and boosting", "Forests", "Boosting"  # topics


def _losses_for(task: str) -> list[str]:
    return [name for name, target in BY_LOSS.items() if target.task == task]


@dataclass(kw_only=True, eq=False, repr=False)
class EnsembleSettings(Settings):
    min_samples_split: int = 2
    cv: Any = None

    n_estimators: int = setting(100, whole(1, 1_000_000), ENSEMBLES)
    """Trees in a forest, or the most rounds of boosting.

    With more than two classes, a round grows a tree for each."""

    max_features: Any = setting(None, count_or_share("sqrt", "log2"), ENSEMBLES)
    """Columns that each node draws: a count, a share such as 0.5, sqrt or log2.

    `None` is all of them. If none that it drew can split a node, it draws as many more."""

    surrogates: str = setting("auto", one_of("auto", "needed", "all"), ENSEMBLES)
    """Find surrogates for all splits, or where training needs them; auto is all if small.

    They are needed for categories, and for columns with missing training values. Small is up to
    100,000 cells."""


@dataclass(kw_only=True, eq=False, repr=False)
class ForestSettings(EnsembleSettings):
    _model_name = "forest"

    criterion: str

    bootstrap: bool = setting(True, FLAG, FORESTS)
    """Whether each tree gets its own draw of the rows, with replacement, or else every row."""

    max_samples: Any = setting(None, count_or_share(), FORESTS)
    """The expected size of a tree's draw, as a count or a share. By default, the table's size."""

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
    max_features: Any = 1.0

    criterion: str = setting("squared_error", criteria_for("regression", in_forests=True))
    """The impurity or error that a split lowers. It settles what a leaf predicts."""


@dataclass(kw_only=True, eq=False, repr=False)
class ForestClassificationSettings(ForestSettings):
    max_features: Any = "sqrt"

    criterion: str = setting("gini", criteria_for("classification", in_forests=True))
    """The impurity or error that a split lowers. It settles what a leaf predicts."""


@dataclass(kw_only=True, eq=False, repr=False)
class BoostingSettings(EnsembleSettings):
    _model_name = "boosting"

    loss: str
    max_depth: int | None = 3
    # Without it, each round fits more of the noise in a category of many levels. With it, a real
    # effect only waits for later rounds, which a forest's trees do not have.
    level_penalty: float = 1.0

    learning_rate: float = setting(0.1, positive(2), BOOSTING)  # past 2, each round does harm
    """The share of each round's step that is taken.

    A fit whose residuals explode is refused."""

    subsample: float = setting(1.0, positive(1), BOOSTING)
    """Each row's chance of taking part in a round."""

    n_iter_no_change: int | None = setting(None, whole(1), BOOSTING)
    """Stop after this many rounds with no progress on held-out rows, and keep the best round."""

    validation_fraction: float = setting(0.1, positive(1), BOOSTING)
    """The share of the training rows that early stopping holds out and watches.

    `fit` also takes `validation=(X, y)` in its place."""

    tol: float = setting(1e-4, real(0, 1), BOOSTING)
    """The least fall in their loss that counts as progress, as a share of the initial loss."""

    @property
    def _target(self) -> Target:
        return BY_LOSS[self.loss]

    @property
    def _engine_criterion(self) -> int:
        return SQUARED_ERROR  # its trees fit residuals, whatever the target


@dataclass(kw_only=True, eq=False, repr=False)
class BoostingRegressionSettings(BoostingSettings):
    loss: str = setting("squared_error", one_of(*_losses_for("regression")))
    """What each round lowers."""


@dataclass(kw_only=True, eq=False, repr=False)
class BoostingClassificationSettings(BoostingSettings):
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
