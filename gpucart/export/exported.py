"""What every language is written from: the columns that a model reads, and its results."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import NamedTuple

import numpy as np

from gpucart.cart.model import TreeModel
from gpucart.ensemble.model import Ensemble
from gpucart.errors import InputError
from gpucart.export.columns import Column, Label, ValueType, column_of, plain_labels, type_of
from gpucart.export.decisions import TreeDecisions
from gpucart.export.ensemble.links import LINEAR_LINKS, LINKS, Stage
from gpucart.model.scoring import NODE, PREDICTION
from gpucart.table.text.notation import CLOCK
from gpucart.targets.reading import Schema
from gpucart.text import counted
from gpucart.tree.packing import unpack

_WIDE = 1000  # up to this, unused columns are passed too, so that a refit breaks no caller
_MOST_IN_TABLES = 3_000_000  # beyond this, compilers need gigabytes
_UNITS = {
    "%": "Percentages are fractions: 5% is 0.05.",
    CLOCK: "Clock times are hours: 9:30 is 9.5.",
}


class LeafResults(NamedTuple):
    prediction: Label
    number: int  # NODE
    probabilities: list[float]  # empty unless they were asked for


class Exported(ABC):
    record: str  # what the results of a row are called
    results_wanted: tuple[str, ...]  # before any probabilities

    def __init__(self, schema: Schema, probabilities: bool) -> None:
        self.schema = schema
        self.classes = [] if schema.classes is None else plain_labels(schema.classes)
        self.probability_of = self.classes if probabilities else []
        self.listed_classes = self.probability_of  # those that the code holds in a list
        self.column = cache(partial(column_of, schema.columns))

    @abstractmethod
    def _features(self) -> np.ndarray:
        """The column of each split and surrogate."""

    @abstractmethod
    def _described(self) -> list[str]: ...

    @cached_property
    def used(self) -> list[Column]:
        """The columns that some split or surrogate reads."""
        return list(map(self.column, np.flatnonzero(np.bincount(self._features())).tolist()))

    @property
    def passed(self) -> list[Column]:
        """Those that a caller must supply, where a row is a record of fixed fields."""
        count = self.schema.columns.count
        return self.used if count > _WIDE else list(map(self.column, range(count)))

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
        units = {column.notation.unit for column in self.used}
        return [
            *self._described(),
            "At each split, the first rule whose value is present decides, or else the default.",
            "An unlisted level counts as missing.",
            *(words for unit, words in _UNITS.items() if unit in units),
        ]

    def check_integer_classes(self) -> None:
        for label in self.classes if self.prediction_type == "integer" else ():
            if not -(2**63) <= int(label) < 2**63:
                raise InputError(f"the class {label} does not fit in a signed 64-bit integer")


class ExportedTree(Exported):
    record, results_wanted = "Leaf", (PREDICTION, NODE)

    def __init__(self, model: TreeModel, probabilities: bool) -> None:
        super().__init__(model.schema, probabilities)
        self.model, self.tree = model, model.tree
        self.decisions = TreeDecisions(model.tree, model.schema, self.column)
        by_node = list(model.columns_by_node.values())
        # By result and node: the prediction, NODE and any probabilities, as `predict` gives them.
        self.results = list(map(plain_labels, by_node[: 2 + len(self.probability_of)]))

    def leaf(self, node: int) -> LeafResults:
        prediction, number, *shares = (by_node[node] for by_node in self.results)
        return LeafResults(prediction, int(number), list(map(float, shares)))

    def _features(self) -> np.ndarray:
        primary = self.tree.nodes["feature"][self.tree.shape.inner]
        return np.concatenate([primary, self.tree.surrogates()[2]["feature"]])

    def _described(self) -> list[str]:
        per = "unit of exposure" if self.schema.has_exposure else "row"
        meaning = self.schema.target.words.meaning.format(per=per)
        leaves = counted(self.tree.shape.n_leaves, "leaf", "leaves")
        return [
            f"A tree with {leaves}, written by gpucart. It predicts {meaning}.",
            "NODE numbers the leaves from left to right.",
        ]


class ExportedEnsemble(Exported):
    """Scores start at `first_scores`, each of `trees` adds to them, and `stages` ends the job."""

    record, results_wanted = "Result", (PREDICTION,)

    def __init__(self, model: Ensemble, probabilities: bool) -> None:
        super().__init__(model.schema, probabilities)
        self.listed_classes = self.classes
        self.model, self.stages = model, LINKS[model.link](model.n_rounds)
        trees, first, shift = model.trees, model.first_scores, model.schema.units.target_shift
        if shift and model.link in LINEAR_LINKS and _are_ordinary(trees.amounts, first, shift):
            # Leaves are in the users' units wherever that changes no bit of a sum.
            trees = replace(trees, amounts=np.ldexp(trees.amounts, -shift))
            first = np.ldexp(first, -shift)
        elif shift:  # by two factors, since one might not be a double
            last, (*earlier, (name, formula, _)) = max(-1000, min(shift, 1000)), self.stages
            formula = f"({formula}) * {2.0 ** (last - shift)!r} * {2.0**-last!r}"
            self.stages = [*earlier, Stage(name, formula)]
        self.trees, self.first_scores = trees, first.tolist()

    @property
    def size(self) -> int:
        """Its rules, the levels that they list, and its leaves' amounts."""
        return len(self.trees.steps) + len(self.trees.levels) + len(self.trees.amounts)

    def member(self, index: int) -> tuple[TreeDecisions, dict[int, list[float]]]:
        """One of the trees and, for each score that it adds to, the amounts by node."""
        tree, amounts = unpack(self.trees.part(index, index + 1))
        decisions = TreeDecisions(tree, self.schema, self.column)
        return decisions, {output: by_node.tolist() for output, by_node in amounts.items()}

    def check_table_size(self, language: str) -> None:
        if self.size > _MOST_IN_TABLES:
            raise InputError(
                f"in {language} this model needs {self.size:,} rules, levels and leaves, and the "
                f"limit is {_MOST_IN_TABLES:,}; fit fewer or smaller trees, or translate it to onnx"
            )

    def _features(self) -> np.ndarray:
        return self.trees.steps["feature"]

    def _described(self) -> list[str]:
        kind = "A forest" if self.model.kind == "forest" else "A boosted model"
        return [f"{kind} of {counted(len(self.trees), 'tree')}, written by gpucart."]


def _are_ordinary(amounts: np.ndarray, first: np.ndarray, shift: int) -> bool:
    """Whether, in the users' units, they are far from underflow and overflow."""
    values = np.concatenate([amounts, first])
    return bool((np.abs(np.frexp(values[values != 0])[1] - shift) < 900).all())
