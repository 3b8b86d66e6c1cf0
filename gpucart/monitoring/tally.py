"""What monitoring remembers of new rows. It does not grow with their number."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from gpucart.cart.model import TreeModel
from gpucart.ensemble.model import Ensemble
from gpucart.model.scoring import NODE, PREDICTION, Scorer, probability_names
from gpucart.report.segments import class_index, class_label, observed
from gpucart.table.arrays import Array, count_gaps, incomplete_columns
from gpucart.table.levels import MAX_EXAMPLES
from gpucart.targets.accuracy import Outcomes
from gpucart.targets.score_bins import ScoreBins, odds


class Sums(NamedTuple):
    """By leaf, or by bin of the predictions. All but the first three are of labelled rows."""

    n: np.ndarray
    weight: np.ndarray
    predicted: np.ndarray  # Σ weight × prediction
    n_labelled: np.ndarray
    size: np.ndarray  # what a prediction is per: weight, or weight × exposure
    squared_size: np.ndarray
    expected: np.ndarray  # Σ size × prediction
    actual: np.ndarray  # Σ weight × target
    squares: np.ndarray  # Σ size × (target per unit of exposure - prediction)²


class Tally:
    """Everything is in the model's units. For classes, it follows the probability of one."""

    def __init__(
        self, model: TreeModel | Ensemble, label: Any, device: str, n_jobs: int | None
    ) -> None:
        self.model, self.scorer, schema = model, Scorer(model, device, n_jobs), model.schema
        self.followed, self.label = class_index(model, label), class_label(model, label)
        self.accuracy = schema.target.accuracy(schema.units)
        self.n_rows = self.n_unknown_classes = 0
        self.is_weighted = False
        self.lacking = np.zeros(schema.columns.count, np.int64)  # gaps and unseen levels alike
        self.unseen = Counter[str]()
        self.examples: dict[str, list[Any]] = {}
        self.bins = ScoreBins(len(Sums._fields))
        self.by_leaf: np.ndarray | None = None
        self.expected: np.ndarray | None = None  # by leaf
        if isinstance(self.model, TreeModel):
            self.by_leaf = np.zeros((len(Sums._fields), self.model.tree.shape.n_leaves))
            self.expected = self._by_node(self.model)[self.model.tree.shape.size == 1]

    def _by_node(self, model: TreeModel) -> np.ndarray:
        if self.followed is None:
            return model.tree.nodes["value"]
        if model.classification.priors is not None:  # its probabilities are of another population
            return observed(model, self.followed).value
        return model.probabilities()[:, self.followed]

    def note_unseen(self, column: str, examples: list[Any], n_rows: int) -> None:
        self.unseen[column] += n_rows
        known = [*self.examples.get(column, []), *examples[:MAX_EXAMPLES]]
        self.examples[column] = list(dict.fromkeys(known))[:MAX_EXAMPLES]

    def add(self, matrix: Array, w: np.ndarray | None, outcomes: Outcomes | None) -> None:
        """`outcomes.rows` are the rows of this batch that have a label, and some weight."""
        schema, columns = self.model.schema, self.model.scored_columns(self.scorer, matrix)
        self.n_rows += len(matrix)
        self.lacking += count_gaps(matrix, incomplete_columns(matrix))
        self.is_weighted |= w is not None
        predicted = self._predicted(columns)
        terms = Sums(*np.zeros((len(Sums._fields), len(matrix))))
        terms.weight[:] = schema.units.scaled_weight(1) if w is None else w
        terms.n[:], terms.predicted[:] = terms.weight > 0, terms.weight * predicted
        if outcomes is not None and len(outcomes.y):
            shares = [columns[name] for name in probability_names(schema.classes)]
            self.accuracy.add(columns[PREDICTION], outcomes, shares)
            self._fill_labelled(terms, predicted, outcomes)
        self.bins.add(predicted if self.followed is None else odds(predicted), list(terms))
        if self.by_leaf is not None:
            for sums, term in zip(self.by_leaf, terms, strict=True):
                sums += np.bincount(columns[NODE] - 1, term, len(sums))

    def _predicted(self, columns: Mapping[str, np.ndarray]) -> np.ndarray:
        if self.expected is not None:
            return self.expected[columns[NODE] - 1]
        if self.followed is None:
            return np.ldexp(columns[PREDICTION], self.model.schema.units.target_shift)
        return columns[probability_names(self.model.schema.classes)[self.followed]]

    def _fill_labelled(self, terms: Sums, predicted: np.ndarray, outcomes: Outcomes) -> None:
        rows, y, w = outcomes.rows, outcomes.y, outcomes.w
        if self.followed is not None:
            self.n_unknown_classes += int((y == self.model.schema.target.n_classes).sum())
            y = 1.0 * (y == self.followed)
        exposure = 1.0 if outcomes.exposure is None else outcomes.exposure
        size = w * exposure
        terms.n_labelled[rows], terms.squared_size[rows], terms.size[rows] = 1, size * size, size
        terms.expected[rows], terms.actual[rows] = size * predicted[rows], w * y
        terms.squares[rows] = size * (y / exposure - predicted[rows]) ** 2
