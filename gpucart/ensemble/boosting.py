"""Gradient boosting (Friedman 2001). Scores and residuals stay with the engine."""

from dataclasses import replace

import numpy as np

from gpucart.engine.base import Report
from gpucart.ensemble.growth import EnsembleGrowth
from gpucart.ensemble.losses import LOSSES, BoostingLoss
from gpucart.ensemble.model import Ensemble, History, boosted_outputs, first_scores
from gpucart.ensemble.sampling import RowDraws, weights_on
from gpucart.errors import InputError
from gpucart.settings.ensembles import BoostingSettings
from gpucart.table.arrays import Array, to_host
from gpucart.table.sample import Sample
from gpucart.tree.packed import Packed
from gpucart.tree.packing import join, pack
from gpucart.validation.folds import LocalShuffler, deal_test_rows

_DIVERGED = 2.0**230  # 1e12 times the largest target, in its units; squares would soon overflow


def grow_boosted(
    growth: EnsembleGrowth, rows: np.ndarray | None, report: Report, validation: Sample | None
) -> Ensemble:
    """Early stopping watches `validation`, or else holds out some of the rows."""
    settings, engine, sample = growth.settings, growth.engine, growth.sample
    assert isinstance(settings, BoostingSettings)
    parts: list[np.ndarray | None] = [rows]
    if settings.n_iter_no_change and validation is None:
        parts = list(_hold_out(growth, rows, settings.validation_fraction))
    rows, root = parts[0], growth.root(parts[0])
    loss = LOSSES[settings.loss]
    start = loss.first_scores(root.estimate)
    tables = [_Scores(growth, loss, sample, start, parts)]
    if validation is not None:
        tables.append(_Scores(growth, loss, validation, start, [validation.counted_rows()]))
    drawn, weight, draws = rows, weights_on(engine, sample, rows), None
    if settings.subsample < 1:
        expected = settings.subsample * root.n_rows
        draws = RowDraws(engine, sample, rows, growth.seed, expected, with_replacement=False)

    trees: list[Packed] = []
    outputs, gains = boosted_outputs(len(start)), np.zeros(sample.X.shape[1])
    losses = [np.concatenate([table.measure() for table in tables])]
    stopping = _EarlyStopping(settings, losses[0][-1], gains)
    for number in range(settings.n_estimators):
        if draws:
            drawn, weight = draws.draw(number)
        residuals = [tables[0].residuals(output) for output in outputs]
        jobs = [growth.job(len(trees) + i, drawn, target=r) for i, r in enumerate(residuals)]
        for output, job, grown in zip(outputs, jobs, growth.grower.grow_all(jobs), strict=True):
            leaves = [engine.route(grown, table.sample.X) for table in tables]
            steps = loss.steps(growth.loops, grown, leaves[0], job.target, weight, len(start))
            values = float(settings.learning_rate) * steps
            if np.abs(values).max() > _DIVERGED:
                raise InputError("boosting diverged; lower learning_rate, or raise subsample")
            for table, reached in zip(tables, leaves, strict=True):
                table.scores[output] += engine.place(values)[reached]
            tree, more = pack(grown, len(gains), values, output)
            trees.append(tree)
            gains = gains + more
        losses.append(np.concatenate([table.measure() for table in tables]))
        report((number + 1) / settings.n_estimators)
        if stopping.is_enough(number + 1, losses[-1][-1], gains):
            break

    del trees[stopping.rounds * len(outputs) :]
    train, *held_out = np.array(losses).T
    history = History(np.arange(len(train)), train, held_out[0] if held_out else train * np.nan)
    return growth.ensemble(join(trees), stopping.gains, root, history=history, loss=loss)


class _Scores:
    """A table's running scores, and the mean loss in some parts of it."""

    def __init__(
        self,
        growth: EnsembleGrowth,
        loss: BoostingLoss,
        sample: Sample,
        start: np.ndarray,
        parts: list[np.ndarray | None],
    ) -> None:
        self.sample, self._loops, self._loss = sample, growth.loops, loss
        self.scores = first_scores(growth.engine, start, sample.X)
        members = list(map(sample.all_if_none, parts))
        part_of = np.full(len(sample.X), len(parts), np.int32)
        for part, rows in enumerate(members):
            part_of[rows] = part
        self._part_of, self._n_rows = growth.engine.place(part_of), sum(map(len, members))
        self._weight = sample.w
        if self._n_rows < len(sample.X):
            self._weight = weights_on(growth.engine, sample, np.concatenate(members))
        self._totals = np.array(list(map(sample.weight_of, members)))

    def measure(self) -> np.ndarray:
        """Also brings `residuals` up to date."""
        self._measured, losses = self._loss.measure(self._loops, self.scores, self.sample.y)
        if self._weight is not None:
            losses *= self._weight
        sums = self._loops.group_sums(self._part_of, len(self._totals) + 1, losses, self._n_rows)
        return sums[:-1] / self._totals

    def residuals(self, output: int) -> Array:
        return self._loss.residuals(self._measured, self.sample.y, output)


class _EarlyStopping:
    """Which round to keep, and when to stop. Without early stopping it is always the latest."""

    def __init__(self, settings: BoostingSettings, first_loss: float, gains: np.ndarray) -> None:
        self.rounds, self.gains = 0, gains
        self._patience, self._margin = settings.n_iter_no_change, settings.tol * first_loss
        self._lowest, self._to_beat, self._last_progress = np.inf, first_loss, 0

    def is_enough(self, rounds: int, loss: float, gains: np.ndarray) -> bool:
        if loss < self._lowest or not self._patience:
            self.rounds, self.gains, self._lowest = rounds, gains, loss
        if loss < self._to_beat - self._margin:
            self._to_beat, self._last_progress = loss, rounds
        return rounds - self._last_progress >= (self._patience or np.inf)


def _hold_out(
    growth: EnsembleGrowth, rows: np.ndarray | None, fraction: float
) -> tuple[np.ndarray, np.ndarray]:
    sample = growth.sample
    weights = weights_on(growth.engine, sample, rows)
    among = replace(sample, y=to_host(sample.y), w=None if weights is None else to_host(weights))
    try:
        return deal_test_rows(LocalShuffler(among, growth.groups), fraction, growth.seed)
    except InputError as error:
        cause = str(error).replace("test_fraction", "validation_fraction")
        raise InputError(f"early stopping cannot hold rows out: {cause}") from None
