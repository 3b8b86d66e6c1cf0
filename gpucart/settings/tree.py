"""The settings of a single tree."""

from dataclasses import dataclass
from typing import Any

from gpucart.checks import FLAG, Allowed, one_of, real, whole
from gpucart.engine.base import MAX_RULES
from gpucart.errors import InputError
from gpucart.settings.common import GROWING, Settings
from gpucart.settings.declaration import setting
from gpucart.targets import BY_CRITERION, Target
from gpucart.targets.classes import PRUNINGS

TARGET, CHOOSING = "What to predict", "Choosing the tree"  # topics
SELECTIONS = "optimal", "1se", "largest", "depth"


def criteria_for(task: str, in_forests: bool = False) -> Allowed:
    targets = {name: t for name, t in BY_CRITERION.items() if t.grows_forests or not in_forests}
    return one_of(*(name for name, target in targets.items() if target.task == task))


@dataclass(kw_only=True, eq=False, repr=False)
class TreeSettings(Settings):
    _model_name = "tree"

    criterion: str

    textbook: bool = setting(False, FLAG, GROWING)
    """Follow Breiman's method to the letter, as rpart does.

    It turns off every refinement in docs/method.md, and so usually predicts less well."""

    select: str = setting("optimal", one_of(*SELECTIONS), CHOOSING)
    """Which tree predicts: that of lowest test error, the 1-SE tree, the largest, or the largest
    cut at the best depth.

    With no test it is the largest."""

    max_competitors: int = setting(4, whole(0, MAX_RULES), GROWING)
    """Runner-up splits to record in each node."""

    forced_splits: Any = setting(None, Allowed("a column, (column, cut), or a dict of those"))
    """The first splits, by path: `""` for the root, then `"L"`, `"R"`, `"LL"` and so on.

    A cut is a number, a date, or the levels that go left."""

    penalties: Any = setting(None, Allowed("a dict of shares by column"))
    """The share, 0 to 1, by which a column's gains are marked down when splits compete.

    A column at 1 can still be a surrogate."""

    @property
    def _target(self) -> Target:
        return BY_CRITERION[self.criterion]


@dataclass(kw_only=True, eq=False, repr=False)
class PoissonSettings(TreeSettings):
    poisson_shrink: float = setting(1.0, real(0), TARGET, criterion="poisson")
    """The coefficient of variation of a gamma prior on the leaves' rates or hazard ratios; 0 for
    no shrinkage."""

    def _check(self) -> None:
        super()._check()
        if 0 < self.poisson_shrink < 1e-30:
            raise InputError("poisson_shrink must be 0, for none, or at least 1e-30")


@dataclass(kw_only=True, eq=False, repr=False)
class RegressionSettings(PoissonSettings):
    criterion: str = setting("squared_error", criteria_for("regression"))
    """The impurity or error that a split lowers. It settles what a leaf predicts."""

    shrink: str | None = setting(None, one_of("cv"), TARGET, criterion="squared_error")
    """With cv, pull each node's mean towards its ancestors', as far as tests best.

    It predicts a little better, often with far more leaves. `shrink_` is the strength chosen."""

    def _check(self) -> None:
        super()._check()
        if self.shrink and self.criterion != "squared_error":
            raise InputError("shrink goes with the criterion 'squared_error' only")


@dataclass(kw_only=True, eq=False, repr=False)
class ClassificationSettings(TreeSettings):
    criterion: str = setting("gini", criteria_for("classification"))
    """The impurity or error that a split lowers. It settles what a leaf predicts."""

    priors: Any = setting("data", Allowed("'data', 'equal', or a positive number per class"))
    """The classes' shares in the population: in the order of `classes_`, or as a dict by class."""

    costs: Any = setting(None, Allowed("a matrix, or a dict of dicts"))
    """`costs[true][predicted]`, with 0 on the diagonal. A mistake that is not listed costs 1."""

    prune_by: str = setting("auto", one_of(*PRUNINGS), TARGET)
    """For classes: what to prune by. auto is by impurity, unless there are costs.

    With costs or `textbook` it is by error, unless that leaves the bare root. `prune_by_` says
    which was used."""


@dataclass(kw_only=True, eq=False, repr=False)
class SurvivalSettings(PoissonSettings):
    criterion: str = setting("deviance", criteria_for("survival"))
    """The impurity or error that a split lowers. It settles what a leaf predicts."""

    min_samples_leaf: int = 15
