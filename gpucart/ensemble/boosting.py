"""Gradient boosting (Friedman 2001). Scores and residuals stay with the engine."""

from dataclasses import replace

import numpy as np

from gpucart.engine.base import Report
from gpucart.ensemble.growth import EnsembleGrowth
from gpucart.ensemble.importance import unseen_gains
from gpucart.ensemble.losses import BoostingLoss, FittedTree, loss_for
from gpucart.ensemble.model import Ensemble, History, boosted_outputs, first_scores
from gpucart.ensemble.sampling import RowDraws, weights_on
from gpucart.ensemble.stopping import Stopping, plan_stopping
from gpucart.errors import InputError
from gpucart.settings.ensembles import BoostingSettings
from gpucart.table.arrays import Array, namespace
from gpucart.table.sample import Sample
from gpucart.tree.packed import Packed
from gpucart.tree.packing import join, pack
from gpucart.tree.records import Grown

_DIVERGED = 2.0**230  # 1e12 times the largest target, in its units; squares would soon overflow


def grow_boosted(
    growth: EnsembleGrowth, rows: np.ndarray | None, report: Report, validation: Sample | None
) -> Ensemble:
    """Early stopping watches `validation`, or else holds out some of the rows."""
    plan = plan_stopping(growth, rows, has_validation=validation is not None)
    runs = [_Run(growth, *part, validation) for part in plan.parts]
    stages, losses = 1 + plan.refits, [_mean_losses(runs)]
    stopping = Stopping(plan, losses[0][-1])
    for rounds in range(1, plan.most_rounds + 1):
        for run in runs:
            run.advance()
        losses.append(_mean_losses(runs))
        report(rounds / plan.most_rounds / stages)
        if stopping.is_enough(rounds, losses[-1][-1]):
            break

    gains = np.sum([run.gains_after(stopping.rounds) for run in runs], axis=0)
    final = runs[0]
    if plan.refits:
        runs.clear()
        final = _Run(growth, rows, judges=False)
        for rounds in range(1, stopping.rounds + 1):
            final.advance()
            report((1 + rounds / stopping.rounds) / stages)
    train, *held_out = np.array(losses).T
    history = History(np.arange(len(train)), train, held_out[0] if held_out else train * np.nan)
    return final.ensemble(stopping.rounds, gains, history)


def _mean_losses(runs: list["_Run"]) -> np.ndarray:
    return np.mean([run.losses for run in runs], axis=0)


