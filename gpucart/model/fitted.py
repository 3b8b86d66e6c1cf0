"""What storing, scoring and reporting ask of a model, be it one tree or an ensemble."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

from gpucart.engine.choice import Kernels
from gpucart.table.arrays import Array
from gpucart.targets.marked import OutcomeNames
from gpucart.targets.reading import Schema
from gpucart.tree.monotone import Constraints
from gpucart.tree.packed import Packed
from gpucart.tree.results import ResultTable

if TYPE_CHECKING:
    from gpucart.model.scoring import Scorer


class SumOfLeaves(NamedTuple):
    """A figure in the users' units: a start, plus what each tree's leaf adds to one output."""

    trees: Packed
    output: int
    start: float


@dataclass(frozen=True, kw_only=True)
class FittedModel(ABC):
    """It lives on the host, and is never changed, so copies and threads can share it."""

    is_worth_copying_to_gpu: ClassVar[bool]  # a table on the host, just to score it

    kind: str  # "tree", "forest" or "boosting"
    schema: Schema
    engine_name: str
    notes: tuple[str, ...] = ()
    settings: dict[str, Any] = field(default_factory=dict)  # of the fit, from `plain_settings`
    constraints: Constraints = ()
    outcome_names: OutcomeNames = field(default_factory=OutcomeNames)

    @abstractmethod
    def gains_by_column(self) -> tuple[np.ndarray, np.ndarray | None]:
        """In the model's units: in all, and as a splitter alone if surrogates earn any too."""

    @property
    @abstractmethod
    def scoring_kernels(self) -> Kernels:
        """All that the CPU engine would have to compile, for `choose_engine`."""

    @abstractmethod
    def scoring_work(self, matrix: Array) -> float:
        """In the units of `choose_engine`."""

    @abstractmethod
    def scored_columns(self, scorer: "Scorer", matrix: Array) -> dict[str, np.ndarray]:
        """What `gpucart score` adds to these rows, by name."""

    @property
    def link(self) -> str:
        """How the sums of leaves become estimates."""
        return "identity"

    @abstractmethod
    def sums_of_leaves(self) -> list[SumOfLeaves]:
        """What contributions explain: one figure, or one for each of more than two classes."""

    def importances(self) -> ResultTable:
        (total, as_primary), columns = self.gains_by_column(), self.schema.columns
        table = ResultTable(feature_name=np.array([*map(columns.name, range(len(total)))], object))
        if as_primary is not None:
            risk = self.schema.units.risk
            table.update(importance=risk(total), as_primary=risk(as_primary))
        table["share"] = total / (total.sum() or 1.0)
        return table

    def of_file(self, names: OutcomeNames, marks: tuple[str, ...]) -> Self:
        """Fitted on a file with these columns, whose reader took these marks for missing."""
        schema = replace(self.schema, columns=replace(self.schema.columns, marks=marks))
        return replace(self, schema=schema, outcome_names=names)
