"""How many rounds of boosting to keep, and which rows are held out to decide that."""

import itertools
import math
from dataclasses import dataclass, replace

import numpy as np

from gpucart.ensemble.growth import EnsembleGrowth
from gpucart.ensemble.sampling import weights_on
from gpucart.errors import InputError
from gpucart.settings.ensembles import BoostingSettings
from gpucart.table.arrays import to_host
from gpucart.validation.folds import LocalShuffler, deal_folds, deal_test_rows

_MOST_ROUNDS, _PATIENCE = 1000, 40  # unless the settings say
_BLIND_ROUNDS = 100  # where no row can be held out
# On fewer rows, or fewer events such as rows of the rarer class, the best round is mostly luck.
_ENOUGH_ROWS, _ENOUGH_EVENTS = 100, 50
_LEAST_LEARNING = 2.0  # rounds × learning rate, if the whole table has too few events

Part = tuple[np.ndarray | None, np.ndarray | None]  # rows to train on, and any to watch


@dataclass(frozen=True)
class StoppingPlan:
    parts: list[Part]  # each is boosted, and their losses are averaged
    most_rounds: int
    patience: int | None = None  # with none, all rounds are kept
    tol: float = 0.0
    least_rounds: int = 1
    refits: bool = False  # on all rows, once the number of rounds is known


def plan_stopping(
    growth: EnsembleGrowth, rows: np.ndarray | None, has_validation: bool
) -> StoppingPlan:
    settings = growth.settings
    assert isinstance(settings, BoostingSettings)
    plan = StoppingPlan([(rows, None)], int(settings.n_estimators or _MOST_ROUNDS))
    if not settings._stops_early:
        return plan
    plan = replace(plan, patience=settings.n_iter_no_change or _PATIENCE, tol=settings.tol)
    if has_validation:
        return plan

    sample, fraction = growth.sample, settings.validation_fraction
    weights = weights_on(growth.engine, sample, rows)
    among = replace(sample, y=to_host(sample.y), w=None if weights is None else to_host(weights))
    shuffler = LocalShuffler(among, growth.groups, growth.are_copies)
    y = among.y[sample.all_if_none(rows)]
    if shuffler.size < 2 and not settings.n_iter_no_change:
        return StoppingPlan(plan.parts, _BLIND_ROUNDS)
    n_events = growth.schema.target.count_events(y)
    enough = max(_ENOUGH_ROWS / len(y), _ENOUGH_EVENTS / max(n_events, 1))  # as a share of all
    n_folds = max(2, math.floor(1 / fraction + 0.5))
    n_parts = min(n_folds, math.ceil(enough / fraction)) if settings.refit else 1
    try:
        if n_parts > 1 and (folds := deal_folds(shuffler, n_folds, 1, growth.seed)):
            parts = list(itertools.islice(folds.repeats[0], n_parts))
        else:
            parts = [deal_test_rows(shuffler, fraction, growth.seed)]
    except InputError as error:
        cause = str(error).replace("test_fraction", "validation_fraction")
        raise InputError(f"early stopping cannot hold rows out: {cause}") from None
    if settings.refit and n_events < min(_ENOUGH_EVENTS, len(y) / 4):
        least = min(math.ceil(_LEAST_LEARNING / settings.learning_rate), plan.most_rounds)
        plan = replace(plan, least_rounds=least)
    return replace(plan, parts=parts, refits=bool(settings.refit))


class Stopping:
    """Which round to keep, and when to stop. Without early stopping it is always the latest."""

    def __init__(self, plan: StoppingPlan, first_loss: float) -> None:
        self.rounds, self._plan, self._margin = 0, plan, plan.tol * first_loss
        self._lowest, self._to_beat, self._last_progress = np.inf, first_loss, 0

    def is_enough(self, rounds: int, loss: float) -> bool:
        plan = self._plan
        if loss < self._lowest or rounds <= plan.least_rounds or not plan.patience:
            self.rounds, self._lowest = rounds, loss
        if loss < self._to_beat - self._margin:
            self._to_beat, self._last_progress = loss, rounds
        is_stalled = rounds - self._last_progress >= (plan.patience or np.inf)
        return is_stalled and rounds >= plan.least_rounds
