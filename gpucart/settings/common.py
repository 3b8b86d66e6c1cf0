"""The settings of every model. The estimators inherit them."""

import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from gpucart.checks import FLAG, Allowed, is_whole, real, whole
from gpucart.engine.base import MAX_RULES
from gpucart.engine.choice import check_device
from gpucart.errors import InputError
from gpucart.settings.declaration import declarations, setting
from gpucart.targets import Target

GROWING, TESTING, ENGINE = "Growing", "Testing", "Engine"  # topics

_THREADS = Allowed("a number of threads, or -1", lambda n: is_whole(n) and n != 0, int)
_SEED = Allowed(
    "a whole number or None", lambda s: is_whole(s) or isinstance(s, np.random.RandomState), int
)


@dataclass(kw_only=True, eq=False, repr=False)  # scikit-learn supplies the rest
class Settings:
    _model_name: ClassVar[str]  # "tree", "forest" or "boosting"

    max_depth: int | None = setting(None, whole(0), GROWING)
    """The depth at which to stop splitting, if any. The root has depth 0."""

    min_samples_split: int = setting(10, whole(2), GROWING)
    """Nodes with fewer rows are not split.

    In an ensemble a row counts once, however often it was drawn."""

    min_samples_leaf: int = setting(1, whole(1), GROWING)
    """The fewest rows on either side of a split, among those that have its variable."""

    min_weight_leaf: float = setting(0.0, real(0), GROWING)
    """The least weight on either side of a split. With an exposure, it is weight × exposure."""

    max_surrogates: int = setting(5, whole(0, MAX_RULES), GROWING)
    """Stand-in splits to keep in each node, for rows that lack its variable."""

    level_penalty: float = setting(0.0, real(0, 1), GROWING)
    """How far to mark down a category that has many levels in a node, from 0 to 1.

    It comes on top of the charge for noise that every category pays, so it is seldom needed. Above
    0, a large category is searched anew in each node, and gets no grades."""

    monotonic_cst: Any = setting(None, Allowed("1, -1 or 0 for each column, or a dict of those"))
    """Columns with which the prediction may only rise (1) or only fall (-1).

    For two classes, the prediction is the probability of the second in `classes_`."""

    categorical_features: Any = setting(None, Allowed("names, positions or a mask"))
    """Numeric columns to treat as categories. Text, boolean and categorical ones always are.

    An integer is always a position; the column labelled 2021 is `"2021"`."""

    missing_values: Any = setting(None, Allowed("a list of values, or a dict of those by column"))
    """Codes such as -999 or `"?"` that mean missing, here and in every table that is scored.

    A list applies to the target too, whose rows with such a code are left out."""

    cv: Any = setting(10, Allowed("a number of folds, a splitter, a fold per row, pairs or None"))
    """How to cross-validate. Pairs hold the rows to train on and to test, which may not overlap.

    With fewer rows than folds, each row is held out alone. `None` means no test."""

    cv_repeats: int = setting(1, whole(1, 1000), TESTING)
    """How many times to deal new folds."""

    test_fraction: float | None = setting(None, real(0, 1), TESTING)
    """Hold out this share of the rows as a test sample, in place of folds.

    `cv` must then be a number or `None`. Whole groups are taken in shuffled order, to come close
    to that share."""

    group_copies: bool = setting(True, FLAG, TESTING)
    """Hold out a row together with its exact copies, if there are too many for chance.

    Given groups, folds or test samples are left as they are."""

    random_state: Any = setting(0, _SEED.or_none(), TESTING)
    """Shuffles the rows into folds or the test fraction, and decides an ensemble's draws.

    Classes keep their shares in the folds, unless there are groups."""

    device: str = setting("auto", Allowed("'auto', 'numpy', 'cpu', 'cuda' or 'cuda:N'"), ENGINE)
    """The engine: auto, numpy, cpu, cuda or cuda:N. It never changes the result.

    `device_` says which was used."""

    n_jobs: int | None = setting(-1, _THREADS.or_none(), ENGINE)
    """Threads of the CPU engine; -1 uses all cores."""

    @property
    def _target(self) -> Target:
        raise NotImplementedError

    @property
    def _most_surrogates(self) -> int:
        return self.max_surrogates

    @property
    def _engine_criterion(self) -> int:
        return self._target.criteria[vars(self)["criterion"]]

    @property
    def _is_textbook(self) -> bool:
        return bool(getattr(self, "textbook", False))

    def _check(self) -> None:
        """Refuse, before any work starts, what can be judged without the data."""
        for name, declared in declarations(type(self)).items():
            declared.allowed.check(name, getattr(self, name))
        check_device(self.device)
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


def draw_seed(random_state: Any) -> int:
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31 - 1))
    return secrets.randbits(64) if random_state is None else int(random_state)
