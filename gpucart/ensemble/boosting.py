"""Gradient boosting (Friedman 2001). Scores and residuals stay with the engine."""

from dataclasses import replace

import numpy as np

from gpucart.engine.base import Report
from gpucart.ensemble.boosted_trees import BoostedTree, BoostedTrees
from gpucart.ensemble.growth import EnsembleGrowth
from gpucart.ensemble.losses import BoostingLoss, FittedTree, loss_for
from gpucart.ensemble.model import Ensemble, History, boosted_outputs, first_scores
from gpucart.ensemble.monotone import ordered_steps
from gpucart.ensemble.rounds import RoundGrower
from gpucart.ensemble.sampling import Tosses, weights_on
from gpucart.ensemble.stopping import Stopping, plan_stopping
from gpucart.errors import InputError
from gpucart.settings.ensembles import BoostingSettings
from gpucart.table.arrays import Array, namespace
from gpucart.table.sample import Sample
from gpucart.tree.records import Grown

_DIVERGED = 2.0**230  # 1e12 times the largest target, in its units; squares would soon overflow


def grow_boosted(
    growth: EnsembleGrowth, rows: np.ndarray | None, report: Report, validation: Sample | None
) -> Ensemble:
    """Early stopping watches `validation`, or else holds out some of the rows."""
    plan = plan_stopping(growth, rows, has_validation=validation is not None)
    grower = RoundGrower(growth, rows)
    runs = [_Run(growth, grower, *part, validation) for part in plan.parts]
    stages, losses = 1 + plan.refits, [_mean_losses(runs)]
    stopping = Stopping(plan, losses[0][-1])
    for rounds in range(1, plan.most_rounds + 1):
        for run in runs:
            run.advance()
        losses.append(_mean_losses(runs))
        report(rounds / plan.most_rounds / stages)
        is_enough = stopping.is_enough(rounds, losses[-1][-1])
        for run in runs:
            run.trees.keep(stopping.rounds)
        if is_enough:
            break

    gains = np.sum([run.trees.gains() for run in runs], axis=0)
    final = runs[0]
    if plan.refits:
        runs.clear()
        final = _Run(growth, grower, rows, judges=False)
        for rounds in range(1, stopping.rounds + 1):
            final.advance(measures_loss=False)
            final.trees.keep(rounds)
            report((1 + rounds / stopping.rounds) / stages)
    train, *held_out = np.array(losses).T
    history = History(np.arange(len(train)), train, held_out[0] if held_out else train * np.nan)
    return final.ensemble(gains, history)


def _mean_losses(runs: list["_Run"]) -> np.ndarray:
    return sum((run.losses for run in runs[1:]), runs[0].losses) / len(runs)


class _Run:
    """Boosting on some rows, a round at a time."""

    def __init__(
        self,
        growth: EnsembleGrowth,
        grower: RoundGrower,
        rows: np.ndarray | None,
        held_out: np.ndarray | None = None,
        validation: Sample | None = None,
        judges: bool = True,  # whether to find what the splits gain on unseen rows
    ) -> None:
        settings, engine, sample = growth.settings, growth.engine, growth.sample
        assert isinstance(settings, BoostingSettings)
        self._growth, self._grower, self._root = growth, grower, growth.root(rows)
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
        self._held_out = None if held_out is None else engine.place(held_out.astype(np.int64))
        self._draws, self._judges = None, judges
        if settings.subsample < 1:
            expected = settings.subsample * self._root.n_rows
            copies = growth.groups if growth.are_copies else None
            self._draws = Tosses(engine, sample, rows, growth.seed, expected, copies)

        self._members = None
        if rows is not None:
            self._members = engine.place(np.bincount(rows, minlength=len(sample.X)) > 0)
        self._outputs, self._rounds = boosted_outputs(len(start)), 0
        self.trees = BoostedTrees(sample.X.shape[1], len(self._outputs))
        self.losses = self._measure()  # on the training rows, and on any that are watched

    def advance(self, measures_loss: bool = True) -> None:
        growth, (table, *watched) = self._growth, self._tables
        drawn = self._draws.draw(self._rounds) if self._draws else self._members
        unseen = self._unseen_rows(drawn) if self._judges else None
        residuals = [table.residuals(output) for output in self._outputs]
        trees = self._grower.grow(self._rounds * len(residuals), residuals, drawn)
        for output, fitted_to, (grown, leaves) in zip(self._outputs, residuals, trees, strict=True):
            fitted = FittedTree(
                growth.loops,
                grown,
                leaves,
                fitted_to,
                table.sample.w,
                drawn,
                growth.settings.textbook,
            )
            steps = self._loss.steps(fitted, table.measured, self._penalty)
            values = self._rate * ordered_steps(grown, *steps, growth.constraints)
            if np.abs(values).max() > _DIVERGED:
                raise InputError("boosting diverged; lower learning_rate, or raise subsample")
            growth.loops.add_leaves(values, leaves, table.scores[output])
            judged = leaves, fitted_to
            for other in watched:
                judged = growth.engine.route(grown, other.sample.X), other.residuals(output)
                growth.loops.add_leaves(values, judged[0], other.scores[output])
            sums = None if unseen is None else self._sums_on(grown, unseen, *judged)
            self.trees.add(BoostedTree(grown, values, output, sums))
        self._rounds += 1
        if measures_loss:
            self.losses = self._measure()
        else:
            table.update()

    def _measure(self) -> np.ndarray:
        return np.concatenate([table.measure() for table in self._tables])

    def _unseen_rows(self, drawn: Array) -> Array | None:
        """Those that are watched, or else those that this round did not draw."""
        if self._held_out is not None or not self._draws:
            return self._held_out
        is_left_out = ~drawn if self._members is None else self._members & ~drawn
        return namespace(drawn).flatnonzero(is_left_out)

    def _sums_on(self, tree: Grown, rows: Array, leaves: Array, residuals: Array) -> np.ndarray:
        """These rows' weights and weighted residuals, by leaf."""
        w, sum_by = self._tables[-1].sample.w, self._growth.loops.group_sums
        if not len(rows):
            return np.zeros((2, len(tree.nodes)))
        leaves, residuals = leaves[rows], residuals[rows]
        weight = namespace(leaves).ones(len(rows)) if w is None else w[rows]
        terms = weight, residuals if w is None else weight * residuals
        return np.array([sum_by(leaves, len(tree.nodes), term, len(rows)) for term in terms])

    def ensemble(self, gains: np.ndarray, history: History) -> Ensemble:
        """The run is spent."""
        if not self._judges:  # the gains are other runs', which may have split on other columns
            gains = gains * (self.trees.gains() > 0)
        trees = self.trees.packed()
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

    def update(self) -> Array:
        """Bring `measured` and `residuals` up to date. Returns each row's loss."""
        self.measured, losses = self._loss.measure(self._loops, self.scores, self._truth)
        return losses

    def measure(self) -> np.ndarray:
        losses = self.update()
        if self._weight is not None:
            losses *= self._weight
        sums = self._loops.group_sums(self._part_of, len(self._totals) + 1, losses, self._n_rows)
        return sums[:-1] / self._totals

    def residuals(self, output: int) -> Array:
        return self._loss.residuals(self.measured, self.sample.y, output)