class _Run:
    """Boosting on some rows, a round at a time."""

    def __init__(
        self,
        growth: EnsembleGrowth,
        rows: np.ndarray | None,
        held_out: np.ndarray | None = None,
        validation: Sample | None = None,
        judges: bool = True,  # whether to find what the splits gain on unseen rows
    ) -> None:
        settings, engine, sample = growth.settings, growth.engine, growth.sample
        assert isinstance(settings, BoostingSettings)
        self._growth, self._rows, self._root = growth, rows, growth.root(rows)
        self._loss, self._rate = loss_for(growth.schema.target), float(settings.learning_rate)
        mean_weight = 1.0 if sample.w is None else sample.weight_of(sample.all_if_none(rows))
        mean_weight /= 1 if sample.w is None else self._root.n_rows
        self._penalty = float(settings.l2_regularization) * mean_weight

        start = self._loss.first_scores(self._root.estimate)
        parts = [rows] if held_out is None else [rows, held_out]
        self._tables = [_Scores(growth, self._loss, sample, start, parts)]
        if validation is not None:
            held_out = validation.all_if_none(validation.counted_rows())
            self._tables.append(
                _Scores(growth, self._loss, growth.folded(validation), start, [held_out])
            )
        self._held_out = None if held_out is None else engine.place(held_out)
        self._weight, self._draws, self._judges = weights_on(engine, sample, rows), None, judges
        if settings.subsample < 1:
            expected = settings.subsample * self._root.n_rows
            copies = growth.groups if growth.are_copies else None
            self._draws = RowDraws(engine, sample, rows, growth.seed, expected, False, copies)

        self._trees: list[Packed] = []
        self._outputs = boosted_outputs(len(start))
        self._gains = [np.zeros(sample.X.shape[1])]  # in all, after each tree
        self.losses = self._measure()  # on the training rows, and on any that are watched

    def advance(self) -> None:
        growth, tables, done = self._growth, self._tables, len(self._trees)
        drawn, weight = self._rows, self._weight
        if self._draws:
            drawn, weight = self._draws.draw(done // len(self._outputs))
        residuals = [tables[0].residuals(output) for output in self._outputs]
        jobs = [growth.job(done + i, drawn, target=r) for i, r in enumerate(residuals)]
        trees = growth.grower.grow_all(jobs)
        for output, fitted_to, grown in zip(self._outputs, residuals, trees, strict=True):
            leaves = [growth.engine.route(grown, table.sample.X) for table in tables]
            fitted = FittedTree(growth.loops, grown, leaves[0], fitted_to, weight)
            values = self._rate * self._loss.steps(fitted, tables[0].measured, self._penalty)
            if np.abs(values).max() > _DIVERGED:
                raise InputError("boosting diverged; lower learning_rate, or raise subsample")
            for table, reached in zip(tables, leaves, strict=True):
                table.scores[output] += growth.engine.place(values)[reached]
            tree, gains = pack(grown, len(self._gains[0]), values, output)
            if self._judges and (unseen := self._unseen_rows(weight)) is not None:
                watched = fitted_to if len(tables) == 1 else tables[-1].residuals(output)
                gains = self._gains_on(grown, unseen, leaves[-1], watched)
            self._trees.append(tree)
            self._gains.append(self._gains[-1] + gains)
        self.losses = self._measure()

    def _measure(self) -> np.ndarray:
        return np.concatenate([table.measure() for table in self._tables])

    def _unseen_rows(self, drawn_weight: Array) -> Array | None:
        """Those that are watched, or else those that this round did not draw."""
        if self._held_out is not None or not self._draws:
            return self._held_out
        is_left_out = drawn_weight == 0
        if self._weight is not None:
            is_left_out &= self._weight > 0
        return namespace(is_left_out).flatnonzero(is_left_out)

    def _gains_on(self, tree: Grown, rows: Array, leaves: Array, residuals: Array) -> np.ndarray:
        n_columns, w, xp = len(self._gains[0]), self._tables[-1].sample.w, namespace(leaves)
        if not len(rows):
            return np.zeros(n_columns)
        weight = xp.ones(len(rows)) if w is None else w[rows]
        leaves, terms = leaves[rows], (weight, weight * residuals[rows])
        weights, sums = (
            self._growth.loops.group_sums(leaves, len(tree.nodes), t, len(rows)) for t in terms
        )
        return unseen_gains(tree, tree.nodes["value"][:, None], weights, sums[:, None], n_columns)

    def gains_after(self, rounds: int) -> np.ndarray:
        return self._gains[rounds * len(self._outputs)]

    def ensemble(self, rounds: int, gains: np.ndarray, history: History) -> Ensemble:
        """The run is spent."""
        if not self._judges:  # the gains are other runs', which may have split on other columns
            gains = gains * (self.gains_after(rounds) > 0)
        del self._trees[rounds * len(self._outputs) :]
        trees = join(self._trees)
        unseen = not self._judges or self._held_out is not None or self._draws is not None
        return self._growth.ensemble(
            trees, gains, self._root, history=history, loss=self._loss, are_gains_unseen=unseen
        )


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
        self._truth = loss.truth(growth.engine, sample.y)
        members = list(map(sample.all_if_none, parts))
        part_of = np.full(len(sample.X), len(parts), np.int32)
        for part, rows in enumerate(members):
            part_of[rows] = part
        self._part_of, self._n_rows = growth.engine.place(part_of), sum(map(len, members))
        self._weight = sample.w
        if self._n_rows < len(sample.X):
            self._weight = weights_on(growth.engine, sample, np.concatenate(members))
        if sample.exposure is not None:  # a mean loss is by row, not by unit of exposure
            sample = replace(sample, w=sample.w / sample.exposure)
        self._totals = np.array(list(map(sample.weight_of, members)))

    def measure(self) -> np.ndarray:
        """Also brings `measured` and `residuals` up to date."""
        self.measured, losses = self._loss.measure(self._loops, self.scores, self._truth)
        if self._weight is not None:
            losses *= self._weight
        sums = self._loops.group_sums(self._part_of, len(self._totals) + 1, losses, self._n_rows)
        return sums[:-1] / self._totals

    def residuals(self, output: int) -> Array:
        return self._loss.residuals(self.measured, self.sample.y, output)
