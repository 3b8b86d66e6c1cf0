"""A tree's risks and errors, in its target's words."""

from dataclasses import replace
from typing import Any

from gpucart.cart.assessment.costs import held_out_costs
from gpucart.cart.model import TreeModel
from gpucart.cart.survival import training_concordance
from gpucart.targets.wording import BRIER, MISTAKES, Wording, brier_scale
from gpucart.text import aligned, number


def wording(model: TreeModel) -> Wording:
    target = model.schema.target
    words = model.objective.worded(target.words)
    return replace(words, scale=brier_scale(target.n_classes)) if words.loss == BRIER else words


def prediction_text(model: TreeModel, value: Any) -> str:
    """`value` is in the users' units, or a class label."""
    return model.schema.target.value_text(value)


def loss_text(model: TreeModel, mean_loss: float) -> str:
    return wording(model).loss_text(mean_loss)


def initial_lines(model: TreeModel) -> list[str]:
    root, units, words = model.sequence.largest.nodes[0], model.schema.units, wording(model)
    loss = words.loss_text(units.mean_loss(root["risk"] / root["weight"]))
    lines = [f"Initial {words.root_loss} = {loss}"]
    if words.states_root_value:
        lines.insert(0, f"Initial {words.value.lower()} = {number(units.value(root['value']))}")
    return lines


def tree_number(model: TreeModel) -> int | None:
    """The chosen tree's place in the sequence, from 1. None if it was cut by depth or by hand."""
    choice = model.choice
    return choice.index + 1 if choice.depth is None and not choice.collapsed else None


def training_error(model: TreeModel) -> float:
    risk = model.tree.nodes["risk"]
    return float(risk[model.tree.shape.size == 1].sum() / risk[0]) if risk[0] else 1.0


def fit_lines(
    model: TreeModel, test_error: float | None, concordance: float | None = None
) -> list[str]:
    """`concordance` is a survival tree's on the test rows, if it is known."""
    rows = fit_rows(model, test_error)
    if model.follow_up:
        rows.append(
            ["Training concordance", f"{training_concordance(model):.3f}", "(chance is 0.5)"]
        )
    if concordance is not None:
        rows.append(["Test concordance", f"{concordance:.3f}", ""])
    return aligned(rows, "<><")


def fit_rows(model: TreeModel, test_error: float | None) -> list[list[str]]:
    """The chosen tree on its training rows, and on held-out ones, given its relative error."""
    root, errors, name = model.tree.nodes[0], model.errors, wording(model).fit
    trained = _figure(model, training_error(model), float(root["risk"] / root["weight"]))
    label, more = f"Test {name}", []
    if errors and test_error is not None:
        tested = _figure(model, test_error, errors.root_loss)
        source = f"on held-out rows, by {errors.method}"
        if errors.is_test_sample:
            source = f"on {errors.method}"
            if model.schema.target.is_least_squares:  # `score` takes the test rows' own mean
                label += " against the training mean"
                loss = model.schema.units.mean_loss(test_error * errors.root_loss)
                if errors.root_loss > 0:
                    more = [["Test mean squared error", loss_text(model, loss), ""]]
        if errors.costs and model.classification.is_plain:
            rate, root_rate = held_out_costs(model, test_error) or (0, 0)
            more = [[f"Test {MISTAKES}", f"{rate:.2%}", f"(with no split it is {root_rate:.2%})"]]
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


def _figure(model: TreeModel, relative_error: float, root_loss: float) -> str:
    return model.schema.target.fit_text(wording(model), relative_error, root_loss)
