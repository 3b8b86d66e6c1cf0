"""All that depends on what a model predicts. The defaults here suit a number."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np

from gpucart.table.arrays import Array
from gpucart.table.sample import Sample, Units
from gpucart.table.vectors import read_numbers
from gpucart.targets.accuracy import Accuracy, AmountAccuracy, Outcomes, TestErrors
from gpucart.targets.objective import Objective
from gpucart.targets.regression import Regression
from gpucart.targets.wording import Wording
from gpucart.text import number

Labelled = TypeVar("Labelled", Sample, Outcomes)


class ReadTarget(NamedTuple):
    y: Array  # float64: numbers, or the codes of classes
    exposure: Array | None
    target: "Target"  # with any classes that the rows showed


@dataclass(frozen=True, eq=False)
class Target:
    """An ensemble's `estimates` are (outputs, rows): one output, or one for each class."""

    name: ClassVar[str]  # in the model file
    task: ClassVar[str] = "regression"
    words: ClassVar[Wording]
    criteria: ClassVar[dict[str, int]]  # the engines' constant, by the users' name
    boosting_losses: ClassVar[tuple[str, ...]] = ()
    # Its fields that are settings of the same name, with the least and the most that each may be.
    parameters: ClassVar[dict[str, tuple[float, float]]] = {}
    grows_forests: ClassVar[bool] = False
    is_rescaled: ClassVar[bool] = False  # by a power of two: see `Units`
    risk_power: ClassVar[int] = 2
    is_least_squares: ClassVar[bool] = False
    takes_exposure: ClassVar[bool] = False
    companion: ClassVar[str] = "exposure"  # what users give in the place of an exposure
    refused_by_clusters_as: ClassVar[str | None] = None

    classes: np.ndarray | None = None  # the sorted labels, once a fit has read them

    @property
    def n_classes(self) -> int:
        return 0 if self.classes is None else len(self.classes)

    # Reading

    def read(self, y: Any, exposure: Any, n_rows: int) -> ReadTarget:
        return ReadTarget(read_numbers(y, n_rows, "the target"), None, self)

    def read_scored(self, y: Any, exposure: Any, units: Units) -> tuple[Array, Array | None]:
        """A batch of true values, in the form that `accuracy` compares with predictions."""
        y, exposure, _ = self.read(y, exposure, len(y))
        return np.ldexp(y, units.target_shift), exposure

    def fitted_to(self, sample: Sample, rows: np.ndarray | None) -> "Target":
        """With whatever it must learn from the training rows alone, before any model is fitted."""
        return self

    def prepared(self, rows: Labelled) -> Labelled:
        """Rows that were read, in the light of that."""
        return rows

    # One tree

    def objectives(self, settings: Mapping[str, Any], units: Units) -> list[Objective]:
        """A later one stands in if the one before leaves a bare root. See also `shrink`."""
        return [Regression(*self.criteria.values())]

    def shrinks(self, settings: Mapping[str, Any]) -> bool:
        """Whether a node's value is pulled away from what its own rows show."""
        return False

    def labelled(self, values: np.ndarray, units: Units) -> np.ndarray:
        """Nodes' values as users see them."""
        return units.value(values)

    # Any model's predictions

    def predicted(self, estimates: np.ndarray) -> np.ndarray:
        """The value that a node with these estimates would have."""
        return estimates[0]

    def losses(self, estimates: np.ndarray, y: np.ndarray) -> np.ndarray:
        return (estimates[0] - y) ** 2

    def squared_losses(self, estimates: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Those that judge the estimates themselves, which only for classes are not `losses`."""
        return self.losses(estimates, y)

    def strata(self, y: np.ndarray) -> np.ndarray:
        """Numbers the kinds of row, of which a fair test needs enough each."""
        return np.zeros(len(y), np.intp)

    def count_events(self, y: np.ndarray) -> int:
        """The rows that are not of the commonest kind; or all, if there is one kind."""
        return len(y) - int(np.bincount(self.strata(y)).max()) or len(y)

    def score(self, error: float, root_error: float) -> float:
        """What scikit-learn calls so: R², or accuracy."""
        return 1 - error / root_error if root_error else float(error == 0)

    def accuracy(self, units: Units) -> Accuracy:
        return AmountAccuracy(units)

    # Wording

    def value_text(self, labelled: Any) -> str:
        return number(float(labelled))

    def error_text(self, error: float, units: Units) -> str:
        """For a mean of `losses`."""
        return number(units.mean_loss(error))

    def fit_text(self, words: Wording, relative_error: float, root_loss: float) -> str:
        """The figure that `words.fit` names."""
        return f"{1 - relative_error:.3f}"

    def root_lines(self, estimate: np.ndarray, error: float, units: Units) -> list[str]:
        """The training rows of an ensemble, before any split."""
        return [
            f"Initial {self.words.value.lower()} = {number(units.value(estimate[0]))}",
            f"Initial {self.words.root_loss} = {self.error_text(error, units)}",
        ]

    def test_row(self, test: TestErrors) -> list[str]:
        """What to set beside an ensemble's test error: a name, a figure and a remark."""
        name = f"Test {self.words.fit} against the training {self.words.value.lower()}"
        relative_error = 1 - self.score(test.error, test.root_error)
        return [name, self.fit_text(self.words, relative_error, test.root_error), ""]
