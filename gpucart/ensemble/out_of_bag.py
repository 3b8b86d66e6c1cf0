"""What a forest learns from the rows that each tree did not draw."""

import threading
from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np

from gpucart.compile_late import compiled_when_due
from gpucart.engine.draws import luck_of, seed_key
from gpucart.ensemble.growth import EnsembleGrowth
from gpucart.ensemble.importance import unseen_gains
from gpucart.ensemble.model import History, Root, first_scores
from gpucart.ensemble.sampling import RowDraws, WeightedBootstrap
from gpucart.ensemble.shrinkage import Outline, shrunk_means
from gpucart.table.arrays import Array, namespace, on_device, to_host
from gpucart.targets.accuracy import TestErrors
from gpucart.tree.packed import Packed
from gpucart.tree.records import Grown
from gpucart.validation.metrics import HeldOutTargets

OUT_OF_BAG = "out-of-bag rows"
_JURY_ROWS = 1 << 15  # at most, so that its cost does not grow with the table
_JURY_STREAM = 0x6A757279  # keeps its choice apart from the folds and the draws
_COMPILE_FROM = 2_000_000  # additions; interpreting this many takes as long as loading Numba


class Verdict(NamedTuple):
    """On one tree."""

    gains: np.ndarray  # by column
    jurors: np.ndarray  # those that it did not draw
    leaves: np.ndarray  # by juror: its row of the estimates
    estimates: np.ndarray  # (leaves that jurors reach, outputs, strengths)


class Jury:
    """Some of the training rows, which judge importance and each strength of shrinkage.

    A rare class, or the rows with an event, get as many places as the others.
    """

    def __init__(
        self,
        growth: EnsembleGrowth,
        rows: np.ndarray | None,
        draws: RowDraws,
        strengths: np.ndarray,
    ) -> None:
        sample, self._growth, self._strengths = growth.sample, growth, strengths
        rows = sample.all_if_none(rows)
        y, chance = to_host(sample.y)[rows], np.ones(len(rows))
        if len(rows) > _JURY_ROWS:
            counts = np.bincount(strata := growth.schema.target.strata(y))
            chance = np.minimum(_JURY_ROWS / np.count_nonzero(counts) / counts[strata], 1.0)
        luck = luck_of(seed_key(growth.seed + _JURY_STREAM), np.arange(len(rows), dtype=np.uint64))
        chosen = luck < chance * 2.0**53
        rows, self._y = rows[chosen], y[chosen]
        self._w = (1.0 if sample.w is None else to_host(sample.w)[rows]) / chance[chosen]
        self._w_by_tree = self._w
        if isinstance(draws, WeightedBootstrap):  # heavy rows are left out less often
            self._w_by_tree = self._w / draws.chance_left_out(1)[rows]
        self._rows, self._X = growth.engine.place(rows), growth.as_if_new()
        self._places = self._rows.astype(np.intp)  # NumPy would convert them for each tree
        # A GPU's memory is budgeted for one tree beside those that are growing.
        self._turn = threading.Lock() if on_device(self._X) else nullcontext()
        self._sums = np.zeros((len(rows), sample.n_classes or 1, len(strengths)))
        self._times = np.zeros(len(rows))

    def left_out(self, drawn_weight: Array) -> Array:
        return namespace(drawn_weight).flatnonzero((drawn_weight == 0)[self._places])

    def verdict(self, tree: Grown, outline: Outline, left_out: Array) -> Verdict:
        """Any thread may work it out."""
        engine, jurors, leaves = self._growth.engine, np.empty(0, np.int64), np.empty(0, np.int32)
        if len(left_out):
            with self._turn, engine.on_this_thread():
                jurors = to_host(left_out)
                leaves = to_host(engine.route(tree, self._X, self._rows[left_out]))
        y, w, (n_nodes, n_classes) = (
            self._y[jurors],
            self._w_by_tree[jurors],
            tree.class_weight.shape,
        )
        if n_classes:
            means = tree.class_weight / tree.nodes["weight"][:, None]
            cells = leaves.astype(np.int64) * n_classes + y.astype(np.int64)
            sums = np.bincount(cells, w, means.size).reshape(means.shape)
        else:
            means, sums = tree.nodes["value"][:, None], np.bincount(leaves, w * y, n_nodes)[:, None]
        weights = np.bincount(leaves, w, n_nodes).astype(float, copy=False)
        sums, n_columns = sums.astype(float, copy=False), self._growth.schema.columns.count
        gains = unseen_gains(tree, means, weights, sums, n_columns)
        if not len(self._strengths):
            return Verdict(gains, jurors[:0], leaves[:0], self._sums[:0])
        is_reached = np.zeros(n_nodes, bool)
        is_reached[leaves] = True
        estimates = shrunk_means(outline, means, self._strengths, is_reached)
        return Verdict(gains, jurors, (np.cumsum(is_reached) - 1)[leaves], estimates)

    def add(self, verdict: Verdict) -> None:
        if len(verdict.jurors):
            cost = len(verdict.jurors) * self._sums[0].size / _COMPILE_FROM
            compiled_when_due(_add_estimates, cost)(*verdict[1:], self._sums, self._times)

    def best_strength(self) -> float:
        """That with which the whole forest predicts best; the weakest of equals."""
        scored = np.flatnonzero(self._times)
        y, w, target = self._y[scored], self._w[scored], self._growth.schema.target
        estimates = (self._sums[scored] / self._times[scored, None, None]).transpose(2, 1, 0)
        losses = [np.append(0.0, w * target.squared_losses(e, y)).cumsum()[-1] for e in estimates]
        return float(self._strengths[np.argmin(losses)])


