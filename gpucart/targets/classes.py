"""Classes, predicted by their probabilities."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from gpucart.engine.arithmetic import ENTROPY, GINI, TWOING
from gpucart.table.arrays import Array
from gpucart.table.sample import Units
from gpucart.table.vectors import read_batch_classes, read_classes, read_known_classes
from gpucart.targets.accuracy import Accuracy, TestErrors
from gpucart.targets.base import ReadTarget, Target
from gpucart.targets.class_accuracy import ClassAccuracy
from gpucart.targets.classification import Classification
from gpucart.targets.objective import Objective
from gpucart.targets.priors import resolve_costs, resolve_priors
from gpucart.targets.wording import BRIER, MISTAKES, Wording, brier_scale
from gpucart.text import counted, literal

# For each `prune_by`: whether each objective in turn goes by impurity.
PRUNINGS = {"auto": (False, True), "error": (False,), "impurity": (True,)}
_SMOOTHING = 5.0  # rows


class Classes(Target):
    name, task = "classes", "classification"
    words = Wording(
        "Classification",
        "Class",
        MISTAKES,
        MISTAKES,
        MISTAKES,
        "the class",
        measure="rate",
        states_root_value=False,
    )
    criteria: ClassVar = {"gini": GINI, "entropy": ENTROPY, "twoing": TWOING}
    boosting_losses = ("log_loss",)
    grows_forests = True

    classes: np.ndarray

    def read(self, y: Any, exposure: Any, n_rows: int) -> ReadTarget:
        if self.classes is not None:
            return ReadTarget(read_known_classes(y, n_rows, self.classes), None, self)
        classes, codes = read_classes(y, n_rows)
        return ReadTarget(codes, None, Classes(classes))

    def read_scored(self, y: Any, exposure: Any, units: Units) -> tuple[Array, Array | None]:
        return read_batch_classes(y, self.classes), None

    def objectives(self, settings: Mapping[str, Any], units: Units) -> list[Objective]:
        priors = resolve_priors(settings["priors"], self.classes)
        costs = resolve_costs(settings["costs"], self.classes)
        prune_by, smoothing = settings["prune_by"], 0.0 if settings["textbook"] else _SMOOTHING
        if prune_by == "auto" and costs is None and not settings["textbook"]:
            prune_by = "impurity"
        return [Classification(priors, costs, way, smoothing) for way in PRUNINGS[prune_by]]

    def labelled(self, values: np.ndarray, units: Units) -> np.ndarray:
        return self.classes[values.astype(int, copy=False)]

    def predicted(self, estimates: np.ndarray) -> np.ndarray:
        return estimates.argmax(axis=0)

    def losses(self, estimates: np.ndarray, y: np.ndarray) -> np.ndarray:
        return 1.0 * (self.predicted(estimates) != y)

    def squared_losses(self, estimates: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Summed over the classes. It tells models apart even where a class is rare."""
        total = 1.0 * (y == len(estimates))  # a class that training lacked
        for label, shares in enumerate(estimates):
            total += (shares - (y == label)) ** 2
        return total

    def strata(self, y: np.ndarray) -> np.ndarray:
        return y.astype(np.intp)

    def score(self, error: float, root_error: float) -> float:
        return 1 - error

    def accuracy(self, units: Units) -> Accuracy:
        return ClassAccuracy(units, self.classes)

    def value_text(self, labelled: Any) -> str:
        return literal(labelled)

    def error_text(self, error: float, units: Units) -> str:
        return f"{error:.2%}"

    def fit_text(self, words: Wording, relative_error: float, root_loss: float) -> str:
        return words.loss_text(relative_error * root_loss)

    def root_lines(self, estimate: np.ndarray, error: float, units: Units) -> list[str]:
        return [f"{counted(len(estimate), 'class', 'classes')}; initial {MISTAKES} = {error:.2%}"]

    def test_row(self, test: TestErrors) -> list[str]:
        scale = brier_scale(self.n_classes)
        baseline = f"(the classes' shares alone score {scale * test.root_squared_error:.4f})"
        return [f"Test {BRIER}", f"{scale * test.squared_error:.4f}", baseline]
