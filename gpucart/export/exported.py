"""What every language is written from: the columns that a model reads, and its results."""

from collections.abc import Iterator
from functools import cache, cached_property, partial
from typing import NamedTuple

import numpy as np

from gpucart.cart.model import Model
from gpucart.export.columns import Column, Label, ValueType, column_of, plain_labels, type_of
from gpucart.export.decisions import TreeDecisions
from gpucart.model.scoring import TreeScorer
from gpucart.table.text.notation import CLOCK
from gpucart.text import counted

_UNITS = {
    "%": "Percentages are fractions: 5% is 0.05.",
    CLOCK: "Clock times are hours: 9:30 is 9.5.",
}


class LeafResults(NamedTuple):
    prediction: Label
    number: int  # NODE
    probabilities: list[float]  # empty unless they were asked for


class ExportedTree:
    def __init__(self, model: Model, probabilities: bool) -> None:
        self.model, self.tree, self.schema = model, model.tree, model.schema
        classes = model.schema.classes
        self.classes = [] if classes is None else plain_labels(classes)
        self.probability_of = self.classes if probabilities else []
        self.column = cache(partial(column_of, model.schema.columns))
        self.decisions = TreeDecisions(model.tree, model.schema, self.column)
        by_node = list(TreeScorer(model, "numpy", 1).by_node.values())
        # By result and node: the prediction, NODE and any probabilities, as `predict` gives them.
        self.results = list(map(plain_labels, by_node[: 2 + len(self.probability_of)]))

    @cached_property
    def used(self) -> list[Column]:
        """The columns that some split or surrogate reads."""
        primary = self.tree.nodes["feature"][self.tree.shape.inner]
        positions = np.union1d(primary, self.tree.surrogates()[2]["feature"])
        return list(map(self.column, positions.tolist()))

    @property
    def names(self) -> Iterator[str]:
        """Those of all predictors, used or not."""
        columns = self.schema.columns
        return map(columns.name, range(columns.count))

    @property
    def prediction_type(self) -> ValueType:
        return type_of(self.classes) if self.classes else "float"

    @property
    def heading(self) -> list[str]:
        """Lines for a comment. They hold none of the user's text."""
        schema = self.schema
        meaning = {
            "squared": "the mean",
            "absolute": "the median",
            "counts": f"events per {'unit of exposure' if schema.has_exposure else 'row'}",
            "classes": "the class",
        }[schema.target]
        units = {column.notation.unit for column in self.used}
        leaves = counted(self.tree.shape.n_leaves, "leaf", "leaves")
        return [
            f"A tree with {leaves}, written by gpucart. It predicts {meaning}.",
            "NODE numbers the leaves from left to right. At each split, the first rule whose",
            "value is present decides, or else the default. An unlisted level counts as missing.",
            *(words for unit, words in _UNITS.items() if unit in units),
        ]

    def leaf(self, node: int) -> LeafResults:
        prediction, number, *shares = (by_node[node] for by_node in self.results)
        return LeafResults(prediction, int(number), list(map(float, shares)))