def _add_estimates(
    jurors: np.ndarray,
    leaves: np.ndarray,
    estimates: np.ndarray,
    sums: np.ndarray,
    times: np.ndarray,
) -> None:
    for i in range(len(jurors)):
        own, given = sums[jurors[i]].ravel(), estimates[leaves[i]].ravel()
        for place in range(len(own)):
            own[place] += given[place]
        times[jurors[i]] += 1


def tested_out_of_bag(
    growth: EnsembleGrowth, rows: np.ndarray | None, root: Root, draws: RowDraws, trees: Packed
) -> dict[str, Any]:
    """Scores each training row with the trees that did not draw it. Gives fields of `Ensemble`."""
    sample, X = growth.given, growth.as_if_new()
    rows = growth.engine.place(sample.all_if_none(rows))
    scores = first_scores(growth.engine, np.zeros(len(root.estimate)), X)
    times, tests = namespace(X).zeros(len(X)), {}
    for n_trees in range(1, len(trees) + 1):
        left_out = rows[draws.draw(n_trees - 1).weight[rows] == 0]
        growth.loops.add_trees(trees.part(n_trees - 1, n_trees), X, left_out, scores)
        times[left_out] += 1
        if n_trees < len(trees) and not is_round_number(n_trees):
            continue
        with np.errstate(invalid="ignore"):  # NaN for a row that every tree drew
            estimates = to_host(scores) / to_host(times)
        if len(scored := np.flatnonzero(to_host(times))):
            truth = HeldOutTargets.of(growth.schema.target, sample, scored)
            if isinstance(draws, WeightedBootstrap):  # heavy rows go unscored more often
                truth = truth._replace(w=truth.w / draws.chance_left_out(n_trees)[scored])
            tests[n_trees] = truth.errors(OUT_OF_BAG, estimates[:, scored], root.observed)

    notes = []
    if unscored := root.n_rows - len(scored):
        notes.append(
            f"The out-of-bag error leaves out {unscored:,} of the {root.n_rows:,} rows, "
            "which every tree drew."
        )
    return {
        "history": forest_history(tests),
        "tests": tuple(tests.values())[-1:],
        "notes": tuple(notes),
        "out_of_bag": estimates,
    }


def is_round_number(count: int) -> bool:
    """1, 2, 5, 10, 20, 50 and so on."""
    return str(count).rstrip("0") in ("1", "2", "5")


def forest_history(tests: dict[int, TestErrors]) -> History:
    errors = np.array([test.error for test in tests.values()], float)
    return History(np.array(list(tests), np.int64), np.full(len(tests), np.nan), errors)
