"""What each criterion's risk is called, and how it reads."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpucart.cart.model import Model
from gpucart.text import aligned, literal, number


@dataclass(frozen=True)
class Wording:
    value: str  # what a node predicts
    loss: str  # the risk per unit of weight
    fit: str  # the figure that judges a tree


_REGRESSION = {
    "squared": Wording("Mean", "mean squared error", "R²"),
    "absolute": Wording("Median", "mean absolute deviation", "relative absolute deviation"),
    "counts": Wording("Rate", "mean deviance", "deviance explained"),
}
_RATE = "misclassification rate"


def wording(model: Model) -> Wording:
    if model.schema.classes is None:
        return _REGRESSION[model.schema.target]
    objective = model.classification
    loss = _RATE if objective.costs is None else "mean cost"
    loss = "Brier score" if objective.by_impurity else loss
    return Wording("Class", loss, loss)


def prediction_text(model: Model, value: Any) -> str:
    """`value` is in the users' units, or a class label."""
    return number(float(value)) if model.schema.classes is None else literal(value)


def loss_text(model: Model, mean_loss: float) -> str:
    if np.isnan(mean_loss):
        return "-"
    if wording(model).loss == _RATE:
        return f"{mean_loss:.2%}"
    return f"{mean_loss:.4f}" if 0.01 <= mean_loss < 1 else number(mean_loss)


def initial_lines(model: Model) -> list[str]:
    root, units, words = model.sequence.largest.nodes[0], model.schema.units, wording(model)
    loss = "variance" if model.schema.target == "squared" else words.loss
    lines = [f"Initial {loss} = {loss_text(model, units.mean_loss(root['risk'] / root['weight']))}"]
    if model.schema.classes is None:
        lines.insert(0, f"Initial {words.value.lower()} = {number(units.value(root['value']))}")
    return lines


def tree_number(model: Model) -> int | None:
    """The chosen tree's place in the sequence, from 1. None if it was cut by depth or by hand."""
    choice = model.choice
    return choice.index + 1 if choice.depth is None and not choice.collapsed else None


def training_error(model: Model) -> float:
    risk = model.tree.nodes["risk"]
    return float(risk[model.tree.shape.size == 1].sum() / risk[0]) if risk[0] else 1.0


def fit_lines(model: Model, test_error: float | None) -> list[str]:
    return aligned(fit_rows(model, test_error), "<><")


def fit_rows(model: Model, test_error: float | None) -> list[list[str]]:
    """The chosen tree on its training rows, and on held-out ones, given its relative error."""
    root, errors, name = model.tree.nodes[0], model.errors, wording(model).fit
    trained = _figure(model, training_error(model), float(root["risk"] / root["weight"]))
    label, more = f"Test {name}", []
    if errors and test_error is not None:
        tested = _figure(model, test_error, errors.root_loss)
        source = f"on held-out rows, by {errors.method}"
        if errors.is_test_sample:
            source = f"on {errors.method}"
            if model.schema.target == "squared":  # `score` takes the test rows' own mean instead
                label += " against the training mean"
                loss = model.schema.units.mean_loss(test_error * errors.root_loss)
                if errors.root_loss > 0:
                    more = [["Test mean squared error", loss_text(model, loss), ""]]
    else:
        by_hand = errors and model.choice.collapsed
        tested = "none"
        source = "a tree collapsed by hand" if by_hand else "this tree"
        source += " was not tested"
    return [
        [f"Training {name}", trained, "(on the rows that grew the tree, so it flatters)"],
        [label, tested, f"({source})"],
        *more,
    ]


def _figure(model: Model, relative_error: float, root_loss: float) -> str:
    if model.schema.classes is not None:
        return loss_text(model, relative_error * root_loss)
    return f"{relative_error if model.schema.target == 'absolute' else 1 - relative_error:.3f}"
