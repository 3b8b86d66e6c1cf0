"""A fitted forest or boosted model. It lives on the host."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from gpucart.engine.arithmetic import log
from gpucart.settings.ensembles import Kind
from gpucart.table.sample import Schema
from gpucart.tree.packed import Packed
from gpucart.tree.results import ResultTable

_LEAST_SHARE = 1e-15  # for a class that no training row has


class Root(NamedTuple):
    """The training rows, as a tree with no split sees them."""

    n_rows: int
    estimate: np.ndarray  # the mean alone, or the classes' shares
    error: float  # the variance, or the share outside the largest class

    def log_odds(self) -> np.ndarray:
        """Against the first of two classes; of more, against their geometric mean."""
        logs = log(np.maximum(self.estimate, _LEAST_SHARE))
        return logs - (logs[0] if len(logs) == 2 else logs.cumsum()[-1] / len(logs))


class Test(NamedTuple):
    """Errors are mean squared errors, or misclassification rates."""

    method: str  # in words, for reports
    error: float
    root_error: float  # of the training mean, or the largest class, on the same rows
    squared_error: float  # of the estimates: for classes the Brier score, and otherwise `error`
    root_squared_error: float


class History(NamedTuple):
    """Mean losses as the ensemble grew; NaN where none was measured."""

    rounds: np.ndarray
    train: np.ndarray
    held_out: np.ndarray


@dataclass(frozen=True)
class Ensemble:
    """A row has one score in regression, and otherwise one per class.

    A forest's estimate is its scores over the number of trees. Boosting starts from the root's
    scores, and its estimate is the score, or for classes the scores' softmax.
    """

    kind: Kind
    schema: Schema
    trees: Packed
    root: Root
    gains: np.ndarray  # by column
    unguarded: np.ndarray  # by column: whether its splits were spared the search for surrogates
    engine_name: str
    settings: dict[str, Any]  # of the fit, from `plain_settings`
    history: History
    tests: tuple[Test, ...] = ()
    notes: tuple[str, ...] = ()
    # Estimates (outputs, rows). It holds something of every row, so it is never saved.
    out_of_bag: np.ndarray | None = field(default=None, repr=False)
    roles: dict[str, str] = field(default_factory=dict)  # as in the file that it came from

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
        if self.kind == "forest":
            return "mean"
        return "identity" if self.schema.classes is None else "softmax"

    @property
    def first_scores(self) -> np.ndarray:
        if self.kind == "forest":
            return np.zeros(len(self.root.estimate))
        return self.root.estimate if self.schema.classes is None else self.root.log_odds()

    def labelled(self, estimates: np.ndarray) -> np.ndarray:
        """Predictions as users see them: in their units, or as the likeliest class."""
        classes = self.schema.classes
        if classes is None:
            return self.schema.units.value(estimates[0])
        return classes[estimates.argmax(axis=0)]

    def in_units(self, loss: Any) -> Any:
        return self.schema.units.mean_loss(loss)  # for classes this changes nothing

    def importances(self) -> ResultTable:
        columns = self.schema.columns
        return ResultTable(
            feature_name=np.array(list(map(columns.name, range(columns.count))), object),
            share=self.gains / (self.gains.sum() or 1.0),
        )


def boosted_outputs(n_outputs: int) -> range:
    """Those that get a tree in each round. Of two classes, the first keeps a score of 0."""
    return range(n_outputs == 2, n_outputs)
