"""A fitted forest or boosted model."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gpucart.engine.base import Engine
from gpucart.engine.choice import SOFTMAX, SWEEPING, WALKING, Kernels, routing_work
from gpucart.ensemble.losses import BoostingLoss
from gpucart.model.fitted import FittedModel, SumOfLeaves
from gpucart.model.scoring import PREDICTION, Scorer, probability_names
from gpucart.table.arrays import Array, namespace, to_host
from gpucart.targets.accuracy import TestErrors
from gpucart.tree.packed import Packed
from gpucart.tree.results import ResultTable
from gpucart.tree.sweep import FEWEST_TREES, can_be_swept


class Root(NamedTuple):
    """The training rows, as a tree with no split sees them."""

    n_rows: int
    estimate: np.ndarray  # the mean alone, or the classes' shares
    error: float  # the variance, or the share outside the largest class
    unweighted: np.ndarray | None = None  # with class weights: the classes' shares without them

    @property
    def observed(self) -> np.ndarray:
        """The baseline of tests, which take no account of class weights."""
        return self.estimate if self.unweighted is None else self.unweighted


class History(NamedTuple):
    """Mean losses as the ensemble grew; NaN where none was measured."""

    rounds: np.ndarray
    train: np.ndarray
    held_out: np.ndarray


@dataclass(frozen=True)
class Ensemble(FittedModel):
    """A row has one score in regression, and otherwise one per class.

    A forest's estimate is its scores over the number of trees. Boosting starts from the root's
    scores, and its loss turns them into estimates.
    """

    is_worth_copying_to_gpu = True

    trees: Packed
    root: Root
    gains: np.ndarray  # by column
    history: History
    tests: tuple[TestErrors, ...] = ()
    loss: BoostingLoss | None = None  # None in a forest
    are_gains_unseen: bool = False  # whether they are on rows that the trees were not grown on
    shrink: float = 0.0  # the strength with which a forest's leaves were shrunk
    # Estimates (outputs, rows). It holds something of every row, so it is never saved.
    out_of_bag: np.ndarray | None = field(default=None, repr=False)

    @property
    def trees_per_round(self) -> int:
        return len(boosted_outputs(len(self.root.estimate))) if self.kind == "boosting" else 1

    @property
    def n_rounds(self) -> int:
        return len(self.trees) // self.trees_per_round

    @property
    def n_leaves(self) -> int:
        return int(np.count_nonzero(self.trees.outputs >= 0))

    @property
    def link(self) -> str:
        """How scores become estimates. Exported code spells each in export/ensemble/links.py."""
        return self.loss.link if self.loss else "mean"

    @cached_property
    def first_scores(self) -> np.ndarray:
        estimate = self.root.estimate
        return self.loss.first_scores(estimate) if self.loss else np.zeros(len(estimate))

    def labelled(self, estimates: np.ndarray) -> np.ndarray:
        """Predictions as users see them: in their units, or as the likeliest class."""
        return self.schema.labelled(self.schema.target.predicted(estimates))

    def in_units(self, loss: Any) -> Any:
        return self.schema.units.mean_loss(loss)  # for classes this changes nothing

    def test_table(self) -> ResultTable:
        errors = np.array([test[1:] for test in self.tests], float).reshape(-1, 4)
        methods = np.array([test.method for test in self.tests], object)
        return ResultTable(
            zip(TestErrors._fields, (methods, *self.in_units(errors.T)), strict=True)
        )

    def gains_by_column(self) -> tuple[np.ndarray, None]:
        return self.gains, None

    def sums_of_leaves(self) -> list[SumOfLeaves]:
        in_units, share = self.schema.units.value, 1 if self.loss else len(self.trees)
        trees = replace(self.trees, amounts=in_units(self.trees.amounts) / share)
        starts = in_units(self.first_scores).tolist()
        return [SumOfLeaves(trees, k, starts[k]) for k in boosted_outputs(len(starts))]

    @cached_property
    def scoring_kernels(self) -> Kernels:
        adding = SWEEPING if can_be_swept(self.trees) else WALKING
        return (adding, SOFTMAX) if self.link == "softmax" else (adding,)

    def scoring_work(self, matrix: Array) -> float:
        trees = self.trees
        return routing_work(matrix, (len(trees.amounts) // len(trees)).bit_length(), len(trees))

    def scored_columns(self, scorer: Scorer, matrix: Array) -> dict[str, np.ndarray]:
        estimates = self.estimates(scorer, matrix)
        shares = zip(probability_names(self.schema.classes), estimates, strict=False)
        return {PREDICTION: self.labelled(estimates), **dict(shares)}

    def estimates(self, scorer: Scorer, X: Array, as_scores: bool = False) -> np.ndarray:
        engine = scorer.engine_for(X)
        with engine.running():
            scores = first_scores(engine, self.first_scores, X := engine.place(X))
            engine.loops.add_trees(self.trees, X, None, scores)
            return to_host(scores) if as_scores else self._estimates(engine, scores, self.n_rounds)

    def stages(self, scorer: Scorer, X: Array) -> Iterator[np.ndarray]:
        """The estimates after each round."""
        engine, scores, size = None, None, self.trees_per_round
        for first in range(0, len(self.trees), size):
            # An engine runs for one stage only, so that nothing is held while the caller works.
            engine = scorer.engine_for(X, engine, (WALKING, *self.scoring_kernels[1:]))
            with engine.running():
                if scores is None:
                    scores = first_scores(engine, self.first_scores, X := engine.place(X))
                # Too few at once to be swept, so that no round needs code that the first did not.
                for start in range(first, first + size, FEWEST_TREES - 1):
                    few = self.trees.part(start, min(start + FEWEST_TREES - 1, first + size))
                    engine.loops.add_trees(few, X, None, scores)
                found = self._estimates(engine, scores, first // size + 1)
            yield found

    def estimates_on(self, engine: Engine, X: Array, rows: np.ndarray) -> np.ndarray:
        """For some rows of a table that lies with a running engine."""
        scores, chosen = first_scores(engine, self.first_scores, X), engine.place(rows)
        engine.loops.add_trees(self.trees, X, chosen, scores)
        scores = namespace(scores).ascontiguousarray(scores[:, chosen])
        return self._estimates(engine, scores, self.n_rounds)

    def _estimates(self, engine: Engine, scores: Array, rounds: int) -> np.ndarray:
        if self.loss is None:
            return to_host(scores) / rounds
        return to_host(self.loss.estimates(engine.loops, scores))


# From estimates or scores, as (outputs, rows), to what a method of an estimator returns.
Finish = Callable[[Ensemble, np.ndarray], np.ndarray]


def first_scores(engine: Engine, by_output: np.ndarray, X: Array) -> Array:
    scores = namespace(X).empty((len(by_output), len(X)))
    scores[:] = engine.place(by_output)[:, None]
    return scores


def boosted_outputs(n_outputs: int) -> range:
    """Those that get a tree in each round. Of two classes, the first keeps a score of 0."""
    return range(n_outputs == 2, n_outputs)
